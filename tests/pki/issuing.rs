use rustls_pki_types::{CertificateDer, UnixTime};

use super::*;

const FAMILIES: [Algorithm; 5] =
    [Algorithm::EcdsaP256, Algorithm::EcdsaP384, Algorithm::EcdsaP521, Algorithm::Ed25519, Algorithm::Rsa2048];

fn everything() -> Profile {
    let names = [
        AltName::Dns("web_1.games.svc.".into()),
        AltName::Dns("*.games.svc".into()),
        AltName::Ip("2001:db8::1".parse().unwrap()),
        AltName::Uri("spiffe://example.com/web".into()),
        AltName::Email("web@example.com".into()),
        AltName::Other { oid: "1.3.6.1.4.1.311.20.2.3".parse().unwrap(), utf8: "wéb@example.com".into() },
    ];
    let unnamed = Usage::Other("1.2.3.4".parse().unwrap());
    Profile {
        subject: "CN=web,O=b,O=a,OU=x+OU=y".parse().unwrap(),
        names: names.into(),
        usages: [Usage::CertSign, Usage::KeyAgreement, Usage::DecipherOnly, Usage::NetscapeSgc, unnamed].into(),
        is_ca: true,
        constraints: Some(NameConstraints {
            critical: true,
            permitted: vec![Subtree::Uri(".example.com".into()), Subtree::Dns("svc".into())],
            excluded: vec![Subtree::ip_range("10.1.2.3/8").unwrap(), Subtree::Email("example.org".into())],
        }),
        digest: Some(Digest::Sha512),
        crl_urls: vec!["http://example.com/2.crl".into(), "http://example.com/1.crl".into()],
        ocsp_urls: vec!["http://example.com/ocsp".into()],
        issuer_urls: vec!["http://example.com/ca.crt".into()],
    }
}

#[test]
fn every_field_reads_back() {
    let holder = Holder::ca("a");
    let certificate = holder.self_signed(&everything());
    assert_eq!(certificate.profile(), &everything());
    assert_eq!((certificate.public_key(), certificate.validity()), (holder.key.public(), Validity::authority()));
}

#[test]
fn issuing_again_from_the_profile_gives_the_same_bytes() {
    let flag_only = Profile { is_ca: true, ..Profile::default() };
    let encipher_only = Profile { usages: [Usage::KeyEncipherment].into(), ..Profile::default() };
    let profiles = [everything(), server(&["web"]), Profile::default(), flag_only, encipher_only];
    for algorithm in FAMILIES {
        let holder = Holder::leaf(algorithm);
        let root = holder.self_signed(&authority("root"));
        for digest in [None, Some(Digest::Sha256), Some(Digest::Sha384), Some(Digest::Sha512)] {
            for profile in &profiles {
                let first = holder.signed(&Profile { digest, ..profile.clone() }, &holder, &root);
                assert_eq!(holder.signed(first.profile(), &holder, &root), first);
                assert!(first.is_signed_by(&root), "{algorithm} {digest:?}");
                assert!(first.profile().digest.is_none_or(|read| Some(read) == digest));
                assert!(algorithm.is_rsa() || !first.profile().usages.contains(&Usage::KeyEncipherment));
            }
        }
    }
}

#[test]
fn keys_survive_each_encoding() {
    for algorithm in FAMILIES {
        let Holder { identity, key } = Holder::leaf(algorithm);
        for (encoding, other) in [(KeyEncoding::Pkcs1, KeyEncoding::Pkcs8), (KeyEncoding::Pkcs8, KeyEncoding::Pkcs1)] {
            let (read, found) = PrivateKey::from_der(key.der(encoding)).unwrap();
            assert_eq!(found, if algorithm == Algorithm::Ed25519 { KeyEncoding::Pkcs8 } else { encoding });
            assert_eq!(read.pem_label(encoding) == "PRIVATE KEY", found == KeyEncoding::Pkcs8);
            assert_eq!((read.der(other), read.public().algorithm()), (key.der(other), Some(algorithm)));
            let [ours, theirs] = [key.clone(), read].map(|key| Holder { identity, key }.self_signed(&authority("a")));
            assert_eq!(ours, theirs);
        }
        assert_eq!(format!("{key:?}"), format!("PrivateKey {{ algorithm: Some({algorithm:?}), .. }}"));
    }
}

#[test]
fn a_damaged_or_unrelated_key_does_not_sign() {
    let ca = Holder::ca("a");
    let certificate = &ca.self_signed(&authority("a"));
    let mut der = ca.key.der(KeyEncoding::Pkcs1).to_vec();
    der[20] ^= 1;
    for (key, cause) in [(PrivateKey::from_der(&der).unwrap().0, "damaged"), (Holder::ca("b").key, "does not belong")] {
        let result = ca.try_issue(&server(&["web"]), window(), Some(Signer { certificate, key: &key }));
        assert!(result.unwrap_err().to_string().contains(cause));
    }
}

#[test]
fn the_mark_names_what_to_derive_again() {
    let (ca, holder) = (Holder::ca("a"), Holder::leaf(Algorithm::Ed25519));
    let root = ca.self_signed(&authority("a"));
    let leaf = holder.signed(&server(&["web"]), &ca, &root);
    assert_eq!(root.mark().unwrap().issuer, Some(ca.identity));
    assert_eq!(leaf.authority_key_id(), root.subject_key_id());
    let mark = leaf.mark().unwrap();
    assert_eq!((mark.identity, mark.issuer), (holder.identity, Some(ca.identity)));
    assert_eq!((mark.generation, mark.seed), (GENERATION, seed().fingerprint()));
    let (elsewhere, sibling) = (Install { cluster: None, ..install() }, Install { instance: None, ..install() });
    assert!(mark.is_from(&elsewhere) && !mark.is_for_cluster(&elsewhere));
    assert!(!mark.is_from(&sibling) && mark.is_for_cluster(&sibling));

    let under_other_install = issue(
        &CertificateTemplate {
            profile: leaf.profile(),
            key: &holder.key,
            identity: holder.identity,
            validity: window(),
            install: &sibling,
            seed: mark.seed,
            generation: mark.generation,
            signer: Some(Signer { certificate: &root, key: &ca.key }),
        },
        None,
    );
    assert_eq!(under_other_install.unwrap().mark().unwrap().issuer, None);
}

#[test]
fn no_changed_bit_keeps_both_mark_and_signature() {
    let original = Holder::leaf(Algorithm::Ed25519).self_signed(&everything());
    // An Ed25519 signature, with its algorithm, is the last 74 bytes.
    let signed_length = original.der().len() - 74;
    for index in 0..original.der().len() {
        let mut der = original.der().to_vec();
        der[index] ^= 2;
        if let Ok(changed) = Certificate::from_der(&der) {
            assert!(index < 13 || index >= signed_length || changed.mark().is_none(), "byte {index}");
            assert!(!changed.is_signed_by(&original), "byte {index}");
        }
        assert!(Certificate::from_der(&der[..index]).is_err());
    }
}

#[test]
fn an_empty_subject_makes_the_names_critical() {
    let is_critical = |subject| {
        let certificate = Holder::ca("a").self_signed(&Profile { subject, ..server(&["web"]) });
        hex::encode(certificate.der()).contains("0603551d110101ff")
    };
    assert!(is_critical(Name::default()) && !is_critical(Name::common("web")));
}

#[test]
fn a_name_outside_ascii_is_an_error() {
    let profile = Profile { names: [AltName::Dns("köln.de".into())].into(), ..Profile::default() };
    assert!(Holder::ca("a").try_issue(&profile, window(), None).unwrap_err().to_string().contains("xn--"));
}

#[test]
fn webpki_accepts_what_certwire_chooses() {
    use Attribute::*;
    let client = Profile::client(Name::new(&[(Organization, "a"), (Organization, "b"), (CommonName, "me")]).unwrap());
    let time = UnixTime::since_unix_epoch(now().as_duration().unsigned_abs());
    // webpki's ring backend has no P-521.
    for algorithm in FAMILIES.into_iter().filter(|algorithm| *algorithm != Algorithm::EcdsaP521) {
        let (ca, holder) = (Holder::new(Identity::authority("default"), algorithm), Holder::leaf(algorithm));
        let root = ca.self_signed(&authority("games CA"));
        let root_der = CertificateDer::from(root.der());
        let anchors = [webpki::anchor_from_trusted_cert(&root_der).unwrap()];
        for (profile, is_server) in [(&server(&["web.games.svc"]), true), (&client, false)] {
            let der = CertificateDer::from(holder.signed(profile, &ca, &root).der().to_vec());
            let leaf = webpki::EndEntityCert::try_from(&der).unwrap();
            let serves = |usage| {
                leaf.verify_for_usage(webpki::ALL_VERIFICATION_ALGS, &anchors, &[], time, usage, None, None).is_ok()
            };
            assert_eq!(serves(webpki::KeyUsage::server_auth()), is_server);
            assert_eq!(serves(webpki::KeyUsage::client_auth()), !is_server);
            assert_eq!(leaf.verify_is_valid_for_subject_name(&"web.games.svc".try_into().unwrap()).is_ok(), is_server);
        }
    }
}
