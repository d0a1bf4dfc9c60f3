//! The one error type of this module.

/// What is wrong, in words for the user. It never holds a key or a seed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    pub(super) fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

impl From<der::Error> for Error {
    fn from(error: der::Error) -> Self {
        Self(format!("malformed DER: {error}"))
    }
}
