//! Finds the list items that an edit leaves alone, so that a huge `List` need not be parsed again in full.

use super::cut::ParsedItems;
use super::layout::Splice;
use super::tree::{Notation, Tree, ValueType, Visibility};

/// The items of the root's sequences that no splice touches, with their offsets in the edited text.
pub fn untouched_items<'a>(tree: &'a Tree, splices: &[Splice]) -> Vec<ParsedItems<'a>> {
    let mut runs: Vec<ParsedItems> = Vec::new();
    if tree.has_anchors || tree.records.first().is_none_or(|root| root.value_type != ValueType::Map) {
        return runs;
    }
    let mut splices = splices.iter().peekable();
    let (mut added, mut removed) = (0, 0);
    let is_list = |&entry: &u32| {
        let record = tree.record(entry);
        record.value_type == ValueType::Seq && record.visibility == Visibility::Visible && !record.merged
    };
    for list in tree.children(0).filter(is_list) {
        // An item is untouched if no splice lies before the start of the next. So the last one is always parsed again.
        for (item, following) in tree.children(list).zip(tree.children(list).skip(1)) {
            let start = tree.record(item).start as usize;
            while let Some(splice) = splices.next_if(|splice| splice.range.end < start) {
                (added, removed) = (added + splice.text.len(), removed + splice.range.len());
            }
            let is_touched =
                splices.peek().is_some_and(|splice| splice.range.start <= tree.record(following).start as usize);
            match runs.last_mut() {
                _ if is_touched || tree.record(item).notation == Notation::Pair => {}
                Some(run) if run.indices.end == item => run.indices.end = following,
                _ => runs.push(ParsedItems { tree, indices: item..following, start: start + added - removed }),
            }
        }
    }
    runs
}
