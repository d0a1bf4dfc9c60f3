//! The read-only view of one value in a stream.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::{fmt, iter, ptr};

use serde_json::Value;

use super::document::ParsedDocument;
use super::error::{Error, Problem};
use super::tree::{LINE_INDEX_BYTES, NodeRecord, TextRange, Tree, ValueType, Visibility};
use super::{scalar, text};

/// A place in a stream. Nodes are equal if they are the same place, and ordered as the stream is.
///
/// A node may be absent, so that lookups chain. Its line, file and path are then those of its nearest ancestor.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub(super) document: &'a ParsedDocument<'a>,
    pub(super) index: u32,
    absent: bool,
}

impl<'a> Node<'a> {
    /// The last of equal keys wins, and `<<` is resolved.
    pub fn get(self, key: &str) -> Self {
        let has_key = |entry: &Self| entry.record().key.len() == key.len() && entry.name() == key;
        self.visible_children(ValueType::Map).find(has_key).unwrap_or(self.as_absent())
    }

    pub fn at(self, path: &[&str]) -> Self {
        path.iter().fold(self, |node, key| node.get(key))
    }

    /// Whether the key or item is there, even if null.
    pub fn exists(self) -> bool {
        !self.absent
    }

    /// Absent or null.
    pub fn is_null(self) -> bool {
        self.value_type() == ValueType::Null
    }

    pub fn is_map(self) -> bool {
        self.value_type() == ValueType::Map
    }

    pub fn is_seq(self) -> bool {
        self.value_type() == ValueType::Seq
    }

    /// The text of any scalar but null.
    pub fn str(self) -> Option<&'a str> {
        matches!(self.value_type(), ValueType::Plain | ValueType::String).then(|| self.text(self.record().value))
    }

    /// An unquoted YAML 1.1 boolean.
    pub fn bool(self) -> Option<bool> {
        scalar::bool(self.plain()?)
    }

    /// An unquoted YAML 1.1 integer.
    pub fn int(self) -> Option<i64> {
        scalar::int(self.plain()?)?.try_into().ok()
    }

    /// Empty unless this is a sequence.
    pub fn items(self) -> impl Iterator<Item = Node<'a>> + Clone + 'a {
        self.visible_children(ValueType::Seq)
    }

    /// The entries that take effect. Empty unless this is a mapping.
    pub fn entries(self) -> impl Iterator<Item = (&'a str, Node<'a>)> + Clone + 'a {
        self.visible_children(ValueType::Map).map(|entry| (entry.name(), entry))
    }

    /// Every scalar value but null, at or below this node.
    pub fn scalars(self) -> impl Iterator<Item = Node<'a>> + 'a {
        let tree = self.tree();
        let (mut index, end) = (self.index, if self.absent { 0 } else { self.record().subtree_end });
        iter::from_fn(move || {
            while index < end {
                let (node, record) = (self.relative(index), tree.record(index));
                index = if record.visibility == Visibility::Visible { index + 1 } else { record.subtree_end };
                if record.visibility == Visibility::Visible
                    && matches!(record.value_type, ValueType::Plain | ValueType::String)
                {
                    return Some(node);
                }
            }
            None
        })
    }

    /// Absent for a root. For an absent node, its nearest ancestor.
    pub fn parent(self) -> Self {
        match self.index {
            index if self.absent => self.relative(index),
            0 => self.as_absent(),
            _ => self.relative(self.record().parent),
        }
    }

    /// The key that it stands under.
    pub fn key(self) -> Option<&'a str> {
        (self.exists() && self.parent().is_map()).then(|| self.name())
    }

    /// As in `spec.containers[0].name`, from the document's root.
    pub fn path(self) -> String {
        self.path_from(self.relative(0))
    }

    pub fn path_from(self, ancestor: Node<'a>) -> String {
        let lineage = iter::successors(Some(self.relative(self.index)), |node| Some(node.parent()));
        let steps: Vec<_> = lineage.take_while(|&node| node != ancestor && node.index != 0).collect();
        let mut path = String::new();
        for step in steps.into_iter().rev() {
            match step.key() {
                Some(key) => path.extend([if path.is_empty() { "" } else { "." }, key]),
                None => path += &format!("[{}]", step.parent().items().take_while(|&item| item != step).count()),
            }
        }
        path
    }

    /// The line of its key, or else of the node itself. Counted from 1, in the whole input.
    pub fn line(self) -> usize {
        self.document.first_line + self.lines_above()
    }

    /// The text of [`Self::line`], or of a very long one the part around this node.
    pub fn source_line(self) -> &'a str {
        let (text, at) = (&*self.document.text, self.record().start as usize);
        let from = (at.saturating_sub(LINE_INDEX_BYTES)..=at).find(|&from| text.is_char_boundary(from)).unwrap_or(at);
        let to = (at + LINE_INDEX_BYTES..text.len()).find(|&to| text.is_char_boundary(to)).unwrap_or(text.len());
        let near = &text[from..to];
        &near[text::line_start(near, at - from)..text::line_end(near, at - from)]
    }

    pub fn file(self) -> Option<&'a str> {
        self.document.file
    }

    /// The comment lines above its document's root, without `# `.
    pub fn leading_comments(self) -> impl Iterator<Item = &'a str> + 'a {
        let above = self.document.text.get(..self.tree().record(0).start as usize).unwrap_or_default();
        above.lines().filter_map(|line| Some(line.split_once('#')?.1.trim()))
    }

    /// Typed as YAML 1.1, and without opaque entries.
    pub fn to_json(self) -> Value {
        match self.value_type() {
            ValueType::Null => Value::Null,
            ValueType::Plain => scalar::to_json(self.text(self.record().value)),
            ValueType::String => self.text(self.record().value).into(),
            ValueType::Map => self.entries().map(|(key, entry)| (key, entry.to_json())).collect(),
            ValueType::Seq => self.items().map(Self::to_json).collect(),
        }
    }

    pub(super) fn root(document: &'a ParsedDocument<'a>) -> Option<Self> {
        (!document.tree.records.is_empty()).then_some(Self { document, index: 0, absent: false })
    }

    pub(super) fn tree(self) -> &'a Tree {
        &self.document.tree
    }

    pub(super) fn record(self) -> &'a NodeRecord {
        self.tree().record(self.index)
    }

    /// Another node of the same document.
    pub(super) fn relative(self, index: u32) -> Self {
        Self { index, absent: false, ..self }
    }

    /// The range that holds its descendants in a map that is keyed by node.
    pub(super) fn descendants(self) -> std::ops::Range<Self> {
        self.relative(self.index + 1)..self.relative(self.record().subtree_end)
    }

    /// Includes the entries that readers do not see.
    pub(super) fn children(self) -> impl Iterator<Item = Node<'a>> + Clone + 'a {
        self.tree().children(self.index).map(move |index| self.relative(index))
    }

    /// The key of a mapping entry.
    pub(super) fn name(self) -> &'a str {
        self.text(self.record().key)
    }

    pub(super) fn error(self, problem: Problem) -> Error {
        problem.at(self.record().start as usize).locate(&self.document.text, self.file(), self.document.first_line)
    }

    fn as_absent(self) -> Self {
        Self { absent: true, ..self }
    }

    fn value_type(self) -> ValueType {
        if self.absent { ValueType::Null } else { self.record().value_type }
    }

    fn text(self, str: TextRange) -> &'a str {
        self.tree().str(&self.document.text, str)
    }

    fn plain(self) -> Option<&'a str> {
        self.str().filter(|_| self.value_type() == ValueType::Plain)
    }

    fn visible_children(self, value_type: ValueType) -> impl Iterator<Item = Node<'a>> + Clone + 'a {
        let children = (self.value_type() == value_type).then(|| self.children());
        children.into_iter().flatten().filter(|child| child.record().visibility == Visibility::Visible)
    }

    fn lines_above(self) -> usize {
        let (text, at) = (self.document.text.as_bytes(), self.record().start as usize);
        let through = self.tree().lines_through_block.get_or_init(|| {
            let add = |sum: &mut usize, block| {
                *sum += text::count_lines(block);
                Some(*sum)
            };
            text.chunks(LINE_INDEX_BYTES).scan(0, add).collect()
        });
        let above = (at / LINE_INDEX_BYTES).checked_sub(1).map_or(0, |block| through[block]);
        above + text::count_lines(&text[at - at % LINE_INDEX_BYTES..at])
    }

    /// A stream's documents lie in one array, so their addresses give their order.
    fn place(self) -> (usize, u32, bool) {
        (ptr::from_ref(self.document).addr(), self.index, self.absent)
    }
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.place() == other.place()
    }
}

impl Eq for Node<'_> {}

impl Hash for Node<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.place().hash(state);
    }
}

/// Streams are ordered by their file names.
impl Ord for Node<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.file(), self.place()).cmp(&(other.file(), other.place()))
    }
}

impl PartialOrd for Node<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Shows no value, which may be a key.
impl fmt::Debug for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}`{}` on line {}", if self.absent { "nothing under " } else { "" }, self.path(), self.line())
    }
}
