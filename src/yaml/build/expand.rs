//! Gives each mapping its effective entries: copies aliases and merges in, and hides all but the last of equal keys.

use std::collections::HashMap;
use std::ops::Range;

use super::{Anchor, TreeBuilder};
use crate::yaml::error::Problem;
use crate::yaml::tree::{Alias, NodeRecord, Notation, TextRange, ValueType, Visibility};

/// Up to this many entries, comparing all pairs is quicker than hashing.
const SMALL_MAPPING: usize = 16;

impl TreeBuilder<'_> {
    pub(super) fn anchor(&mut self, id: usize, anchor: Anchor) -> Result<(), Problem> {
        // Skipped text may hold an alias of this anchor, or redefine it (section 3.2.2.2), so nothing may be skipped.
        if self.has_cuts {
            return Err(Problem::WrongCut);
        }
        self.tree.has_anchors = true;
        self.anchors.insert(id, anchor);
        Ok(())
    }

    /// Notes that the next node uses an alias. Returns the anchored value, and its index unless it is a key.
    fn resolve(&mut self, id: usize, as_key: Option<Range<usize>>) -> Result<(NodeRecord, Option<u32>), Problem> {
        let (anchor_offset, named, target) = match *self.anchors.get(&id).ok_or(Problem::Cycle)? {
            Anchor::Key { offset, value_type, value } => {
                (offset, NodeRecord { value_type, value, ..NodeRecord::default() }, None)
            }
            Anchor::Value { index, .. } if self.open.contains(&index) => return Err(Problem::Cycle),
            Anchor::Value { offset, index } => (offset, *self.tree.record(index), Some(index)),
        };
        self.charge(&NodeRecord { key: TextRange::default(), ..named })?;
        self.tree.aliases.push(Alias { node: self.tree.next_index(), as_key, anchor_offset, target });
        Ok((named, target))
    }

    pub(super) fn alias_key(&mut self, id: usize, range: Range<usize>) -> Result<(), Problem> {
        let (named, _) = self.resolve(id, Some(range.clone()))?;
        if matches!(named.value_type, ValueType::Map | ValueType::Seq) {
            return Err(Problem::ComplexKey);
        }
        self.start_entry(ValueType::String, named.value, range);
        Ok(())
    }

    pub(super) fn alias_value(&mut self, record: NodeRecord, id: usize) -> Result<(), Problem> {
        let (NodeRecord { value_type, value, .. }, target) = self.resolve(id, None)?;
        let index = self.tree.next_index();
        let record = NodeRecord { value_type, value, notation: Notation::Alias, ..record };
        match target {
            Some(target) => self.copy(target, record, self.open.len())?,
            None => self.tree.records.push(record),
        }
        self.finish(index)
    }

    /// Appends the entries that a `<<` entry merges in. In go-yaml v2 they override the entries above the `<<`, although
    /// YAML 1.1's merge type says otherwise. In a list of mappings the first one wins, so it is copied last.
    pub(super) fn merge(&mut self, index: u32) -> Result<(), Problem> {
        let NodeRecord { value_type, parent, .. } = *self.tree.record(index);
        let sources: Vec<u32> =
            if value_type == ValueType::Seq { self.tree.children(index).collect() } else { vec![index] };
        for &source in sources.iter().rev() {
            if self.tree.record(source).value_type != ValueType::Map {
                return Err(Problem::BadMerge);
            }
            for entry in self.tree.children(source).collect::<Vec<_>>() {
                let record = NodeRecord { parent, merged: true, ..*self.tree.record(entry) };
                if matches!(record.visibility, Visibility::Visible | Visibility::Opaque) {
                    self.charge(&record)?;
                    self.copy(entry, record, self.open.len())?;
                }
            }
        }
        Ok(())
    }

    /// Appends `record`, and beneath it the descendants of `source`.
    fn copy(&mut self, source: u32, record: NodeRecord, depth: usize) -> Result<(), Problem> {
        if depth >= self.max_depth && matches!(record.value_type, ValueType::Map | ValueType::Seq) {
            return Err(Problem::TooDeep);
        }
        let index = self.tree.next_index();
        self.tree.records.push(record);
        let mut child = source + 1;
        while child < self.tree.record(source).subtree_end {
            let record = NodeRecord { parent: index, ..*self.tree.record(child) };
            self.charge(&record)?;
            self.copy(child, record, depth + 1)?;
            child = record.subtree_end;
        }
        self.tree.record_mut(index).subtree_end = self.tree.next_index();
        Ok(())
    }

    fn charge(&self, copy: &NodeRecord) -> Result<(), Problem> {
        let bytes = size_of::<NodeRecord>() + copy.key.len() + copy.value.len();
        self.context.charge_alias_bytes(bytes).then_some(()).ok_or(Problem::TooManyAliases)
    }

    /// YAML forbids equal keys (section 3.2.1.1), but go-yaml v2 accepts them and keeps the last.
    pub(super) fn shadow_duplicates(&mut self, mapping: u32) {
        let tree = &self.tree;
        let entries = tree.children(mapping).filter(|&entry| tree.record(entry).visibility != Visibility::Merge);
        let key = |entry| tree.str(self.text, tree.record(entry).key);
        let mut shadowed = Vec::new();
        if entries.clone().nth(SMALL_MAPPING).is_some() {
            let mut seen = HashMap::new();
            shadowed.extend(entries.filter_map(|entry| seen.insert(key(entry), entry)));
        } else {
            let is_same = |a, b| tree.record(a).key.len() == tree.record(b).key.len() && key(a) == key(b);
            let mut below = entries;
            while let Some(entry) = below.next() {
                shadowed.extend(below.clone().any(|other| is_same(entry, other)).then_some(entry));
            }
        }
        for entry in shadowed {
            self.tree.record_mut(entry).visibility = Visibility::Shadowed;
        }
    }
}
