//! Argo CD's build environment, which some settings may name as `$ARGOCD_APP_NAME` or `${ARGOCD_APP_NAME}`.

use std::collections::BTreeMap;

/// No variable of the sidecar's own is among them: it could be the seed.
const NAMES: [&str; 9] = [
    "ARGOCD_APP_NAME",
    "ARGOCD_APP_NAMESPACE",
    "ARGOCD_APP_PROJECT_NAME",
    "ARGOCD_APP_REVISION",
    "ARGOCD_APP_REVISION_SHORT",
    "ARGOCD_APP_REVISION_SHORT_8",
    "ARGOCD_APP_SOURCE_PATH",
    "ARGOCD_APP_SOURCE_REPO_URL",
    "ARGOCD_APP_SOURCE_TARGET_REVISION",
];

pub struct Variables(BTreeMap<&'static str, String>);

impl Variables {
    pub fn among(environment: &BTreeMap<String, String>) -> Self {
        let known = NAMES.into_iter().filter_map(|name| Some((name, environment.get(name)?.clone())));
        Self(known.chain([("$", "$".into())]).collect())
    }

    /// As Go's `os.Expand`, which Argo CD uses: an unknown variable is empty.
    pub fn expand(&self, mut text: &str) -> String {
        let mut expanded = String::new();
        while let Some((before, after)) = text.split_once('$') {
            let (name, rest) = if let Some(braced) = after.strip_prefix('{') {
                braced.split_once('}').unwrap_or(("", braced))
            } else if after.starts_with(|first| "*#$@!?-0123456789".contains(first)) {
                after.split_at(1)
            } else {
                match after.find(|it: char| !it.is_ascii_alphanumeric() && it != '_').unwrap_or(after.len()) {
                    0 => ("$", after),
                    end => after.split_at(end),
                }
            };
            expanded.extend([before, self.0.get(name).map_or("", String::as_str)]);
            text = rest;
        }
        expanded + text
    }
}
