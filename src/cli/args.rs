//! The commands and their arguments.

use std::ffi::OsString;
use std::path::Path;

use clap::error::{ContextKind, ErrorKind};
use clap::{Parser, Subcommand};

use super::output::Failure;
use super::{argocd, check, explain, export, seed, setup, status, transform};
use crate::finding::Code;

const EXAMPLES: &str = "\
Examples:
  Try it, with a seed that is thrown away:
    certwire --one-off < manifests.yaml

  Install or upgrade a chart, which then keeps its own seed:
    helm upgrade --install demo CHART -n demo --post-renderer certwire

  Print manifests, with one seed file for each cluster:
    certwire seed new ~/staging.seed
    certwire -n demo --seed-file ~/staging.seed < manifests.yaml

Exit status: 0 success, 1 an error in the manifests, 2 an error in the command or its setup,\n\
3 `certwire helm` or `certwire apply` succeeded, and must run again to finish a change of CA.";

/// Adds CAs, TLS certificates, volumes and caBundles to rendered Kubernetes manifests, and gives roles unique names.
///
/// Without a command, certwire reads manifests on stdin and writes them on stdout. Given a ResourceList, it runs as a
/// KRM function. certwire derives every key from one random secret, the seed.
#[derive(Parser)]
#[command(bin_name = "certwire", version, after_help = EXAMPLES, args_conflicts_with_subcommands = true, args_override_self = true)]
#[command(max_term_width = 100)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub transform: transform::Arguments,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Show what certwire would change and why; needs no seed
    Explain(Box<explain::Arguments>),
    /// Find why TLS fails, in manifests, `kubectl get` output or a cluster; needs no seed
    Check(Box<check::Arguments>),
    /// List a cluster's certificates, when they expire, and any unfinished rotation
    Status(Box<status::Arguments>),
    /// Write to files: manifests for Flux, a Secret, a client's key, or an API server webhook's configuration
    Export(Box<export::Arguments>),
    /// Create, rotate or describe a seed file, the secret that all keys derive from
    #[command(subcommand)]
    Seed(seed::Command),
    /// Run Helm with certwire, and change a running release's CA without downtime
    #[cfg(unix)]
    Helm(Box<super::helm::Arguments>),
    /// Add certificates, apply with kubectl, and change a running install's CA without downtime
    #[cfg(unix)]
    Apply(Box<super::apply::Arguments>),
    /// Render an Argo CD application and add certificates; the repo-server's sidecar runs this
    Argocd(argocd::Arguments),
    /// Connect certwire to Helm 4, kubectl or Argo CD
    #[command(subcommand)]
    Setup(setup::Command),
    /// Print the JSON Schema of the configuration
    Schema,
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

impl Arguments {
    /// As kubectl's plugin, `check` and `explain` read the cluster, unless the call names something else to read.
    pub fn of_this_call() -> Result<Self, clap::Error> {
        let words: Vec<OsString> = std::env::args_os().collect();
        if let [program, command, rest @ ..] = &words[..]
            && Path::new(program).file_stem().is_some_and(|name| name == setup::KUBECTL_PLUGIN)
            && (command == "check" || command == "explain")
        {
            match Self::try_parse_from([program, command, &"--from-cluster".into()].into_iter().chain(rest)) {
                Err(error) if error.kind() == ErrorKind::ArgumentConflict => {}
                parsed => return parsed,
            }
        }
        Self::try_parse_from(words)
    }
}

/// A command after options, or a file where stdin is read. clap's words for both mislead.
pub fn misplaced_word(error: &clap::Error) -> Option<Failure> {
    let word = error.get(ContextKind::InvalidSubcommand)?.to_string();
    let finding = if error.kind() == ErrorKind::ArgumentConflict && Command::has_subcommand(&word) {
        Code::BadCall
            .says(format!("the command `{word}` must come before its options"))
            .fix(format!("write `certwire {word} [OPTIONS]`"))
    } else if Path::new(&word).is_file() {
        Code::BadCall
            .says("without a command, certwire reads the manifests from stdin, not from a file argument")
            .fix(format!("write `certwire [OPTIONS] < {word}`"))
    } else {
        return None;
    };
    Some(Failure::of(&[finding]))
}
