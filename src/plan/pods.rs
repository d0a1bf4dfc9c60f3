//! Edits to pod templates: volumes, mounts, arguments, and the annotations that restart pods.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::kube::{OWN_VOLUME, Ref, Store, Workload, WorkloadId, Workloads};
use crate::yaml::Node;

/// The planned changes to pod templates.
#[derive(Default)]
pub struct PodEdits<'a> {
    mounts: BTreeMap<WorkloadId, Vec<NewMount>>,
    /// By the container's node.
    arguments: BTreeMap<Node<'a>, Vec<String>>,
    rewires: BTreeMap<Ref, Ref>,
    dropped_volumes: Vec<Node<'a>>,
    restarts: Vec<Restart<'a>>,
    random_entries: HashSet<(Store, String)>,
}

/// A Secret to mount into one container.
pub struct NewMount {
    pub container: usize,
    pub secret: Ref,
    pub volume: String,
    pub path: String,
    /// For one file instead of a directory.
    pub entry: Option<String>,
}

/// A workload that restarts when the material that it uses changes.
pub struct Restart<'a> {
    pub workload: WorkloadId,
    /// Every store that its pods use, with the entries that they use; `None` for all.
    pub uses: BTreeMap<Store, Option<Vec<String>>>,
    /// Whether they require a store that is not in the output, whose changes certwire cannot see.
    pub depends_on_the_outside: bool,
    /// The chart's own annotations that get a steady value.
    pub checksums: Vec<(Node<'a>, Checksum)>,
}

impl Restart<'_> {
    pub fn uses_entry(&self, store: &Store, name: &str) -> bool {
        self.uses.get(store).is_some_and(|used| used.as_ref().is_none_or(|used| used.iter().any(|own| own == name)))
    }
}

/// What the new value of a chart's annotation covers.
#[derive(Clone, Copy)]
pub enum Checksum {
    /// The entries that certwire writes and the pod uses.
    OwnEntries,
    /// Every Secret and ConfigMap.
    AllStores,
}

impl<'a> PodEdits<'a> {
    pub fn add_arguments(&mut self, container: Node<'a>, arguments: &[String]) {
        self.arguments.entry(container).or_default().extend_from_slice(arguments);
    }

    pub fn arguments(&self) -> impl Iterator<Item = (&Node<'a>, &Vec<String>)> {
        self.arguments.iter()
    }

    /// Makes every volume that names one Secret name another.
    pub fn rewire(&mut self, old: Ref, new: Ref) {
        self.rewires.insert(old, new);
    }

    pub fn undo_rewire(&mut self, old: &Ref) {
        self.rewires.remove(old);
    }

    /// The Secret that volumes will name in place of this one.
    pub fn rewired<'p>(&'p self, secret: &'p Ref) -> &'p Ref {
        self.rewires.get(secret).unwrap_or(secret)
    }

    /// Each old Secret with its new one.
    pub fn rewires(&self) -> impl Iterator<Item = (&Ref, &Ref)> {
        self.rewires.iter()
    }

    /// The workloads that use any of these stores once the plan is carried out.
    pub fn users(&self, workloads: &Workloads, stores: &BTreeSet<&Store>) -> BTreeSet<WorkloadId> {
        let is_asked = |secret: &Ref| stores.contains(&Store::secret(secret));
        let former = self.rewires().filter(|(_, new)| is_asked(new)).map(|(old, _)| Store::secret(old));
        let users = stores.iter().copied().cloned().chain(former).flat_map(|store| workloads.user_ids(&store));
        let mounting = self.mounts().filter(|(_, mounts)| mounts.iter().any(|mount| is_asked(&mount.secret)));
        users.chain(mounting.map(|(id, _)| id)).copied().collect()
    }

    pub fn drop_volumes(&mut self, volumes: Vec<Node<'a>>) {
        self.dropped_volumes.extend(volumes);
    }

    pub fn dropped_volumes(&self) -> &[Node<'a>] {
        &self.dropped_volumes
    }

    /// `random_entries` are those that differ from render to render, and that no restart hash may cover.
    pub fn set_restarts(&mut self, restarts: Vec<Restart<'a>>, random_entries: HashSet<(Store, String)>) {
        (self.restarts, self.random_entries) = (restarts, random_entries);
    }

    pub fn restarts(&self) -> impl Iterator<Item = &Restart<'a>> {
        self.restarts.iter()
    }

    pub fn is_random(&self, store: &Store, entry: &str) -> bool {
        self.random_entries.contains(&(store.clone(), entry.into()))
    }

    pub fn mounts(&self) -> impl Iterator<Item = (&WorkloadId, &Vec<NewMount>)> {
        self.mounts.iter()
    }

    /// Mounts a Secret, or one entry of it, unless it is there already.
    pub fn mount(
        &mut self,
        workloads: &Workloads,
        (id, container): (WorkloadId, usize),
        secret: &Ref,
        path: &str,
        entry: Option<&str>,
    ) {
        let (workload, path) = (&workloads[id], path.trim_end_matches('/'));
        let store = Store::secret(secret);
        let is_there = workload.containers[container].mounts.iter().any(|mount| {
            mount.path == path
                && workload.volume(mount).is_some_and(|volume| volume.sources.iter().any(|s| s.store == store))
        });
        if is_there {
            return;
        }
        let planned = self.mounts.entry(id).or_default();
        planned.retain(|mount| (mount.container, mount.path.as_str()) != (container, path));
        let volume = volume_name(workload, planned, &store);
        planned.push(NewMount {
            container,
            secret: secret.clone(),
            volume,
            path: path.into(),
            entry: entry.map(Into::into),
        });
    }

    pub fn mounts_in(&self, workload: WorkloadId) -> &[NewMount] {
        self.mounts.get(&workload).map_or(&[], Vec::as_slice)
    }

    /// Whether a new mount takes the place of the one on this path.
    pub fn covers(&self, workload: WorkloadId, container: usize, path: &str) -> bool {
        self.mounts_in(workload).iter().any(|mount| mount.container == container && mount.path == path)
    }
}

/// A volume that shows the whole Secret, else a free name.
fn volume_name(workload: &Workload, planned: &[NewMount], store: &Store) -> String {
    let mut existing = workload.volumes.iter().filter(|volume| volume.node.get("secret").is_map());
    let existing =
        existing.find(|volume| volume.sources.iter().all(|source| source.store == *store && source.items.is_empty()));
    let added = planned.iter().find(|mount| mount.secret == store.name);
    let known = added.map(|mount| mount.volume.as_str()).or(existing.map(|volume| volume.name));
    let is_free = |name: &String| {
        !workload.volumes.iter().any(|volume| volume.name == name) && !planned.iter().any(|mount| mount.volume == *name)
    };
    let numbered = (2..).map(|number: u32| format!("{OWN_VOLUME}-{number}"));
    known.map(Into::into).or_else(|| [OWN_VOLUME.into()].into_iter().chain(numbered).find(is_free)).unwrap_or_default()
}
