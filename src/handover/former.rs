//! Which running store stands in the place of a planned one, after the chart has renamed it.
//!
//! Mostly the running template tells. But a deploy may have renamed a store in a template, and failed before it wrote
//! that store. Then the pods tell. If their store has gone too, the Secret that took its place says so itself.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::context::Context;
use crate::finding::ObjectName;
use crate::kube::{Kind, Object, Pods, Ref, Store, Workload};
use crate::plan::Plan;
use crate::survey::Survey;

/// On a Secret during a move: the names under which running pods still mount what it replaces.
const REPLACES: &str = "certwire.dev/replaces";

/// One volume of a running workload.
pub struct Mounts {
    pub workload: ObjectName,
    pub volume: String,
    in_template: Store,
    is_optional: bool,
    in_pods: Vec<PodMount>,
}

struct PodMount {
    pod: ObjectName,
    store: Store,
    /// Whether the pod has certainly got the files.
    has_read: bool,
}

impl Mounts {
    /// Of the volumes that have a single store.
    pub fn all<'a>(live: &Survey<'a>, pods: &Pods<'a>, workload: &Workload<'a>) -> Vec<Self> {
        let pods = pods.of(&workload.object).iter().filter_map(|pod| Workload::new(*pod, &live.objects));
        let mut in_pods: HashMap<_, Vec<_>> = HashMap::new();
        for pod in pods {
            let has_started = pod.object.node.at(&["status", "phase"]).str() != Some("Pending");
            for volume in &pod.volumes {
                let [source] = &volume.sources[..] else { continue };
                let (store, has_read) = (source.store.clone(), has_started && !source.is_optional);
                in_pods.entry(volume.name).or_default().push(PodMount { pod: pod.object.full_name(), store, has_read });
            }
        }
        let mounts = workload.volumes.iter().filter_map(|volume| {
            let [source] = &volume.sources[..] else { return None };
            Some(Self {
                workload: workload.object.full_name(),
                volume: volume.name.into(),
                in_template: source.store.clone(),
                is_optional: source.is_optional,
                in_pods: in_pods.remove(volume.name).unwrap_or_default(),
            })
        });
        mounts.collect()
    }

    /// The template's store, and then those of the pods.
    pub fn stores(&self) -> impl Iterator<Item = &Store> {
        [&self.in_template].into_iter().chain(self.in_pods())
    }

    pub fn in_pods(&self) -> impl Iterator<Item = &Store> {
        self.in_pods.iter().map(|mount| &mount.store)
    }

    /// The store of the dump that shows best what the pods hold.
    pub fn running(&self, live: &Survey) -> Option<Store> {
        let successor = |gone: &Store| {
            let mut secrets = live.objects.of(Kind::Secret);
            secrets.find(|secret| replaced_by(secret).any(|old| old == *gone)).as_ref().and_then(Store::of)
        };
        let present = self.stores().find(|store| live.objects.find(store.kind.kind(), &store.name).is_some());
        present.cloned().or_else(|| self.stores().find_map(successor))
    }

    /// A pod that runs on the files of this volume.
    pub fn reader(&self) -> Option<(&ObjectName, &Store)> {
        self.in_pods.iter().find(|mount| mount.has_read).map(|mount| (&mount.pod, &mount.store))
    }
}

/// The Secrets in whose place this one stands, for pods that have not restarted.
pub fn replaced_by(secret: &Object) -> impl Iterator<Item = Store> {
    let names = secret.annotation(REPLACES).str().into_iter().flat_map(|list| list.split(','));
    names.map(|name| Store::secret(&Ref::new(secret.namespace, name)))
}

/// What runs in the place of each planned store.
#[derive(Default)]
pub struct Predecessors {
    /// Where that has another name.
    former: HashMap<Store, Store>,
    /// Where the dump has nothing that shows what pods hold.
    lost: HashMap<Store, Mounts>,
    /// The other names that templates and pods have for it.
    old_names: BTreeMap<Store, BTreeSet<String>>,
}

impl Predecessors {
    /// Compares a workload with its running twin. Tells whether this deploy renames a store in the template.
    pub fn add(&mut self, plan: &Plan, live: &Survey, workload: &Workload, running: Vec<Mounts>) -> bool {
        let mut running: HashMap<_, _> = running.into_iter().map(|mounts| (mounts.volume.clone(), mounts)).collect();
        let mut renames = false;
        for volume in &workload.volumes {
            let ([source], Some(mounts)) = (&volume.sources[..], running.remove(volume.name)) else { continue };
            let rendered = &source.store;
            let new =
                if rendered.is_secret() { Store::secret(plan.pods.rewired(&rendered.name)) } else { rendered.clone() };
            if !plan.stores.contains(&new) {
                continue;
            }
            let is_other = |store: &&Store| *store != rendered && **store != new;
            renames |= is_other(&&mounts.in_template);
            let old_names = mounts.stores().filter(is_other).map(|store| store.name.name.clone());
            self.old_names.entry(new.clone()).or_default().extend(old_names);
            let found = mounts.running(live);
            if let Some(old) = Some(found.as_ref().unwrap_or(&mounts.in_template)).filter(is_other) {
                self.former.insert(new.clone(), old.clone());
            }
            if found.is_none() && !mounts.is_optional && (mounts.in_pods.is_empty() || mounts.reader().is_some()) {
                self.lost.insert(new, mounts);
            }
        }
        renames
    }

    pub fn has_renamed_stores(&self) -> bool {
        !self.former.is_empty()
    }

    /// The store that running pods mount in the place of this one.
    pub fn former(&self, store: &Store) -> Option<&Store> {
        self.former.get(store)
    }

    /// The volume that is to get this store, if pods may run on files from it that the dump no longer shows.
    pub fn lost(&self, store: &Store) -> Option<&Mounts> {
        self.lost.get(store)
    }

    /// This deploy may delete the Secrets that pods mount, and a later one has to find what took their place.
    pub fn record<'a>(&self, cx: &Context<'_, 'a>, plan: &mut Plan<'a>, is_moving: bool) {
        for (secret, names) in self.old_names.iter().filter(|(store, _)| store.is_secret()) {
            let list = (is_moving && !names.is_empty()).then(|| Vec::from_iter(names.iter().cloned()).join(","));
            super::annotate(cx, plan, secret, REPLACES, list);
        }
    }
}
