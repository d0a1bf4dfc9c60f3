//! The search for RSA primes among det-keygen's candidates. Without a hint, it is nearly all of certwire's run time.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crypto_bigint::{BoxedUint, RandomMod, U1024, UnsignedWithMontyForm};
use crypto_primes::Flavor;
use crypto_primes::fips::{self, FipsOptions};
use rayon::prelude::*;
use zeroize::Zeroizing;

use super::drbg::Drbg;
use super::small_factors::has_small_factor;

/// For random candidates of 1024 bits or more, five rounds err less than once in 2¹¹² (FIPS 186-5, table B.1).
///
/// There is no Lucas test, because it branches on the bits of the prime, and every render finds the same primes again.
const PRIMALITY_TEST: FipsOptions = FipsOptions::with_mr_iterations(5);

/// Of a candidate, counted from zero.
pub(super) type Position = u64;
pub(super) type SecretNumber = Zeroizing<BoxedUint>;

/// The primes among the candidates, in the order in which they are drawn.
pub(super) struct Primes {
    drbg: Drbg,
    candidate_bytes: usize,
    next_position: Position,
    /// Primes that are not handed out yet, by their position among the candidates. Threads can find more than two.
    found: BTreeMap<Position, SecretNumber>,
}

impl Primes {
    pub(super) fn new(drbg: Drbg, candidate_bytes: usize) -> Self {
        Primes { drbg, candidate_bytes, next_position: 0, found: BTreeMap::new() }
    }

    /// The next prime, after its position among the candidates.
    pub(super) fn next_prime(&mut self) -> (Position, SecretNumber) {
        loop {
            match self.found.pop_first() {
                Some(prime) => return prime,
                None => self.search(),
            }
        }
    }

    /// The candidate at this position, or the next one if that has been drawn already. It is not tested.
    pub(super) fn known_prime(&mut self, position: Position) -> SecretNumber {
        loop {
            let (drawn, candidate) = self.next_candidate();
            if drawn >= position {
                return as_number(&candidate);
            }
        }
    }

    /// Tests candidates on all cores until two are prime. Every candidate that is drawn is also tested, so no prime is
    /// skipped, whichever thread finishes first.
    fn search(&mut self) {
        let count = AtomicUsize::new(0);
        self.found = std::iter::from_fn(|| (count.load(Relaxed) < 2).then(|| self.next_candidate()))
            .par_bridge()
            .filter_map(|(position, candidate)| Some((position, as_prime(&candidate)?)))
            .inspect(|_| _ = count.fetch_add(1, Relaxed))
            .collect();
    }

    /// det-keygen sets the two highest and the three lowest bits of each draw.
    fn next_candidate(&mut self) -> (Position, Zeroizing<Vec<u8>>) {
        let mut candidate = self.drbg.draw(self.candidate_bytes);
        if let [first, .., last] = &mut candidate[..] {
            *first |= 0b1100_0000;
            *last |= 0b0000_0111;
        }
        let position = self.next_position;
        self.next_position += 1;
        (position, candidate)
    }
}

fn as_number(big_endian: &[u8]) -> SecretNumber {
    Zeroizing::new(BoxedUint::from_be_slice_truncated(big_endian, big_endian.len() as u32 * 8))
}

/// The candidate as a number, if it is prime.
fn as_prime(candidate: &[u8]) -> Option<SecretNumber> {
    let number = as_number(candidate);
    let is_prime = match candidate.len() {
        _ if has_small_factor(&number) => false,
        // Nearly all keys have primes of this size, and the library is quicker when it knows a size beforehand.
        U1024::BYTES => passes_the_test(candidate, &*Zeroizing::new(U1024::from_be_slice(candidate))),
        _ => passes_the_test(candidate, &*number),
    };
    is_prime.then_some(number)
}

fn passes_the_test(candidate: &[u8], number: &(impl UnsignedWithMontyForm + RandomMod)) -> bool {
    // The bases come from a generator of their own, so that testing does not shift the candidates.
    fips::is_prime(&mut Drbg::new(&[candidate]), Flavor::Any, number, PRIMALITY_TEST)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every Mersenne number with a prime exponent passes Miller-Rabin to base two, and these have no small factor.
    #[test]
    fn pseudoprimes_to_base_two_are_refused() {
        for (exponent, is_prime) in [(103, false), (107, true), (109, false), (127, true)] {
            assert_eq!(as_prime(&((1u128 << exponent) - 1).to_be_bytes()).is_some(), is_prime);
        }
    }

    #[test]
    fn all_cores_find_what_one_finds_in_order() {
        let [mut parallel, mut serial] = [(); 2].map(|()| Primes::new(Drbg::new(&[b"seed"]), 16));
        let candidates = std::iter::repeat_with(|| serial.next_candidate());
        for expected in candidates.filter_map(|(position, bytes)| Some((position, as_prime(&bytes)?))).take(9) {
            assert_eq!(parallel.next_prime(), expected);
        }
    }
}
