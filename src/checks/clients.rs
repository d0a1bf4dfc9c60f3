//! Servers that ask for client certificates which nobody can have.

use std::collections::{HashMap, HashSet};

use super::audit::Audit;
use crate::finding::{Code, Finding};
use crate::kube::{Access, Store, Workload};
use crate::pki::{self, Certificate, Usage};
use crate::survey::{FileRole, PemField, Survey};
use crate::vocabulary::{Topic, words};

pub fn check(audit: &Audit) -> Vec<Finding> {
    let (survey, inventory) = (audit.survey, &audit.survey.inventory);
    let is_a_client = |leaf: &Certificate| leaf.allows(Usage::ClientAuth) && inventory.has_key_of(leaf);
    let mut clients_by_issuer: HashMap<_, Vec<_>> = HashMap::new();
    for field in inventory.values.iter().filter(|field| field.certificates.first().is_some_and(is_a_client)) {
        field.certificates.iter().for_each(|link| clients_by_issuer.entry(link.issuer()).or_default().push(field));
    }
    let has_client = |server: &Workload, ca: &Certificate| {
        let clients = clients_by_issuer.get(&ca.profile().subject).into_iter().flatten();
        let mut others = clients.filter(|client| !is_served_by(survey, client, server));
        is_configured(ca) || others.any(|client| pki::chains_to(&client.certificates, std::slice::from_ref(ca)))
    };

    let mut seen = HashSet::new();
    let mut findings = Vec::new();
    for workload in survey.workloads.iter().filter(|workload| workload.is_long_running()) {
        for used in &workload.uses {
            let Access::Mount(path) = used.way else { continue };
            let is_for_clients = |entry: &str| [entry, path, &used.store.name.name].into_iter().any(names_a_client_ca);
            let trusted = inventory
                .pem_fields_in(&used.store)
                .filter(|(entry, field)| !field.certificates.is_empty() && is_for_clients(entry));
            let trusted: Vec<_> = trusted.map(|(_, field)| field).collect();
            if let Some(first) = trusted.first()
                && seen.insert(&used.store)
                && !trusted.iter().flat_map(|field| &field.certificates).any(|ca| has_client(workload, ca))
            {
                let message = format!("{} trusts a client CA, but no client here has a key under it", workload.object);
                let finding = Code::ClientKeyMissing.says(message).at(workload.object.place_of(used.node));
                findings.push(finding.related("the CA is here", first.place()).fix(fix(&used.store)));
            }
        }
    }
    findings
}

/// Whether this is the server's own certificate. Charts often give that `clientAuth` too, but it is no client.
fn is_served_by(survey: &Survey, field: &PemField, server: &Workload) -> bool {
    let is_its_alone = |store: Store| matches!(survey.workloads.user_ids(&store), [id] if survey.workloads[*id].object == server.object);
    field.certificates.iter().take(1).any(|leaf| leaf.allows(Usage::ServerAuth))
        && Store::of(&field.object).is_some_and(is_its_alone)
}

/// A CA that certwire named comes from a configuration, whose clients may be only exported.
fn is_configured(ca: &Certificate) -> bool {
    ca.mark().is_some() && ca.profile().subject.is_of_own_ca()
}

fn names_a_client_ca(name: &str) -> bool {
    let is_pair = |pair: &[String]| Topic::Client.has(&pair[0]) && FileRole::of(&pair[1]) == Some(FileRole::Authority);
    words(name).windows(2).any(is_pair)
}

fn fix(store: &Store) -> String {
    format!(
        "unless its clients have their keys already, add to the configuration:\n    \
         instance: my-release\n    clients:\n      - {{name: my-client, secret: my-client-tls, trustedBy: {store}}}"
    )
}
