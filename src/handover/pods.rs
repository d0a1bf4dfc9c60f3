//! Whether the last deploy has reached the pods: their templates first, and then the pods themselves.

use std::collections::{BTreeMap, BTreeSet};

use super::former::{Mounts, Predecessors};
use crate::context::Context;
use crate::kube::{Object, Pending, Pods, Store, Workload, WorkloadId, restart_hash};
use crate::plan::Plan;
use crate::survey::{self, Hash, Items, Survey};

/// The running workloads that use what certwire writes.
pub struct Users<'s, 'a> {
    /// The first sign that a pod may hold something other than what the running Secrets and ConfigMaps do.
    pub pending: Option<Pending>,
    /// Those whose template is from another deploy than their certificates.
    torn: Vec<&'s Workload<'a>>,
    pub predecessors: Predecessors,
}

impl<'s, 'a> Users<'s, 'a> {
    pub fn new(cx: &Context<'_, 'a>, plan: &Plan<'a>, live: &'s Survey<'a>) -> Self {
        let planned = restarted(cx, plan, &plan.stores.names().collect());
        let twins = planned.iter().filter_map(|&id| live.workloads.twin_of(&cx.survey.workloads[id].object));
        let is_torn = |twin: &&Workload| {
            running_hash(cx, plan, live, twin).is_some_and(|hash| restart_hash(twin.template) != Some(&hash))
        };
        let (pods, mut torn, mut predecessors) = (Pods::new(&live.objects), Vec::new(), Predecessors::default());
        for workload in planned.iter().map(|&id| &cx.survey.workloads[id]) {
            let Some(twin) = live.workloads.twin_of(&workload.object) else { continue };
            let renames = predecessors.add(plan, live, workload, Mounts::all(live, &pods, twin));
            torn.extend((renames || is_torn(&twin)).then_some(twin));
        }
        let others: BTreeSet<_> = plan.stores.names().flat_map(|store| live.workloads.user_ids(store)).collect();
        let all = twins.chain(others.into_iter().map(|&id| &live.workloads[id]));
        let old_pod = all.filter(|user| user.is_long_running()).flat_map(|user| pods.pending(user)).next();
        Self {
            pending: old_pod.or(torn.first().map(|user| Pending::Template(user.object.full_name()))),
            torn,
            predecessors,
        }
    }

    /// If a template got ahead of its Secret, pods bear the new hash and hold the old files. To replace them, the
    /// repeated step marks the Secret, and the hash covers that mark. It stays until the move is over.
    pub fn mark_repeat(&self, cx: &Context<'_, 'a>, plan: &mut Plan<'a>, live: &Survey<'a>, is_moving: bool) {
        let mut marks: BTreeMap<&Store, Hash> = BTreeMap::new();
        for (user, hash) in self.torn.iter().filter_map(|user| Some((user, restart_hash(user.template)?))) {
            user.uses.iter().for_each(|used| marks.entry(&used.store).or_default().add(hash));
        }
        for store in Vec::from_iter(plan.stores.names().cloned()) {
            let new = marks.remove(&store).map(|hash| format!("sha256:{:.16}", hash.finish()));
            let mark = new.or_else(|| repeat_of(live, &store).map(Into::into)).filter(|_| is_moving);
            super::annotate(cx, plan, &store, Object::REPEAT, mark);
        }
    }
}

/// The workloads of the manifests that use these stores, or will, and whose pods certwire restarts.
pub fn restarted(cx: &Context, plan: &Plan, stores: &BTreeSet<&Store>) -> BTreeSet<WorkloadId> {
    let can_restart = |id: &WorkloadId| cx.can_restart(&cx.survey.workloads[*id]);
    plan.pods.users(&cx.survey.workloads, stores).into_iter().filter(can_restart).collect()
}

/// What its template would bear, had it been deployed together with the running stores.
fn running_hash(cx: &Context, plan: &Plan, live: &Survey, workload: &Workload) -> Option<String> {
    let stores: BTreeSet<_> = workload.uses.iter().map(|used| &used.store).collect();
    survey::restart_hash(stores.into_iter().filter_map(|store| {
        let planned = plan.stores.get(store)?;
        let is_written = |name: &str| planned.contents().any(|(written, _)| written == name);
        // An earlier owner may have left entries that no render has.
        let is_rendered = |name: &str| !planned.is_exclusive && cx.survey.inventory.entry(store, name).is_some();
        let fields = live.inventory.pem_fields_in(store).filter(|(name, _)| is_written(name) || is_rendered(name));
        let entries: Items = fields.map(|(name, field)| (name, survey::items_in(&field.parts))).collect();
        let mut entries = survey::own_entries(entries, is_written);
        entries.retain(|name, _| workload.uses(store).any(|it| it.includes(name)));
        Some((entries, repeat_of(live, store)))
    }))
}

fn repeat_of<'a>(live: &Survey<'a>, store: &Store) -> Option<&'a str> {
    live.objects.find(store.kind.kind(), &store.name)?.annotation(Object::REPEAT).str()
}
