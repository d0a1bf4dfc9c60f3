//! Key stores and trust stores in PKCS#12 (RFC 7292), as Java reads them.
//!
//! Only the key is encrypted. Certificates are public, and a later deploy has to see what a running store trusts.

use std::str::FromStr;

use der::asn1::{Any, BmpString, ObjectIdentifier, OctetString, OctetStringRef, SetOfVec};
use der::oid::AssociatedOid;
use der::{Decode, Encode};
use hmac::{Hmac, KeyInit, Mac};
use pkcs5::pbes2::Parameters;
use pkcs12::cms::content_info::ContentInfo;
use pkcs12::kdf::{Pkcs12KeyType, derive_key_utf8};
use pkcs12::pfx::{Pfx, Version};
use pkcs12::{CertBag, DigestInfo, MacData, SafeBag};
use pkcs12::{PKCS_12_CERT_BAG_OID, PKCS_12_PKCS8_KEY_BAG_OID, PKCS_12_X509_CERT_OID};
use sha2::Sha256;
use x509_cert::attr::Attribute;
use x509_cert::spki::AlgorithmIdentifierOwned;
use zeroize::Zeroizing;

use super::certificate::Certificate;
use super::error::Error;
use super::hash;
use super::private_key::{KeyEncoding, PrivateKey};
use super::seed::hkdf;

/// OpenSSL's default, and that of cert-manager's profile `Modern2023`.
const ITERATIONS: u16 = 2048;

const DATA: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.7.1");
const FRIENDLY_NAME: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.9.20");
const LOCAL_KEY_ID: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.9.21");
/// Java trusts a certificate only if its bag has this attribute.
const TRUSTED_KEY_USAGE: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.16.840.1.113894.746875.1.1");
const ANY_USAGE: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.5.29.37.0");

/// A store's password. Java opens no key whose password has anything but printable ASCII.
#[derive(Clone, PartialEq, Eq)]
pub struct Password(Zeroizing<String>);

impl Default for Password {
    /// Java's usual one.
    fn default() -> Self {
        Self(String::from("changeit").into())
    }
}

impl FromStr for Password {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let is_printable = text.bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic());
        match is_printable && (1..=1024).contains(&text.len()) {
            true => Ok(Self(String::from(text).into())),
            false => Err(Error::new("Java needs a password of 1 to 1024 printable ASCII characters")),
        }
    }
}

/// A store that certwire wrote, with what it shows to someone who lacks the password.
#[derive(Clone)]
pub struct Pkcs12 {
    pub der: Vec<u8>,
    pub certificates: Vec<Certificate>,
    /// A key store's `EncryptedPrivateKeyInfo` (RFC 5958, section 3).
    pub encrypted_key: Option<Vec<u8>>,
}

impl Pkcs12 {
    /// With a key, a key store in which `certificates` are its chain. Without one, a store that trusts them all.
    pub fn new(key: Option<&PrivateKey>, certificates: Vec<Certificate>, password: &Password) -> Result<Self, Error> {
        let encrypted_key = key.map(|key| encrypt(key, password)).transpose()?;
        let key_id = key.map(|key| hash::short::<20>("pkcs12-key-id", &[key.public().der()]));
        let key_id = key_id.map(|id| attribute(LOCAL_KEY_ID, Any::encode_from(&OctetString::new(id)?)?)).transpose()?;
        let mut bags = Vec::new();
        for (certificate, number) in certificates.iter().zip(1..) {
            let attributes = match &key_id {
                Some(key_id) if number == 1 => vec![key_id.clone()],
                Some(_) => Vec::new(),
                None => vec![
                    attribute(FRIENDLY_NAME, Any::encode_from(&BmpString::from_utf8(&format!("ca-{number}"))?)?)?,
                    attribute(TRUSTED_KEY_USAGE, Any::encode_from(&ANY_USAGE)?)?,
                ],
            };
            let value = CertBag { cert_id: PKCS_12_X509_CERT_OID, cert_value: OctetString::new(certificate.der())? };
            bags.push(bag(PKCS_12_CERT_BAG_OID, value.to_der()?, attributes)?);
        }
        if let Some((key, key_id)) = encrypted_key.clone().zip(key_id) {
            bags.push(bag(PKCS_12_PKCS8_KEY_BAG_OID, key, vec![key_id])?);
        }
        let safe = vec![data(&bags.to_der()?)?].to_der()?;
        let pfx = Pfx { version: Version::V3, auth_safe: data(&safe)?, mac_data: Some(mac(&safe, password)?) };
        Ok(Self { der: pfx.to_der()?, certificates, encrypted_key })
    }

    /// `None` for anything that certwire did not write. Its own stores show by the salt of their MAC.
    pub fn read(der: &[u8]) -> Option<Self> {
        let pfx = Pfx::from_der(der).ok()?;
        let safe = pfx.auth_safe.content.value();
        pfx.mac_data.filter(|mac| mac.mac_salt.as_bytes() == mac_salt(safe))?;
        let mut store = Self { der: der.into(), certificates: Vec::new(), encrypted_key: None };
        for bag in Vec::<SafeBag>::from_der(Vec::<ContentInfo>::from_der(safe).ok()?.first()?.content.value()).ok()? {
            // The library leaves the tag `[0]` around the value of a bag that it reads.
            let tagged = Any::from_der(&bag.bag_value).ok()?;
            if bag.bag_id == PKCS_12_PKCS8_KEY_BAG_OID {
                store.encrypted_key = Some(tagged.value().into());
            } else {
                let certificate = CertBag::from_der(tagged.value()).ok()?.cert_value;
                store.certificates.push(Certificate::from_der(certificate.as_bytes()).ok()?);
            }
        }
        Some(store)
    }

    /// Whether a store of certwire's was written with this password.
    pub fn has_password(der: &[u8], password: &Password) -> bool {
        Pfx::from_der(der).is_ok_and(|pfx| mac(pfx.auth_safe.content.value(), password).ok() == pfx.mac_data)
    }

    /// Whether these bytes are a store, whoever wrote it.
    pub fn is_store(der: &[u8]) -> bool {
        Pfx::from_der(der).is_ok()
    }
}

/// Salt and IV follow from the key and the password, so they repeat only where the whole ciphertext does.
fn encrypt(key: &PrivateKey, Password(password): &Password) -> Result<Vec<u8>, Error> {
    let plain = key.der(KeyEncoding::Pkcs8);
    let [salt, iv] = ["pkcs12-key-salt", "pkcs12-key-iv"].map(|purpose| hkdf(plain, purpose, &[password.as_bytes()]));
    let (salt, iv): (Zeroizing<[u8; 16]>, _) = (salt?, iv?);
    let failed = |error: pkcs5::Error| Error::new(format!("cannot encrypt the key: {error}"));
    let scheme = Parameters::generate_pbkdf2_sha256_aes256cbc(ITERATIONS.into(), &*salt, *iv).map_err(failed)?;
    let encrypted = scheme.encrypt(password.as_bytes(), plain).map_err(failed)?;
    let algorithm = pkcs5::EncryptionScheme::from(scheme);
    Ok([Any::encode_from(&algorithm)?, Any::encode_from(&OctetString::new(encrypted)?)?].to_der()?)
}

fn mac(safe: &[u8], Password(password): &Password) -> Result<MacData, Error> {
    let (salt, iterations) = (mac_salt(safe), ITERATIONS.into());
    let key = Zeroizing::new(derive_key_utf8::<Sha256>(password, &salt, Pkcs12KeyType::Mac, iterations, 32)?);
    let mac = Hmac::<Sha256>::new_from_slice(&key).map_err(|error| Error::new(error.to_string()))?;
    let digest = OctetString::new(mac.chain_update(safe).finalize().into_bytes().to_vec())?;
    let algorithm = AlgorithmIdentifierOwned { oid: Sha256::OID, parameters: Some(Any::null()) };
    Ok(MacData { mac: DigestInfo { algorithm, digest }, mac_salt: OctetString::new(salt)?, iterations })
}

fn mac_salt(safe: &[u8]) -> [u8; 16] {
    hash::short("pkcs12-mac-salt", &[safe])
}

fn data(bytes: &[u8]) -> der::Result<ContentInfo> {
    Ok(ContentInfo { content_type: DATA, content: Any::encode_from(&OctetStringRef::new(bytes)?)? })
}

fn bag(bag_id: ObjectIdentifier, bag_value: Vec<u8>, attributes: Vec<Attribute>) -> der::Result<SafeBag> {
    let bag_attributes = (!attributes.is_empty()).then(|| attributes.try_into()).transpose()?;
    Ok(SafeBag { bag_id, bag_value, bag_attributes })
}

fn attribute(oid: ObjectIdentifier, value: Any) -> der::Result<Attribute> {
    Ok(Attribute { oid, values: SetOfVec::try_from([value])? })
}
