//! Any bytes are refused, or give a certificate or key that every reader can handle.
#![no_main]

use certwire::pki::{self, Certificate, KeyEncoding, PrivateKey, Usage};

libfuzzer_sys::fuzz_target!(|der: &[u8]| {
    if let Ok(certificate) = Certificate::from_der(der) {
        let profile = certificate.profile();
        let _ = (certificate.mark(), certificate.covers("guard.shop.svc"));
        let _ = (profile.subject.to_string(), profile.subject.common_name(), certificate.issuer().to_string());
        profile.names.iter().for_each(|name| drop(name.to_string()));
        let chain = [certificate.clone()];
        let _ = (
            certificate.is_signed_by(&certificate),
            pki::verify(&chain, &chain, Usage::ServerAuth, certificate.validity().not_before),
        );
    }
    if let Ok((key, _)) = PrivateKey::from_der(der) {
        for encoding in [KeyEncoding::Pkcs1, KeyEncoding::Pkcs8] {
            assert!(PrivateKey::from_der(key.der(encoding)).unwrap().0.public() == key.public());
        }
    }
});
