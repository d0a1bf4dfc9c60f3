//! Puts the documents of an edited stream in order, and adds `---` or `...` where two of them newly meet.

use serde_json::Value;

use super::cut::ParsedItems;
use super::document::ParsedDocument;
use super::edits::Edits;
use super::layout::{self, SpliceWriter};
use super::node::Node;
use super::split::{self, DocumentOpening};
use super::write::WriteStyle;
use super::{reuse, splice, text};

pub enum OutputDocument<'s, 't> {
    Kept(&'s ParsedDocument<'t>),
    Written { text: String, parsed_items: Vec<ParsedItems<'s>> },
}

impl OutputDocument<'_, '_> {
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
        let mut parsed_items = match self {
            Self::Kept(document) => reuse::untouched_items(&document.tree, &[]),
            Self::Written { parsed_items, .. } => std::mem::take(parsed_items),
        };
        parsed_items.iter_mut().for_each(|items| items.start += before.len());
        *self = Self::Written { text, parsed_items };
    }
}

/// `is_json` says that the input is JSON objects in a row, which take no markers.
pub fn output_documents<'s, 't>(
    input: &'s [ParsedDocument<'t>],
    is_json: bool,
    edits: &Edits<'s>,
) -> Vec<OutputDocument<'s, 't>> {
    let mut joiner = Joiner { outputs: Vec::new(), is_json, at_seam: false, newline: "\n" };
    for document in input {
        joiner.newline = text::newline(&document.text).unwrap_or(joiner.newline);
        let Some(root) = Node::root(document).filter(|&root| edits.change(root).is_some() || edits.alters(root)) else {
            joiner.push(OutputDocument::Kept(document));
            continue;
        };
        let style = layout::style(root, joiner.newline);
        let change = edits.change(root);
        change.iter().flat_map(|change| &change.before).for_each(|value| joiner.insert(value, style));
        if edits.removes(root) {
            joiner.at_seam = true;
        } else if edits.alters(root) {
            let splices = splice::splices(root, edits, SpliceWriter::new(root, style));
            let parsed_items = reuse::untouched_items(&document.tree, &splices);
            joiner.push(OutputDocument::Written { text: layout::apply(&document.text, &splices), parsed_items });
        } else {
            joiner.push(OutputDocument::Kept(document));
        }
        change.iter().flat_map(|change| &change.after).for_each(|value| joiner.insert(value, style));
    }
    joiner.outputs
}

struct Joiner<'s, 't> {
    outputs: Vec<OutputDocument<'s, 't>>,
    is_json: bool,
    /// Whether the next document did not follow the last one in the input.
    at_seam: bool,
    newline: &'static str,
}

impl<'s, 't> Joiner<'s, 't> {
    fn insert(&mut self, value: &Value, style: WriteStyle) {
        let text = if self.is_json {
            style.json(value, Some(0)) + self.newline
        } else {
            ["---", self.newline, &style.document(value)].concat()
        };
        self.at_seam = true;
        self.push(OutputDocument::Written { text, parsed_items: Vec::new() });
        self.at_seam = true;
    }

    fn push(&mut self, mut output: OutputDocument<'s, 't>) {
        if std::mem::take(&mut self.at_seam) {
            self.separate(&mut output);
        }
        self.outputs.push(output);
    }

    fn separate(&mut self, output: &mut OutputDocument<'s, 't>) {
        let is_second = self.outputs.len() == 1;
        let Some(previous) = self.outputs.last_mut() else { return };
        match previous.text().as_bytes().last() {
            Some(b'\n') => {}
            // A whole line break after it would be a blank line.
            Some(b'\r') => previous.surround("", "\n"),
            _ => previous.surround("", self.newline),
        }
        if self.is_json {
            return;
        }
        let marker = format!("---{}", self.newline);
        // Kubernetes' YAMLOrJSONDecoder takes a stream that opens with a brace for JSON.
        if is_second && previous.text().trim_start().starts_with('{') {
            previous.surround(&marker, "");
        }
        match split::opening(output.text()) {
            DocumentOpening::Bare => output.surround(&marker, ""),
            // Directives may follow a document only after its `...` (section 9.2).
            DocumentOpening::Directive if !split::has_end_marker(previous.text()) => {
                previous.surround("", &format!("...{}", self.newline));
            }
            _ => {}
        }
    }
}
