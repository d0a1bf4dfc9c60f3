//! Charts that can be installed only in the order that their Jobs give.

use std::collections::HashSet;

use super::{Call, Patch, with_helpers};
use crate::context::Context;
use crate::finding::{Named, Reason};
use crate::kube::{Container, CrdSpecs, Creation, Endpoint, Object, Ref, Workload};
use crate::plan::Plan;

/// What the manifests have the API server create, each with the object that causes it.
pub struct Creations<'a>(Vec<(Object<'a>, Creation<'a>)>);

impl<'a> Creations<'a> {
    /// Leaves out what goes if all these Jobs do.
    pub fn without(cx: &Context<'_, 'a>, plan: &Plan<'a>, jobs: &[&Workload<'a>]) -> Self {
        let (gone, definitions): (HashSet<_>, _) = (with_helpers(cx, jobs), CrdSpecs::new(&cx.survey.objects));
        let applied = cx.survey.objects.iter().map(|object| (object, Creation::of(&object, &definitions)));
        let workloads = cx.survey.workloads.iter();
        let made = workloads.flat_map(|workload| Creation::to_run(workload).map(|made| (workload.object, made)));
        Self(
            applied.chain(made).filter(|(object, _)| !gone.contains(object) && !plan.objects.removes(object)).collect(),
        )
    }

    /// Why the install would fail if the webhook failed closed from the start, or if nothing waited for its server.
    pub fn need(&self, cx: &Context<'_, 'a>, secret: &Ref, patch: &Patch<'_, 'a>) -> Option<Reason> {
        let (Patch { endpoint, call, fails_closed }, webhook) = (patch, patch.endpoint.config.parent());
        let name = endpoint.entry_name()?;
        let is_open = fails_open(endpoint);
        let reaches = |creation: &Creation| creation.may_reach(webhook, &cx.survey.objects);
        let first = |is_later: bool| {
            let due = self.0.iter().filter(|(object, _)| comes_after(object, call) == is_later);
            let due = due.filter(|(object, _)| !is_later || object.is_hook(&AFTER_INSTALL));
            due.filter(|(_, creation)| reaches(creation)).map(|(object, _)| object.to_string()).min()
        };
        if is_open && *fails_closed {
            let no_labels = webhook.get("labels");
            let own = reaches(&Creation::built_in("", "secrets", &secret.namespace, no_labels));
            if let Some(object) = first(false).or_else(|| own.then(|| format!("Secret/{secret}"))) {
                return Some(Reason::MustFailOpen { webhook: Named::of(name), object: Named::of(object) });
            }
        }
        let waits = (*fails_closed || !is_open) && call.job.containers.iter().any(Container::only_waits);
        let hook = waits.then(|| first(true)).flatten()?;
        Some(Reason::HookNeedsWebhook { webhook: Named::of(name), hook: Named::of(hook) })
    }
}

const AFTER_INSTALL: [&str; 2] = ["post-install", "PostSync"];

fn fails_open(webhook: &Endpoint) -> bool {
    let default = if webhook.object.api_version.ends_with("/v1beta1") { "Ignore" } else { "Fail" };
    webhook.config.parent().get("failurePolicy").str().unwrap_or(default) == "Ignore"
}

/// Whether an object is a hook that a new install creates after this `patch`, or not at all.
fn comes_after(object: &Object, patch: &Call) -> bool {
    // Helm runs the hooks of one event by weight, and then by name.
    let rank = |hook: &Object| {
        let weight = hook.annotation("helm.sh/hook-weight").str().and_then(|weight| weight.parse::<i64>().ok());
        (weight.unwrap_or_default(), hook.name.to_owned())
    };
    let job = &patch.job.object;
    let is_ahead = object.is_hook(&AFTER_INSTALL) && job.is_hook(&AFTER_INSTALL) && rank(object) < rank(job);
    object.hooks().next().is_some() && !object.is_early_hook() && !object.is_hook(&["Sync"]) && !is_ahead
}
