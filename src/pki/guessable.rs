//! Detects seeds that a person made up. They are unsafe, because anyone with a CA certificate can test guesses.

use std::collections::BTreeSet;

/// Letters per thousand in English, from a to z.
const LETTER_FREQUENCY: [u8; 26] =
    [81, 15, 28, 42, 126, 22, 20, 60, 69, 2, 8, 40, 24, 67, 75, 19, 1, 60, 63, 90, 28, 10, 24, 2, 20, 1];
/// How often, in a passphrase, each class is followed by each: lower case, upper case, the other 12 characters.
const CLASS_FREQUENCY: [[f64; 3]; 3] = [[0.78, 0.14, 0.08], [0.8, 0.15, 0.05], [0.3, 0.3, 0.4]];
/// Random base64 reaches these odds less than once in so many draws, by Markov's inequality.
const PASSPHRASE_ODDS: f64 = 1e6;
/// 32 random bytes have about 30 distinct values, and fewer than this with a chance below 10⁻¹⁴.
const DISTINCT_BYTES: usize = 16;

/// Whether valid base64 is far more likely to be words than random.
pub(super) fn reads_as_words(base64: &str) -> bool {
    let mut odds = 1.0;
    let mut previous = 2;
    for byte in base64.trim_end_matches('=').bytes() {
        let letter = |first: u8| f64::from(LETTER_FREQUENCY[usize::from(byte - first)]) / 1000.0;
        let (class, share) = match byte {
            b'a'..=b'z' => (0, letter(b'a')),
            b'A'..=b'Z' => (1, letter(b'A')),
            _ => (2, 1.0 / 12.0),
        };
        odds *= CLASS_FREQUENCY[previous][class] * share * 64.0;
        previous = class;
    }
    let has_both_cases = base64.contains(char::is_lowercase) && base64.contains(char::is_uppercase);
    !has_both_cases || odds > PASSPHRASE_ODDS
}

pub(super) fn is_text(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_ok_and(|text| text.chars().all(|c| c.is_whitespace() || !c.is_control()))
}

/// Whether the bytes repeat or count.
pub(super) fn is_pattern(bytes: &[u8]) -> bool {
    let steps = bytes.windows(2).map(|pair| pair[1].wrapping_sub(pair[0]));
    BTreeSet::from_iter(bytes).len().min(BTreeSet::from_iter(steps).len()) < DISTINCT_BYTES
}
