//! The certificates that a run issues, and the supplied ones that it meets on the way.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Serialize, Serializer};
use sha2::{Digest, Sha256};

use crate::context::Context;
use crate::pki::{self, Identity, Profile};
use crate::plan::{Block, Issuance, Issuer, Plan, Source};

/// Links the parts of one explanation.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Id(String);

/// Every certificate that the explanation mentions.
#[derive(Default)]
pub struct CertificateViews(BTreeMap<Id, CertificateView>);

/// The public facts about one certificate, and where it is stored.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CertificateView {
    pub id: Id,
    pub subject: String,
    pub is_ca: bool,
    pub names: Vec<String>,
    pub usages: Vec<String>,
    pub algorithm: Option<String>,
    pub not_after: Timestamp,
    /// The subject of its CA.
    pub issuer: String,
    /// `None` for a self-signed certificate, or if the CA is not known.
    pub issuer_id: Option<Id>,
    /// `None` if a person supplied it.
    pub source: Option<Source>,
    pub asked_for_by: Option<String>,
    /// The Secrets that hold its key.
    pub key_in: BTreeSet<String>,
    /// The Secrets and ConfigMaps that hold it without its key.
    pub copies_in: BTreeSet<String>,
    /// The workloads that use the Secrets with its key.
    pub used_by: BTreeSet<String>,
}

impl From<Identity> for Id {
    fn from(identity: Identity) -> Self {
        Self(identity.to_string())
    }
}

impl From<&pki::Certificate> for Id {
    fn from(supplied: &pki::Certificate) -> Self {
        Self(hex::encode(&Sha256::digest(supplied.der())[..16]))
    }
}

impl CertificateView {
    fn new(id: Id, profile: &Profile, not_after: Timestamp) -> Self {
        Self {
            id,
            subject: profile.subject.to_string(),
            is_ca: profile.is_ca,
            names: profile.names.iter().map(ToString::to_string).collect(),
            usages: profile.usages.iter().map(ToString::to_string).collect(),
            algorithm: None,
            not_after,
            issuer: profile.subject.to_string(),
            issuer_id: None,
            source: None,
            asked_for_by: None,
            key_in: BTreeSet::new(),
            copies_in: BTreeSet::new(),
            used_by: BTreeSet::new(),
        }
    }

    /// What a person knows it by: the Secret of a leaf, else its subject.
    pub fn title(&self) -> &str {
        let secret = self.key_in.first().filter(|_| !self.is_ca || self.subject.is_empty());
        secret.unwrap_or(&self.subject)
    }

    pub fn purpose(&self) -> &'static str {
        match self.source {
            None => "the certificate was supplied in the manifests, and certwire keeps it",
            Some(Source::Certwire) => "certwire issued the certificate in an earlier run",
            Some(Source::Helm) => "the chart generates a random certificate, so certwire replaces it with a stable one",
            Some(Source::CertManager) => "a cert-manager Certificate asks for the certificate",
            Some(Source::Certgen) => "a kube-webhook-certgen Job would create the certificate",
            Some(Source::Openshift) => "an OpenShift service-ca annotation asks for the certificate",
            Some(Source::Config) => "certwire's configuration asks for the certificate",
            Some(Source::Missing) => "the pod needs a TLS Secret that nothing supplies",
            Some(Source::Bare) => "the pod has no certificate, and nothing else will give it one",
        }
    }
}

impl CertificateViews {
    pub fn planned<'a>(cx: &Context<'_, 'a>, plan: &Plan<'a>) -> Self {
        let mut all = Self::default();
        plan.certificates.iter().for_each(|(identity, issuance)| all.add_planned(cx, plan, *identity, issuance));
        for (store, planned) in plan.stores.iter() {
            let keys: BTreeSet<_> = planned.contents().flat_map(|(_, content)| content.keys()).collect();
            for block in planned.contents().flat_map(|(_, content)| content.blocks()) {
                let id = match &block {
                    Block::Certificate(identity) | Block::Key(identity, _) => Id::from(*identity),
                    Block::Supplied(supplied) => all.add_supplied(supplied, &[]).id.clone(),
                };
                let has_key = block.identity().is_some_and(|identity| keys.contains(&identity));
                all.0.entry(id).and_modify(|known| {
                    if has_key { &mut known.key_in } else { &mut known.copies_in }.insert(store.to_string());
                });
            }
        }
        for restart in plan.pods.restarts() {
            let secrets = restart.uses.keys().filter(|store| store.is_secret());
            for identity in secrets.flat_map(|secret| plan.stores.pairs_in(&secret.name)) {
                let user = cx.survey.workloads[restart.workload].object.to_string();
                all.0.entry(identity.into()).and_modify(|known| _ = known.used_by.insert(user));
            }
        }
        all
    }

    fn add_planned(&mut self, cx: &Context, plan: &Plan, identity: Identity, issuance: &Issuance) {
        let mut certificate = CertificateView {
            algorithm: Some(cx.algorithm(identity, issuance).to_string()),
            source: Some(issuance.source),
            asked_for_by: issuance.place.object.as_ref().map(ToString::to_string),
            ..CertificateView::new(identity.into(), &issuance.profile, cx.validity(plan, identity).not_after)
        };
        if let Issuer::Supplied(ca) = &issuance.issuer {
            let ca = self.add_supplied(&ca.certificate, &ca.above);
            (certificate.issuer, certificate.issuer_id) = (ca.subject.clone(), Some(ca.id.clone()));
        } else if let Some((parent, ca)) = plan.certificates.lineage(identity).nth(1) {
            (certificate.issuer, certificate.issuer_id) = (ca.profile.subject.to_string(), Some(parent.into()));
        }
        self.0.insert(identity.into(), certificate);
    }

    /// Adds a certificate and its CAs among `others`. They are matched by name: `check` looks at signatures.
    pub fn add_supplied(&mut self, supplied: &pki::Certificate, others: &[pki::Certificate]) -> &mut CertificateView {
        let parent_of = |child: &pki::Certificate| {
            let with_issuer_name = others.iter().filter(|other| other.profile().subject == *child.issuer());
            with_issuer_name.min_by_key(|ca| ca.subject_key_id() != child.authority_key_id()).filter(|ca| *ca != child)
        };
        let view = |certificate: &pki::Certificate| CertificateView {
            algorithm: certificate.public_key().algorithm().map(|algorithm| algorithm.to_string()),
            issuer: certificate.issuer().to_string(),
            issuer_id: parent_of(certificate).map(Id::from),
            ..CertificateView::new(certificate.into(), certificate.profile(), certificate.validity().not_after)
        };
        for ca in std::iter::successors(parent_of(supplied), |ca| parent_of(ca)).take(others.len()) {
            self.0.entry(ca.into()).or_insert_with(|| view(ca));
        }
        self.0.entry(supplied.into()).or_insert_with(|| view(supplied))
    }

    pub fn get(&self, id: &Id) -> Option<&CertificateView> {
        self.0.get(id)
    }

    pub fn issuer_of(&self, certificate: &CertificateView) -> Option<&CertificateView> {
        self.get(certificate.issuer_id.as_ref()?)
    }

    /// CAs first, then by title.
    pub fn sorted(&self) -> Vec<&CertificateView> {
        let mut all: Vec<_> = self.0.values().collect();
        all.sort_by_key(|certificate| (!certificate.is_ca, certificate.title()));
        all
    }
}

impl Serialize for CertificateViews {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.sorted().serialize(serializer)
    }
}
