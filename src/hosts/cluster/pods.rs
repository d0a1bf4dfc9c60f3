//! Reads pods, which only a move needs.

use std::collections::{BTreeSet, HashSet};

use serde_json::json;

use super::{Cluster, DUMP, Look};
use crate::context::Envelope;
use crate::finding::{ObjectName, Result};
use crate::handover::Mounts;
use crate::kube::{self, Object, Objects, Pending, Pods, Store, Workloads};
use crate::survey::Survey;
use crate::{Options, Sight, Stream, handover};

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
        self.add_what_pods_mount(cluster)
    }

    /// A template may name a store that a failed deploy never wrote. Then the pods lead to the one that counts.
    fn add_what_pods_mount(&mut self, cluster: &Cluster) -> Result<()> {
        let unread = self.stores_of_pods_without_one()?;
        if unread.is_empty() {
            return Ok(());
        }
        self.dump += &cluster.get_with(&[], &Vec::from_iter(unread.into_iter().map(Store::into_name)))?;

        // Nothing names the Secret that has taken the place of one that is gone.
        let gone = self.stores_of_pods_without_one()?;
        for namespace in BTreeSet::from_iter(gone.iter().filter(|it| it.is_secret()).map(|it| &it.name.namespace)) {
            let listing = cluster.list_allowed(&["secrets"], Some(namespace))?;
            let secrets = kube::parse(&listing.dump, DUMP)?;
            let mut secrets = kube::read(secrets.roots())?;
            secrets.retain(|secret| handover::replaced_by(secret).any(|old| gone.contains(&old)));
            self.dump += &cluster.get_with(&[], &Vec::from_iter(secrets.iter().map(Object::full_name)))?;
        }
        Ok(())
    }

    /// What pods mount in the volumes for which the dump has no store.
    fn stores_of_pods_without_one(&self) -> Result<BTreeSet<Store>> {
        let dump = kube::parse(&self.dump, DUMP)?;
        let live = Survey::new(kube::read(dump.roots())?, None);
        let mut mounts = self.interest.mounts_in(&live);
        mounts.retain(|mounts| mounts.running(&live).is_none());
        Ok(mounts.iter().flat_map(Mounts::in_pods).cloned().collect())
    }
}

/// Whether the dump shows an old CA beside a new one, or this deploy would put one there. So may a template that has
/// got ahead of its Secret.
pub(super) fn is_moving(inputs: &[Stream], options: &Options, look: &Look) -> Result<bool> {
    let (dump, cert_manager) = (&look.dump, look.cert_manager);
    let (cluster, second_render) = (Some(kube::parse(dump, DUMP)?), options.sight.second_render.clone());
    let Sight { is_second_render_whole, shows_hooks, .. } = options.sight;
    let sight = Sight { cluster, second_render, is_second_render_whole, shows_hooks, cert_manager, ..Sight::default() };
    let options =
        options.with_sight(Sight { is_dump_complete: true, deployer: options.sight.deployer.clone(), ..sight });
    // With more in sight the real run may get further than this one.
    let mut may_be_moving = true;
    let outcome = crate::with_plan(Envelope::Stream, inputs, &options, |cx, plan, _| {
        let is_awaited = |live: &Survey, store: &Store| {
            live.objects.find(store.kind.kind(), &store.name).is_none() && live.workloads.users(store).next().is_some()
        };
        may_be_moving = cx.live.is_some_and(|live| {
            handover::shows_old_cas(live)
                || look.interest.renames_an_absent_store(live)
                || plan.stores.names().any(|store| is_awaited(live, store))
        });
        Ok(())
    });
    Ok(may_be_moving || outcome.due.is_some())
}
