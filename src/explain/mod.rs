//! What a run does and why: the plan as data that needs no key, and its renderings. `docs/explain.md` describes the JSON.

mod certificates;
mod mermaid;
mod names;
mod routes;
mod summary;
mod text;

use serde::Serialize;

use self::certificates::CertificateViews;
use self::names::{Removal, RenameView, SharedName};
use self::routes::RouteView;
use crate::context::Context;
use crate::finding::Finding;
use crate::plan::{Move, MoveStep, Plan};

/// What a run does, and why. It holds no key and no Secret data.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    namespace: Option<String>,
    routes: Vec<RouteView>,
    certificates: CertificateViews,
    renames: Vec<RenameView>,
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

impl Explanation {
    pub(crate) fn of<'a>(cx: &Context<'_, 'a>, plan: &Plan<'a>) -> Self {
        let mut certificates = CertificateViews::planned(cx, plan);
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
            live: plan.next_move.map(live),
        }
    }

    /// The explanation and the findings as JSON.
    pub fn json(&self, findings: &[Finding]) -> String {
        #[derive(Serialize)]
        struct Report<'r> {
            #[serde(flatten)]
            explanation: &'r Explanation,
            findings: &'r [Finding],
        }
        serde_json::to_string_pretty(&Report { explanation: self, findings }).unwrap_or_default() + "\n"
    }
}
