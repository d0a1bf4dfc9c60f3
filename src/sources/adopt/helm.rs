//! What `genCA`, `genSignedCert` and `genSelfSignedCert` made in this render.

use std::collections::{BTreeMap, HashMap};

use jiff::SignedDuration;

use super::copies::{self, Copies};
use super::guards::Generated;
use super::{Adoption, Home};
use crate::config::Feature;
use crate::finding::{Code, Finding, Named, Place, Reason, Result, Severity};
use crate::kube::{Kind, Ref};
use crate::pki::{Certificate, Identity, Name};
use crate::plan::{Issuance, Issuer, Source};
use crate::survey::{PemField, has_helm_shape};

/// With one render, anything older is taken to have come from a person or from `lookup`, and others may rely on it.
const FRESH: SignedDuration = SignedDuration::from_hours(1);
const RELEASE_LABELS: [&str; 2] = ["app.kubernetes.io/instance", "release"];

/// A CA and what it signed, or a self-signed leaf. They are taken or left together.
struct Hierarchy<'s> {
    /// `None` if the chart did not write it anywhere.
    ca: Option<&'s Certificate>,
    leaves: Vec<&'s Certificate>,
}

impl<'s> Hierarchy<'s> {
    fn members(&self) -> impl Iterator<Item = &'s Certificate> {
        self.leaves.iter().copied().chain(self.ca)
    }
}

/// Where a certificate that has Helm's shape comes from.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    /// The chart makes it anew in every render.
    Generated,
    /// A second render has the same certificate, or the same key.
    Supplied,
    /// There is no second render, and it is too old to be from this one.
    Old,
}

/// A hierarchy whose CA's key the chart threw away.
struct KeylessCa<'s> {
    subject: &'s Name,
    ca: Option<&'s Certificate>,
    leaves: Vec<(&'s Certificate, Home<'s>)>,
}

impl<'s> KeylessCa<'s> {
    fn first(&self) -> Option<&Home<'s>> {
        self.leaves.iter().map(|(_, home)| home).min_by_key(|home| (home.secret, home.identity))
    }
}

impl<'s, 'a> Adoption<'_, 's, 'a> {
    pub(super) fn take_helms(&mut self, listed: &[&'s Certificate]) -> Result<()> {
        let mut keyless_cas = Vec::new();
        let hierarchies = self.hierarchies();
        let members: Vec<_> = hierarchies.iter().flat_map(Hierarchy::members).collect();
        let copies = copies::find(self.cx.survey, &members);
        for hierarchy in hierarchies {
            let is_listed = hierarchy.members().any(|member| listed.contains(&member));
            if is_listed || self.cx.config.is_on(Feature::Helm) {
                keyless_cas.extend(self.take_hierarchy(hierarchy, is_listed, &copies)?);
            }
        }
        self.take_keyless_cas(keyless_cas)
    }

    fn hierarchies(&self) -> Vec<Hierarchy<'s>> {
        let mut hierarchies: BTreeMap<(&Name, &[u8]), Hierarchy> = BTreeMap::new();
        let made_by_helm = |certificate: &&Certificate| has_helm_shape(certificate) && certificate.mark().is_none();
        for certificate in self.lineage.certificates.iter().copied().filter(made_by_helm).filter(|c| self.has_key(c)) {
            let is_ca = certificate.profile().is_ca;
            let ca = if is_ca { Some(certificate) } else { self.lineage.parent(certificate) };
            let signer = ca.map(|ca| ca.public_key().der()).or(certificate.authority_key_id());
            let key = (certificate.issuer(), signer.unwrap_or(certificate.der()));
            hierarchies
                .entry(key)
                .or_insert(Hierarchy { ca, leaves: Vec::new() })
                .leaves
                .extend((!is_ca).then_some(certificate));
        }
        hierarchies.into_values().collect()
    }

    fn origin(&self, certificate: &'s Certificate) -> Origin {
        let again = self.cx.again;
        // `genSignedCertWithKey` makes a new certificate for a key that it is given.
        let keeps_its_key = again.is_some_and(|again| again.has_key_of(certificate));
        match again.and_then(|again| again.is_generated(certificate, self.lineage.places(certificate))) {
            Some(true) if !keeps_its_key => Origin::Generated,
            Some(_) => Origin::Supplied,
            None if self.cx.now.duration_since(certificate.validity().not_before) <= FRESH => Origin::Generated,
            None => Origin::Old,
        }
    }

    /// Whether the running install has certwire's certificate in the place of this one.
    pub(super) fn is_taken_over(&self, certificate: &Certificate) -> bool {
        let holders = self.cx.survey.inventory.holders(certificate.public_key());
        holders.filter_map(PemField::secret_entry).any(|(secret, _)| self.cx.runs_own(secret))
    }

    fn take_hierarchy(
        &mut self,
        Hierarchy { ca, mut leaves }: Hierarchy<'s>,
        is_listed: bool,
        copies: &Copies<'s, 'a>,
    ) -> Result<Option<KeylessCa<'s>>> {
        let takes_old = is_listed || self.cx.config.is_on(Feature::OldHelm);
        let is_taken_over = leaves.iter().any(|leaf| self.is_taken_over(leaf));
        let is_due = |certificate: &'s Certificate| {
            takes_old || self.origin(certificate) == Origin::Generated || self.is_taken_over(certificate)
        };
        // A CA without its key cannot sign again, so it was replaced together with leaves that were given.
        let was_replaced =
            |ca| is_taken_over && !self.has_key(ca) && leaves.iter().all(|leaf| self.origin(leaf) != Origin::Generated);
        let strands_no_leaf = leaves.iter().all(|leaf| is_due(leaf));
        let new_ca = ca.filter(|ca| {
            has_helm_shape(ca) && ca.mark().is_none() && strands_no_leaf && (is_due(ca) || was_replaced(ca))
        });
        let staying = leaves.iter().chain(ca.iter().filter(|_| leaves.is_empty())).filter(|member| !is_due(member));
        let notes: Vec<_> = staying.map(|member| self.not_generated(member)).collect();
        leaves.retain(|leaf| is_due(leaf));
        self.plan.findings.extend(notes);
        let members: Vec<_> = leaves.iter().copied().chain(new_ca).collect();
        let Some(&first) = members.first() else { return Ok(None) };
        let is_claimed = is_listed || is_taken_over;
        if let Some(reason) =
            (Generated { adoption: self, members: &members, ca, copies, is_claimed }).reason_to_leave()
        {
            self.plan.leave(self.place_of(first), "certwire does not replace this certificate", &reason);
            return Ok(None);
        }
        if let Some((holder, node)) = members.iter().find_map(|member| copies.get(member)) {
            let reason = Reason::CopyNotPem(Named::of(holder));
            let finding =
                Code::BundleStale.because("certwire replaces a certificate, and cannot update a copy of it", &reason);
            self.plan.findings.push(finding.at(holder.place_of(*node)));
        }
        let keyed: Vec<_> = members.into_iter().filter(|member| self.has_key(member)).collect();
        let Some(mut homes) =
            keyed.into_iter().map(|member| Some((member, self.home(member)?))).collect::<Option<Vec<_>>>()
        else {
            return Ok(None);
        };

        let issuer = match (ca, new_ca) {
            (_, Some(ca)) => match homes.pop_if(|(last, _)| *last == ca) {
                Some((_, home)) => {
                    self.reissue(ca, &home, Issuer::Itself, Source::Helm)?;
                    Some(Issuer::Ours(home.identity))
                }
                None => return Ok(Some(KeylessCa { subject: first.issuer(), ca: Some(ca), leaves: homes })),
            },
            (None, _) if self.lineage.is_self_signed(first) => {
                for (leaf, home) in &homes {
                    self.reissue_with_own_ca(leaf, home, Source::Helm)?;
                    self.name_if_nameless(leaf, home);
                }
                return Ok(None);
            }
            (Some(ca), _) if self.replacements.certificates.contains_key(ca) => {
                self.replacements.certificates.get(ca).copied().map(Issuer::Ours)
            }
            _ => self.supplied_signer(first)?,
        };
        match issuer {
            Some(issuer) => self.reissue_leaves(&homes, &issuer)?,
            // genCA's subjects are a common name alone, so this CA was most likely made with the leaf and dropped.
            None if ca.is_none() && first.issuer().has_at_most_a_common_name() => {
                return Ok(Some(KeylessCa { subject: first.issuer(), ca: None, leaves: homes }));
            }
            None if is_listed => {}
            None => self.plan.leave(
                self.place_of(first),
                "this certificate changes with every render",
                &Reason::CaKeyAbsent,
            ),
        }
        Ok(None)
    }

    /// A hidden CA is told from others of its subject by its release, and if need be by its first leaf's Secret.
    fn take_keyless_cas(&mut self, hierarchies: Vec<KeylessCa<'s>>) -> Result<()> {
        let objects = &self.cx.survey.objects;
        let release = |hierarchy: &KeylessCa| {
            let secrets = hierarchy.leaves.iter().filter_map(|(_, home)| objects.find(Kind::Secret, home.secret));
            secrets.filter_map(|secret| RELEASE_LABELS.iter().find_map(|label| secret.labels().get(label).str())).min()
        };
        let mut namesakes: HashMap<_, usize> = HashMap::new();
        let mut neighbours: HashMap<_, usize> = HashMap::new();
        for hierarchy in &hierarchies {
            *namesakes.entry((hierarchy.subject, release(hierarchy))).or_default() += 1;
            *neighbours.entry((hierarchy.subject, hierarchy.first().map(|home| home.secret))).or_default() += 1;
        }
        for hierarchy in &hierarchies {
            let (Some(first), release) = (hierarchy.first(), release(hierarchy)) else { continue };
            let Ref { namespace, name } = first.secret;
            let identity = if release.is_some() && namesakes.get(&(hierarchy.subject, release)) == Some(&1) {
                Identity::adopted(hierarchy.subject, release, None)
            } else if neighbours.get(&(hierarchy.subject, Some(first.secret))) == Some(&1) {
                Identity::adopted(hierarchy.subject, release, Some((namespace, name)))
            } else {
                // Two CAs whose first leaves share a Secret still stay two CAs.
                Identity::issuer_of(first.identity)
            };
            let root = Issuance::root(hierarchy.subject.clone(), Source::Helm, first.place.clone());
            self.plan.certificates.add_if_absent(identity, || root);
            self.replacements.certificates.extend(hierarchy.ca.map(|ca| (ca, identity)));
            self.reissue_leaves(&hierarchy.leaves, &Issuer::Ours(identity))?;
        }
        Ok(())
    }

    fn reissue_leaves(&mut self, leaves: &[(&'s Certificate, Home<'s>)], issuer: &Issuer) -> Result<()> {
        for (leaf, home) in leaves {
            self.reissue(leaf, home, issuer.clone(), Source::Helm)?;
            self.name_if_nameless(leaf, home);
        }
        Ok(())
    }

    /// A certificate that names nothing is of no use to a client that verifies, so it gets its Services' names.
    fn name_if_nameless(&mut self, leaf: &Certificate, home: &Home) {
        let profile = leaf.profile();
        if profile.names.is_empty() && profile.subject.common_name().is_none_or(|name| name.is_empty()) {
            let services = self.cx.survey.services_using(home.secret);
            self.plan
                .certificates
                .add_names(home.identity, services.flat_map(|service| self.cx.every_name_of(service)));
        }
    }

    fn not_generated(&self, certificate: &'s Certificate) -> Finding {
        let holders = || self.lineage.places(certificate).iter().map(|value| value.object);
        let hook = holders().next().filter(|_| holders().all(|holder| self.cx.is_hidden(&holder)));
        let (reason, severity) = match (hook, self.origin(certificate)) {
            (Some(hook), _) => (Reason::HiddenHook(Named::of(hook)), Severity::Info),
            // The age is only a guess, and a slow pipeline can trip it.
            (_, Origin::Old) => (Reason::TooOld, Severity::Warning),
            (_, Origin::Supplied | Origin::Generated) => (Reason::SameInTwoRenders, Severity::Info),
        };
        Code::LeftAlone
            .because("certwire does not replace this certificate", &reason)
            .severity(severity)
            .at(self.place_of(certificate))
    }

    fn place_of(&self, certificate: &'s Certificate) -> Place {
        let places = self.lineage.places(certificate);
        let value = places.iter().find(|value| value.secret_entry().is_some()).or(places.first());
        value.map(|value| value.place()).unwrap_or_default()
    }
}
