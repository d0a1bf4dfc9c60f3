//! Drops TLS volumes that nothing mounts and whose Secret is absent.

use std::collections::BTreeSet;

use crate::context::Context;
use crate::kube::{Kind, Volume, WorkloadId};
use crate::plan::Plan;
use crate::survey::is_named_for_tls;

pub fn drop_dead<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>) {
    let backends = plan
        .endpoints
        .wirings()
        .flat_map(|wiring| &cx.survey.routes[wiring.route].backends)
        .map(|backend| backend.workload);
    for id in backends.chain(plan.pods.mounts().map(|(id, _)| id).copied()).collect::<BTreeSet<_>>() {
        let workload = &cx.survey.workloads[id];
        let dead =
            workload.volumes.iter().filter(|volume| !cx.skips(&workload.object) && is_dead(cx, plan, id, volume));
        let dead: Vec<_> = dead.map(|volume| volume.node).collect();
        plan.pods.drop_volumes(dead);
    }
}

fn is_dead(cx: &Context, plan: &Plan, id: WorkloadId, volume: &Volume) -> bool {
    let [source] = &volume.sources[..] else { return false };
    let secret = &source.store.name;
    let is_tls =
        volume.node.get("secret").is_map() && (is_named_for_tls(volume.name) || is_named_for_tls(&secret.name));
    let exists = cx.survey.objects.find(Kind::Secret, secret).is_some()
        || !plan.stores.pairs_in(plan.pods.rewired(secret)).is_empty()
        || cx.survey.maker(secret).is_some();
    let containers = cx.survey.workloads[id].containers.iter().enumerate();
    let mut mounts = containers.flat_map(|(index, container)| container.mounts.iter().map(move |mount| (index, mount)));
    is_tls
        && !exists
        && !mounts.any(|(index, mount)| mount.volume == volume.name && !plan.pods.covers(id, index, mount.path))
}
