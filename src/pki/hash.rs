//! The one way in which values are joined before they are hashed.

use sha2::{Digest, Sha256};

const FORMAT: &str = "certwire/1";

/// The format version, the purpose and the parts, each after its length, so that no two lists give the same bytes.
pub(super) fn frame(purpose: &str, parts: &[&[u8]]) -> Vec<u8> {
    let mut framed = Vec::new();
    for part in [FORMAT.as_bytes(), purpose.as_bytes()].iter().chain(parts) {
        framed.extend((part.len() as u64).to_be_bytes());
        framed.extend(*part);
    }
    framed
}

/// The first `N` bytes of the frame's SHA-256.
pub(super) fn short<const N: usize>(purpose: &str, parts: &[&[u8]]) -> [u8; N] {
    const { assert!(N <= 32) };
    let digest = Sha256::digest(frame(purpose, parts));
    std::array::from_fn(|index| digest[index])
}
