//! Servers that ask for client certificates which nobody can have.

use std::collections::{HashMap, HashSet};

use super::audit::Audit;
use crate::finding::{Code, Finding};
use crate::kube::{Store, Way, words};
use crate::pki::{self, Usage};
use crate::survey::{FileRole, Value};

pub fn check(audit: &Audit) -> Vec<Finding> {
    let (survey, material) = (audit.survey, &audit.survey.material);
    let mut clients_by_issuer: HashMap<_, Vec<_>> = HashMap::new();
    for chain in material.values.iter().map(|value| &value.certificates) {
        if chain
            .first()
            .is_some_and(|leaf| leaf.allows(Usage::ClientAuth) && material.holders(leaf.public_key()).next().is_some())
        {
            chain.iter().for_each(|link| clients_by_issuer.entry(link.issuer()).or_default().push(chain));
        }
    }
    // certwire's own client CAs come from `clients`, whose keys may be only exported.
    let has_client = |trusted: &Value| {
        trusted.certificates.iter().any(|ca| {
            let mut clients = clients_by_issuer.get(&ca.profile().subject).into_iter().flatten();
            ca.mark().is_some() || clients.any(|chain| pki::chains_to(chain, std::slice::from_ref(ca)))
        })
    };

    let mut seen = HashSet::new();
    let mut findings = Vec::new();
    for workload in survey.workloads.iter().filter(|workload| workload.is_long_running()) {
        for used in &workload.uses {
            let Way::Mount(path) = used.way else { continue };
            let is_for_clients = |entry: &str| [entry, path, &used.store.name.name].into_iter().any(names_a_client_ca);
            let trusted = material
                .values_in(&used.store)
                .filter(|(entry, value)| !value.certificates.is_empty() && is_for_clients(entry));
            let trusted: Vec<_> = trusted.map(|(_, value)| value).collect();
            if let Some(first) = trusted.first()
                && seen.insert(&used.store)
                && !trusted.iter().any(|value| has_client(value))
            {
                let message = format!("{} trusts a client CA, but no key here was made under it", workload.object);
                let finding = Code::ClientKeyMissing.says(message).at(workload.object.place_of(used.node));
                findings.push(finding.related("the CA is here", first.place()).fix(fix(&used.store)));
            }
        }
    }
    findings
}

fn names_a_client_ca(name: &str) -> bool {
    let is_pair = |pair: &[String]| {
        matches!(&*pair[0], "client" | "clients") && FileRole::of(&pair[1]) == Some(FileRole::Authority)
    };
    words(name).windows(2).any(is_pair)
}

fn fix(store: &Store) -> String {
    format!(
        "unless its clients have their keys already, add to the configuration:\n    \
         clients:\n      - {{name: my-client, secret: my-client-tls, trustedBy: {store}}}"
    )
}
