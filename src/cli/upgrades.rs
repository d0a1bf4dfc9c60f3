//! The runs of Helm that one `certwire helm` command makes.

use std::process::Stdio;

use super::output::{self, Failure};
use super::report::Report;
use crate::hosts::helm::relay::{Answer, Relay};
use crate::hosts::helm::{Call, Decision, Deploy, Flag, SecondRender, Target};
use crate::hosts::input::Input;
use crate::hosts::program;
use crate::{Due, Options, Outcome};

pub struct Upgrades<'u> {
    target: &'u Target,
    options: &'u Options<'u>,
    report: &'u Report,
    rotates: bool,
    /// Every step starts from these, whatever happens to the chart and its values meanwhile.
    first_render: Option<Vec<u8>>,
    second_render: SecondRender,
}

impl<'u> Upgrades<'u> {
    pub fn new(target: &'u Target, options: &'u Options<'u>, report: &'u Report, rotates: bool) -> Self {
        Self { target, options, report, rotates, first_render: None, second_render: SecondRender::new() }
    }

    /// One deploy. Helm starts a second time if it turns out to need a flag.
    pub fn take_step(&mut self, last: Option<&Due>) -> Result<Option<Due>, Failure> {
        let call =
            last.map_or_else(|| self.target.call.clone(), |last| self.target.call_for_next_step(last.needs_hooks));
        let mut flags = Vec::new();
        loop {
            // Scripts read Helm's output as one document, so only the first step prints it.
            let stdout = if last.is_none() { Stdio::inherit() } else { Stdio::null() };
            let (status, outcome) = self.run_helm(&call, &flags, stdout)?;
            let Some(outcome) = outcome.filter(|_| program::interrupted().is_none()) else {
                return succeeded(program::interrupted().filter(|_| status == 0).unwrap_or(status)).map(|()| None);
            };
            let Outcome { output, mut findings, due, .. } = self.report.write(outcome);
            match output {
                None => return Err(Failure::of(&findings)),
                Some(Decision::AddFlags(needed)) => {
                    let list = Flag::list(&needed);
                    output::tell(&format!(
                        "certwire passes {list}: Helm needs that to take over this release's certificates, and nothing else is affected\n"
                    ));
                    flags = needed;
                }
                Some(Decision::Apply(_)) => {
                    // The loop of steps tells of those that it takes.
                    let is_real = self.target.changes_cluster();
                    findings.retain(|finding| last.is_none() && !(is_real && finding.is_step_of_a_move()));
                    // Notes would bury Helm's error.
                    output::tell(&if status == 0 {
                        output::render(&findings)
                    } else {
                        output::what_matters(&findings)
                    });
                    succeeded(status)?;
                    self.rotates = false;
                    return Ok(due.filter(|_| is_real));
                }
            }
        }
    }

    /// Helm's exit status, and what became of its render if it got that far.
    fn run_helm(
        &mut self,
        call: &Call,
        flags: &[Flag],
        stdout: Stdio,
    ) -> anyhow::Result<(u8, Option<Outcome<Decision>>)> {
        let Self { target, options, rotates, .. } = *self;
        let deploy = Deploy { target, options, rotates, added_flags: Some(flags), second_render: &self.second_render };
        let call = call.with(flags.iter().map(Flag::to_string));
        let mut decided = None;
        let status = Relay::run(&target.helm, &target.settings, &call, stdout, |manifests| {
            let manifests = self.first_render.get_or_insert(manifests).clone();
            let outcome = Input::of(manifests, None).map_or_else(Outcome::from, |input| deploy.decide(&input));
            match &decided.insert(outcome).output {
                Some(Decision::Apply(manifests)) => Answer::Manifests(manifests.clone()),
                // Helm has recorded nothing yet, and its own words about a post-renderer would only mislead.
                Some(Decision::AddFlags(_)) | None => Answer::StopQuietly,
            }
        })?;
        Ok((status, decided))
    }
}

fn succeeded(status: u8) -> Result<(), Failure> {
    if status == 0 { Ok(()) } else { Err(Failure::of_a_program(status)) }
}
