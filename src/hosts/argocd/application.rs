//! What Argo CD tells a plugin about the application.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use strum::{Display, EnumString, VariantArray, VariantNames};

use super::settings::{Settings, Tool};
use super::variables::Variables;
use crate::config::Label;
use crate::finding::{Code, Finding, Result};
use crate::sight::{Presence, Sight};
use crate::yaml::{Node, Stream};

/// The parameters that `functions/argocd/plugin.yaml` announces.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Display, EnumString, VariantNames)]
#[strum(serialize_all = "camelCase")]
pub enum Parameter {
    Config,
    Cluster,
    Helm,
    Kustomize,
    Directory,
    ReleaseName,
    ValueFiles,
    Values,
    Recurse,
}

impl From<Tool> for Parameter {
    fn from(tool: Tool) -> Self {
        match tool {
            Tool::Helm => Self::Helm,
            Tool::Kustomize => Self::Kustomize,
            Tool::Directory => Self::Directory,
        }
    }
}

/// One entry of `ARGOCD_APP_PARAMETERS`.
#[derive(Deserialize)]
struct Given {
    name: String,
    string: Option<String>,
    array: Option<Vec<String>>,
    map: Option<BTreeMap<String, String>>,
}

pub struct Application {
    project: String,
    /// `NAMESPACE_NAME` for an application outside Argo CD's own namespace.
    name: String,
    /// The destination.
    pub namespace: Option<Label>,
    pub kube_version: Option<String>,
    pub api_versions: Vec<String>,
    pub variables: Variables,
    /// Those that are not blank. All but `valueFiles` have one value.
    parameters: BTreeMap<Parameter, Vec<String>>,
}

impl Application {
    /// Reads only variables that an application cannot set: Argo CD prefixes those that it can.
    pub fn from_environment(environment: &BTreeMap<String, String>) -> Result<Self> {
        if let Some(name) = environment.keys().find_map(|name| name.strip_prefix("ARGOCD_ENV_")) {
            let finding = Code::BadCall.says(format!("`plugin.env` sets {name}, which certwire does not read"));
            return finding.fix("remove it, and give the setting in `plugin.parameters`").fail();
        }
        let variable = |name: &str| environment.get(name).filter(|value| !value.is_empty()).cloned();
        let required = |name| {
            let finding = Code::BadCall
                .says(format!("{name} is not set, and certwire needs it to give each application its own keys"));
            let fix =
                "`certwire argocd` is for Argo CD to run; elsewhere, pipe to `certwire --argocd-app PROJECT/NAME`";
            variable(name).ok_or_else(|| Box::new(finding.fix(fix)))
        };
        let namespace = variable("ARGOCD_APP_NAMESPACE").map(|namespace| namespace.parse()).transpose();
        let api_versions = variable("KUBE_API_VERSIONS");
        Ok(Self {
            name: required("ARGOCD_APP_NAME")?,
            project: required("ARGOCD_APP_PROJECT_NAME")?,
            namespace: namespace.map_err(|why| Code::BadCall.says(format!("the destination namespace {why}")))?,
            kube_version: variable("KUBE_VERSION"),
            api_versions: api_versions.iter().flat_map(|list| list.split(',')).map(Into::into).collect(),
            variables: Variables::among(environment),
            parameters: variable("ARGOCD_APP_PARAMETERS").as_deref().map(parameters).transpose()?.unwrap_or_default(),
        })
    }

    pub fn project_and_name(&self) -> (String, String) {
        (self.project.clone(), self.name.clone())
    }

    pub fn sight(&self) -> Sight<'static> {
        Sight { shows_hooks: true, cert_manager: Presence::of_cert_manager(&self.api_versions), ..Sight::default() }
    }

    /// Without its namespace, as Argo CD names a release by default.
    pub fn short_name(&self) -> &str {
        self.name.split_once('_').map_or(self.name.as_str(), |(_, name)| name)
    }

    /// The tool that a parameter chooses.
    pub fn tool(&self) -> Option<Tool> {
        Tool::VARIANTS.iter().copied().find(|&tool| self.text(tool.into()).is_some())
    }

    /// The tool's block, with the parameters that stand for single fields of it.
    pub fn settings(&self, tool: Tool) -> Result<Settings> {
        let (shorthands, source): (&[_], _) = match tool {
            Tool::Helm => (&[Parameter::ReleaseName, Parameter::ValueFiles, Parameter::Values], "a chart"),
            Tool::Kustomize => (&[], "a kustomization"),
            Tool::Directory => (&[Parameter::Recurse], "a folder of manifests"),
        };
        self.accept_only(&[shorthands, &[tool.into()]].concat(), source)?;
        let name = format!("the parameter `{tool}`");
        let stream = Stream::parse(self.text(tool.into()).unwrap_or("{}"), Some(&name), &[])?;
        let documents: Vec<_> = stream.roots().map(Node::to_json).collect();
        let Ok([Value::Object(mut block)]) = <[Value; 1]>::try_from(documents) else {
            return fault(tool, "is not one YAML mapping")
                .fix("set it to the YAML of Argo CD's source block of that name, or to `{}`")
                .fail();
        };
        for &parameter in shorthands.iter().filter(|parameter| self.parameters.contains_key(parameter)) {
            let value = match parameter {
                Parameter::ValueFiles => self.list(parameter).into(),
                Parameter::Recurse => self.switch(parameter)?.into(),
                _ => self.text(parameter).into(),
            };
            let is_overruled = parameter == Parameter::Values && block.contains_key("valuesObject");
            if block.insert(parameter.to_string(), value).is_some() || is_overruled {
                return fault(parameter, &format!("is also set in {name}")).fix("keep one").fail();
            }
        }
        Settings::read(tool, &block.into())
    }

    fn list(&self, parameter: Parameter) -> &[String] {
        self.parameters.get(&parameter).map_or(&[], Vec::as_slice)
    }

    pub fn text(&self, parameter: Parameter) -> Option<&str> {
        self.list(parameter).first().map(String::as_str)
    }

    fn switch(&self, parameter: Parameter) -> Result<Option<bool>> {
        let parsed = self.text(parameter).map(str::parse).transpose();
        Ok(parsed.map_err(|_| fault(parameter, "is not a boolean").fix("set it to \"true\" or \"false\""))?)
    }

    /// A parameter that nothing reads would leave the user with other manifests than they asked for.
    fn accept_only(&self, own: &[Parameter], source: &str) -> Result<()> {
        let is_read = |parameter| match parameter {
            Parameter::Config | Parameter::Cluster => true,
            Parameter::Recurse if self.text(parameter) == Some("false") => true,
            _ => own.contains(&parameter),
        };
        self.parameters.keys().find(|parameter| !is_read(**parameter)).map_or(Ok(()), |parameter| {
            fault(parameter, &format!("does not apply to {source}"))
                .fix("remove the parameter, or correct the source's `path`")
                .fail()
        })
    }
}

fn parameters(json: &str) -> Result<BTreeMap<Parameter, Vec<String>>> {
    // serde's message could quote a value.
    let given: Option<Vec<Given>> = serde_json::from_str(json)
        .map_err(|_| Code::BadCall.says("ARGOCD_APP_PARAMETERS is not Argo CD's list of parameters"))?;
    let mut parameters = BTreeMap::new();
    for Given { name, string, array, map } in given.unwrap_or_default() {
        let parameter = name.parse().map_err(|_| fault(&name, "is unknown").suggest(&name, Parameter::VARIANTS))?;
        let (string, array) = (string.filter(|text| !text.trim().is_empty()), array.unwrap_or_default());
        let is_list = parameter == Parameter::ValueFiles;
        if map.is_some_and(|map| !map.is_empty()) || !is_list && !array.is_empty() {
            let field = if is_list { "array" } else { "string" };
            return fault(name, "has the wrong form").fix(format!("give it as `{field}`")).fail();
        }
        let values: Vec<_> = string.into_iter().chain(array).collect();
        if !values.is_empty() && parameters.insert(parameter, values).is_some() {
            return fault(name, "is given twice").fix("keep one").fail();
        }
    }
    Ok(parameters)
}

fn fault(parameter: impl std::fmt::Display, what: &str) -> Finding {
    Code::BadCall.says(format!("the parameter `{parameter}` {what}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn application(name: &str, parameters: &str) -> Result<Application> {
        let variables =
            [("ARGOCD_APP_NAME", name), ("ARGOCD_APP_PROJECT_NAME", "p"), ("ARGOCD_APP_PARAMETERS", parameters)];
        Application::from_environment(&variables.map(|(name, value)| (name.into(), value.into())).into())
    }

    #[test]
    fn the_plugin_announces_every_parameter() {
        let plugin = crate::parse(include_str!("../../../functions/argocd/plugin.yaml"), None).unwrap();
        let announced = plugin.roots().flat_map(|root| root.at(&["spec", "parameters", "static"]).items());
        let names: Vec<_> = announced.filter_map(|parameter| parameter.get("name").str()).collect();
        assert_eq!(names, Parameter::VARIANTS);
    }

    #[test]
    fn an_applications_namespace_enters_its_keys_but_not_its_release_name() {
        let application = application("team_shop", "null").unwrap();
        assert_eq!(application.short_name(), "shop");
        assert_eq!(application.project_and_name(), ("p".into(), "team_shop".into()));
    }

    #[test]
    fn a_blank_parameter_is_absent() {
        let application = application("shop", r#"[{"name":"releaseName","string":""},{"name":"valueFiles"}]"#).unwrap();
        assert!(application.accept_only(&[], "anything").is_ok());
    }

    #[test]
    fn faults_are_named() {
        for (name, parameters, message) in [
            ("", "null", "ARGOCD_APP_NAME is not set"),
            ("shop", "{", "not Argo CD's list"),
            ("shop", r#"[{"name":"seedFile","string":"x"}]"#, "`seedFile` is unknown"),
            ("shop", r#"[{"name":"values","map":{"a":"b"}}]"#, "wrong form"),
            ("shop", r#"[{"name":"cluster","array":["a"]}]"#, "wrong form"),
            ("shop", r#"[{"name":"cluster","string":"a"},{"name":"cluster","string":"b"}]"#, "twice"),
        ] {
            let fault = application(name, parameters).err().unwrap();
            assert!(fault.message.contains(message), "{}", fault.message);
        }
    }
}
