//! Deterministic key generation, as c2sp.org/det-keygen specifies it, so that no library upgrade can change a key.

use crypto_bigint::{Gcd, Limb, NonZero};
use hmac::{Hmac, KeyInit, Mac};
use rsa::pkcs1::EncodeRsaPrivateKey;
use sha2::Sha256;

use super::key::Family;
use super::montgomery::digits_for;
use super::primes::Primes;
use super::{Algorithm, Error, PrivateKey};

const RSA_EXPONENT: u32 = 65537;
const MAX_GCD_BITS: u32 = 32;

pub(super) fn generate(algorithm: Algorithm, seed: &[u8]) -> Result<PrivateKey, Error> {
    let curve = |name: &str| Drbg::new(&[seed, b"det ECDSA key gen ", name.as_bytes()]);
    match algorithm {
        Algorithm::EcdsaP256 => {
            // Only this order is far enough below a power of two for a draw to exceed it.
            let mut drbg = curve("P-256");
            PrivateKey::new(Family::P256, drbg.draw(32)).or_else(|_| PrivateKey::new(Family::P256, drbg.draw(32)))
        }
        Algorithm::EcdsaP384 => PrivateKey::new(Family::P384, curve("P-384").draw(48)),
        Algorithm::EcdsaP521 => {
            let drawn = [vec![0], curve("P-521").draw(66)].concat();
            PrivateKey::new(Family::P521, drawn.windows(2).map(|pair| pair[0] << 1 | pair[1] >> 7).collect())
        }
        Algorithm::Ed25519 => PrivateKey::new(Family::Ed25519, seed.to_vec()),
        Algorithm::Rsa2048 => rsa::<{ digits_for(1024) }>(seed, 2048),
        Algorithm::Rsa3072 => rsa::<{ digits_for(1536) }>(seed, 3072),
        Algorithm::Rsa4096 => rsa::<{ digits_for(2048) }>(seed, 4096),
        Algorithm::Rsa8192 => rsa::<{ digits_for(4096) }>(seed, 8192),
    }
}

/// `L` digits hold one prime.
fn rsa<const L: usize>(seed: &[u8], bits: u16) -> Result<PrivateKey, Error> {
    let drbg = Drbg::new(&[seed, b"det RSA key gen", &bits.to_be_bytes()]);
    let mut primes = Primes::<L>::new(drbg, usize::from(bits / 16));
    loop {
        let [p, q] = primes.next_pair();
        let [p1, q1] = [&p, &q].map(|prime| prime.wrapping_sub(Limb::ONE));
        let exponent = NonZero::<Limb>::new_unwrap(Limb::from(RSA_EXPONENT));
        if p1.gcd(&q1).bit_width() > MAX_GCD_BITS || [p1, q1].iter().any(|even| even.rem_limb(exponent) == Limb::ZERO) {
            continue;
        }
        let failed = |error: &dyn std::fmt::Display| Error::new(format!("cannot derive an RSA key: {error}"));
        let key = rsa::PrivateKey::from_p_q(p, q, RSA_EXPONENT.into()).map_err(|error| failed(&error))?;
        let der = key.to_pkcs1_der().map_err(|error| failed(&error))?;
        return PrivateKey::unchecked(Family::Rsa, der.as_bytes().to_vec(), None);
    }
}

/// HMAC_DRBG with SHA-256 (NIST SP 800-90A), never reseeded.
pub(super) struct Drbg {
    keyed: Hmac<Sha256>,
    value: [u8; 32],
}

impl Drbg {
    pub(super) fn new(material: &[&[u8]]) -> Self {
        let mut drbg = Drbg { keyed: Hmac::new(&Default::default()), value: [1; 32] };
        drbg.update(0, material);
        drbg.update(1, material);
        drbg
    }

    pub(super) fn draw(&mut self, length: usize) -> Vec<u8> {
        let mut output = vec![0; length];
        for block in output.chunks_mut(32) {
            self.step();
            block.copy_from_slice(&self.value[..block.len()]);
        }
        self.update(0, &[]);
        output
    }

    fn update(&mut self, round: u8, material: &[&[u8]]) {
        let mut mac = self.keyed.clone().chain_update(self.value).chain_update([round]);
        material.iter().for_each(|part| mac.update(part));
        // HMAC pads a short key with zeros.
        let mut key = [0; 64];
        key[..32].copy_from_slice(&mac.finalize().into_bytes());
        self.keyed = Hmac::new(&key.into());
        self.step();
    }

    fn step(&mut self) {
        self.value = self.keyed.clone().chain_update(self.value).finalize().into_bytes().into();
    }
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, Engine};

    use super::*;
    use crate::pki::KeyEncoding;

    #[derive(serde::Deserialize)]
    struct Vector {
        curve: Option<String>,
        bits: Option<u16>,
        seed: String,
        private_key_pkcs8: String,
    }

    #[test]
    #[ignore = "needs the C2SP vectors, in the folder that DET_KEYGEN_VECTORS names"]
    fn det_keygen_vectors() {
        let folder = std::env::var("DET_KEYGEN_VECTORS").expect("DET_KEYGEN_VECTORS is set");
        for file in ["det-keygen-ecdsa.json", "det-keygen-rsa.json"] {
            let text = std::fs::read_to_string(format!("{folder}/{file}")).unwrap();
            let mut vectors: Vec<Vector> = serde_json::from_str(&text).unwrap();
            vectors.retain(|vector| vector.curve.as_deref() != Some("secp224r1"));
            assert!(!vectors.is_empty());
            for vector in vectors {
                let seed = BASE64_STANDARD.decode(&vector.seed).unwrap();
                let key = match (vector.curve, vector.bits) {
                    (Some(curve), _) => generate(format!("ecdsa-p{}", &curve[4..7]).parse().unwrap(), &seed),
                    (_, Some(2064)) => rsa::<{ digits_for(1032) }>(&seed, 2064),
                    (_, bits) => generate(format!("rsa-{}", bits.unwrap()).parse().unwrap(), &seed),
                };
                let der = key.unwrap().to_der(KeyEncoding::Pkcs8);
                assert_eq!(BASE64_STANDARD.encode(der), vector.private_key_pkcs8, "seed {}", vector.seed);
            }
        }
    }
}
