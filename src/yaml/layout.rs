//! Fits new text in among a document's own, and takes old text out, in block and in flow style.

use std::ops::Range;

use serde_json::Value;

use super::node::Node;
use super::text::{self, byte, is_white, line_end, next_token};
use super::tree::{Notation, ValueType};
use super::write::WriteStyle;

/// Replaces a range of a document with new text.
pub struct Splice {
    pub range: Range<usize>,
    pub text: String,
}

pub fn apply(text: &str, splices: &[Splice]) -> String {
    let added: usize = splices.iter().map(|splice| splice.text.len()).sum();
    let (mut edited, mut from) = (String::with_capacity(text.len() + added), 0);
    for splice in splices {
        edited.extend([&text[from..splice.range.start], &splice.text]);
        from = splice.range.end;
    }
    edited + &text[from..]
}

/// The removals and insertions between two entries that an edit keeps.
#[derive(Default)]
pub struct EntryGap<'a> {
    pub previous: Option<Node<'a>>,
    /// The first and the last entry that are removed.
    pub dropped: Option<(Node<'a>, Node<'a>)>,
    /// New items, or new entries with their keys.
    pub inserted: Vec<(Option<String>, Value)>,
    pub next: Option<Node<'a>>,
}

/// The indentation of the document's first nested mapping and first sequence.
pub fn style(root: Node<'_>, newline: &'static str) -> WriteStyle {
    let text = &*root.document.text;
    let indent = |value_type| {
        let nodes = (1..root.record().subtree_end).map(|index| root.relative(index));
        nodes.filter(|node| node.record().value_type == value_type && node.key().is_some()).find_map(|node| {
            let inner = text::own_line_column(text, start(node.children().next()?))?;
            let is_regular = node.record().notation == Notation::Block || root.record().notation == Notation::Flow;
            inner.checked_sub(text::own_line_column(text, start(node))?).filter(|_| is_regular)
        })
    };
    let (map, seq) = (indent(ValueType::Map), indent(ValueType::Seq));
    let map_indent = map.or(seq).filter(|&indent| indent > 0).unwrap_or(WriteStyle::default().map_indent);
    WriteStyle { newline, map_indent, seq_indent: seq.unwrap_or(map_indent), ..WriteStyle::default() }
}

/// Collects splices, which must be asked for in the order of the text.
pub struct SpliceWriter<'a> {
    text: &'a str,
    style: WriteStyle,
    is_block: bool,
    /// Whether the document may have a `|+` scalar, whose value includes the blank lines below it (section 8.1.1.2).
    blank_lines_count: bool,
    splices: Vec<Splice>,
}

impl<'a> SpliceWriter<'a> {
    pub fn new(root: Node<'a>, style: WriteStyle) -> Self {
        let text = &*root.document.text;
        let blank_lines_count = memchr::memchr_iter(b'+', text.as_bytes())
            .any(|at| matches!(text.as_bytes()[..at], [.., b'|' | b'>'] | [.., b'|' | b'>', b'0'..=b'9']));
        Self {
            text,
            style,
            is_block: root.record().notation == Notation::Block,
            blank_lines_count,
            splices: Vec::new(),
        }
    }

    pub fn finish(mut self) -> Vec<Splice> {
        // The document may now end in a `|` scalar, whose value includes its last line break (section 8.1.1.2).
        let end = self.text.len();
        if self.is_block && self.splices.last().is_some_and(|splice| splice.range.end == end) {
            self.splice(end..end, self.style.newline);
        }
        if self.blank_lines_count {
            self.keep_line_breaks_apart();
        }
        self.splices
    }

    /// A lone carriage return is a line break. If a line feed came to follow it, the two would count as one.
    fn keep_line_breaks_apart(&mut self) {
        let (mut from, mut follows_return) = (0, false);
        let mut splices = self.splices.iter_mut().peekable();
        while let Some(Splice { range, text }) = splices.next() {
            let before = &self.text[from..range.start];
            let after = &self.text[range.end..splices.peek().map_or(self.text.len(), |next| next.range.start)];
            follows_return = before.ends_with('\r') || before.is_empty() && follows_return;
            if follows_return && (text.starts_with('\n') || text.is_empty() && after.starts_with('\n')) {
                text.insert(0, '\n');
            }
            (from, follows_return) = (range.end, follows_return && text.is_empty());
        }
    }

    pub fn splice(&mut self, range: Range<usize>, text: impl Into<String>) {
        self.splices.push(Splice { range, text: text.into() });
    }

    pub fn has_dropped(&self, offset: usize) -> bool {
        let next = self.splices.partition_point(|splice| splice.range.end <= offset);
        self.splices.get(next).is_some_and(|splice| splice.range.contains(&offset))
    }

    /// Replaces a value, with its anchor and tag.
    pub fn replace(&mut self, node: Node<'a>, value: &Value) {
        let parent = node.parent();
        if !parent.exists() {
            let is_spread = text::line_end(self.text, start(node)) < end(node);
            self.replace_inline(node, &self.style.json(value, is_spread.then_some(0)));
        } else if parent.record().notation == Notation::Block {
            self.replace_in_block(node, value);
        } else {
            self.replace_inline(node, &self.style.json(value, self.flow_column(parent)));
        }
    }

    pub fn fill(&mut self, parent: Node<'a>, gap: EntryGap<'a>) {
        match parent.record().notation {
            _ if gap.dropped.is_none() && gap.inserted.is_empty() => {}
            Notation::Block => self.fill_block(gap),
            _ => self.fill_flow(parent, gap),
        }
    }

    fn replace_inline(&mut self, node: Node<'a>, value: &str) {
        let begin = next_token(self.text, after_indicator(node)).min(end(node));
        let space = if begin == after_indicator(node) && begin > start(node) { " " } else { "" };
        self.splice_before_comment(begin..end(node), format!("{space}{value}"));
    }

    /// go-yaml accepts a `#` right after a quote, but after unquoted text it would be part of the value (section 7.3.3).
    fn splice_before_comment(&mut self, range: Range<usize>, text: String) {
        let space = if byte(self.text, range.end) == b'#' { " " } else { "" };
        self.splice(range, text + space);
    }

    /// The new value's first line takes the old one's place, and its other lines follow any comment there.
    fn replace_in_block(&mut self, node: Node<'a>, value: &Value) {
        let (text, extent) = (self.text, self.extent(node));
        let first_line_end = line_end(text, after_indicator(node));
        let header_end = self.header_end(node);
        let starts_below = text::ends_line(text, header_end)
            && end(node) >= first_line_end
            && node.record().notation == Notation::Block;

        let style = WriteStyle { literals: starts_below || extent == line_end(text, end(node)), ..self.style };
        let written = style.block_value(value, node.key().is_some(), text::column(text, start(node)));
        let (head, body) = written.split_at(line_end(&written, 0));
        if starts_below {
            self.splice_before_comment(after_indicator(node)..header_end, head.to_owned());
            self.splice(first_line_end..extent, body);
        } else if body.is_empty() && (first_line_end >= end(node) || node.record().notation != Notation::Block) {
            self.replace_inline(node, head.trim_start());
        } else {
            self.splice_before_comment(after_indicator(node)..end(node), head.to_owned());
            self.splice(extent..extent, body);
        }
    }

    /// The end of the anchor, tag and `|` that follow the node's colon or dash on its line.
    fn header_end(&self, node: Node<'a>) -> usize {
        let mut end = after_indicator(node);
        loop {
            let at = text::skip_blanks(self.text, end);
            end = match byte(self.text, at) {
                b'&' | b'!' => text::skip_while(self.text, at, |byte| !is_white(byte)),
                b'|' | b'>' => text::skip_while(self.text, at, |byte| !is_white(byte) && byte != b'#'),
                _ => return end,
            };
        }
    }

    /// The end of a block entry's last line, counting the deeper comments and blanks below it. If they stayed, and a
    /// `|` scalar ended up above them, they would become part of its value (section 8.1.2).
    fn extent(&self, node: Node<'a>) -> usize {
        let text = self.text;
        let column = text::column(text, start(node));
        let mut extent = line_end(text, end(node));
        let mut line = text::next_line(text, extent);
        while line < text.len() && text::ends_line(text, line) {
            let is_comment = byte(text, text::skip_blanks(text, line)) == b'#';
            let indentation = text::indentation(text, line);
            // Below a `|` scalar, a tab in the indentation would be an error.
            let is_deeper = indentation > column || byte(text, line + indentation) == b'\t';
            if is_deeper || (!is_comment && self.blank_lines_count) {
                extent = line_end(text, line);
            } else if is_comment {
                break;
            }
            line = text::next_line(text, line);
        }
        extent
    }

    fn fill_block(&mut self, gap: EntryGap<'a>) {
        let text = self.text;
        let Some(neighbour) = gap.previous.or(gap.next).or(gap.dropped.map(|(first, _)| first)) else { return };
        let column = text::column(text, start(neighbour));
        let line_break = self.style.line_break(column);
        let inserted = gap.inserted.iter().map(|(key, value)| self.style.block_entry(key.as_deref(), value, column));
        let inserted = inserted.collect::<Vec<_>>().join(&line_break);

        let dropped = gap.dropped.map(|(first, last)| start(first)..self.extent(last));
        match (gap.previous, dropped) {
            (None, None) => self.splice(start(neighbour)..start(neighbour), inserted + &line_break),
            (Some(previous), None) => {
                let at = self.extent(previous);
                self.splice(at..at, line_break + &inserted);
            }
            (_, Some(dropped)) if !inserted.is_empty() => self.splice(dropped, inserted),
            (Some(_), Some(dropped)) => self.splice(text::previous_line_end(text, dropped.start)..dropped.end, ""),
            (None, Some(dropped)) => {
                let range = match text::own_line_column(text, dropped.start) {
                    Some(column) => dropped.start - column..text::next_line(text, dropped.end),
                    // The first key of `- key: value`: the next one moves up, unless a comment is in the way.
                    None if text::trim_back(text, start(neighbour)) <= dropped.end => dropped.start..start(neighbour),
                    None => text::trim_back(text, dropped.start)..dropped.end,
                };
                self.splice(range, "");
            }
        }
    }

    /// The column of a flow collection's entries, if they stand on lines of their own.
    fn flow_column(&self, collection: Node<'a>) -> Option<usize> {
        text::own_line_column(self.text, start(collection.children().next()?))
            .filter(|_| collection.record().notation == Notation::Flow)
    }

    fn fill_flow(&mut self, parent: Node<'a>, gap: EntryGap<'a>) {
        let text = self.text;
        let column = self.flow_column(parent);
        let separator = self.style.json_separator(column);
        let inserted = gap.inserted.iter().map(|(key, value)| self.style.json_entry(key.as_deref(), value, column));
        let inserted = inserted.collect::<Vec<_>>().join(&separator);
        // A comma or bracket right after `key:` or a tag would be read as part of it.
        let space = |node: Node| {
            let record = node.record();
            let is_closed = record.notation == Notation::KeyOnly || text[..end(node)].ends_with(['"', '\'', ']', '}']);
            if is_closed || record.value.len() > 0 { "" } else { " " }
        };

        match (gap.previous, gap.dropped, gap.next) {
            (Some(previous), None, _) => {
                self.splice_before_comment(
                    end(previous)..end(previous),
                    format!("{}{separator}{inserted}", space(previous)),
                );
            }
            (None, None, Some(next)) => self.splice(start(next)..start(next), inserted + &separator),
            (None, None, None) => {}
            (_, Some((first, last)), _) if !inserted.is_empty() => {
                self.splice_before_comment(start(first)..end(last), inserted)
            }
            (Some(previous), Some((first, last)), None) if !text[end(previous)..start(first)].contains('#') => {
                self.splice_before_comment(end(previous)..end(last), space(previous).into());
            }
            (_, Some((first, last)), _) => {
                let comma = next_token(text, end(last));
                let mut until = if byte(text, comma) == b',' { comma + 1 } else { end(last) };
                if let Some(next) = gap.next.filter(|&next| text::trim_back(text, start(next)) == until) {
                    until = start(next);
                }
                self.splice(start(first)..until, "");
            }
        }
    }
}

fn start(node: Node<'_>) -> usize {
    node.record().start as usize
}

fn after_indicator(node: Node<'_>) -> usize {
    node.record().after_indicator as usize
}

fn end(node: Node<'_>) -> usize {
    node.record().end as usize
}
