//! Anything with a pod template, and the Secrets and ConfigMaps that its pods use.

use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use super::{Container, Kind, Mount, Object, Objects, Ref, Store, StoreKind};
use crate::yaml::Node;

/// The name of the volume that certwire adds; further ones get a number.
pub const OWN_VOLUME: &str = "certwire";
/// Where kinds keep their pod template.
const TEMPLATE_PATHS: [&[&str]; 2] = [&["spec", "template"], &["spec", "jobTemplate", "spec", "template"]];
/// The ways in which `env` and `envFrom` name a store.
const ENV_PATHS: [(&str, &[&str], StoreKind); 4] = [
    ("env", &["valueFrom", "secretKeyRef"], StoreKind::Secret),
    ("env", &["valueFrom", "configMapKeyRef"], StoreKind::ConfigMap),
    ("envFrom", &["secretRef"], StoreKind::Secret),
    ("envFrom", &["configMapRef"], StoreKind::ConfigMap),
];
/// The fields in which a volume or a projected source names a store.
const VOLUME_FIELDS: [(&str, StoreKind); 2] = [("secret", StoreKind::Secret), ("configMap", StoreKind::ConfigMap)];

/// A Pod, or any object with a pod template.
pub struct Workload<'a> {
    pub object: Object<'a>,
    /// Has `metadata` and `spec`.
    pub template: Node<'a>,
    pub account: Ref,
    pub containers: Vec<Container<'a>>,
    pub volumes: Vec<Volume<'a>>,
    pub uses: Vec<Use<'a>>,
    is_long_running: bool,
    /// Positions in `volumes`, by name.
    volume_positions: HashMap<&'a str, usize>,
    indexes: OnceLock<Indexes<'a>>,
}

/// Indexes of mounts and uses. Built on first use, since most workloads never need them.
#[derive(Default)]
struct Indexes<'a> {
    /// Positions in `containers` and in their `mounts`, by volume.
    mounts: HashMap<&'a str, Vec<(usize, usize)>>,
    /// Positions in `uses`.
    uses: HashMap<Store, Vec<usize>>,
    in_own_volumes: HashSet<Ref>,
}

/// One entry of a pod's `volumes`.
pub struct Volume<'a> {
    pub node: Node<'a>,
    pub name: &'a str,
    pub sources: Vec<VolumeSource<'a>>,
}

/// A store in a volume or projection.
pub struct VolumeSource<'a> {
    pub store: Store,
    /// The field that holds the store's name.
    pub name_node: Node<'a>,
    pub is_optional: bool,
    /// Entries and their file names; empty for all entries under their own names.
    pub items: Vec<(&'a str, &'a str)>,
    entries_by_file: HashMap<&'a str, &'a str>,
}

/// One way in which a container gets at a store.
pub struct Use<'a> {
    pub store: Store,
    pub container: usize,
    pub node: Node<'a>,
    pub way: Access<'a>,
    /// Whether the pod waits for the store.
    pub is_required: bool,
    /// The entries that the container uses; empty if it uses all.
    pub entries: Vec<&'a str>,
}

/// How a container gets the data of a Secret or ConfigMap.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access<'a> {
    /// As a volume mounted on this path.
    Mount(&'a str),
    Environment,
    /// A flag or variable names the Secret, and the program reads it through the API.
    Name,
}

impl Use<'_> {
    pub fn includes(&self, entry: &str) -> bool {
        self.entries.is_empty() || self.entries.contains(&entry)
    }

    pub fn is_mount(&self) -> bool {
        matches!(self.way, Access::Mount(_))
    }
}

pub fn template<'a>(object: &Object<'a>) -> Option<Node<'a>> {
    let templates = TEMPLATE_PATHS.into_iter().map(|path| object.node.at(path));
    let mut templates = (object.kind == Kind::Pod).then_some(object.node).into_iter().chain(templates);
    templates.find(|template| template.at(&["spec", "containers"]).is_seq())
}

impl<'a> Workload<'a> {
    pub fn new(object: Object<'a>, objects: &Objects<'a>) -> Option<Self> {
        let template = template(&object)?;
        let spec = template.get("spec");
        let names = ["serviceAccountName", "serviceAccount"].map(|field| spec.get(field).str());
        let account = names.into_iter().flatten().find(|name| !name.is_empty()).unwrap_or("default");
        let containers = [("containers", false), ("initContainers", true)].into_iter().flat_map(|(field, is_init)| {
            spec.get(field).items().map(move |node| Container::new(node, object.namespace, is_init))
        });
        let store = |kind: StoreKind, name: &str| Store {
            kind,
            name: objects.resolve_in(&object, kind.kind(), object.namespace, name),
        };
        let volumes: Vec<_> = spec.get("volumes").items().filter_map(|node| Volume::new(node, &store)).collect();
        let is_batch = matches!(object.kind, Kind::Job | Kind::CronJob);
        let ends = spec.get("restartPolicy").str().is_some_and(|policy| policy != "Always");
        let mut workload = Self {
            is_long_running: !is_batch && !ends && !object.hooks().any(|hook| hook.starts_with("test")),
            object,
            template,
            account: objects.resolve_in(&object, Kind::ServiceAccount, object.namespace, account),
            containers: containers.collect(),
            // Of two with one name, the first counts.
            volume_positions: volumes
                .iter()
                .enumerate()
                .rev()
                .map(|(position, volume)| (volume.name, position))
                .collect(),
            volumes,
            uses: Vec::new(),
            indexes: OnceLock::new(),
        };
        workload.uses = (0..workload.containers.len()).flat_map(|index| workload.uses_of(index, &store)).collect();
        Some(workload)
    }

    pub fn labels(&self) -> Node<'a> {
        self.template.at(&["metadata", "labels"])
    }

    /// Whether its pods stay up, unlike those of Jobs and tests.
    pub fn is_long_running(&self) -> bool {
        self.is_long_running
    }

    pub fn volume(&self, mount: &Mount) -> Option<&Volume<'a>> {
        self.volumes.get(*self.volume_positions.get(mount.volume)?)
    }

    /// Whether certwire gave it a volume for this Secret in an earlier pass.
    pub fn has_own_volume(&self, secret: &Ref) -> bool {
        self.indexes().in_own_volumes.contains(secret)
    }

    /// Every mount of a volume, in any container.
    pub fn mounts_of(&self, volume: &str) -> impl Iterator<Item = &Mount<'a>> {
        let positions = self.indexes().mounts.get(volume).into_iter().flatten();
        positions.map(|&(container, mount)| &self.containers[container].mounts[mount])
    }

    pub fn uses(&self, store: &Store) -> impl Iterator<Item = &Use<'a>> {
        self.indexes().uses.get(store).into_iter().flatten().map(|&position| &self.uses[position])
    }

    pub fn requires(&self, store: &Store) -> bool {
        self.uses(store).any(|used| used.is_required)
    }

    fn indexes(&self) -> &Indexes<'a> {
        self.indexes.get_or_init(|| {
            let mut indexes = Indexes::default();
            for (index, container) in self.containers.iter().enumerate() {
                for (position, mount) in container.mounts.iter().enumerate() {
                    indexes.mounts.entry(mount.volume).or_default().push((index, position));
                }
            }
            for (position, used) in self.uses.iter().enumerate() {
                indexes.uses.entry(used.store.clone()).or_default().push(position);
            }
            let own = self.volumes.iter().filter(|volume| volume.is_own()).flat_map(|volume| &volume.sources);
            indexes.in_own_volumes.extend(own.map(|source| source.store.name.clone()));
            indexes
        })
    }

    fn uses_of(&self, index: usize, store: &impl Fn(StoreKind, &str) -> Store) -> Vec<Use<'a>> {
        let container = &self.containers[index];
        let mut uses = Vec::new();
        let mut add = |store, node, way, is_required, entries| {
            uses.push(Use { store, container: index, node, way, is_required, entries });
        };
        let mut mounted = HashSet::new();
        for mount in &container.mounts {
            let is_first = mounted.insert(mount.volume);
            for source in self.volume(mount).iter().flat_map(|volume| &volume.sources) {
                // The pod waits for all `items`. The first mount says so, and the others need not repeat them.
                let only = match mount.sub_path {
                    Some(file) if !is_first && !source.items.is_empty() => source.entries_by_file.get(file).copied(),
                    file => file.filter(|_| source.items.is_empty()),
                };
                let listed = source.items.iter().map(|(entry, _)| *entry);
                let entries = only.map_or_else(|| listed.collect(), |entry| vec![entry]);
                add(source.store.clone(), source.name_node, Access::Mount(mount.path), !source.is_optional, entries);
            }
        }
        for (field, path, kind) in ENV_PATHS {
            for reference in container.node.get(field).items().map(|item| item.at(path)) {
                if let Some(name) = reference.get("name").str() {
                    let entries = reference.get("key").str().into_iter().collect();
                    add(store(kind, name), reference, Access::Environment, !is_optional(reference), entries);
                }
            }
        }
        for setting in &container.settings {
            let name = setting.name.to_lowercase();
            if name.contains("secret") && !name.contains("namespace") {
                for value in setting.value.split(',').filter(|value| !value.is_empty() && !value.starts_with('/')) {
                    let secret = Store::secret(&Ref::parse(value, self.object.namespace));
                    add(secret, setting.node, Access::Name, false, Vec::new());
                }
            }
        }
        uses
    }
}

impl<'a> Volume<'a> {
    fn new(node: Node<'a>, store: &impl Fn(StoreKind, &str) -> Store) -> Option<Self> {
        let holders = std::iter::once(node).chain(node.at(&["projected", "sources"]).items());
        let sources = holders.flat_map(|holder| VOLUME_FIELDS.map(|(field, kind)| (holder.get(field), kind)));
        let sources = sources.filter_map(|(source, kind)| {
            let name_node =
                ["secretName", "name"].map(|field| source.get(field)).into_iter().find(|name| !name.is_null())?;
            let item = |item: Node<'a>| Some((item.get("key").str()?, item.get("path").str()?));
            let items: Vec<_> = source.get("items").items().filter_map(item).collect();
            Some(VolumeSource {
                store: store(kind, name_node.str()?),
                name_node,
                is_optional: is_optional(source),
                entries_by_file: items.iter().rev().map(|&(entry, file)| (file, entry)).collect(),
                items,
            })
        });
        Some(Self { node, name: node.get("name").str()?, sources: sources.collect() })
    }

    pub fn is_own(&self) -> bool {
        self.name.starts_with(OWN_VOLUME)
    }

    pub fn is_scratch_space(&self) -> bool {
        self.node.entries().all(|(field, _)| matches!(field, "name" | "emptyDir"))
    }
}

impl<'a> VolumeSource<'a> {
    /// The entry that a path within the volume would show.
    pub fn entry_at<'f>(&'f self, file: &'f str) -> Option<&'f str> {
        if self.items.is_empty() {
            Some(file).filter(|file| !file.is_empty() && !file.contains('/'))
        } else {
            self.entries_by_file.get(file).copied()
        }
    }
}

fn is_optional(reference: Node) -> bool {
    reference.get("optional").bool() == Some(true)
}
