//! Deterministic key generation, as c2sp.org/det-keygen specifies it, so that no library upgrade can change a key.

use crypto_bigint::{BoxedUint, Gcd, Limb, NonZero};
use rsa::pkcs1::EncodeRsaPrivateKey;
use zeroize::Zeroizing;

use super::algorithm::{Algorithm, KeyType};
use super::drbg::Drbg;
use super::error::Error;
use super::hints::{Hint, Hints};
use super::primes::{Position, Primes};
use super::private_key::PrivateKey;

const RSA_EXPONENT: u32 = 65537;
const MAX_GCD_BITS: u32 = 32;

pub(super) fn generate(algorithm: Algorithm, seed: &[u8], hints: Option<&dyn Hints>) -> Result<PrivateKey, Error> {
    let drbg_for = |curve: &str| Drbg::new(&[seed, b"det ECDSA key gen ", curve.as_bytes()]);
    match algorithm {
        Algorithm::EcdsaP256 => {
            // One draw in 2³² is too large for P-256, so det-keygen allows a second one for this curve alone.
            let mut drbg = drbg_for("P-256");
            PrivateKey::new(KeyType::P256, &drbg.draw(32)).or_else(|_| PrivateKey::new(KeyType::P256, &drbg.draw(32)))
        }
        Algorithm::EcdsaP384 => PrivateKey::new(KeyType::P384, &drbg_for("P-384").draw(48)),
        Algorithm::EcdsaP521 => {
            // The key is the leftmost 521 of the 528 bits that are drawn.
            let mut number = Zeroizing::new(BoxedUint::from_be_slice_truncated(&drbg_for("P-521").draw(66), 528));
            *number >>= 7u32;
            let padded = Zeroizing::new(number.to_be_bytes());
            PrivateKey::new(KeyType::P521, &padded[padded.len() - 66..])
        }
        Algorithm::Ed25519 => PrivateKey::new(KeyType::Ed25519, seed),
        Algorithm::Rsa2048 => rsa(seed, 2048, hints),
        Algorithm::Rsa3072 => rsa(seed, 3072, hints),
        Algorithm::Rsa4096 => rsa(seed, 4096, hints),
        Algorithm::Rsa8192 => rsa(seed, 8192, hints),
    }
}

fn rsa(seed: &[u8], bits: u16, hints: Option<&dyn Hints>) -> Result<PrivateKey, Error> {
    let drbg = Drbg::new(&[seed, b"det RSA key gen", &bits.to_be_bytes()]);
    let mut primes = Primes::new(drbg, usize::from(bits / 16));
    let hint = hints.and_then(|hints| Hint::of_primes(hints, seed));
    if let Some(positions) = hint.as_ref().and_then(Hint::read)
        && let (&[p, q], []) = positions.as_chunks()
    {
        let [p, q] = [p, q].map(|position| primes.known_prime(Position::from_be_bytes(position)));
        return rsa_from_primes(&p, &q);
    }
    loop {
        let ((p_position, p), (q_position, q)) = (primes.next_prime(), primes.next_prime());
        if is_usable_pair(&p, &q) {
            hint.inspect(|hint| hint.write([p_position, q_position].map(Position::to_be_bytes).as_flattened()));
            return rsa_from_primes(&p, &q);
        }
    }
}

/// det-keygen drops both primes if p − 1 and q − 1 share a large factor, or if the exponent divides either.
fn is_usable_pair(p: &BoxedUint, q: &BoxedUint) -> bool {
    let [p1, q1] = [p, q].map(|prime| Zeroizing::new(prime.wrapping_sub(Limb::ONE)));
    let exponent = NonZero::<Limb>::new_unwrap(Limb::from(RSA_EXPONENT));
    Zeroizing::new(p1.gcd(&*q1)).bit_width() <= MAX_GCD_BITS
        && [p1, q1].iter().all(|even| even.rem_limb(exponent) != Limb::ZERO)
}

fn rsa_from_primes(p: &BoxedUint, q: &BoxedUint) -> Result<PrivateKey, Error> {
    let failed = |error: &dyn std::fmt::Display| Error::new(format!("cannot derive an RSA key: {error}"));
    let key = rsa::PrivateKey::from_p_q(p.clone(), q.clone(), RSA_EXPONENT.into()).map_err(|error| failed(&error))?;
    let der = key.to_pkcs1_der().map_err(|error| failed(&error))?;
    PrivateKey::unchecked(KeyType::Rsa, der.as_bytes(), None)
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
                    (Some(curve), _) => generate(format!("ecdsa-p{}", &curve[4..7]).parse().unwrap(), &seed, None),
                    (_, Some(2064)) => rsa(&seed, 2064, None),
                    (_, bits) => generate(format!("rsa-{}", bits.unwrap()).parse().unwrap(), &seed, None),
                };
                let der = key.unwrap().der(KeyEncoding::Pkcs8).to_vec();
                assert_eq!(BASE64_STANDARD.encode(der), vector.private_key_pkcs8, "seed {}", vector.seed);
            }
        }
    }
}
