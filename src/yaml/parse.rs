//! Reads one document, showing the parser as little of it as is safe.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::build::build;
use super::error::{Fault, Problem};
use super::tree::{MAX_BYTES, Tree};
use super::{repair, skim, text};

/// What the aliases of one stream may expand to, in bytes of nodes and text.
const ALIAS_BUDGET: usize = 32 << 20;
/// What the parser sees in place of a cut.
pub const PLACEHOLDER: &str = " ~";

/// A stretch of text that the parser need not see.
pub struct Cut<'a> {
    pub range: Range<usize>,
    /// None for an opaque value.
    pub items: Option<Items<'a>>,
}

/// A run of sequence items that have been parsed already.
#[derive(Clone)]
pub struct Items<'a> {
    pub tree: &'a Tree,
    pub slots: Range<u32>,
    /// Where their text now starts.
    pub start: usize,
}

impl<'a> Items<'a> {
    fn cut(&self) -> Cut<'a> {
        let first = self.tree.slot(self.slots.start);
        let siblings =
            std::iter::successors(Some(first), |slot| (slot.next < self.slots.end).then(|| self.tree.slot(slot.next)));
        let end = siblings.last().map_or(first.end, |slot| slot.end);
        let moved = |at: u32| self.start + (at - first.start) as usize;
        Cut { range: moved(first.mark)..moved(end), items: Some(self.clone()) }
    }
}

/// Shared by the documents of one stream.
pub struct Reader {
    pub opaque: &'static [&'static str],
    expanded: AtomicUsize,
}

impl Reader {
    pub fn new(opaque: &'static [&'static str]) -> Self {
        Self { opaque, expanded: AtomicUsize::new(0) }
    }

    /// Charges an alias's expansion to the stream's budget.
    pub fn afford(&self, bytes: usize) -> bool {
        self.expanded.fetch_add(bytes, Ordering::Relaxed) + bytes <= ALIAS_BUDGET
    }

    /// `depth` is that of the collections around the text.
    pub fn read(&self, text: &str, depth: usize, known: &[Items]) -> Result<Tree, Fault> {
        if text.len() > MAX_BYTES {
            return Err(Problem::TooLarge.at(0));
        }
        let first = text::next_token(text, 0);
        if text[first..].starts_with(text::BYTE_ORDER_MARK) {
            return Err(Problem::ByteOrderMark.at(first));
        }
        let cuts = self.cuts(text, known);
        // Cuts are guesses: only the whole text can tell what is wrong with it.
        self.read_around(text, depth, &cuts)
            .or_else(|fault| if cuts.is_empty() { Err(fault) } else { self.read_around(text, depth, &[]) })
    }

    fn cuts<'a>(&self, text: &str, known: &[Items<'a>]) -> Vec<Cut<'a>> {
        let opaque =
            |gap| skim::opaque_values(text, gap, self.opaque).into_iter().map(|range| Cut { range, items: None });
        let (mut cuts, mut from) = (Vec::new(), 0);
        for cut in known.iter().map(Items::cut) {
            cuts.extend(opaque(from..cut.range.start));
            from = cut.range.end;
            cuts.push(cut);
        }
        cuts.extend(opaque(from..text.len()));
        cuts
    }

    fn read_around(&self, text: &str, depth: usize, cuts: &[Cut]) -> Result<Tree, Fault> {
        repair::persist(skeleton(text, cuts), cuts.is_empty(), |skeleton| build(self, text, skeleton, depth, cuts))
    }
}

fn skeleton<'t>(text: &'t str, cuts: &[Cut]) -> Cow<'t, str> {
    // kubectl ends the last line, and for a blank one below a `|+` scalar that makes a difference.
    let ending = if text.ends_with(' ') { "\n" } else { "" };
    if cuts.is_empty() && ending.is_empty() {
        return text.into();
    }
    let (mut skeleton, mut from) = (String::new(), 0);
    for cut in cuts {
        skeleton.extend([&text[from..cut.range.start], PLACEHOLDER]);
        from = cut.range.end;
    }
    (skeleton + &text[from..] + ending).into()
}
