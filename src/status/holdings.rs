//! Sorts the running Secrets and bundles by the install that made them, as the marks in their certificates tell.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::handover::{fingerprint, retiring_in};
use crate::kube::{Kind, Object, Store};
use crate::pki::{self, Certificate, Fingerprint, InstallId, Mark};
use crate::survey::{FileRole, PemField, Survey};

/// A namespace and a name.
type Release<'a> = Option<(&'a str, &'a str)>;

/// What is running of one install. Releases in one namespace may have one mark, so they and their seeds count too.
#[derive(Default)]
pub struct Holdings<'s, 'a> {
    pub release: Release<'a>,
    pub secrets: Vec<HeldSecret<'a>>,
    pub bundles: Vec<Bundle<'s, 'a>>,
    /// Those that sign, and those that are trusted.
    pub seeds: BTreeSet<Fingerprint>,
}

pub struct HeldSecret<'a> {
    pub object: Object<'a>,
    /// Of the certificates that have their keys here.
    pub leaves: Vec<Mark>,
    /// Any mark of its install. In the first step of a move, only a bundle may have one.
    pub mark: Option<Mark>,
    pub phase: MovePhase,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MovePhase {
    /// Bundles keep no old CA for this Secret.
    Settled,
    /// Pods still get the old certificate.
    Trusting,
    Switched,
    /// No bundle with the old CA is in sight, and pods may get the old certificate from another Secret.
    Unclear,
}

/// The versions of one root CA in one field, the one that signs first.
pub struct Bundle<'s, 'a> {
    pub field: &'s PemField<'a>,
    pub versions: Vec<Mark>,
}

impl<'s, 'a> Holdings<'s, 'a> {
    pub fn all(survey: &'s Survey<'a>) -> Vec<Self> {
        let old_cas = old_cas(survey);
        let secrets = survey.objects.of(Kind::Secret).filter_map(|secret| HeldSecret::of(survey, secret, &old_cas));
        let mut by_mark: BTreeMap<Option<InstallId>, Vec<Self>> = BTreeMap::new();
        for secret in secrets {
            let (store, seed) = (Store::secret(&secret.object.reference()), secret.mark.map(|mark| mark.seed));
            // Helm does not annotate its hooks.
            let of_a_user = || survey.workloads.users(&store).find_map(|user| user.object.helm_release());
            let release = secret.object.helm_release().or_else(of_a_user);
            let installs = by_mark.entry(secret.mark.map(|mark| mark.install_id())).or_default();
            // A release has one seed file, even if a deploy reached only some of its Secrets.
            let is_its = |it: &Self| {
                it.release == release && (release.is_some() || seed.is_none_or(|seed| it.seeds.contains(&seed)))
            };
            let position = installs.iter().position(is_its).unwrap_or_else(|| {
                installs.push(Self { release, ..Self::default() });
                installs.len() - 1
            });
            installs[position].seeds.extend(secret.leaves.iter().map(|leaf| leaf.seed).chain(seed));
            installs[position].secrets.push(secret);
        }
        for bundle in survey.inventory.values.iter().flat_map(|field| Bundle::all_in(survey, field)) {
            let installs = by_mark.get_mut(&bundle.versions.first().map(Mark::install_id)).into_iter().flatten();
            let candidates = installs.filter(|it| bundle.versions.iter().any(|ca| it.seeds.contains(&ca.seed)));
            if let Some(install) = candidates.min_by_key(|it| it.distance_from(&bundle)) {
                install.seeds.extend(bundle.versions.iter().map(|ca| ca.seed));
                install.bundles.push(bundle);
            }
        }
        by_mark.into_values().flatten().collect()
    }

    fn distance_from(&self, bundle: &Bundle) -> (bool, bool) {
        let release = bundle.field.object.helm_release();
        let signs = |leaf: &Mark| bundle.versions.iter().any(|ca| Some(ca.identity) == leaf.issuer);
        (release.is_none() || release != self.release, !self.leaves().any(signs))
    }

    pub fn leaves(&self) -> impl Iterator<Item = &Mark> {
        self.secrets.iter().flat_map(|secret| &secret.leaves)
    }

    /// In the first step of a move, the seed that is about to sign.
    pub fn signer(&self) -> Option<Fingerprint> {
        self.leaves().chain(self.secrets.iter().flat_map(|secret| &secret.mark)).next().map(|mark| mark.seed)
    }

    pub fn stores(&self) -> BTreeSet<Store> {
        let holders = self.bundles.iter().map(|bundle| &bundle.field.object);
        self.secrets.iter().map(|secret| &secret.object).chain(holders).filter_map(Store::of).collect()
    }
}

/// A certificate that stands beside a root of certwire's.
struct OldCa<'s> {
    certificate: &'s Certificate,
    successor: Mark,
    /// A move puts the CA that signs what is served first.
    leads: bool,
}

/// By fingerprint.
type OldCas<'s> = HashMap<String, OldCa<'s>>;

fn old_cas<'s>(survey: &'s Survey) -> OldCas<'s> {
    let mut old_cas = OldCas::new();
    for field in &survey.inventory.values {
        let certificates = field.certificates.iter().enumerate();
        let roots = certificates.clone().filter_map(|(position, it)| Some((position, root_mark(it)?)));
        let roots: Vec<_> = roots.take(2).collect();
        for (position, certificate) in certificates {
            let Some(&(other, successor)) = roots.iter().find(|(other, _)| *other != position) else { continue };
            let old = old_cas.entry(fingerprint(certificate)).or_insert(OldCa { certificate, successor, leads: false });
            old.leads |= position < other;
        }
    }
    old_cas
}

fn root_mark(certificate: &Certificate) -> Option<Mark> {
    certificate.mark().filter(|mark| mark.issuer == Some(mark.identity))
}

impl<'a> HeldSecret<'a> {
    fn of(survey: &Survey<'a>, object: Object<'a>, old_cas: &OldCas) -> Option<Self> {
        let store = Store::secret(&object.reference());
        let held = || survey.inventory.pem_fields_in(&store).flat_map(|(_, field)| &field.certificates);
        let keys: Vec<_> = survey.inventory.pem_fields_in(&store).flat_map(|(_, field)| field.keys()).collect();
        let keyed = held().filter(|it| keys.iter().any(|key| key.public() == it.public_key()));
        let leaves: Vec<_> = keyed.filter_map(Certificate::mark).collect();
        let is_moving = retiring_in(&object).next().is_some();
        if leaves.is_empty() && !is_moving && !object.annotation(Object::SEED).exists() {
            return None;
        }
        let retiring: Vec<_> = retiring_in(&object).filter_map(|it| old_cas.get(it)).collect();
        let pairs = survey.inventory.pairs(&store.name);
        let signs = |old: &&OldCa| {
            old.leads || pairs.iter().any(|pair| pki::chains_to(pair.chain(), std::slice::from_ref(old.certificate)))
        };
        let phase = match is_moving {
            false => MovePhase::Settled,
            true if leaves.is_empty() || retiring.iter().any(signs) => MovePhase::Trusting,
            true if retiring.is_empty() => MovePhase::Unclear,
            true => MovePhase::Switched,
        };
        let own = leaves.first().copied().or_else(|| held().find_map(Certificate::mark));
        let mark = own.or(retiring.first().map(|old| old.successor));
        (mark.is_some() || is_moving).then_some(Self { object, leaves, mark, phase })
    }
}

impl<'s, 'a> Bundle<'s, 'a> {
    /// A chain that is served with its key trusts nothing.
    fn all_in(survey: &Survey<'a>, field: &'s PemField<'a>) -> Vec<Self> {
        let is_its_key = |holder: &PemField| holder.object == field.object;
        let is_chain = field.secret_entry().is_some_and(|(_, entry)| FileRole::of(entry) != Some(FileRole::Authority))
            && field.certificates.first().is_some_and(|it| survey.inventory.holders(it.public_key()).any(is_its_key));
        let mut by_ca: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for mark in field.certificates.iter().filter(|_| !is_chain).filter_map(root_mark) {
            by_ca.entry((mark.install_id(), mark.identity)).or_default().push(mark);
        }
        by_ca.into_values().map(|versions| Self { field, versions }).collect()
    }
}
