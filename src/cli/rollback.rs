//! `certwire helm rollback`, which lets Helm roll back only if no call would fail.

use super::output::{self, Failure};
use super::report::Report;
use crate::Options;
use crate::hosts::helm::Target;

pub fn refuse_if_unsafe(target: &Target, options: &Options, report: &Report) -> Result<(), Failure> {
    let outcome = report.write(target.judge_rollback(options));
    outcome.output.ok_or_else(|| Failure::of(&outcome.findings))?;
    output::tell_warnings(&outcome.findings);
    Ok(())
}
