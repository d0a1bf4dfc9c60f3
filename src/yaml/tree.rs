//! One document's nodes, in one array in document order. Aliases and merges are expanded, so a slot is one place.

use std::ops::Range;
use std::sync::OnceLock;

pub const MAX_DEPTH: usize = 256;
/// Keeps every offset, of decoded text too, within 32 bits.
pub const MAX_BYTES: usize = 1 << 30;

/// The bytes in a block.
pub const BLOCK: usize = 1 << 10;

#[derive(Default)]
pub struct Tree {
    /// The root comes first. Empty if the document is.
    pub slots: Vec<Slot>,
    /// The scalars that differ from their source text.
    pub decoded: String,
    /// In document order.
    pub aliases: Vec<Alias>,
    pub has_anchors: bool,
    /// The line feeds up to the end of each block of the text, counted when a line number is first asked for.
    pub lines_through_block: OnceLock<Vec<usize>>,
}

#[derive(Clone, Copy, Default)]
pub struct Slot {
    pub kind: Kind,
    pub form: Form,
    pub role: Role,
    /// Brought into its mapping by `<<`, and so without text of its own there.
    pub merged: bool,
    pub parent: u32,
    /// The first slot after its descendants.
    pub next: u32,
    pub key: Str,
    pub value: Str,
    /// Where its key or dash starts.
    pub start: u32,
    /// Just after its colon or dash.
    pub mark: u32,
    /// Just after its last token.
    pub end: u32,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Null,
    /// A scalar whose type depends on how it reads.
    Plain,
    String,
    Map,
    Seq,
}

/// How a node is written.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Form {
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
pub enum Role {
    #[default]
    Visible,
    Opaque,
    /// A later entry has the same key.
    Shadowed,
    /// The `<<` entry itself.
    Merge,
}

pub struct Alias {
    /// The slot that it is the value of, or the key of.
    pub slot: u32,
    /// Its own text, if it is a key.
    pub as_key: Option<Range<usize>>,
    pub anchor_offset: usize,
    /// None if the anchor is on a key.
    pub target: Option<u32>,
}

/// A range of the document's text, or of [`Tree::decoded`].
#[derive(Clone, Copy, Default)]
pub struct Str {
    start: u32,
    len: u32,
}

impl Str {
    const DECODED: u32 = 1 << 31;

    pub fn source(start: usize, len: usize) -> Self {
        Self { start: start as u32, len: len as u32 }
    }

    pub fn len(self) -> usize {
        self.len as usize
    }
}

impl Tree {
    pub fn slot(&self, index: u32) -> &Slot {
        &self.slots[index as usize]
    }

    pub fn slot_mut(&mut self, index: u32) -> &mut Slot {
        &mut self.slots[index as usize]
    }

    pub fn next_index(&self) -> u32 {
        self.slots.len() as u32
    }

    /// Hidden ones too.
    pub fn children(&self, parent: u32) -> impl Iterator<Item = u32> + Clone + '_ {
        let within = move |index: u32| (index < self.slot(parent).next).then_some(index);
        std::iter::successors(within(parent + 1), move |&index| within(self.slot(index).next))
    }

    pub fn str<'a>(&'a self, text: &'a str, str: Str) -> &'a str {
        let start = (str.start & !Str::DECODED) as usize;
        let home = if str.start & Str::DECODED == 0 { text } else { &self.decoded };
        home.get(start..start + str.len()).unwrap_or_default()
    }

    pub fn store(&mut self, value: &str) -> Str {
        let start = self.decoded.len() as u32 | Str::DECODED;
        self.decoded.push_str(value);
        Str { start, len: value.len() as u32 }
    }

    /// Appends a run of siblings from another tree to `parent`. The first one's text now starts at `start`.
    pub fn graft(&mut self, parent: u32, source: &Tree, run: Range<u32>, start: usize) {
        let index_shift = self.next_index().wrapping_sub(run.start);
        let text_shift = (start as u32).wrapping_sub(source.slot(run.start).start);
        for slot in &source.slots[run.start as usize..run.end as usize] {
            let [key, value] = [slot.key, slot.value].map(|str| match str.start & Str::DECODED {
                _ if str.len == 0 => Str::default(),
                0 => Str { start: str.start.wrapping_add(text_shift), ..str },
                _ => self.store(source.str("", str)),
            });
            let [start, mark, end] = [slot.start, slot.mark, slot.end].map(|at| at.wrapping_add(text_shift));
            let parent = if slot.parent < run.start { parent } else { slot.parent.wrapping_add(index_shift) };
            let next = slot.next.wrapping_add(index_shift);
            self.slots.push(Slot { parent, next, key, value, start, mark, end, ..*slot });
        }
    }
}
