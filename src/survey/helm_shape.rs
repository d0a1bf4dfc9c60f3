//! Recognises the certificates that Helm's template functions make.

use crate::pki::{AltName, Certificate, Profile, Usage, Validity};

const SECONDS_PER_DAY: i64 = 24 * 3600;

/// Whether `genCA`, `genSignedCert` or `genSelfSignedCert` could have made it. All three fill in the template of
/// `getBaseCertTemplate` in Sprig, the library that gives Helm these functions.
pub fn has_helm_shape(certificate: &Certificate) -> bool {
    let profile = certificate.profile();
    let usages = [Usage::DigitalSignature, Usage::KeyEncipherment, Usage::ServerAuth, Usage::ClientAuth];
    let from_helm = Profile {
        subject: profile.subject.clone(),
        names: profile.names.iter().filter(|name| matches!(name, AltName::Dns(_) | AltName::Ip(_))).cloned().collect(),
        usages: usages.into_iter().chain(profile.is_ca.then_some(Usage::CertSign)).collect(),
        is_ca: profile.is_ca,
        ..Profile::default()
    };
    // The serial is 128 random bits. DER may add a sign byte, or drop leading zeros.
    (9..=17).contains(&certificate.serial_length())
        && *profile == from_helm
        && profile.subject.has_at_most_a_common_name()
        && certificate.has_critical_basic_constraints()
        && certificate.path_length().is_none()
        // Go adds a subject key identifier only to a CA.
        && (profile.is_ca || certificate.subject_key_id().is_none())
        && lasts_whole_days(certificate.validity())
}

/// Sprig reads the clock once for each date, so a second may have passed in between.
fn lasts_whole_days(validity: Validity) -> bool {
    (validity.not_after.as_second() - validity.not_before.as_second()).rem_euclid(SECONDS_PER_DAY) <= 1
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, Engine};

    use super::*;
    use crate::pki::{self, Algorithm, CertificateTemplate, Generation, Identity, Install, KeyRequest, Seed};

    fn read(pem: &str) -> Vec<Certificate> {
        let bodies = pem.split("-----").skip(2).step_by(4).map(|body| body.split_whitespace().collect::<String>());
        bodies.map(|body| Certificate::from_der(&BASE64_STANDARD.decode(body).unwrap()).unwrap()).collect()
    }

    fn reissue(original: &Certificate) -> Certificate {
        let (seed, install) = (&Seed::random().unwrap(), &Install::default());
        let (identity, generation) = (Identity::authority("web"), Generation(1));
        let request = KeyRequest { seed, identity, generation, algorithm: Algorithm::Ed25519 };
        let key = &pki::derive_keys(install, &[request], None).unwrap()[0];
        let (profile, validity, seed) = (original.profile(), original.validity(), seed.fingerprint());
        pki::issue(
            &CertificateTemplate { profile, key, identity, validity, install, seed, generation, signer: None },
            None,
        )
        .unwrap()
    }

    #[test]
    fn only_helms_certificates_have_its_shape() {
        let helm = read(include_str!("../../tests/pki/data/helm.pem"));
        let openssl = read(include_str!("../../tests/pki/data/openssl.pem"));
        assert_eq!(Vec::from_iter(helm.iter().map(has_helm_shape)), [true; 3]);
        assert_eq!(Vec::from_iter(helm.iter().map(reissue).map(|ours| has_helm_shape(&ours))), [false; 3]);
        assert_eq!(Vec::from_iter(openssl.iter().map(has_helm_shape)), [false; 2]);
    }
}
