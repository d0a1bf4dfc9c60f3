//! `--report`.

use std::path::PathBuf;

use clap::Args;

use super::settings::Settings;
use super::{overwrite, redact};
use crate::Outcome;
use crate::finding::{Code, Result};

#[derive(Args, Default)]
#[group(skip)]
pub struct Report {
    /// Write the `explain` JSON of this run to a file, even if the run fails
    #[arg(long = "report", value_name = "FILE")]
    path: Option<PathBuf>,
}

impl Report {
    pub fn is_wanted(&self) -> bool {
        self.path.is_some()
    }

    /// To be called before anything can fail, since a failure is reported too.
    pub fn spare_inputs(&self, settings: &Settings) -> Result<()> {
        self.spare_inputs_and(settings, [])
    }

    /// The same for a command that reads manifests from files.
    pub fn spare_inputs_and(&self, settings: &Settings, manifests: impl IntoIterator<Item = PathBuf>) -> Result<()> {
        let Some(path) = &self.path else { return Ok(()) };
        overwrite::spare_inputs("--report", path, &Vec::from_iter(settings.files().into_iter().chain(manifests)))?;
        overwrite::spare_pem("--report", path)
    }

    /// Passes the outcome on, unless its report cannot be written.
    pub fn write<T>(&self, outcome: Outcome<T>) -> Outcome<T> {
        let outcome = redact::findings(outcome);
        let Some(path) = &self.path else { return outcome };
        let Err(error) = std::fs::write(path, outcome.report()) else { return outcome };
        let finding = Code::BadCall.says(format!("cannot write the report {}: {error}", path.display()));
        redact::findings(Box::new(finding.fix("check the path and its permissions")).into())
    }
}
