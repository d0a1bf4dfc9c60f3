//! Decides which parts of a document's text the edits change. `layout` decides how.

use std::collections::HashSet;

use serde_json::Value;

use super::layout::{Gap, Layout, Splice};
use super::tree::{Alias, Form, Role};
use super::{Edits, Node, write};

/// In the order of the text.
pub fn splices<'a>(root: Node<'a>, edits: &Edits<'a>, layout: Layout<'a>) -> Vec<Splice> {
    let mut splicer = Splicer { edits, layout };
    splicer.visit(root);
    splicer.layout.finish()
}

struct Splicer<'a, 'e> {
    edits: &'e Edits<'a>,
    layout: Layout<'a>,
}

impl<'a> Splicer<'a, '_> {
    fn visit(&mut self, node: Node<'a>) {
        let slot = node.slot();
        let aliases = aliases_within(node);
        let mut is_stale = false;
        for alias in aliases.iter().take_while(|alias| alias.slot == node.index) {
            match &alias.as_key {
                _ if !self.is_stale(node, alias) => {}
                Some(range) => self.layout.splice(range.clone(), write::quoted(node.name())),
                None => is_stale = true,
            }
        }
        if is_stale || (self.edits.alters(node) && self.needs_rewriting(node)) {
            self.layout.replace(node, &self.edits.outcome(node));
        } else if slot.form != Form::Alias && (self.edits.alters(node) || !aliases.is_empty()) {
            self.visit_children(node);
        }
    }

    /// An alias must keep its old value when what it names changes or goes.
    fn is_stale(&self, node: Node<'a>, alias: &Alias) -> bool {
        alias.target.is_some_and(|target| self.edits.alters(node.relative(target)))
            || self.layout.has_dropped(alias.anchor_offset)
    }

    /// Whether an altered node has no entries in its text for the edits to go between.
    fn needs_rewriting(&self, node: Node<'a>) -> bool {
        self.edits.change(node).is_some_and(|change| change.replacement.is_some())
            || matches!(node.slot().form, Form::Alias | Form::Pair)
            || node.children().next().is_none()
            || self.edits.empties(node)
    }

    fn visit_children(&mut self, parent: Node<'a>) {
        let edits = self.edits;
        let change = edits.change(parent);
        let fates = Fates::new(parent, edits);
        let items = |values: &[Value]| values.iter().map(|value| (None, value.clone())).collect::<Vec<_>>();

        let mut gap = Gap::default();
        for child in parent.children() {
            let siblings = edits.change(child);
            gap.fresh.extend(siblings.into_iter().flat_map(|change| items(&change.before)));
            let is_written_anew = fates.is_written_anew(child);
            if is_written_anew {
                gap.fresh.push((Some(child.name().to_owned()), edits.outcome(child)));
            }
            if child.slot().merged {
                continue;
            }
            if is_written_anew || fates.is_dropped(child) {
                gap.dropped = Some((gap.dropped.map_or(child, |(first, _)| first), child));
            } else {
                self.layout.fill(parent, Gap { next: Some(child), ..gap });
                self.visit(child);
                gap = Gap { previous: Some(child), ..Gap::default() };
            }
            gap.fresh.extend(siblings.into_iter().flat_map(|change| items(&change.after)));
        }
        if let Some(change) = change {
            gap.fresh.extend(change.added.iter().map(|(key, value)| (Some(key.clone()), value.clone())));
            gap.fresh.extend(items(&change.pushed));
        }
        self.layout.fill(parent, gap);
    }
}

fn aliases_within(node: Node<'_>) -> &[Alias] {
    let aliases = &node.tree().aliases;
    let position = |index| aliases.partition_point(|alias| alias.slot < index);
    &aliases[position(node.index)..position(node.slot().next)]
}

/// What becomes of a collection's entries, given that equal keys and merges stand behind one another.
struct Fates<'a, 'e> {
    edits: &'e Edits<'a>,
    /// A merged key can be overridden, but removed only by writing the other merged entries out.
    expands_merges: bool,
    /// Keys whose hidden entries would resurface, or repeat a new one.
    outdated: HashSet<&'e str>,
}

impl<'a: 'e, 'e> Fates<'a, 'e> {
    fn new(parent: Node<'a>, edits: &'e Edits<'a>) -> Self {
        let mut fates = Self { edits, expands_merges: false, outdated: HashSet::new() };
        if parent.children().all(|child| child.slot().role == Role::Visible) {
            return fates;
        }
        fates.outdated.extend(parent.entries().filter(|&(_, entry)| edits.removes(entry)).map(|(key, _)| key));
        fates.expands_merges =
            parent.children().any(|entry| entry.slot().merged && fates.outdated.contains(entry.name()));
        let rewritten: Vec<_> =
            parent.children().filter(|&entry| fates.is_written_anew(entry)).map(Node::name).collect();
        fates.outdated.extend(rewritten);
        fates.outdated.extend(edits.change(parent).iter().flat_map(|change| change.added.keys().map(String::as_str)));
        fates
    }

    fn is_written_anew(&self, child: Node<'a>) -> bool {
        let slot = child.slot();
        let lacks_text = slot.merged || slot.form == Form::KeyOnly;
        lacks_text
            && matches!(slot.role, Role::Visible | Role::Opaque)
            && !self.edits.removes(child)
            && (self.edits.alters(child) || (slot.merged && self.expands_merges))
    }

    fn is_dropped(&self, child: Node<'a>) -> bool {
        match child.slot().role {
            Role::Visible => self.edits.removes(child),
            Role::Opaque | Role::Shadowed => self.outdated.contains(child.name()),
            Role::Merge => self.expands_merges,
        }
    }
}
