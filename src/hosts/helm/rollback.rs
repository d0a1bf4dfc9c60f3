//! Refuses a rollback that would fail calls: one that is asked for, or the one that Helm makes after a failed upgrade.

use super::{Call, Revision, Target, Verb};
use crate::finding::{Code, Finding, Result};
use crate::hosts::cluster::{DUMP, ENDPOINTS};
use crate::hosts::input::Input;
use crate::kube;
use crate::rollback::{Harm, Manifests, Position, State, Undo, way_back};
use crate::yaml::Stream;
use crate::{Options, Outcome};

/// Helm 3's name, and Helm 4's.
const ROLLS_BACK: [&str; 2] = ["atomic", "rollback-on-failure"];
const CLEANS_UP: &str = "cleanup-on-fail";
/// How many revisions Helm keeps unless it is told otherwise.
const USUAL_HISTORY: usize = 10;
const ANYWAY: &str = "To roll back anyway, put `--allow rollback-unsafe` before `rollback`";

impl Target {
    /// Judges a call of `helm rollback`. One that names no stored revision is left for Helm to refuse.
    pub fn judge_rollback(&self, options: &Options) -> Outcome<()> {
        Outcome::of(options, |findings| {
            if self.reads_cluster(options) {
                findings.extend(self.unsafe_rollback(options).map_err(or_unjudged)?);
            }
            Ok(())
        })
    }

    /// Takes the output away if the call has Helm undo it on failure, and that would do harm.
    pub(super) fn judge_undoing<'t>(&self, outcome: Outcome<Stream<'t>>, options: &Options) -> Outcome<Stream<'t>> {
        let Some(output) = outcome.output.as_ref() else { return outcome };
        let judged = Outcome::of(&options.with_sight(Default::default()), |findings| {
            findings.extend(self.unsafe_undoing(output, options)?);
            Ok(())
        });
        let findings = [judged.findings, outcome.findings].concat();
        Outcome { output: judged.output.and(outcome.output), findings, ..outcome }
    }

    fn unsafe_rollback(&self, options: &Options) -> Result<Option<Finding>> {
        let history = self.history()?;
        let Some(number) = history.first().and_then(|last| asked_revision(&self.call, last.number)) else {
            return Ok(None);
        };
        let (Some(current), Some(target)) = (self.stored(None)?, self.stored(Some(number))?) else { return Ok(None) };
        let (current, target) = (current.parse()?, target.parse()?);
        let (current, target) = (self.manifests(&current)?, self.manifests(&target)?);
        if !current.has_certwires_tls() && !target.has_certwires_tls() {
            return Ok(None);
        }
        // Those that are hooks, or come from `crds/`, are in no revision.
        let endpoints = self.cluster.list_allowed(&ENDPOINTS, None)?.dump;
        let position = Position { running: self.running([&current, &target], &endpoints)?, current: &current };
        let Some(harm) = position.harm_of_rollback(&target, options.now)? else {
            let previous = history.get(1).filter(|previous| previous.number != number);
            return previous.map_or(Ok(None), |previous| self.too_early(&position, previous, &target, options));
        };

        // A revision that failed is no place to stop at.
        let between = history.iter().skip(1).filter(|it| it.has_succeeded && it.number > number);
        let numbers: Vec<_> =
            history.iter().take(1).chain(between).map(|revision| revision.number).chain([number]).collect();
        let stops = self.stops(position.running, &numbers, options)?;
        Ok(Some(self.refusal(number, &harm, stops, &history)))
    }

    /// A Secret shows what pods load when they start. Those from before the last deploy hold what it replaced.
    fn too_early(
        &self,
        position: &Position,
        previous: &Revision,
        target: &Manifests,
        options: &Options,
    ) -> Result<Option<Finding>> {
        let Some(stored) = self.stored(Some(previous.number))? else { return Ok(None) };
        let parsed = stored.parse()?;
        let Some(harm) = position.harm_to_older_pods(&self.manifests(&parsed)?, target, options.now)? else {
            return Ok(None);
        };
        Ok(self.cluster.pending(&position.current.workloads())?.first().map(|pending| {
            let finding = Code::RollbackUnsafe.says(format!("{pending}, so this rollback would {harm}"));
            finding.fix(format!("run the rollback again once the old pods have terminated.\n{ANYWAY}"))
        }))
    }

    /// The revisions among `numbers` that lead safely from the first of them to the last.
    fn stops(&self, running: State, numbers: &[u32], options: &Options) -> Result<Option<Vec<u32>>> {
        let stored = numbers.iter().map(|number| self.stored(Some(*number)));
        let Some(stored) = stored.collect::<Result<Option<Vec<_>>>>()? else { return Ok(None) };
        let parsed = stored.iter().map(Input::parse).collect::<Result<Vec<_>>>()?;
        let revisions = parsed.iter().map(|stream| self.manifests(stream)).collect::<Result<Vec<_>>>()?;
        let stops = way_back(running, &revisions, options.now)?;
        Ok(stops.map(|stops| stops.into_iter().map(|index| numbers[index]).collect()))
    }

    fn refusal(&self, number: u32, harm: &Harm, stops: Option<Vec<u32>>, history: &[Revision]) -> Finding {
        let way = match stops {
            Some(stops) => {
                // Each rollback adds a revision, and could push the next one out of the history.
                let keeps_history = (history.len() + stops.len() > USUAL_HISTORY).then_some("--history-max=0");
                let command = |stop: &u32| {
                    let name = self.release.name.as_deref().unwrap_or_default();
                    let words = ["rollback", name, &stop.to_string(), "--wait"].map(String::from).into_iter();
                    let words = words.chain(keeps_history.map(String::from)).chain(self.call.connection());
                    format!("\n    certwire helm {}", Call::parse(words.collect()).shown())
                };
                let commands: String = stops.iter().map(command).collect();
                format!("roll back in these steps, and after each wait until the old pods have terminated:{commands}")
            }
            None => format!(
                "run `certwire helm upgrade` with the chart and values of revision {number}, which keeps the keys.\n\
                 `helm get values --revision {number}` shows those values"
            ),
        };
        let finding = Code::RollbackUnsafe.says(format!("a rollback to revision {number} would {harm}"));
        finding.fix(format!("{way}\n{ANYWAY}"))
    }

    fn unsafe_undoing(&self, output: &Stream, options: &Options) -> Result<Option<Finding>> {
        let rolls_back = ROLLS_BACK.into_iter().find(|flag| self.call.is_on(flag));
        let cleans_up = self.call.is_on(CLEANS_UP);
        let is_undone = self.call.verb() == Verb::Upgrade && (rolls_back.is_some() || cleans_up);
        let Some(current) = options.sight.last_revision.as_ref().filter(|_| is_undone) else { return Ok(None) };
        let (current, upgrade) = (self.manifests(current)?, self.manifests(output)?);
        if !upgrade.has_certwires_tls() {
            return Ok(None);
        }
        let history = if rolls_back.is_some() { self.history()? } else { Vec::new() };
        let number = history.iter().find(|revision| revision.has_succeeded).map(|revision| revision.number);
        let stored = number.map(|number| self.stored(Some(number))).transpose()?.flatten();
        let parsed = stored.as_ref().map(Input::parse).transpose()?;
        let target = parsed.as_ref().map(|stream| self.manifests(stream)).transpose()?;

        let running = self.running([&current, &upgrade].into_iter().chain(&target), "")?;
        let undo = Undo { cleans_up, rolls_back_to: target.as_ref() };
        let harm = Position { running, current: &current }.harm_of_undoing(&upgrade, &undo, options.now)?;
        let (flag, undoing) = match rolls_back.zip(number) {
            Some((flag, number)) => (flag, format!("rollback to revision {number}")),
            None => (CLEANS_UP, "cleanup".into()),
        };
        Ok(harm.map(|harm| {
            let fix = format!("leave out `--{flag}` for this one deploy. If it fails, fix the cause and deploy again");
            Code::RollbackUnsafe.says(format!("if this deploy failed, Helm's {undoing} would {harm}")).fix(fix)
        }))
    }

    fn manifests<'m>(&'m self, stream: &'m Stream<'m>) -> Result<Manifests<'m>> {
        Manifests::new(stream, &self.release.namespace)
    }

    /// What the cluster has of these revisions, and `also`.
    fn running<'m>(&self, revisions: impl IntoIterator<Item = &'m Manifests<'m>>, also: &str) -> Result<State> {
        let names: Vec<_> = revisions.into_iter().flat_map(Manifests::names).collect();
        let dump = self.cluster.get(&names)? + also;
        State::of(&kube::parse(&dump, DUMP)?, &self.release.namespace)
    }
}

/// Without a number, or with 0, Helm takes the revision before the last, whatever became of either.
fn asked_revision(call: &Call, last: u32) -> Option<u32> {
    let asked = call.operands().get(1).map_or(Some(0), |number| number.parse().ok())?;
    Some(if asked == 0 { last.saturating_sub(1) } else { asked }).filter(|number| *number > 0)
}

fn or_unjudged(mut finding: Box<Finding>) -> Box<Finding> {
    let unjudged = "To roll back unchecked, put `--disable cluster` before `rollback`, or use plain `helm rollback`";
    finding.fix = Some(finding.fix.map_or(unjudged.into(), |fix| format!("{fix}.\n{unjudged}")));
    finding
}
