//! Private keys and their encodings. Every copy that is made here is zeroized when it is dropped.

use std::fmt;
use std::sync::{Arc, OnceLock};

use der::asn1::{BitStringRef, OctetStringRef};
use der::{Decode, Encode};
use pkcs8::PrivateKeyInfoRef;
use pkcs8::spki::SubjectPublicKeyInfoRef;
use sec1::{EcParameters, EcPrivateKey};
use strum::VariantArray;
use zeroize::Zeroizing;

use super::algorithm::KeyType;
use super::error::Error;
use super::hints::{Hint, Hints};
use super::public_key::PublicKey;
use super::signature::{SignatureAlgorithm, SigningKey};

type SecretBytes = Zeroizing<Vec<u8>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum KeyEncoding {
    /// `RSA PRIVATE KEY`, or SEC 1's `EC PRIVATE KEY`. Ed25519 has no such form and is always PKCS#8.
    Pkcs1,
    Pkcs8,
}

/// Cheap to clone: all clones share one copy of the secret.
#[derive(Clone)]
pub struct PrivateKey(Arc<PrivateKeyData>);

struct PrivateKeyData {
    key_type: KeyType,
    public: PublicKey,
    /// A PKCS#1 key, an EC scalar or an Ed25519 seed.
    secret: SecretBytes,
    sec1: Option<SecretBytes>,
    pkcs8: SecretBytes,
    /// Loaded on first use, because that is slow and most keys never sign. `None` if the key is damaged.
    signing: OnceLock<Option<SigningKey>>,
}

impl PrivateKey {
    /// Reads PKCS#1, SEC 1 or PKCS#8. The numbers in it are checked only when it signs.
    pub fn from_der(der: &[u8]) -> Result<(PrivateKey, KeyEncoding), Error> {
        if let Ok(info) = PrivateKeyInfoRef::from_der(der) {
            let inner = info.private_key.as_bytes();
            let key = match KeyType::identified_by(info.algorithm).ok_or_else(unsupported)? {
                KeyType::Rsa => Self::unchecked(KeyType::Rsa, inner, None),
                KeyType::Ed25519 => Self::new(KeyType::Ed25519, <&OctetStringRef>::from_der(inner)?.as_bytes()),
                curve => Self::from_sec1(curve, &EcPrivateKey::from_der(inner)?),
            };
            Ok((key?, KeyEncoding::Pkcs8))
        } else if let Ok(key) = EcPrivateKey::from_der(der) {
            let name = key.parameters.and_then(EcParameters::named_curve).ok_or_else(unsupported)?;
            let named = |key_type: &&KeyType| key_type.curve().is_some_and(|(curve, _)| *curve == name);
            let key_type = KeyType::VARIANTS.iter().find(named).ok_or_else(unsupported)?;
            Ok((Self::from_sec1(*key_type, &key)?, KeyEncoding::Pkcs1))
        } else {
            let key = Self::unchecked(KeyType::Rsa, der, None)
                .map_err(|_| Error::new("this is not an unencrypted private key in PKCS#1, SEC 1 or PKCS#8"))?;
            Ok((key, KeyEncoding::Pkcs1))
        }
    }

    pub fn public(&self) -> &PublicKey {
        &self.0.public
    }

    pub fn der(&self, encoding: KeyEncoding) -> &[u8] {
        self.encoded(encoding).1
    }

    pub fn pem_label(&self, encoding: KeyEncoding) -> &'static str {
        self.encoded(encoding).0
    }

    fn encoded(&self, encoding: KeyEncoding) -> (&'static str, &[u8]) {
        match (encoding, self.0.key_type, &self.0.sec1) {
            (KeyEncoding::Pkcs1, KeyType::Rsa, _) => ("RSA PRIVATE KEY", &self.0.secret),
            (KeyEncoding::Pkcs1, _, Some(sec1)) => ("EC PRIVATE KEY", sec1),
            _ => ("PRIVATE KEY", &self.0.pkcs8),
        }
    }

    fn from_sec1(key_type: KeyType, key: &EcPrivateKey) -> Result<Self, Error> {
        let (_, length) = key_type.curve().ok_or_else(unsupported)?;
        // RFC 5915, section 3, fixes the length, but Go also accepts a key with fewer or more leading zeros.
        let digits = &key.private_key[key.private_key.iter().take_while(|byte| **byte == 0).count()..];
        let padding = vec![0; length.checked_sub(digits.len()).ok_or_else(damaged)?];
        let scalar = Zeroizing::new([&padding, digits].concat());
        match key.public_key {
            Some(point @ [4, coordinates @ ..]) if coordinates.len() == 2 * length => {
                Self::unchecked(key_type, &scalar, Some(point))
            }
            _ => Self::new(key_type, &scalar),
        }
    }

    /// Checks the secret and computes its public key.
    pub(super) fn new(key_type: KeyType, secret: &[u8]) -> Result<Self, Error> {
        let signing = SigningKey::load(key_type, secret).ok_or_else(damaged)?;
        let key = Self::unchecked(key_type, secret, signing.point().as_deref())?;
        key.0.signing.get_or_init(|| Some(signing));
        Ok(key)
    }

    /// Encodes the secret without checking it. `point` is the public key, or `None` for RSA, whose secret includes it.
    pub(super) fn unchecked(key_type: KeyType, secret: &[u8], point: Option<&[u8]>) -> Result<Self, Error> {
        let sec1 = |parameters| {
            EcPrivateKey { private_key: secret, parameters, public_key: point }.to_der().map(Zeroizing::new)
        };
        let public = match point {
            Some(point) => point.to_vec(),
            None => pkcs1::RsaPrivateKeyRef::from_der(secret)?.public_key().to_der()?,
        };
        let inner = match key_type {
            KeyType::Rsa => Zeroizing::new(secret.to_vec()),
            KeyType::Ed25519 => Zeroizing::new(OctetStringRef::new(secret)?.to_der()?),
            KeyType::P256 | KeyType::P384 | KeyType::P521 => sec1(None)?,
        };
        let algorithm = key_type.identifier();
        let public = SubjectPublicKeyInfoRef { algorithm, subject_public_key: BitStringRef::from_bytes(&public)? };
        Ok(Self(Arc::new(PrivateKeyData {
            key_type,
            public: PublicKey::from_der(&public.to_der()?),
            sec1: key_type.curve().map(|(name, _)| sec1(Some(EcParameters::NamedCurve(*name)))).transpose()?,
            pkcs8: Zeroizing::new(PrivateKeyInfoRef::new(algorithm, OctetStringRef::new(&inner)?).to_der()?),
            secret: Zeroizing::new(secret.to_vec()),
            signing: OnceLock::new(),
        })))
    }

    pub(super) fn key_type(&self) -> KeyType {
        self.0.key_type
    }

    /// Signs a certificate's body. Only RSA is slow enough to be worth a hint.
    pub(super) fn sign(
        &self,
        scheme: SignatureAlgorithm,
        body: &[u8],
        hints: Option<&dyn Hints>,
    ) -> Result<Vec<u8>, Error> {
        let hints = hints.filter(|_| self.0.key_type == KeyType::Rsa);
        let hint = hints.and_then(|hints| Hint::of_signature(hints, &self.0.secret, body));
        if let Some(signature) = hint.as_ref().and_then(Hint::read) {
            return Ok(signature);
        }
        let signature = self.signing_key()?.sign(scheme, body)?;
        hint.inspect(|hint| hint.write(&signature));
        Ok(signature)
    }

    fn signing_key(&self) -> Result<&SigningKey, Error> {
        let stated = self.0.public.parts().map(|(_, point)| point);
        let matches_public_key = |key: &SigningKey| key.point().is_none_or(|point| stated == Some(&point));
        let load = || SigningKey::load(self.0.key_type, &self.0.secret).filter(matches_public_key);
        self.0.signing.get_or_init(load).as_ref().ok_or_else(damaged)
    }
}

impl fmt::Debug for PrivateKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PrivateKey").field("algorithm", &self.public().algorithm()).finish_non_exhaustive()
    }
}

fn unsupported() -> Error {
    Error::new("the private key is of an unsupported kind; use RSA, Ed25519, or ECDSA on P-256, P-384 or P-521")
}

fn damaged() -> Error {
    Error::new("the private key is damaged, or of a size that cannot sign")
}
