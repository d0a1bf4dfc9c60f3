//! Gives each mapping its effective entries: copies aliases and merges in, and hides all but the last of equal keys.

use std::collections::HashMap;
use std::ops::Range;

use super::Builder;
use crate::yaml::error::Problem;
use crate::yaml::tree::{Alias, Form, Kind, Role, Slot, Str};

/// Up to this many entries, comparing all pairs is quicker than hashing.
const SMALL_MAPPING: usize = 16;

#[derive(Clone, Copy)]
pub enum Anchor {
    Key { offset: usize, kind: Kind, value: Str },
    Value { offset: usize, slot: u32 },
}

impl Builder<'_> {
    pub(super) fn anchor(&mut self, id: usize, anchor: Anchor) -> Result<(), Problem> {
        // A cut may hide an alias of it, or another anchor of the same name.
        if self.has_cuts {
            return Err(Problem::WrongCut);
        }
        self.tree.has_anchors = true;
        self.anchors.insert(id, anchor);
        Ok(())
    }

    /// Records an alias in the next slot, and gives what it names.
    fn resolve(&mut self, id: usize, as_key: Option<Range<usize>>) -> Result<(Slot, Option<u32>), Problem> {
        let (anchor_offset, named, target) = match *self.anchors.get(&id).ok_or(Problem::Cycle)? {
            Anchor::Key { offset, kind, value } => (offset, Slot { kind, value, ..Slot::default() }, None),
            Anchor::Value { slot, .. } if self.open.contains(&slot) => return Err(Problem::Cycle),
            Anchor::Value { offset, slot } => (offset, *self.tree.slot(slot), Some(slot)),
        };
        self.charge(&Slot { key: Str::default(), ..named })?;
        self.tree.aliases.push(Alias { slot: self.tree.next_index(), as_key, anchor_offset, target });
        Ok((named, target))
    }

    pub(super) fn alias_key(&mut self, id: usize, range: Range<usize>) -> Result<(), Problem> {
        let (named, _) = self.resolve(id, Some(range.clone()))?;
        if matches!(named.kind, Kind::Map | Kind::Seq) {
            return Err(Problem::ComplexKey);
        }
        self.hold_key(Kind::String, named.value, range);
        Ok(())
    }

    pub(super) fn alias_value(&mut self, slot: Slot, id: usize) -> Result<(), Problem> {
        let (Slot { kind, value, .. }, target) = self.resolve(id, None)?;
        let index = self.tree.next_index();
        let slot = Slot { kind, value, form: Form::Alias, ..slot };
        match target {
            Some(target) => self.copy(target, slot, self.open.len())?,
            None => self.tree.slots.push(slot),
        }
        self.finish(index)
    }

    /// Follows a `<<` entry with what it brings in. As in Go, these override the entries above and yield to those below.
    pub(super) fn merge(&mut self, index: u32) -> Result<(), Problem> {
        let Slot { kind, parent, .. } = *self.tree.slot(index);
        let sources: Vec<u32> = if kind == Kind::Seq { self.tree.children(index).collect() } else { vec![index] };
        for &source in sources.iter().rev() {
            if self.tree.slot(source).kind != Kind::Map {
                return Err(Problem::BadMerge);
            }
            for entry in self.tree.children(source).collect::<Vec<_>>() {
                let slot = Slot { parent, merged: true, ..*self.tree.slot(entry) };
                if matches!(slot.role, Role::Visible | Role::Opaque) {
                    self.charge(&slot)?;
                    self.copy(entry, slot, self.open.len())?;
                }
            }
        }
        Ok(())
    }

    /// Appends `slot`, and beneath it the descendants of `source`.
    fn copy(&mut self, source: u32, slot: Slot, depth: usize) -> Result<(), Problem> {
        if depth >= self.max_depth && matches!(slot.kind, Kind::Map | Kind::Seq) {
            return Err(Problem::TooDeep);
        }
        let index = self.tree.next_index();
        self.tree.slots.push(slot);
        let mut child = source + 1;
        while child < self.tree.slot(source).next {
            let slot = Slot { parent: index, ..*self.tree.slot(child) };
            self.charge(&slot)?;
            self.copy(child, slot, depth + 1)?;
            child = slot.next;
        }
        self.tree.slot_mut(index).next = self.tree.next_index();
        Ok(())
    }

    fn charge(&self, copy: &Slot) -> Result<(), Problem> {
        let bytes = size_of::<Slot>() + copy.key.len() + copy.value.len();
        self.reader.afford(bytes).then_some(()).ok_or(Problem::TooManyAliases)
    }

    pub(super) fn shadow_duplicates(&mut self, mapping: u32) {
        let tree = &self.tree;
        let entries = tree.children(mapping).filter(|&entry| tree.slot(entry).role != Role::Merge);
        let key = |entry| tree.str(self.text, tree.slot(entry).key);
        let mut shadowed = Vec::new();
        if entries.clone().nth(SMALL_MAPPING).is_some() {
            let mut seen = HashMap::new();
            shadowed.extend(entries.filter_map(|entry| seen.insert(key(entry), entry)));
        } else {
            let is_same = |a, b| tree.slot(a).key.len() == tree.slot(b).key.len() && key(a) == key(b);
            let mut below = entries;
            while let Some(entry) = below.next() {
                shadowed.extend(below.clone().any(|other| is_same(entry, other)).then_some(entry));
            }
        }
        for entry in shadowed {
            self.tree.slot_mut(entry).role = Role::Shadowed;
        }
    }
}
