//! Remembers the results of slow RSA work, so that a later run need not repeat it: where among det-keygen's candidates
//! a key's primes lie, and the signatures that a key has made.
//!
//! Neither is a secret. Nobody without the seed can compute the candidates, and a signature stands in its certificate.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use sha2::digest::OutputSizeUser;

/// Where a host keeps hints. It may lose, damage or invent them: that only costs time.
pub trait Hints: Send + Sync {
    /// `name` is hex.
    fn get(&self, name: &str) -> Option<Vec<u8>>;
    /// A failure is to be ignored.
    fn put(&self, name: &str, hint: &[u8]);
}

/// The place of one hint. Both its name and its MAC follow from a key's secret.
pub(super) struct Hint<'h> {
    hints: &'h dyn Hints,
    keyed: Hmac<Sha256>,
}

impl<'h> Hint<'h> {
    /// For the positions of the primes of the key that this seed gives.
    pub(super) fn of_primes(hints: &'h dyn Hints, key_seed: &[u8]) -> Option<Self> {
        Self::new(hints, key_seed, &[b"certwire hint: primes"])
    }

    /// For a key's signature on a certificate's body, which names the signature's algorithm.
    pub(super) fn of_signature(hints: &'h dyn Hints, private_key: &[u8], body: &[u8]) -> Option<Self> {
        Self::new(hints, private_key, &[b"certwire hint: signature", body])
    }

    fn new(hints: &'h dyn Hints, secret: &[u8], subject: &[&[u8]]) -> Option<Self> {
        let key = subject.iter().fold(Hmac::<Sha256>::new_from_slice(secret).ok()?, Mac::chain_update).finalize();
        Some(Self { hints, keyed: Hmac::new_from_slice(key.as_bytes()).ok()? })
    }

    pub(super) fn read(&self) -> Option<Vec<u8>> {
        let hint = self.hints.get(&self.name())?;
        let (tag, content) = hint.split_at_checked(Sha256::output_size())?;
        self.mac_of(content).verify_slice(tag).ok().map(|()| content.to_vec())
    }

    pub(super) fn write(&self, content: &[u8]) {
        self.hints.put(&self.name(), &[&self.mac_of(content).finalize().into_bytes(), content].concat());
    }

    fn name(&self) -> String {
        hex::encode(self.keyed.clone().chain_update("name").finalize().into_bytes())
    }

    fn mac_of(&self, content: &[u8]) -> Hmac<Sha256> {
        self.keyed.clone().chain_update("content").chain_update(content)
    }
}
