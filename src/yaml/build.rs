//! Turns the parser's events into a tree.
//!
//! The parser reads a skeleton: the document with a placeholder for each cut. It reports where values are, but not
//! dashes, colons or anchors, so a cursor follows it through the skeleton and finds those.

mod expand;

use std::collections::HashMap;
use std::ops::Range;

use granit_parser::{Event, Parser, ScalarStyle, Span, StructureStyle, Tag};

use super::error::{Fault, Problem};
use super::parse::{Cut, PLACEHOLDER, Reader};
use super::scalar;
use super::text::{self, byte, is_white, next_token};
use super::tree::{Form, Kind, MAX_DEPTH, Role, Slot, Str, Tree};
use expand::Anchor;

/// A fault's offset is one in the skeleton.
pub fn build(reader: &Reader, text: &str, skeleton: &str, depth: usize, cuts: &[Cut]) -> Result<Tree, Fault> {
    let options = granit_parser::options! {
        emit_comments: false,
        flow_nesting_limit: MAX_DEPTH,
        block_nesting_limit: MAX_DEPTH,
    };
    let mut builder = Builder {
        reader,
        text,
        skeleton,
        cuts,
        has_cuts: !cuts.is_empty(),
        shift: 0,
        cursor: 0,
        max_depth: MAX_DEPTH - depth,
        tree: Tree::default(),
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
    builder.tree.slots.shrink_to_fit();
    builder.tree.decoded.shrink_to_fit();
    Ok(builder.tree)
}

struct Builder<'a> {
    reader: &'a Reader,
    text: &'a str,
    skeleton: &'a str,
    /// Those still ahead.
    cuts: &'a [Cut<'a>],
    has_cuts: bool,
    /// How far the text is ahead of the skeleton at the cursor.
    shift: isize,
    /// The end of the latest token, in the skeleton.
    cursor: usize,
    max_depth: usize,
    tree: Tree,
    /// The collections around the cursor.
    open: Vec<u32>,
    /// The entry that waits for its value.
    key: Option<Slot>,
    anchors: HashMap<usize, Anchor>,
}

impl Builder<'_> {
    fn event(&mut self, event: &Event, span: &Span, range: Range<usize>) -> Result<(), Problem> {
        let wants_key = self.key.is_none() && self.parent().is_some_and(|parent| parent.kind == Kind::Map);
        match event {
            Event::DocumentStart { .. } if !self.tree.slots.is_empty() => return Err(Problem::SecondDocument),
            Event::DocumentStart { explicit: true, .. } => self.cursor = range.end,
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let (kind, value) = self.scalar(value, *style, tag.as_deref(), &range);
                let range = if is_block(*style) { self.block_scalar_range(value, range) } else { range };
                if wants_key {
                    return self.scalar_key(kind, value, *anchor_id, range);
                }
                let slot = self.begin(*anchor_id, span)?;
                self.scalar_value(Slot { kind, value, ..slot }, *style, range)?;
            }
            Event::Alias { anchor_id, .. } if wants_key => self.alias_key(*anchor_id, range)?,
            Event::Alias { anchor_id, .. } => {
                let slot = self.begin(0, span)?;
                self.cursor = range.end;
                self.alias_value(slot, *anchor_id)?;
            }
            Event::MappingStart { .. } | Event::SequenceStart { .. } if wants_key => return Err(Problem::ComplexKey),
            Event::MappingStart { style, anchor_id, .. } => self.open(Kind::Map, *style, *anchor_id, span, range)?,
            Event::SequenceStart { style, anchor_id, .. } => self.open(Kind::Seq, *style, *anchor_id, span, range)?,
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => self.close(range)?,
            _ => {}
        }
        Ok(())
    }

    fn parent(&self) -> Option<&Slot> {
        self.open.last().map(|&index| self.tree.slot(index))
    }

    fn in_text(&self, offset: usize) -> usize {
        offset.saturating_add_signed(self.shift)
    }

    /// The next token, past the comma between two entries in brackets.
    fn next_entry(&self) -> usize {
        let at = next_token(self.skeleton, self.cursor);
        if byte(self.skeleton, at) == b',' { next_token(self.skeleton, at + 1) } else { at }
    }

    fn scalar(&mut self, value: &str, style: ScalarStyle, tag: Option<&Tag>, range: &Range<usize>) -> (Kind, Str) {
        let value = if matches!(style, ScalarStyle::Plain { implicit: true, .. }) { "" } else { value };
        let is_plain = matches!(style, ScalarStyle::Plain { .. });
        let is_typed = tag.map_or(is_plain, |tag| matches!(tag.core_suffix(), Some("null" | "bool" | "int" | "float")));
        let kind = match is_typed {
            true if scalar::is_null(value) => Kind::Null,
            true => Kind::Plain,
            false => Kind::String,
        };
        let start = self.in_text(range.start) + usize::from(!is_plain);
        if self.text.get(start..start + value.len()) == Some(value) {
            (kind, Str::source(start, value.len()))
        } else {
            (kind, self.tree.store(value))
        }
    }

    /// The parser's range leaves out the header and takes in the blank lines below.
    fn block_scalar_range(&self, value: Str, range: Range<usize>) -> Range<usize> {
        if self.tree.str(self.text, value).bytes().all(is_white) {
            return self.cursor..self.cursor;
        }
        range.start..text::line_end(self.skeleton, text::trim_back(self.skeleton, range.end))
    }

    fn scalar_key(&mut self, kind: Kind, key: Str, anchor_id: usize, range: Range<usize>) -> Result<(), Problem> {
        if range.is_empty() {
            return Err(Problem::ComplexKey);
        }
        if anchor_id != 0 {
            self.anchor(anchor_id, Anchor::Key { offset: self.in_text(range.start), kind, value: key })?;
        }
        self.hold_key(kind, key, range);
        Ok(())
    }

    fn hold_key(&mut self, kind: Kind, key: Str, range: Range<usize>) {
        let role = match self.tree.str(self.text, key) {
            "<<" if kind == Kind::Plain => Role::Merge,
            name if self.reader.opaque.contains(&name) => Role::Opaque,
            _ => Role::Visible,
        };
        self.key = Some(Slot { key, role, start: self.in_text(self.next_entry()) as u32, ..Slot::default() });
        self.cursor = range.end;
    }

    /// Places the next value, moving the cursor over its dash or colon, its anchor and its tag.
    fn begin(&mut self, anchor_id: usize, span: &Span) -> Result<Slot, Problem> {
        let in_block = self.parent().is_some_and(|parent| parent.form == Form::Block);
        let at = self.next_entry();
        let mut slot = match self.key.take() {
            Some(entry) if self.is_colon(in_block) => {
                self.cursor = at + 1;
                entry
            }
            Some(entry) => Slot { form: Form::KeyOnly, ..entry },
            None if in_block && self.has_tab_after(at) => return Err(Problem::TabAfterDash),
            None => {
                self.cursor = at + usize::from(in_block);
                Slot { start: self.in_text(at) as u32, ..Slot::default() }
            }
        };
        slot.mark = self.in_text(self.cursor) as u32;
        slot.parent = self.open.last().copied().unwrap_or(0);

        let tag = span.tag_span().and_then(|tag| tag.byte_range());
        if let Some(tag) = tag.as_ref().filter(|tag| tag.start == next_token(self.skeleton, self.cursor)) {
            self.cursor = tag.end;
        }
        if anchor_id != 0 {
            let at = next_token(self.skeleton, self.cursor);
            self.anchor(anchor_id, Anchor::Value { offset: self.in_text(at), slot: self.tree.next_index() })?;
            self.cursor = text::skip_while(self.skeleton, at, |byte| !is_white(byte) && !b",[]{}".contains(&byte));
        }
        self.cursor = self.cursor.max(tag.map_or(0, |tag| tag.end));
        Ok(slot)
    }

    /// Go refuses this too, and it would leave the item without a column.
    fn has_tab_after(&self, dash: usize) -> bool {
        byte(self.skeleton, text::skip_while(self.skeleton, dash + 1, |byte| byte == b' ')) == b'\t'
            && !text::ends_line(self.skeleton, dash + 1)
    }

    fn is_colon(&self, in_block: bool) -> bool {
        let at = next_token(self.skeleton, self.cursor);
        byte(self.skeleton, at) == b':' && (!in_block || is_white(byte(self.skeleton, at + 1)))
    }

    fn scalar_value(&mut self, mut slot: Slot, style: ScalarStyle, range: Range<usize>) -> Result<(), Problem> {
        if is_block(style) {
            slot.form = Form::Block;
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
            match (&cut.items, self.parent().map(|parent| parent.kind)) {
                (None, _) if slot.role == Role::Opaque && slot.mark as usize == cut.range.start => {}
                (Some(items), Some(Kind::Seq)) if self.open.len() == 2 => {
                    self.tree.graft(slot.parent, items.tree, items.slots.clone(), items.start);
                    return Ok(());
                }
                _ => return Err(Problem::WrongCut),
            }
        }
        self.tree.slots.push(slot);
        self.finish(self.tree.next_index() - 1)
    }

    fn open(
        &mut self,
        kind: Kind,
        style: StructureStyle,
        anchor_id: usize,
        span: &Span,
        range: Range<usize>,
    ) -> Result<(), Problem> {
        if self.open.len() >= self.max_depth {
            return Err(Problem::TooDeep);
        }
        let slot = self.begin(anchor_id, span)?;
        let form = match (style, self.skeleton.get(range.clone())) {
            (StructureStyle::Block, _) => Form::Block,
            (_, Some("{" | "[")) => {
                self.cursor = range.end;
                Form::Flow
            }
            _ => Form::Pair,
        };
        self.open.push(self.tree.next_index());
        self.tree.slots.push(Slot { kind, form, ..slot });
        Ok(())
    }

    fn close(&mut self, range: Range<usize>) -> Result<(), Problem> {
        let Some(index) = self.open.pop() else { return Ok(()) };
        let Slot { kind, form, role, .. } = *self.tree.slot(index);
        if form == Form::Flow {
            self.cursor = range.end;
        }
        // Within reach of an anchor, an opaque value may have to be written out again.
        if role == Role::Opaque && !self.tree.has_anchors {
            self.tree.slots.truncate(index as usize + 1);
        }
        self.tree.slot_mut(index).next = self.tree.next_index();
        if kind == Kind::Map {
            self.shadow_duplicates(index);
        }
        self.finish(index)
    }

    fn finish(&mut self, index: u32) -> Result<(), Problem> {
        let (next, end) = (self.tree.next_index(), self.in_text(self.cursor) as u32);
        let slot = self.tree.slot_mut(index);
        (slot.next, slot.end) = (next, end);
        if slot.role == Role::Merge { self.merge(index) } else { Ok(()) }
    }
}

fn is_block(style: ScalarStyle) -> bool {
    matches!(style, ScalarStyle::Literal { .. } | ScalarStyle::Folded { .. })
}
