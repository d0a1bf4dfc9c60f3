//! How a container reads each Secret that it mounts.

use std::borrow::Borrow;
use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::files::{FileRole, ServingPaths, is_for_webhook, is_named_for_tls, is_only_for_tls};
use crate::finding::{Named, Reason};
use crate::kube::{Container, Mount, Ref, Setting, VolumeSource, Workload};
use crate::yaml::Node;

/// How likely it is that a mounted Secret holds the serving certificate, least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    /// The mount's names, or the container's flags, say that the Secret is for something else.
    Other,
    Unknown,
    NamedForWebhook,
    /// The Secret is mounted where the program loads its serving certificate.
    Serving,
}

/// One Secret in one container.
pub struct Mounted<'a> {
    pub secret: Ref,
    /// The field that names the Secret.
    pub node: Node<'a>,
    pub is_required: bool,
    /// The entries that `items`, `subPath` or a flag names.
    pub reads: BTreeMap<String, Read<'a>>,
    /// The entries at the paths from which the program loads its serving certificate and key.
    pub opens: BTreeMap<FileRole, String>,
    /// Whether the container is given only a directory, so that `opens` assumes the default file names.
    pub guesses_file_names: bool,
    /// Whether the whole Secret is mounted, without `items` or `subPath`.
    pub sees_all: bool,
    pub purpose: Purpose,
    is_named_for_tls: bool,
    is_named_for_a_ca: bool,
    /// The volumes whose `items` are in `reads`.
    listed_by: BTreeSet<Node<'a>>,
}

/// How a container reads one entry of a Secret.
pub struct Read<'a> {
    /// The flag or volume that names the entry.
    pub node: Node<'a>,
    pub roles: BTreeSet<FileRole>,
}

/// The paths that a container's flags and variables give.
struct ConfiguredPaths<'s, 'a> {
    serving: ServingPaths<'s, 'a>,
    /// Each path with its setting and that setting's position, sorted by path.
    paths: Vec<(String, usize, &'s Setting<'a>)>,
}

impl<'s, 'a> ConfiguredPaths<'s, 'a> {
    fn of(container: &'s Container<'a>) -> Self {
        let serving = ServingPaths::of(container);
        let path = |setting: &Setting| {
            let files = [(serving.certificate, FileRole::Certificate), (serving.key, FileRole::Key)];
            let file = files.into_iter().find(|(own, _)| own.is_some_and(|own| std::ptr::eq(own, setting)));
            file.map_or_else(|| setting.value.clone(), |(_, role)| serving.path(role))
        };
        let settings = container.settings.iter().enumerate();
        let mut paths: Vec<_> = settings.map(|(position, setting)| (path(setting), position, setting)).collect();
        paths.sort_by(|(one, ..), (other, ..)| one.cmp(other));
        Self { serving, paths }
    }

    /// The paths that lie within a mount, in the order of the container's settings.
    fn within(&self, mount: &Mount) -> impl Iterator<Item = (&str, &'s Setting<'a>)> {
        let from = &self.paths[self.paths.partition_point(|(path, ..)| path.as_str() < mount.path)..];
        let near = from.iter().take_while(|(path, ..)| path.starts_with(mount.path));
        let mut found: Vec<_> = near.filter(|(path, ..)| mount.holds(path)).collect();
        found.sort_by_key(|(_, position, _)| position);
        found.into_iter().map(|(path, _, setting)| (path.as_str(), *setting))
    }
}

impl<'a> Mounted<'a> {
    pub fn all(workload: &Workload<'a>, container: &Container<'a>) -> Vec<Self> {
        let configured = LazyCell::new(|| ConfiguredPaths::of(container));
        let (mut all, mut positions) = (Vec::new(), HashMap::new());
        for mount in &container.mounts {
            let sources = workload.volume(mount).map_or(&[][..], |volume| &volume.sources);
            for source in sources.iter().filter(|source| source.store.is_secret()) {
                let index = *positions.entry(&source.store.name).or_insert_with(|| {
                    all.push(Self::new(source));
                    all.len() - 1
                });
                all[index].add(&configured, mount, source, sources.len() == 1);
            }
        }
        all
    }

    /// Of the containers that mount a Secret, the one likeliest to serve it.
    pub fn likeliest<M: Borrow<Self>>(all: impl IntoIterator<Item = M>, secret: &Ref) -> Option<M> {
        all.into_iter().filter(|one| one.borrow().secret == *secret).max_by_key(|one| one.borrow().purpose)
    }

    fn new(source: &VolumeSource<'a>) -> Self {
        Self {
            secret: source.store.name.clone(),
            node: source.name_node,
            is_required: false,
            reads: BTreeMap::new(),
            opens: BTreeMap::new(),
            guesses_file_names: false,
            sees_all: false,
            purpose: Purpose::Other,
            is_named_for_tls: false,
            is_named_for_a_ca: false,
            listed_by: BTreeSet::new(),
        }
    }

    fn add(
        &mut self,
        configured: &ConfiguredPaths<'_, 'a>,
        mount: &Mount<'a>,
        source: &VolumeSource<'a>,
        is_only_source: bool,
    ) {
        let paths = &configured.serving;
        let entry_at = |path: &str| {
            let below = path.strip_prefix(mount.path).filter(|_| mount.holds(path))?;
            let file = format!("{}{below}", mount.sub_path.unwrap_or_default());
            source.entry_at(file.trim_matches('/')).map(String::from)
        };
        let mut named = Vec::new();
        // In a projection, a file that is not listed may come from any of the sources.
        if is_only_source || !source.items.is_empty() {
            let opened = |role| Some((role, entry_at(&paths.path(role))?));
            self.opens.extend([FileRole::Certificate, FileRole::Key].into_iter().filter_map(opened));
            self.guesses_file_names = !paths.is_empty() && (paths.certificate.is_none() || paths.key.is_none());
            for (path, setting) in configured.within(mount) {
                if let Some(entry) = entry_at(path) {
                    self.read(&entry, setting.node, FileRole::of(&setting.name).or(FileRole::of(&entry)));
                    named.push(setting.name.as_str());
                } else if setting.value.trim_end_matches('/') == mount.path {
                    named.push(setting.name.as_str());
                }
            }
        }
        let is_new = self.listed_by.insert(source.name_node);
        let listed = source.items.iter().copied().take_while(|_| is_new);
        for (entry, file) in
            listed.chain(mount.sub_path.filter(|_| source.items.is_empty()).map(|entry| (entry, mount.path)))
        {
            if !self.reads.contains_key(entry) {
                let file_name = file.rsplit('/').next().unwrap_or(file);
                self.read(entry, source.name_node, FileRole::of(entry).or(FileRole::of(file_name)));
            }
        }

        named.extend([mount.path, mount.volume, source.store.name.name.as_str()]);
        let purpose = match named.iter().find_map(|name| is_for_webhook(name)) {
            _ if entry_at(&paths.path(FileRole::Certificate)).is_some() => Purpose::Serving,
            Some(true) => Purpose::NamedForWebhook,
            None if paths.certificate.is_none() => Purpose::Unknown,
            _ => Purpose::Other,
        };
        self.purpose = self.purpose.max(purpose);
        self.is_required |= !source.is_optional;
        self.sees_all |= source.items.is_empty() && mount.sub_path.is_none();
        self.is_named_for_tls |= named.iter().any(|name| is_named_for_tls(name));
        self.is_named_for_a_ca |= named.iter().any(|name| FileRole::of(name) == Some(FileRole::Authority));
    }

    fn read(&mut self, entry: &str, node: Node<'a>, role: Option<FileRole>) {
        self.reads.entry(entry.into()).or_insert(Read { node, roles: BTreeSet::new() }).roles.extend(role);
    }

    /// The entry that is read in this role.
    pub fn entry(&self, role: FileRole) -> Option<&str> {
        self.reads.iter().find(|(_, read)| read.roles.contains(&role)).map(|(entry, _)| entry.as_str())
    }

    pub fn holds_the_webhooks_ca(&self) -> bool {
        self.is_named_for_a_ca && self.purpose == Purpose::NamedForWebhook
    }

    /// Whether the container expects a certificate and its key here.
    pub fn looks_like_tls(&self) -> bool {
        let reads_a_pair = self.entry(FileRole::Certificate).is_some() && self.entry(FileRole::Key).is_some();
        let is_named_so = self.is_named_for_tls && !self.is_named_for_a_ca;
        reads_a_pair || self.sees_all && (self.purpose == Purpose::Serving || is_named_so)
    }
}

/// Why a Secret that certwire mounts in a container may not be what it serves, or may hide what it needs.
pub fn reason_not_to_mount(workload: &Workload, container: &Container) -> Option<Reason> {
    let (paths, object) = (ServingPaths::of(container), workload.object);
    if let Some(setting) = paths.unclear {
        return Some(Reason::PathUnclear { setting: Named::of(&setting.name), workload: Named::of(object) });
    }
    let certificate = paths.path(FileRole::Certificate);
    // A CSI driver, a hostPath, a PersistentVolumeClaim or another container may supply a certificate.
    let may_supply = |mount: &&Mount| {
        let volume = workload.volume(mount);
        let is_likely = is_only_for_tls(mount.path) && FileRole::of(mount.path) != Some(FileRole::Authority);
        let is_where_it_looks = match paths.is_empty() {
            true => is_likely && volume.is_none_or(|volume| volume.sources.is_empty()),
            false => mount.holds(&certificate),
        };
        let is_shared = workload.mounts_of(mount.volume).nth(1).is_some();
        is_where_it_looks && volume.is_none_or(|volume| !volume.is_own() && (is_shared || !volume.is_scratch_space()))
    };
    let mount = container.mounts.iter().find(may_supply)?;
    Some(Reason::VolumeMaySupply { volume: Named::of(mount.volume), workload: Named::of(object) })
}
