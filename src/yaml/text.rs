//! Finding lines, indentation and comments. Offsets are in bytes, and may lie past the end.

pub const BYTE_ORDER_MARK: char = '\u{feff}';

pub fn count_lines(text: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', text).count()
}

/// The end of the text reads as a line break.
pub fn byte(text: &str, at: usize) -> u8 {
    text.as_bytes().get(at).copied().unwrap_or(b'\n')
}

pub fn is_break(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

pub fn is_white(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b'\r')
}

fn rest(text: &str, at: usize) -> &[u8] {
    text.as_bytes().get(at..).unwrap_or_default()
}

pub fn skip_while(text: &str, at: usize, skip: impl Fn(u8) -> bool) -> usize {
    at + rest(text, at).iter().take_while(|&&byte| skip(byte)).count()
}

pub fn skip_blanks(text: &str, at: usize) -> usize {
    skip_while(text, at, |byte| matches!(byte, b' ' | b'\t'))
}

/// The start of the next token, past white space and comments.
pub fn next_token(text: &str, mut at: usize) -> usize {
    loop {
        at = skip_while(text, at, is_white);
        if byte(text, at) != b'#' {
            return at;
        }
        at = line_end(text, at);
    }
}

/// Steps back over white space.
pub fn trim_back(text: &str, at: usize) -> usize {
    at - text.as_bytes().iter().take(at).rev().take_while(|&&byte| is_white(byte)).count()
}

/// Whether only a comment or blanks follow on this line.
pub fn ends_line(text: &str, at: usize) -> bool {
    matches!(byte(text, skip_blanks(text, at)), b'#' | b'\n' | b'\r')
}

pub fn line_start(text: &str, at: usize) -> usize {
    memchr::memrchr2(b'\n', b'\r', &text.as_bytes()[..at.min(text.len())]).map_or(0, |found| found + 1)
}

/// The offset of the line's break.
pub fn line_end(text: &str, at: usize) -> usize {
    memchr::memchr2(b'\n', b'\r', rest(text, at)).map_or(text.len(), |found| at + found)
}

pub fn next_line(text: &str, at: usize) -> usize {
    let end = line_end(text, at);
    text.len().min(end + if rest(text, end).starts_with(b"\r\n") { 2 } else { 1 })
}

/// The offset of the break that ends the line above.
pub fn previous_line_end(text: &str, at: usize) -> usize {
    let start = line_start(text, at);
    start.saturating_sub(if text[..start].ends_with("\r\n") { 2 } else { 1 })
}

pub fn column(text: &str, at: usize) -> usize {
    text[line_start(text, at)..at].trim_start_matches(BYTE_ORDER_MARK).len()
}

/// The spaces at the start of a line.
pub fn indentation(text: &str, line: usize) -> usize {
    let (words, _) = rest(text, line).as_chunks::<8>();
    let whole = 8 * words.iter().take_while(|&word| word == b"        ").count();
    skip_while(text, line + whole, |byte| byte == b' ') - line
}

/// The column of `at`, if only spaces precede it on its line. Cheap on long lines too.
pub fn own_line_column(text: &str, at: usize) -> Option<usize> {
    let before = text.get(..at)?.trim_end_matches(' ');
    before.bytes().next_back().is_none_or(is_break).then_some(at - before.len())
}

/// The line break that the text uses, if it has any.
pub fn newline(text: &str) -> Option<&'static str> {
    text.find('\n').map(|at| if text[..at].ends_with('\r') { "\r\n" } else { "\n" })
}

/// The end of the JSON value that starts at `at`.
pub fn json_end(text: &str, at: usize) -> Option<usize> {
    let mut values = serde_json::Deserializer::from_str(text.get(at..)?).into_iter::<serde::de::IgnoredAny>();
    values.next()?.ok().map(|_| at + values.byte_offset())
}

/// Control characters, and what YAML 1.1 takes for a line break or a byte-order mark.
pub fn needs_escape(char: char) -> bool {
    char.is_control() || matches!(char, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}
