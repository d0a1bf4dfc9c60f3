//! What `genCA`, `genSignedCert` and `genSelfSignedCert` made in this render.

use std::collections::{BTreeMap, HashMap, HashSet};

use jiff::SignedDuration;

use super::{Adoption, Home, copies};
use crate::config::Feature;
use crate::finding::{Code, Finding, Place, Result, Severity};
use crate::kube::{Kind, Object, Ref};
use crate::pki::{Certificate, Identity, Name};
use crate::plan::{Issuance, Issuer, Source};
use crate::survey::{Slot, Value};
use crate::yaml::Node;

/// With one render, anything older is taken to have come from a person or from `lookup`, and others may rely on it.
const FRESH: SignedDuration = SignedDuration::from_hours(1);
const RELEASE_LABELS: [&str; 2] = ["app.kubernetes.io/instance", "release"];

/// A CA and what it signed, or a self-signed leaf. They are taken or left together.
struct Family<'s> {
    /// `None` if the chart did not write it anywhere.
    ca: Option<&'s Certificate>,
    leaves: Vec<&'s Certificate>,
}

impl<'s> Family<'s> {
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

/// A family whose CA's key the chart threw away.
struct Orphans<'s> {
    subject: &'s Name,
    ca: Option<&'s Certificate>,
    leaves: Vec<(&'s Certificate, Home<'s>)>,
}

impl<'s> Orphans<'s> {
    fn first(&self) -> Option<&Home<'s>> {
        self.leaves.iter().map(|(_, home)| home).min_by_key(|home| (home.secret, home.identity))
    }
}

impl<'s, 'a> Adoption<'_, 's, 'a> {
    pub(super) fn take_helms(&mut self, listed: &[&'s Certificate]) -> Result<()> {
        let mut orphans = Vec::new();
        let families = self.families();
        let members: Vec<_> = families.iter().flat_map(Family::members).collect();
        let copies = copies::find(self.cx.survey, &members);
        for family in families {
            let is_listed = family.members().any(|member| listed.contains(&member));
            if is_listed || self.cx.config.is_on(Feature::Helm) {
                orphans.extend(self.take_family(family, is_listed, &copies)?);
            }
        }
        self.take_orphans(orphans)
    }

    fn families(&self) -> Vec<Family<'s>> {
        let mut families: BTreeMap<(&Name, &[u8]), Family> = BTreeMap::new();
        let made_by_helm = |certificate: &&Certificate| certificate.has_helm_shape() && certificate.mark().is_none();
        for certificate in self.lineage.certificates.iter().copied().filter(made_by_helm).filter(|c| self.has_key(c)) {
            let is_ca = certificate.profile().is_ca;
            let ca = if is_ca { Some(certificate) } else { self.lineage.parent(certificate) };
            let signer = ca.map(|ca| ca.public_key().der()).or(certificate.authority_key_id());
            let key = (certificate.issuer(), signer.unwrap_or(certificate.der()));
            families
                .entry(key)
                .or_insert(Family { ca, leaves: Vec::new() })
                .leaves
                .extend((!is_ca).then_some(certificate));
        }
        families.into_values().collect()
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
    fn is_taken_over(&self, certificate: &Certificate) -> bool {
        let holders = self.cx.survey.material.holders(certificate.public_key());
        holders.filter_map(Value::secret_entry).any(|(secret, _)| self.cx.runs_own(secret))
    }

    fn take_family(
        &mut self,
        Family { ca, mut leaves }: Family<'s>,
        is_listed: bool,
        copies: &HashMap<&'s Certificate, (Object<'a>, Node<'a>)>,
    ) -> Result<Option<Orphans<'s>>> {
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
            ca.has_helm_shape() && ca.mark().is_none() && strands_no_leaf && (is_due(ca) || was_replaced(ca))
        });
        let staying = leaves.iter().chain(ca.iter().filter(|_| leaves.is_empty())).filter(|member| !is_due(member));
        let notes: Vec<_> = staying.map(|member| self.not_generated(member)).collect();
        leaves.retain(|leaf| is_due(leaf));
        self.plan.findings.extend(notes);
        let members: Vec<_> = leaves.iter().copied().chain(new_ca).collect();
        let Some(&first) = members.first() else { return Ok(None) };
        let unseen_bundle = || self.unseen_bundle(first, ca).filter(|_| !takes_old && !is_taken_over);
        if let Some((why, fix)) = self.obstacle(&members).or_else(unseen_bundle) {
            self.leave(first, &why, fix);
            return Ok(None);
        }
        if let Some((object, node)) = members.iter().find_map(|member| copies.get(member)) {
            let what = format!("{object} holds a fingerprint of a certificate, or a copy that is no PEM");
            let fix = "certwire replaces only PEM: have the chart leave that copy out, or write it as PEM";
            if !is_taken_over && !is_listed {
                self.plan.leave(object.place_of(*node), format!("{what}, so that certificate stays"), fix);
                return Ok(None);
            }
            let finding = Code::BundleStale.says(format!("{what}, which will not match the new certificate"));
            self.plan.findings.push(finding.at(object.place_of(*node)).fix(fix));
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
                None => return Ok(Some(Orphans { subject: first.issuer(), ca: Some(ca), leaves: homes })),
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
                return Ok(Some(Orphans { subject: first.issuer(), ca: None, leaves: homes }));
            }
            None if is_listed => {}
            None => {
                let why =
                    "this certificate changes with every render, but its CA was supplied and that CA's key is not here";
                self.leave(
                    first,
                    why,
                    "list the CA's files under `authorities`, or its Secret under `adopt` for a new CA",
                );
            }
        }
        Ok(None)
    }

    fn obstacle(&self, members: &[&'s Certificate]) -> Option<(String, &'static str)> {
        let places = members
            .iter()
            .flat_map(|member| self.lineage.places(member).iter().copied().chain(self.skipped_holder(member)));
        if let Some(skipped) = places.map(|value| value.object).find(|object| self.cx.skips(object)) {
            return Some((
                format!("this certificate stays, since {skipped} is skipped and relies on it or its CA"),
                "stop skipping it",
            ));
        }
        if let Some(secret) = members.iter().find_map(|member| self.unseen_sibling(member)) {
            let why = format!(
                "this certificate stays, since its CA may have signed Secret {secret}, which is not in the manifests"
            );
            return Some((
                why,
                "if that is a hook, which Helm 3 hides, use Helm 4 or pipe `helm template` into certwire",
            ));
        }
        let mut keys = HashSet::new();
        let shares_a_key = members.iter().any(|member| {
            !keys.insert(member.public_key()) || self.replacements.keys.contains_key(member.public_key())
        });
        shares_a_key.then(|| {
            ("several certificates share one key, which certwire cannot derive".into(), "give each a key of its own")
        })
    }

    /// A Service's certificate that nothing here trusts may be trusted by a webhook in a hook that Helm 3 hides.
    fn unseen_bundle(&self, leaf: &'s Certificate, ca: Option<&Certificate>) -> Option<(String, &'static str)> {
        let (cx, survey) = (self.cx, self.cx.survey);
        let hosts = leaf.profile().names.iter().map(ToString::to_string);
        let mut services = hosts
            .filter_map(|host| Ref::of_host(&host))
            .filter(|name| survey.objects.find(Kind::Service, name).is_some());
        let is_undialled = services.next().is_some_and(|service| survey.routes_to(&service).is_empty());
        let is_trusted_nowhere = ca.is_none() && self.lineage.places(leaf).len() == 1;
        let why = "this certificate stays: nothing here trusts it, so a hook that Helm 3 hides may hold its caBundle";
        (is_undialled && is_trusted_nowhere && !cx.config.names(Feature::Helm) && cx.may_lack_hooks())
            .then(|| (why.into(), "if none does, `--enable helm`; Helm 4 shows hooks"))
    }

    /// A Secret that is absent from the stream, and is served to an endpoint that trusts this CA.
    fn unseen_sibling(&self, ca: &'s Certificate) -> Option<Ref> {
        let survey = self.cx.survey;
        let endpoints = self
            .lineage
            .places(ca)
            .iter()
            .filter_map(|value| if let Slot::Bundle(endpoint) = &value.slot { Some(endpoint) } else { None });
        let mut services: Vec<_> = endpoints.filter_map(|endpoint| endpoint.service(&survey.objects)).collect();
        services.dedup();
        let routes = services.iter().flat_map(|service| survey.routes_to(service));
        let served = routes.flat_map(|route| route.backends.iter().filter_map(|backend| survey.served(route, backend)));
        served
            .map(|served| served.secret)
            .find(|secret| survey.objects.find(Kind::Secret, secret).is_none() && survey.maker(secret).is_none())
    }

    /// A hidden CA is told from others of its subject by its release, and if need be by its first leaf's Secret.
    fn take_orphans(&mut self, families: Vec<Orphans<'s>>) -> Result<()> {
        let objects = &self.cx.survey.objects;
        let release = |family: &Orphans| {
            let secrets = family.leaves.iter().filter_map(|(_, home)| objects.find(Kind::Secret, home.secret));
            secrets.filter_map(|secret| RELEASE_LABELS.iter().find_map(|label| secret.labels().get(label).str())).min()
        };
        let mut namesakes: HashMap<_, usize> = HashMap::new();
        let mut neighbours: HashMap<_, usize> = HashMap::new();
        for family in &families {
            *namesakes.entry((family.subject, release(family))).or_default() += 1;
            *neighbours.entry((family.subject, family.first().map(|home| home.secret))).or_default() += 1;
        }
        for family in &families {
            let (Some(first), release) = (family.first(), release(family)) else { continue };
            let Ref { namespace, name } = first.secret;
            let identity = if release.is_some() && namesakes.get(&(family.subject, release)) == Some(&1) {
                Identity::adopted(family.subject, release, None)
            } else if neighbours.get(&(family.subject, Some(first.secret))) == Some(&1) {
                Identity::adopted(family.subject, release, Some((namespace, name)))
            } else {
                // Two CAs whose first leaves share a Secret still stay two CAs.
                Identity::issuer_of(first.identity)
            };
            let root = Issuance::root(family.subject.clone(), Source::Helm, first.place.clone());
            self.plan.certificates.entry(identity).or_insert(root);
            self.replacements.certificates.extend(family.ca.map(|ca| (ca, identity)));
            self.reissue_leaves(&family.leaves, &Issuer::Ours(identity))?;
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
            self.plan.add_names(home.identity, services.flat_map(|service| self.cx.every_name_of(service)));
        }
    }

    fn not_generated(&self, certificate: &'s Certificate) -> Finding {
        let finding = match self.origin(certificate) {
            Origin::Old => Code::LeftAlone
                .says("Helm made this certificate more than an hour ago, so others may rely on it")
                .severity(Severity::Warning),
            _ => Code::LeftAlone.says("this certificate or its key is the same in two renders, so it was supplied"),
        };
        finding.at(self.place_of(certificate)).fix("`--enable old-helm`, or list its Secret under `adopt`")
    }

    fn place_of(&self, certificate: &'s Certificate) -> Place {
        let places = self.lineage.places(certificate);
        let value = places.iter().find(|value| value.secret_entry().is_some()).or(places.first());
        value.map(|value| value.place()).unwrap_or_default()
    }

    fn leave(&mut self, certificate: &'s Certificate, why: &str, fix: &str) {
        self.plan.leave(self.place_of(certificate), why, fix);
    }
}
