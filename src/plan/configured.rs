//! What the configuration's entries have asked for, which later entries build on, and the files that `export` writes.

use std::collections::BTreeMap;

use super::{Block, Content, Issuer};
use crate::kube::Ref;
use crate::pki::Identity;

/// The authorities, servers and exports that the configuration has produced so far.
#[derive(Default)]
pub struct Configured {
    authorities: BTreeMap<String, Issuer>,
    servers: BTreeMap<Ref, Identity>,
    former_cas: Vec<(Block, Ref)>,
    exports: BTreeMap<Export, Files>,
}

/// A set of files that `certwire export` can write.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Export {
    Client(String),
    Webhook(Ref),
}

/// The contents of exported files, by file name.
pub type Files = BTreeMap<String, Content>;

impl Configured {
    pub fn add_authority(&mut self, name: &str, issuer: Issuer) {
        self.authorities.insert(name.into(), issuer);
    }

    pub fn authority(&self, name: &str) -> Option<&Issuer> {
        self.authorities.get(name)
    }

    pub fn add_server(&mut self, service: Ref, certificate: Identity) {
        self.servers.insert(service, certificate);
    }

    pub fn server(&self, service: &Ref) -> Option<Identity> {
        self.servers.get(service).copied()
    }

    /// Records that the certificate in a server's Secret was moved from this CA to another authority.
    pub fn add_former_ca(&mut self, ca: Block, secret: Ref) {
        self.former_cas.push((ca, secret));
    }

    pub fn former_cas(&self) -> &[(Block, Ref)] {
        &self.former_cas
    }

    pub fn files_mut(&mut self, export: Export) -> &mut Files {
        self.exports.entry(export).or_default()
    }

    pub fn files(&self, export: &Export) -> Option<&Files> {
        self.exports.get(export)
    }

    pub fn exports(&self) -> impl Iterator<Item = &Export> {
        self.exports.keys()
    }
}
