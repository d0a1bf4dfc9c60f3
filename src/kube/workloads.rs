//! The workloads of a stream, found by pod label and by the stores that they use.

use std::collections::{HashMap, HashSet};
use std::ops::Index;
use std::sync::{LazyLock, OnceLock};

use super::rollout::{Controller, as_controller, controllers, has_ended};
use super::{Kind, Object, Objects, Store, Workload};
use crate::parallel;

/// A workload's position in `Workloads`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct WorkloadId(usize);

/// All workloads, without the Pods and ReplicaSets that another object in the stream owns.
#[derive(Default)]
pub struct Workloads<'a> {
    all: Vec<Workload<'a>>,
    /// Long-running workloads by namespace and label, then by the label's value.
    by_label: HashMap<(&'a str, &'a str), HashMap<&'a str, Vec<WorkloadId>>>,
    by_store: HashMap<Store, Vec<WorkloadId>>,
    by_name: OnceLock<HashMap<Controller<'a>, WorkloadId>>,
    by_word: OnceLock<HashMap<String, Vec<WorkloadId>>>,
}

impl<'a> Workloads<'a> {
    pub fn new(objects: &Objects<'a>) -> Self {
        // A dump has each Deployment again as ReplicaSets and Pods, old revisions included.
        let uids = LazyLock::new(|| -> HashSet<_> {
            objects.iter().filter_map(|object| object.node.at(&["metadata", "uid"]).str()).collect()
        });
        let names = LazyLock::new(|| -> HashSet<_> { objects.iter().map(|object| as_controller(&object)).collect() });
        // A dump may have the Pods without their ReplicaSets.
        let is_spare_pod = |object: &Object<'a>| {
            object.kind == Kind::Pod && (has_ended(object) || controllers(*object).any(|owner| names.contains(&owner)))
        };
        let is_copy = |object: &Object<'a>| {
            let owners = || object.node.at(&["metadata", "ownerReferences"]).items();
            matches!(object.kind_name, "Pod" | "ReplicaSet" | "ReplicationController")
                && owners().any(|owner| owner.get("uid").str().is_some_and(|uid| uids.contains(uid)))
        };
        let all = parallel::filter_map(objects.are_many(), objects.iter(), |object| {
            if is_spare_pod(&object) || is_copy(&object) { None } else { Workload::new(object, objects) }
        });
        let mut workloads = Self::default();
        all.iter().enumerate().for_each(|(index, workload)| workloads.add_to_indexes(WorkloadId(index), workload));
        Self { all, ..workloads }
    }

    fn add_to_indexes(&mut self, id: WorkloadId, workload: &Workload<'a>) {
        if workload.is_long_running() {
            for (key, value) in workload.labels().entries() {
                let values = self.by_label.entry((workload.object.namespace, key)).or_default();
                values.entry(value.str().unwrap_or_default()).or_default().push(id);
            }
        }
        for used in &workload.uses {
            let users = self.by_store.entry(used.store.clone()).or_default();
            if users.last() != Some(&id) {
                users.push(id);
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Workload<'a>> + Clone {
        self.all.iter()
    }

    pub fn with_ids(&self) -> impl Iterator<Item = (WorkloadId, &Workload<'a>)> {
        self.all.iter().enumerate().map(|(index, workload)| (WorkloadId(index), workload))
    }

    /// This stream's version of a workload from another stream.
    pub fn twin_of(&self, workload: &Object<'a>) -> Option<&Workload<'a>> {
        let by_name =
            self.by_name.get_or_init(|| self.with_ids().map(|(id, it)| (as_controller(&it.object), id)).collect());
        by_name.get(&as_controller(workload)).map(|&id| &self[id])
    }

    pub fn user_ids(&self, store: &Store) -> &[WorkloadId] {
        self.by_store.get(store).map_or(&[], Vec::as_slice)
    }

    pub fn users(&self, store: &Store) -> impl Iterator<Item = &Workload<'a>> + use<'a, '_> {
        self.user_ids(store).iter().map(|&id| &self[id])
    }

    /// The workloads whose command line or environment has this name as a value.
    pub fn naming(&self, name: &str) -> impl Iterator<Item = &Workload<'a>> + use<'a, '_> {
        let by_word = self.by_word.get_or_init(|| {
            let mut by_word: HashMap<_, Vec<_>> = HashMap::new();
            for (id, container) in
                self.with_ids().flat_map(|(id, workload)| workload.containers.iter().map(move |c| (id, c)))
            {
                let values = container.settings.iter().map(|setting| &setting.value).chain(&container.operands);
                for word in values.flat_map(|value| value.split([',', '/', '=', ' ', '\n'])) {
                    by_word.entry(word.to_owned()).or_default().push(id);
                }
            }
            by_word
        });
        by_word.get(name).into_iter().flatten().map(|&id| &self[id])
    }

    /// The long-running workloads with this label, or `None` if no pod template in the namespace has its key.
    pub(super) fn labelled(&self, namespace: &'a str, key: &'a str, value: &str) -> Option<&[WorkloadId]> {
        Some(self.by_label.get(&(namespace, key))?.get(value).map_or(&[], Vec::as_slice))
    }
}

impl<'a> Index<WorkloadId> for Workloads<'a> {
    type Output = Workload<'a>;

    fn index(&self, id: WorkloadId) -> &Workload<'a> {
        &self.all[id.0]
    }
}
