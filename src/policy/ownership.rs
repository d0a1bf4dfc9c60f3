//! Whether a Secret or an endpoint is someone else's to write.

use crate::context::Context;
use crate::finding::{Named, Reason};
use crate::kube::{Kind, Ref, Route, Store};
use crate::plan::Plan;

/// Why no source may write this Secret.
pub fn unwritable(cx: &Context, secret: &Ref) -> Option<Reason> {
    let store = Store::secret(secret);
    if let Some(hook) = cx.survey.objects.definitions(Kind::Secret, secret).find(|object| cx.is_hidden(object)) {
        return cx.skipped(&hook);
    } else if cx.skips_store(&store) {
        return Some(Reason::Skipped(Named::of(store)));
    }
    let is_new = cx.survey.objects.find(Kind::Secret, secret).is_none();
    let users = cx.survey.workloads.users(&store);
    let hooks = users.filter(|user| is_new && user.object.is_early_hook() && user.requires(&store));
    super::first_that_counts(cx, secret, hooks.map(|hook| Reason::HookWouldWait(Named::of(hook.object))))
}

/// Whether a Secret holds a certificate and key that a person supplied, and that nothing has adopted.
pub fn is_supplied(cx: &Context, plan: &Plan, secret: &Ref) -> bool {
    plan.stores.pairs_in(secret).is_empty()
        && cx.survey.inventory.pairs(secret).iter().any(|pair| !cx.is_own(pair.leaf))
}

/// The same as a reason.
pub fn supplied(cx: &Context, plan: &Plan, secret: &Ref) -> Option<Reason> {
    is_supplied(cx, plan, secret).then(|| Reason::SuppliedSecret(Named::of(secret)))
}

/// A sign, in the route's endpoints themselves, that someone else looks after them.
pub fn endpoint_owner<'a>(cx: &Context<'_, 'a>, plan: &Plan<'a>, route: &Route<'a>) -> Option<Reason> {
    route.endpoints.iter().filter(|endpoint| plan.endpoints.bundle(endpoint).is_none()).find_map(|endpoint| {
        let has_bundle = !cx.survey.inventory.bundle(endpoint).is_empty();
        has_bundle.then(|| Reason::HasBundle(Named::of(endpoint.object))).or_else(|| cx.survey.declared_owner(endpoint))
    })
}

/// A workload that stays and may update one of the route's endpoints.
pub fn endpoint_updater<'a>(cx: &Context<'_, 'a>, plan: &Plan<'a>, route: &Route<'a>) -> Option<Reason> {
    let mut updaters = route.endpoints.iter().flat_map(|endpoint| cx.survey.updaters(&endpoint.object));
    let updater = updaters.find(|workload| !plan.objects.removes(&workload.object))?;
    Some(Reason::UpdatesEndpoint(Named::of(updater.object)))
}

/// A skipped endpoint, Service or workload on the route.
pub fn skipped_on<'a>(cx: &Context<'_, 'a>, route: &Route<'a>) -> Option<Reason> {
    let workloads = route.backends.iter().map(|backend| cx.survey.workloads[backend.workload].object);
    let objects = route.endpoints.iter().map(|endpoint| endpoint.object).chain(route.service.map(|service| service.0));
    objects.chain(workloads).find_map(|object| cx.skipped(&object))
}
