//! The main job: stdin to stdout.

use std::io::IsTerminal;
use std::path::PathBuf;

use clap::{Args, CommandFactory};

use super::output::{self, Failure};
use super::settings::Settings;
use super::{overwrite, redact};
use crate::finding::{Code, Finding, Result};
use crate::hosts::input::Input;
use crate::hosts::krm::ResourceList;
use crate::{Outcome, Stream};

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    settings: Settings,
    /// Write the `explain` JSON of this run to a file, on failure too
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Set by the Helm 4 plugin: report failures in the one way that Helm shows.
    #[arg(long = "helm-4", hide = true)]
    is_helm_plugin: bool,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    if std::io::stdin().is_terminal() {
        return Err(Failure::of_the_call(super::Arguments::command().render_help().ansi().to_string()));
    }
    // Before anything can fail, since a failure is reported too.
    if let Some(report) = &arguments.report {
        overwrite::spare_inputs("--report", report, &arguments.settings.files())?;
        overwrite::spare_pem("--report", report)?;
    }
    let input = Input::stdin().map_err(|fatal| arguments.give_up(fatal))?;
    let stream = input.parse().map_err(|fatal| arguments.give_up(fatal))?;
    let list = ResourceList::of(&stream);
    let outcome = redact::findings(transform(arguments, &stream, list).unwrap_or_else(Outcome::from));
    let reported = arguments.write_report(&outcome);
    let outcome = reported.map_or_else(|unwritten| redact::findings(unwritten.into()), |()| outcome);
    let Some(manifests) = outcome.output else {
        if let Some(list) = list {
            output::print(list.refusal(&outcome.findings)?.chunks())?;
        }
        return Err(Failure::of(&outcome.findings));
    };
    output::print(manifests.chunks())?;
    output::tell_what_matters(&outcome.findings);
    if let Some(explanation) = outcome.explanation.filter(|_| std::io::stderr().is_terminal()) {
        output::tell(&explanation.summary(&outcome.findings));
    }
    Ok(())
}

impl Arguments {
    fn write_report<T>(&self, outcome: &Outcome<T>) -> Result<()> {
        let Some(path) = &self.report else { return Ok(()) };
        std::fs::write(path, outcome.report()).map_err(|error| {
            let finding = Code::BadCall.says(format!("cannot write the report {}: {error}", path.display()));
            Box::new(finding.fix("check the path and its permissions"))
        })
    }

    fn give_up(&self, fatal: Box<Finding>) -> Failure {
        let outcome = Outcome::<()>::from(fatal);
        self.write_report(&outcome).map_or_else(Failure::from, |()| Failure::of(&outcome.findings))
    }
}

fn transform<'t>(
    arguments: &Arguments,
    stream: &Stream<'t>,
    list: Option<ResourceList<'_, 't>>,
) -> Result<Outcome<Stream<'t>>> {
    let sight = arguments.settings.read_sight()?;
    let given = list.map(|list| list.config()).transpose()?.flatten();
    let mut options = arguments.settings.seeded_options(given, &sight)?;
    options.explains = arguments.report.is_some() || std::io::stderr().is_terminal();
    options.sight.shows_hooks |= arguments.is_helm_plugin;
    Ok(list.map_or_else(|| crate::transform(stream, &options), |list| list.transform(&options)))
}
