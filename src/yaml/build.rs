//! Turns the parser's events into a tree.
//!
//! The parser reads a skeleton: the document with a placeholder for each cut. It reports where values are, but not
//! dashes, colons or anchors, so a cursor follows it through the skeleton and finds those.

mod expand;

use std::collections::HashMap;
use std::ops::Range;

use granit_parser::{Event, Parser, ScalarStyle, Span, StructureStyle, Tag};

use super::context::ParseContext;
use super::cut::{Cut, PLACEHOLDER};
use super::error::{Problem, ProblemAt};
use super::scalar;
use super::text::{self, byte, is_white, next_token};
use super::tree::{MAX_DEPTH, NodeRecord, Notation, TextRange, Tree, ValueType, Visibility};

/// `depth` counts the collections around the text. An error's offset refers to the skeleton.
pub fn build(
    context: &ParseContext,
    text: &str,
    skeleton: &str,
    depth: usize,
    cuts: &[Cut],
) -> Result<Tree, ProblemAt> {
    let options = granit_parser::options! {
        emit_comments: false,
        flow_nesting_limit: MAX_DEPTH,
        block_nesting_limit: MAX_DEPTH,
    };
    let mut builder = TreeBuilder {
        context,
        text,
        skeleton,
        cuts,
        has_cuts: !cuts.is_empty(),
        shift: 0,
        cursor: 0,
        max_depth: MAX_DEPTH - depth,
        tree: Tree { records: Vec::with_capacity(expected_nodes(skeleton, cuts)), ..Tree::default() },
        open: Vec::new(),
        key: None,
        anchors: HashMap::new(),
    };
    for event in Parser::new_from_str_with_options(skeleton, options) {
        let (event, span) =
            event.map_err(|error| Problem::from(error.kind()).at(error.marker().byte_offset().unwrap_or(0)))?;
        let range = span.byte_range().unwrap_or_default();
        builder.event(&event, &span, range.clone()).map_err(|problem| problem.at(range.start))?;
    }
    if !builder.cuts.is_empty() {
        return Err(Problem::WrongCut.at(0));
    }
    builder.tree.records.shrink_to_fit();
    builder.tree.decoded.shrink_to_fit();
    Ok(builder.tree)
}

/// Growing the array is slow. Most lines have one node, and some have two.
fn expected_nodes(skeleton: &str, cuts: &[Cut]) -> usize {
    // A text may be nothing but blank lines, so the guess has a limit.
    const MOST_LINES: usize = 1 << 16;
    let parsed_before = cuts.iter().flat_map(|cut| &cut.items).map(|items| items.indices.len());
    text::count_lines(skeleton.as_bytes()).min(MOST_LINES) * 5 / 4 + parsed_before.sum::<usize>()
}

/// What an `&anchor` names, and where it is written.
#[derive(Clone, Copy)]
enum Anchor {
    Key { offset: usize, value_type: ValueType, value: TextRange },
    Value { offset: usize, index: u32 },
}

struct TreeBuilder<'a> {
    context: &'a ParseContext,
    text: &'a str,
    skeleton: &'a str,
    /// The cuts that the parser has not reached yet.
    cuts: &'a [Cut<'a>],
    has_cuts: bool,
    /// Added to a skeleton offset at the cursor, this gives the offset in the full text.
    shift: isize,
    /// The end of the latest token, in the skeleton.
    cursor: usize,
    max_depth: usize,
    tree: Tree,
    /// The collections around the cursor.
    open: Vec<u32>,
    /// A mapping entry whose key has been read, and whose value comes next.
    key: Option<NodeRecord>,
    anchors: HashMap<usize, Anchor>,
}

impl TreeBuilder<'_> {
    fn event(&mut self, event: &Event, span: &Span, range: Range<usize>) -> Result<(), Problem> {
        let wants_key = self.key.is_none() && self.parent().is_some_and(|parent| parent.value_type == ValueType::Map);
        match event {
            Event::DocumentStart { .. } if !self.tree.records.is_empty() => return Err(Problem::SecondDocument),
            Event::DocumentStart { explicit: true, .. } => self.cursor = range.end,
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let (value_type, value) = self.scalar(value, *style, tag.as_deref(), &range);
                let range = if is_block(*style) { self.block_scalar_range(value, range) } else { range };
                if wants_key {
                    return self.scalar_key(value_type, value, *anchor_id, range);
                }
                let record = self.begin(*anchor_id, span)?;
                self.scalar_value(NodeRecord { value_type, value, ..record }, *style, range)?;
            }
            Event::Alias { anchor_id, .. } if wants_key => self.alias_key(*anchor_id, range)?,
            Event::Alias { anchor_id, .. } => {
                let record = self.begin(0, span)?;
                self.cursor = range.end;
                self.alias_value(record, *anchor_id)?;
            }
            Event::MappingStart { .. } | Event::SequenceStart { .. } if wants_key => return Err(Problem::ComplexKey),
            Event::MappingStart { style, anchor_id, .. } => {
                self.open(ValueType::Map, *style, *anchor_id, span, range)?
            }
            Event::SequenceStart { style, anchor_id, .. } => {
                self.open(ValueType::Seq, *style, *anchor_id, span, range)?
            }
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => self.close(range)?,
            _ => {}
        }
        Ok(())
    }

    fn parent(&self) -> Option<&NodeRecord> {
        self.open.last().map(|&index| self.tree.record(index))
    }

    fn in_text(&self, offset: usize) -> usize {
        offset.saturating_add_signed(self.shift)
    }

    /// The next token, past the comma between two entries in brackets.
    fn next_entry(&self) -> usize {
        let at = next_token(self.skeleton, self.cursor);
        if byte(self.skeleton, at) == b',' { next_token(self.skeleton, at + 1) } else { at }
    }

    fn scalar(
        &mut self,
        value: &str,
        style: ScalarStyle,
        tag: Option<&Tag>,
        range: &Range<usize>,
    ) -> (ValueType, TextRange) {
        let value = if matches!(style, ScalarStyle::Plain { implicit: true, .. }) { "" } else { value };
        let is_plain = matches!(style, ScalarStyle::Plain { .. });
        let is_typed = tag.map_or(is_plain, |tag| matches!(tag.core_suffix(), Some("null" | "bool" | "int" | "float")));
        let value_type = match is_typed {
            true if scalar::is_null(value) => ValueType::Null,
            true => ValueType::Plain,
            false => ValueType::String,
        };
        let start = self.in_text(range.start) + usize::from(!is_plain);
        if self.text.get(start..start + value.len()) == Some(value) {
            (value_type, TextRange::source(start, value.len()))
        } else {
            (value_type, self.tree.store(value))
        }
    }

    /// The range of a `|` or `>` scalar's text, without the blank lines below it that the parser's range includes.
    fn block_scalar_range(&self, value: TextRange, range: Range<usize>) -> Range<usize> {
        if self.tree.str(self.text, value).bytes().all(is_white) {
            return self.cursor..self.cursor;
        }
        range.start..text::line_end(self.skeleton, text::trim_back(self.skeleton, range.end))
    }

    fn scalar_key(
        &mut self,
        value_type: ValueType,
        key: TextRange,
        anchor_id: usize,
        range: Range<usize>,
    ) -> Result<(), Problem> {
        if range.is_empty() {
            return Err(Problem::ComplexKey);
        }
        if anchor_id != 0 {
            self.anchor(anchor_id, Anchor::Key { offset: self.in_text(range.start), value_type, value: key })?;
        }
        self.start_entry(value_type, key, range);
        Ok(())
    }

    fn start_entry(&mut self, value_type: ValueType, key: TextRange, range: Range<usize>) {
        let visibility = match self.tree.str(self.text, key) {
            "<<" if value_type == ValueType::Plain => Visibility::Merge,
            name if self.context.opaque.contains(&name) => Visibility::Opaque,
            _ => Visibility::Visible,
        };
        self.key = Some(NodeRecord {
            key,
            visibility,
            start: self.in_text(self.next_entry()) as u32,
            ..NodeRecord::default()
        });
        self.cursor = range.end;
    }

    /// Starts the record of the next value, and moves the cursor over its dash or colon, its anchor and its tag.
    fn begin(&mut self, anchor_id: usize, span: &Span) -> Result<NodeRecord, Problem> {
        let in_block = self.parent().is_some_and(|parent| parent.notation == Notation::Block);
        let at = self.next_entry();
        let mut record = match self.key.take() {
            Some(entry) if self.is_colon(in_block) => {
                self.cursor = at + 1;
                entry
            }
            Some(entry) => NodeRecord { notation: Notation::KeyOnly, ..entry },
            None if in_block && self.has_tab_after(at) => return Err(Problem::TabAfterDash),
            None => {
                self.cursor = at + usize::from(in_block);
                NodeRecord { start: self.in_text(at) as u32, ..NodeRecord::default() }
            }
        };
        record.after_indicator = self.in_text(self.cursor) as u32;
        record.parent = self.open.last().copied().unwrap_or(0);

        let tag = span.tag_span().and_then(|tag| tag.byte_range());
        if let Some(tag) = tag.as_ref().filter(|tag| tag.start == next_token(self.skeleton, self.cursor)) {
            self.cursor = tag.end;
        }
        if anchor_id != 0 {
            let at = next_token(self.skeleton, self.cursor);
            self.anchor(anchor_id, Anchor::Value { offset: self.in_text(at), index: self.tree.next_index() })?;
            self.cursor = text::skip_while(self.skeleton, at, |byte| !is_white(byte) && !b",[]{}".contains(&byte));
        }
        self.cursor = self.cursor.max(tag.map_or(0, |tag| tag.end));
        Ok(record)
    }

    /// YAML allows a tab after `-` (section 6.2), but go-yaml refuses it, and the item would have no definite column.
    fn has_tab_after(&self, dash: usize) -> bool {
        byte(self.skeleton, text::skip_while(self.skeleton, dash + 1, |byte| byte == b' ')) == b'\t'
            && !text::ends_line(self.skeleton, dash + 1)
    }

    fn is_colon(&self, in_block: bool) -> bool {
        let at = next_token(self.skeleton, self.cursor);
        byte(self.skeleton, at) == b':' && (!in_block || is_white(byte(self.skeleton, at + 1)))
    }

    fn scalar_value(&mut self, mut record: NodeRecord, style: ScalarStyle, range: Range<usize>) -> Result<(), Problem> {
        if is_block(style) {
            record.notation = Notation::Block;
            self.cursor = range.end.max(text::line_end(self.skeleton, next_token(self.skeleton, self.cursor)));
        } else if !range.is_empty() {
            self.cursor = range.end;
        }
        if let [cut, ahead @ ..] = self.cuts
            && range.len() == 1
            && self.in_text(range.end) == cut.range.start + PLACEHOLDER.len()
        {
            self.cuts = ahead;
            self.shift += cut.range.len() as isize - PLACEHOLDER.len() as isize;
            match (&cut.items, self.parent().map(|parent| parent.value_type)) {
                (None, _)
                    if record.visibility == Visibility::Opaque
                        && record.after_indicator as usize == cut.range.start => {}
                (Some(items), Some(ValueType::Seq)) if self.open.len() == 2 => {
                    self.tree.graft(record.parent, items.tree, items.indices.clone(), items.start);
                    return Ok(());
                }
                _ => return Err(Problem::WrongCut),
            }
        }
        self.tree.records.push(record);
        self.finish(self.tree.next_index() - 1)
    }

    fn open(
        &mut self,
        value_type: ValueType,
        style: StructureStyle,
        anchor_id: usize,
        span: &Span,
        range: Range<usize>,
    ) -> Result<(), Problem> {
        if self.open.len() >= self.max_depth {
            return Err(Problem::TooDeep);
        }
        let record = self.begin(anchor_id, span)?;
        let notation = match (style, self.skeleton.get(range.clone())) {
            (StructureStyle::Block, _) => Notation::Block,
            (_, Some("{" | "[")) => {
                self.cursor = range.end;
                Notation::Flow
            }
            _ => Notation::Pair,
        };
        self.open.push(self.tree.next_index());
        self.tree.records.push(NodeRecord { value_type, notation, ..record });
        Ok(())
    }

    fn close(&mut self, range: Range<usize>) -> Result<(), Problem> {
        let Some(index) = self.open.pop() else { return Ok(()) };
        let NodeRecord { value_type, notation, visibility, .. } = *self.tree.record(index);
        if notation == Notation::Flow {
            self.cursor = range.end;
        }
        // An opaque value's contents are dropped, unless there are anchors: editing may then have to write it out.
        if visibility == Visibility::Opaque && !self.tree.has_anchors {
            self.tree.records.truncate(index as usize + 1);
        }
        self.tree.record_mut(index).subtree_end = self.tree.next_index();
        if value_type == ValueType::Map {
            self.shadow_duplicates(index);
        }
        self.finish(index)
    }

    fn finish(&mut self, index: u32) -> Result<(), Problem> {
        let (next, end) = (self.tree.next_index(), self.in_text(self.cursor) as u32);
        let record = self.tree.record_mut(index);
        (record.subtree_end, record.end) = (next, end);
        if record.visibility == Visibility::Merge { self.merge(index) } else { Ok(()) }
    }
}

fn is_block(style: ScalarStyle) -> bool {
    matches!(style, ScalarStyle::Literal { .. } | ScalarStyle::Folded { .. })
}

#[cfg(test)]
mod tests {
    use super::expected_nodes;

    #[test]
    fn blank_lines_do_not_reserve_memory_without_bound() {
        assert_eq!(expected_nodes(&"\n".repeat(1 << 22), &[]), expected_nodes(&"\n".repeat(1 << 20), &[]));
    }
}
