//! `certwire export`.

use std::fs::{self, DirBuilder};
use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::{ArgGroup, Args};

use super::output::{self, Failure};
use super::overwrite;
use super::settings::Settings;
use crate::config::Reference;
use crate::export::{self, TimedHooks, Wanted};
use crate::finding::Code;
use crate::hosts::flux;
use crate::hosts::input::Input;
use crate::{Options, Seeding, Stream};

const USAGE: &str = "certwire export [OPTIONS] --out <DIR> <--secret|--client|--webhook> <NAME> [FILES]...
       certwire export [OPTIONS] --out <DIR> --manifests [FILES]...";

const EXAMPLES: &str = "\
Examples:
  certwire export -c certwire.yaml --seed-file staging.seed \\
    --client matchmaker --out keys manifests.yaml
  helm template demo CHART -n demo |
    certwire export -n demo --seed-file staging.seed --secret demo-tls --out keys
  helm template demo CHART -n demo --include-crds --skip-tests |
    certwire export -n demo --seed-file staging.seed --manifests --out clusters/staging/demo";

#[derive(Args)]
#[group(skip)]
#[command(after_help = EXAMPLES, group = ArgGroup::new("wanted").required(true))]
#[command(override_usage = USAGE)]
pub struct Arguments {
    /// Write each entry of this Secret as a file
    #[arg(long, value_name = "[NS/]NAME", group = "wanted")]
    secret: Option<Reference>,
    /// Write tls.crt, tls.key and ca.crt of this client, from `clients` in the configuration
    #[arg(long, value_name = "NAME", group = "wanted")]
    client: Option<String>,
    /// Write the API server's files for the `apiServerWebhooks` of this Service
    #[arg(long, value_name = "SERVICE", group = "wanted")]
    webhook: Option<Reference>,
    /// Write one file for each object, with Secrets encrypted by sops
    #[arg(long, group = "wanted")]
    manifests: bool,
    /// With --manifests, leave out the hooks that Flux would run at the wrong time
    #[arg(long, conflicts_with_all = ["secret", "client", "webhook"])]
    skip_hooks: bool,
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
    let manifests = inputs.iter().filter_map(Input::path).map(PathBuf::from).collect();
    let read = [manifests, arguments.settings.files(), arguments.settings.pem_files(&options.config)].concat();
    let export = if arguments.manifests { write_manifests } else { write_entries };
    output::print([export(arguments, &streams, &options, &read)?])
}

fn write_entries(
    arguments: &Arguments,
    inputs: &[Stream],
    options: &Options,
    read: &[PathBuf],
) -> Result<String, Failure> {
    let wanted = match arguments {
        Arguments { secret: Some(secret), .. } => Wanted::Secret(secret),
        Arguments { webhook: Some(service), .. } => Wanted::Webhook(service),
        Arguments { client, .. } => Wanted::Client(client.as_deref().unwrap_or_default()),
    };
    let outcome = export::files(inputs, options, wanted);
    let files = outcome.output.ok_or_else(|| Failure::of(&outcome.findings))?;
    let files = Vec::from_iter(files.into_iter().map(|(name, bytes)| (arguments.out.join(&*name), bytes)));
    let mut report = write(&arguments.out, &files, read)?;
    if arguments.webhook.is_some() {
        report += "Copy the files to `hostPath` on every control plane node, and merge kubeadm-patch.yaml into \
                   kubeadm's ClusterConfiguration.\n\
                   The API server must restart: it reads a kubeconfig only when it starts. For auditing, it also \
                   needs a policy.\n";
    }
    output::tell_what_matters(&outcome.findings);
    Ok(report)
}

fn write_manifests(
    arguments: &Arguments,
    inputs: &[Stream],
    options: &Options,
    read: &[PathBuf],
) -> Result<String, Failure> {
    let hooks = if arguments.skip_hooks { TimedHooks::Skip } else { TimedHooks::Refuse };
    let outcome = export::manifests(inputs, options, hooks);
    let manifests = outcome.output.ok_or_else(|| Failure::of(&outcome.findings))?;
    let seeds = if let Seeding::Seeds(seeds) = &options.seeding { Some(seeds) } else { None };
    if seeds.is_none() && !options.config.one_off && manifests.files.values().any(|file| file.is_secret) {
        let finding =
            Code::SeedMissing.says("without a seed, certwire cannot tell whether an encrypted Secret has changed");
        return Err(Failure::of(&[
            finding.fix("pass `--seed-file FILE`. For a new install, `certwire seed new FILE` makes one")
        ]));
    }
    let changes = flux::changes(&arguments.out, &manifests, seeds)?;
    changes.removed.iter().try_for_each(|path| overwrite::spare_inputs("--out", path, read))?;

    let mut report = write(&arguments.out, &changes.written, read)?;
    for path in &changes.removed {
        fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))?;
        report += &format!("Removed {}\n", path.display());
    }
    report.extend(manifests.skipped_hooks.iter().map(|hook| format!("Left out the hook {hook}\n")));
    output::tell_what_matters(&outcome.findings);
    Ok(report + &format!("Unchanged: {} of {} files\n", changes.unchanged, manifests.files.len()))
}

/// Returns a line for each file. None may be among those that were `read`.
fn write(out: &Path, files: &[(PathBuf, impl AsRef<[u8]>)], read: &[PathBuf]) -> Result<String, Failure> {
    files.iter().try_for_each(|(path, _)| overwrite::spare_inputs("--out", path, read))?;
    let mut folder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
    folder.recursive(true).create(out).with_context(|| format!("cannot make {}", out.display()))?;
    let mut report = String::new();
    for (path, bytes) in files {
        // Moving a file into place replaces a link of that name, where writing would follow it.
        let written = output::private_file_beside(path, bytes.as_ref()).and_then(|file| Ok(file.persist(path)?));
        written.with_context(|| format!("cannot write {}", path.display()))?;
        report += &format!("Wrote {}\n", path.display());
    }
    Ok(report)
}
