//! Every certificate whose key is in a Secret.

use std::collections::{BTreeSet, HashMap, HashSet};

use jiff::Timestamp;
use serde::Serialize;

use crate::kube::{Kind, Object, Ref, Store};
use crate::pki::{Certificate, PublicKey};
use crate::survey::{FileRole, Origin, Survey};

/// The order of the fields is that of the list.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CertificateView {
    pub not_after: Timestamp,
    pub namespace: String,
    pub secret: String,
    pub entry: String,
    pub subject: String,
    pub issuer: String,
    pub names: Vec<String>,
    pub is_ca: bool,
    pub not_before: Timestamp,
    pub maker: Option<String>,
    pub endpoints: BTreeSet<String>,
    pub workloads: BTreeSet<String>,
}

/// The soonest end comes first.
pub fn all(survey: &Survey) -> Vec<CertificateView> {
    let mut callers: HashMap<(Ref, &Certificate), BTreeSet<String>> = HashMap::new();
    for route in &survey.routes {
        for served in route.backends.iter().filter_map(|backend| survey.served(route, backend)) {
            let Some(pair) = served.certificate else { continue };
            let endpoints = route.endpoints.iter().map(|endpoint| endpoint.object.to_string());
            callers.entry((served.secret, pair.leaf)).or_default().extend(endpoints);
        }
    }
    let mut by_key: HashMap<&PublicKey, &Certificate> = HashMap::new();
    for certificate in survey.inventory.values.iter().flat_map(|field| &field.certificates) {
        let latest = by_key.entry(certificate.public_key()).or_insert(certificate);
        *latest = std::cmp::max_by_key(*latest, certificate, |it| it.validity().not_after);
    }

    let mut views = Vec::new();
    for secret in survey.objects.of(Kind::Secret) {
        let name = secret.reference();
        for (entry, certificate) in keyed(survey, &name, &by_key) {
            let endpoints = callers.remove(&(name.clone(), certificate)).unwrap_or_default();
            views.push(CertificateView { endpoints, ..CertificateView::of(survey, &secret, entry, certificate) });
        }
    }
    views.sort();
    // Dumps may overlap.
    views.dedup_by(|a, b| {
        (&a.namespace, &a.secret, &a.entry, &a.subject) == (&b.namespace, &b.secret, &b.entry, &b.subject)
    });
    views
}

/// The certificates of a Secret's keys, each with its entry. One that lies in another object has the entry of its key.
fn keyed<'s, 'a>(
    survey: &'s Survey<'a>,
    secret: &Ref,
    by_key: &HashMap<&PublicKey, &'s Certificate>,
) -> Vec<(&'a str, &'s Certificate)> {
    let (inventory, store) = (&survey.inventory, Store::secret(secret));
    let fields = || inventory.pem_fields_in(&store);
    let keys: Vec<_> = fields().flat_map(|(entry, field)| field.keys().map(move |key| (entry, key.public()))).collect();
    let is_held: HashSet<_> = keys.iter().map(|(_, key)| *key).collect();
    let pairs = inventory.pairs(secret).into_iter().map(|pair| (pair.entry, pair.leaf));
    // In a kubeconfig, the CA comes first.
    let embedded = fields().flat_map(|(entry, field)| field.certificates.iter().map(move |it| (entry, it)));
    let embedded = embedded.filter(|(_, certificate)| is_held.contains(certificate.public_key()));
    // A key may be encrypted, or of a kind that certwire does not read.
    let [chain, key] = [FileRole::Certificate, FileRole::Key].map(FileRole::default_entry);
    let has_key = inventory.entry(&store, key).is_some_and(|key| !key.bytes.trim_ascii().is_empty());
    let usual = inventory.value(&store, chain).filter(|_| has_key).and_then(|field| field.certificates.first());
    let elsewhere = keys.iter().filter_map(|(entry, key)| Some((*entry, *by_key.get(key)?)));

    let mut seen = HashSet::new();
    let found = pairs.chain(embedded).chain(usual.map(|leaf| (chain, leaf))).chain(elsewhere);
    found.filter(|(_, certificate)| seen.insert(certificate.public_key())).collect()
}

impl CertificateView {
    fn of(survey: &Survey, secret: &Object, entry: &str, certificate: &Certificate) -> Self {
        let (profile, store) = (certificate.profile(), Store::secret(&secret.reference()));
        Self {
            not_after: certificate.validity().not_after,
            namespace: secret.namespace.into(),
            secret: secret.name.into(),
            entry: entry.into(),
            subject: profile.subject.to_string(),
            issuer: certificate.issuer().to_string(),
            names: profile.names.iter().map(ToString::to_string).collect(),
            is_ca: profile.is_ca,
            not_before: certificate.validity().not_before,
            maker: Origin::of(certificate, secret).map(|origin| origin.to_string()),
            endpoints: BTreeSet::new(),
            workloads: survey.workloads.users(&store).map(|user| user.object.to_string()).collect(),
        }
    }
}
