//! The findings of a run so far.

use std::collections::HashSet;

use super::{Code, Finding, Result, Severity};

pub struct Findings<'o> {
    list: Vec<Finding>,
    allowed: &'o [Code],
}

impl<'o> Findings<'o> {
    pub fn allowing(allowed: &'o [Code]) -> Self {
        Self { list: Vec::new(), allowed }
    }

    /// Each once, and errors first. `fatal` is the error that ended the run, which nothing can allow.
    pub fn finish(self, fatal: Option<Finding>) -> Vec<Finding> {
        let mut seen = HashSet::new();
        let mut all: Vec<_> = self.list.into_iter().chain(fatal).filter(|one| seen.insert(one.clone())).collect();
        all.sort_by_key(|finding| finding.severity);
        all
    }

    /// An error whose code is allowed becomes a warning. This is the one place that reads `allow`.
    pub fn extend(&mut self, findings: impl IntoIterator<Item = Finding>) {
        for finding in findings {
            if !self.allowed.contains(&finding.code) {
                self.list.push(finding);
            } else if !finding.is_settled_by_allow {
                let severity = finding.severity.max(Severity::Warning);
                self.list.push(finding.severity(severity));
            }
        }
    }

    pub fn list(&self) -> &[Finding] {
        &self.list
    }

    pub fn stop_at_errors(&self) -> Result<()> {
        self.list.iter().find(|finding| finding.is_error()).map_or(Ok(()), |error| error.clone().fail())
    }
}
