//! Decides which parts of a document's text the edits change. `layout` decides how.

use std::collections::HashSet;

use serde_json::Value;

use super::edits::Edits;
use super::layout::{EntryGap, Splice, SpliceWriter};
use super::node::Node;
use super::tree::{Alias, Notation, Visibility};
use super::write;

/// The splices for one document, in the order of the text.
pub fn splices<'a>(root: Node<'a>, edits: &Edits<'a>, layout: SpliceWriter<'a>) -> Vec<Splice> {
    let mut splicer = Splicer { edits, layout };
    splicer.visit(root);
    splicer.layout.finish()
}

struct Splicer<'a, 'e> {
    edits: &'e Edits<'a>,
    layout: SpliceWriter<'a>,
}

impl<'a> Splicer<'a, '_> {
    fn visit(&mut self, node: Node<'a>) {
        let record = node.record();
        let aliases = aliases_within(node);
        let mut is_stale = false;
        for alias in aliases.iter().take_while(|alias| alias.node == node.index) {
            match &alias.as_key {
                _ if !self.is_stale(node, alias) => {}
                Some(range) => self.layout.splice(range.clone(), write::quoted(node.name())),
                None => is_stale = true,
            }
        }
        if is_stale || (self.edits.alters(node) && self.needs_rewriting(node)) {
            self.layout.replace(node, &self.edits.outcome(node));
        } else if record.notation != Notation::Alias && (self.edits.alters(node) || !aliases.is_empty()) {
            self.visit_children(node);
        }
    }

    /// Whether the anchored value is edited or removed. The alias must then be replaced by the old value.
    fn is_stale(&self, node: Node<'a>, alias: &Alias) -> bool {
        alias.target.is_some_and(|target| self.edits.alters(node.relative(target)))
            || self.layout.has_dropped(alias.anchor_offset)
    }

    /// Whether an edited node must be written out whole, because it keeps no entries to put the edits between.
    fn needs_rewriting(&self, node: Node<'a>) -> bool {
        self.edits.change(node).is_some_and(|change| change.replacement.is_some())
            || matches!(node.record().notation, Notation::Alias | Notation::Pair)
            || node.children().next().is_none()
            || self.edits.empties(node)
    }

    fn visit_children(&mut self, parent: Node<'a>) {
        let edits = self.edits;
        let change = edits.change(parent);
        let rewrites = EntryRewrites::new(parent, edits);
        let items = |values: &[Value]| values.iter().map(|value| (None, value.clone())).collect::<Vec<_>>();

        let mut gap = EntryGap::default();
        for child in parent.children() {
            let siblings = edits.change(child);
            gap.inserted.extend(siblings.into_iter().flat_map(|change| items(&change.before)));
            let is_written_anew = rewrites.is_written_anew(child);
            if is_written_anew {
                gap.inserted.push((Some(child.name().to_owned()), edits.outcome(child)));
            }
            if child.record().merged {
                continue;
            }
            if is_written_anew || rewrites.is_dropped(child) {
                gap.dropped = Some((gap.dropped.map_or(child, |(first, _)| first), child));
            } else {
                self.layout.fill(parent, EntryGap { next: Some(child), ..gap });
                self.visit(child);
                gap = EntryGap { previous: Some(child), ..EntryGap::default() };
            }
            gap.inserted.extend(siblings.into_iter().flat_map(|change| items(&change.after)));
        }
        if let Some(change) = change {
            gap.inserted.extend(change.added.iter().map(|(key, value)| (Some(key.clone()), value.clone())));
            gap.inserted.extend(items(&change.pushed));
        }
        self.layout.fill(parent, gap);
    }
}

fn aliases_within(node: Node<'_>) -> &[Alias] {
    let aliases = &node.tree().aliases;
    let position = |index| aliases.partition_point(|alias| alias.node < index);
    &aliases[position(node.index)..position(node.record().subtree_end)]
}

/// Decides which entries are dropped or written anew. Removing a key must not uncover a duplicate or a merged one.
struct EntryRewrites<'a, 'e> {
    edits: &'e Edits<'a>,
    /// A merged key can be overridden, but removed only by writing the other merged entries out.
    expands_merges: bool,
    /// Keys whose hidden entries must go too, since they would take effect or duplicate a new entry.
    outdated: HashSet<&'e str>,
}

impl<'a: 'e, 'e> EntryRewrites<'a, 'e> {
    fn new(parent: Node<'a>, edits: &'e Edits<'a>) -> Self {
        let mut rewrites = Self { edits, expands_merges: false, outdated: HashSet::new() };
        if parent.children().all(|child| child.record().visibility == Visibility::Visible) {
            return rewrites;
        }
        rewrites.outdated.extend(parent.entries().filter(|&(_, entry)| edits.removes(entry)).map(|(key, _)| key));
        rewrites.expands_merges =
            parent.children().any(|entry| entry.record().merged && rewrites.outdated.contains(entry.name()));
        let rewritten: Vec<_> =
            parent.children().filter(|&entry| rewrites.is_written_anew(entry)).map(Node::name).collect();
        rewrites.outdated.extend(rewritten);
        rewrites
            .outdated
            .extend(edits.change(parent).iter().flat_map(|change| change.added.keys().map(String::as_str)));
        rewrites
    }

    fn is_written_anew(&self, child: Node<'a>) -> bool {
        let record = child.record();
        let lacks_text = record.merged || record.notation == Notation::KeyOnly;
        lacks_text
            && matches!(record.visibility, Visibility::Visible | Visibility::Opaque)
            && !self.edits.removes(child)
            && (self.edits.alters(child) || (record.merged && self.expands_merges))
    }

    fn is_dropped(&self, child: Node<'a>) -> bool {
        match child.record().visibility {
            Visibility::Visible => self.edits.removes(child),
            Visibility::Opaque | Visibility::Shadowed => self.outdated.contains(child.name()),
            Visibility::Merge => self.expands_merges,
        }
    }
}
