//! What is to be done, as plain data that decides nothing. The stages add to it, `apply` carries it out and `explain` prints it.

mod content;
mod layout;
mod next_move;
mod source;

mod certificates;
mod configured;
mod endpoints;
mod objects;
mod pods;
mod stores;

use std::fmt::Display;

pub use certificates::{Certificates, Issuance, Issuer, SuppliedCa};
pub use configured::{Configured, Export, Files};
pub use content::{Block, Content, Piece};
pub use endpoints::{EndpointEdits, Wiring};
pub use layout::Layout;
pub use next_move::{Due, Move, MoveStep, Need, Outsider, Party};
pub use objects::{ObjectEdits, Rename};
pub use pods::{Checksum, NewMount, PodEdits, Restart};
pub use source::Source;
pub use stores::{StorePlan, Stores};

use crate::finding::{Code, Finding, Place, Reason, Result};
use crate::kube::{Ref, Store};
use crate::pki::{Identity, KeyEncoding};
use crate::survey::FileRole;
use crate::vocabulary::{Topic, words};

/// Each part keeps its data private. The methods here are the few that span two parts.
#[derive(Default)]
pub struct Plan<'a> {
    pub certificates: Certificates,
    pub stores: Stores<'a>,
    pub endpoints: EndpointEdits<'a>,
    pub pods: PodEdits<'a>,
    pub objects: ObjectEdits<'a>,
    pub configured: Configured,
    /// With the cluster in sight: which deploy of a move this is.
    pub next_move: Option<Move>,
    /// What has to happen before the next deploy of that move, or of a rotation.
    pub due: Option<Due>,
    pub findings: Vec<Finding>,
}

impl Plan<'_> {
    /// Notes that something was left alone on purpose.
    pub fn leave(&mut self, place: Place, outcome: impl Display, reason: &Reason) {
        self.findings.push(Code::LeftAlone.because(outcome, reason).at(place));
    }

    /// Writes a certificate that has been asked for, with its key and CA.
    pub fn write_pair(
        &mut self,
        secret: &Ref,
        identity: Identity,
        layout: &Layout,
        encoding: KeyEncoding,
    ) -> Result<()> {
        let Some(issuance) = self.certificates.get(identity) else { return Ok(()) };
        let (source, place) = (issuance.source, issuance.place.clone());
        for (name, roles) in layout.0.iter().filter(|(_, roles)| !roles.is_empty()) {
            let store = Store::secret(secret);
            self.stores.write(
                &store,
                name,
                self.certificates.content_for(identity, roles, encoding),
                source,
                &place,
            )?;
            if roles.iter().eq(&[FileRole::Authority]) && Topic::Client.is_among(&words(name)) {
                self.stores.mark_as_replaceable(&store, name);
            }
        }
        Ok(())
    }

    /// Which entries of a Secret will hold a certificate, its key and its CA, for a program that reads no PKCS#12.
    pub fn layout_of(&self, store: &Store, identity: Identity) -> Layout {
        let mut layout = self.whole_layout_of(store, identity);
        layout.0.retain(|name, _| self.stores.entry(store, name).and_then(Content::password).is_none());
        layout
    }

    /// The same with key stores and trust stores.
    pub fn whole_layout_of(&self, store: &Store, identity: Identity) -> Layout {
        let anchor = self.certificates.anchor(identity);
        let roles = |content: &Content| {
            let has_key = content.keys().any(|key| key == identity);
            let holds = [content.holds(&Block::Certificate(identity)), has_key, content.holds(&anchor)];
            FileRole::ALL.into_iter().zip(holds).filter_map(|(role, holds)| holds.then_some(role)).collect()
        };
        let contents = self.stores.get(store).into_iter().flat_map(StorePlan::contents);
        Layout(contents.map(|(name, content)| (name.into(), roles(content))).collect())
    }

    /// Everything that is written into the manifests.
    pub fn contents(&self) -> impl Iterator<Item = &Content> {
        let entries = self.stores.iter().flat_map(|(_, store)| store.contents().map(|(_, content)| content));
        let bundles = self.endpoints.bundles().map(|(_, content)| content);
        entries.chain(bundles).chain(self.objects.pem_fields().map(|(_, _, content)| content))
    }
}
