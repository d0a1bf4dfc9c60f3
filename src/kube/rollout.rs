//! Whether the pods of a running workload are those of its template.

use std::collections::HashMap;
use std::fmt;

use super::{Kind, Object, Objects, Workload};
use crate::finding::ObjectName;
use crate::yaml::Node;

/// Why a workload may still have pods from before the last deploy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pending {
    /// Its status says so.
    Rollout(ObjectName),
    /// This pod was made from an earlier template.
    Pod(ObjectName),
    /// Its template was not written together with the certificates that its pods use.
    Template(ObjectName),
}

impl fmt::Display for Pending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rollout(workload) => write!(f, "{workload} still has pods from before the last deploy"),
            Self::Pod(pod) => write!(f, "{pod} is from before the last deploy"),
            Self::Template(workload) => {
                write!(f, "the pods of {workload} may not have loaded the certificates that are now in the cluster")
            }
        }
    }
}

/// The namespace, kind and name of what keeps a pod running.
pub(super) type Controller<'a> = (&'a str, &'a str, &'a str);

/// The pods of a dump that have not ended, terminating ones included.
pub struct Pods<'a>(HashMap<Controller<'a>, Vec<Object<'a>>>);

impl<'a> Pods<'a> {
    pub fn new(objects: &Objects<'a>) -> Self {
        let mut by_controller: HashMap<_, Vec<_>> = HashMap::new();
        for pod in objects.of(Kind::Pod).filter(|pod| !has_ended(pod)) {
            controllers(pod).for_each(|controller| by_controller.entry(controller).or_default().push(pod));
        }
        Self(by_controller)
    }

    pub fn of(&self, workload: &Object<'a>) -> &[Object<'a>] {
        self.0.get(&as_controller(workload)).map_or(&[], Vec::as_slice)
    }

    /// Readiness does not count: a new pod that never gets ready holds nothing old.
    pub fn pending(&self, workload: &Workload<'a>) -> Vec<Pending> {
        let hash = restart_hash(workload.template);
        let old = self.of(&workload.object).iter().filter(|pod| restart_hash(pod.node) != hash);
        let old: Vec<_> = old.map(|pod| Pending::Pod(pod.full_name())).collect();
        if old.is_empty() && is_rolling_out(&workload.object) {
            return vec![Pending::Rollout(workload.object.full_name())];
        }
        old
    }
}

/// Of a pod or a pod template.
pub fn restart_hash(pod: Node<'_>) -> Option<&str> {
    pod.at(&["metadata", "annotations", Object::HASH]).str()
}

pub(super) fn as_controller<'a>(workload: &Object<'a>) -> Controller<'a> {
    (workload.namespace, workload.kind_name, workload.name)
}

/// Selectors may overlap, so owners decide. A Deployment or Argo Rollout names its ReplicaSets `NAME-HASH`.
pub(super) fn controllers<'a>(pod: Object<'a>) -> impl Iterator<Item = Controller<'a>> {
    let owners = pod.node.at(&["metadata", "ownerReferences"]).items();
    let owners = owners.filter_map(|owner| owner.get("kind").str().zip(owner.get("name").str()));
    owners.flat_map(move |(kind, name)| {
        let parent = name.rsplit_once('-').filter(|_| kind == "ReplicaSet");
        let parents = parent.into_iter().flat_map(|(name, _)| [("Deployment", name), ("Rollout", name)]);
        parents.chain([(kind, name)]).map(move |(kind, name)| (pod.namespace, kind, name))
    })
}

/// An evicted pod has the phase `Failed`.
pub fn has_ended(pod: &Object) -> bool {
    matches!(pod.node.at(&["status", "phase"]).str(), Some("Succeeded" | "Failed"))
}

/// As `kubectl rollout status` judges it. Manifests that were never applied have no status.
fn is_rolling_out(workload: &Object) -> bool {
    let status = |field| workload.node.at(&["status", field]).int();
    let generation = workload.node.at(&["metadata", "generation"]).int();
    let counts = [("updatedReplicas", "replicas"), ("updatedNumberScheduled", "currentNumberScheduled")];
    let counts_updates = matches!(workload.kind_name, "Deployment" | "StatefulSet" | "DaemonSet" | "Rollout");
    let has_old_pods = counts.iter().any(|(updated, all)| status(updated).unwrap_or(0) < status(all).unwrap_or(0));
    counts_updates && (has_old_pods || status("observedGeneration").is_some_and(|seen| Some(seen) < generation))
}
