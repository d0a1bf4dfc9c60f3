//! Public keys, as certificates hold them.

use std::fmt;
use std::sync::Arc;

use der::Decode;
use pkcs8::spki::SubjectPublicKeyInfoRef;

use super::algorithm::{Algorithm, KeyType};

/// A SubjectPublicKeyInfo (RFC 5280, section 4.1.2.7) of any algorithm.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PublicKey(Arc<[u8]>);

impl PublicKey {
    /// `None` for a kind or size that certwire does not derive.
    pub fn algorithm(&self) -> Option<Algorithm> {
        match self.parts()? {
            (KeyType::P256, _) => Some(Algorithm::EcdsaP256),
            (KeyType::P384, _) => Some(Algorithm::EcdsaP384),
            (KeyType::P521, _) => Some(Algorithm::EcdsaP521),
            (KeyType::Ed25519, _) => Some(Algorithm::Ed25519),
            (KeyType::Rsa, key) => match pkcs1::RsaPublicKeyRef::from_der(key).ok()?.modulus.as_bytes().len() * 8 {
                2048 => Some(Algorithm::Rsa2048),
                3072 => Some(Algorithm::Rsa3072),
                4096 => Some(Algorithm::Rsa4096),
                8192 => Some(Algorithm::Rsa8192),
                _ => None,
            },
        }
    }

    /// True also for key sizes that have no [`Algorithm`].
    pub fn is_rsa(&self) -> bool {
        matches!(self.parts(), Some((KeyType::Rsa, _)))
    }

    pub fn der(&self) -> &[u8] {
        &self.0
    }

    pub(super) fn from_der(der: &[u8]) -> Self {
        Self(der.into())
    }

    pub(super) fn parts(&self) -> Option<(KeyType, &[u8])> {
        let info = SubjectPublicKeyInfoRef::from_der(&self.0).ok()?;
        Some((KeyType::identified_by(info.algorithm)?, info.subject_public_key.as_bytes()?))
    }
}

impl fmt::Debug for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PublicKey({})", hex::encode(&self.0))
    }
}
