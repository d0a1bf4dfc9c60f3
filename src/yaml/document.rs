//! One document of a stream: its text, its tree and its place in the input.

use std::ops::Deref;
use std::sync::Arc;

use super::tree::Tree;

#[derive(Clone)]
pub(super) struct ParsedDocument<'t> {
    pub text: DocumentText<'t>,
    pub tree: Arc<Tree>,
    pub file: Option<&'t str>,
    pub first_line: usize,
}

#[derive(Clone)]
pub(super) enum DocumentText<'t> {
    Input(&'t str),
    Written(Arc<String>),
}

impl Deref for DocumentText<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        match self {
            Self::Input(text) => text,
            Self::Written(text) => text,
        }
    }
}
