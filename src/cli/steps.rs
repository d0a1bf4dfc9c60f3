//! Takes all the steps of a move, for Helm and for kubectl: deploys, waits for the pods, and deploys again.

use std::fmt;
use std::time::{Duration, Instant};

use super::output::{self, Failure};
use crate::finding::ObjectName;
use crate::hosts::cluster::Cluster;
use crate::hosts::program;
use crate::{Due, MoveStep, Outsider, Pending};

/// The exit status of a deploy that succeeded and leaves another step due.
const STEP_DUE: u8 = 3;
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);
const BETWEEN_POLLS: Duration = Duration::from_millis(500);
/// How many pods are named while waiting.
const MOST_NAMED: usize = 3;

pub struct Pace {
    /// Why only one step is to be taken, whatever the install looks like.
    pub pause: Option<Pause>,
    /// For each wait.
    pub timeout: Duration,
}

/// Why certwire does not go on by itself.
#[derive(Clone)]
pub enum Pause {
    OneStep,
    /// The call cannot be repeated.
    Pipe,
    RandomValues,
    Outsiders(Vec<Outsider>),
    Timeout(Vec<Pending>),
    Unreadable(String),
    NoProgress,
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse::<jiff::SignedDuration>().ok().and_then(|duration| duration.try_into().ok());
    duration.ok_or("expected a duration such as 90s or 10m")
}

/// `deploy` takes one step, and is told of the step before. It returns what is due after it.
pub fn take_all(
    pace: &Pace,
    cluster: &Cluster,
    mut deploy: impl FnMut(Option<&Due>) -> Result<Option<Due>, Failure>,
) -> Result<(), Failure> {
    let mut last: Option<Due> = None;
    // With `Finish` only a seed file's rotation is unfinished, and its owner advances that.
    while let Some(due) = deploy(last.as_ref())?.filter(|due| due.step != MoveStep::Finish) {
        tell_of(due.step);
        let is_repeated = last.is_some_and(|last| last.step == due.step);
        let pause = match pace.pause_after(&due).or(is_repeated.then_some(Pause::NoProgress)) {
            None => wait_for_pods(cluster, &due.workloads, pace.timeout)?,
            pause => pause,
        };
        if let Some(pause) = pause {
            return Err(stop(STEP_DUE, &pause.to_string()));
        }
        last = Some(due);
    }
    if last.is_some() {
        tell_of(MoveStep::Finish);
    }
    Ok(())
}

fn tell_of(step: MoveStep) {
    output::tell(&format!(
        "certwire: step {} of 3 of the move to a new CA is deployed: {}\n",
        step.number(),
        step.effect()
    ));
}

impl Pace {
    fn pause_after(&self, due: &Due) -> Option<Pause> {
        let outsiders = (!due.outsiders.is_empty()).then(|| Pause::Outsiders(due.outsiders.clone()));
        outsiders.or_else(|| self.pause.clone()).or(due.has_random_values.then_some(Pause::RandomValues))
    }
}

/// `None` once every pod has restarted.
fn wait_for_pods(cluster: &Cluster, workloads: &[ObjectName], timeout: Duration) -> Result<Option<Pause>, Failure> {
    let (start, mut told) = (Instant::now(), String::new());
    loop {
        let pending = cluster.pending(workloads);
        if let Some(status) = program::interrupted() {
            return Err(stop(status, "it was interrupted"));
        }
        let is_late = start.elapsed() >= timeout;
        match pending {
            Ok(pending) if pending.is_empty() => return Ok(None),
            Ok(pending) if is_late => return Ok(Some(Pause::Timeout(pending))),
            Err(error) if is_late => return Ok(Some(Pause::Unreadable(error.message))),
            Ok(pending) if told != named(&pending) => {
                told = named(&pending);
                output::tell(&format!("certwire: waiting for the pods to restart: {told}\n"));
            }
            // An API server may well be away for a moment.
            Ok(_) | Err(_) => {}
        }
        std::thread::sleep(BETWEEN_POLLS);
    }
}

fn named(pending: &[Pending]) -> String {
    let more = pending.len().checked_sub(MOST_NAMED).filter(|more| *more > 0).map(|more| format!("and {more} more"));
    Vec::from_iter(pending.iter().take(MOST_NAMED).map(Pending::to_string).chain(more)).join("; ")
}

fn stop(status: u8, why: &str) -> Failure {
    output::tell(&format!(
        "certwire: the deploy succeeded, and another step is due in the move to a new CA. It is safe to stay at this step.\n\
         certwire stops here, since {why}.\n\
         Run the same command again when every pod has restarted.\n"
    ));
    Failure::of_a_program(status)
}

impl fmt::Display for Pause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OneStep => f.write_str("`--one-step` is given"),
            Self::Pipe => f.write_str(
                "Helm cannot repeat this call: its values or chart came from a pipe, or its release name is generated",
            ),
            Self::RandomValues => {
                f.write_str("the chart has other random values, such as passwords, which each deploy changes")
            }
            Self::Outsiders(outsiders) => {
                f.write_str("clients that this deploy does not update may trust the old CA:")?;
                outsiders.iter().try_for_each(|outsider| write!(f, "\n  - {outsider}"))
            }
            Self::Timeout(pending) => write!(f, "`--timeout` has passed before all pods restarted: {}", named(pending)),
            Self::Unreadable(why) => write!(f, "it cannot see whether the pods have restarted: {why}"),
            Self::NoProgress => {
                f.write_str("something in the cluster undid the last step, which had to be deployed again")
            }
        }
    }
}
