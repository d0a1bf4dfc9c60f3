//! Drops most candidates for an RSA prime before the costly test. It only ever finds a real divisor, so it changes no key.
//!
//! `crypto-primes` divides by one prime at a time. Dividing by a word's worth of them at once is four times quicker.

use std::sync::LazyLock;

use crypto_bigint::{BoxedUint, Limb, NonZero, Reciprocal, U64, Word};

/// Beyond this, a division costs more than the tests that it saves.
const LARGEST_FACTOR: Word = 10_000;

/// Consecutive primes whose product fits a word.
struct Batch {
    product: Reciprocal,
    primes: Vec<Reciprocal>,
}

static BATCHES: LazyLock<Vec<Batch>> = LazyLock::new(|| {
    let is_prime = |odd: &Word| (3..=odd.isqrt()).step_by(2).all(|factor| !odd.is_multiple_of(factor));
    let mut batches: Vec<(Word, Vec<Word>)> = Vec::new();
    for prime in (3..LARGEST_FACTOR).step_by(2).filter(is_prime) {
        match batches.last_mut() {
            Some((product, primes)) if product.checked_mul(prime).is_some() => {
                *product *= prime;
                primes.push(prime);
            }
            _ => batches.push((prime, vec![prime])),
        }
    }
    let divisor = |word| Reciprocal::new(NonZero::<Limb>::new_unwrap(Limb(word)));
    let batch = |(product, primes): (_, Vec<_>)| Batch {
        product: divisor(product),
        primes: primes.into_iter().map(divisor).collect(),
    };
    batches.into_iter().map(batch).collect()
});

/// The time shows only which factor was found, and so nothing about a prime.
pub(super) fn has_small_factor(candidate: &BoxedUint) -> bool {
    BATCHES.iter().any(|batch| {
        let remainder = U64::from(candidate.rem_limb_with_reciprocal(&batch.product));
        batch.primes.iter().any(|prime| remainder.rem_limb_with_reciprocal(prime) == Limb::ZERO)
    })
}

#[cfg(test)]
mod tests {
    use crypto_bigint::ConcatenatingMul;

    use super::*;

    #[test]
    fn finds_every_small_odd_factor_and_no_other() {
        let large_prime = BoxedUint::from((1u128 << 127) - 1);
        let has_one = |factor: Word| has_small_factor(&large_prime.concatenating_mul(&BoxedUint::from(factor)));
        assert!((3..LARGEST_FACTOR).step_by(2).all(has_one));
        assert!(![1, 10_007, 10_007 * 10_009].into_iter().any(has_one));
    }
}
