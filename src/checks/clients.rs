//! Servers that ask for client certificates which no client has.

use std::collections::{HashMap, HashSet};

use super::audit::Audit;
use super::called;
use crate::finding::{Code, Finding};
use crate::kube::{Access, Container, Setting, Store, Workload};
use crate::pki::{self, Certificate, Usage};
use crate::survey::{FileRole, PemField, Survey};
use crate::vocabulary::{Topic, words};
use crate::yaml::Node;

/// An entry with which a server verifies its clients, and the flag or volume that says so.
pub struct ClientCa<'a> {
    pub store: Store,
    entry: String,
    node: Node<'a>,
}

pub fn check(audit: &Audit) -> Vec<Finding> {
    let (survey, inventory) = (audit.survey, &audit.survey.inventory);
    let is_a_client = |leaf: &Certificate| leaf.allows(Usage::ClientAuth) && inventory.has_key_of(leaf);
    let clients = inventory.values.iter().filter(|field| field.certificates.first().is_some_and(is_a_client));
    let mut clients_by_issuer: HashMap<_, Vec<_>> = HashMap::new();
    // Charts and cert-manager let most serving certificates be clients too, so only the others are taken for one.
    let mut plain_clients = Vec::new();
    for field in clients {
        field.certificates.iter().for_each(|link| clients_by_issuer.entry(link.issuer()).or_default().push(field));
        plain_clients
            .extend(field.certificates.first().filter(|leaf| is_only_a_client(leaf)).map(|leaf| (field, leaf)));
    }
    let has_client = |server: &Workload, ca: &Certificate| {
        let clients = clients_by_issuer.get(&ca.profile().subject).into_iter().flatten();
        let mut others = clients.filter(|client| !is_served_by(survey, client, server));
        is_configured(ca) || others.any(|client| pki::chains_to(&client.certificates, std::slice::from_ref(ca)))
    };

    let mut seen = HashSet::new();
    let mut findings = Vec::new();
    for workload in survey.workloads.iter().filter(|workload| workload.is_long_running()) {
        let all = named_for_clients(survey, workload).into_iter().chain(client_ca_flags(workload));
        let all: Vec<_> = all.filter_map(|ca| Some((inventory.value(&ca.store, &ca.entry)?, ca))).collect();
        for trusted in all.chunk_by(|(_, one), (_, other)| one.store == other.store) {
            let mut cas = trusted.iter().flat_map(|(field, _)| &field.certificates);
            if let Some((field, ca)) = trusted.iter().find(|(field, _)| !field.certificates.is_empty())
                && seen.insert(ca.store.clone())
                && !cas.any(|ca| has_client(workload, ca))
            {
                let client = plain_clients.iter().find(|(client, _)| !is_served_by(survey, client, workload));
                let finding = match client {
                    Some((client, leaf)) => untrusted(workload, ca, client, leaf),
                    None => key_missing(workload, ca, field),
                };
                findings.push(finding.at(workload.object.place_of(ca.node)));
            }
        }
    }
    findings
}

/// The mounted entries whose own name, folder or Secret speaks of a client CA.
fn named_for_clients<'a>(survey: &Survey<'a>, workload: &Workload<'a>) -> Vec<ClientCa<'a>> {
    let mut found = Vec::new();
    for used in &workload.uses {
        let Access::Mount(path) = used.way else { continue };
        let is_for_clients = |entry: &&str| [*entry, path, &used.store.name.name].into_iter().any(names_a_client_ca);
        let entries = survey.inventory.pem_fields_in(&used.store).map(|(entry, _)| entry).filter(is_for_clients);
        found.extend(entries.map(|entry| ClientCa { store: used.store.clone(), entry: entry.into(), node: used.node }));
    }
    found
}

/// The mounted entries to which a flag such as `--client-ca-file` points.
pub fn client_ca_flags<'a>(workload: &Workload<'a>) -> Vec<ClientCa<'a>> {
    // In `--redis-client-ca`, the program is the client.
    let is_of_another = |word: &String| Topic::NotServing.has(word) && !Topic::Client.has(word);
    let is_meant = |flag: &&Setting| {
        flag.value.starts_with('/') && names_a_client_ca(&flag.name) && !words(&flag.name).iter().any(is_of_another)
    };
    let opened = |container: &Container<'a>, flag: &Setting<'a>| {
        let mount = container.mounts.iter().filter(|it| it.holds(&flag.value)).max_by_key(|it| it.path.len())?;
        let file = format!("{}{}", mount.sub_path.unwrap_or_default(), flag.value.strip_prefix(mount.path)?);
        let [source] = &workload.volume(mount)?.sources[..] else { return None };
        let entry = source.entry_at(file.trim_matches('/'))?.into();
        Some(ClientCa { store: source.store.clone(), entry, node: flag.node })
    };
    let flags =
        workload.containers.iter().flat_map(|it| it.settings.iter().filter(is_meant).map(move |flag| (it, flag)));
    flags.filter_map(|(container, flag)| opened(container, flag)).collect()
}

/// It is no CA, and its usages or its lack of a host name rule out serving.
fn is_only_a_client(leaf: &Certificate) -> bool {
    let profile = leaf.profile();
    let has_host = profile.names.iter().any(|name| matches!(name, pki::AltName::Dns(_) | pki::AltName::Ip(_)));
    !profile.is_ca && profile.usages.contains(&Usage::ClientAuth) && !(has_host && leaf.allows(Usage::ServerAuth))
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

fn untrusted(server: &Workload, ca: &ClientCa, client: &PemField, leaf: &Certificate) -> Finding {
    let ClientCa { store, entry, .. } = ca;
    let message = format!(
        "{} verifies clients with the CA in `{entry}` of {store}, which signed no client certificate in the input",
        server.object
    );
    let finding = Code::ClientUntrusted.says(message);
    let finding =
        finding.related(format!("the client {} is signed by `{}`", called(leaf), leaf.issuer()), client.place());
    finding
        .fix("add the client's CA to that entry, or issue the client's certificate from the CA that the server trusts")
}

fn key_missing(server: &Workload, ca: &ClientCa, field: &PemField) -> Finding {
    let message =
        format!("{} trusts a client CA, but the input has no client certificate and key from that CA", server.object);
    Code::ClientKeyMissing.says(message).related("the CA is here", field.place()).fix(format!(
        "unless its clients have their keys already, add to certwire's configuration:\n    \
         instance: my-release\n    \
         clients:\n      \
         - {{name: my-client, secret: my-client-tls, trustedBy: {}}}",
        ca.store
    ))
}
