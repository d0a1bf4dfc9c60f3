//! Remembers where among det-keygen's candidates an RSA key's primes lie, so that a later run need not search.
//!
//! The positions are no secret: the candidates are independent, and nobody without the seed can compute them.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

/// Where a host keeps hints. It may lose, damage or invent them: that only costs time.
pub trait PrimeHints: Send + Sync {
    /// `name` is hex.
    fn get(&self, name: &str) -> Option<Vec<u8>>;
    /// A failure is to be ignored.
    fn put(&self, name: &str, hint: &[u8]);
}

/// Of p and q, counted from zero.
pub(super) type Positions = [usize; 2];

/// The place of one key's hint. Both its name and its MAC follow from that key's seed.
pub(super) struct Hint<'h> {
    hints: &'h dyn PrimeHints,
    keyed: Hmac<Sha256>,
}

impl<'h> Hint<'h> {
    pub(super) fn new(hints: &'h dyn PrimeHints, key_seed: &[u8]) -> Option<Self> {
        Some(Self { hints, keyed: Hmac::new_from_slice(key_seed).ok()? })
    }

    pub(super) fn read(&self) -> Option<Positions> {
        let hint = self.hints.get(&self.name())?;
        let (positions, tag) = hint.split_at_checked(2 * size_of::<u64>())?;
        self.mac_of(positions).verify_slice(tag).ok()?;
        let ([p, q], []) = positions.as_chunks() else { return None };
        Some([u64::from_be_bytes(*p).try_into().ok()?, u64::from_be_bytes(*q).try_into().ok()?])
    }

    pub(super) fn write(&self, positions: Positions) {
        let positions = positions.map(|position| (position as u64).to_be_bytes()).concat();
        self.hints.put(&self.name(), &[&positions, &self.mac_of(&positions).finalize().into_bytes()[..]].concat());
    }

    fn name(&self) -> String {
        hex::encode(self.keyed.clone().chain_update("certwire hint name").finalize().into_bytes())
    }

    fn mac_of(&self, positions: &[u8]) -> Hmac<Sha256> {
        self.keyed.clone().chain_update("certwire hint positions").chain_update(positions)
    }
}
