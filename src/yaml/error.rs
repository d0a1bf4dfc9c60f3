//! What can go wrong in reading or editing, and where.

use std::fmt;

use granit_parser::ErrorKind;

use super::text;
use super::tree::MAX_DEPTH;

/// A mistake in the input, or an edit that does not fit it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Error {
    pub file: Option<String>,
    /// Counted from 1, in the whole input.
    pub line: usize,
    /// Counted from 1, in characters.
    pub column: usize,
    /// Never quotes the input, which may hold keys.
    pub message: String,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(file) = &self.file {
            write!(f, "{file}: ")?;
        }
        write!(f, "line {}, column {}: {}", self.line, self.column, self.message)
    }
}

#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum Problem {
    #[error("{0}")]
    Syntax(ErrorKind),
    #[error("this character cannot stand here; put the value in double quotes")]
    Character,
    #[error("a byte-order mark cannot stand here; save the file that this came from without one")]
    ByteOrderMark,
    #[error("a tab cannot follow `-`; use a space")]
    TabAfterDash,
    #[error("a comment needs a space before its `#`")]
    TightComment,
    #[error("a key must be a single value; if this is text or an unrendered template, put it in quotes")]
    ComplexKey,
    #[error("`<<` takes a mapping or a list of mappings")]
    BadMerge,
    #[error("this alias stands inside the value that it names")]
    Cycle,
    #[error("nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("aliases expand to too much data; write the values out")]
    TooManyAliases,
    #[error("this document is larger than 1 GiB; split it")]
    TooLarge,
    #[error("a second document starts here; put `---` on a line of its own before it")]
    SecondDocument,
    #[error("the text is not laid out as it seemed")]
    WrongCut,
    #[error("expected a mapping here")]
    NotAMapping,
    #[error("expected a list here")]
    NotASequence,
    #[error("a field that should be edited is missing here")]
    Absent,
    #[error("this edit belongs to another input")]
    OtherStream,
}

impl From<&ErrorKind> for Problem {
    fn from(kind: &ErrorKind) -> Self {
        match kind {
            ErrorKind::UnexpectedCharacter { .. } => Self::Character,
            ErrorKind::BomInsideDocument => Self::ByteOrderMark,
            ErrorKind::CommentNotSeparated => Self::TightComment,
            ErrorKind::RecursionLimitExceeded => Self::TooDeep,
            other => Self::Syntax(other.clone()),
        }
    }
}

impl Problem {
    pub fn at(self, offset: usize) -> ProblemAt {
        ProblemAt { problem: self, offset }
    }
}

/// A problem at a byte offset of one document.
#[derive(Debug)]
pub(super) struct ProblemAt {
    pub problem: Problem,
    pub offset: usize,
}

impl ProblemAt {
    pub fn locate(&self, document: &str, file: Option<&str>, first_line: usize) -> Error {
        let before = &document.as_bytes()[..self.offset.min(document.len())];
        let line_start = memchr::memrchr(b'\n', before).map_or(0, |at| at + 1);
        Error {
            file: file.map(str::to_owned),
            line: first_line + text::count_lines(before),
            column: String::from_utf8_lossy(&before[line_start..]).chars().count() + 1,
            message: self.pasting_mistake(document).map_or_else(|| self.problem.to_string(), Into::into),
        }
    }

    /// Recognises leftovers of copying from a web page. The parser may report those a line late, and obscurely.
    fn pasting_mistake(&self, document: &str) -> Option<&'static str> {
        let read = document.get(..text::line_end(document, self.offset))?;
        let mut near =
            read.lines().rev().take(2).filter(|_| matches!(self.problem, Problem::Syntax(_) | Problem::Character));
        near.find_map(|line| match line {
            _ if line.starts_with("```") => Some("this is a Markdown fence, or follows one; remove it"),
            _ if line.contains('\u{a0}') => Some("this line or the one above has a no-break space; use a plain one"),
            _ => None,
        })
    }
}
