//! `certwire explain`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::output::{self, Failure};
use super::redact;
use super::settings::Settings;
use crate::finding::Result;
use crate::hosts::input::Input;
use crate::{Options, Outcome};

const EXAMPLES: &str = "\
Examples:
  helm template demo CHART -n demo | certwire explain -n demo
  certwire explain --format mermaid manifests.yaml";

#[derive(Args)]
#[group(skip)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The output format
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    #[command(flatten)]
    settings: Settings,
    /// Manifests: files or folders [default: stdin]
    files: Vec<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// For a terminal
    Text,
    /// The same JSON that `--report` writes
    Json,
    /// A diagram of who trusts whom
    Mermaid,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let outcome = redact::findings(plan(arguments).unwrap_or_else(Outcome::from));
    match (arguments.format, &outcome.explanation) {
        (Format::Json, _) => output::print([outcome.report()])?,
        (Format::Text, Some(explanation)) => output::print_styled(&explanation.text(&outcome.findings))?,
        (Format::Mermaid, Some(explanation)) => output::print([explanation.mermaid()])?,
        (_, None) => {}
    }
    output::tell_warnings(&outcome.findings);
    outcome.output.ok_or_else(|| Failure::of(&outcome.findings))
}

fn plan(Arguments { settings, files, .. }: &Arguments) -> Result<Outcome<()>> {
    let (inputs, sight) = (Input::all(files)?, settings.read_sight()?);
    let (streams, mut dump) = (Input::manifests(&inputs)?, String::new());
    // The step of a move depends on the seed's fingerprint, where that is known.
    let sees_cluster = sight.live.is_some() || settings.from_cluster;
    let mut options =
        if sees_cluster { settings.seeded_options(None, &sight) } else { settings.options(None, &sight) }?;
    settings.see_cluster(&streams, &mut options, &mut dump)?;
    Ok(crate::inspect::plan(&streams, &Options { explains: true, ..options }))
}
