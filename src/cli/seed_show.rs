//! `certwire seed show`.

use std::path::PathBuf;

use clap::Args;

use super::output::{self, Failure};
use super::seed::is_stream;
use super::seed_source::{SeedSource, parse_seeds, read_seeds};
use crate::finding::Code;
use crate::hosts::input::Input;
use crate::pki::RotationStep;

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    /// A seed file, or `-` for stdin [default: the seed that other commands would use]
    #[arg(conflicts_with_all = ["seed_file", "seed_command"])]
    file: Option<PathBuf>,
    #[command(flatten)]
    source: SeedSource,
}

/// One line, which every step of a rotation changes. Hosts that deploy only on a change rely on that.
pub fn run(Arguments { file, source }: &Arguments) -> Result<(), Failure> {
    let seeds = match file {
        Some(file) if is_stream(file) => Input::stdin()?.parse_with(parse_seeds)?,
        Some(file) => read_seeds(file)?,
        None => source.read(None)?.ok_or_else(|| {
            Box::new(Code::SeedMissing.says("no seed was given").fix("name a seed file, or pass `--seed-command`"))
        })?,
    };
    let other = seeds.all().nth(1).map(|seed| seed.fingerprint().to_string()).unwrap_or_default();
    let state = match seeds.rotation() {
        Some(RotationStep::NextTrusted) => format!("the next seed, {other}, is trusted: step 1 of 3"),
        Some(RotationStep::NextSigns) => format!("the previous seed, {other}, is still trusted: step 2 of 3"),
        Some(RotationStep::PreviousDropped) | None => "no rotation is under way".into(),
    };
    output::print([format!("{} signs, and {state}.\n", seeds.signer().fingerprint())])
}
