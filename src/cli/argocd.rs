//! `certwire argocd`: the generate command of the Argo CD plugin.

use std::path::{Path, PathBuf};

use clap::Args;
use jiff::Timestamp;

use super::output::{self, Failure};
use super::settings::{SEED_FILE_VARIABLE, Settings};
use crate::finding::Code;
use crate::hosts::argocd::{self, Application, Repository};
use crate::{Options, Seeding};

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    /// The seed [default: $CERTWIRE_SEED_FILE, or the text in $CERTWIRE_SEED]
    #[arg(long, value_name = "FILE")]
    seed_file: Option<PathBuf>,
    /// Replaces the clock, in RFC 3339
    #[arg(long, value_name = "TIME")]
    now: Option<Timestamp>,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let variable = |name: &str| std::env::var(name).ok();
    let application = Application::from_environment(variable)?;
    let Some(seeds) = Settings { seed_file: arguments.seed_file.clone(), ..Settings::default() }.seeds()? else {
        let fix = format!("mount it and set {SEED_FILE_VARIABLE}, as the patch from `certwire setup argocd` does");
        return Err(Failure::of(&[Code::SeedMissing.says("the sidecar has no seed").fix(fix)]));
    };
    let source_path = variable("ARGOCD_APP_SOURCE_PATH").unwrap_or_default();
    let repository = Repository::around(Path::new("."), Path::new(&source_path))?;
    let config = argocd::config(&application, &repository)?;
    let rendered = argocd::render(&application, &repository, config.namespace())?;

    let now = arguments.now.unwrap_or_else(Timestamp::now);
    let options = Options { config, seeding: Seeding::Seeds(seeds), host: application.host(), ..Options::at(now) };
    let outcome = crate::transform(&rendered.parse()?, &options);
    output::print(outcome.output.ok_or_else(|| Failure::of(&outcome.findings))?.chunks())?;
    output::tell_warnings(&outcome.findings);
    Ok(())
}
