//! The command line. All input, output, environment and the clock are here.

#[cfg(unix)]
mod apply;
mod argocd;
mod args;
mod check;
mod explain;
mod export;
#[cfg(unix)]
mod helm;
mod output;
mod overwrite;
#[cfg(unix)]
mod post_renderer;
mod redact;
mod report;
#[cfg(unix)]
mod rollback;
mod seed;
mod settings;
mod setup;
mod status;
#[cfg(unix)]
mod steps;
mod transform;
#[cfg(unix)]
mod upgrades;

use std::process::ExitCode;

use clap::CommandFactory;

use self::args::{Arguments, Command};
use self::output::Failure;
use crate::hosts::helm_plugin::PLUGIN_FLAG;

pub fn main() -> ExitCode {
    #[cfg(unix)]
    if let Some(result) = run_for_helm() {
        return result.map_or_else(Failure::report, |()| ExitCode::SUCCESS);
    }
    let is_helm_plugin = std::env::args_os().nth(1).is_some_and(|first| first == PLUGIN_FLAG);
    let result = match Arguments::of_this_call() {
        Ok(arguments) => run(arguments),
        Err(error) if is_helm_plugin => Err(Failure::of_the_call(error.to_string())),
        Err(help) if !help.use_stderr() => output::print_styled(&help.render().ansi().to_string()),
        Err(error) => {
            Err(args::misplaced_word(&error).unwrap_or_else(|| Failure::of_the_call(error.render().ansi().to_string())))
        }
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) if is_helm_plugin => failure.report_to_helm_4(),
        Err(failure) => failure.report(),
    }
}

/// The calls whose arguments are Helm's, which clap cannot read.
#[cfg(unix)]
fn run_for_helm() -> Option<Result<(), Failure>> {
    let words: Vec<_> = std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
    match &words[..] {
        [_, flag, socket] if flag == crate::hosts::helm::relay::RELAY_FLAG => Some(helm::relay(socket.as_ref())),
        [program, rest @ ..] if std::path::Path::new(program).ends_with(crate::hosts::helm::STAND_IN) => {
            Some(helm::run(rest.into()))
        }
        [_, command, first, ..] if command == "helm" && first != "--help" && first != "-h" => {
            Some(helm::run(words[2..].into()))
        }
        _ => None,
    }
}

fn run(arguments: Arguments) -> Result<(), Failure> {
    match arguments.command {
        None => transform::run(&arguments.transform),
        #[cfg(unix)]
        Some(Command::Apply(apply)) => apply::run(&apply),
        Some(Command::Check(check)) => check::run(&check),
        Some(Command::Status(status)) => status::run(&status),
        Some(Command::Explain(explain)) => explain::run(&explain),
        Some(Command::Export(export)) => export::run(&export),
        Some(Command::Seed(command)) => seed::run(&command),
        #[cfg(unix)]
        Some(Command::Helm(_)) => Err(Failure::of_the_call("`certwire helm` needs Helm's verb and arguments\n".into())),
        Some(Command::Argocd(argocd)) => argocd::run(&argocd),
        Some(Command::Setup(command)) => setup::run(&command),
        Some(Command::Schema) => output::print([format!("{:#}\n", crate::config::schema())]),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "certwire", &mut script);
            output::print([script])
        }
    }
}
