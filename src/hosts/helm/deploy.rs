//! Transforms one render against what is running, and decides which flags Helm needs for it.

use std::path::Path;

use super::Call;
use super::takeover::{self, Flag, Obstacle};
use crate::finding::{Code, Finding, Result};
use crate::hosts::cluster::{Cluster, Interest, Release};
use crate::hosts::input::Input;
use crate::hosts::program::{capture, helm};
use crate::{Options, Outcome, Sight, Stream, kube};

/// What findings call the dump.
const DUMP: Option<&str> = Some("<cluster>");
/// kubectl prints nothing where no object exists, and a dump without any text is refused.
const NOTHING_YET: &str = "{apiVersion: v1, kind: List, items: []}\n";

pub struct Deploy {
    pub call: Call,
    pub release: Release,
    pub cluster: Cluster,
    pub options: Options<'static>,
    pub is_helm_4: bool,
    /// The flags that certwire adds.
    pub flags: Vec<Flag>,
}

pub enum Verdict {
    Apply(String, Vec<Finding>),
    /// Helm has to start again with these.
    Needs(Vec<Flag>),
    Refuse(Vec<Finding>),
}

impl Deploy {
    pub fn judge(&self, manifests: Vec<u8>) -> Verdict {
        self.render(manifests).unwrap_or_else(|fatal| Verdict::Refuse(vec![*fatal]))
    }

    fn render(&self, manifests: Vec<u8>) -> Result<Verdict> {
        let text = Input::of(manifests, None)?;
        let input = text.parse()?;
        let interest = Interest::of(&input, &self.options);
        let mut findings = Vec::new();
        let dump = self.dump(&interest, &mut findings)?;

        let Options { config, seeding, application, sight, now, .. } = &self.options;
        let cluster = Some(kube::parse(&dump, DUMP)?);
        let sight =
            Sight { cluster, is_dump_complete: true, shows_hooks: sight.shows_hooks, findings, ..Sight::default() };
        let (config, seeding, application) = (config.clone(), seeding.clone(), application.clone());
        let options = Options { config, seeding, application, sight, ..Options::at(*now) };
        let Outcome { output, findings, .. } = crate::transform(&input, &options);
        let (Some(output), Some(live)) = (output, &options.sight.cluster) else { return Ok(Verdict::Refuse(findings)) };
        Ok(self
            .missing_flags(&output, live, &interest)?
            .unwrap_or_else(|| Verdict::Apply(output.to_string(), findings)))
    }

    fn dump(&self, interest: &Interest, findings: &mut Vec<Finding>) -> Result<String> {
        let mut dump = NOTHING_YET.to_owned() + &self.cluster.get(&interest.objects).map_err(unreadable)?;
        let follow_up = interest.follow_up(&kube::parse(&dump, DUMP)?, &self.release)?;
        dump += &self.cluster.get(&follow_up.secrets).map_err(unreadable)?;
        let Some(role) = follow_up.vanishing_role else { return Ok(dump) };
        match self.cluster.bindings() {
            Ok(bindings) => dump += &bindings,
            Err(error) => {
                let message =
                    format!("{role} gets a new name, and it is unknown who else binds it: {}", error.root_cause());
                let fix = "keep the names with `--disable rbac`, or pass `--allow binding-orphaned` if nobody does";
                findings.push(Code::BindingOrphaned.says(message).fix(fix));
            }
        }
        Ok(dump)
    }

    /// `None` if Helm can go on as it is.
    fn missing_flags(&self, output: &Stream, live: &Stream, interest: &Interest) -> Result<Option<Verdict>> {
        let near = takeover::obstacles(output, live, interest, &self.release)?;
        let mut flags: Vec<_> =
            near.iter().filter(|obstacle| obstacle.is_certwires).map(|obstacle| obstacle.flag).collect();
        flags.sort();
        flags.dedup();
        flags.retain(|flag| self.call.flag(flag.name()).is_none());
        flags.retain(|flag| *flag != Flag::ForceConflicts || self.applies_server_side());
        if flags.is_empty() {
            return Ok(None);
        }

        let names = takeover::names(output, interest, &self.release)?;
        let refuse = |obstacles: &mut dyn Iterator<Item = &Obstacle>, why: &str| {
            let obstacles = obstacles.filter(|obstacle| flags.contains(&obstacle.flag));
            Ok(Some(Verdict::Refuse(obstacles.take(1).map(|obstacle| obstacle.refusal(&flags, why)).collect())))
        };
        let whole = match self.cluster.get(&names) {
            Ok(whole) => whole,
            Err(error) => return refuse(&mut near.iter(), &format!("it {error:#}")),
        };
        let all = takeover::obstacles(output, &kube::parse(&whole, DUMP)?, interest, &self.release)?;
        let mut harmful =
            all.iter().filter(|obstacle| !obstacle.is_harmless && flags.contains(&obstacle.flag)).peekable();
        if harmful.peek().is_some() {
            refuse(&mut harmful, "that would take over what may be someone else's")
        } else if flags.iter().all(|flag| self.flags.contains(flag)) {
            Ok(None)
        } else if !self.flags.is_empty() || self.call.inputs().any(is_read_once) {
            refuse(&mut near.iter(), "Helm would have to start again, and cannot read a pipe twice")
        } else {
            Ok(Some(Verdict::Needs(flags)))
        }
    }

    /// Only then are there conflicts, and Helm refuses `--force-conflicts` otherwise.
    fn applies_server_side(&self) -> bool {
        let last_time = || {
            let mut get = helm();
            get.args(["get", "metadata", "--output=json", "--namespace", &self.release.namespace]);
            let metadata = capture(get.args(self.call.connection()).arg("--").arg(self.release.name.as_ref()?)).ok()?;
            Some(serde_json::from_str::<serde_json::Value>(&metadata).ok()?["applyMethod"] == "ssa")
        };
        let replaces = ["force", "force-replace"].iter().any(|flag| self.call.flag(flag) == Some("true"));
        self.is_helm_4
            && !replaces
            && match self.call.flag("server-side") {
                None | Some("auto") => last_time().unwrap_or(true),
                Some(choice) => choice == "true",
            }
    }
}

fn is_read_once(input: &str) -> bool {
    let is_special = Path::new(input).metadata().is_ok_and(|file| !file.is_file() && !file.is_dir());
    input == "-" || input.starts_with("/dev/") || is_special
}

fn unreadable(error: anyhow::Error) -> Box<Finding> {
    let fix = "`certwire helm` reads the release's objects and Secrets with kubectl, as the user that Helm is given";
    Box::new(Code::BadCall.says(format!("{error:#}")).fix(fix))
}
