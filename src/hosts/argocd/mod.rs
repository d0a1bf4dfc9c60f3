//! Argo CD's config management plugin, which has to render the application's source itself.
//!
//! One sidecar and one seed serve every application, so the repository and the parameters are a tenant's, and trusted
//! with nothing outside that repository.

mod application;
mod helm;
mod kustomize;
mod plain;
mod renderer;
mod repository;
mod rewrite;
mod settings;
mod values;
mod variables;

use std::path::Path;

pub use application::Application;
pub use repository::Repository;
pub use rewrite::for_the_plugin;

use self::application::Parameter;
use self::settings::{Settings, Tool};
use crate::config::Config;
use crate::finding::{Code, Result};
use crate::hosts::input::Input;

const CONFIG_FILE: &str = "certwire.yaml";

/// The configuration from the source's file or from the parameter, with what Argo CD knows laid over it.
pub fn config(application: &Application, repository: &Repository) -> Result<Config> {
    let file = repository.has(CONFIG_FILE).then(|| repository.read(Path::new(CONFIG_FILE))).transpose()?;
    let mut config = match (file, application.text(Parameter::Config)) {
        (Some(_), Some(_)) => {
            let finding =
                Code::BadConfig.says(format!("both {CONFIG_FILE} and the parameter `config` hold a configuration"));
            return finding.fix("keep one").fail();
        }
        (Some(file), None) => file.parse_with(Config::parse)?,
        (None, Some(text)) => Config::parse(text, "the parameter `config`")?,
        (None, None) => Config::default(),
    };
    if config.one_off {
        let fault = config.fault("oneOff", "`oneOff` would give new keys at every Argo CD refresh");
        return fault.fix("remove `oneOff`: keys come from the sidecar's seed").fail();
    }
    config.load_files(|path| Ok(repository.read(path)?.text().into()))?;
    let (namespace, cluster) = (application.namespace.clone(), application.text(Parameter::Cluster).map(Into::into));
    config.overlay(Config { namespace, cluster, ..Config::default() })?;
    Ok(config)
}

/// The source's manifests, and for a chart a second render.
pub fn render(
    application: &Application,
    repository: &Repository,
    namespace: Option<&str>,
) -> Result<(Input, Option<Input>)> {
    let tool = application.tool().unwrap_or_else(|| tool_by_files(repository));
    let (manifests, again) = match application.settings(tool)? {
        Settings::Kustomize(settings) => (kustomize::render(repository, &settings, &application.variables)?, None),
        Settings::Helm(settings) => {
            let [first, second] = helm::render(application, repository, &settings, namespace)?;
            (first, Some(second))
        }
        Settings::Directory(settings) => {
            let is_depth_chosen = application.tool().is_some() || application.text(Parameter::Recurse).is_some();
            (plain::render(repository, &settings, is_depth_chosen)?, None)
        }
    };
    let input = |bytes| Input::of(bytes, Some("<rendered>".into()));
    Ok((input(manifests)?, again.map(input).transpose()?))
}

/// As in Argo CD, a kustomization wins over a chart beside it.
fn tool_by_files(repository: &Repository) -> Tool {
    if kustomize::FILES.iter().any(|file| repository.has(file)) {
        Tool::Kustomize
    } else if repository.has(helm::CHART_FILE) {
        Tool::Helm
    } else {
        Tool::Directory
    }
}
