//! Reads pods, which only a move needs.

use std::collections::{BTreeSet, HashSet};

use serde_json::json;

use super::{Cluster, DUMP, Look};
use crate::context::Envelope;
use crate::finding::{ObjectName, Result};
use crate::kube::{self, Object, Objects, Pending, Pods, Store, Workloads};
use crate::survey::Survey;
use crate::{Options, Presence, Sight, Stream, handover};

const NEIGHBOURS: [&str; 4] = ["pods", "deployments.apps", "statefulsets.apps", "daemonsets.apps"];

impl Cluster {
    /// One poll. Once it is empty after a deploy that succeeded, the next deploy takes the next step.
    /// If pods may not be listed, the status of the workloads decides.
    pub fn pending(&self, workloads: &[ObjectName]) -> Result<Vec<Pending>> {
        let mut dump = self.get(workloads)?;
        for namespace in BTreeSet::from_iter(workloads.iter().map(|workload| &workload.namespace)) {
            dump += &self.list_allowed(&["pods"], Some(namespace))?.dump;
        }
        let stream = kube::parse(&dump, DUMP)?;
        let objects = Objects::new(kube::read(stream.roots())?, None);
        let (pods, running, asked) =
            (Pods::new(&objects), Workloads::new(&objects), HashSet::<_>::from_iter(workloads));
        let running = running.iter().filter(|workload| asked.contains(&workload.object.full_name()));
        Ok(running.flat_map(|workload| pods.pending(workload)).collect())
    }
}

impl Look {
    /// Adds the pods and workloads of the namespaces that certwire writes to. `look` does so if it sees a move under
    /// way; a caller that starts one afterwards, with other seeds, has to ask for it.
    pub fn add_neighbours(&mut self, cluster: &Cluster) -> Result<()> {
        if std::mem::replace(&mut self.has_neighbours, true) {
            return Ok(());
        }
        for namespace in BTreeSet::from_iter(self.interest.stores.keys().map(|store| &store.name.namespace)) {
            let listing = cluster.list_allowed(&NEIGHBOURS, Some(namespace))?;
            self.dump += &listing.dump;
            if listing.forbidden.is_empty() {
                let metadata = json!({"namespace": namespace});
                let mark =
                    json!({"apiVersion": "certwire.dev/v1alpha1", "kind": Object::ALL_WORKLOADS, "metadata": metadata});
                self.dump += &format!("---\n{mark}\n");
            }
        }
        let former = {
            let dump = kube::parse(&self.dump, DUMP)?;
            let live = Survey::new(kube::read(dump.roots())?, None);
            let is_unread = |store: &Store| live.objects.find(store.kind.kind(), &store.name).is_none();
            let mut former = handover::left_behind(&live);
            former.retain(|(new, old)| self.interest.stores.contains_key(new) && is_unread(old));
            Vec::from_iter(former.into_iter().map(|(_, old)| old.into_name()))
        };
        self.dump += &cluster.get(&former)?;
        Ok(())
    }
}

/// Whether the dump shows an old CA beside a new one, or this deploy would put one there. So may a template that has
/// got ahead of its Secret.
pub(super) fn is_moving(inputs: &[Stream], options: &Options, dump: &str, cert_manager: Presence) -> Result<bool> {
    let (cluster, second_render) = (Some(kube::parse(dump, DUMP)?), options.sight.second_render.clone());
    let Sight { is_second_render_whole, shows_hooks, .. } = options.sight;
    let sight = Sight { cluster, second_render, is_second_render_whole, shows_hooks, cert_manager, ..Sight::default() };
    let options =
        options.with_sight(Sight { is_dump_complete: true, deployer: options.sight.deployer.clone(), ..sight });
    // With more in sight the real run may get further than this one.
    let mut has_old_cas = true;
    let outcome = crate::with_plan(Envelope::Stream, inputs, &options, |cx, plan, _| {
        let is_awaited = |live: &Survey, store: &Store| {
            live.objects.find(store.kind.kind(), &store.name).is_none() && live.workloads.users(store).next().is_some()
        };
        has_old_cas = cx.live.is_some_and(|live| {
            handover::shows_old_cas(live) || plan.stores.names().any(|store| is_awaited(live, store))
        });
        Ok(())
    });
    Ok(has_old_cas || outcome.due.is_some())
}
