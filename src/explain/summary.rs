//! The few lines that end a successful run on a terminal.

use super::Explanation;
use super::routes::Status;
use super::text::{Page, list};
use crate::finding::{Code, Finding, counted};

/// More names than this are only counted.
const MOST_NAMES: usize = 3;

impl Explanation {
    /// What was issued, wired, renamed, removed and left.
    pub fn summary(&self, findings: &[Finding]) -> String {
        let all = self.certificates.sorted();
        let issued = all.iter().filter(|c| c.source.is_some() && (!c.is_ca || !c.key_in.is_empty()));
        let hosts = |is_wired| {
            let routes = self.routes.iter().filter(move |route| (route.status == Status::Wired) == is_wired);
            routes.map(|route| route.host.clone())
        };
        let notes = findings.iter().filter(|finding| matches!(finding.code, Code::LeftAlone | Code::NameKept)).count();
        let left = [some_of(hosts(false)), counted(notes, "note").unwrap_or_default()];

        let mut page = Page::default();
        page.field("issued", &some_of(issued.map(|certificate| certificate.title().into())));
        page.field("TLS for", &some_of(hosts(true)));
        page.field("renamed", &counted(self.renames.len(), "object").unwrap_or_default());
        page.field("removed", &counted(self.removals.len(), "object").unwrap_or_default());
        page.field("left alone", &list(left.iter().filter(|part| !part.is_empty())));
        let ending = if page.0.is_empty() { "found nothing to do." } else { "is done; `certwire explain` says more." };
        format!("certwire {ending}\n{}", page.0)
    }
}

fn some_of(names: impl Iterator<Item = String>) -> String {
    let mut names: Vec<_> = names.collect();
    names.dedup();
    match names.split_at_checked(MOST_NAMES) {
        Some((first, rest)) if !rest.is_empty() => format!("{} and {} more", list(first), rest.len()),
        _ => list(names),
    }
}
