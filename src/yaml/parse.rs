//! Parses one document, skipping opaque values and list items that have been parsed before.

use super::build::build;
use super::context::ParseContext;
use super::cut::{Cut, ParsedItems, skeleton};
use super::error::{Problem, ProblemAt};
use super::tree::{MAX_BYTES, Tree};
use super::{repair, skim, text};

/// `depth` counts the collections around the text. `parsed_items` must be in the order of the text.
pub fn parse(
    context: &ParseContext,
    text: &str,
    depth: usize,
    parsed_items: &[ParsedItems],
) -> Result<Tree, ProblemAt> {
    if text.len() > MAX_BYTES {
        return Err(Problem::TooLarge.at(0));
    }
    let first = text::next_token(text, 0);
    if text[first..].starts_with(text::BYTE_ORDER_MARK) {
        return Err(Problem::ByteOrderMark.at(first));
    }
    let cuts = find_cuts(context, text, parsed_items);
    // A wrong cut can cause an error, so an error counts only if the full text has it too.
    parse_skeleton(context, text, depth, &cuts)
        .or_else(|failure| if cuts.is_empty() { Err(failure) } else { parse_skeleton(context, text, depth, &[]) })
}

fn find_cuts<'a>(context: &ParseContext, text: &str, parsed_items: &[ParsedItems<'a>]) -> Vec<Cut<'a>> {
    let opaque =
        |gap| skim::opaque_values(text, gap, context.opaque).into_iter().map(|range| Cut { range, items: None });
    let (mut cuts, mut from) = (Vec::new(), 0);
    for cut in parsed_items.iter().map(ParsedItems::cut) {
        cuts.extend(opaque(from..cut.range.start));
        from = cut.range.end;
        cuts.push(cut);
    }
    cuts.extend(opaque(from..text.len()));
    cuts
}

fn parse_skeleton(context: &ParseContext, text: &str, depth: usize, cuts: &[Cut]) -> Result<Tree, ProblemAt> {
    repair::build_with_repairs(skeleton(text, cuts), cuts.is_empty(), |skeleton| {
        build(context, text, skeleton, depth, cuts)
    })
}
