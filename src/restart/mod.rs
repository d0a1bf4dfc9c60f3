//! Finds the workloads that must restart when their certificates change.

mod checksums;

use std::collections::{BTreeMap, BTreeSet};

use crate::context::Context;
use crate::kube::{Access, Store, WorkloadId};
use crate::plan::{Plan, Restart};

/// Kubernetes puts this ConfigMap into every namespace.
const CLUSTER_CA: &str = "kube-root-ca.crt";

pub fn add<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>) {
    let (random_entries, mut restarts) = (checksums::random_entries(cx, plan), Vec::new());
    let workloads = &cx.survey.workloads;
    let stores = plan.stores.names().cloned().chain(plan.pods.rewires().map(|(old, _)| old).map(Store::secret));
    let users: BTreeSet<_> = stores
        .flat_map(|store| workloads.user_ids(&store))
        .chain(plan.pods.mounts().map(|(id, _)| id))
        .copied()
        .collect();
    for id in users {
        let workload = &workloads[id];
        if !cx.can_restart(workload) {
            continue;
        }
        let (uses, depends_on_the_outside) = uses(cx, plan, id);
        let restart = Restart { workload: id, uses, depends_on_the_outside, checksums: Vec::new() };
        restarts.push(Restart { checksums: checksums::to_replace(cx, plan, &restart, &random_entries), ..restart });
    }
    plan.pods.set_restarts(restarts, random_entries);
}

/// What the pods will use once the plan is carried out, and whether they require a store that is not in the output.
fn uses(cx: &Context, plan: &Plan, id: WorkloadId) -> (BTreeMap<Store, Option<Vec<String>>>, bool) {
    let workload = &cx.survey.workloads[id];
    let kept = workload
        .uses
        .iter()
        .filter(|used| !matches!(used.way, Access::Mount(path) if plan.pods.covers(id, used.container, path)));
    let old = kept.map(|used| {
        let is_rewired = used.is_mount() && used.store.is_secret();
        let store = if is_rewired { Store::secret(plan.pods.rewired(&used.store.name)) } else { used.store.clone() };
        (store, used.entries.clone(), used.is_required)
    });
    let new = plan
        .pods
        .mounts_in(id)
        .iter()
        .map(|mount| (Store::secret(&mount.secret), mount.entry.as_deref().into_iter().collect(), true));

    let mut uses: BTreeMap<Store, Option<Vec<String>>> = BTreeMap::new();
    let mut depends_on_the_outside = false;
    for (store, entries, is_required) in old.chain(new) {
        if !plan.stores.contains(&store) && cx.survey.objects.find(store.kind.kind(), &store.name).is_none() {
            depends_on_the_outside |= is_required && store.name.name != CLUSTER_CA;
            continue;
        }
        let known = uses.entry(store).or_insert(Some(Vec::new()));
        match known {
            Some(known) if !entries.is_empty() => known.extend(entries.into_iter().map(Into::into)),
            _ => *known = None,
        }
    }
    (uses, depends_on_the_outside)
}
