//! Making and checking signatures. All that are made are deterministic: RFC 6979, PKCS#1 v1.5 and Ed25519.

use der::asn1::{AnyRef, ObjectIdentifier};
use der::oid::db::{rfc5912, rfc8410};
use p256::ecdsa::signature::hazmat::{PrehashSigner, PrehashVerifier};
use p256::ecdsa::signature::{Signer, Verifier};
use pkcs8::spki::AlgorithmIdentifierRef;
use rsa::Pkcs1v15Sign;
use rsa::pkcs1::{DecodeRsaPrivateKey, DecodeRsaPublicKey};
use sha1::Sha1;
use sha2::{Digest as _, Sha256, Sha384, Sha512};

use super::algorithm::KeyType;
use super::error::Error;
use super::public_key::PublicKey;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Digest {
    Sha256,
    Sha384,
    Sha512,
}

impl Digest {
    fn default_for(key_type: KeyType) -> Self {
        match key_type {
            KeyType::P256 | KeyType::Rsa => Self::Sha256,
            KeyType::P384 => Self::Sha384,
            KeyType::P521 | KeyType::Ed25519 => Self::Sha512,
        }
    }

    fn of(self, message: &[u8]) -> Vec<u8> {
        match self {
            Self::Sha256 => Sha256::digest(message).to_vec(),
            Self::Sha384 => Sha384::digest(message).to_vec(),
            Self::Sha512 => Sha512::digest(message).to_vec(),
        }
    }

    /// In bytes.
    pub(super) fn length(self) -> usize {
        self.of(&[]).len()
    }

    fn pkcs1_padding(self) -> Pkcs1v15Sign {
        match self {
            Self::Sha256 => Pkcs1v15Sign::new::<Sha256>(),
            Self::Sha384 => Pkcs1v15Sign::new::<Sha384>(),
            Self::Sha512 => Pkcs1v15Sign::new::<Sha512>(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SignatureAlgorithm {
    Ecdsa(Digest),
    Rsa(Digest),
    Ed25519,
    /// Verified but never made, because PSS signatures are randomised (RFC 8017, section 8.1).
    RsaPss(Digest),
    /// Verified but never made, so that old self-signed roots are recognised.
    RsaSha1,
}

const SIGNATURE_OIDS: [(SignatureAlgorithm, ObjectIdentifier); 8] = [
    (SignatureAlgorithm::Ecdsa(Digest::Sha256), rfc5912::ECDSA_WITH_SHA_256),
    (SignatureAlgorithm::Ecdsa(Digest::Sha384), rfc5912::ECDSA_WITH_SHA_384),
    (SignatureAlgorithm::Ecdsa(Digest::Sha512), rfc5912::ECDSA_WITH_SHA_512),
    (SignatureAlgorithm::Rsa(Digest::Sha256), rfc5912::SHA_256_WITH_RSA_ENCRYPTION),
    (SignatureAlgorithm::Rsa(Digest::Sha384), rfc5912::SHA_384_WITH_RSA_ENCRYPTION),
    (SignatureAlgorithm::Rsa(Digest::Sha512), rfc5912::SHA_512_WITH_RSA_ENCRYPTION),
    (SignatureAlgorithm::Ed25519, rfc8410::ID_ED_25519),
    (SignatureAlgorithm::RsaSha1, rfc5912::SHA_1_WITH_RSA_ENCRYPTION),
];

/// The algorithms that Go's crypto/x509 refuses on any certificate but the root.
pub(super) const WEAK_SIGNATURE_OIDS: [ObjectIdentifier; 3] = [
    rfc5912::MD_5_WITH_RSA_ENCRYPTION,
    rfc5912::SHA_1_WITH_RSA_ENCRYPTION,
    ObjectIdentifier::new_unwrap("1.2.840.10045.4.1"), // ECDSA with SHA-1
];

impl SignatureAlgorithm {
    pub(super) fn new(signer: KeyType, digest: Option<Digest>) -> Self {
        let digest = digest.unwrap_or(Digest::default_for(signer));
        match signer {
            KeyType::P256 | KeyType::P384 | KeyType::P521 => Self::Ecdsa(digest),
            KeyType::Rsa => Self::Rsa(digest),
            KeyType::Ed25519 => Self::Ed25519,
        }
    }

    pub(super) fn identified_by(identifier: AlgorithmIdentifierRef) -> Option<Self> {
        if identifier.oid != rfc5912::ID_RSASSA_PSS {
            return SIGNATURE_OIDS.iter().find(|(_, oid)| *oid == identifier.oid).map(|(scheme, _)| *scheme);
        }
        match identifier.parameters?.decode_as::<pkcs1::RsaPssParamsOwned>().ok()?.hash.oid {
            rfc5912::ID_SHA_256 => Some(Self::RsaPss(Digest::Sha256)),
            rfc5912::ID_SHA_384 => Some(Self::RsaPss(Digest::Sha384)),
            rfc5912::ID_SHA_512 => Some(Self::RsaPss(Digest::Sha512)),
            _ => None,
        }
    }

    pub(super) fn identifier(self) -> Result<AlgorithmIdentifierRef<'static>, Error> {
        let (_, oid) = SIGNATURE_OIDS.into_iter().find(|(scheme, _)| *scheme == self).ok_or_else(cannot_sign)?;
        Ok(AlgorithmIdentifierRef { oid, parameters: matches!(self, Self::Rsa(_)).then_some(AnyRef::NULL) })
    }

    /// The digest, if it is not the default for the signer's key. The length of an ECDSA signature tells the curve.
    pub(super) fn non_default_digest(self, signature: &[u8]) -> Option<Digest> {
        let (signer, digest) = match (self, signature.len()) {
            (Self::Ecdsa(digest), ..=72) => (KeyType::P256, digest),
            (Self::Ecdsa(digest), ..=104) => (KeyType::P384, digest),
            (Self::Ecdsa(digest), _) => (KeyType::P521, digest),
            (Self::Rsa(digest) | Self::RsaPss(digest), _) => (KeyType::Rsa, digest),
            (Self::Ed25519 | Self::RsaSha1, _) => return None,
        };
        (digest != Digest::default_for(signer)).then_some(digest)
    }

    pub(super) fn verifies(self, key: &PublicKey, message: &[u8], signature: &[u8]) -> bool {
        key.parts().and_then(|(key_type, key)| self.check(key_type, key, message, signature)).is_some()
    }

    fn check(self, key_type: KeyType, key: &[u8], message: &[u8], signature: &[u8]) -> Option<()> {
        macro_rules! ecdsa {
            ($curve:ident, $digest:expr) => {{
                let signature = $curve::ecdsa::Signature::from_der(signature).ok()?;
                let key = $curve::ecdsa::VerifyingKey::from_sec1_bytes(key).ok()?;
                key.verify_prehash(&$digest.of(message), &signature).ok()
            }};
        }
        match (key_type, self) {
            // Go refuses a key that is not an uncompressed point (RFC 5480, section 2.2).
            (KeyType::P256, Self::Ecdsa(Digest::Sha256)) if !key.starts_with(&[4]) => None,
            (KeyType::P256, Self::Ecdsa(digest)) => ecdsa!(p256, digest),
            (KeyType::P384, Self::Ecdsa(digest)) => ecdsa!(p384, digest),
            (KeyType::P521, Self::Ecdsa(digest)) => ecdsa!(p521, digest),
            (KeyType::Ed25519, Self::Ed25519) => {
                ed25519_dalek::VerifyingKey::try_from(key).ok()?.verify(message, &signature.try_into().ok()?).ok()
            }
            (KeyType::Rsa, _) => self.check_rsa(&rsa::PublicKey::from_pkcs1_der(key).ok()?, message, signature),
            _ => None,
        }
    }

    fn check_rsa(self, key: &rsa::PublicKey, message: &[u8], signature: &[u8]) -> Option<()> {
        match self {
            Self::Rsa(digest) => key.verify(digest.pkcs1_padding(), &digest.of(message), signature).ok(),
            Self::RsaPss(Digest::Sha256) => key.pss_verify::<Sha256>(message, signature).ok(),
            Self::RsaPss(Digest::Sha384) => key.pss_verify::<Sha384>(message, signature).ok(),
            Self::RsaPss(Digest::Sha512) => key.pss_verify::<Sha512>(message, signature).ok(),
            Self::RsaSha1 => key.pkcs1v15_verify::<Sha1>(message, signature).ok(),
            Self::Ecdsa(_) | Self::Ed25519 => None,
        }
    }
}

/// A private key whose numbers have been checked. Each library zeroizes its own on drop.
pub(super) enum SigningKey {
    P256(p256::ecdsa::SigningKey),
    P384(p384::ecdsa::SigningKey),
    P521(p521::ecdsa::SigningKey),
    Ed25519(ed25519_dalek::SigningKey),
    Rsa(rsa::PrivateKey),
}

impl SigningKey {
    pub(super) fn load(key_type: KeyType, secret: &[u8]) -> Option<Self> {
        match key_type {
            KeyType::P256 => secret.try_into().ok().map(Self::P256),
            KeyType::P384 => secret.try_into().ok().map(Self::P384),
            KeyType::P521 => secret.try_into().ok().map(Self::P521),
            KeyType::Ed25519 => secret.try_into().ok().map(Self::Ed25519),
            KeyType::Rsa => rsa::PrivateKey::from_pkcs1_der(secret).ok().map(Self::Rsa),
        }
    }

    /// The public key, if it is a point on a curve.
    pub(super) fn point(&self) -> Option<Vec<u8>> {
        match self {
            Self::P256(key) => Some(key.verifying_key().to_sec1_point(false).as_bytes().to_vec()),
            Self::P384(key) => Some(key.verifying_key().to_sec1_point(false).as_bytes().to_vec()),
            Self::P521(key) => Some(key.verifying_key().to_sec1_point(false).as_bytes().to_vec()),
            Self::Ed25519(key) => Some(key.verifying_key().as_bytes().to_vec()),
            Self::Rsa(_) => None,
        }
    }

    pub(super) fn sign(&self, scheme: SignatureAlgorithm, message: &[u8]) -> Result<Vec<u8>, Error> {
        macro_rules! ecdsa {
            ($curve:ident, $key:expr, $digest:expr) => {
                $key.sign_prehash(&$digest.of(message))
                    .ok()
                    .map(|der: $curve::ecdsa::DerSignature| der.as_bytes().into())
            };
        }
        let signature = match (self, scheme) {
            (Self::P256(key), SignatureAlgorithm::Ecdsa(digest)) => ecdsa!(p256, key, digest),
            (Self::P384(key), SignatureAlgorithm::Ecdsa(digest)) => ecdsa!(p384, key, digest),
            (Self::P521(key), SignatureAlgorithm::Ecdsa(digest)) => ecdsa!(p521, key, digest),
            (Self::Ed25519(key), SignatureAlgorithm::Ed25519) => Some(key.sign(message).to_bytes().to_vec()),
            (Self::Rsa(key), SignatureAlgorithm::Rsa(digest)) => {
                key.sign(digest.pkcs1_padding(), &digest.of(message)).ok()
            }
            _ => None,
        };
        signature.ok_or_else(cannot_sign)
    }
}

fn cannot_sign() -> Error {
    Error::new("the CA's key cannot sign with this signature algorithm")
}
