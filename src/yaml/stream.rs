//! A whole input: its documents, each with its text and tree.

use std::fmt;
use std::sync::Arc;

use super::context::ParseContext;
use super::document::{DocumentText, ParsedDocument};
use super::edits::Edits;
use super::error::{Error, ProblemAt};
use super::join::{self, OutputDocument};
use super::list::{self, PARALLEL_BYTES};
use super::node::Node;
use super::parse::parse;
use super::tree::Tree;
use super::{split, text};
use crate::parallel;

/// YAML documents, or JSON objects in a row, that print as the text they were read from.
#[derive(Clone)]
pub struct Stream<'t> {
    byte_order_mark: &'t str,
    documents: Vec<ParsedDocument<'t>>,
    /// JSON objects with no `---` between them.
    is_json_sequence: bool,
    file: Option<&'t str>,
    opaque: &'static [&'static str],
}

impl<'t> Stream<'t> {
    /// `file` names the input in messages. The values of the keys in `opaque` read as absent, and are mostly not
    /// even checked for syntax.
    pub fn parse(text: &'t str, file: Option<&'t str>, opaque: &'static [&'static str]) -> Result<Self, Error> {
        let body = text.strip_prefix(text::BYTE_ORDER_MARK).unwrap_or(text);
        let json_objects = split::json_objects(body);
        let stream = Self {
            byte_order_mark: &text[..text.len() - body.len()],
            documents: Vec::new(),
            is_json_sequence: json_objects.is_some(),
            file,
            opaque,
        };
        let context = ParseContext::new(opaque);
        let texts = json_objects.unwrap_or_else(|| split::documents(body));
        stream.with_documents(parallel::map(body.len() >= PARALLEL_BYTES, texts, |text| {
            (DocumentText::Input(text), list::parse_in_shards(&context, text).map(Arc::new))
        }))
    }

    /// The root of each document that is not empty or null.
    pub fn roots(&self) -> impl Iterator<Item = Node<'_>> {
        self.documents.iter().filter_map(Node::root).filter(|root| !root.is_null())
    }

    /// The stream after the edits. Its line numbers are those of the new text.
    pub fn edited(&self, edits: &Edits<'_>) -> Result<Self, Error> {
        edits.check(&self.documents)?;
        let context = ParseContext::new(self.opaque);
        let outputs = join::output_documents(&self.documents, self.is_json_sequence, edits);
        let bytes: usize = outputs.iter().map(OutputDocument::bytes_to_parse).sum();
        let documents = parallel::map(bytes >= PARALLEL_BYTES, outputs, |output| match output {
            OutputDocument::Kept(document) => (document.text.clone(), Ok(document.tree.clone())),
            OutputDocument::Written { text, parsed_items } => {
                let tree = parse(&context, &text, 0, &parsed_items).map(Arc::new);
                (DocumentText::Written(Arc::new(text)), tree)
            }
        });
        self.with_documents(documents)
            .map_err(|error| Error { message: format!("the edited text is not valid: {}", error.message), ..error })
    }

    /// The text in order. Concatenated, it is the whole stream, byte for byte.
    pub fn chunks(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self.byte_order_mark).chain(self.documents.iter().map(|document| &*document.text))
    }

    fn with_documents(&self, parsed: Vec<(DocumentText<'t>, Result<Arc<Tree>, ProblemAt>)>) -> Result<Self, Error> {
        let (mut documents, mut first_line) = (Vec::with_capacity(parsed.len()), 1);
        for (text, tree) in parsed {
            first_line += documents.last().map_or(0, |above: &ParsedDocument| text::count_lines(above.text.as_bytes()));
            let tree = tree.map_err(|failure| failure.locate(&text, self.file, first_line))?;
            documents.push(ParsedDocument { text, tree, file: self.file, first_line });
        }
        Ok(Self { documents, ..*self })
    }
}

impl fmt::Display for Stream<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.chunks().try_for_each(|chunk| f.write_str(chunk))
    }
}

/// Shows no text, which may hold keys.
impl fmt::Debug for Stream<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").field("file", &self.file).field("documents", &self.documents.len()).finish()
    }
}
