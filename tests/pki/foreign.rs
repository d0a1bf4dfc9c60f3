//! Certificates and keys that other programs made.

use std::slice::from_ref;

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{BasicConstraints, CertificateParams, CustomExtension, DnType, DnValue, IsCa, KeyPair};

use super::*;

fn read<const N: usize>(pem: &str) -> [Certificate; N] {
    let bodies = pem.split("-----").skip(2).step_by(4).map(|body| body.split_whitespace().collect::<String>());
    let list =
        Vec::from_iter(bodies.map(|body| Certificate::from_der(&BASE64_STANDARD.decode(body).unwrap()).unwrap()));
    list.try_into().unwrap()
}

/// A root by rcgen, and its key.
fn supplied(change: impl FnOnce(&mut CertificateParams)) -> (Holder, Certificate) {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    change(&mut params);
    let pair = KeyPair::generate().unwrap();
    let key = PrivateKey::from_der(pair.serialized_der()).unwrap().0;
    let certificate = Certificate::from_der(params.self_signed(&pair).unwrap().der()).unwrap();
    (Holder { identity: Identity::authority("unused"), key }, certificate)
}

#[test]
fn helm_certificates_are_read_and_reissued() {
    let [root, leaf, solo] = read(include_str!("data/helm.pem"));
    assert!([&root, &leaf, &solo].iter().all(|it| it.mark().is_none()));
    assert!(leaf.is_signed_by(&root) && solo.is_signed_by(&solo) && !solo.can_sign());
    assert_eq!(root.profile().subject, Name::common("web-ca"));
    assert_eq!(leaf.public_key().algorithm(), Some(Algorithm::Rsa2048));

    let ca = Holder::ca("web-ca");
    let new_root = ca.self_signed(root.profile());
    let new_leaf = Holder::leaf(Algorithm::Rsa2048).signed(leaf.profile(), &ca, &new_root);
    assert_eq!(new_leaf.profile(), leaf.profile());
    assert_eq!(verify(&[new_leaf], &[new_root], Usage::ClientAuth, now()), Ok(()));
}

/// RSA-1024: a version 1 root with SHA-1 and a negative serial, and one signed with RSA-PSS.
#[test]
fn old_and_rare_roots_are_read() {
    for root in read::<2>(include_str!("data/openssl.pem")) {
        assert!(root.is_signed_by(&root) && root.can_sign());
        assert!(root.public_key().is_rsa() && root.public_key().algorithm().is_none());
    }
}

/// By OpenSSL: RSA with MD5, RSA with SHA-1, and ECDSA with SHA-1.
#[test]
fn weak_signatures_are_recognised() {
    assert!(read::<3>(include_str!("data/weak.pem")).iter().all(Certificate::has_weak_signature));
    assert!(!read::<3>(include_str!("data/helm.pem")).iter().any(Certificate::has_weak_signature));
}

#[test]
fn a_supplied_ca_is_named_byte_for_byte() {
    let (ca, root) = supplied(|params| {
        params.distinguished_name.push(DnType::CommonName, DnValue::BmpString("Köln".try_into().unwrap()));
        params.distinguished_name.push(DnType::LocalityName, DnValue::UniversalString("x".try_into().unwrap()));
    });
    let leaf = Holder::leaf(Algorithm::EcdsaP256).signed(&server(&["web"]), &ca, &root);
    assert_eq!((leaf.issuer(), leaf.authority_key_id()), (&root.profile().subject, root.subject_key_id()));
    assert_eq!(leaf.mark().unwrap().issuer, None);
    assert_eq!(verify(&[leaf], &[root], Usage::ServerAuth, now()), Ok(()));
}

#[test]
fn the_first_and_last_years_are_read() {
    let (_, root) = supplied(|params| {
        params.not_before = rcgen::date_time_ymd(1, 1, 1);
        params.not_after = rcgen::date_time_ymd(9999, 12, 31);
    });
    assert_eq!(root.validity().not_before.to_string(), "0001-01-01T00:00:00Z");
    assert!(root.validity().contains(now()) && root.validity().has_quarter_left(now()));
}

#[test]
fn a_serial_that_looks_like_ours_is_no_mark() {
    for first in [0x41, 0x42] {
        let (_, root) = supplied(|params| {
            params.serial_number = Some(vec![first; 20].into());
            params.use_authority_key_identifier_extension = true;
        });
        assert_eq!(root.mark(), None);
    }
}

#[test]
fn path_length_counts_the_cas_below() {
    for most in [0, 1] {
        let (ca, root) = supplied(|params| params.is_ca = IsCa::Ca(BasicConstraints::Constrained(most)));
        let middle_ca = Holder::ca("middle");
        let middle = middle_ca.signed(&authority("middle"), &ca, &root);
        let leaf = Holder::leaf(Algorithm::Ed25519).signed(&server(&["web"]), &middle_ca, &middle);
        let expected = if most == 0 { Err(Distrust::Constrained(root.clone())) } else { Ok(()) };
        assert_eq!(verify(&[leaf, middle], &[root], Usage::ServerAuth, now()), expected);
    }
}

#[test]
fn an_unknown_extension_matters_only_if_critical() {
    for critical in [false, true] {
        let mut extension = CustomExtension::from_oid_content(&[1, 2, 3, 4], vec![5, 0]);
        extension.set_criticality(critical);
        let (_, root) = supplied(|params| params.custom_extensions.push(extension));
        assert_eq!(verify(from_ref(&root), from_ref(&root), Usage::ServerAuth, now()).is_err(), critical);
    }
}

#[test]
fn what_go_refuses_is_named() {
    use certwire::pki::{Refusal::*, refusal_of_chain, refusal_of_path};

    let pairs = read::<20>(include_str!("data/refused.pem"));
    let refusals = pairs.chunks(2).map(|pair| {
        let (leaf, ca) = pair.split_at(1);
        refusal_of_chain(leaf).or_else(|| refusal_of_path(leaf, ca)).map(|(_, refusal)| refusal)
    });
    let expected = [
        NegativeSerial,
        ExplicitCurve,
        UnknownCurve,
        CriticalExtension("subject key identifier"),
        UnknownKey,
        SmallKey(512),
        WeakSignature,
        UnknownSignature("1.2.840.10045.4.3.1".into()),
        PssParameters,
    ];
    assert_eq!(Vec::from_iter(refusals), Vec::from_iter(expected.map(Some).into_iter().chain([None])));
}
