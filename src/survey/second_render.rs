//! A second render of the same source. What differs between the two is random; what is equal was given.

use std::collections::{HashMap, HashSet};

use super::parts::text_of;
use super::{Inventory, PemField};
use crate::kube::{Kind, Object, Objects, Ref, Store};
use crate::pki::Certificate;
use crate::yaml::Node;

/// Kind, name, and whether it is a hook: a hook may replace an object of its own name.
type Key<'a> = (&'a str, Ref, bool);

fn key<'a>(object: &Object<'a>) -> Key<'a> {
    (object.kind_name, object.reference(), object.is_helm_hook())
}

/// Reports each scalar of `one` that `other` has with another text.
fn compare<'a>(one: Node<'a>, other: Node<'a>, report: &mut impl FnMut(Node<'a>)) {
    if let Some((text, other_text)) = one.str().zip(other.str()) {
        // Helm 4 adds a line break to some block strings on their way to a post-renderer.
        if text.trim_end_matches('\n') != other_text.trim_end_matches('\n') {
            report(one);
        }
    } else if one.is_map() {
        let others: HashMap<_, _> = other.entries().collect();
        let pairs = one.entries().filter_map(|(key, field)| Some((field, *others.get(key)?)));
        pairs.for_each(|(field, twin)| compare(field, twin, report));
    } else {
        one.items().zip(other.items()).for_each(|(item, twin)| compare(item, twin, report));
    }
}

pub struct SecondRender<'a> {
    objects: HashMap<Key<'a>, Object<'a>>,
    inventory: Inventory<'a>,
    certificates: HashSet<Certificate>,
    /// Whether it is known to hold every hook.
    pub is_whole: bool,
    /// The hooks that the first render lacks.
    pub hidden_hooks: Vec<Object<'a>>,
    /// The other CRDs that it lacks: a chart's `crds/`.
    pub hidden_crds: Vec<Object<'a>>,
    hidden: HashSet<Object<'a>>,
}

impl<'a> SecondRender<'a> {
    pub fn new(objects: Vec<Object<'a>>, first: &Objects<'a>, is_whole: bool) -> Self {
        let objects = Objects::new(objects, Some(first.default_namespace()));
        let is_whole = is_whole || objects.iter().any(|object| object.is_helm_hook());
        // Helm hides all hooks or none. Their names may be random, so they are not compared.
        let lacks_hooks = !first.iter().any(|object| object.is_helm_hook());
        let hidden_hooks: Vec<_> = objects.iter().filter(|object| lacks_hooks && object.is_helm_hook()).collect();
        let is_hidden =
            |crd: &Object| is_whole && !crd.is_helm_hook() && first.find(crd.kind, &crd.reference()).is_none();
        let hidden_crds: Vec<_> = objects.of(Kind::CustomResourceDefinition).filter(is_hidden).collect();
        let inventory = Inventory::new(&objects);
        Self {
            objects: objects.iter().map(|object| (key(&object), object)).collect(),
            certificates: inventory.values.iter().flat_map(|value| value.certificates.clone()).collect(),
            inventory,
            is_whole,
            hidden: hidden_hooks.iter().chain(&hidden_crds).copied().collect(),
            hidden_hooks,
            hidden_crds,
        }
    }

    pub fn has(&self, object: &Object<'a>) -> bool {
        self.objects.contains_key(&key(object))
    }

    pub fn hides(&self, object: &Object<'a>) -> bool {
        self.hidden.contains(object)
    }

    /// What this render has where the first has a certificate.
    pub fn counterpart_of(&self, certificate: &Certificate, places: &[&PemField<'a>]) -> Option<&Certificate> {
        places.iter().find_map(|value| {
            let index = value.certificates.iter().position(|held| held == certificate)?;
            self.inventory.at(self.counterpart(&value.object, value.node)?)?.certificates.get(index)
        })
    }

    /// Whether a field of the first render has another value here. `None` if this render lacks the field.
    pub fn differs(&self, object: &Object<'a>, field: Node<'a>) -> Option<bool> {
        Some(self.counterpart(object, field)?.str() != field.str())
    }

    /// The fields of the first render that have another value here. A field that only one render has is no sign of
    /// chance: hosts add annotations of their own.
    pub fn changes(&self, first: &Objects<'a>) -> Vec<(Object<'a>, Node<'a>)> {
        // Of two definitions, the last is applied.
        let applied: HashMap<_, _> = first.iter().map(|object| (key(&object), object)).collect();
        let unmatched = self.objects.keys().filter(|key| !key.2 && !applied.contains_key(*key));
        let kinds_with_new_names: HashSet<_> = unmatched.map(|(kind, ..)| *kind).collect();
        let mut changes = Vec::new();
        for object in first.iter().filter(|object| applied.get(&key(object)) == Some(object)) {
            let mut add = |field| changes.push((object, field));
            match self.objects.get(&key(&object)) {
                Some(twin) => compare(object.node, twin.node, &mut add),
                None if kinds_with_new_names.contains(object.kind_name) => add(object.node.at(&["metadata", "name"])),
                None => {}
            }
        }
        changes
    }

    /// Whether a certificate of the first render, which stands in these places, was made for that render alone.
    /// `None` if this render has no certificate in any of them.
    pub fn is_generated(&self, certificate: &Certificate, places: &[&PemField<'a>]) -> Option<bool> {
        if self.certificates.contains(certificate) {
            return Some(false);
        }
        let mut counterparts = places.iter().filter_map(|value| self.counterpart(&value.object, value.node));
        counterparts.any(|node| self.inventory.at(node).is_some()).then_some(true)
    }

    pub fn has_key_of(&self, certificate: &Certificate) -> bool {
        self.inventory.has_key_of(certificate)
    }

    pub fn entry_differs(&self, store: &Store, name: &str, bytes: &[u8]) -> bool {
        self.inventory.entry(store, name).is_none_or(|entry| *entry.bytes != *bytes)
    }

    /// Whether an entry differs in more than its certificates and keys.
    pub fn text_differs(&self, store: &Store, name: &str, value: &PemField) -> bool {
        self.inventory.value(store, name).is_none_or(|other| text_of(&other.parts) != text_of(&value.parts))
    }

    fn counterpart(&self, object: &Object<'a>, node: Node<'a>) -> Option<Node<'a>> {
        if node == object.node {
            return Some(self.objects.get(&key(object))?.node);
        }
        let parent = self.counterpart(object, Some(node.parent()).filter(|parent| parent.exists())?)?;
        match node.key() {
            Some(key) => Some(parent.get(key)).filter(|field| field.exists()),
            None => parent.items().nth(node.parent().items().position(|item| item == node)?),
        }
    }
}
