//! Certificates that certwire did not make, and Secrets to hold them.

use base64::prelude::{BASE64_STANDARD, Engine};
use certwire::pki::pem;
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair, date_time_ymd};

pub const HOST: &str = "guard.shop.svc";

pub fn base64(bytes: impl AsRef<[u8]>) -> String {
    BASE64_STANDARD.encode(bytes)
}

pub struct Pair {
    pub certificate: String,
    pub key: String,
    pub signer: Issuer<'static, KeyPair>,
}

impl Pair {
    pub fn new(name: &str, issuer: Option<&Self>, adjust: impl FnOnce(&mut CertificateParams)) -> Self {
        let (mut params, key) = (CertificateParams::default(), KeyPair::generate().unwrap());
        params.distinguished_name.push(DnType::CommonName, name);
        (params.not_before, params.not_after) = (date_time_ymd(2026, 1, 1), date_time_ymd(2031, 1, 1));
        adjust(&mut params);
        let signed = issuer.map_or_else(|| params.self_signed(&key), |ca| params.signed_by(&key, &ca.signer));
        Self {
            certificate: pem("CERTIFICATE", signed.unwrap().der(), "\n") + "\n",
            key: pem("PRIVATE KEY", key.serialized_der(), "\n") + "\n",
            signer: Issuer::new(params, key),
        }
    }

    pub fn ca(name: &str, issuer: Option<&Self>) -> Self {
        Self::new(name, issuer, |params| params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained))
    }
}

pub fn add_name(params: &mut CertificateParams, host: &str) {
    params.subject_alt_names.extend(CertificateParams::new([host.into()]).unwrap().subject_alt_names);
}

pub fn secret(name: &str, entries: &[(&str, impl AsRef<[u8]>)]) -> String {
    let data: String = entries.iter().map(|(entry, bytes)| format!("  {entry}: {}\n", base64(bytes))).collect();
    format!("---\napiVersion: v1\nkind: Secret\nmetadata:\n  name: {name}\n  namespace: shop\ndata:\n{data}")
}
