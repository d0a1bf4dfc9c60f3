//! Makes a huge document that is mostly one list about as cheap as its items would be as documents: they are parsed in
//! parallel, and after an edit the untouched ones are not parsed again.

use std::ops::Range;

use memchr::memmem;
use rayon::prelude::*;

use super::error::Fault;
use super::layout::Splice;
use super::parse::{Items, Reader};
use super::text::{self, byte, is_white, next_token};
use super::tree::{Form, Kind, MAX_BYTES, Role, Tree};

/// Below this many bytes, starting threads costs more than it saves.
pub const PARALLEL_BYTES: usize = 256 << 10;
const SHARD_BYTES: usize = 64 << 10;

pub fn read(reader: &Reader, text: &str) -> Result<Tree, Fault> {
    let shards = if (PARALLEL_BYTES..MAX_BYTES).contains(&text.len()) { shards(text) } else { Vec::new() };
    // A shard that was cut within quotes or brackets does not parse, and one with anchors does not stand alone.
    let parse = |shard: &Range<usize>| {
        reader.read(&text[shard.clone()], 1, &[]).ok().filter(|tree| !tree.has_anchors && tree.slots.len() > 1)
    };
    let trees: Option<Vec<Tree>> = if shards.len() > 1 { shards.par_iter().map(parse).collect() } else { None };
    let known = trees.iter().flatten().zip(&shards).map(|(tree, shard)| Items {
        tree,
        slots: 1..tree.next_index(),
        start: shard.start + tree.slot(1).start as usize,
    });
    reader.read(text, 0, &known.collect::<Vec<_>>())
}

/// Runs of whole items of the first block sequence that stands under a key at the margin.
fn shards(text: &str) -> Vec<Range<usize>> {
    let is_dash = |at| byte(text, at) == b'-' && is_white(byte(text, at + 1));
    let first = memmem::find_iter(&text.as_bytes()[..SHARD_BYTES], ":").find_map(|colon| {
        let dash = next_token(text, colon + 1);
        let column = text::own_line_column(text, dash).filter(|_| is_dash(dash))?;
        (text::indentation(text, text::line_start(text, colon)) == 0).then_some((dash - column, column))
    });
    let Some((mut start, column)) = first else { return Vec::new() };

    // A dash beyond the end of the sequence gives a shard that does not parse.
    let item = format!("\n{}- ", " ".repeat(column));
    let mut shards = Vec::new();
    while let Some(found) =
        text.as_bytes().get(start + SHARD_BYTES..).and_then(|rest| memmem::find(rest, item.as_bytes()))
    {
        let next = start + SHARD_BYTES + found + 1;
        shards.push(std::mem::replace(&mut start, next)..next);
    }
    let is_outside = |&line: &usize| {
        let first = line + text::indentation(text, line);
        first <= line + column && !text::ends_line(text, first) && (first < line + column || !is_dash(first))
    };
    let mut lines = memchr::memchr_iter(b'\n', &text.as_bytes()[start..]).map(|at| start + at + 1);
    shards.push(start..lines.find(is_outside).unwrap_or(text.len()));
    shards
}

/// The items of the root's sequences that no splice comes near, and where the splices move them.
pub fn untouched<'a>(tree: &'a Tree, splices: &[Splice]) -> Vec<Items<'a>> {
    let mut runs: Vec<Items> = Vec::new();
    if tree.has_anchors || tree.slots.first().is_none_or(|root| root.kind != Kind::Map) {
        return runs;
    }
    let mut splices = splices.iter().peekable();
    let (mut added, mut removed) = (0, 0);
    let is_list = |&entry: &u32| {
        let slot = tree.slot(entry);
        slot.kind == Kind::Seq && slot.role == Role::Visible && !slot.merged
    };
    for list in tree.children(0).filter(is_list) {
        // The last item has no neighbour to show where the text that bears on it ends.
        for (item, following) in tree.children(list).zip(tree.children(list).skip(1)) {
            let start = tree.slot(item).start as usize;
            while let Some(splice) = splices.next_if(|splice| splice.range.end < start) {
                (added, removed) = (added + splice.text.len(), removed + splice.range.len());
            }
            let is_touched =
                splices.peek().is_some_and(|splice| splice.range.start <= tree.slot(following).start as usize);
            match runs.last_mut() {
                _ if is_touched || tree.slot(item).form == Form::Pair => {}
                Some(run) if run.slots.end == item => run.slots.end = following,
                _ => runs.push(Items { tree, slots: item..following, start: start + added - removed }),
            }
        }
    }
    runs
}
