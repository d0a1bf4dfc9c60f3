//! The certificates to issue, and who signs each.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Block, Content, Source};
use crate::config::Generations;
use crate::finding::{Code, Place, Result};
use crate::kube::Ref;
use crate::pki::{
    Algorithm, AltName, Certificate, Identity, KeyEncoding, LONGEST_CHAIN, Lifetime, Name, PrivateKey, Profile,
};
use crate::survey::FileRole;

/// The planned certificates, by the identity from which each key is derived.
#[derive(Default)]
pub struct Certificates(BTreeMap<Identity, Issuance>);

/// One certificate to issue.
#[derive(Clone)]
pub struct Issuance {
    pub profile: Profile,
    /// The key algorithm that the manifests state or imply.
    pub algorithm: Algorithm,
    pub issuer: Issuer,
    pub lifetime: Option<Lifetime>,
    pub generations: Option<Generations>,
    pub source: Source,
    /// Where it is asked for.
    pub place: Place,
}

/// Who signs a planned certificate.
#[derive(Clone, PartialEq)]
pub enum Issuer {
    Itself,
    Ours(Identity),
    Supplied(Arc<SuppliedCa>),
}

/// A CA that a person gave, with its key.
pub struct SuppliedCa {
    pub certificate: Certificate,
    /// The CAs above it, as far as they are known.
    pub above: Vec<Certificate>,
    pub key: PrivateKey,
    pub place: Place,
}

impl PartialEq for SuppliedCa {
    fn eq(&self, other: &Self) -> bool {
        self.certificate == other.certificate
    }
}

impl SuppliedCa {
    pub fn chain(&self) -> impl Iterator<Item = &Certificate> {
        std::iter::once(&self.certificate).chain(&self.above)
    }
}

impl Issuance {
    /// With a P-256 key, and the install's lifetime and generations.
    pub fn new(profile: Profile, issuer: Issuer, source: Source, place: Place) -> Self {
        Self { profile, algorithm: Algorithm::EcdsaP256, issuer, lifetime: None, generations: None, source, place }
    }

    pub fn root(subject: Name, source: Source, place: Place) -> Self {
        Self::new(Profile::authority(subject), Issuer::Itself, source, place)
    }

    /// A CA that certwire names.
    pub fn root_for(what: &str, source: Source, place: Place) -> Self {
        Self::root(Name::of_own_ca(what), source, place)
    }
}

impl Certificates {
    pub fn get(&self, identity: Identity) -> Option<&Issuance> {
        self.0.get(&identity)
    }

    pub fn get_mut(&mut self, identity: Identity) -> Option<&mut Issuance> {
        self.0.get_mut(&identity)
    }

    pub fn identities(&self) -> impl Iterator<Item = Identity> {
        self.0.keys().copied()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Identity, &Issuance)> {
        self.0.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether a planned certificate names this one as its issuer.
    pub fn is_signer(&self, ca: Identity) -> bool {
        self.0.values().any(|issuance| issuance.issuer == Issuer::Ours(ca))
    }

    /// For a CA that several requests share: the first one plans it.
    pub fn add_if_absent(&mut self, identity: Identity, issuance: impl FnOnce() -> Issuance) {
        self.0.entry(identity).or_insert_with(issuance);
    }

    /// A request replaces what was only adopted. Two requests for one key are a conflict.
    pub fn add(&mut self, identity: Identity, issuance: Issuance) -> Result<()> {
        match self.0.entry(identity) {
            Entry::Vacant(vacant) => drop(vacant.insert(issuance)),
            Entry::Occupied(mut first) if first.get().source.adopts() && !issuance.source.adopts() => {
                drop(first.insert(issuance))
            }
            Entry::Occupied(first) => {
                let finding = Code::Conflict.says("two certificates would get one key").at(issuance.place);
                let finding = finding.related("the other is asked for here", first.get().place.clone());
                return finding.fix("give each its own name and Secret").fail();
            }
        }
        Ok(())
    }

    /// Issues a leaf under a hidden CA that signs nothing else.
    pub fn add_with_own_ca(&mut self, leaf: Identity, called: &str, issuance: Issuance) -> Result<Identity> {
        let ca = Identity::issuer_of(leaf);
        let root = Issuance::root_for(called, issuance.source, issuance.place.clone());
        let generations = issuance.generations.clone();
        self.add(leaf, Issuance { issuer: Issuer::Ours(ca), ..issuance })?;
        self.0.insert(ca, Issuance { generations, ..root });
        Ok(ca)
    }

    pub fn add_names(&mut self, identity: Identity, names: impl IntoIterator<Item = AltName>) {
        if let Some(issuance) = self.0.get_mut(&identity) {
            issuance.profile.names.extend(names);
        }
    }

    /// Adds the name under which a Service is dialled, and those of its other names that the CAs may vouch for.
    pub fn add_service_names(&mut self, identity: Identity, service: &Ref, names: impl IntoIterator<Item = AltName>) {
        let profiles = self.lineage(identity).flat_map(|(_, issuance)| {
            let supplied = if let Issuer::Supplied(ca) = &issuance.issuer { Some(ca.chain()) } else { None };
            supplied.into_iter().flatten().map(Certificate::profile).chain([&issuance.profile])
        });
        let limits: Vec<_> = profiles.filter_map(|profile| profile.constraints.clone()).collect();
        let permitted = names.into_iter().filter(|name| limits.iter().all(|limit| limit.permits(name)));
        self.add_names(identity, permitted.chain([AltName::Dns(service.host())]));
    }

    pub fn is_ca(&self, identity: Identity) -> bool {
        self.0.get(&identity).is_some_and(|issuance| issuance.profile.is_ca)
    }

    /// A certificate and the CAs of ours above it.
    pub fn lineage(&self, identity: Identity) -> impl Iterator<Item = (Identity, &Issuance)> {
        let with_issuance = |identity| Some((identity, self.0.get(&identity)?));
        let parent = move |(_, issuance): &(_, &Issuance)| match issuance.issuer {
            Issuer::Ours(parent) => with_issuance(parent),
            _ => None,
        };
        std::iter::successors(with_issuance(identity), parent).take(LONGEST_CHAIN)
    }

    /// The highest certificate of ours above this one, or itself.
    pub fn root(&self, identity: Identity) -> Identity {
        self.lineage(identity).last().map_or(identity, |(top, _)| top)
    }

    /// A certificate and every CA above it.
    fn path(&self, identity: Identity) -> Vec<Block> {
        let mut path = Vec::new();
        for (identity, issuance) in self.lineage(identity) {
            path.push(Block::Certificate(identity));
            if let Issuer::Supplied(ca) = &issuance.issuer {
                path.extend(ca.chain().cloned().map(Block::Supplied));
            }
        }
        path
    }

    /// The trust anchor of a certificate: the topmost CA above it, which bundles must hold.
    pub fn anchor(&self, identity: Identity) -> Block {
        self.path(identity).pop().unwrap_or(Block::Certificate(identity))
    }

    /// The trust anchor for the certificates that this issuer signs.
    pub fn anchor_of(&self, issuer: &Issuer) -> Option<Block> {
        match issuer {
            Issuer::Itself => None,
            Issuer::Ours(ca) => Some(self.anchor(*ca)),
            Issuer::Supplied(ca) => ca.chain().last().cloned().map(Block::Supplied),
        }
    }

    /// What a server presents: the certificate and its intermediates.
    pub fn chain(&self, identity: Identity) -> Vec<Block> {
        let mut path = self.path(identity);
        let ends_in_a_root = match path.last() {
            Some(Block::Supplied(top)) => *top.issuer() == top.profile().subject,
            _ => path.len() > 1,
        };
        path.truncate(path.len() - usize::from(ends_in_a_root));
        path
    }

    /// What a key store holds: the chain and its key.
    pub fn pair(&self, identity: Identity) -> Content {
        self.content_for(identity, &[FileRole::Certificate, FileRole::Key].into(), KeyEncoding::Pkcs8)
    }

    /// What an entry holds in these roles.
    pub fn content_for(&self, identity: Identity, roles: &BTreeSet<FileRole>, encoding: KeyEncoding) -> Content {
        let blocks = roles.iter().flat_map(|role| match role {
            FileRole::Certificate => self.chain(identity),
            FileRole::Key => vec![Block::Key(identity, encoding)],
            FileRole::Authority => vec![self.anchor(identity)],
        });
        Content::of(blocks)
    }
}
