//! The objects of a stream, found by kind and name.

use std::collections::{BTreeSet, HashMap};

use super::{Kind, Object, Ref, namespace};
use crate::finding::{Code, Finding, Place, Result};
use crate::parallel;
use crate::yaml::{self, Node, Stream};

/// From this many objects on, a pass over them is worth threads. Dumps have them, and charts do not.
const MANY_OBJECTS: usize = 2000;

/// Parses manifests. CRD schemas are most of the bytes, and nothing reads them.
pub fn parse<'t>(text: &'t str, file: Option<&'t str>) -> Result<Stream<'t>> {
    Ok(Stream::parse(text, file, &["openAPIV3Schema"])?)
}

impl From<yaml::Error> for Box<Finding> {
    fn from(error: yaml::Error) -> Self {
        let message = format!("the YAML is broken at line {}, column {}: {}", error.line, error.column, error.message);
        let place = Place { file: error.file, line: Some(error.line), ..Place::default() };
        Box::new(Code::BadInput.says(message).at(place).fix("correct that line, or the template that made it"))
    }
}

/// The objects in these documents, with lists unwrapped.
pub fn read<'a>(roots: impl IntoIterator<Item = Node<'a>>) -> Result<Vec<Object<'a>>> {
    let mut objects = Vec::new();
    collect(roots.into_iter().collect(), &mut objects)?;
    Ok(objects)
}

fn collect<'a>(nodes: Vec<Node<'a>>, objects: &mut Vec<Object<'a>>) -> Result<()> {
    objects.reserve(nodes.len());
    for (node, object) in parallel::map(nodes.len() >= MANY_OBJECTS, nodes, |node| (node, Object::new(node))) {
        match object {
            Some(list) if list.kind_name.ends_with("List") && node.get("items").exists() => {
                collect(node.get("items").items().collect(), objects)?;
            }
            Some(object) => objects.push(object),
            None if holds_nothing(node) => {}
            None => {
                let missing = if node.get("kind").is_null() { "kind" } else { "apiVersion" };
                let place = Place { file: node.file().map(Into::into), line: Some(node.line()), ..Place::default() };
                let finding =
                    Code::BadInput.says(format!("this document is not a Kubernetes manifest: it has no `{missing}`"));
                return finding
                    .at(place)
                    .fix("check that the command before certwire succeeded and printed manifests")
                    .fail();
            }
        }
    }
    Ok(())
}

/// Null, `{}`, or the lines that Helm prints before a chart from an OCI registry.
fn holds_nothing(node: Node) -> bool {
    node.is_null() || node.is_map() && node.entries().all(|(key, _)| matches!(key, "Pulled" | "Digest"))
}

/// The objects that will be applied, indexed by kind and name.
pub struct Objects<'a> {
    all: Vec<Object<'a>>,
    /// The install's namespace, or the candidates for it if it is unclear.
    pub namespace: Result<&'a str, Vec<&'a str>>,
    /// The last object of the stream, applied or not.
    pub last: Option<Node<'a>>,
    by_name: HashMap<(Kind, Ref), Vec<usize>>,
    by_former_name: HashMap<(Kind, Ref), Vec<usize>>,
}

impl<'a> Objects<'a> {
    /// Indexes what will be applied, and what certwire replaced in an earlier pass.
    pub fn new(mut all: Vec<Object<'a>>, namespace: Option<&'a str>) -> Self {
        let last = all.last().map(|object| object.node);
        all.retain(|object| !object.is_marked(Object::LOCAL_CONFIG) || object.is_marked(Object::REPLACED));
        let namespace = namespace.map_or_else(|| namespace::infer(&all, all.len() >= MANY_OBJECTS), Ok);
        let default = namespace.clone().unwrap_or_default();
        let mut by_name: HashMap<_, Vec<_>> = HashMap::with_capacity(all.len());
        let mut by_former_name: HashMap<_, Vec<_>> = HashMap::new();
        for (index, object) in all.iter_mut().enumerate() {
            if object.namespace.is_empty() && !object.kind.is_cluster_wide() {
                object.namespace = default;
            }
            if object.kind != Kind::Other {
                by_name.entry((object.kind, object.reference())).or_default().push(index);
                for name in former_names(object) {
                    by_former_name.entry((object.kind, name)).or_default().push(index);
                }
            }
        }
        Self { all, namespace, last, by_name, by_former_name }
    }

    /// The namespace of objects that name none; empty while it is unclear.
    pub fn default_namespace(&self) -> &'a str {
        self.namespace.as_ref().map_or("", |namespace| namespace)
    }

    pub fn are_many(&self) -> bool {
        self.all.len() >= MANY_OBJECTS
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Object<'a>> + Clone {
        self.all.iter().copied()
    }

    pub fn of(&self, kind: Kind) -> impl Iterator<Item = Object<'a>> + Clone {
        self.iter().filter(move |object| object.kind == kind)
    }

    /// Every definition of one name, in the order in which they are applied.
    pub fn definitions(&self, kind: Kind, name: &Ref) -> impl Iterator<Item = Object<'a>> + use<'a, '_> {
        let key = (kind, name.clone());
        let former = || self.by_former_name.get(&key).filter(|indexes| indexes.len() == 1);
        let indexes = self.by_name.get(&key).or_else(former).map(Vec::as_slice).unwrap_or_default();
        indexes.iter().map(|&index| self.all[index])
    }

    pub fn find(&self, kind: Kind, name: &Ref) -> Option<Object<'a>> {
        self.definitions(kind, name).last()
    }

    /// The object that a reference means. kustomize updates references to renamed objects only after functions run.
    pub fn resolve(&self, kind: Kind, namespace: &str, name: &str) -> Ref {
        let written = Ref::new(if kind.is_cluster_wide() { "" } else { namespace }, name);
        if self.by_former_name.is_empty() {
            return written;
        }
        self.find(kind, &written).map_or(written, |object| object.reference())
    }

    /// Like `resolve`, for a reference inside `referrer`. Overlays of one kustomize base share their former names,
    /// so the candidate with the referrer's prefixes, suffixes and namespace wins.
    pub fn resolve_in(&self, referrer: &Object, kind: Kind, namespace: &str, name: &str) -> Ref {
        let key = (kind, Ref::new(if kind.is_cluster_wide() { "" } else { namespace }, name));
        let Some(former) = self.by_former_name.get(&key) else { return key.1 };
        let nearness = |object: &Object| {
            let shares = |list| object.annotation(list).str() == referrer.annotation(list).str();
            (AFFIXES.into_iter().filter(|list| shares(list)).count(), object.namespace == referrer.namespace)
        };
        let candidates = self.by_name.get(&key).into_iter().flatten().chain(former).map(|&index| &self.all[index]);
        let best = candidates.clone().map(nearness).max();
        let mut nearest: BTreeSet<_> =
            candidates.filter(|it| Some(nearness(it)) == best).map(Object::reference).collect();
        nearest.pop_first().filter(|_| nearest.is_empty()).unwrap_or(key.1)
    }
}

/// Where kustomize lists what it has added to a name.
const AFFIXES: [&str; 2] = ["internal.config.kubernetes.io/prefixes", "internal.config.kubernetes.io/suffixes"];

/// kustomize shows functions new object names but old references, and repairs the references afterwards.
fn former_names(object: &Object) -> BTreeSet<Ref> {
    let Some(_) = object.former_names().next() else { return BTreeSet::new() };
    let former = object.annotation("internal.config.kubernetes.io/previousNamespaces").str();
    let former = former.filter(|_| !object.kind.is_cluster_wide()).into_iter().flat_map(|list| list.split(','));
    let namespaces: Vec<_> = former.chain([object.namespace]).collect();
    let names = object.former_names().chain([object.name]);
    names.flat_map(|name| namespaces.iter().map(move |namespace| Ref::new(namespace, name))).collect()
}
