//! Anything with a pod template, and the Secrets and ConfigMaps that its pods use.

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
/// The ways in which a volume or a projection does.
const VOLUME_FIELDS: [(&str, StoreKind); 2] = [("secret", StoreKind::Secret), ("configMap", StoreKind::ConfigMap)];

pub struct Workload<'a> {
    pub object: Object<'a>,
    /// Has `metadata` and `spec`.
    pub template: Node<'a>,
    pub account: Ref,
    pub containers: Vec<Container<'a>>,
    pub volumes: Vec<Volume<'a>>,
    pub uses: Vec<Use<'a>>,
}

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
}

/// One way in which a container gets at a store.
pub struct Use<'a> {
    pub store: Store,
    pub container: usize,
    pub node: Node<'a>,
    pub way: Way<'a>,
    /// Whether the pod waits for the store.
    pub is_required: bool,
    /// Empty for all of them.
    pub entries: Vec<&'a str>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way<'a> {
    /// On this path.
    Mount(&'a str),
    Environment,
    /// A flag or variable names the Secret, and the program reads it through the API.
    Name,
}

impl Use<'_> {
    pub fn is_mount(&self) -> bool {
        matches!(self.way, Way::Mount(_))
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
        let mut workload = Self {
            object,
            template,
            account: objects.resolve_in(&object, Kind::ServiceAccount, object.namespace, account),
            containers: containers.collect(),
            volumes: spec.get("volumes").items().filter_map(|node| Volume::new(node, &store)).collect(),
            uses: Vec::new(),
        };
        workload.uses = (0..workload.containers.len()).flat_map(|index| workload.uses_of(index, &store)).collect();
        Some(workload)
    }

    pub fn labels(&self) -> Node<'a> {
        self.template.at(&["metadata", "labels"])
    }

    /// Whether its pods stay up, unlike those of Jobs and tests.
    pub fn is_long_running(&self) -> bool {
        let is_batch = matches!(self.object.kind, Kind::Job | Kind::CronJob);
        let ends = self.template.at(&["spec", "restartPolicy"]).str().is_some_and(|policy| policy != "Always");
        !is_batch && !ends && !self.object.hooks().any(|hook| hook.starts_with("test"))
    }

    pub fn volume(&self, mount: &Mount) -> Option<&Volume<'a>> {
        self.volumes.iter().find(|volume| volume.name == mount.volume)
    }

    /// Whether certwire gave it a volume for this Secret in an earlier pass.
    pub fn has_own_volume(&self, secret: &Ref) -> bool {
        self.volumes
            .iter()
            .any(|volume| volume.is_own() && volume.sources.iter().any(|source| source.store.name == *secret))
    }

    /// Every mount of a volume, in any container.
    pub fn mounts_of(&self, volume: &str) -> impl Iterator<Item = &Mount<'a>> {
        self.containers.iter().flat_map(|container| &container.mounts).filter(move |mount| mount.volume == volume)
    }

    pub fn uses(&self, store: &Store) -> impl Iterator<Item = &Use<'a>> {
        self.uses.iter().filter(move |used| used.store == *store)
    }

    pub fn requires(&self, store: &Store) -> bool {
        self.uses(store).any(|used| used.is_required)
    }

    fn uses_of(&self, index: usize, store: &impl Fn(StoreKind, &str) -> Store) -> Vec<Use<'a>> {
        let container = &self.containers[index];
        let mut uses = Vec::new();
        let mut add = |store, node, way, is_required, entries| {
            uses.push(Use { store, container: index, node, way, is_required, entries });
        };
        for mount in &container.mounts {
            for source in self.volume(mount).iter().flat_map(|volume| &volume.sources) {
                let listed = source.items.iter().map(|(entry, _)| *entry);
                let entries = listed.chain(mount.sub_path.filter(|_| source.items.is_empty())).collect();
                add(source.store.clone(), source.name_node, Way::Mount(mount.path), !source.is_optional, entries);
            }
        }
        for (field, path, kind) in ENV_PATHS {
            for reference in container.node.get(field).items().map(|item| item.at(path)) {
                if let Some(name) = reference.get("name").str() {
                    let entries = reference.get("key").str().into_iter().collect();
                    add(store(kind, name), reference, Way::Environment, !is_optional(reference), entries);
                }
            }
        }
        for setting in &container.settings {
            let name = setting.name.to_lowercase();
            if name.contains("secret") && !name.contains("namespace") {
                for value in setting.value.split(',').filter(|value| !value.is_empty() && !value.starts_with('/')) {
                    let secret = Store::secret(&Ref::parse(value, self.object.namespace));
                    add(secret, setting.node, Way::Name, false, Vec::new());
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
            Some(VolumeSource {
                store: store(kind, name_node.str()?),
                name_node,
                is_optional: is_optional(source),
                items: source.get("items").items().filter_map(item).collect(),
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

fn is_optional(reference: Node) -> bool {
    reference.get("optional").bool() == Some(true)
}
