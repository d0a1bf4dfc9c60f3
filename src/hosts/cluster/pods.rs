//! Reads pods, which only a move needs.

use std::collections::{BTreeSet, HashSet};

use serde_json::json;

use super::{Cluster, DUMP, Look};
use crate::context::Envelope;
use crate::finding::{ObjectName, Result};
use crate::kube::{self, Object, Objects, Pending, Pods, Workloads};
use crate::{Options, Presence, Sight, Stream};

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
        Ok(())
    }
}

/// Whether the dump shows an old CA beside a new one, or this deploy would put one there.
pub(super) fn is_moving(inputs: &[Stream], options: &Options, dump: &str, cert_manager: Presence) -> Result<bool> {
    let (cluster, second_render) = (Some(kube::parse(dump, DUMP)?), options.sight.second_render.clone());
    let Sight { is_second_render_whole, shows_hooks, .. } = options.sight;
    let sight = Sight { cluster, second_render, is_second_render_whole, shows_hooks, cert_manager, ..Sight::default() };
    let options =
        options.with_sight(Sight { is_dump_complete: true, deployer: options.sight.deployer.clone(), ..sight });
    // With more in sight the real run may get further than this one.
    let mut has_old_cas = true;
    let outcome = crate::with_plan(Envelope::Stream, inputs, &options, |cx, _, _| {
        has_old_cas = cx.live.is_some_and(crate::handover::shows_old_cas);
        Ok(())
    });
    Ok(has_old_cas || outcome.due.is_some())
}
