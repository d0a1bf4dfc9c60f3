//! `certwire check`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use jiff::SignedDuration;
use serde_json::json;

use super::output::{self, Failure};
use super::redact;
use super::settings::{Settings, SightFiles, hiding, one_of};
use super::status::scope;
use crate::finding::{Code, Finding, Result, Severity, counted};
use crate::hosts::cluster::{Cluster, DUMP};
use crate::hosts::input::Input;
use crate::inspect::Checked;
use crate::{Outcome, kube, pki};

const EXAMPLES: &str = "\
Examples:
  Before an install:
    helm template demo CHART -n demo --include-crds | certwire check -n demo

  A running cluster:
    certwire check --from-cluster -A

  In a scheduled job that should fail before a certificate expires:
    certwire check --from-cluster -A --expires-within 30d --deny expiring

Exit status: 0 no error found, 1 an error found, 2 an error in the command or its setup.";

/// Accepted, so that one list of options can serve every command.
const IDLE_OPTIONS: &[&str] =
    &["instance", "cluster", "seed_file", "seed_command", "one_off", "enable", "disable", "omit", "live", "argocd_app"];

#[derive(Args)]
#[group(skip)]
#[command(after_help = EXAMPLES, mut_args(hiding(IDLE_OPTIONS)))]
pub struct Arguments {
    /// How to print the findings
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Warn of certificates that expire within this time [default: 30d, and in the last quarter of their life]
    #[arg(long, value_name = "TIME", value_parser = pki::parse_duration)]
    expires_within: Option<SignedDuration>,
    /// Fail on warnings with this code, such as expiring
    #[arg(long, value_name = "CODE", value_delimiter = ',', value_parser = one_of::<Code>(), hide_possible_values = true)]
    deny: Vec<Code>,
    /// With --from-cluster, read every namespace
    #[arg(short = 'A', long, requires = "from_cluster", conflicts_with = "namespace")]
    all_namespaces: bool,
    #[command(flatten)]
    settings: Settings,
    /// Manifests, `kubectl get` output, kubeconfigs or authorization configurations: files or folders [default: stdin]
    #[arg(conflicts_with = "from_cluster")]
    files: Vec<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// For a terminal
    Text,
    /// One object with a list of `findings`
    Json,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let Outcome { mut findings, output, .. } = redact::findings(audit(arguments).unwrap_or_else(Outcome::from));
    // Whoever passed files knows what is in them, and needs the counts only to trust a silence.
    let extent = output.filter(|_| findings.is_empty() || arguments.settings.from_cluster).unwrap_or_default();
    for finding in findings.iter_mut().filter(|finding| arguments.denies(finding)) {
        finding.severity = Severity::Error;
    }
    findings.sort_by_key(|finding| finding.severity);
    let is_unread = findings
        .iter()
        .filter(|finding| finding.is_error())
        .any(|finding| finding.code.blames_the_call() || finding.code == Code::BadInput);
    match arguments.format {
        Format::Json => output::print([format!("{:#}\n", json!({"findings": findings}))])?,
        Format::Text if is_unread => {}
        Format::Text => output::print_styled(&text(&findings, &extent))?,
    }
    match findings.iter().any(Finding::is_error) {
        true if is_unread => Err(Failure::of(&findings)),
        // The findings are on stdout already.
        true => Err(Failure::of(&[])),
        false => Ok(()),
    }
}

impl Arguments {
    /// An expired certificate is expiring too, so a job that waits for the one does not go quiet at the other.
    fn denies(&self, finding: &Finding) -> bool {
        self.deny.contains(&finding.code) || finding.code == Code::Expired && self.deny.contains(&Code::Expiring)
    }
}

/// The outcome says what was checked.
fn audit(arguments: &Arguments) -> Result<Outcome<String>> {
    if let Some(cluster) = arguments.settings.connection() {
        return audit_cluster(arguments, &cluster);
    }
    let inputs = Input::all(&arguments.files)?;
    let again = arguments.settings.read_second_render()?;
    let options = arguments.settings.options(None, &again)?;
    let outcome = crate::inspect::check(&Input::manifests(&inputs)?, &options, arguments.expires_within);
    Ok(outcome.and_then(|checked| Ok(extent("Checked", &checked))))
}

fn audit_cluster(arguments: &Arguments, cluster: &Cluster) -> Result<Outcome<String>> {
    let mut options = arguments.settings.options(None, SightFiles::NONE)?;
    let overview = cluster.overview_with_owners(scope(arguments.all_namespaces, &arguments.settings, &options)?)?;
    options.sight.findings.extend(overview.blind_spots());
    options.sight.is_dump_complete = true;
    let outcome = crate::inspect::check(&[kube::parse(&overview.dump, DUMP)?], &options, arguments.expires_within);
    Ok(outcome.and_then(|checked| Ok(extent(&format!("Checked {}:", overview.scope), &checked))))
}

fn extent(opening: &str, checked: &Checked) -> String {
    format!("{opening} {checked}.\n{}", checked.caveat().map(|caveat| caveat + "\n").unwrap_or_default())
}

fn text(findings: &[Finding], extent: &str) -> String {
    let counts = [(Severity::Error, "error"), (Severity::Warning, "warning"), (Severity::Info, "note")]
        .map(|(severity, noun)| counted(findings.iter().filter(|finding| finding.severity == severity).count(), noun));
    match counts.into_iter().flatten().collect::<Vec<_>>().join(", ") {
        none if none.is_empty() => format!("No fault found.\n{extent}"),
        counts => format!("{}\n{counts}\n{extent}", output::render(findings)),
    }
}
