//! What a plain scalar means in YAML 1.1, as Go's go-yaml v2 reads it.

use serde_json::{Number, Value};

pub fn is_null(plain: &str) -> bool {
    matches!(plain, "" | "~" | "null" | "Null" | "NULL")
}

pub fn bool(plain: &str) -> Option<bool> {
    match plain {
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Some(true),
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Some(false),
        _ => None,
    }
}

/// As Go's `strconv.ParseInt` with base 0, so `0400` is octal. go-yaml reads no base-60 numbers such as `1:30`.
pub fn int(plain: &str) -> Option<i128> {
    let number = without_separators(plain)?;
    let unsigned = number.strip_prefix(['+', '-']).unwrap_or(&number);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    let magnitude = i128::from(u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?);
    Some(if number.starts_with('-') { -magnitude } else { magnitude })
}

/// Infinities and NaN stay strings, since JSON has neither.
pub fn to_json(plain: &str) -> Value {
    let number = || int(plain).and_then(Number::from_i128).or_else(|| float(plain)).map(Value::Number);
    bool(plain).map(Value::Bool).or_else(number).unwrap_or_else(|| plain.into())
}

fn float(plain: &str) -> Option<Number> {
    let float: f64 = without_separators(plain)?.parse().ok()?;
    // Go writes a whole float to JSON as an integer.
    let is_whole = float.fract() == 0.0 && float.abs() < i64::MAX as f64;
    if is_whole { Some((float as i64).into()) } else { Number::from_f64(float) }
}

fn without_separators(plain: &str) -> Option<String> {
    matches!(plain.bytes().next()?, b'0'..=b'9' | b'+' | b'-' | b'.').then(|| plain.replace('_', ""))
}
