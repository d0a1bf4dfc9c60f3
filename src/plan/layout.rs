//! The names of a TLS Secret's entries.

use std::collections::{BTreeMap, BTreeSet};

use crate::kube::Ref;
use crate::pki::Identity;
use crate::survey::{FileRole, Mounted};

/// Which entries of a Secret hold the certificate, the key and the CA.
#[derive(Clone, Default)]
pub struct Layout(pub BTreeMap<String, BTreeSet<FileRole>>);

impl Layout {
    pub fn standard() -> Self {
        Self::default().completed()
    }

    pub fn with(mut self, role: FileRole, entry: &str) -> Self {
        self.0.entry(entry.into()).or_default().insert(role);
        self
    }

    /// What these containers read, by name or by default.
    pub fn read_by<'m, 'a: 'm>(readers: impl IntoIterator<Item = &'m Mounted<'a>>) -> Self {
        let mut layout = Self::default();
        for mounted in readers {
            for (entry, read) in &mounted.reads {
                layout.0.entry(entry.clone()).or_default().extend(&read.roles);
            }
            for role in FileRole::ALL.into_iter().filter(|role| mounted.sees_all && mounted.entry(*role).is_none()) {
                layout = layout.with(role, role.default_entry());
            }
        }
        if layout.0.contains_key("ca.crt") { layout } else { layout.with(FileRole::Authority, "ca.crt") }.completed()
    }

    /// With the usual entry for each role that has none.
    pub fn completed(self) -> Self {
        let complete = |layout: Self, role| {
            if layout.entry(role).is_some() { layout } else { layout.with(role, FileRole::default_entry(role)) }
        };
        FileRole::ALL.into_iter().fold(self, complete)
    }

    /// The entry for a role: the usual one if it is there, else the first.
    pub fn entry(&self, role: FileRole) -> Option<&str> {
        let entries = self.0.iter().filter(|(_, roles)| roles.contains(&role)).map(|(entry, _)| entry.as_str());
        entries.min_by_key(|entry| *entry != role.default_entry())
    }

    pub fn identity(&self, secret: &Ref) -> Identity {
        Identity::written(&secret.namespace, &secret.name, self.entry(FileRole::Key).unwrap_or_default())
    }
}
