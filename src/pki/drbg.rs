//! HMAC_DRBG with SHA-256 (NIST SP 800-90A, section 10.1.2), which det-keygen draws from. It is never reseeded.

use std::convert::Infallible;

use crypto_bigint::rand_core::{TryCryptoRng, TryRng, utils};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use zeroize::Zeroizing;

pub(super) struct Drbg {
    /// The standard's `Key`, ready for use.
    keyed: Hmac<Sha256>,
    /// The standard's `V`.
    value: Zeroizing<[u8; 32]>,
}

impl Drbg {
    /// The parts of `seed` are joined with nothing between them.
    pub(super) fn new(seed: &[&[u8]]) -> Self {
        let mut drbg = Drbg { keyed: Hmac::new(&Default::default()), value: Zeroizing::new([1; 32]) };
        drbg.update(0, seed);
        drbg.update(1, seed);
        drbg
    }

    /// One call of the standard's Generate function. Two short draws differ from one long draw.
    pub(super) fn draw(&mut self, length: usize) -> Zeroizing<Vec<u8>> {
        let mut output = Zeroizing::new(vec![0; length]);
        for block in output.chunks_mut(32) {
            self.step();
            block.copy_from_slice(&self.value[..block.len()]);
        }
        self.update(0, &[]);
        output
    }

    fn update(&mut self, round: u8, seed: &[&[u8]]) {
        let mut mac = self.keyed.clone().chain_update(&self.value[..]).chain_update([round]);
        seed.iter().for_each(|part| mac.update(part));
        // HMAC pads a short key with zeros (RFC 2104, section 2).
        let mut key = Zeroizing::new([0; 64]);
        key[..32].copy_from_slice(mac.finalize().as_bytes());
        self.keyed = Hmac::new((&*key).into());
        self.step();
    }

    fn step(&mut self) {
        let next = self.keyed.clone().chain_update(&self.value[..]).finalize();
        self.value.copy_from_slice(next.as_bytes());
    }
}

impl TryRng for Drbg {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        utils::next_word_via_fill(self)
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        utils::next_word_via_fill(self)
    }

    fn try_fill_bytes(&mut self, output: &mut [u8]) -> Result<(), Infallible> {
        output.copy_from_slice(&self.draw(output.len()));
        Ok(())
    }
}

impl TryCryptoRng for Drbg {}
