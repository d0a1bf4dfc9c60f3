//! Lines up the documents of an edited stream, with the markers that new neighbours need between them.

use serde_json::Value;

use super::layout::{self, Layout};
use super::parse::Items;
use super::split::{self, Opening};
use super::stream::Document;
use super::write::Style;
use super::{Edits, Node, Stream, list, splice, text};

pub enum Piece<'s, 't> {
    Kept(&'s Document<'t>),
    Written { text: String, known: Vec<Items<'s>> },
}

impl Piece<'_, '_> {
    pub fn bytes_to_parse(&self) -> usize {
        if matches!(self, Self::Kept(_)) { 0 } else { self.text().len() }
    }

    fn text(&self) -> &str {
        match self {
            Self::Kept(document) => &document.text,
            Self::Written { text, .. } => text,
        }
    }

    fn surround(&mut self, before: &str, after: &str) {
        let text = [before, self.text(), after].concat();
        let mut known = match self {
            Self::Kept(document) => list::untouched(&document.tree, &[]),
            Self::Written { known, .. } => std::mem::take(known),
        };
        known.iter_mut().for_each(|items| items.start += before.len());
        *self = Self::Written { text, known };
    }
}

pub fn pieces<'s, 't>(stream: &'s Stream<'t>, edits: &Edits<'s>) -> Vec<Piece<'s, 't>> {
    let mut joiner = Joiner { pieces: Vec::new(), is_json: stream.is_json_sequence, at_seam: false, newline: "\n" };
    for document in &stream.documents {
        joiner.newline = text::newline(&document.text).unwrap_or(joiner.newline);
        let Some(root) = Node::root(document).filter(|&root| edits.change(root).is_some() || edits.alters(root)) else {
            joiner.push(Piece::Kept(document));
            continue;
        };
        let style = layout::style(root, joiner.newline);
        let change = edits.change(root);
        change.iter().flat_map(|change| &change.before).for_each(|value| joiner.insert(value, style));
        if edits.removes(root) {
            joiner.at_seam = true;
        } else if edits.alters(root) {
            let splices = splice::splices(root, edits, Layout::new(root, style));
            let known = list::untouched(&document.tree, &splices);
            joiner.push(Piece::Written { text: layout::apply(&document.text, &splices), known });
        } else {
            joiner.push(Piece::Kept(document));
        }
        change.iter().flat_map(|change| &change.after).for_each(|value| joiner.insert(value, style));
    }
    joiner.pieces
}

struct Joiner<'s, 't> {
    pieces: Vec<Piece<'s, 't>>,
    is_json: bool,
    /// Whether the next piece did not follow the last one in the input.
    at_seam: bool,
    newline: &'static str,
}

impl<'s, 't> Joiner<'s, 't> {
    fn insert(&mut self, value: &Value, style: Style) {
        let text = if self.is_json {
            style.json(value, Some(0)) + self.newline
        } else {
            ["---", self.newline, &style.document(value)].concat()
        };
        self.at_seam = true;
        self.push(Piece::Written { text, known: Vec::new() });
        self.at_seam = true;
    }

    fn push(&mut self, mut piece: Piece<'s, 't>) {
        if std::mem::take(&mut self.at_seam) {
            self.separate(&mut piece);
        }
        self.pieces.push(piece);
    }

    fn separate(&mut self, piece: &mut Piece<'s, 't>) {
        let is_second = self.pieces.len() == 1;
        let Some(previous) = self.pieces.last_mut() else { return };
        if !previous.text().ends_with('\n') {
            previous.surround("", self.newline);
        }
        if self.is_json {
            return;
        }
        let marker = format!("---{}", self.newline);
        // Some readers take a stream that opens with a brace for JSON throughout.
        if is_second && previous.text().trim_start().starts_with('{') {
            previous.surround(&marker, "");
        }
        match split::opening(piece.text()) {
            Opening::Bare => piece.surround(&marker, ""),
            Opening::Directive if !split::has_end_marker(previous.text()) => {
                previous.surround("", &format!("...{}", self.newline));
            }
            _ => {}
        }
    }
}
