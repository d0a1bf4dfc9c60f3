//! Peers under one SelfSigned Issuer, which look like members of one CA and are not.

use std::collections::{BTreeMap, HashSet};

use super::audit::Audit;
use super::clients::client_ca_flags;
use super::contested::secret_of;
use crate::finding::{Code, Finding};
use crate::kube::{Kind, Object, Ref, Store};
use crate::survey::Survey;

const FIX: &str = "have the SelfSigned issuer sign one Certificate with `isCA: true`, create a CA Issuer from its \
                   Secret, and name that Issuer in both Certificates";

/// A Certificate that signs itself, and its Secret.
struct Peer<'a> {
    order: Object<'a>,
    store: Store,
}

pub fn check(audit: &Audit) -> Vec<Finding> {
    let survey = audit.survey;
    // The API server shows no certificate to a webhook.
    let served: HashSet<_> = audit.servers.iter().map(|server| &server.secret).collect();
    let mut by_issuer: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for order in survey.objects.of(Kind::Certificate).filter(|it| it.spec().get("isCA").bool() != Some(true)) {
        if let Some((issuer, secret)) = self_signed_issuer(survey, &order).zip(secret_of(&order)) {
            by_issuer
                .entry((order.namespace, issuer.node))
                .or_default()
                .push(Peer { order, store: Store::secret(&secret) });
        }
    }
    let is_client = |peer: &&Peer| peer.asks_for("client auth") && !served.contains(&peer.store.name);
    let mut findings = Vec::new();
    for peers in by_issuer.values() {
        let clients: Vec<_> = peers.iter().filter(is_client).collect();
        for server in peers {
            let users = || survey.workloads.users(&server.store);
            let is_told = users().flat_map(client_ca_flags).any(|flag| flag.store == server.store);
            // Once the Secret is there, `clients` judges the certificates themselves.
            let verifies_clients = match is_told {
                true => survey.inventory.pem_fields_in(&server.store).next().is_none(),
                false => is_client(&server) && server.asks_for("server auth") && users().next().is_some(),
            };
            // A pod that has both Secrets can trust the other certificate itself.
            let is_apart = |client: &&&Peer| users().all(|user| user.uses(&client.store).next().is_none());
            if let Some(client) = clients.iter().take_while(|_| verifies_clients).find(is_apart) {
                findings.push(finding(server, client));
                break;
            }
        }
    }
    findings
}

impl Peer<'_> {
    fn asks_for(&self, usage: &str) -> bool {
        self.order.spec().get("usages").items().any(|item| item.str() == Some(usage))
    }
}

fn self_signed_issuer<'a>(survey: &Survey<'a>, order: &Object<'a>) -> Option<Object<'a>> {
    let reference = order.spec().get("issuerRef");
    let (kind, namespace) = match reference.get("kind").str() {
        None | Some("" | "Issuer") => (Kind::Issuer, order.namespace),
        Some("ClusterIssuer") => (Kind::ClusterIssuer, ""),
        Some(_) => return None,
    };
    let issuer = survey.objects.find(kind, &Ref::new(namespace, reference.get("name").str()?))?;
    issuer.spec().get("selfSigned").exists().then_some(issuer)
}

fn finding(server: &Peer, client: &Peer) -> Finding {
    let message = format!(
        "the `ca.crt` of {} will not verify {}: under a SelfSigned issuer, each certificate is its own CA",
        server.store, client.order
    );
    let issuer_of = |peer: &Peer| peer.order.place_of(peer.order.spec().get("issuerRef"));
    let finding = Code::ClientUntrusted.says(message).at(issuer_of(server));
    finding.related("the client's Certificate has the same issuer", issuer_of(client)).fix(FIX)
}
