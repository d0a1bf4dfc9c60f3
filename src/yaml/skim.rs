//! Finds the values of opaque keys by their indentation, many times faster than the parser would.
//!
//! The scan gives up on anything unusual, so an end that it reports is right. It may mistake text in a scalar or a
//! comment for a key: `build` detects that.

use std::ops::Range;

use memchr::{memchr2, memmem};

use super::text::{self, byte, ends_line, is_break, is_white, line_end, skip_blanks};

/// Each range runs from just after a key's colon to the end of its value.
pub fn opaque_values(text: &str, within: Range<usize>, keys: &[&str]) -> Vec<Range<usize>> {
    let text = &text[..within.end];
    let mut values = Vec::new();
    for key in keys.iter().filter(|key| !key.is_empty()) {
        let mut from = within.start;
        while let Some(found) = memmem::find(&text.as_bytes()[from..], key.as_bytes()) {
            let key = from + found..from + found + key.len();
            from = key.end;
            let Some((start, after_indicator)) = entry(text, key) else { continue };
            // Searching on after a failure could scan the same text over and over.
            let Some(end) = value_end(text, start, after_indicator) else { break };
            values.extend((end > after_indicator).then_some(after_indicator..end));
            from = end;
        }
    }
    // One opaque key may lie within another's value.
    values.sort_by_key(|value| value.start);
    values.dedup_by(|inner, outer| inner.start < outer.end);
    values
}

/// Where the entry starts and where its colon ends, if this looks like a key.
fn entry(text: &str, key: Range<usize>) -> Option<(usize, usize)> {
    if text[..key.start].ends_with('"') && text[key.end..].starts_with("\":") {
        return Some((key.start - 1, key.end + 2));
    }
    (is_colon(text, key.end) && text::own_line_column(text, key.start).is_some()).then_some((key.start, key.end + 1))
}

/// Returns `after_indicator` for a value that is not worth skipping.
fn value_end(text: &str, start: usize, after_indicator: usize) -> Option<usize> {
    match text::own_line_column(text, start) {
        Some(column) if ends_line(text, after_indicator) => block_end(text, after_indicator, column),
        _ if byte(text, skip_blanks(text, after_indicator)) == b'{' && byte(text, start) == b'"' => {
            text::json_end(text, after_indicator)
        }
        _ => Some(after_indicator),
    }
}

fn block_end(text: &str, after_indicator: usize, key_column: usize) -> Option<usize> {
    let mut scan = BlockScanner { text, parent: key_column, in_scalar: false };
    let (mut end, mut at) = (after_indicator, line_end(text, after_indicator));
    while at < text.len() {
        let line = at + 1;
        let indent = text::indentation(text, line);
        at = line + indent;
        match byte(text, at) {
            b'\n' | b'\r' => continue,
            _ if scan.in_scalar && indent > scan.parent => {}
            b'#' => {
                at = line_end(text, at);
                continue;
            }
            b'\t' => return None,
            _ if indent <= key_column => break,
            _ => at = scan.line(line, at)?,
        }
        at = line_end(text, at);
        end = at;
    }
    Some(end)
}

struct BlockScanner<'t> {
    text: &'t str,
    /// The column of the latest key or dash.
    parent: usize,
    /// Whether lines deeper than `parent` are the text of a scalar.
    in_scalar: bool,
}

impl BlockScanner<'_> {
    /// Reads a line's dashes, key and value. Returns an offset on the value's last line.
    fn line(&mut self, line: usize, mut at: usize) -> Option<usize> {
        let text = self.text;
        self.in_scalar = false;
        let mut after_key = false;
        loop {
            let colon = match byte(text, at) {
                b'#' | b'\n' | b'\r' => return Some(at),
                b'&' | b'*' | b'!' | b'?' | b':' => return None,
                b'-' if !after_key && is_white(byte(text, at + 1)) => {
                    self.parent = at - line;
                    at = skip_blanks(text, at + 1);
                    continue;
                }
                b'[' | b'{' => return flow_end(text, at).filter(|&end| ends_line(text, end)),
                b'"' | b'\'' => match skip_blanks(text, quoted_end(text, at)?) {
                    end if ends_line(text, end) => return Some(end),
                    end if !after_key && is_colon(text, end) => Some(end),
                    _ => return None,
                },
                b'|' | b'>' => None,
                _ if after_key => None,
                _ => plain_key_end(text, at),
            };
            let Some(colon) = colon else {
                self.in_scalar = true;
                return Some(at);
            };
            (self.parent, after_key) = (at - line, true);
            at = skip_blanks(text, colon + 1);
        }
    }
}

fn is_colon(text: &str, at: usize) -> bool {
    byte(text, at) == b':' && is_white(byte(text, at + 1))
}

fn plain_key_end(text: &str, mut at: usize) -> Option<usize> {
    loop {
        at = text::skip_while(text, at, |byte| !matches!(byte, b':' | b'#' | b'\n' | b'\r'));
        match byte(text, at) {
            b':' if is_colon(text, at) => return Some(at),
            b'#' if is_white(byte(text, at - 1)) => return None,
            other if is_break(other) => return None,
            _ => at += 1,
        }
    }
}

fn quoted_end(text: &str, open: usize) -> Option<usize> {
    let quote = byte(text, open);
    let mut at = open + 1;
    loop {
        at += memchr2(quote, b'\\', text.as_bytes().get(at..)?)?;
        at += match (quote, byte(text, at), byte(text, at + 1)) {
            (b'"', b'\\', _) | (b'\'', b'\'', b'\'') => 2,
            (_, b'\\', _) => 1,
            _ => return Some(at + 1),
        };
    }
}

fn flow_end(text: &str, mut at: usize) -> Option<usize> {
    let (mut depth, mut in_plain) = (0, false);
    loop {
        match *text.as_bytes().get(at)? {
            b'[' | b'{' => (depth, in_plain) = (depth + 1, false),
            b']' | b'}' if depth == 1 => return Some(at + 1),
            b']' | b'}' => (depth, in_plain) = (depth - 1, false),
            b',' => in_plain = false,
            b':' if is_colon(text, at) => in_plain = false,
            b'"' | b'\'' if !in_plain => at = quoted_end(text, at)? - 1,
            b'#' | b'"' | b'\'' => return None,
            b'&' | b'*' | b'!' | b'?' if !in_plain => return None,
            other => in_plain |= !is_white(other),
        }
        at += 1;
    }
}
