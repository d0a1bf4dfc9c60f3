//! Writes new values, in block style or as JSON, so that YAML 1.1 and 1.2 read them alike.

use serde_json::Value;

use super::scalar;
use super::text::needs_escape;

/// A value as a block YAML document, quoted safely for YAML 1.1 readers.
pub fn to_string(value: &Value) -> String {
    WriteStyle::default().document(value)
}

#[derive(Clone, Copy)]
pub struct WriteStyle {
    pub newline: &'static str,
    /// How far a mapping is indented below its key.
    pub map_indent: usize,
    /// How far a sequence's dashes are indented below its key.
    pub seq_indent: usize,
    /// Whether strings may be written as `|` scalars.
    pub literals: bool,
}

impl Default for WriteStyle {
    fn default() -> Self {
        Self { newline: "\n", map_indent: 2, seq_indent: 2, literals: true }
    }
}

impl WriteStyle {
    pub fn line_break(self, column: usize) -> String {
        self.newline.to_owned() + &" ".repeat(column)
    }

    pub fn document(self, value: &Value) -> String {
        self.collection(value, 0).unwrap_or_else(|| inline(value)) + self.newline
    }

    /// A mapping entry, or with no key a sequence item, that starts in `column`.
    pub fn block_entry(self, key: Option<&str>, value: &Value, column: usize) -> String {
        key.map_or("-".into(), |key| string(key) + ":") + &self.block_value(value, key.is_some(), column)
    }

    /// What follows the colon or the dash of an entry that starts in `column`.
    pub fn block_value(self, value: &Value, has_key: bool, column: usize) -> String {
        let inner = column
            + match value {
                _ if !has_key => 2,
                Value::Array(_) => self.seq_indent,
                _ => self.map_indent,
            };
        match (self.collection(value, inner), value) {
            (Some(entries), _) if has_key => self.line_break(inner) + &entries,
            (Some(entries), _) => format!(" {entries}"),
            (None, Value::String(text)) if self.literals && fits_literal(text) => self.literal(text, inner),
            (None, _) => format!(" {}", inline(value)),
        }
    }

    /// On one line, or with a `column`, on lines indented from there.
    pub fn json_entry(self, key: Option<&str>, value: &Value, column: Option<usize>) -> String {
        key.map_or(String::new(), |key| quoted(key) + ": ") + &self.json(value, column)
    }

    pub fn json(self, value: &Value, column: Option<usize>) -> String {
        let (open, close) = match value {
            Value::Object(_) => ('{', '}'),
            Value::Array(_) => ('[', ']'),
            Value::String(text) => return quoted(text),
            other => return other.to_string(),
        };
        let inner = column.map(|column| column + self.map_indent);
        let entries: Vec<_> = entries(value).map(|(key, value)| self.json_entry(key, value, inner)).collect();
        let body = entries.join(&self.json_separator(inner));
        match column.zip(inner).filter(|_| !entries.is_empty()) {
            Some((column, inner)) => {
                format!("{open}{}{body}{}{close}", self.line_break(inner), self.line_break(column))
            }
            None => format!("{open}{body}{close}"),
        }
    }

    pub fn json_separator(self, column: Option<usize>) -> String {
        column.map_or(", ".into(), |column| format!(",{}", self.line_break(column)))
    }

    /// None for scalars and empty collections, which have no block style.
    fn collection(self, value: &Value, column: usize) -> Option<String> {
        let entries: Vec<_> = entries(value).map(|(key, value)| self.block_entry(key, value, column)).collect();
        (!entries.is_empty()).then(|| entries.join(&self.line_break(column)))
    }

    fn literal(self, text: &str, column: usize) -> String {
        let header = if text.ends_with('\n') { " |" } else { " |-" };
        let lines = text.lines().map(|line| self.line_break(if line.is_empty() { 0 } else { column }) + line);
        std::iter::once(header.to_owned()).chain(lines).collect()
    }
}

fn entries(value: &Value) -> impl Iterator<Item = (Option<&str>, &Value)> {
    let keyed = value.as_object().into_iter().flatten().map(|(key, value)| (Some(key.as_str()), value));
    keyed.chain(value.as_array().into_iter().flatten().map(|item| (None, item)))
}

fn inline(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), string)
}

fn string(text: &str) -> String {
    if fits_plain(text) { text.to_owned() } else { quoted(text) }
}

/// Valid in JSON and in YAML.
pub fn quoted(text: &str) -> String {
    let json = Value::from(text).to_string();
    let mut quoted = String::with_capacity(json.len());
    for char in json.chars() {
        if needs_escape(char) {
            quoted += &format!("\\u{:04x}", u32::from(char));
        } else {
            quoted.push(char);
        }
    }
    quoted
}

/// Numbers, times, dates and indicators never start with a letter, so only words, paths and flags go unquoted.
fn fits_plain(text: &str) -> bool {
    let word = text.strip_prefix("--").unwrap_or(text);
    word.starts_with(|char: char| char.is_ascii_alphabetic() || char == '/')
        && text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !text.contains(" #")
        && !scalar::is_null(text)
        && scalar::bool(text).is_none()
}

/// Text that needs no indentation indicator and no `+` (section 8.1.1), and loses nothing if an editor trims its lines.
fn fits_literal(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with([' ', '\t', '\n'])
        && !text.ends_with("\n\n")
        && text.chars().all(|char| matches!(char, '\n' | '\t') || !needs_escape(char))
        && text.lines().all(|line| !line.ends_with([' ', '\t']))
}
