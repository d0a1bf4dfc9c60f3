//! Collects edits, and works out their combined effect on each node.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::document::ParsedDocument;
use super::error::{Error, Problem};
use super::node::Node;
use super::tree::Visibility;

/// Edits to one stream, carried out by `Stream::edited`.
///
/// They combine in call order, and those inside a removed node are dropped. One that cannot be made, because its base
/// is absent or its path leads through a value of another type, makes `edited` fail.
#[derive(Default)]
pub struct Edits<'a> {
    changes: BTreeMap<Node<'a>, NodeEdits>,
    refused: Option<Error>,
}

/// All edits to one node. `before` and `after` are new siblings, `added` new entries and `pushed` new items.
#[derive(Default)]
pub(super) struct NodeEdits {
    pub before: Vec<Value>,
    pub after: Vec<Value>,
    pub replacement: Option<Value>,
    pub added: Map<String, Value>,
    pub pushed: Vec<Value>,
    removed: bool,
    removed_if_empty: bool,
}

impl NodeEdits {
    fn alters_value(&self) -> bool {
        self.replacement.is_some() || !self.added.is_empty() || !self.pushed.is_empty()
    }

    fn adds_siblings(&self) -> bool {
        !self.before.is_empty() || !self.after.is_empty()
    }
}

impl<'a> Edits<'a> {
    /// Sets the value at `path` below `base`, creating absent or null parents. Only what differs is edited, within
    /// collections too. It overrides earlier edits at or below that place, a removal included.
    pub fn set(&mut self, base: Node<'a>, path: &[&str], value: Value) {
        let Some((node, rest)) = self.follow(base, path) else { return };
        if rest.is_empty() {
            self.forget(node);
            self.assign(node, value);
        } else if let Some(place) = self.create(node, rest) {
            *place = value;
        } else {
            self.refuse(node, Problem::NotAMapping);
        }
    }

    /// Appends to a sequence, creating it if absent or null.
    pub fn push(&mut self, base: Node<'a>, path: &[&str], value: Value) {
        let Some((node, rest)) = self.follow(base, path) else { return };
        if rest.is_empty() && node.is_seq() && !self.is_replaced(node) {
            return self.change_mut(node).pushed.push(value);
        }
        match self.create(node, rest) {
            Some(Value::Array(items)) => items.push(value),
            Some(place) if is_vacant(place) => *place = vec![value].into(),
            _ => self.refuse(node, if rest.is_empty() { Problem::NotASequence } else { Problem::NotAMapping }),
        }
    }

    /// Removes a mapping entry, a sequence item or a document. A collection left empty stays, as `{}` or `[]`.
    pub fn remove(&mut self, node: Node<'a>) {
        if node.exists() {
            self.change_mut(node).removed = true;
        }
    }

    /// As [`Self::remove`], and the parent entry goes too if all edits together leave it empty.
    pub fn prune(&mut self, node: Node<'a>) {
        self.remove(node);
        if node.exists() && node.parent().key().is_some() {
            self.change_mut(node.parent()).removed_if_empty = true;
        }
    }

    /// Adds a document before a root, or an item before an item, even a removed one.
    pub fn insert_before(&mut self, node: Node<'a>, value: Value) {
        if self.takes_siblings(node) {
            self.change_mut(node).before.push(value);
        }
    }

    /// Adds a document after a root, or an item after an item, even a removed one.
    pub fn insert_after(&mut self, node: Node<'a>, value: Value) {
        if self.takes_siblings(node) {
            self.change_mut(node).after.push(value);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.refused.is_none()
    }

    /// Fails if an edit was refused, or is to a node outside these documents.
    pub(super) fn check(&self, documents: &[ParsedDocument]) -> Result<(), Error> {
        let documents = documents.as_ptr_range();
        let stray = self.changes.keys().find(|node| !documents.contains(&std::ptr::from_ref(node.document)));
        self.refused.clone().or_else(|| stray.map(|node| node.error(Problem::OtherStream))).map_or(Ok(()), Err)
    }

    pub(super) fn change(&self, node: Node<'a>) -> Option<&NodeEdits> {
        self.changes.get(&node)
    }

    /// Whether an edit lies at or below the node's value.
    pub(super) fn alters(&self, node: Node<'a>) -> bool {
        self.change(node).is_some_and(NodeEdits::alters_value)
            || self.changes.range(node.descendants()).next().is_some()
    }

    pub(super) fn removes(&self, node: Node<'a>) -> bool {
        self.change(node).is_some_and(|change| change.removed || (change.removed_if_empty && self.empties(node)))
    }

    /// Whether a collection ends up with nothing in it.
    pub(super) fn empties(&self, node: Node<'a>) -> bool {
        let leaves_nothing = |child| self.removes(child) && !self.change(child).is_some_and(NodeEdits::adds_siblings);
        !self.change(node).is_some_and(NodeEdits::alters_value) && effective_children(node).all(leaves_nothing)
    }

    /// The node's value after the edits, opaque entries included.
    pub(super) fn outcome(&self, node: Node<'a>) -> Value {
        let unchanged = NodeEdits::default();
        let change = |node| self.change(node).unwrap_or(&unchanged);
        let kept = |child| (!self.removes(child)).then(|| self.outcome(child));
        if let Some(value) = &change(node).replacement {
            value.clone()
        } else if node.is_map() {
            let entries = effective_children(node).filter_map(|entry| Some((entry.name().to_owned(), kept(entry)?)));
            entries.chain(change(node).added.clone()).collect()
        } else if node.is_seq() {
            let with_siblings =
                |item| change(item).before.iter().cloned().chain(kept(item)).chain(change(item).after.iter().cloned());
            node.items().flat_map(with_siblings).chain(change(node).pushed.iter().cloned()).collect()
        } else {
            node.to_json()
        }
    }

    fn change_mut(&mut self, node: Node<'a>) -> &mut NodeEdits {
        self.changes.entry(node).or_default()
    }

    fn is_replaced(&self, node: Node<'a>) -> bool {
        self.change(node).is_some_and(|change| change.replacement.is_some())
    }

    fn refuse(&mut self, node: Node<'a>, problem: Problem) {
        self.refused.get_or_insert_with(|| node.error(problem));
    }

    fn takes_siblings(&mut self, node: Node<'a>) -> bool {
        match (node.exists(), node.key()) {
            (false, _) => self.refuse(node, Problem::Absent),
            (true, Some(_)) => self.refuse(node.parent(), Problem::NotASequence),
            (true, None) => return true,
        }
        false
    }

    /// The last node of the input that the path reaches, and the rest of the path.
    fn follow<'p>(&mut self, mut node: Node<'a>, mut path: &'p [&'p str]) -> Option<(Node<'a>, &'p [&'p str])> {
        if !node.exists() {
            self.refuse(node, Problem::Absent);
            return None;
        }
        while let [key, rest @ ..] = path
            && let Some(child) = Some(node.get(key)).filter(|child| child.exists() && !self.is_replaced(node))
        {
            (node, path) = (child, rest);
        }
        Some((node, path))
    }

    /// Makes room for a value at `path`, which the input lacks below `node`. None if a value of another type is there.
    fn create(&mut self, node: Node<'a>, path: &[&str]) -> Option<&mut Value> {
        let is_replaced = self.is_replaced(node);
        let change = self.change_mut(node);
        let (top, rest) = match path {
            [key, rest @ ..] if node.is_map() && !is_replaced => {
                (change.added.entry(*key).or_insert(Value::Null), rest)
            }
            _ if is_replaced
                || (node.str().is_none() && node.children().next().is_none() && !change.alters_value()) =>
            {
                (change.replacement.get_or_insert(Value::Null), path)
            }
            _ => return None,
        };
        rest.iter().try_fold(top, |value, key| {
            if is_vacant(value) {
                *value = Map::new().into();
            }
            Some(value.as_object_mut()?.entry(*key).or_insert(Value::Null))
        })
    }

    /// Drops the edits at and below a node, but not the siblings added beside it.
    fn forget(&mut self, node: Node<'a>) {
        for below in self.changes.range(node.descendants()).map(|(&below, _)| below).collect::<Vec<_>>() {
            self.changes.remove(&below);
        }
        if let Some(NodeEdits { before, after, .. }) = self.changes.remove(&node).filter(NodeEdits::adds_siblings) {
            self.changes.insert(node, NodeEdits { before, after, ..NodeEdits::default() });
        }
    }

    fn assign(&mut self, node: Node<'a>, value: Value) {
        match value {
            Value::Object(mut entries) if node.is_map() => {
                for (key, entry) in node.entries() {
                    self.assign_or_remove(entry, entries.get_mut(key).map(Value::take));
                }
                let present: std::collections::HashSet<_> = node.entries().map(|(key, _)| key).collect();
                entries.retain(|key, _| !present.contains(key.as_str()));
                if !entries.is_empty() {
                    self.change_mut(node).added = entries;
                }
            }
            Value::Array(items) if node.is_seq() => {
                let mut items = items.into_iter();
                node.items().for_each(|item| self.assign_or_remove(item, items.next()));
                items.for_each(|item| self.change_mut(node).pushed.push(item));
            }
            value if !node.is_map() && !node.is_seq() && node.to_json() == value => {}
            value => self.change_mut(node).replacement = Some(value),
        }
    }

    fn assign_or_remove(&mut self, node: Node<'a>, value: Option<Value>) {
        match value {
            Some(value) => self.assign(node, value),
            None => self.remove(node),
        }
    }
}

fn effective_children(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    node.children().filter(|child| matches!(child.record().visibility, Visibility::Visible | Visibility::Opaque))
}

/// Templates write `{}` and `[]` alike for "nothing".
fn is_vacant(value: &Value) -> bool {
    value.is_null() || value.as_object().is_some_and(Map::is_empty) || value.as_array().is_some_and(Vec::is_empty)
}
