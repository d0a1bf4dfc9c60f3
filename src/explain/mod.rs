//! What a run does and why: the plan as data that needs no key, and its renderings. `docs/explain.md` describes the JSON.

mod certificates;
mod mermaid;
mod names;
mod routes;
mod summary;
mod text;

use serde::Serialize;

use self::certificates::Certificates;
use self::names::{Removal, Rename, SharedName};
use self::routes::Route;
use crate::finding::Finding;
use crate::plan::{Context, Envelope, Move, MoveStep, Plan};
use crate::{Options, Outcome, Stream};

/// What a run does, and why. It holds no key and no Secret data.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    namespace: Option<String>,
    routes: Vec<Route>,
    certificates: Certificates,
    renames: Vec<Rename>,
    removals: Vec<Removal>,
    shared_names: Vec<SharedName>,
    live: Option<Live>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Live {
    step: MoveStep,
    helm3_flags: Vec<&'static str>,
    helm4_flags: Vec<&'static str>,
}

/// Plans, and stops before the first key. The outcome has an explanation if `options` asks for one.
pub fn plan(inputs: &[Stream], options: &Options) -> Outcome<()> {
    crate::with_plan(Envelope::Stream, inputs, options, |cx, plan, _| {
        if !plan.certificates.is_empty() {
            cx.require_namespace()?;
        }
        Ok(())
    })
}

impl Explanation {
    pub(crate) fn of<'a>(cx: &Context<'_, 'a>, plan: &Plan<'a>) -> Self {
        let mut certificates = Certificates::planned(cx, plan);
        let live = |next: Move| Live {
            step: next.step,
            helm3_flags: next.helm_flags(false),
            helm4_flags: next.helm_flags(true),
        };
        Self {
            namespace: cx.require_namespace().ok().map(Into::into),
            routes: routes::all(cx, plan, &mut certificates),
            certificates,
            renames: names::renames(plan),
            removals: names::removals(plan),
            shared_names: names::shared(cx, plan),
            live: plan.live_move.map(live),
        }
    }
}

impl<T> Outcome<T> {
    /// The explanation and the findings as JSON. A run that failed before it had a plan has only findings.
    pub fn report(&self) -> String {
        #[derive(Serialize)]
        struct Report<'r> {
            #[serde(flatten)]
            explanation: &'r Explanation,
            findings: &'r [Finding],
        }
        let nothing = Explanation::default();
        let report = Report { explanation: self.explanation.as_ref().unwrap_or(&nothing), findings: &self.findings };
        serde_json::to_string_pretty(&report).unwrap_or_default() + "\n"
    }
}
