//! What a step did with one object.

use std::fmt;

use crate::finding::ObjectName;

pub enum Change {
    Created(ObjectName),
    Applied(ObjectName),
    Deleted(ObjectName),
    /// A Secret from outside the manifests, in whose place pods now mount one of certwire's.
    Unmounted(ObjectName),
    /// With the reason.
    Left(ObjectName, String),
}

impl Change {
    /// Whether an earlier step of the same command cannot have told of it.
    pub fn is_news(&self) -> bool {
        matches!(self, Self::Created(_) | Self::Deleted(_) | Self::Unmounted(_))
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Created(object) => write!(f, "{object} created"),
            Self::Applied(object) => write!(f, "{object} applied"),
            Self::Deleted(object) => write!(f, "{object} deleted"),
            Self::Unmounted(secret) => write!(f, "{secret} is no longer mounted: delete it once nothing else uses it"),
            Self::Left(object, reason) => write!(f, "{object} left alone: {reason}"),
        }
    }
}
