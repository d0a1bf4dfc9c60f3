//! Constant-time modular powers for the primality test, about twice as fast as crypto-bigint's general ones.
//!
//! A number is `L` digits that leave the top bits of each word free. So a whole column of products sums in a `u128`
//! with no carry to handle, and a result can stay below twice the modulus with no final subtraction.

use std::array;

use crypto_bigint::{BoxedUint, CtAssign, CtEq, Limb, NonZero};

type Digits<const L: usize> = [u64; L];

/// The bits in a digit. A column sums up to `3 * digits` products, which must fit 128 bits.
const fn digit_bits(digits: usize) -> usize {
    if digits <= 21 { 61 } else { 60 }
}

/// The digits for a modulus of so many bits, with three to spare.
pub(super) const fn digits_for(bits: usize) -> usize {
    let digits = (bits + 3).div_ceil(61);
    (bits + 3).div_ceil(digit_bits(digits))
}

/// The inverse of an odd number modulo 2⁶⁴.
pub(super) fn word_inverse(odd: u64) -> u64 {
    // Newton's iteration doubles the correct bits, of which an odd number starts with three.
    (0..5).fold(odd, |x, _| x.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(x))))
}

/// An odd modulus `n`, and the powers with the exponent `(n - 1) / 2`.
pub(super) struct Modulus<const L: usize> {
    digits: Digits<L>,
    minus_inverse: u64,
    /// In Montgomery form.
    one: Digits<L>,
    /// Its bits, highest first.
    exponent: Vec<u8>,
}

impl<const L: usize> Modulus<L> {
    const BITS: usize = digit_bits(L);
    const MASK: u64 = (1 << Self::BITS) - 1;

    pub(super) fn new(modulus: &NonZero<BoxedUint>, bits: u32) -> Self {
        const { assert!(3 * L <= 1 << (128 - 2 * Self::BITS)) };
        let width = (L * Self::BITS) as u32;
        let radix = BoxedUint::one_with_precision(width + Limb::BITS) << width;
        let digits = Self::split(&modulus.to_le_bytes());
        Modulus {
            digits,
            minus_inverse: word_inverse(digits[0]).wrapping_neg(),
            one: Self::split(&radix.rem(modulus).to_le_bytes()),
            exponent: (1..bits as usize)
                .rev()
                .map(|bit| (digits[bit / Self::BITS] >> (bit % Self::BITS)) as u8 & 1)
                .collect(),
        }
    }

    /// Whether the power of two is ±1. It is the cheapest base, since squaring doubles for free.
    pub(super) fn passes_base_two(&self) -> bool {
        self.is_plus_or_minus_one(&self.exponent.iter().fold(self.one, |power, bit| self.square(&power, *bit)))
    }

    /// Whether the power is ±1 for the base whose Montgomery form is `base`: little-endian, below twice the modulus.
    pub(super) fn passes(&self, base: &[u8]) -> bool {
        let base = Self::split(base);
        let mut powers = [self.one; 16];
        for index in 1..powers.len() {
            powers[index] = self.multiply(&powers[index - 1], &base);
        }
        let power = self.exponent.chunks(4).fold(self.one, |power, window| {
            let wanted = window.iter().fold(0, |number, bit| number << 1 | bit);
            let mut factor = self.one;
            for (index, entry) in (0u8..).zip(&powers) {
                factor.ct_assign(entry, index.ct_eq(&wanted));
            }
            self.multiply(&window.iter().fold(power, |power, _| self.square(&power, 0)), &factor)
        });
        self.is_plus_or_minus_one(&power)
    }

    fn is_plus_or_minus_one(&self, number: &Digits<L>) -> bool {
        let (one, mut minus_one) = (Self::split(&[1]), self.digits);
        minus_one[0] -= 1;
        let plain = self.multiply(number, &one);
        (plain.ct_eq(&one) | plain.ct_eq(&minus_one)).to_bool()
    }

    fn split(little_endian: &[u8]) -> Digits<L> {
        array::from_fn(|index| {
            let start = index * Self::BITS;
            let window = array::from_fn(|byte| little_endian.get(start / 8 + byte).copied().unwrap_or(0));
            (u128::from_le_bytes(window) >> (start % 8)) as u64 & Self::MASK
        })
    }

    #[inline(never)]
    fn multiply(&self, a: &Digits<L>, b: &Digits<L>) -> Digits<L> {
        self.reduce(
            #[inline(always)]
            |low, end| cross(&a[low..end], &b[low..end]),
        )
    }

    /// Also doubles, if `bit` is one.
    #[inline(never)]
    fn square(&self, a: &Digits<L>, bit: u8) -> Digits<L> {
        let (mut once, mut twice) = ([0; L], [0; L]);
        for index in 0..L {
            (once[index], twice[index]) = (a[index] << bit, a[index] << (bit + 1));
        }
        self.reduce(
            #[inline(always)]
            |low, end| {
                let pairs = (end - low) / 2;
                let middle = low + pairs..end - pairs;
                cross(&twice[low..middle.start], &a[middle.end..end]) + cross(&once[middle.clone()], &a[middle])
            },
        )
    }

    /// Montgomery reduction, column by column. `column(low, end)` sums the products of the digits in that range.
    #[inline(always)]
    fn reduce(&self, column: impl Fn(usize, usize) -> u128) -> Digits<L> {
        let (mut quotient, mut result, mut sum) = ([0; L], [0; L], 0);
        unrolled::<L>(
            #[inline(always)]
            |index| {
                sum += column(0, index + 1) + cross(&quotient[..index], &self.digits[1..index + 1]);
                quotient[index] = (sum as u64).wrapping_mul(self.minus_inverse) & Self::MASK;
                sum = (sum + u128::from(quotient[index]) * u128::from(self.digits[0])) >> Self::BITS;
            },
        );
        unrolled::<L>(
            #[inline(always)]
            |index| {
                sum += column(index + 1, L) + cross(&quotient[index + 1..], &self.digits[index + 1..]);
                result[index] = sum as u64 & Self::MASK;
                sum >>= Self::BITS;
            },
        );
        result
    }
}

/// First of `a` times last of `b`, plus second times last but one, and so on. The plain loop keeps debug builds usable.
#[inline(always)]
fn cross(a: &[u64], b: &[u64]) -> u128 {
    let (mut sum, mut index, length) = (0, 0, a.len());
    while index < length {
        sum += a[index] as u128 * b[length - 1 - index] as u128;
        index += 1;
    }
    sum
}

/// Visits `0..L`. Spelled out for RSA-2048, so that each column has a constant length: a quarter faster.
#[inline(always)]
fn unrolled<const L: usize>(mut visit: impl FnMut(usize)) {
    macro_rules! each {
        ($($index:literal)*) => {{ $(visit($index);)* }};
    }
    match L {
        17 => each!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16),
        _ => (0..L).for_each(visit),
    }
}

#[cfg(test)]
mod tests {
    use crypto_bigint::ConcatenatingMul;
    use crypto_bigint::modular::{BoxedMontyForm, BoxedMontyParams};

    use super::*;

    fn agrees_with_crypto_bigint<const L: usize>(bits: u32) {
        let mut rng = fastrand::Rng::with_seed(bits.into());
        for round in 0..8 {
            // All ones give the largest sums.
            let mut draw = || Vec::from_iter((0..bits / 8).map(|_| if round == 0 { 0xff } else { rng.u8(..) | 0x81 }));
            let [n, a, b] = [draw(), draw(), draw()].map(|bytes| BoxedUint::from_le_slice(&bytes, bits).unwrap());
            let modulus = Modulus::<L>::new(&n.to_nz().unwrap(), bits);
            let params = BoxedMontyParams::new(n.to_odd().unwrap());
            let residue = |number: &BoxedUint| BoxedMontyForm::new(number.rem(&n.to_nz().unwrap()), &params);
            let value = |digits: Digits<L>| {
                let radix = residue(&(1u64 << Modulus::<L>::BITS).into());
                digits.iter().rev().fold(residue(&0u64.into()), |sum, digit| sum * &radix + residue(&(*digit).into()))
            };
            let [x, y] = [&a, &b].map(|number| Modulus::<L>::split(&number.to_le_bytes()));
            assert_eq!(value(modulus.multiply(&x, &y)) * value(modulus.one), residue(&a.concatenating_mul(&b)));
            assert_eq!(value(modulus.square(&x, 0)) * value(modulus.one), residue(&a).square());
            assert_eq!(value(modulus.square(&x, 1)) * value(modulus.one), residue(&a).square().double());
        }
    }

    #[test]
    fn products_are_right_at_every_size() {
        agrees_with_crypto_bigint::<{ digits_for(1024) }>(1024);
        agrees_with_crypto_bigint::<{ digits_for(1536) }>(1536);
        agrees_with_crypto_bigint::<{ digits_for(2048) }>(2048);
        agrees_with_crypto_bigint::<{ digits_for(4096) }>(4096);
    }
}
