//! `certwire helm install|upgrade`: Helm, with certwire as its post-renderer and a fresh dump of what is running.

use std::time::Duration;

use anyhow::Context;
use clap::Args;

use super::output::{self, Failure};
use super::settings::{self, Settings, SightFiles};
use crate::finding::{Code, Finding, Result};
use crate::hosts::cluster::{Cluster, Release};
use crate::hosts::helm::Call;
use crate::hosts::helm::deploy::{Deploy, Verdict};
use crate::hosts::helm::relay::{self, Relay};
use crate::hosts::program::{self, Interruption, capture, helm};

/// How long Helm and its post-renderer wait for certwire to notice them.
const POLL: Duration = Duration::from_millis(10);

const EXAMPLE: &str = "\
Example:
  certwire helm --seed-file ~/staging.seed upgrade --install demo CHART -n demo

Runs $HELM_BIN or `helm`, and reads the cluster with `kubectl`. The exit status is Helm's, unless certwire refuses.";

#[derive(Args)]
#[command(after_help = EXAMPLE, mut_args(settings::hiding(&["live", "again"])))]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    settings: Settings,
    /// `install` or `upgrade`, and then Helm's own arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "HELM_ARGS")]
    words: Vec<String>,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let mut deploy = prepare(arguments)?;
    let interruption = Interruption::catch()?;
    let relay = Relay::new(deploy.is_helm_4, deploy.cluster.setting("HELM_PLUGINS").unwrap_or_default())?;
    loop {
        let (verdict, status) = run_helm(&deploy, &relay, &interruption)?;
        match (verdict, interruption.status()) {
            (Some(Verdict::Apply(_, findings)), _) => tell_notes(findings, status == 0),
            (_, Some(interrupted)) => return Err(Failure::of_a_program(interrupted)),
            (Some(Verdict::Refuse(findings)), _) => return Err(Failure::of(&findings)),
            (Some(Verdict::Needs(flags)), _) => {
                let names: Vec<_> = flags.iter().map(|flag| format!("--{}", flag.name())).collect();
                output::tell(&format!(
                    "certwire passes {}: that takes over only this install's TLS\n",
                    names.join(" ")
                ));
                deploy.flags = flags;
                continue;
            }
            (None, None) => {}
        }
        return if status == 0 { Ok(()) } else { Err(Failure::of_a_program(status)) };
    }
}

fn prepare(Arguments { settings, words }: &Arguments) -> Result<Deploy, Failure> {
    let call = read_call(settings, words)?;
    let mut options = settings.seeded_options(None, SightFiles::NONE)?;
    let own_namespace = options.config.namespace().map(|namespace| format!("--namespace={namespace}"));
    let version = capture(helm().args(["version", "--template={{.Version}}"]))?;
    let cluster = Cluster::new(&capture(helm().arg("env").args(own_namespace).args(call.connection()))?);

    let namespace = cluster.setting("HELM_NAMESPACE").context("`helm env` names no namespace")?.to_owned();
    if let Some(own) = options.config.namespace().filter(|own| *own != namespace) {
        let finding = Code::BadCall.says(format!("certwire is given the namespace `{own}`, and Helm `{namespace}`"));
        return Err(Failure::of(&[finding.fix("give only Helm's: certwire follows it")]));
    }
    let label = namespace.parse().map_err(|error| anyhow::anyhow!("Helm's namespace cannot be used: {error}"))?;
    options.config.namespace = Some(label);
    let is_helm_4 = !version.trim_start().starts_with("v3");
    options.sight.shows_hooks = is_helm_4;
    let release = Release { namespace, name: call.release().map(Into::into) };
    Ok(Deploy { call, release, cluster, options, is_helm_4, flags: Vec::new() })
}

fn read_call(settings: &Settings, words: &[String]) -> Result<Call> {
    let Some((verb, rest)) = words.split_first().filter(|(verb, _)| ["install", "upgrade"].contains(&verb.as_str()))
    else {
        let fix = "write `certwire helm [OPTIONS] install|upgrade ARGS…`; run Helm itself for anything else";
        return Code::BadCall.says("`certwire helm` runs only `install` and `upgrade`").fix(fix).fail();
    };
    let call = Call::new(verb.clone(), rest.to_vec());
    if settings.live.is_some() {
        Code::BadCall.says("`certwire helm` takes its own dump").fix("leave out `--live`").fail()
    } else if settings.again.is_some() {
        Code::BadCall
            .says("`certwire helm` has Helm render the chart, and takes no render from a file")
            .fix("leave out `--again`")
            .fail()
    } else if call.flag("post-renderer").or(call.flag("post-renderer-args")).is_some() {
        let fix = format!("leave out `--post-renderer` and its arguments; certwire's options go before `{verb}`");
        Code::BadCall.says("Helm runs one post-renderer, and here that is certwire").fix(fix).fail()
    } else {
        Ok(call)
    }
}

/// The verdict on Helm's render, if it came to one, and Helm's status.
fn run_helm(deploy: &Deploy, relay: &Relay, interruption: &Interruption) -> anyhow::Result<(Option<Verdict>, u8)> {
    let mut command = helm();
    command.args([&deploy.call.verb, "--namespace", &deploy.release.namespace]);
    relay.attach_to(&mut command)?;
    command.args(deploy.flags.iter().map(|flag| format!("--{}", flag.name()))).args(&deploy.call.arguments);
    let mut child = program::spawn(&mut command)?;
    let (mut verdict, mut is_stopping) = (None, false);
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok((verdict, program::status_of(status)));
        } else if interruption.status().is_some() && !std::mem::replace(&mut is_stopping, true) {
            program::terminate(&child);
        }
        let Some(mut request) = relay.request()? else {
            std::thread::sleep(POLL);
            continue;
        };
        let judged = deploy.judge(std::mem::take(&mut request.manifests));
        match &judged {
            _ if interruption.status().is_some() => continue,
            Verdict::Apply(manifests, _) => request.answer(manifests),
            // Helm has recorded nothing yet, and would report a failure that is none.
            Verdict::Needs(_) => child.kill()?,
            Verdict::Refuse(_) => {}
        }
        verdict = Some(judged);
    }
}

/// After Helm's own output, with the step that is due at the very end.
fn tell_notes(findings: Vec<Finding>, has_succeeded: bool) {
    let (steps, mut notes): (Vec<_>, Vec<_>) = findings.into_iter().partition(Finding::is_step_of_a_move);
    let due = "another step is due: when every pod has restarted, run the same command again";
    notes.extend(steps.into_iter().filter(|_| has_succeeded).map(|step| step.fix(due)));
    output::tell(&output::render(&notes));
}

/// The post-renderer that certwire gives to the Helm that it starts.
pub fn relay(socket: &std::path::Path) -> Result<(), Failure> {
    let refused = || Failure::of_the_call("certwire refused the manifests\n".into());
    output::print([relay::exchange(socket)?.ok_or_else(refused)?])
}
