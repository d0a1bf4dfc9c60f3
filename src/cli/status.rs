//! `certwire status`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::output::{self, Failure};
use super::seed_source::SeedSource;
use super::settings::{Settings, SightFiles};
use crate::config::Label;
use crate::finding::{Code, Finding, Result, Severity};
use crate::hosts::cluster::{DUMP, Scope};
use crate::hosts::input::Input;
use crate::status::Status;
use crate::{Options, inspect, kube, pki};

const EXAMPLES: &str = "\
Examples:
  Every certificate in the cluster, the soonest expiry first:
    certwire status -A

  Whether the next step of a rotation is safe:
    certwire status -n demo --seed-file ~/staging.seed

  From the output of kubectl:
    kubectl get -A -o yaml secrets,deployments,pods | certwire status -";

#[derive(Args)]
#[group(skip)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The output format
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// The namespace to show [default: $CERTWIRE_NAMESPACE, or the context's; with files, all]
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<Label>,
    /// Show every namespace
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    /// List only the certificates that expire within this time, such as 30d
    #[arg(long, value_name = "TIME", value_parser = pki::parse_duration)]
    expires_within: Option<SignedDuration>,
    /// The kubeconfig context to use [default: the current one]
    #[arg(long, value_name = "NAME", conflicts_with = "files")]
    context: Option<String>,
    /// The kubeconfig file to use [default: kubectl's]
    #[arg(long, value_name = "FILE", conflicts_with = "files")]
    kubeconfig: Option<String>,
    /// Accepted as for `check`.
    #[arg(long, hide = true, conflicts_with = "files")]
    from_cluster: bool,
    #[command(flatten)]
    seed: SeedSource,
    /// Use this as the current time, such as 2030-01-01T00:00:00Z
    #[arg(long, value_name = "TIME")]
    now: Option<Timestamp>,
    /// `kubectl get -o yaml` output to read in place of the cluster: files, folders, or `-` for stdin
    files: Vec<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// For a terminal
    Text,
    /// One object with lists of `installs` and `certificates`
    Json,
}

/// A status, where it was taken, and what could not be seen there.
struct Taken {
    status: Status,
    place: String,
    blind_spots: Option<Finding>,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let Arguments { namespace, context, kubeconfig, seed, now, .. } = arguments;
    let (namespace, context, kubeconfig) = (namespace.clone(), context.clone(), kubeconfig.clone());
    let settings = Settings { namespace, context, kubeconfig, seed: seed.clone(), now: *now, ..Settings::default() };
    let options = settings.seeded_options(None, SightFiles::NONE)?;
    let Taken { mut status, place, blind_spots } = match arguments.files.is_empty() {
        true => of_cluster(arguments, &settings, &options)?,
        false => of_dumps(arguments, &options)?,
    };
    arguments.expires_within.into_iter().for_each(|notice| status.keep_ending_within(notice, options.now));
    let none = match arguments.expires_within {
        Some(_) => format!("No certificate in {place} expires within that time."),
        None => format!("No Secret in {place} holds the key of a certificate."),
    };
    match arguments.format {
        Format::Text => output::print_styled(&status.text(options.now, &none))?,
        Format::Json => output::print([format!("{:#}\n", json!(status))])?,
    }
    output::tell_warnings(blind_spots.as_slice());
    Ok(())
}

/// What `-A`, `-n` or else the context means.
pub fn scope(is_all: bool, settings: &Settings, options: &Options) -> Result<Scope> {
    Ok(match options.config.namespace() {
        _ if is_all => Scope::AllNamespaces,
        Some(namespace) => Scope::Namespace(namespace.into()),
        None => Scope::Namespace(settings.cluster().default_namespace()?),
    })
}

fn of_cluster(arguments: &Arguments, settings: &Settings, options: &Options) -> Result<Taken> {
    let overview = settings.cluster().overview(scope(arguments.all_namespaces, settings, options)?)?;
    let mut status = inspect::status(&[kube::parse(&overview.dump, DUMP)?], options)?;
    status.unseen.clone_from(&overview.unseen);
    Ok(Taken { status, place: overview.scope.to_string(), blind_spots: overview.blind_spots() })
}

fn of_dumps(arguments: &Arguments, options: &Options) -> Result<Taken> {
    let inputs = Input::all(&arguments.files)?;
    let dumps = Input::manifests(&inputs)?;
    // No text at all means that the command which made it failed.
    if dumps.iter().all(|dump| dump.roots().all(|root| root.is_null())) {
        return Code::BadInput.says("the dump is empty").fix("check that `kubectl get` succeeded").fail();
    }
    let mut status = inspect::status(&dumps, options)?;
    let namespace = arguments.namespace.as_ref().and(options.config.namespace());
    namespace.into_iter().for_each(|namespace| status.keep_namespace(namespace));
    let message = format!(
        "the dump has no objects of these kinds, so the status may be incomplete: {}",
        status.unseen.join(", ")
    );
    let warning =
        Code::DumpIncomplete.says(message).fix("add those kinds to `kubectl get`").severity(Severity::Warning);
    let place = namespace.map_or("the dump".into(), |namespace| Scope::Namespace(namespace.into()).to_string());
    Ok(Taken { blind_spots: (!status.unseen.is_empty()).then_some(warning), status, place })
}
