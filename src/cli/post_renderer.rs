//! The transform, when Helm's CLI has started it. Helm tells a post-renderer nothing, so certwire reads Helm's own call.

use super::output::{self, Failure};
use super::report::Report;
use super::settings::{Settings, SightFiles};
use crate::finding::Result;
use crate::hosts::helm::{Call, Decision, Deploy, Helm, SecondRender, Target};
use crate::hosts::input::Input;
use crate::hosts::program;
use crate::{Options, Outcome};

pub fn run(helm: Helm, call: Call, settings: &Settings, report: &Report) -> Result<(), Failure> {
    let prepare = || -> Result<_> {
        let (input, options) = (Input::stdin()?, settings.seeded_options(None, SightFiles::NONE)?);
        Ok((input, Options { explains: report.is_wanted(), ..options }, Target::of(helm, call)?))
    };
    let (input, options, target) =
        prepare().map_err(|fatal| Failure::of(&report.write(Outcome::<()>::from(fatal)).findings))?;
    let second_render = &SecondRender::new();
    let deploy = Deploy { target: &target, options: &options, added_flags: None, rotates: false, second_render };
    let outcome = report.write(deploy.decide(&input));
    let Some(Decision::Apply(manifests)) = outcome.output else { return Err(Failure::of(&outcome.findings)) };
    if let Some(status) = program::interrupted() {
        return Err(Failure::of_a_program(status));
    }
    output::print([manifests])?;
    output::tell_helm(&target.helm, &output::what_matters(&outcome.findings));
    Ok(())
}
