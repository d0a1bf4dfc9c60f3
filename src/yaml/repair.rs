//! Go's reader takes a few things that the YAML specification and the parser do not. Where the parser stops at one, it
//! is shown an equivalent of the same length and tries again. The document's own text never changes.

use std::borrow::Cow;
use std::ops::Range;

use granit_parser::ErrorKind;

use super::error::{Fault, Problem};
use super::text::{self, byte};
use super::tree::{Form, Tree};
use super::write::needs_escape;

/// How much text may be read again for the sake of one document.
const RETRY_BUDGET: usize = 64 << 20;

/// `is_whole` says that offsets in the skeleton are those of the tree.
pub fn persist(
    mut skeleton: Cow<str>,
    is_whole: bool,
    build: impl Fn(&str) -> Result<Tree, Fault>,
) -> Result<Tree, Fault> {
    let mut retries = (RETRY_BUDGET / skeleton.len().max(1)).max(4);
    let mut tabs: Vec<Fault> = Vec::new();
    loop {
        let fault = match build(&skeleton) {
            Ok(tree) => {
                return tabs.into_iter().find(|tab| !in_brackets(&tree, &skeleton, tab.offset)).map_or(Ok(tree), Err);
            }
            Err(fault) => fault,
        };
        let is_tab = matches!(fault.problem, Problem::Syntax(ErrorKind::TabInBlockIndentation));
        let Some(blank) = to_blank(&skeleton, &fault).filter(|_| retries > 0 && (is_whole || !is_tab)) else {
            // A tab that was wrongly forgiven derails what follows.
            return Err(tabs.into_iter().next().unwrap_or(fault));
        };
        let filler = if matches!(fault.problem, Problem::ByteOrderMark) { "\n" } else { " " };
        skeleton.to_mut().replace_range(blank.clone(), &filler.repeat(blank.len()));
        tabs.extend(is_tab.then_some(fault));
        retries -= 1;
    }
}

/// The text that has to become white space.
fn to_blank(text: &str, fault: &Fault) -> Option<Range<usize>> {
    let at = fault.offset;
    match (&fault.problem, byte(text, at)) {
        // `"x"#comment`
        (Problem::TightComment, b'#') => Some(at..text::line_end(text, at))
            .filter(|comment| !text[comment.clone()].chars().any(|char| char != '\t' && needs_escape(char))),
        // kubectl reads what follows `---` as a file of its own, which may open with a byte-order mark.
        (Problem::ByteOrderMark, _) if text.starts_with("---") && at == text::next_line(text, 0) => {
            let end = at + text::BYTE_ORDER_MARK.len_utf8();
            (text::ends_line(text, 3) && text[at..].starts_with(text::BYTE_ORDER_MARK)).then_some(at..end)
        }
        // A `|` right under its key, which is moved up to the key's line.
        (Problem::Syntax(ErrorKind::SimpleKeyExpected), b'|' | b'>') => {
            let key_end = text::trim_back(text, at);
            let has_comment = text[text::line_start(text, key_end)..key_end].contains('#');
            let gap = key_end..at;
            (!has_comment && text[..key_end].ends_with([':', '-']) && text[gap.clone()].contains('\n')).then_some(gap)
        }
        // Tabs that indent a line, which is allowed between brackets.
        (Problem::Syntax(ErrorKind::TabInBlockIndentation), _) => {
            let line = text::line_start(text, at);
            Some(line..text::skip_blanks(text, line)).filter(|indent| text[indent.clone()].contains('\t'))
        }
        _ => None,
    }
}

fn in_brackets(tree: &Tree, text: &str, offset: usize) -> bool {
    let around = |&index: &u32| (tree.slot(index).mark as usize..tree.slot(index).end as usize).contains(&offset);
    let root = (!tree.slots.is_empty()).then_some(0).filter(around);
    std::iter::successors(root, |&index| tree.children(index).find(around)).map(|index| tree.slot(index)).any(|slot| {
        let line = text::line_start(text, offset);
        let has_opened = text::next_token(text, slot.mark as usize) < line;
        slot.form == Form::Flow && has_opened && matches!(byte(text, slot.end as usize - 1), b']' | b'}')
    })
}
