//! The search for RSA primes, which is nearly all of certwire's run time.
//!
//! The same secret primes are found again on every render, so nothing here branches on the bits of a candidate, except
//! to reject it. Candidates are independent: a rejected one says nothing about the key.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crypto_bigint::BoxedUint;
use rayon::prelude::*;

use super::keygen::Drbg;
use super::montgomery::{Modulus, word_inverse};

/// Beyond this, one more trial division costs more than the exponentiations that it saves.
const SIEVE_LIMIT: usize = 1 << 16;
/// Each division waits for its own multiplications, so several run side by side.
const LANES: usize = 4;
/// With random candidates of 1024 bits or more, the error is below 2⁻¹⁰⁰ (Damgård, Landrock and Pomerance).
const MILLER_RABIN_ROUNDS: usize = 4;

/// The primes among det-keygen's candidates, which have `L` digits.
pub(super) struct Primes<const L: usize> {
    drbg: Drbg,
    bytes: usize,
    drawn: usize,
    /// By position in the sequence. Threads can find more primes than were asked for.
    found: BTreeMap<usize, BoxedUint>,
}

impl<const L: usize> Primes<L> {
    pub(super) fn new(drbg: Drbg, bytes: usize) -> Self {
        Primes { drbg, bytes, drawn: 0, found: BTreeMap::new() }
    }

    /// Every candidate that is drawn is also tested, so the result does not depend on which thread is first.
    pub(super) fn next_pair(&mut self) -> [BoxedUint; 2] {
        let count = AtomicUsize::new(self.found.len());
        let primes: Vec<_> = std::iter::from_fn(|| (count.load(Relaxed) < 2).then(|| self.next_candidate()))
            .par_bridge()
            .filter_map(|(position, candidate)| Some((position, as_prime::<L>(&candidate)?)))
            .inspect(|_| _ = count.fetch_add(1, Relaxed))
            .collect();
        self.found.extend(primes);
        [(); 2].map(|()| self.found.pop_first().unwrap_or_default().1)
    }

    fn next_candidate(&mut self) -> (usize, Vec<u8>) {
        let mut candidate = self.drbg.draw(self.bytes);
        if let [first, .., last] = &mut candidate[..] {
            *first |= 0b1100_0000;
            *last |= 0b0000_0111;
        }
        self.drawn += 1;
        (self.drawn, candidate)
    }
}

/// The candidate is big-endian, has its top bit set, and is 3 modulo 4, which makes a Miller-Rabin round one power.
fn as_prime<const L: usize>(candidate: &[u8]) -> Option<BoxedUint> {
    if has_small_factor(candidate) {
        return None;
    }
    let bits = candidate.len() as u32 * 8;
    let number = BoxedUint::from_be_slice(candidate, bits).ok()?;
    let modulus = Modulus::<L>::new(&number.to_nz().into_option()?, bits);
    let mut bases = Drbg::new(&[candidate]);
    let confirms = |_| modulus.passes(&bases.draw(candidate.len()));
    (modulus.passes_base_two() && (0..MILLER_RABIN_ROUNDS).all(confirms)).then_some(number)
}

fn has_small_factor(candidate: &[u8]) -> bool {
    let word = |bytes: &[u8]| bytes.iter().fold(0, |word, byte| word << 8 | u64::from(*byte));
    let words: Vec<u64> = candidate.rchunks(8).map(word).collect();
    SIEVE.chunks(LANES).any(|groups| {
        let products: [_; LANES] = std::array::from_fn(|lane| groups[lane % groups.len()].product);
        let mut residues = [0; LANES];
        for word in &words {
            for (residue, product) in residues.iter_mut().zip(products) {
                *residue = product.absorb(*residue, *word);
            }
        }
        groups.iter().zip(residues).any(|(group, residue)| group.primes.iter().any(|prime| prime.divides(residue)))
    })
}

static SIEVE: LazyLock<Vec<Group>> = LazyLock::new(|| {
    let mut composite = vec![false; SIEVE_LIMIT];
    let mut groups: Vec<Group> = Vec::new();
    for number in (3..SIEVE_LIMIT).step_by(2) {
        if composite[number] {
            continue;
        }
        composite.iter_mut().skip(number * number).step_by(2 * number).for_each(|multiple| *multiple = true);
        let prime = Divisor::new(number as u64);
        match groups.last_mut().and_then(|group| Some((group.product.value.checked_mul(prime.value)?, group))) {
            Some((product, group)) => {
                group.product = Divisor::new(product);
                group.primes.push(prime);
            }
            None => groups.push(Group { product: prime, primes: vec![prime] }),
        }
    }
    groups
});

/// Small primes whose product fits a word, so that one pass over a candidate serves them all.
struct Group {
    product: Divisor,
    primes: Vec<Divisor>,
}

/// An odd number with its inverse modulo the word size, which turns division into multiplication.
#[derive(Clone, Copy)]
struct Divisor {
    value: u64,
    inverse: u64,
}

impl Divisor {
    fn new(value: u64) -> Self {
        Divisor { value, inverse: word_inverse(value) }
    }

    /// One step of Hensel division. After all of a number's words, lowest first, the residue has the same factors in
    /// common with the divisor as the number has.
    fn absorb(self, residue: u64, word: u64) -> u64 {
        let (rest, borrow) = word.overflowing_sub(residue);
        let multiple = u128::from(rest.wrapping_mul(self.inverse)) * u128::from(self.value);
        (multiple >> 64) as u64 + u64::from(borrow)
    }

    fn divides(self, word: u64) -> bool {
        self.absorb(0, word) == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pki::montgomery::digits_for;

    #[test]
    fn the_sieve_agrees_with_trial_division() {
        let mut rng = fastrand::Rng::with_seed(1);
        for number in (0..500).map(|_| rng.u128(..) | 1).chain([65521 * ((1 << 107) - 1), 65537 * ((1 << 107) - 1)]) {
            let expected = (3..SIEVE_LIMIT as u128).step_by(2).any(|factor| number % factor == 0);
            assert_eq!(has_small_factor(&number.to_be_bytes()), expected, "{number}");
        }
    }

    /// Every Mersenne number with a prime exponent passes base two, and these have no small factor.
    #[test]
    fn pseudoprimes_to_base_two_are_refused() {
        for (exponent, is_prime) in [(103, false), (107, true), (109, false), (127, true)] {
            let number = ((1u128 << exponent) - 1).to_be_bytes();
            let modulus = BoxedUint::from_be_slice(&number, 128).unwrap().to_nz().unwrap();
            assert!(!has_small_factor(&number) && Modulus::<3>::new(&modulus, 128).passes_base_two());
            assert_eq!(as_prime::<{ digits_for(128) }>(&number).is_some(), is_prime);
        }
    }
}
