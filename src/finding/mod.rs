//! The one diagnostic type, for stderr, JSON and KRM `results`.

mod code;
mod list;
mod reason;
mod render;
mod repeated;

use std::fmt;

use serde::Serialize;

pub use code::{Code, Severity};
pub use list::Findings;
pub use reason::{Named, Reason, ReasonId, in_flow_style};
pub use render::{counted, printable, render};
pub use repeated::{Repeated, grouped};

/// A step that either goes through or cannot go on.
pub type Result<T, E = Box<Finding>> = std::result::Result<T, E>;

/// Something that is wrong, or that was left alone on purpose.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Finding {
    /// What kind of thing was found. Codes are stable.
    pub code: Code,
    /// Why something was left as it is. These ids are stable too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<ReasonId>,
    /// How bad it is.
    pub severity: Severity,
    /// One sentence that says what was found.
    pub message: String,
    /// Where it was found.
    #[serde(flatten)]
    pub place: Place,
    /// The other end of a mismatch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub related: Option<Related>,
    /// What to do about it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
    /// Whether `allow` drops it, where it would otherwise make it a warning.
    #[serde(skip)]
    pub(crate) is_settled_by_allow: bool,
}

/// The other end of a mismatch.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Related {
    /// What stands there.
    pub message: String,
    /// Where it stands.
    #[serde(flatten)]
    pub place: Place,
}

/// As much as is known of where something stands.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub struct Place {
    /// The object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub object: Option<ObjectName>,
    /// The path of the field within the object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// The input file; standard input has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The line in that input, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    /// The chart's or package's file that the object came from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// The text of the line, where it is safe to show.
    #[serde(skip)]
    pub excerpt: Option<String>,
}

/// The name of a Kubernetes object.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ObjectName {
    /// Its `apiVersion`.
    pub api_version: String,
    /// Its `kind`.
    pub kind: String,
    /// Its namespace; empty for a cluster-wide object.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// Its `metadata.name`.
    pub name: String,
}

impl fmt::Display for ObjectName {
    /// `KIND/[NAMESPACE/]NAME`, as the configuration spells it.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [&self.kind, &self.namespace, &self.name].map(String::as_str);
        f.write_str(&parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("/"))
    }
}

impl Finding {
    pub(crate) fn at(self, place: Place) -> Self {
        Self { place, ..self }
    }

    pub(crate) fn related(self, message: impl Into<String>, place: Place) -> Self {
        Self { related: Some(Related { message: message.into(), place }), ..self }
    }

    pub(crate) fn fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }

    pub(crate) fn severity(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    /// Suggests the candidate that is nearest to a mistyped name.
    pub(crate) fn suggest<S: AsRef<str>>(self, typed: &str, candidates: impl IntoIterator<Item = S>) -> Self {
        let typed = typed.to_lowercase();
        let distance = |candidate: &S| {
            let candidate = candidate.as_ref().to_lowercase();
            let edits = strsim::damerau_levenshtein(&typed, &candidate);
            // The start of a name is as near as a slip of two keys.
            if candidate.starts_with(&typed) { edits.min(2) } else { edits }
        };
        match candidates.into_iter().min_by_key(distance) {
            Some(nearest) => self.fix(format!("did you mean `{}`?", nearest.as_ref())),
            None => self,
        }
    }

    pub(crate) fn fail<T>(self) -> Result<T> {
        Err(Box::new(self))
    }

    /// Whether it says which step of a move this deploy is.
    pub(crate) fn is_step_of_a_move(&self) -> bool {
        (self.code, self.severity) == (Code::MoveUnfinished, Severity::Info)
    }

    /// Whether this finding fails the run.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}
