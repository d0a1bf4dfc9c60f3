//! A second render of the same source. What differs between the two is random; what is equal was given.

use std::collections::{HashMap, HashSet};

use super::parts::text_of;
use super::{Inventory, PemField};
use crate::kube::{Object, Objects, Ref, Store};
use crate::pki::Certificate;
use crate::yaml::Node;

pub struct SecondRender<'a> {
    objects: HashMap<(&'a str, Ref), Object<'a>>,
    inventory: Inventory<'a>,
    certificates: HashSet<Certificate>,
}

impl<'a> SecondRender<'a> {
    pub fn new(objects: Vec<Object<'a>>, namespace: &'a str) -> Self {
        let objects = Objects::new(objects, Some(namespace));
        let inventory = Inventory::new(&objects);
        Self {
            objects: objects.iter().map(|object| ((object.kind_name, object.reference()), object)).collect(),
            certificates: inventory.values.iter().flat_map(|value| value.certificates.clone()).collect(),
            inventory,
        }
    }

    pub fn has(&self, object: &Object<'a>) -> bool {
        self.objects.contains_key(&(object.kind_name, object.reference()))
    }

    /// Whether a field of the first render has another value here. `None` if this render lacks the field.
    pub fn differs(&self, object: &Object<'a>, field: Node<'a>) -> Option<bool> {
        Some(self.counterpart(object, field)?.str() != field.str())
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
            return Some(self.objects.get(&(object.kind_name, object.reference()))?.node);
        }
        let parent = self.counterpart(object, Some(node.parent()).filter(|parent| parent.exists())?)?;
        match node.key() {
            Some(key) => Some(parent.get(key)).filter(|field| field.exists()),
            None => parent.items().nth(node.parent().items().position(|item| item == node)?),
        }
    }
}
