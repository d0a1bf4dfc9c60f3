//! `certwire helm`, which stands in for Helm. It transforms `install`, `upgrade` and `template`, judges `rollback`,
//! and passes the rest through.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Stdio;

use anyhow::Context;
use clap::{Args, CommandFactory, FromArgMatches};

use super::output::{self, Failure};
use super::report::Report;
use super::settings::{Settings, SightFiles, hiding};
use super::steps::{self, Pace, Pause};
use super::upgrades::Upgrades;
use crate::finding::{Code, Result};
use crate::hosts::helm::relay;
use crate::hosts::helm::{Call, Decision, Deploy, Helm, OwnOption, SecondRender, Target, Verb};
use crate::hosts::input::Input;
use crate::hosts::program::{self, SEED_VARIABLES};
use crate::{Options, Outcome};

/// Helm has these too, and certwire follows Helm's.
const HELMS_OPTIONS: [&str; 3] = ["namespace", "kubeconfig", "help"];
/// certwire looks by itself.
const UNUSED_OPTIONS: &[&str] = &["live", "again", "from_cluster", "context", "kubeconfig"];

const EXAMPLES: &str = "\
Examples:
  certwire helm upgrade --install demo CHART -n demo
  certwire helm --config certwire.yaml upgrade demo CHART -n demo
  certwire helm --rotate upgrade demo CHART -n demo
  certwire helm --seed-file ~/staging.seed template demo CHART -n demo --include-crds

Runs $HELM_BIN or `helm`, and reads the cluster with `kubectl`. certwire's options go before Helm's verb.
It takes all the steps of a move, and waits for the pods between them for as long as Helm's --timeout.
The exit status is Helm's, unless certwire refuses; it is 3 if another step is due.";

#[derive(Args)]
#[command(after_help = EXAMPLES, mut_args = hiding(UNUSED_OPTIONS))]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    report: Report,
    /// Take one step of a move, and exit with 3 if another is due
    #[arg(long)]
    one_step: bool,
    /// Replace the seed that the release keeps for itself, and with it every key
    #[arg(long)]
    rotate: bool,
    /// Helm's verb and arguments
    #[arg(trailing_var_arg = true, value_name = "HELM_ARGS")]
    words: Vec<String>,
}

/// `words` are those after `certwire helm` or `certwire-helm`.
pub fn run(words: Vec<String>) -> Result<(), Failure> {
    let command = super::Arguments::command().find_subcommand("helm").cloned().context("there is no `helm` command")?;
    let mut command = command.bin_name("certwire helm").no_binary_name(true).args_override_self(true);
    command.build();
    let (mut own, call) = Call::parse_with_own(words, &own_options(&command));
    if call.asks_for_help() || call.verb() == Verb::Other {
        return Err(pass_through(&Helm::installed()?, &call));
    }
    let call = take_renderer_options(call, &mut own)?;
    let arguments = command.try_get_matches_from(own).and_then(|matches| Arguments::from_arg_matches(&matches));
    let arguments = arguments.map_err(|error| Failure::of_the_call(error.render().ansi().to_string()))?;

    arguments.report.spare_inputs(&arguments.settings)?;
    let prepared = arguments.prepare(call);
    let (target, options) = prepared.map_err(|fatal| arguments.refuse(Outcome::<()>::from(fatal)))?;
    if target.call.verb() == Verb::Rollback {
        super::rollback::refuse_if_unsafe(&target, &options, &arguments.report)?;
        return Err(pass_through(&target.helm, &target.call));
    }
    // Helm picks and splits files only after its post-renderer.
    let picks_files = ["output-dir", "show-only"].iter().any(|flag| target.call.flag(flag).is_some());
    if target.call.verb() == Verb::Template && !picks_files {
        arguments.template(&target, options)
    } else {
        arguments.deploy(&target, &options)
    }
}

fn own_options(command: &clap::Command) -> Vec<OwnOption> {
    let option = |argument: &clap::Arg| {
        let long = argument.get_long().filter(|long| !HELMS_OPTIONS.contains(long))?.into();
        Some(OwnOption { long, short: argument.get_short(), takes_value: argument.get_action().takes_values() })
    };
    command.get_arguments().filter_map(option).collect()
}

/// Returns only if Helm cannot be started.
fn pass_through(helm: &Helm, call: &Call) -> Failure {
    let mut command = helm.command();
    // A plugin such as helm-diff runs the post-renderer, which needs the seed.
    if call.flag("post-renderer").is_some() {
        command.envs(std::env::vars_os().filter(|(name, _)| SEED_VARIABLES.iter().any(|it| name == it)));
    }
    anyhow::Error::from(command.args(call.words()).exec()).context("cannot run Helm").into()
}

/// Reads `--post-renderer certwire` and its arguments as certwire's own options.
fn take_renderer_options(call: Call, own: &mut Vec<String>) -> Result<Call> {
    if call
        .flag("post-renderer")
        .is_some_and(|renderer| Path::new(renderer).file_stem().is_none_or(|it| it != "certwire"))
    {
        let finding = Code::BadCall.says("Helm runs one post-renderer, and here that is certwire");
        return finding.fix("to run both, give plain Helm a script that pipes the other one into `certwire`").fail();
    }
    own.extend(call.values("post-renderer-args").into_iter().map(String::from));
    Ok(call.without(&["post-renderer", "post-renderer-args"]))
}

impl Arguments {
    fn prepare(&self, mut call: Call) -> Result<(Target, Options<'static>)> {
        if self.settings.gives_sight() {
            let finding = Code::BadCall.says("`certwire helm` reads the cluster and renders again by itself");
            return finding.fix("leave out `--live`, `--again` and `--from-cluster`").fail();
        }
        // A seed that is not at hand must not hold up a rollback, which derives no key.
        let read = if call.verb() == Verb::Rollback { Settings::options } else { Settings::seeded_options };
        let options = Options { explains: self.report.is_wanted(), ..read(&self.settings, None, SightFiles::NONE)? };
        if call.flag("namespace").is_none() {
            call = call.with(options.config.namespace().map(|namespace| format!("--namespace={namespace}")));
        }
        let helm = Helm::installed().map_err(|error| Code::BadCall.says(format!("{error:#}")))?;
        Ok((Target::of(helm, call)?, options))
    }

    fn refuse<T>(&self, outcome: Outcome<T>) -> Failure {
        Failure::of(&self.report.write(outcome).findings)
    }

    /// As a pipe, which sees the hooks and `crds/` that Helm keeps from a post-renderer.
    fn template(&self, target: &Target, mut options: Options) -> Result<(), Failure> {
        let mut helm = target.helm.command();
        let rendered = program::spawn(helm.args(target.call.words()).stdout(Stdio::piped()))?.wait_with_output();
        let rendered = rendered.context("cannot read Helm's output")?;
        if !rendered.status.success() {
            return Err(Failure::of_a_program(program::status_of(rendered.status)));
        }
        options.sight.shows_hooks = !target.call.is_on("no-hooks");
        let second_render = &SecondRender::new();
        let deploy = Deploy { target, options: &options, added_flags: None, rotates: false, second_render };
        let outcome = self.report.write(deploy.decide(&Input::of(rendered.stdout, None)?));
        let Some(Decision::Apply(manifests)) = outcome.output else { return Err(Failure::of(&outcome.findings)) };
        output::print([manifests])?;
        output::tell_what_matters(&outcome.findings);
        Ok(())
    }

    fn deploy(&self, target: &Target, options: &Options) -> Result<(), Failure> {
        let call = &target.call;
        let cannot_repeat = call.reads_a_pipe() || call.release().is_none();
        let timeout = call.flag("timeout").and_then(|text| steps::duration(text).ok());
        let pace = Pace {
            pause: self.one_step.then_some(Pause::OneStep).or(cannot_repeat.then_some(Pause::Pipe)),
            timeout: timeout.unwrap_or(steps::DEFAULT_TIMEOUT),
        };
        let mut upgrades = Upgrades::new(target, options, &self.report, self.rotate);
        steps::take_all(&pace, &target.cluster, |last| upgrades.take_step(last))
    }
}

/// The post-renderer that certwire gives to a Helm that it starts.
pub fn relay(socket: &Path) -> Result<(), Failure> {
    let refused = || Failure::of_the_call("certwire refused the manifests\n".into());
    output::print([relay::exchange(socket)?.ok_or_else(refused)?])
}
