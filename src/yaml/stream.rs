//! A whole input: its documents, each with its text and tree.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use rayon::prelude::*;

use super::error::{Error, Fault};
use super::join::{self, Piece};
use super::list::{self, PARALLEL_BYTES};
use super::parse::Reader;
use super::tree::Tree;
use super::{Edits, Node, split, text};

/// YAML documents, or JSON objects in a row, that print as the text they were read from.
#[derive(Clone)]
pub struct Stream<'t> {
    byte_order_mark: &'t str,
    pub(super) documents: Vec<Document<'t>>,
    /// JSON objects with no `---` between them.
    pub(super) is_json_sequence: bool,
    file: Option<&'t str>,
    opaque: &'static [&'static str],
}

#[derive(Clone)]
pub(super) struct Document<'t> {
    pub text: Text<'t>,
    pub tree: Arc<Tree>,
    pub file: Option<&'t str>,
    pub first_line: usize,
}

#[derive(Clone)]
pub(super) enum Text<'t> {
    Input(&'t str),
    Written(Arc<String>),
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        match self {
            Self::Input(text) => text,
            Self::Written(text) => text,
        }
    }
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
        let reader = Reader::new(opaque);
        let texts = json_objects.unwrap_or_else(|| split::documents(body));
        stream.with(map(texts, body.len(), |text| (Text::Input(text), list::read(&reader, text).map(Arc::new))))
    }

    /// The root of each document that is not empty or null.
    pub fn roots(&self) -> impl Iterator<Item = Node<'_>> {
        self.documents.iter().filter_map(Node::root).filter(|root| !root.is_null())
    }

    /// The stream after the edits. Its line numbers are those of the new text.
    pub fn edited(&self, edits: &Edits<'_>) -> Result<Self, Error> {
        edits.check(self)?;
        let reader = Reader::new(self.opaque);
        let pieces = join::pieces(self, edits);
        let bytes = pieces.iter().map(Piece::bytes_to_parse).sum();
        let documents = map(pieces, bytes, |piece| match piece {
            Piece::Kept(document) => (document.text.clone(), Ok(document.tree.clone())),
            Piece::Written { text, known } => {
                let tree = reader.read(&text, 0, &known).map(Arc::new);
                (Text::Written(Arc::new(text)), tree)
            }
        });
        self.with(documents)
            .map_err(|error| Error { message: format!("the edited text is not valid: {}", error.message), ..error })
    }

    /// The text in order. Concatenated, it is the whole stream, byte for byte.
    pub fn chunks(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self.byte_order_mark).chain(self.documents.iter().map(|document| &*document.text))
    }

    fn with(&self, parsed: Vec<(Text<'t>, Result<Arc<Tree>, Fault>)>) -> Result<Self, Error> {
        let (mut documents, mut first_line) = (Vec::with_capacity(parsed.len()), 1);
        for (text, tree) in parsed {
            first_line += documents.last().map_or(0, |above: &Document| text::count_lines(above.text.as_bytes()));
            let tree = tree.map_err(|fault| fault.locate(&text, self.file, first_line))?;
            documents.push(Document { text, tree, file: self.file, first_line });
        }
        Ok(Self { documents, ..*self })
    }
}

/// On all cores if the work, measured in bytes, repays it.
fn map<T: Send, U: Send>(items: Vec<T>, bytes: usize, work: impl Fn(T) -> U + Send + Sync) -> Vec<U> {
    if bytes >= PARALLEL_BYTES && items.len() > 1 {
        items.into_par_iter().map(work).collect()
    } else {
        items.into_iter().map(work).collect()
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
