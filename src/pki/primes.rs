//! The search for RSA primes, which is nearly all of certwire's run time.
//!
//! The same secret primes are found again on every render, so nothing here branches on the bits of a candidate, except
//! to reject it. Candidates are independent: a rejected one says nothing about the key.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crypto_bigint::modular::{FixedMontyForm, FixedMontyParams};
use crypto_bigint::{CtAssign, Uint, WideWord, Word};
use rayon::prelude::*;

use super::keygen::Drbg;

/// Beyond this, one more trial division costs more than the exponentiations that it saves.
const SIEVE_LIMIT: usize = 1 << 16;
/// With random candidates of 1024 bits or more, the error is below 2⁻¹⁰⁰ (FIPS 186-5, table B.1).
const MILLER_RABIN_ROUNDS: usize = 4;

/// The primes among det-keygen's candidates.
pub(super) struct Primes<const LIMBS: usize> {
    drbg: Drbg,
    bits: u32,
    drawn: usize,
    /// By position in the sequence. Threads can find more primes than were asked for.
    found: BTreeMap<usize, Uint<LIMBS>>,
}

impl<const LIMBS: usize> Primes<LIMBS> {
    pub(super) fn new(drbg: Drbg, bits: u32) -> Self {
        Primes { drbg, bits, drawn: 0, found: BTreeMap::new() }
    }

    /// Every candidate that is drawn is also tested, so the result does not depend on which thread is first.
    pub(super) fn next_pair(&mut self) -> [Uint<LIMBS>; 2] {
        let count = AtomicUsize::new(self.found.len());
        let primes: Vec<_> = std::iter::from_fn(|| (count.load(Relaxed) < 2).then(|| self.next_candidate()))
            .par_bridge()
            .filter(|(_, candidate)| is_prime(candidate))
            .inspect(|_| _ = count.fetch_add(1, Relaxed))
            .collect();
        self.found.extend(primes);
        [(); 2].map(|()| self.found.pop_first().unwrap_or_default().1)
    }

    fn next_candidate(&mut self) -> (usize, Uint<LIMBS>) {
        let mut bytes = self.drbg.draw(self.bits as usize / 8);
        if let [first, .., last] = &mut bytes[..] {
            *first |= 0b1100_0000;
            *last |= 0b0000_0111;
        }
        self.drawn += 1;
        (self.drawn, Uint::from_be_slice_truncated(&bytes, self.bits))
    }
}

/// For a large candidate that is 7 modulo 8. Miller-Rabin then comes down to whether baseⁿᐟ² is ±1.
fn is_prime<const LIMBS: usize>(candidate: &Uint<LIMBS>) -> bool {
    if SIEVE.iter().any(|group| group.has_factor_of(candidate.as_words())) {
        return false;
    }
    let Some(modulus) = candidate.to_odd().into_option() else { return false };
    let params = FixedMontyParams::new(modulus);
    let half = candidate.shr(1);
    let one = FixedMontyForm::one(&params);
    // Two is a square modulo every such prime, so its power is never -1.
    if power_of_two(&half, &params) != one {
        return false;
    }
    let mut bases = Drbg::new(&[&candidate.to_be_bytes()]);
    (0..MILLER_RABIN_ROUNDS).all(|_| {
        let base = Uint::from_be_slice(&bases.draw(Uint::<LIMBS>::BYTES));
        let power = FixedMontyForm::new(&base, &params).pow(&half);
        (power == one) | (power == -one)
    })
}

/// Cheaper than any other base, since multiplying by two is an addition.
fn power_of_two<const LIMBS: usize>(exponent: &Uint<LIMBS>, params: &FixedMontyParams<LIMBS>) -> FixedMontyForm<LIMBS> {
    let mut power = FixedMontyForm::one(params);
    for bit in (0..Uint::<LIMBS>::BITS).rev() {
        power = power.square();
        let doubled = power.double();
        power.as_montgomery_mut().ct_assign(doubled.as_montgomery(), exponent.bit(bit));
    }
    power
}

static SIEVE: LazyLock<Vec<Group>> = LazyLock::new(|| {
    let mut composite = vec![false; SIEVE_LIMIT];
    let mut groups: Vec<Group> = Vec::new();
    for number in (3..SIEVE_LIMIT).step_by(2) {
        if composite[number] {
            continue;
        }
        composite.iter_mut().skip(number * number).step_by(2 * number).for_each(|multiple| *multiple = true);
        let prime = Divisor::new(number as Word);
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

impl Group {
    fn has_factor_of(&self, words: &[Word]) -> bool {
        let residue = self.product.residue(words);
        self.primes.iter().any(|prime| prime.divides(residue))
    }
}

/// An odd number with its inverse modulo the word size, which turns division into multiplication.
#[derive(Clone, Copy)]
struct Divisor {
    value: Word,
    inverse: Word,
}

impl Divisor {
    fn new(value: Word) -> Self {
        // Newton's iteration doubles the correct bits, of which an odd number starts with three.
        let inverse = (0..5).fold(value, |x, _| x.wrapping_mul(Word::wrapping_sub(2, value.wrapping_mul(x))));
        Divisor { value, inverse }
    }

    /// A word that has the same factors in common with the divisor as the little-endian number has (Hensel division).
    fn residue(self, words: &[Word]) -> Word {
        words.iter().fold(0, |carry, word| {
            let (rest, borrow) = word.overflowing_sub(carry);
            self.excess(rest) + Word::from(borrow)
        })
    }

    fn divides(self, word: Word) -> bool {
        self.excess(word) == 0
    }

    /// The high word of the smallest multiple of the divisor whose low word is `low`.
    fn excess(self, low: Word) -> Word {
        ((WideWord::from(low.wrapping_mul(self.inverse)) * WideWord::from(self.value)) >> Word::BITS) as Word
    }
}
