//! Pins format version 1. A change to any value here replaces the keys or certificates of every install.

use expect_test::expect;
use sha2::{Digest as _, Sha256};

use super::*;

/// A CA's key, the CA, and a P-256 leaf under it.
fn chain(algorithm: Algorithm) -> (PrivateKey, Certificate, Certificate) {
    let ca = Holder::new(Identity::authority("default"), algorithm);
    let root = ca.self_signed(&authority("games CA"));
    let leaf = Holder::leaf(Algorithm::EcdsaP256).signed(&server(&["web.games.svc", "203.0.113.7"]), &ca, &root);
    (ca.key, root, leaf)
}

/// The start of the SHA-256 of the PKCS#8 key, the CA and the leaf.
fn digests(algorithm: &str) -> String {
    let (key, root, leaf) = chain(algorithm.parse().unwrap());
    assert!(leaf.is_signed_by(&root));
    let digests = [key.der(KeyEncoding::Pkcs8), root.der(), leaf.der()].map(Sha256::digest);
    format!("{algorithm} {}", digests.map(|digest| hex::encode(&digest[..12])).join(" "))
}

#[test]
fn identities_fingerprint_and_dates() {
    let leaf = Identity::written("games", "web-tls", "tls.key");
    let identities = [
        leaf,
        Identity::exported("tester"),
        Identity::authority("default"),
        Identity::issuer_of(leaf),
        Identity::shared("service-ca"),
        Identity::adopted(&Name::common("web-ca"), Some("demo"), None),
        Identity::adopted(&Name::common("web-ca"), None, Some(("games", "web-tls"))),
    ];
    let lines = identities.map(|identity| format!("{identity:?}")).join("\n");
    let text = format!("{lines}\n{}\n{:?}\n{:?}", seed().fingerprint(), window(), Validity::authority());
    let expected = expect![[r"
        Written(0aed8bd30f9264ce77fb47eff14ea474)
        Exported(5fb5f39aa54e99d69b7785a070a408c0)
        Hidden(bfc1c82e7f93dad5bc477309af6fc9ad)
        Hidden(b7b5c217349684539fe8fd061a612695)
        Hidden(b04fd3487fcf28ca430770506f00164a)
        Hidden(b3bfa1b278e176fe1726e5b2fae26883)
        Hidden(b7a3534bc6dab2a9d5e05de37293f1d6)
        c163299f
        Validity { not_before: 2024-12-01T00:23:05Z, not_after: 2034-11-29T00:23:05Z }
        Validity { not_before: 2020-01-01T00:00:00Z, not_after: 2120-01-01T00:00:00Z }
    "]];
    expected.assert_eq(&(text + "\n"));
}

#[test]
fn keys_and_certificates() {
    let algorithms = ["ecdsa-p256", "ecdsa-p384", "ecdsa-p521", "ed25519", "rsa-2048"];
    let expected = expect![[r"
        ecdsa-p256 5edde74f6d1c38475e5ffb68 72a0f07d52f6a3c2533af7db f2bbbef5cba492e31812aa74
        ecdsa-p384 f8ae54943ba80e5a72fee750 57f9806486f1ab81b5b804c2 c9b163f2bd2517983bf3ebc5
        ecdsa-p521 27f957c8c6e2ccaa73d63fda 2850adf28ef0c4046ab8598c 1cddc00274c65cb6a984e146
        ed25519 f6b1cf4cace202de6b4698b4 594f79fb550b0375b00d35bd 8b65d4f9202b2c14fbf3914c
        rsa-2048 ca6208bb4f957626e496c8e1 64b714937b4b9da05a4e9555 27ca089d075bdacc31f23699
    "]];
    expected.assert_eq(&(algorithms.map(digests).join("\n") + "\n"));
}

#[test]
#[cfg_attr(debug_assertions, ignore = "slow without optimisation")]
fn large_rsa_keys() {
    let expected = expect![[r"
        rsa-3072 692498efc1e3b057c35d6938 32130f7672d6f4f90e7e814e c4d9d6d306c5b6c31e910600
        rsa-4096 60f54d059b31113d79b62e2a d7a2b5daac6e5e809eb6aa3f 89c23a82f616598049f14372
        rsa-8192 a2ef191dbca7a884630b24a4 3fb9680c08dda7ba4ed38ffb d3d0c0eb436ed8191922a33f
    "]];
    expected.assert_eq(&(["rsa-3072", "rsa-4096", "rsa-8192"].map(digests).join("\n") + "\n"));
}

#[test]
fn a_whole_leaf_with_its_mark() {
    let expected = expect![[r"
        -----BEGIN CERTIFICATE-----
        MIIBuTCCAWCgAwIBAgIUQQACwWMpnwiKRFg0OGzCXQdaPFgwCgYIKoZIzj0EAwIw
        EzERMA8GA1UEAxMIZ2FtZXMgQ0EwHhcNMjQxMjAxMDAyMzA1WhcNMzQxMTI5MDAy
        MzA1WjAOMQwwCgYDVQQDEwN3ZWIwWTATBgcqhkjOPQIBBggqhkjOPQMBBwNCAARP
        xF+3Ukf7MI6a9RGWZzjmeLztPhIwIkXtBDgj2d1kJsPV5upYqJtyKqxDspHQAOrr
        YlqLjNgtiXJnbe3lPJl3o4GWMIGTMA4GA1UdDwEB/wQEAwIHgDATBgNVHSUEDDAK
        BggrBgEFBQcDATAMBgNVHRMBAf8EAjAAMB0GA1UdDgQWBBQK7YvTD5Jkznf7R+/x
        TqR05C3P+TAfBgNVHSMEGDAWgBS/wcguf5Pa1bxHcwmvb8mtqm+jQDAeBgNVHREE
        FzAVgg13ZWIuZ2FtZXMuc3ZjhwTLAHEHMAoGCCqGSM49BAMCA0cAMEQCIDJRXTA3
        phFQTm/pxLvPZ7v4+sW0wrB7LT23M+vF8CoBAiBue5SFfJMPBm5usl6P5RSOoSSY
        HmpW/wfMNBKyXancvw==
        -----END CERTIFICATE-----
    "]];
    expected.assert_eq(&(pem("CERTIFICATE", chain(Algorithm::EcdsaP256).2.der(), "\n") + "\n"));
}

#[test]
fn a_seed_wide_ca_depends_on_cluster_and_project_alone() {
    let identity = Identity::seed_wide("mesh");
    let ca = Holder::new(identity, Algorithm::EcdsaP256).self_signed(&authority("mesh"));
    let expected = expect!["Hidden(dd4262f7207ea76885589c6b92014f84) 1c0ab0fe2e97c2545010c2d9"];
    expected.assert_eq(&format!("{identity:?} {}", hex::encode(&Sha256::digest(ca.der())[..12])));

    let scope = |group: &str| Some(Scope { group: group.into(), name: "till".into() });
    let neighbour = Install { namespace: "mall".into(), instance: None, scope: scope("arcade"), ..install() };
    let stranger = Install { scope: scope("others"), ..install() };
    for (install, is_shared) in [(neighbour, true), (stranger, false)] {
        let request = KeyRequest { seed: &seed(), identity, generation: GENERATION, algorithm: Algorithm::EcdsaP256 };
        assert_eq!(derive_keys(&install, &[request], None).unwrap()[0].public() == ca.public_key(), is_shared);
        assert_eq!(ca.mark().unwrap().is_from(&install), is_shared);
    }
}

#[test]
fn a_key_store_and_a_trust_store() {
    let (_, root, leaf) = chain(Algorithm::EcdsaP256);
    let key = Holder::leaf(Algorithm::EcdsaP256).key;
    let digests = [(Some(&key), vec![leaf, root.clone()]), (None, vec![root])].map(|(key, certificates)| {
        let written = Pkcs12::new(key, certificates.clone(), &Password::default()).unwrap();
        let read = Pkcs12::read(&written.der).unwrap();
        assert_eq!((read.certificates, read.encrypted_key), (certificates, written.encrypted_key));
        hex::encode(&Sha256::digest(written.der)[..12])
    });
    expect!["2098307a7b3957a45eb7a3ef 2a66bda85c57093c34f78b4e"].assert_eq(&digests.join(" "));
}
