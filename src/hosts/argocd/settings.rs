//! The blocks `helm`, `kustomize` and `directory` of an Argo CD source. The plugin's parameters of those names hold
//! them as they are, so whatever is read here is both rendered and carried over, and anything else is refused.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use strum::{Display, VariantArray};

use crate::finding::{Code, Finding, Result};

#[derive(Clone, Copy, Display, VariantArray)]
#[strum(serialize_all = "camelCase")]
pub enum Tool {
    Helm,
    Kustomize,
    Directory,
}

#[derive(PartialEq)]
pub enum Settings {
    Helm(Helm),
    Kustomize(Kustomize),
    Directory(Directory),
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Helm {
    pub release_name: String,
    pub namespace: String,
    pub kube_version: String,
    pub api_versions: Vec<String>,
    pub value_files: Vec<String>,
    pub ignore_missing_value_files: bool,
    pub values: String,
    /// Takes the place of `values`.
    pub values_object: Option<Value>,
    pub parameters: Vec<HelmParameter>,
    pub file_parameters: Vec<FileParameter>,
    pub skip_crds: bool,
    pub skip_tests: bool,
    skip_schema_validation: bool,
    pass_credentials: bool,
    version: String,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct HelmParameter {
    pub name: String,
    pub value: String,
    pub force_string: bool,
}

#[derive(Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct FileParameter {
    pub name: String,
    pub path: String,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Kustomize {
    pub name_prefix: String,
    pub name_suffix: String,
    pub namespace: String,
    pub images: Vec<String>,
    pub replicas: Vec<Replicas>,
    pub common_labels: BTreeMap<String, String>,
    pub force_common_labels: bool,
    pub label_without_selector: bool,
    pub label_include_templates: bool,
    pub common_annotations: BTreeMap<String, String>,
    pub force_common_annotations: bool,
    pub common_annotations_envsubst: bool,
    pub patches: Vec<Value>,
    pub components: Vec<String>,
    pub ignore_missing_components: bool,
    version: String,
    kube_version: String,
    api_versions: Vec<String>,
}

#[derive(Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct Replicas {
    pub name: String,
    /// A number, or the text of one.
    pub count: Value,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct Directory {
    pub recurse: bool,
    pub include: String,
    pub exclude: String,
    jsonnet: Map<String, Value>,
}

impl Settings {
    pub fn default_of(tool: Tool) -> Self {
        match tool {
            Tool::Helm => Self::Helm(Helm::default()),
            Tool::Kustomize => Self::Kustomize(Kustomize::default()),
            Tool::Directory => Self::Directory(Directory::default()),
        }
    }

    /// Refuses, by name, every setting that the plugin would not honour.
    pub fn read(tool: Tool, block: &Value) -> Result<Self> {
        let settings = match tool {
            Tool::Helm => Self::Helm(typed(tool, block)?),
            Tool::Kustomize => Self::Kustomize(typed(tool, block)?),
            Tool::Directory => Self::Directory(typed(tool, block)?),
        };
        let limits = settings.limits().into_iter().filter(|(is_met, ..)| *is_met);
        let refused: Vec<_> = limits.map(|(_, field, why)| format!("`{tool}.{field}`: {why}")).collect();
        if refused.is_empty() {
            return Ok(settings);
        }
        let finding =
            Code::BadCall.says(format!("certwire's Argo CD plugin does not support {}", refused.join("; nor ")));
        let fix = "remove the setting; commit the files that it fetched, or put their content in `values`";
        finding.fix(fix).fail()
    }

    /// What the plugin cannot do: whether it is asked for, by which field, and why not.
    fn limits(&self) -> Vec<(bool, &'static str, &'static str)> {
        const ELSEWHERE: &str = "Argo CD gives a plugin no files from other sources, and certwire fetches no URL";
        const NO_CHARTS: &str = "it is for `helmCharts`, which the plugin does not run";
        match self {
            Self::Helm(helm) => vec![
                (helm.value_files.iter().any(|name| is_elsewhere(name)), "valueFiles", ELSEWHERE),
                (helm.file_parameters.iter().any(|file| is_elsewhere(&file.path)), "fileParameters", ELSEWHERE),
                (
                    helm.file_parameters.iter().any(|file| file.name.contains(['=', ','])),
                    "fileParameters",
                    "Helm would read part of a name with `=` or `,` as a file path",
                ),
                (helm.release_name.contains("{{"), "releaseName", "the name may not be a template"),
                (helm.pass_credentials, "passCredentials", "Argo CD gives a plugin no credentials"),
                (!["", "v3"].contains(&helm.version.as_str()), "version", "the sidecar has only one version of Helm"),
            ],
            Self::Kustomize(kustomize) => vec![
                (!kustomize.version.is_empty(), "version", "the sidecar has only one version of kustomize"),
                (!kustomize.kube_version.is_empty(), "kubeVersion", NO_CHARTS),
                (!kustomize.api_versions.is_empty(), "apiVersions", NO_CHARTS),
            ],
            Self::Directory(directory) => {
                vec![(!directory.jsonnet.is_empty(), "jsonnet", "certwire does not render Jsonnet")]
            }
        }
    }
}

/// Whether a path is a URL, or starts with the `$ref` of another source.
fn is_elsewhere(path: &str) -> bool {
    let is_variable = |name: &str| name.starts_with(['{', '$']) || name.starts_with("ARGOCD_APP_");
    let is_url = path.contains("://") || path.contains("ARGOCD_APP_SOURCE_REPO_URL");
    is_url || path.strip_prefix('$').is_some_and(|name| !is_variable(name))
}

fn typed<T: DeserializeOwned>(tool: Tool, block: &Value) -> Result<T> {
    let fault = |message: String| -> Finding {
        Code::BadCall.says(message).fix(format!("write it as Argo CD's own `{tool}` block, or remove it"))
    };
    let mut fields = block.as_object().ok_or_else(|| fault(format!("`{tool}` is not a mapping")))?.clone();
    fields.retain(|_, value| !value.is_null());
    Ok(serde_path_to_error::deserialize(Value::Object(fields)).map_err(|error| {
        // serde's message could quote a value.
        let is_unknown = error.inner().to_string().starts_with("unknown field");
        let what = if is_unknown { "is unknown to the plugin" } else { "has the wrong form" };
        fault(format!("`{tool}.{}` {what}", error.path()))
    })?)
}
