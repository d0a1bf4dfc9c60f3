//! The seed and its public fingerprint.

use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use hkdf::Hkdf;
use sha2::Sha256;
use zeroize::Zeroizing;

use super::error::Error;
use super::{guessable, hash};

pub(super) const SEED_BYTES: usize = 32;
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// The secret from which every key is derived. It is zeroized when it is dropped.
#[derive(Clone)]
pub struct Seed {
    bytes: Zeroizing<Vec<u8>>,
    fingerprint: Fingerprint,
}

impl Seed {
    pub fn random() -> Result<Seed, Error> {
        let mut bytes = Zeroizing::new(vec![0; SEED_BYTES]);
        getrandom::fill(&mut bytes).map_err(|error| Error::new(format!("the system gave no random bytes: {error}")))?;
        Seed::new(bytes)
    }

    fn new(bytes: Zeroizing<Vec<u8>>) -> Result<Seed, Error> {
        let mut fingerprint: [u8; 4] = *hkdf(&bytes, "fingerprint", &[])?;
        // Its hex must start with a letter, or YAML would read an unquoted `13342e14` as a number.
        fingerprint[0] |= 0xc0;
        Ok(Seed { bytes, fingerprint: Fingerprint(fingerprint) })
    }

    pub fn fingerprint(&self) -> Fingerprint {
        self.fingerprint
    }

    /// The text of a new seed file.
    pub fn to_file(&self) -> Zeroizing<String> {
        let comment = "# certwire seed. Every key derives from it: keep it secret, and keep a copy.\n";
        Zeroizing::new([comment, &self.to_hex(), "\n"].concat())
    }

    /// Secret bytes for one purpose.
    pub(super) fn expand(&self, purpose: &str, parts: &[&[u8]]) -> Result<Zeroizing<[u8; 32]>, Error> {
        hkdf(&self.bytes, purpose, parts)
    }

    pub(super) fn is_same_as(&self, other: &Seed) -> bool {
        self.bytes == other.bytes
    }

    pub(super) fn to_hex(&self) -> Zeroizing<String> {
        Zeroizing::new(hex::encode(&*self.bytes))
    }

    /// Reads hex or base64. The error continues a sentence such as "line 3 …".
    pub(super) fn decode(text: &str) -> Result<Seed, &'static str> {
        let bytes = if is_hex(text) {
            from_hex(text).ok_or("has an odd number of hex digits")?
        } else {
            from_base64(text).ok_or("is neither hex nor base64 (a passphrase cannot be a seed)")?
        };
        if bytes.len() < SEED_BYTES {
            Err("is too short: a seed has at least 32 bytes, which are 64 hex digits or 44 characters of base64")
        } else if guessable::is_text(&bytes) {
            Err("decodes to text, so it is a passphrase or was encoded twice")
        } else if guessable::is_pattern(&bytes) {
            Err("is not random, so it could be guessed")
        } else if !is_hex(text) && guessable::reads_as_words(text) {
            Err("reads as a passphrase, which could be guessed")
        } else {
            Seed::new(bytes).map_err(|_| "has no fingerprint")
        }
    }
}

impl fmt::Debug for Seed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Seed(fingerprint {})", self.fingerprint())
    }
}

/// HKDF-SHA-256 (RFC 5869) with no salt.
pub(super) fn hkdf<const N: usize>(seed: &[u8], purpose: &str, parts: &[&[u8]]) -> Result<Zeroizing<[u8; N]>, Error> {
    let mut output = Zeroizing::new([0; N]);
    Hkdf::<Sha256>::new(None, seed)
        .expand(&hash::frame(purpose, parts), &mut *output)
        .map_err(|error| Error::new(format!("cannot derive from the seed: {error}")))?;
    Ok(output)
}

fn from_hex(text: &str) -> Option<Zeroizing<Vec<u8>>> {
    let mut bytes = Zeroizing::new(vec![0; text.len() / 2]);
    hex::decode_to_slice(text, &mut bytes).ok().map(|()| bytes)
}

pub(super) fn from_base64(text: &str) -> Option<Zeroizing<Vec<u8>>> {
    let mut bytes = Zeroizing::new(Vec::new());
    BASE64.decode_vec(text, &mut bytes).ok().map(|()| bytes)
}

pub(super) fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// A short name for a seed that is safe to show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fingerprint(pub(super) [u8; 4]);

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&hex::encode(self.0))
    }
}

impl FromStr for Fingerprint {
    type Err = Error;

    // The text is not quoted, since it may be the seed itself, put in the wrong place.
    fn from_str(text: &str) -> Result<Self, Error> {
        hex::FromHex::from_hex(text)
            .map(Fingerprint)
            .map_err(|_| Error::new("a seed fingerprint is 8 hex digits, as `certwire seed new` prints it"))
    }
}
