//! The certificates to issue, and who signs each.

use std::collections::btree_map::Entry;
use std::sync::Arc;

use super::{Context, Material, Plan, Source};
use crate::config::Generations;
use crate::finding::{Code, Place, Result};
use crate::kube::Ref;
use crate::pki::{
    Algorithm, AltName, Certificate, Identity, LONGEST_CHAIN, Lifetime, Name, PrivateKey, Profile, Role, Validity,
};

#[derive(Clone)]
pub struct Issuance {
    pub profile: Profile,
    /// What the manifests state or imply.
    pub algorithm: Algorithm,
    pub issuer: Issuer,
    pub lifetime: Option<Lifetime>,
    pub generations: Option<Generations>,
    pub source: Source,
    /// Where it is asked for.
    pub place: Place,
}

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

impl Plan<'_> {
    pub fn issue(&mut self, identity: Identity, issuance: Issuance) -> Result<()> {
        match self.certificates.entry(identity) {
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
    pub fn issue_with_own_ca(&mut self, leaf: Identity, called: &str, issuance: Issuance) -> Result<Identity> {
        let ca = Identity::issuer_of(leaf);
        let root = Issuance::root_for(called, issuance.source, issuance.place.clone());
        let generations = issuance.generations.clone();
        self.issue(leaf, Issuance { issuer: Issuer::Ours(ca), ..issuance })?;
        self.certificates.insert(ca, Issuance { generations, ..root });
        Ok(ca)
    }

    pub fn add_names(&mut self, identity: Identity, names: impl IntoIterator<Item = AltName>) {
        if let Some(issuance) = self.certificates.get_mut(&identity) {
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
        self.certificates.get(&identity).is_some_and(|issuance| issuance.profile.is_ca)
    }

    /// A certificate and the CAs of ours above it.
    pub fn lineage(&self, identity: Identity) -> impl Iterator<Item = (Identity, &Issuance)> {
        let with_issuance = |identity| Some((identity, self.certificates.get(&identity)?));
        let parent = move |(_, issuance): &(_, &Issuance)| match issuance.issuer {
            Issuer::Ours(parent) => with_issuance(parent),
            _ => None,
        };
        std::iter::successors(with_issuance(identity), parent).take(LONGEST_CHAIN)
    }

    /// The highest certificate of ours above this one, or itself.
    pub fn family(&self, identity: Identity) -> Identity {
        self.lineage(identity).last().map_or(identity, |(top, _)| top)
    }

    /// A certificate and every CA above it.
    fn path(&self, identity: Identity) -> Vec<Material> {
        let mut path = Vec::new();
        for (identity, issuance) in self.lineage(identity) {
            path.push(Material::Certificate(identity));
            if let Issuer::Supplied(ca) = &issuance.issuer {
                path.extend(ca.chain().cloned().map(Material::Supplied));
            }
        }
        path
    }

    /// What a bundle needs in order to trust a certificate.
    pub fn anchor(&self, identity: Identity) -> Material {
        self.path(identity).pop().unwrap_or(Material::Certificate(identity))
    }

    /// The same for whatever an issuer signs.
    pub fn anchor_of(&self, issuer: &Issuer) -> Option<Material> {
        match issuer {
            Issuer::Itself => None,
            Issuer::Ours(ca) => Some(self.anchor(*ca)),
            Issuer::Supplied(ca) => ca.chain().last().cloned().map(Material::Supplied),
        }
    }

    /// What a server presents: the certificate and its intermediates.
    pub fn chain(&self, identity: Identity) -> Vec<Material> {
        let mut path = self.path(identity);
        let ends_in_a_root = match path.last() {
            Some(Material::Supplied(top)) => *top.issuer() == top.profile().subject,
            _ => path.len() > 1,
        };
        path.truncate(path.len() - usize::from(ends_in_a_root));
        path
    }

    /// A leaf has the current window, and nothing outlasts a CA above it.
    pub fn validity(&self, cx: &Context, identity: Identity) -> Validity {
        let own = |(_, issuance): (_, &Issuance)| {
            let validity = match issuance.profile.is_ca {
                true => Validity::authority(),
                false => Validity::window(&cx.install, cx.lifetime(issuance), cx.now),
            };
            match &issuance.issuer {
                Issuer::Supplied(ca) => ca.chain().map(Certificate::validity).fold(validity, Validity::within),
                _ => validity,
            }
        };
        self.lineage(identity).map(own).reduce(Validity::within).unwrap_or_else(Validity::authority)
    }

    pub fn generations<'p>(&'p self, cx: &'p Context, identity: Identity) -> &'p Generations {
        let own = self.lineage(identity).find_map(|(_, issuance)| issuance.generations.as_ref());
        own.unwrap_or(&cx.config.generations)
    }
}

impl Context<'_, '_> {
    /// Hidden CAs keep their algorithm, so that a change of `keyAlgorithm` changes no bundle.
    pub fn algorithm(&self, identity: Identity, issuance: &Issuance) -> Algorithm {
        self.config.key_algorithm.filter(|_| identity.role() != Role::Hidden).unwrap_or(issuance.algorithm)
    }

    pub fn lifetime(&self, issuance: &Issuance) -> Lifetime {
        issuance.lifetime.unwrap_or(self.config.lifetime)
    }
}
