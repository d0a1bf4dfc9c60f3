//! Cuts a stream into documents without parsing it. That is safe because `---` and `...` at the start of a line are
//! always markers, even inside a scalar (section 9.1.2).

use memchr::memmem;

use super::text::{byte, is_break, is_white, json_end, line_start, next_line, next_token, skip_while};

/// What a document opens with.
#[derive(PartialEq, Eq)]
pub enum DocumentOpening {
    Directive,
    Marker,
    Bare,
}

pub fn opening(document: &str) -> DocumentOpening {
    let first = next_token(document, 0);
    if is_marker(document, 0, "---") {
        DocumentOpening::Marker
    } else if byte(document, first) == b'%' && line_start(document, first) == first {
        DocumentOpening::Directive
    } else {
        DocumentOpening::Bare
    }
}

pub fn has_end_marker(document: &str) -> bool {
    markers(document, "...").next().is_some()
}

/// Each document runs from its directives or `---` to the next ones, or through its `...` line.
pub fn documents(text: &str) -> Vec<&str> {
    let starts = markers(text, "---").map(|at| (at, true));
    let ends = markers(text, "...").map(|at| (next_line(text, at), false));
    let mut boundaries: Vec<_> = starts.chain(ends).chain([(text.len(), false)]).collect();
    boundaries.sort_unstable();

    let (mut documents, mut start, mut previous) = (Vec::new(), 0, 0);
    for (at, is_start) in boundaries {
        let follows_directives = is_start && opening(&text[previous..at]) == DocumentOpening::Directive;
        if at > start && !follows_directives {
            documents.push(&text[start..at]);
            start = at;
        }
        previous = at;
    }
    documents
}

/// The objects of a text that is two or more JSON objects in a row, as `jq` prints them.
pub fn json_objects(text: &str) -> Option<Vec<&str>> {
    let (mut objects, mut start) = (Vec::new(), 0);
    while start < text.len() {
        if byte(text, skip_while(text, start, is_white)) != b'{' {
            return None;
        }
        let end = skip_while(text, json_end(text, start)?, is_white);
        objects.push(&text[start..end]);
        start = end;
    }
    (objects.len() > 1).then_some(objects)
}

fn is_marker(text: &str, at: usize, marker: &str) -> bool {
    text[at..].starts_with(marker) && is_white(byte(text, at + marker.len()))
}

fn markers<'a>(text: &'a str, marker: &'a str) -> impl Iterator<Item = usize> + 'a {
    memmem::find_iter(text.as_bytes(), marker)
        .filter(move |&at| (at == 0 || is_break(byte(text, at - 1))) && is_marker(text, at, marker))
}
