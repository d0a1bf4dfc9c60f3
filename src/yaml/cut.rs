//! Stretches of a document that the parser need not read, and the *skeleton*: the text with a placeholder for each.

use std::borrow::Cow;
use std::ops::Range;

use super::tree::Tree;

/// What the parser sees in place of a cut.
pub const PLACEHOLDER: &str = " ~";

/// A stretch of text that the parser need not see.
pub struct Cut<'a> {
    pub range: Range<usize>,
    /// The items that the text holds, or None if it is an opaque value.
    pub items: Option<ParsedItems<'a>>,
}

/// A run of sequence items that have been parsed already.
#[derive(Clone)]
pub struct ParsedItems<'a> {
    pub tree: &'a Tree,
    pub indices: Range<u32>,
    /// Where the first item starts in the text that is being parsed.
    pub start: usize,
}

impl<'a> ParsedItems<'a> {
    pub fn cut(&self) -> Cut<'a> {
        let first = self.tree.record(self.indices.start);
        let siblings = std::iter::successors(Some(first), |record| {
            (record.subtree_end < self.indices.end).then(|| self.tree.record(record.subtree_end))
        });
        let end = siblings.last().map_or(first.end, |record| record.end);
        let moved = |at: u32| self.start + (at - first.start) as usize;
        Cut { range: moved(first.after_indicator)..moved(end), items: Some(self.clone()) }
    }
}

pub fn skeleton<'t>(text: &'t str, cuts: &[Cut]) -> Cow<'t, str> {
    // kubectl adds a line break to the last line. A `|+` scalar keeps it if that line is blank (section 8.1.1.2).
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
