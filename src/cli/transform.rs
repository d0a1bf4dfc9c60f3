//! The main job: stdin to stdout.

use std::io::IsTerminal;

use clap::{Args, CommandFactory};

use super::output::{self, Failure};
use super::report::Report;
use super::settings::Settings;
use crate::finding::{Finding, Result};
use crate::hosts::input::Input;
use crate::hosts::krm::ResourceList;
use crate::{Outcome, Stream};

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    report: Report,
    /// Set by the Helm 4 plugin: report failures in the one way that Helm shows.
    #[arg(long = "helm-4", hide = true)]
    is_helm_plugin: bool,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    if std::io::stdin().is_terminal() {
        return Err(Failure::of_the_call(super::Arguments::command().render_help().ansi().to_string()));
    }
    arguments.report.spare_inputs(&arguments.settings)?;
    #[cfg(unix)]
    if !arguments.settings.gives_sight()
        && let Some((helm, call)) = crate::hosts::helm::Helm::parent()
    {
        return super::post_renderer::run(helm, call, &arguments.settings, &arguments.report);
    }
    let input = Input::stdin().map_err(|fatal| arguments.give_up(fatal))?;
    let stream = input.parse().map_err(|fatal| arguments.give_up(fatal))?;
    let list = ResourceList::of(&stream);
    let outcome = arguments.report.write(transform(arguments, &stream, list).unwrap_or_else(Outcome::from));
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
    fn give_up(&self, fatal: Box<Finding>) -> Failure {
        Failure::of(&self.report.write(Outcome::<()>::from(fatal)).findings)
    }
}

fn transform<'t>(
    arguments: &Arguments,
    stream: &Stream<'t>,
    list: Option<ResourceList<'_, 't>>,
) -> Result<Outcome<Stream<'t>>> {
    let sight = arguments.settings.read_sight()?;
    let given = list.map(|list| list.config()).transpose()?.flatten();
    let mut dump = String::new();
    let mut options = arguments.settings.seeded_options(given, &sight)?;
    options.explains = arguments.report.is_wanted() || std::io::stderr().is_terminal();
    options.sight.shows_hooks |= arguments.is_helm_plugin;
    arguments.settings.see_cluster(std::slice::from_ref(stream), &mut options, &mut dump)?;
    Ok(list.map_or_else(|| crate::transform(stream, &options), |list| list.transform(&options)))
}
