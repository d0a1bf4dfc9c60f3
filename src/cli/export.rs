//! `certwire export`.

use std::fs::DirBuilder;
use std::path::PathBuf;

use anyhow::Context;
use clap::{ArgGroup, Args};

use super::output::{self, Failure};
use super::overwrite;
use super::settings::Settings;
use crate::config::Reference;
use crate::export::Wanted;
use crate::hosts::input::Input;

const EXAMPLES: &str = "\
Examples:
  certwire export -c certwire.yaml --seed-file staging.seed \\
    --client matchmaker --out keys manifests.yaml
  helm template demo CHART -n demo |
    certwire export -n demo --seed-file staging.seed --secret demo-tls --out keys";

#[derive(Args)]
#[group(skip)]
#[command(after_help = EXAMPLES, group = ArgGroup::new("wanted").required(true))]
#[command(override_usage = "certwire export [OPTIONS] --out <DIR> <--secret|--client|--webhook> <NAME> [FILES]...")]
pub struct Arguments {
    /// Write each entry of this Secret
    #[arg(long, value_name = "[NS/]NAME", group = "wanted")]
    secret: Option<Reference>,
    /// Write tls.crt, tls.key and ca.crt of this entry of `clients`
    #[arg(long, value_name = "NAME", group = "wanted")]
    client: Option<String>,
    /// Write the API server's files for the `apiServerWebhooks` of this Service
    #[arg(long, value_name = "SERVICE", group = "wanted")]
    webhook: Option<Reference>,
    /// The folder for the files, which get mode 0600
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    settings: Settings,
    /// Manifests: files or folders [default: stdin]
    files: Vec<PathBuf>,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let (inputs, sight) = (Input::all(&arguments.files)?, arguments.settings.read_sight()?);
    let streams = Input::manifests(&inputs)?;
    let mut dump = String::new();
    let mut options = arguments.settings.seeded_options(None, &sight)?;
    arguments.settings.see_cluster(&streams, &mut options, &mut dump)?;
    let wanted = match arguments {
        Arguments { secret: Some(secret), .. } => Wanted::Secret(secret),
        Arguments { webhook: Some(service), .. } => Wanted::Webhook(service),
        Arguments { client, .. } => Wanted::Client(client.as_deref().unwrap_or_default()),
    };
    let outcome = crate::export::files(&streams, &options, wanted);
    let files = outcome.output.ok_or_else(|| Failure::of(&outcome.findings))?;
    let manifests = inputs.iter().filter_map(Input::path).map(PathBuf::from).collect();
    let read = [manifests, arguments.settings.files(), arguments.settings.pem_files(&options.config)].concat();
    files.iter().try_for_each(|(name, _)| overwrite::spare_inputs("--out", &arguments.out.join(&**name), &read))?;

    let mut folder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
    folder
        .recursive(true)
        .create(&arguments.out)
        .with_context(|| format!("cannot make {}", arguments.out.display()))?;
    let mut report = String::new();
    for (name, bytes) in files {
        // Moving a file into place replaces a link of that name, where writing would follow it.
        let path = arguments.out.join(&*name);
        let written = output::private_file_beside(&path, &bytes).and_then(|file| Ok(file.persist(&path)?));
        written.with_context(|| format!("cannot write {}", path.display()))?;
        report += &format!("Wrote {}\n", path.display());
    }
    if arguments.webhook.is_some() {
        report += "Copy the files to `hostPath` on every control plane node, and merge kubeadm-patch.yaml into its ClusterConfiguration.\n\
                   The API server must restart: it reads a kubeconfig only when it starts. For auditing, it also needs a policy.\n";
    }
    output::tell_what_matters(&outcome.findings);
    output::print([report])
}
