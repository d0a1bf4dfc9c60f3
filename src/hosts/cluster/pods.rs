//! Asks whether pods have restarted.

use std::collections::{BTreeSet, HashSet};

use super::{Cluster, DUMP};
use crate::finding::{ObjectName, Result};
use crate::kube::{self, Objects, Pending, Pods, Workloads};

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
