//! Mutual TLS.

use rcgen::ExtendedKeyUsagePurpose::ClientAuth;

use crate::support::*;

fn server(flag: &str) -> String {
    let arguments =
        format!("          args: [--{flag}=/tmp/k8s-webhook-server/serving-certs/ca.crt]\n          ports:");
    workload("guard", "app: guard", "guard-tls").replace("          ports:", &arguments)
}

#[test]
fn a_client_that_the_servers_ca_does_not_sign() {
    let ca = Pair::ca("servers", None);
    let leaf = ca.server(HOST, |_| {});
    let own = secret("guard-tls", &[leaf.entries().as_slice(), &[("ca.crt", &ca.certificate)]].concat());
    let client =
        |ca| secret("till", &Pair::new("till", Some(ca), |it| it.extended_key_usages = vec![ClientAuth]).entries());
    let others = Pair::ca("others", None);
    let (verifying, stranger) = (server("client-ca-file") + &own, client(&others));
    assert_snapshot("client_untrusted", check(&(verifying.clone() + &stranger)));
    assert_eq!(codes(&verifying), ["warning client-key-missing"]);
    assert_eq!(codes(&(verifying + &stranger + &client(&ca).replace("name: till", "name: desk"))), [""; 0]);
    assert_eq!(codes(&(server("redis-client-ca") + &own + &stranger)), [""; 0], "there it is the client");
}

#[test]
fn peers_under_one_self_signed_issuer() {
    let issuer = "---\napiVersion: cert-manager.io/v1\nkind: Issuer\nmetadata: {name: own, namespace: shop}\nspec: {selfSigned: {}}\n";
    let peers = |flag, usages| {
        let orders = ["guard", "till"]
            .map(|it| order(it, &format!("{it}-tls"), &format!("dnsNames: [{it}], usages: [{usages}]")));
        [issuer, &server(flag), &workload("till", "app: till", "till-tls"), &orders.concat()].concat()
    };
    let mutual = peers("client-ca-file", "server auth, client auth");
    assert_snapshot("peers_under_one_self_signed_issuer", check(&mutual));
    assert_eq!(codes(&peers("trusted", "server auth, client auth")), ["warning client-untrusted"]);
    assert_eq!(codes(&peers("trusted", "server auth")), [""; 0]);
    assert_eq!(codes(&mutual.replace("selfSigned: {}", "ca: {secretName: root}")), [""; 0]);
}
