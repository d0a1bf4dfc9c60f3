//! Lifetimes and validity dates. The dates follow from the clock alone, so renewal needs no stored state.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use der::asn1::{Any, AnyRef};
use der::{Tag, Tagged};
use jiff::civil::DateTime;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::error::Error;
use super::hash;
use super::identity::Install;

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;
const YEAR: i64 = 365 * DAY;
const UNITS: [(char, i64); 5] = [('y', YEAR), ('d', DAY), ('h', HOUR), ('m', 60), ('s', 1)];
/// A new certificate is at least this old, so that a slow clock accepts it.
const CLOCK_SKEW: i64 = HOUR;

/// Reads `10y`, `90d`, `2160h` or `1h30m0s`. A year is 365 days.
pub fn parse_duration(text: &str) -> Result<SignedDuration, Error> {
    let add_term = |sum: i64, term: &str| {
        let (count, unit) = UNITS.iter().find_map(|(suffix, unit)| Some((term.strip_suffix(*suffix)?, unit)))?;
        sum.checked_add(count.parse::<i64>().ok()?.checked_mul(*unit)?)
    };
    let seconds = text.split_inclusive(|c: char| !c.is_ascii_digit()).try_fold(0, add_term);
    seconds.filter(|_| !text.is_empty()).map(SignedDuration::from_secs).ok_or_else(|| {
        Error::new(format!("{text:?} is not a duration; write a whole number and a unit, like 10y, 90d or 2160h"))
    })
}

/// How long a leaf lasts: from 30 days to 100 years.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Lifetime {
    seconds: i64,
}

impl Lifetime {
    pub fn duration(self) -> SignedDuration {
        SignedDuration::from_secs(self.seconds)
    }
}

impl Default for Lifetime {
    fn default() -> Self {
        Lifetime { seconds: 10 * YEAR }
    }
}

impl FromStr for Lifetime {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let seconds = parse_duration(text)?.as_secs();
        if (30 * DAY..=100 * YEAR).contains(&seconds) {
            Ok(Lifetime { seconds })
        } else {
            Err(Error::new(format!("the lifetime {text} is out of range; choose one from 30d to 100y")))
        }
    }
}

impl fmt::Display for Lifetime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (suffix, unit) = UNITS.into_iter().find(|(_, unit)| self.seconds % unit == 0).unwrap_or(('s', 1));
        write!(f, "{}{suffix}", self.seconds / unit)
    }
}

impl TryFrom<String> for Lifetime {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl From<Lifetime> for String {
    fn from(lifetime: Lifetime) -> String {
        lifetime.to_string()
    }
}

impl schemars::JsonSchema for Lifetime {
    fn schema_name() -> Cow<'static, str> {
        "Lifetime".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({
            "description": "From 30d to 100y, such as 10y, 90d or 2160h.",
            "type": "string",
            "pattern": "^([0-9]+[ydhms])+$",
        })
    }
}

/// Both ends are included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Validity {
    pub not_before: Timestamp,
    pub not_after: Timestamp,
}

impl Validity {
    /// From the start of 2020 to the start of 2120, so that a CA depends on no clock.
    pub fn authority() -> Validity {
        Validity { not_before: timestamp(1_577_836_800), not_after: timestamp(4_733_510_400) }
    }

    /// A leaf's dates. They change once in half a lifetime, at moments that differ between installs.
    pub fn window(install: &Install, lifetime: Lifetime, now: Timestamp) -> Validity {
        let length = lifetime.seconds / 2;
        let offset =
            (u64::from_be_bytes(hash::short("window", &install.parts())) % length.unsigned_abs()).cast_signed();
        let latest = now.as_second() - CLOCK_SKEW;
        let start = latest - (latest - offset).rem_euclid(length);
        Validity { not_before: timestamp(start), not_after: timestamp(start + lifetime.seconds) }
    }

    /// Ends no later than `outer`.
    pub fn within(self, outer: Validity) -> Validity {
        Validity { not_after: self.not_after.min(outer.not_after), ..self }
    }

    pub fn contains(self, now: Timestamp) -> bool {
        (self.not_before..=self.not_after).contains(&now)
    }

    pub fn has_quarter_left(self, now: Timestamp) -> bool {
        self.not_after.duration_since(now) * 4 >= self.not_after.duration_since(self.not_before)
    }
}

/// Clamps to jiff's range, which ends just before the date for "never expires" (RFC 5280, section 4.1.2.5).
fn timestamp(second: i64) -> Timestamp {
    Timestamp::constant(second.clamp(Timestamp::MIN.as_second(), Timestamp::MAX.as_second()), 0)
}

/// RFC 5280, section 4.1.2.5. The `der` crate's own types refuse the years before 1970, which Go writes and reads.
pub(super) fn encode_time(time: Timestamp) -> Result<Any, Error> {
    let civil = Offset::UTC.to_datetime(time);
    let digits = civil.strftime("%Y%m%d%H%M%SZ").to_string();
    match civil.year() {
        ..0 => Err(Error::new(format!("a certificate cannot hold the date {time}"))),
        1950..2050 => Ok(Any::new(Tag::UtcTime, &digits.as_bytes()[2..])?),
        _ => Ok(Any::new(Tag::GeneralizedTime, digits.as_bytes())?),
    }
}

pub(super) fn decode_time(time: AnyRef) -> Option<Timestamp> {
    let text = str::from_utf8(time.value()).ok()?;
    let century = match time.tag() {
        Tag::UtcTime if text < "50" => "20",
        Tag::UtcTime => "19",
        Tag::GeneralizedTime => "",
        _ => return None,
    };
    // Like Go, allow a time without seconds, and an offset in place of the Z.
    let (digits, zone) = text.split_at(text.find(['Z', '+', '-'])?);
    let text = format!("{:0<14}{}", century.to_owned() + digits, zone.replace('Z', "+0000"));
    let parsed = jiff::fmt::strtime::parse("%Y%m%d%H%M%S%z", text).ok()?;
    let local = parsed.to_datetime().ok()?.duration_since(DateTime::constant(1970, 1, 1, 0, 0, 0, 0));
    Some(timestamp(local.as_secs() - i64::from(parsed.offset()?.seconds())))
}
