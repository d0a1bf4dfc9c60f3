//! Parses a huge document that is mostly one list, as `kubectl get -o yaml` prints, on all cores. The list is cut into
//! *shards*, runs of items that are parsed separately.

use std::ops::Range;

use memchr::memmem;

use super::context::ParseContext;
use super::cut::ParsedItems;
use super::error::ProblemAt;
use super::parse::parse;
use super::text::{self, byte, is_white, next_token};
use super::tree::{MAX_BYTES, Tree};
use crate::parallel;

/// Below this many bytes, starting threads costs more than it saves.
pub const PARALLEL_BYTES: usize = 256 << 10;
const SHARD_BYTES: usize = 64 << 10;

/// Parses any document. One that is small, or holds no such list, is a single shard.
pub fn parse_in_shards(context: &ParseContext, text: &str) -> Result<Tree, ProblemAt> {
    let shards = if (PARALLEL_BYTES..MAX_BYTES).contains(&text.len()) { shards(text) } else { Vec::new() };
    // A shard that was cut within quotes or brackets does not parse, and one with anchors does not stand alone.
    let parse_shard = |shard: &Range<usize>| {
        parse(context, &text[shard.clone()], 1, &[]).ok().filter(|tree| !tree.has_anchors && tree.records.len() > 1)
    };
    let trees: Option<Vec<Tree>> =
        if shards.len() > 1 { parallel::map(true, &shards, parse_shard).into_iter().collect() } else { None };
    let parsed_items = trees.iter().flatten().zip(&shards).map(|(tree, shard)| ParsedItems {
        tree,
        indices: 1..tree.next_index(),
        start: shard.start + tree.record(1).start as usize,
    });
    parse(context, text, 0, &parsed_items.collect::<Vec<_>>())
}

/// Runs of whole items of the first block sequence that stands under an unindented key.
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
