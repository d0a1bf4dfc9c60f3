//! Seeds, keys and certificates. Pure: the time is an argument, and only [`Seed::random`] gives a different result twice.
//!
//! What is derived here is a stored format, specified in `docs/formats.md`.

mod alt_name;
mod certificate;
mod constraints;
mod derive;
mod extensions;
mod guessable;
mod hash;
mod identity;
mod issue;
mod key;
mod keygen;
mod mark;
mod montgomery;
mod name;
mod primes;
mod profile;
mod quick_p256;
mod seed;
mod signature;
mod validity;
mod verify;

use base64::prelude::{BASE64_STANDARD, Engine};

pub use alt_name::{AltName, Oid};
pub use certificate::Certificate;
pub use constraints::{NameConstraints, Subtree};
pub use derive::{KeyRequest, derive_keys};
pub use identity::{Generation, Identity, Install, Role};
pub use issue::{Request, Signer, issue};
pub use key::{Algorithm, KeyEncoding, PrivateKey, PublicKey};
pub use mark::Mark;
pub use name::{Attribute, Name};
pub use profile::{Profile, Usage};
pub use seed::{Fingerprint, RotationStep, Seed, Seeds, rotate};
pub use signature::Digest;
pub use validity::{Lifetime, Validity, parse_duration};
pub use verify::{Distrust, LONGEST_CHAIN, chains_to, verify};

/// What is wrong, in words for the user. It never holds a key or a seed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

impl From<der::Error> for Error {
    fn from(error: der::Error) -> Self {
        Self(format!("malformed DER: {error}"))
    }
}

/// One PEM block, 64 columns, lines joined by `separator`, with no separator at the end.
pub fn pem(label: &str, der: &[u8], separator: &str) -> String {
    let mut text = format!("-----BEGIN {label}-----{separator}");
    for line in der.chunks(48) {
        BASE64_STANDARD.encode_string(line, &mut text);
        text.push_str(separator);
    }
    text + "-----END " + label + "-----"
}
