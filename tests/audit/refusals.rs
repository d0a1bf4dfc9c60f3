//! Certificates that Go refuses for their form, and Certificates that cert-manager refuses.

use rcgen::{CertificateParams, CustomExtension, SanType};

use crate::support::*;

fn bad_uri(params: &mut CertificateParams) {
    params.subject_alt_names.push(SanType::URI("spiffe://shop..example/guard".try_into().unwrap()));
}

#[test]
fn a_certificate_that_go_cannot_parse() {
    let ca = Pair::ca("shop CA", None);
    assert_snapshot("certificate_refused", check(&webhook(&ca.certificate, &ca.server(HOST, bad_uri).entries())));
    let extension = CustomExtension::from_oid_content(&[1, 2, 3, 4], vec![5, 0]);
    let repeating = ca.server(HOST, |leaf| leaf.custom_extensions = vec![extension; 2]);
    assert!(check(&webhook(&ca.certificate, &repeating.entries())).contains("has one extension twice"));
}

#[test]
fn a_ca_that_go_cannot_parse() {
    let ca = Pair::new("shop CA", None, |ca| {
        ca.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        bad_uri(ca);
    });
    assert_eq!(codes(&webhook(&ca.certificate, &ca.server(HOST, |_| {}).entries())), ["error certificate-refused"]);
    assert_eq!(codes(&format!("{BARE}      caBundle: {}\n", base64(&ca.certificate))), ["error certificate-refused"]);
    let good = Pair::ca("shop CA", None);
    let beside = webhook(&(ca.certificate + &good.certificate), &good.server(HOST, |_| {}).entries());
    assert_eq!(codes(&beside), [""; 0], "Go passes over it");
}

#[test]
fn the_transform_lets_such_a_certificate_pass() {
    let ca = Pair::ca("shop CA", None);
    assert_eq!(certwire(&[], &webhook(&ca.certificate, &ca.server(HOST, bad_uri).entries())).status, 0);
}

#[test]
fn what_cert_manager_will_not_admit() {
    let asking = |spec: &str| order("web", "web-tls", spec);
    let named = |length| asking(&format!("commonName: {}", "w".repeat(length)));
    assert_snapshot("a_common_name_that_is_too_long", check(&named(65)));
    assert_eq!(codes(&(named(64) + &dumped(&named(65)))), [""; 0]);
    assert_eq!(codes(&asking("dnsNames: []")), ["error certificate-refused"]);
    for (spec, is_refused) in [
        ("literalSubject: CN=a, commonName: a", true),
        ("duration: 90d", true),
        ("duration: 59m", true),
        ("duration: 24h, renewBefore: 24h", true),
        ("renewBefore: 1m", true),
        ("renewBefore: 1h, renewBeforePercentage: 30", true),
        ("privateKey: {size: 256}", true),
        ("privateKey: {algorithm: ECDSA, size: 2048}", true),
        ("duration: 1h0m0s, renewBefore: 5m", false),
        ("duration: null, renewBefore: 360h", false),
        ("privateKey: {algorithm: Ed25519, size: 256}", false),
        ("privateKey: {size: 3072}", false),
    ] {
        let expected = Vec::from_iter(is_refused.then_some("error certificate-refused"));
        assert_eq!(codes(&asking(&format!("dnsNames: [a], {spec}"))), expected, "{spec}");
    }
}
