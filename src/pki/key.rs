//! Keys and their encodings.

use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, OnceLock};

use der::asn1::{AnyRef, BitStringRef, ObjectIdentifier, OctetStringRef};
use der::oid::db::{rfc5912, rfc8410};
use der::{Decode, Encode};
use pkcs8::PrivateKeyInfoRef;
use pkcs8::spki::{AlgorithmIdentifierRef, SubjectPublicKeyInfoRef};
use sec1::{EcParameters, EcPrivateKey};
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use super::Error;
use super::signature::SigningKey;

/// A kind and size of key.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, schemars::JsonSchema, VariantArray,
)]
#[serde(rename_all = "kebab-case")]
pub enum Algorithm {
    EcdsaP256,
    EcdsaP384,
    EcdsaP521,
    Ed25519,
    #[serde(rename = "rsa-2048")]
    Rsa2048,
    #[serde(rename = "rsa-3072")]
    Rsa3072,
    #[serde(rename = "rsa-4096")]
    Rsa4096,
    #[serde(rename = "rsa-8192")]
    Rsa8192,
}

impl Algorithm {
    pub fn is_rsa(self) -> bool {
        matches!(self, Self::Rsa2048 | Self::Rsa3072 | Self::Rsa4096 | Self::Rsa8192)
    }
}

impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl FromStr for Algorithm {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::VARIANTS.iter().copied().find(|algorithm| algorithm.to_string() == text).ok_or_else(|| {
            let known: Vec<_> = Self::VARIANTS.iter().map(Self::to_string).collect();
            Error::new(format!("{text:?} is no key algorithm; use one of {}", known.join(", ")))
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum KeyEncoding {
    /// `RSA PRIVATE KEY`, or SEC 1's `EC PRIVATE KEY`. Ed25519 has no such form and is always PKCS#8.
    Pkcs1,
    Pkcs8,
}

/// An algorithm as X.509 identifies it, which is without RSA's size.
#[derive(Clone, Copy, PartialEq, Eq, VariantArray)]
pub(super) enum Family {
    P256,
    P384,
    P521,
    Ed25519,
    Rsa,
}

impl Family {
    /// The curve's name and the length of its scalars.
    fn curve(self) -> Option<(&'static ObjectIdentifier, usize)> {
        match self {
            Self::P256 => Some((&rfc5912::SECP_256_R_1, 32)),
            Self::P384 => Some((&rfc5912::SECP_384_R_1, 48)),
            Self::P521 => Some((&rfc5912::SECP_521_R_1, 66)),
            Self::Ed25519 | Self::Rsa => None,
        }
    }

    fn identifier(self) -> AlgorithmIdentifierRef<'static> {
        let oid = match self {
            Self::Rsa => return pkcs1::ALGORITHM_ID,
            Self::Ed25519 => rfc8410::ID_ED_25519,
            Self::P256 | Self::P384 | Self::P521 => rfc5912::ID_EC_PUBLIC_KEY,
        };
        AlgorithmIdentifierRef { oid, parameters: self.curve().map(|(name, _)| AnyRef::from(name)) }
    }

    fn identified_by(identifier: AlgorithmIdentifierRef) -> Option<Self> {
        let oids = identifier.oids().ok()?;
        Self::VARIANTS.iter().copied().find(|family| family.identifier().oids() == Ok(oids))
    }
}

/// A SubjectPublicKeyInfo of any algorithm.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PublicKey(Arc<[u8]>);

impl PublicKey {
    /// `None` for a kind or size that certwire does not derive.
    pub fn algorithm(&self) -> Option<Algorithm> {
        match self.parts()? {
            (Family::P256, _) => Some(Algorithm::EcdsaP256),
            (Family::P384, _) => Some(Algorithm::EcdsaP384),
            (Family::P521, _) => Some(Algorithm::EcdsaP521),
            (Family::Ed25519, _) => Some(Algorithm::Ed25519),
            (Family::Rsa, key) => match pkcs1::RsaPublicKeyRef::from_der(key).ok()?.modulus.as_bytes().len() * 8 {
                2048 => Some(Algorithm::Rsa2048),
                3072 => Some(Algorithm::Rsa3072),
                4096 => Some(Algorithm::Rsa4096),
                8192 => Some(Algorithm::Rsa8192),
                _ => None,
            },
        }
    }

    /// Also for sizes that have no [`Algorithm`].
    pub fn is_rsa(&self) -> bool {
        matches!(self.parts(), Some((Family::Rsa, _)))
    }

    pub fn der(&self) -> &[u8] {
        &self.0
    }

    pub(super) fn from_der(der: &[u8]) -> Self {
        Self(der.into())
    }

    pub(super) fn parts(&self) -> Option<(Family, &[u8])> {
        let info = SubjectPublicKeyInfoRef::from_der(&self.0).ok()?;
        Some((Family::identified_by(info.algorithm)?, info.subject_public_key.as_bytes()?))
    }
}

impl fmt::Debug for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PublicKey({})", hex::encode(&self.0))
    }
}

#[derive(Clone)]
pub struct PrivateKey(Arc<Material>);

struct Material {
    family: Family,
    public: PublicKey,
    /// A PKCS#1 key, an EC scalar or an Ed25519 seed.
    secret: Vec<u8>,
    sec1: Option<Vec<u8>>,
    pkcs8: Vec<u8>,
    /// Loading takes arithmetic, and most keys never sign.
    signing: OnceLock<Option<SigningKey>>,
}

impl PrivateKey {
    /// Reads PKCS#1, SEC 1 or PKCS#8. The numbers in it are checked only when it signs.
    pub fn from_der(der: &[u8]) -> Result<(PrivateKey, KeyEncoding), Error> {
        if let Ok(info) = PrivateKeyInfoRef::from_der(der) {
            let inner = info.private_key.as_bytes();
            let key = match Family::identified_by(info.algorithm).ok_or_else(unsupported)? {
                Family::Rsa => Self::unchecked(Family::Rsa, inner.to_vec(), None),
                Family::Ed25519 => Self::new(Family::Ed25519, <&OctetStringRef>::from_der(inner)?.as_bytes().to_vec()),
                curve => Self::from_sec1(curve, &EcPrivateKey::from_der(inner)?),
            };
            Ok((key?, KeyEncoding::Pkcs8))
        } else if let Ok(key) = EcPrivateKey::from_der(der) {
            let name = key.parameters.and_then(EcParameters::named_curve).ok_or_else(unsupported)?;
            let named = |family: &&Family| family.curve().is_some_and(|(curve, _)| *curve == name);
            let family = Family::VARIANTS.iter().find(named).ok_or_else(unsupported)?;
            Ok((Self::from_sec1(*family, &key)?, KeyEncoding::Pkcs1))
        } else {
            let key = Self::unchecked(Family::Rsa, der.to_vec(), None)
                .map_err(|_| Error::new("this is no unencrypted private key in PKCS#1, SEC 1 or PKCS#8"))?;
            Ok((key, KeyEncoding::Pkcs1))
        }
    }

    pub fn public(&self) -> &PublicKey {
        &self.0.public
    }

    pub fn to_der(&self, encoding: KeyEncoding) -> Vec<u8> {
        self.encoded(encoding).1.to_vec()
    }

    pub fn pem_label(&self, encoding: KeyEncoding) -> &'static str {
        self.encoded(encoding).0
    }

    fn encoded(&self, encoding: KeyEncoding) -> (&'static str, &[u8]) {
        match (encoding, self.0.family, &self.0.sec1) {
            (KeyEncoding::Pkcs1, Family::Rsa, _) => ("RSA PRIVATE KEY", &self.0.secret),
            (KeyEncoding::Pkcs1, _, Some(sec1)) => ("EC PRIVATE KEY", sec1),
            _ => ("PRIVATE KEY", &self.0.pkcs8),
        }
    }

    fn from_sec1(family: Family, key: &EcPrivateKey) -> Result<Self, Error> {
        let (_, length) = family.curve().ok_or_else(unsupported)?;
        // Some writers drop leading zeros, and some add one.
        let digits = &key.private_key[key.private_key.iter().take_while(|byte| **byte == 0).count()..];
        let scalar = [&vec![0; length.checked_sub(digits.len()).ok_or_else(damaged)?], digits].concat();
        match key.public_key {
            Some(point @ [4, coordinates @ ..]) if coordinates.len() == 2 * length => {
                Self::unchecked(family, scalar, Some(point))
            }
            _ => Self::new(family, scalar),
        }
    }

    /// Checks the secret and computes its public key.
    pub(super) fn new(family: Family, secret: Vec<u8>) -> Result<Self, Error> {
        let signing = SigningKey::load(family, &secret).ok_or_else(damaged)?;
        let key = Self::unchecked(family, secret, signing.point().as_deref())?;
        key.0.signing.get_or_init(|| Some(signing));
        Ok(key)
    }

    /// `point` is the public key; an RSA secret holds its own.
    pub(super) fn unchecked(family: Family, secret: Vec<u8>, point: Option<&[u8]>) -> Result<Self, Error> {
        let sec1 = |parameters| EcPrivateKey { private_key: &secret, parameters, public_key: point }.to_der();
        let public = match point {
            Some(point) => point.to_vec(),
            None => pkcs1::RsaPrivateKeyRef::from_der(&secret)?.public_key().to_der()?,
        };
        let inner = match family {
            Family::Rsa => secret.clone(),
            Family::Ed25519 => OctetStringRef::new(&secret)?.to_der()?,
            Family::P256 | Family::P384 | Family::P521 => sec1(None)?,
        };
        let algorithm = family.identifier();
        let public = SubjectPublicKeyInfoRef { algorithm, subject_public_key: BitStringRef::from_bytes(&public)? };
        Ok(Self(Arc::new(Material {
            family,
            public: PublicKey::from_der(&public.to_der()?),
            sec1: family.curve().map(|(name, _)| sec1(Some(EcParameters::NamedCurve(*name)))).transpose()?,
            pkcs8: PrivateKeyInfoRef::new(algorithm, OctetStringRef::new(&inner)?).to_der()?,
            secret,
            signing: OnceLock::new(),
        })))
    }

    pub(super) fn family(&self) -> Family {
        self.0.family
    }

    pub(super) fn signing_key(&self) -> Result<&SigningKey, Error> {
        let stated = self.0.public.parts().map(|(_, point)| point);
        let is_sound = |key: &SigningKey| key.point().is_none_or(|point| stated == Some(&point));
        let load = || SigningKey::load(self.0.family, &self.0.secret).filter(is_sound);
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
