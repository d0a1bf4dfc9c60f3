//! The objects on which TLS depends, and what Helm makes of them on its way from one revision to another.

use std::collections::HashMap;

use crate::finding::{ObjectName, Result};
use crate::kube::{self, Endpoint, Kind, Object, Objects, Ref, Store, Workload};
use crate::survey::Survey;
use crate::yaml::{Edits, Node, Stream};

/// One revision of a release.
pub struct Manifests<'m> {
    stream: &'m Stream<'m>,
    survey: Survey<'m>,
}

/// What a cluster holds, or would hold.
#[derive(Clone)]
pub struct State {
    documents: String,
    namespace: String,
}

/// The same in every version of an API.
type Identity<'a> = (&'a str, &'a str, Ref);

impl<'m> Manifests<'m> {
    pub fn new(stream: &'m Stream<'m>, namespace: &'m str) -> Result<Self> {
        Ok(Self { stream, survey: Survey::new(kube::read(stream.roots())?, Some(namespace)) })
    }

    /// A Secret that is a hook is not among the manifests, and then only the bundles tell.
    pub fn has_certwires_tls(&self) -> bool {
        let mut certificates = self.survey.inventory.values.iter().flat_map(|field| &field.certificates);
        certificates.any(|certificate| certificate.mark().is_some())
    }

    /// What has to be read of a cluster to judge a rollback from or to this revision.
    pub fn names(&self) -> impl Iterator<Item = ObjectName> {
        let Survey { objects, workloads, .. } = &self.survey;
        let used = workloads.iter().filter(|workload| workload.is_long_running()).flat_map(|workload| &workload.uses);
        let own = objects.iter().filter(|object| bears_on_tls(object, objects)).map(|object| object.full_name());
        own.chain(used.map(|used| used.store.clone().into_name()))
    }

    /// The workloads that certwire restarts, or whose Secrets it writes.
    pub fn workloads(&self) -> Vec<ObjectName> {
        let Survey { objects, workloads, .. } = &self.survey;
        let is_marked = |node: Node| node.at(&["metadata", "annotations", Object::HASH]).exists();
        let is_written =
            |store: &Store| objects.find(store.kind.kind(), &store.name).is_some_and(|it| is_marked(it.node));
        let ours =
            workloads.iter().filter(|it| is_marked(it.template) || it.uses.iter().any(|used| is_written(&used.store)));
        ours.filter(|workload| workload.is_long_running()).map(|workload| workload.object.full_name()).collect()
    }

    /// Helm neither patches nor deletes hooks.
    fn released(&self) -> HashMap<Identity<'m>, Object<'m>> {
        by_identity(self.survey.objects.iter().filter(|object| !object.is_helm_hook()))
    }
}

impl State {
    pub fn of(dump: &Stream, namespace: &str) -> Result<Self> {
        Ok(Self::holding(kube::read(dump.roots())?, namespace))
    }

    /// The last definition of an object counts.
    fn holding(objects: Vec<Object>, namespace: &str) -> Self {
        let objects = Objects::new(objects, Some(namespace));
        let last = by_identity(objects.iter());
        let kept = objects.iter().filter(|it| last.get(&identity(it)) == Some(it) && bears_on_tls(it, &objects));
        let documents = kept.map(|object| format!("---\n{}\n", object.node.to_json())).collect();
        Self { documents, namespace: namespace.into() }
    }

    pub(super) fn parse(&self) -> Result<Stream<'_>> {
        kube::parse(&self.documents, None)
    }

    pub(super) fn survey<'a>(&'a self, parsed: &'a Stream) -> Result<Survey<'a>> {
        Ok(Survey::new(kube::read(parsed.roots())?, Some(&self.namespace)))
    }

    fn objects<'a>(&'a self, parsed: &'a Stream) -> Result<Objects<'a>> {
        Ok(Objects::new(kube::read(parsed.roots())?, Some(&self.namespace)))
    }

    /// Helm's three-way patch and server-side apply agree: what `to` sets is written, what only `from` sets is
    /// removed, and what neither sets stays.
    pub(super) fn after(&self, from: &Manifests, to: &Manifests) -> Result<Self> {
        let parsed = self.parse()?;
        let (objects, released) = (self.objects(&parsed)?, from.released());
        let running = by_identity(objects.iter());
        let mut edits = Edits::default();
        for (identity, wanted) in to.released() {
            if let Some(running) = running.get(&identity) {
                keep_what_others_set(*running, released.get(&identity).copied(), wanted, &mut edits);
            }
        }
        let written = to.stream.edited(&edits)?;
        let is_kept = |object: &Object| object.annotation(Object::RESOURCE_POLICY).str() == Some("keep");
        let staying = objects.iter().filter(|object| is_kept(object) || !released.contains_key(&identity(object)));
        Ok(Self::holding(staying.chain(kube::read(written.roots())?).collect(), &self.namespace))
    }

    /// What `--cleanup-on-fail` leaves. It heeds no resource policy, and leaves hooks.
    pub(super) fn only_those_in(&self, earlier: &Self) -> Result<Self> {
        let (parsed, parsed_earlier) = (self.parse()?, earlier.parse()?);
        let existed = by_identity(earlier.objects(&parsed_earlier)?.iter());
        let objects = self.objects(&parsed)?;
        let left = objects.iter().filter(|object| object.is_helm_hook() || existed.contains_key(&identity(object)));
        Ok(Self::holding(left.collect(), &self.namespace))
    }
}

/// Copies into `wanted` the bundles, entries and resource policy that a controller or a person has set.
fn keep_what_others_set<'a>(running: Object, released: Option<Object>, wanted: Object<'a>, edits: &mut Edits<'a>) {
    let (running_bundles, released_bundles) = (bundles(running), released.map(bundles).unwrap_or_default());
    for endpoint in Endpoint::all_of(wanted).filter(|endpoint| endpoint.bundle().is_null()) {
        let name = endpoint.entry_name();
        if let Some(bundle) = running_bundles.get(&name).filter(|_| !released_bundles.contains_key(&name)) {
            edits.set(endpoint.config, &["caBundle"], bundle.to_json());
        }
    }
    let revisions = || released.iter().chain([&wanted]);
    let fields = Store::of(&running).map(|store| store.kind.fields().map(|(field, _)| field));
    for field in fields.into_iter().flatten() {
        for (name, value) in running.node.get(field).entries() {
            let is_set = |object: &Object| fields.iter().flatten().any(|field| object.node.at(&[field, name]).exists());
            if !revisions().any(is_set) {
                edits.set(wanted.node, &[field, name], value.to_json());
            }
        }
    }
    let policy = running.annotation(Object::RESOURCE_POLICY);
    if policy.exists() && !revisions().any(|object| object.annotation(Object::RESOURCE_POLICY).exists()) {
        edits.set(wanted.node, &["metadata", "annotations", Object::RESOURCE_POLICY], policy.to_json());
    }
}

fn bundles<'a>(object: Object<'a>) -> HashMap<Option<&'a str>, Node<'a>> {
    let set = Endpoint::all_of(object).filter(|endpoint| !endpoint.bundle().is_null());
    set.map(|endpoint| (endpoint.entry_name(), endpoint.bundle())).collect()
}

fn bears_on_tls<'a>(object: &Object<'a>, objects: &Objects<'a>) -> bool {
    matches!(object.kind, Kind::Secret | Kind::ConfigMap | Kind::Service | Kind::Certificate)
        || Endpoint::all_of(*object).next().is_some()
        || Workload::new(*object, objects).is_some_and(|workload| workload.is_long_running())
}

fn identity<'a>(object: &Object<'a>) -> Identity<'a> {
    (object.group(), object.kind_name, object.reference())
}

fn by_identity<'a>(objects: impl Iterator<Item = Object<'a>>) -> HashMap<Identity<'a>, Object<'a>> {
    objects.map(|object| (identity(&object), object)).collect()
}
