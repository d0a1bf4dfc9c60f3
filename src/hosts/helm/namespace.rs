//! The install's namespace under Helm. It enters every key, so a running release must keep the one that it has.

use super::Target;
use crate::Options;
use crate::config::Label;
use crate::finding::{Code, Result};
use crate::kube::{self, Kind, Objects};
use crate::survey::Inventory;
use crate::yaml::Stream;

impl Target {
    /// Helm's, unless the chart puts everything elsewhere and either the options or the release's keys say so too.
    pub fn install_namespace(&self, input: &Stream, options: &Options) -> Result<Label> {
        let (objects, helms) = (Objects::new(kube::read(input.roots())?, None), self.release.namespace.as_str());
        let mut placed = objects.iter().filter(|object| matches!(object.kind, Kind::Secret | Kind::Service));
        let relies_on_helms = placed.any(|object| object.own_namespace().is_none());
        let namespace = match (options.config.namespace(), objects.namespace.clone()) {
            (Some(given), _) if given != helms && relies_on_helms => {
                let message = format!("certwire is given the namespace `{given}`, and Helm `{helms}`");
                return Code::BadCall
                    .says(message)
                    .fix("take the namespace out of certwire's options: certwire uses Helm's `--namespace`")
                    .fail();
            }
            (Some(given), _) => given,
            (None, Ok(inferred)) if inferred != helms && !relies_on_helms && self.has_keys_for(inferred, options) => {
                inferred
            }
            (None, _) => helms,
        };
        Ok(namespace.parse().map_err(|why| Code::BadCall.says(format!("Helm's namespace cannot be used: {why}")))?)
    }

    /// Whether the release was deployed by a certwire that could not see Helm, and took this namespace from the manifests.
    fn has_keys_for(&self, namespace: &str, options: &Options) -> bool {
        let install = options.install_in(namespace);
        let look = || -> Result<bool> {
            let Some(stored) = self.stored(None)? else { return Ok(false) };
            let stream = stored.parse()?;
            let inventory = Inventory::new(&Objects::new(kube::read(stream.roots())?, Some(namespace)));
            let mut marks = inventory.values.iter().flat_map(|field| &field.certificates).filter_map(|it| it.mark());
            Ok(marks.any(|mark| mark.is_from(&install) && !mark.identity.is_seed_wide()))
        };
        // The read that follows reports a failure.
        self.reads_cluster(options) && look().unwrap_or(false)
    }
}
