//! The kinds of key that certwire derives, and how X.509 identifies them.

use std::fmt;
use std::str::FromStr;

use der::asn1::{AnyRef, ObjectIdentifier};
use der::oid::db::{rfc5912, rfc8410};
use pkcs8::spki::AlgorithmIdentifierRef;
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use super::error::Error;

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
            Error::new(format!("{text:?} is not a key algorithm; use one of {}", known.join(", ")))
        })
    }
}

/// An [`Algorithm`] without RSA's key size, which is how X.509 identifies a key (RFC 3279, 5480 and 8410).
#[derive(Clone, Copy, PartialEq, Eq, VariantArray)]
pub(super) enum KeyType {
    P256,
    P384,
    P521,
    Ed25519,
    Rsa,
}

impl KeyType {
    /// For ECDSA, the curve's identifier and the length of a private key in bytes.
    pub(super) fn curve(self) -> Option<(&'static ObjectIdentifier, usize)> {
        match self {
            Self::P256 => Some((&rfc5912::SECP_256_R_1, 32)),
            Self::P384 => Some((&rfc5912::SECP_384_R_1, 48)),
            Self::P521 => Some((&rfc5912::SECP_521_R_1, 66)),
            Self::Ed25519 | Self::Rsa => None,
        }
    }

    pub(super) fn identifier(self) -> AlgorithmIdentifierRef<'static> {
        let oid = match self {
            Self::Rsa => return pkcs1::ALGORITHM_ID,
            Self::Ed25519 => rfc8410::ID_ED_25519,
            Self::P256 | Self::P384 | Self::P521 => rfc5912::ID_EC_PUBLIC_KEY,
        };
        AlgorithmIdentifierRef { oid, parameters: self.curve().map(|(name, _)| AnyRef::from(name)) }
    }

    pub(super) fn identified_by(identifier: AlgorithmIdentifierRef) -> Option<Self> {
        let oids = identifier.oids().ok()?;
        Self::VARIANTS.iter().copied().find(|key_type| key_type.identifier().oids() == Ok(oids))
    }
}
