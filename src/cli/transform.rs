//! The main job: stdin to stdout.

use std::io::IsTerminal;

use clap::{Args, CommandFactory};

use super::input::Input;
use super::output::{self, Failure};
use super::settings::Settings;
use crate::hosts::krm::ResourceList;
use crate::{Outcome, Stream};

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    settings: Settings,
    /// Set by the Helm 4 plugin: report failures in the one way that Helm shows.
    #[arg(long = "helm-4", hide = true)]
    is_helm_plugin: bool,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    if std::io::stdin().is_terminal() {
        return Err(Failure::of_the_call(super::Arguments::command().render_help().ansi().to_string()));
    }
    let input = Input::stdin()?;
    let stream = input.parse()?;
    let list = ResourceList::of(&stream);
    let outcome = transform(arguments, &stream, list).unwrap_or_else(Outcome::from);
    let Some(manifests) = outcome.output else {
        if let Some(list) = list {
            output::print(list.refusal(&outcome.findings)?.chunks())?;
        }
        return Err(Failure::of(&outcome.findings));
    };
    output::print(manifests.chunks())?;
    output::tell_warnings(&outcome.findings);
    Ok(())
}

fn transform<'t>(
    arguments: &Arguments,
    stream: &Stream<'t>,
    list: Option<ResourceList<'_, 't>>,
) -> crate::finding::Result<Outcome<Stream<'t>>> {
    let live = arguments.settings.read_live()?;
    let given = list.map(|list| list.config()).transpose()?.flatten();
    let mut options = arguments.settings.seeded_options(given, live.as_ref())?;
    options.host.sees_hooks = arguments.is_helm_plugin;
    Ok(list.map_or_else(|| crate::transform(stream, &options), |list| list.transform(&options)))
}
