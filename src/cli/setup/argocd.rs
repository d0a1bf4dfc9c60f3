//! `certwire setup argocd`: the repo-server's patch, and Applications that name the plugin.

use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::Args;
use serde_json::Value;

use super::ask;
use crate::cli::output::Failure;
use crate::hosts::argocd;
use crate::hosts::input::Input;

const PATCH: &str = include_str!("../../../functions/argocd/sidecar-patch.yaml");
const OWN_IMAGE: &str = concat!("certwire-argocd:", env!("CARGO_PKG_VERSION"));
const ARGOCD_IMAGE: &str = "ARGOCD_IMAGE";
const EXAMPLES: &str = "Examples:
  certwire setup argocd --image IMAGE > patch.yaml
  kubectl -n argocd patch deployment argocd-repo-server \\
    --patch-file patch.yaml

  certwire setup argocd --application shop.yaml > shop-with-plugin.yaml";

#[derive(Args)]
#[group(skip)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// certwire's image, from functions/argocd/Dockerfile
    #[arg(long, default_value = OWN_IMAGE)]
    image: String,
    /// The repo-server's image [default: what kubectl finds in the Deployment argocd/argocd-repo-server]
    #[arg(long, value_name = "IMAGE")]
    argocd_image: Option<String>,
    /// Print this file's Applications, rewritten for the plugin; `-` is stdin
    #[arg(long, value_name = "FILE", conflicts_with_all = ["image", "argocd_image"])]
    application: Option<PathBuf>,
}

pub fn text(arguments: &Arguments) -> Result<String, Failure> {
    if let Some(file) = &arguments.application {
        let input = if file == Path::new("-") { Input::stdin() } else { Input::file(file) }?;
        let rewritten = input.parse_with(|text, name| Ok(argocd::for_the_plugin(text, name)))?;
        return rewritten.map_err(|refusals| Failure::of(&refusals));
    }
    let argocd_image = arguments.argocd_image.clone().map_or_else(running_image, Ok);
    let argocd_image = argocd_image.context("cannot learn the repo-server's image; name it with `--argocd-image`")?;
    let quoted = |image: &str| Value::from(image).to_string();
    let parts: Vec<_> =
        PATCH.split(ARGOCD_IMAGE).map(|part| part.replace(OWN_IMAGE, &quoted(&arguments.image))).collect();
    Ok(parts.join(&quoted(&argocd_image)))
}

/// Argo CD's manifests call the container `argocd-repo-server`, and its chart `repo-server`.
fn running_image() -> anyhow::Result<String> {
    let question = ["get", "deployment", "argocd-repo-server", "--namespace=argocd", "--output=json"];
    let deployment: Value = serde_json::from_str(&ask(Path::new("kubectl"), &question)?)?;
    let containers = deployment["spec"]["template"]["spec"]["containers"].as_array().into_iter().flatten();
    let others: Vec<_> = containers.filter(|container| container["name"] != "certwire").collect();
    let is_named_so = |container: &Value| container["name"].as_str().is_some_and(|name| name.ends_with("repo-server"));
    let server = others.iter().find(|container| others.len() == 1 || is_named_so(container));
    Ok(server
        .and_then(|server| server["image"].as_str())
        .context("the Deployment has no container called repo-server")?
        .into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_patch_names_this_version() {
        assert!(PATCH.contains(OWN_IMAGE));
    }
}
