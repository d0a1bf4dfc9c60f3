//! Findings that say the same of several places, which a person wants to read once.

use std::collections::HashMap;

use super::{Finding, Place};

/// A finding, and every place of which it is said.
pub struct Repeated<'f> {
    pub finding: &'f Finding,
    pub places: Vec<&'f Place>,
}

/// In the order in which each is first said.
pub fn grouped<'f>(findings: impl IntoIterator<Item = &'f Finding>) -> Vec<Repeated<'f>> {
    let (mut groups, mut positions) = (Vec::new(), HashMap::new());
    for finding in findings {
        let Finding { code, severity, message, place, related, fix, .. } = finding;
        let position = *positions.entry((code, severity, message, related, fix)).or_insert_with(|| {
            groups.push(Repeated { finding, places: Vec::new() });
            groups.len() - 1
        });
        groups[position].places.push(place);
    }
    groups
}
