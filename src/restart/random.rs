//! Whether one more render would change something that certwire does not replace.

use std::collections::HashSet;

use crate::context::Context;
use crate::kube::{Object, Store};
use crate::plan::Plan;

/// Hooks do not count, since a further deploy can leave them out.
pub fn has_random_values<'a>(cx: &Context<'_, 'a>, plan: &Plan<'a>) -> bool {
    let Some(again) = cx.again else { return false };
    let inventory = &cx.survey.inventory;
    let checksums = plan.pods.restarts().flat_map(|restart| &restart.checksums).map(|(node, _)| *node);
    let bundles = plan.endpoints.bundles().map(|(endpoint, _)| endpoint.bundle());
    let fields = plan.objects.pem_fields().map(|(_, node, _)| *node);
    let is_steady = |store: &Store, name| plan.stores.entry(store, name).is_some() && !plan.pods.is_random(store, name);
    let entries = plan.stores.iter().flat_map(|(store, planned)| {
        let entries = inventory.entries(store).filter(move |(name, _)| planned.is_exclusive || is_steady(store, name));
        entries.map(|(_, entry)| entry.node)
    });
    let replaced: HashSet<_> = checksums.chain(bundles).chain(fields).chain(entries).collect();
    let is_random = |object: Object<'a>| {
        let mut kept = object.node.scalars().filter(|node| !replaced.contains(node));
        !again.has(&object) || kept.any(|node| again.differs(&object, node) == Some(true))
    };
    cx.survey.objects.iter().filter(|object| !object.is_helm_hook() && !plan.objects.removes(object)).any(is_random)
}
