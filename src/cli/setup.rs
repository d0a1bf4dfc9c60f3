//! `certwire setup`: connects certwire to Helm 4, kubectl and Argo CD.

mod argocd;

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, ensure};
use clap::Subcommand;
use serde_json::Value;

use super::output::{self, Failure};
use crate::hosts::program::{self, on_path};

const HELM_PLUGIN: &str = include_str!("../../functions/helm/plugin.yaml");
/// kubectl runs the program of this name on PATH for `kubectl certwire`.
pub const KUBECTL_PLUGIN: &str = "kubectl-certwire";

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Install the Helm 4 plugin, where it does not break Helm 3, and the link certwire-helm
    #[command(after_help = "Example:\n  certwire setup helm\n  helm install demo CHART --post-renderer certwire")]
    Helm {
        /// The plugin folder to install into [default: Helm's own, unless Helm 3 may be using it]
        #[arg(long, value_name = "DIR")]
        plugins: Option<PathBuf>,
    },
    /// Make the link kubectl-certwire, so that `kubectl certwire` works
    #[command(after_help = "Example:\n  certwire setup kubectl\n  kubectl certwire status -A")]
    Kubectl {
        /// The folder on PATH to make the link in [default: certwire's own]
        #[arg(long, value_name = "DIR")]
        dir: Option<PathBuf>,
    },
    /// Print the patch that adds the sidecar to Argo CD's repo-server, or rewrite an Application for the plugin
    Argocd(argocd::Arguments),
}

pub fn run(command: &Command) -> Result<(), Failure> {
    output::print([match command {
        Command::Helm { plugins: Some(plugins) } => install(plugins)? + &link_stand_in()?,
        Command::Helm { plugins: None } => helm()? + &link_stand_in()?,
        Command::Kubectl { dir } => kubectl(dir.as_deref())?,
        Command::Argocd(arguments) => argocd::text(arguments)?,
    }])
}

/// Helm 3 and 4 share a plugin folder, and Helm 3 loads none of its plugins once a Helm 4 plugin lies there.
fn helm() -> anyhow::Result<String> {
    let helm = Path::new("helm");
    let folders = ask(helm, &["env", "HELM_PLUGINS"]).context("put Helm on PATH, or name a folder with `--plugins`")?;
    if is_helm_3(helm) {
        return Ok("`helm` is Helm 3, which needs no plugin: pass `--post-renderer certwire`.\n".into());
    }
    let mut folders: Vec<_> = env::split_paths(&folders).collect();
    if let Some(installed) = folders.iter().find(|folder| folder.join("certwire").exists()) {
        return install(installed);
    }
    let shared = folders.first().context("Helm names no plugin folder: name one with `--plugins`")?.clone();
    let Some(sign) = sign_of_helm_3(&shared) else { return install(&shared) };

    let own = shared.with_file_name("plugins-v4");
    let installed = install(&own)?;
    folders.push(own);
    Ok(format!(
        "{installed}The plugin is outside Helm's own plugin folder, because {sign}, and a Helm 4 plugin there would \
         stop Helm 3 from loading plugins.\n\
         Run Helm 4, and only Helm 4, with:\n  \
         HELM_PLUGINS={}\n\
         If you do not use Helm 3, run this instead:\n  \
         certwire setup helm --plugins {}\n",
        program::quoted(&env::join_paths(folders)?.to_string_lossy()),
        program::quoted(&shared.to_string_lossy())
    ))
}

fn sign_of_helm_3(plugins: &Path) -> Option<String> {
    let is_legacy = |plugin: &PathBuf| {
        let text = fs::read_to_string(plugin.join("plugin.yaml"));
        text.is_ok_and(|text| !text.lines().any(|line| line.starts_with("apiVersion:")))
    };
    let plugin = fs::read_dir(plugins).into_iter().flatten().flatten().map(|entry| entry.path()).find(is_legacy);
    let program = || ["helm", "helm3"].into_iter().flat_map(on_path).find(|program| is_helm_3(program));
    let by_plugin = plugin.map(|plugin| format!("{} is a Helm 3 plugin", plugin.display()));
    by_plugin.or_else(|| program().map(|program| format!("{} is Helm 3", program.display())))
}

fn install(plugins: &Path) -> anyhow::Result<String> {
    let folder = plugins.join("certwire");
    // `helm plugin install` links to a checkout, which is not ours to change.
    if folder.is_symlink() {
        return Ok(format!("The plugin is already installed, as the link {}.\n", folder.display()));
    }
    let own = own_file()?;
    let is_on_path = on_path("certwire").next().is_some_and(|first| first.canonicalize().is_ok_and(|it| it == own));
    let command = if is_on_path { "certwire".into() } else { own.display().to_string() };
    ensure!(!command.contains([' ', '$']), "Helm cannot run a path with a space or `$`: put {command} first on PATH");
    let plugin = HELM_PLUGIN.replace("command: certwire", &format!("command: {}", Value::from(command)));
    let written = fs::create_dir_all(&folder).and_then(|()| fs::write(folder.join("plugin.yaml"), plugin));
    written.with_context(|| format!("cannot write to {}", folder.display()))?;
    Ok(format!("Installed the Helm 4 plugin in {}. Pass `--post-renderer certwire` to Helm.\n", folder.display()))
}

/// For tools that take the path of a Helm. The plugin works without it, so a folder that cannot be written is no error.
#[cfg(unix)]
fn link_stand_in() -> anyhow::Result<String> {
    use crate::hosts::helm::STAND_IN;
    let own = own_file()?;
    let link = own.with_file_name(STAND_IN);
    let made = std::os::unix::fs::symlink(own.file_name().unwrap_or_default(), &link);
    Ok(match made {
        Err(error) if !same_file::is_same_file(&own, &link).unwrap_or(false) => format!(
            "Cannot make the link {}: {error}.\nIf a tool such as helmfile is to run certwire in place of Helm, \
             run this in a folder on PATH:\n  ln -s {} {STAND_IN}\n",
            link.display(),
            program::quoted(&own.to_string_lossy())
        ),
        _ => format!("The link {} stands in for Helm, for example as helmfile's `helmBinary`.\n", link.display()),
    })
}

#[cfg(not(unix))]
fn link_stand_in() -> anyhow::Result<String> {
    Ok(String::new())
}

/// A package manager may keep the file in a folder for each version, so the link leads to the name on PATH.
fn kubectl(folder: Option<&Path>) -> anyhow::Result<String> {
    let own = own_file()?;
    let is_own = |path: &PathBuf| same_file::is_same_file(path, &own).unwrap_or(false);
    let program = std::path::absolute(on_path("certwire").find(is_own).unwrap_or_else(|| own.clone()))?;
    let folder = folder.or(program.parent()).context("cannot find the folder of the certwire binary")?;
    let link = folder.join(KUBECTL_PLUGIN).with_extension(env::consts::EXE_EXTENSION);
    if !is_own(&link) {
        let name = link.display();
        ensure!(link.symlink_metadata().is_err(), "{name} exists, and is not this certwire: remove it first");
        #[cfg(unix)]
        let made = std::os::unix::fs::symlink(&program, &link);
        #[cfg(not(unix))]
        let made = fs::hard_link(&program, &link);
        made.with_context(|| format!("name a folder on PATH with `--dir`, since the link {name} cannot be made"))?;
    }
    let next = match on_path(KUBECTL_PLUGIN).next() {
        Some(first) if is_own(&first) => "Try `kubectl certwire status -A`.".into(),
        Some(other) => format!("kubectl finds {} first: remove that.", other.display()),
        None => format!("kubectl finds it once {} is on PATH.", folder.display()),
    };
    Ok(format!("The link {} is kubectl's plugin. {next}\n", link.display()))
}

fn own_file() -> anyhow::Result<PathBuf> {
    env::current_exe().and_then(|own| own.canonicalize()).context("cannot find the path of the certwire binary")
}

fn is_helm_3(program: &Path) -> bool {
    ask(program, &["version", "--short"]).is_ok_and(|version| version.starts_with("v3."))
}

fn ask(program: &Path, arguments: &[&str]) -> anyhow::Result<String> {
    let name = program.display();
    let answer = program::command(program).args(arguments).output().with_context(|| format!("cannot run {name}"))?;
    ensure!(answer.status.success(), "{name} failed: {}", String::from_utf8_lossy(&answer.stderr).trim());
    Ok(String::from_utf8_lossy(&answer.stdout).trim().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hosts_files_name_this_version() {
        assert!(HELM_PLUGIN.contains(concat!("\nversion: ", env!("CARGO_PKG_VERSION"), "\n")));
    }
}
