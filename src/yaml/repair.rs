//! Helm and kubectl accept a few things that the YAML specification and our parser refuse. Where the parser stops at
//! one, it is given an equivalent of the same length and tries again. The document's own text never changes.

use std::borrow::Cow;
use std::ops::Range;

use granit_parser::ErrorKind;

use super::error::{Problem, ProblemAt};
use super::text::{self, byte, needs_escape};
use super::tree::{Notation, Tree};

/// How much text may be read again for the sake of one document.
const RETRY_BUDGET: usize = 64 << 20;

/// `is_whole` says that nothing was cut, so that offsets in the skeleton are those of the tree.
pub fn build_with_repairs(
    mut skeleton: Cow<str>,
    is_whole: bool,
    build: impl Fn(&str) -> Result<Tree, ProblemAt>,
) -> Result<Tree, ProblemAt> {
    let mut retries = (RETRY_BUDGET / skeleton.len().max(1)).max(4);
    let mut tabs: Vec<ProblemAt> = Vec::new();
    loop {
        let failure = match build(&skeleton) {
            Ok(tree) => {
                return tabs.into_iter().find(|tab| !in_brackets(&tree, &skeleton, tab.offset)).map_or(Ok(tree), Err);
            }
            Err(failure) => failure,
        };
        let is_tab = matches!(failure.problem, Problem::Syntax(ErrorKind::TabInBlockIndentation));
        let Some(blank) = text_to_blank_out(&skeleton, &failure).filter(|_| retries > 0 && (is_whole || !is_tab))
        else {
            // If a tab was replaced earlier, it is the likely cause of this error.
            return Err(tabs.into_iter().next().unwrap_or(failure));
        };
        let filler = if matches!(failure.problem, Problem::ByteOrderMark) { "\n" } else { " " };
        skeleton.to_mut().replace_range(blank.clone(), &filler.repeat(blank.len()));
        tabs.extend(is_tab.then_some(failure));
        retries -= 1;
    }
}

/// The text that has to become white space.
fn text_to_blank_out(text: &str, failure: &ProblemAt) -> Option<Range<usize>> {
    let at = failure.offset;
    match (&failure.problem, byte(text, at)) {
        // `"x"#comment`: YAML wants white space before a comment (section 6.6), and go-yaml does not.
        (Problem::TightComment, b'#') => Some(at..text::line_end(text, at))
            .filter(|comment| !text[comment.clone()].chars().any(|char| char != '\t' && needs_escape(char))),
        // kubectl reads what follows `---` as a file of its own, which may open with a byte-order mark.
        (Problem::ByteOrderMark, _) if text.starts_with("---") && at == text::next_line(text, 0) => {
            let end = at + text::BYTE_ORDER_MARK.len_utf8();
            (text::ends_line(text, 3) && text[at..].starts_with(text::BYTE_ORDER_MARK)).then_some(at..end)
        }
        // go-yaml accepts a `|` in its key's column on the next line. Blanking the gap moves it to the key's line.
        (Problem::Syntax(ErrorKind::SimpleKeyExpected), b'|' | b'>') => {
            let key_end = text::trim_back(text, at);
            let line = &text[text::line_start(text, key_end)..key_end];
            let gap = key_end..at;
            let is_below_key = text[gap.clone()].contains('\n') && text::column(text, at) == innermost_column(line);
            (is_below_key && !line.contains('#') && line.ends_with([':', '-'])).then_some(gap)
        }
        // YAML forbids tabs as indentation (section 6.1), but go-yaml accepts them between brackets.
        (Problem::Syntax(ErrorKind::TabInBlockIndentation), _) => {
            let line = text::line_start(text, at);
            Some(line..text::skip_blanks(text, line)).filter(|indent| text[indent.clone()].contains('\t'))
        }
        _ => None,
    }
}

/// The column of a line's key, or of its last dash if it has no key.
fn innermost_column(line: &str) -> usize {
    let mut rest = line.trim_start_matches(' ');
    while let Some(item) = rest.strip_prefix("- ") {
        rest = item.trim_start_matches(' ');
    }
    line.len() - rest.len()
}

fn in_brackets(tree: &Tree, text: &str, offset: usize) -> bool {
    let around =
        |&index: &u32| (tree.record(index).after_indicator as usize..tree.record(index).end as usize).contains(&offset);
    let root = (!tree.records.is_empty()).then_some(0).filter(around);
    std::iter::successors(root, |&index| tree.children(index).find(around)).map(|index| tree.record(index)).any(
        |record| {
            let line = text::line_start(text, offset);
            let has_opened = text::next_token(text, record.after_indicator as usize) < line;
            record.notation == Notation::Flow
                && has_opened
                && matches!(byte(text, record.end as usize - 1), b']' | b'}')
        },
    )
}
