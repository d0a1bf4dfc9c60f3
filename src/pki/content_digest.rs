//! A digest of secret text that is safe to publish. A plain hash would let anyone test guesses at a password.

use sha2::{Digest, Sha256};

use super::error::Error;
use super::hash;
use super::seed::Seed;

impl Seed {
    /// As hex. Only someone who has the seed can compute it.
    pub fn content_digest(&self, parts: &[&[u8]]) -> Result<String, Error> {
        let content = Sha256::digest(hash::frame("export", parts));
        Ok(hex::encode(&self.expand("export", &[&content])?[..16]))
    }
}
