//! Edits to objects of any kind: removals, names, annotations, and certificates in other fields.

use std::collections::BTreeMap;

use super::{Content, Source};
use crate::kube::Object;
use crate::yaml::Node;

/// The planned changes that concern neither stores, endpoints nor pods.
#[derive(Default)]
pub struct ObjectEdits<'a> {
    /// By the object's node, and so in the order of the stream.
    removals: BTreeMap<Node<'a>, (Object<'a>, Source)>,
    /// Another install's, so unlike removals they are never deleted from a cluster.
    omissions: BTreeMap<Node<'a>, Object<'a>>,
    renames: BTreeMap<Node<'a>, Rename<'a>>,
    names_to_set: Vec<(Node<'a>, String)>,
    names_to_add: Vec<(Node<'a>, String)>,
    dropped_annotations: Vec<Node<'a>>,
    pem_fields: Vec<(Object<'a>, Node<'a>, Content)>,
}

/// An object and its new name.
pub struct Rename<'a> {
    pub object: Object<'a>,
    pub name: String,
}

impl<'a> ObjectEdits<'a> {
    pub fn remove(&mut self, object: Object<'a>, source: Source) {
        self.removals.insert(object.node, (object, source));
    }

    pub fn removes(&self, object: &Object<'a>) -> bool {
        self.removals.contains_key(&object.node) || self.omissions.contains_key(&object.node)
    }

    pub fn omit(&mut self, object: Object<'a>) {
        self.omissions.insert(object.node, object);
    }

    pub fn omissions(&self) -> impl Iterator<Item = &Object<'a>> {
        self.omissions.values()
    }

    pub fn removals(&self) -> impl Iterator<Item = &(Object<'a>, Source)> {
        self.removals.values()
    }

    pub fn rename(&mut self, object: Object<'a>, name: String) {
        self.renames.insert(object.node, Rename { object, name });
    }

    pub fn renames(&self) -> impl Iterator<Item = &Rename<'a>> + Clone {
        self.renames.values()
    }

    /// Makes a field that refers to an object spell another name.
    pub fn set_name_in(&mut self, field: Node<'a>, name: String) {
        self.names_to_set.push((field, name));
    }

    pub fn names_to_set(&self) -> impl Iterator<Item = &(Node<'a>, String)> {
        self.names_to_set.iter()
    }

    pub fn add_name_to(&mut self, list: Node<'a>, name: String) {
        self.names_to_add.push((list, name));
    }

    pub fn names_to_add(&self) -> impl Iterator<Item = &(Node<'a>, String)> {
        self.names_to_add.iter()
    }

    /// Deletes annotations, such as requests to a controller whose work certwire has done.
    pub fn drop_annotations(&mut self, annotations: impl IntoIterator<Item = Node<'a>>) {
        self.dropped_annotations.extend(annotations);
    }

    pub fn dropped_annotations(&self) -> impl Iterator<Item = &Node<'a>> {
        self.dropped_annotations.iter()
    }

    /// Writes certificates into a field that is neither an entry of a store nor a caBundle.
    pub fn set_pem_field(&mut self, object: Object<'a>, field: Node<'a>, content: Content) {
        self.pem_fields.push((object, field, content));
    }

    pub fn pem_fields(&self) -> impl Iterator<Item = &(Object<'a>, Node<'a>, Content)> {
        self.pem_fields.iter()
    }

    pub fn pem_field_mut(&mut self, index: usize) -> Option<&mut Content> {
        self.pem_fields.get_mut(index).map(|(.., content)| content)
    }
}
