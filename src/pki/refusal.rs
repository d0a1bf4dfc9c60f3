//! Certificates that certwire can read, and that Go's crypto/x509 or crypto/tls turns down for their form.

use std::collections::HashSet;

use der::Decode;
use der::asn1::{AnyRef, ObjectIdentifier};
use der::oid::db::{rfc5280, rfc5912, rfc8410};
use pkcs8::spki::SubjectPublicKeyInfoRef;

use super::algorithm::KeyType;
use super::alt_name::AltName;
use super::certificate::{Certificate, RawCertificate, TbsCertificate};
use super::constraints::uri_host;
use super::signature::SignatureAlgorithm;
use super::verify::{LONGEST_CHAIN, chains_to};

/// Since Go 1.24, crypto/rsa uses no smaller key.
const FEWEST_RSA_BITS: usize = 1024;
/// The first byte of an uncompressed point (RFC 5480, section 2.2).
const UNCOMPRESSED: u8 = 4;
/// RFC 5280 forbids marking these critical, in sections 4.2.1.2, 4.2.1.1 and 4.2.2.1.
const NEVER_CRITICAL: [(ObjectIdentifier, &str); 3] = [
    (rfc5280::ID_CE_SUBJECT_KEY_IDENTIFIER, "subject key identifier"),
    (rfc5280::ID_CE_AUTHORITY_KEY_IDENTIFIER, "authority key identifier"),
    (rfc5280::ID_PE_AUTHORITY_INFO_ACCESS, "authority information access"),
];

/// What Go holds against a certificate. Each text follows the certificate's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("has a negative serial number")]
    NegativeSerial,
    #[error("spells out the parameters of its curve instead of naming it")]
    ExplicitCurve,
    #[error("has a key on a curve other than P-256, P-384 and P-521")]
    UnknownCurve,
    #[error("has its key as a compressed point")]
    CompressedPoint,
    #[error("marks its {0} as critical")]
    CriticalExtension(&'static str),
    #[error("has one extension twice")]
    RepeatedExtension,
    #[error("has a URI with the malformed host {0:?}")]
    BadUriHost(String),
    #[error("has a key that is none of RSA, ECDSA and Ed25519")]
    UnknownKey,
    #[error("has an RSA key of only {0} bits")]
    SmallKey(usize),
    #[error("is signed with SHA-1 or MD5")]
    WeakSignature,
    #[error("is signed with RSA-PSS, and a salt or mask that does not match the hash")]
    PssParameters,
    #[error("is signed with an algorithm that Go does not know ({0})")]
    UnknownSignature(String),
}

/// Why Go refuses what a server presents, whoever signed it: it parses every certificate, and uses the first one's key.
pub fn refusal_of_chain(chain: &[Certificate]) -> Option<(&Certificate, Refusal)> {
    let unparsable = chain.iter().find_map(|link| Some((link, link.parsing_refusal()?)));
    unparsable.or_else(|| chain.first().and_then(|leaf| Some((leaf, leaf.key_refusal()?))))
}

/// Why Go cannot follow a chain to the anchor that it names. `None` if it can, or if it names none of them.
pub fn refusal_of_path<'c>(chain: &'c [Certificate], anchors: &'c [Certificate]) -> Option<(&'c Certificate, Refusal)> {
    let (leaf, above) = chain.split_first()?;
    let as_signer = |ca: &Certificate| ca.parsing_refusal().or_else(|| ca.key_refusal());
    let mut child = leaf;
    let mut fault = None;
    for _ in 0..chain.len().min(LONGEST_CHAIN) {
        let named = anchors.iter().chain(above).filter(|ca| ca.profile().subject == *child.issuer());
        let parent = named.min_by_key(|ca| ca.subject_key_id() != child.authority_key_id())?;
        let of_parent = as_signer(parent).map(|refusal| (parent, refusal));
        fault = of_parent.or_else(|| Some((child, child.signature_refusal()?)));
        if fault.is_some() || anchors.contains(parent) {
            break;
        }
        child = parent;
    }
    // There may be another path, as when a CA was made again with the same key.
    fault.filter(|_| {
        let usable: Vec<_> = anchors.iter().filter(|ca| as_signer(ca).is_none()).cloned().collect();
        let is_sound = |link: &&Certificate| as_signer(link).is_none() && link.signature_refusal().is_none();
        let links: Vec<_> = chain.iter().filter(is_sound).cloned().collect();
        !(usable.contains(leaf) || links.first() == Some(leaf) && chains_to(&links, &usable))
    })
}

impl Certificate {
    /// Why Go's `ParseCertificate` fails. In a bundle, Go passes over such a certificate.
    pub fn parsing_refusal(&self) -> Option<Refusal> {
        let body: TbsCertificate = RawCertificate::from_der(self.der()).ok()?.body.decode_as().ok()?;
        if body.serial.value().first().is_some_and(|byte| byte & 0x80 != 0) {
            return Some(Refusal::NegativeSerial);
        }
        let mut seen = HashSet::new();
        let of_extensions = body.extensions.iter().flatten().find_map(|extension| {
            let forbidden = NEVER_CRITICAL.iter().find(|(oid, _)| extension.critical && *oid == extension.extn_id);
            let repeated = (!seen.insert(extension.extn_id)).then_some(Refusal::RepeatedExtension);
            forbidden.map(|(_, name)| Refusal::CriticalExtension(name)).or(repeated)
        });
        self.curve_refusal().or(of_extensions).or_else(|| self.profile().names.iter().find_map(bad_uri_host))
    }

    fn key_info(&self) -> Option<SubjectPublicKeyInfoRef<'_>> {
        SubjectPublicKeyInfoRef::from_der(self.public_key().der()).ok()
    }

    fn curve_refusal(&self) -> Option<Refusal> {
        let key = self.key_info().filter(|key| key.algorithm.oid == rfc5912::ID_EC_PUBLIC_KEY)?;
        let Ok(curve) = key.algorithm.parameters_oid() else { return Some(Refusal::ExplicitCurve) };
        if KeyType::identified_by(key.algorithm).is_none() && curve != rfc5912::SECP_224_R_1 {
            return Some(Refusal::UnknownCurve);
        }
        (key.subject_public_key.raw_bytes().first() != Some(&UNCOMPRESSED)).then_some(Refusal::CompressedPoint)
    }

    /// Why Go verifies no signature with its key.
    fn key_refusal(&self) -> Option<Refusal> {
        let key = self.key_info()?;
        match key.algorithm.oid {
            rfc5912::ID_EC_PUBLIC_KEY | rfc8410::ID_ED_25519 => None,
            rfc5912::RSA_ENCRYPTION => {
                let rsa = pkcs1::RsaPublicKeyRef::from_der(key.subject_public_key.raw_bytes()).ok()?;
                let modulus = rsa.modulus.as_bytes();
                let bits = modulus.len() * 8 - modulus.first()?.leading_zeros() as usize;
                (bits < FEWEST_RSA_BITS).then_some(Refusal::SmallKey(bits))
            }
            _ => Some(Refusal::UnknownKey),
        }
    }

    /// Why Go does not even look at the signature on it.
    fn signature_refusal(&self) -> Option<Refusal> {
        let algorithm = RawCertificate::from_der(self.der()).ok()?.algorithm;
        match SignatureAlgorithm::identified_by(algorithm) {
            _ if self.has_weak_signature() => Some(Refusal::WeakSignature),
            None => Some(Refusal::UnknownSignature(algorithm.oid.to_string())),
            Some(SignatureAlgorithm::RsaPss(digest)) => {
                (!is_usual_pss(algorithm.parameters?, digest.length())).then_some(Refusal::PssParameters)
            }
            Some(_) => None,
        }
    }
}

/// Go takes RSA-PSS only with one hash for message and mask, and a salt of that hash's length.
fn is_usual_pss(parameters: AnyRef, hash_length: usize) -> bool {
    parameters.decode_as::<pkcs1::RsaPssParamsOwned>().is_ok_and(|pss| {
        pss.salt_len as usize == hash_length && pss.mask_gen.parameters.is_some_and(|mask| mask.oid == pss.hash.oid)
    })
}

/// A URI need not have a host. One that it has must have no empty label, and no space.
fn bad_uri_host(name: &AltName) -> Option<Refusal> {
    let AltName::Uri(uri) = name else { return None };
    let host = uri_host(uri).filter(|host| !host.is_empty())?;
    let is_label = |label: &str| !label.is_empty() && label.bytes().all(|byte| byte.is_ascii_graphic());
    (!host.split('.').all(is_label)).then(|| Refusal::BadUriHost(host.into()))
}
