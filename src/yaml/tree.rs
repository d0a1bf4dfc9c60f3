//! One document's nodes, in one array in document order. Aliases and merges are expanded, so each path has
//! a record of its own.

use std::ops::Range;
use std::sync::OnceLock;

pub const MAX_DEPTH: usize = 256;
/// Keeps every offset, of decoded text too, within 32 bits.
pub const MAX_BYTES: usize = 1 << 30;

/// Line numbers are indexed once in this many bytes.
pub const LINE_INDEX_BYTES: usize = 1 << 10;

#[derive(Default)]
pub struct Tree {
    /// The root comes first. Empty if the document is.
    pub records: Vec<NodeRecord>,
    /// The values of scalars that differ from their source text, through escapes or folding.
    pub decoded: String,
    /// In document order.
    pub aliases: Vec<Alias>,
    pub has_anchors: bool,
    /// The line feeds up to the end of each block of the text, counted when a line number is first asked for.
    pub lines_through_block: OnceLock<Vec<usize>>,
}

/// A node's value, its links within the tree, and its byte offsets in the document.
#[derive(Clone, Copy, Default)]
pub struct NodeRecord {
    pub value_type: ValueType,
    pub notation: Notation,
    pub visibility: Visibility,
    /// Brought into its mapping by `<<`, and so without text of its own there.
    pub merged: bool,
    pub parent: u32,
    /// The index of the first record after its descendants.
    pub subtree_end: u32,
    pub key: TextRange,
    pub value: TextRange,
    /// Where its key or dash starts.
    pub start: u32,
    /// Just after its colon or dash.
    pub after_indicator: u32,
    /// Just after its last token.
    pub end: u32,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum ValueType {
    #[default]
    Null,
    /// An unquoted scalar, which may be a boolean, a number or a string.
    Plain,
    String,
    Map,
    Seq,
}

/// How a node is written.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Notation {
    /// In brackets, in quotes, or plain.
    #[default]
    Flow,
    /// An indented collection, or a `|` or `>` scalar.
    Block,
    /// The mapping without braces in `[key: value]`.
    Pair,
    /// The missing value in `{key}` or `? key`.
    KeyOnly,
    Alias,
}

/// Whether readers see a mapping entry, and if not, why.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Visibility {
    #[default]
    Visible,
    Opaque,
    /// A later entry has the same key.
    Shadowed,
    /// The `<<` entry itself.
    Merge,
}

pub struct Alias {
    /// The index of the node whose value or key it is.
    pub node: u32,
    /// Where the alias is written, if it is used as a key.
    pub as_key: Option<Range<usize>>,
    pub anchor_offset: usize,
    /// The index of the anchored value. None if the anchor is on a key.
    pub target: Option<u32>,
}

/// A range of the document's text, or of [`Tree::decoded`].
#[derive(Clone, Copy, Default)]
pub struct TextRange {
    start: u32,
    len: u32,
}

impl TextRange {
    const DECODED: u32 = 1 << 31;

    pub fn source(start: usize, len: usize) -> Self {
        Self { start: start as u32, len: len as u32 }
    }

    pub fn len(self) -> usize {
        self.len as usize
    }
}

impl Tree {
    pub fn record(&self, index: u32) -> &NodeRecord {
        &self.records[index as usize]
    }

    pub fn record_mut(&mut self, index: u32) -> &mut NodeRecord {
        &mut self.records[index as usize]
    }

    pub fn next_index(&self) -> u32 {
        self.records.len() as u32
    }

    /// Includes the entries that readers do not see.
    pub fn children(&self, parent: u32) -> impl Iterator<Item = u32> + Clone + '_ {
        let within = move |index: u32| (index < self.record(parent).subtree_end).then_some(index);
        std::iter::successors(within(parent + 1), move |&index| within(self.record(index).subtree_end))
    }

    pub fn str<'a>(&'a self, text: &'a str, str: TextRange) -> &'a str {
        let start = (str.start & !TextRange::DECODED) as usize;
        let home = if str.start & TextRange::DECODED == 0 { text } else { &self.decoded };
        home.get(start..start + str.len()).unwrap_or_default()
    }

    pub fn store(&mut self, value: &str) -> TextRange {
        let start = self.decoded.len() as u32 | TextRange::DECODED;
        self.decoded.push_str(value);
        TextRange { start, len: value.len() as u32 }
    }

    /// Appends a run of siblings from another tree to `parent`. The first one's text now starts at `start`.
    pub fn graft(&mut self, parent: u32, source: &Tree, run: Range<u32>, start: usize) {
        let index_shift = self.next_index().wrapping_sub(run.start);
        let text_shift = (start as u32).wrapping_sub(source.record(run.start).start);
        for record in &source.records[run.start as usize..run.end as usize] {
            let [key, value] = [record.key, record.value].map(|str| match str.start & TextRange::DECODED {
                _ if str.len == 0 => TextRange::default(),
                0 => TextRange { start: str.start.wrapping_add(text_shift), ..str },
                _ => self.store(source.str("", str)),
            });
            let [start, after_indicator, end] =
                [record.start, record.after_indicator, record.end].map(|at| at.wrapping_add(text_shift));
            let parent = if record.parent < run.start { parent } else { record.parent.wrapping_add(index_shift) };
            let subtree_end = record.subtree_end.wrapping_add(index_shift);
            self.records.push(NodeRecord { parent, subtree_end, key, value, start, after_indicator, end, ..*record });
        }
    }
}
