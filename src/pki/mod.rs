//! Seeds, keys and certificates. The time is always an argument, and only [`Seed::random`] gives a different result
//! when it is called again.
//!
//! Running installs depend on the bytes that are derived here. `docs/formats.md` specifies them.
//!
//! Each module imports only from those that are listed before it.

// Helpers for all the others.
mod error;
mod hash;
mod pem;

// The names in a certificate.
mod alt_name;
mod constraints;
mod name;

// Key algorithms and signatures.
mod algorithm;
mod public_key;
mod signature;

// What slow work has found before.
mod hints;

// Private keys and their encodings.
mod private_key;

// What keys are derived from.
mod guessable;
mod identity;
mod seed;
mod seed_file;

// The random bytes and primes of det-keygen.
mod drbg;
mod small_factors;

mod primes;

// A private key from 32 bytes.
mod keygen;

// The keys of an install.
mod derive;

// What else follows from the seed.
mod content_digest;

// What a certificate says.
mod mark;
mod profile;
mod validity;

// How X.509 encodes that.
mod extensions;

// Reading, writing and verifying certificates.
mod certificate;
mod issue;
mod verify;

// What Go refuses beyond that.
mod refusal;

// Key stores and trust stores.
mod pkcs12;

pub use algorithm::Algorithm;
pub use alt_name::{AltName, Oid};
pub use certificate::Certificate;
pub use constraints::{NameConstraints, Subtree};
pub use derive::{KeyRequest, derive_keys};
pub use error::Error;
pub use hints::Hints;
pub use identity::{Generation, Identity, Install, Role, Scope};
pub use issue::{CertificateTemplate, Signer, issue};
pub use mark::{InstallId, Mark};
pub use name::{Attribute, Name};
pub use pem::pem;
pub use pkcs12::{Password, Pkcs12};
pub use private_key::{KeyEncoding, PrivateKey};
pub use profile::{Profile, Usage};
pub use public_key::PublicKey;
pub use refusal::{Refusal, refusal_of_chain, refusal_of_path};
pub use seed::{Fingerprint, Seed};
pub use seed_file::{RotationStep, Seeds, rotate};
pub use signature::Digest;
pub use validity::{Lifetime, Validity, parse_duration};
pub use verify::{Distrust, LONGEST_CHAIN, chains_to, verify};
