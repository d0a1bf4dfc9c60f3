//! Subject alternative names, and which hosts they cover.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use der::asn1::{Any, Ia5String, ObjectIdentifier};
use der::{Tag, Tagged};
use x509_cert::ext::pkix::name::{GeneralName, OtherName};

use super::error::Error;

/// The limits of RFC 1035, section 2.3.4, for a name written as text.
const MAX_HOST: usize = 253;
const MAX_LABEL: usize = 63;

/// An object identifier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Oid(pub(super) ObjectIdentifier);

impl FromStr for Oid {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        ObjectIdentifier::new(text).map(Oid).map_err(|_| {
            Error::new(format!("{text:?} is not an object identifier; write it like 1.3.6.1.4.1.311.20.2.3"))
        })
    }
}

impl fmt::Display for Oid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum AltName {
    Dns(String),
    Ip(IpAddr),
    Uri(String),
    Email(String),
    Other { oid: Oid, utf8: String },
}

impl AltName {
    /// A strictly valid DNS name, wildcard or IP address, for what users type. DNS names are put in lower case.
    pub fn host(text: &str) -> Result<AltName, Error> {
        if let Ok(address) = text.parse::<IpAddr>() {
            return Ok(AltName::Ip(address.to_canonical()));
        }
        let labels = || text.strip_prefix("*.").unwrap_or(text).split('.');
        let fault = if !text.is_ascii() {
            "write an international name in its xn-- form"
        } else if text.contains([':', '/']) {
            "leave out the scheme, port and path"
        } else if text.len() > MAX_HOST || labels().any(|label| label.len() > MAX_LABEL) {
            "a name has at most 253 characters, and 63 between two dots"
        } else if labels().any(str::is_empty) {
            "it is empty, or has a dot too many"
        } else if labels().any(|label| !is_label(label) || label.contains('_') || label.ends_with('-')) {
            "use letters, digits, dots and inner hyphens, and `*.` only at the start"
        } else if labels().next_back().is_some_and(|last| last.bytes().all(|byte| byte.is_ascii_digit())) {
            "an IPv4 address is four numbers up to 255, without leading zeros"
        } else {
            return Ok(AltName::Dns(text.to_ascii_lowercase()));
        };
        Err(Error::new(format!("{text:?} is not a DNS name or an IP address: {fault}")))
    }

    /// As Go's `VerifyHostname` decides it.
    pub fn covers(&self, host: &str) -> bool {
        let unbracketed = host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(host);
        match (self, unbracketed.parse::<IpAddr>()) {
            (AltName::Ip(own), Ok(address)) => own.to_canonical() == address.to_canonical(),
            (AltName::Dns(pattern), Err(_)) => pattern_covers(pattern, host),
            _ => false,
        }
    }

    pub(super) fn encode(&self) -> Result<GeneralName, Error> {
        Ok(match self {
            AltName::Dns(name) => GeneralName::DnsName(ascii(name)?),
            AltName::Ip(address) => GeneralName::from(*address),
            AltName::Uri(uri) => GeneralName::UniformResourceIdentifier(ascii(uri)?),
            AltName::Email(address) => GeneralName::Rfc822Name(ascii(address)?),
            AltName::Other { oid, utf8 } => {
                GeneralName::OtherName(OtherName { type_id: oid.0, value: Any::new(Tag::Utf8String, utf8.as_bytes())? })
            }
        })
    }

    /// `None` for a kind of name that certwire does not know.
    pub(super) fn decode(name: GeneralName) -> Option<AltName> {
        match name {
            GeneralName::DnsName(name) => Some(AltName::Dns(name.to_string())),
            GeneralName::IpAddress(octets) => ip_address(octets.as_bytes()).map(AltName::Ip),
            GeneralName::UniformResourceIdentifier(uri) => Some(AltName::Uri(uri.to_string())),
            GeneralName::Rfc822Name(address) => Some(AltName::Email(address.to_string())),
            GeneralName::OtherName(other) if other.value.tag() == Tag::Utf8String => {
                Some(AltName::Other { oid: Oid(other.type_id), utf8: other.value.decode_as().ok()? })
            }
            _ => None,
        }
    }
}

impl fmt::Display for AltName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            AltName::Dns(text) | AltName::Uri(text) | AltName::Email(text) => text.fmt(f),
            AltName::Ip(address) => address.fmt(f),
            AltName::Other { oid, utf8 } => write!(f, "{oid}={utf8}"),
        }
    }
}

pub(super) fn ascii(text: &str) -> Result<Ia5String, Error> {
    Ia5String::new(text).map_err(|_| {
        Error::new(format!("{text:?} cannot stand in a certificate, since it is not ASCII; use its xn-- or %XX form"))
    })
}

pub(super) fn ip_address(octets: &[u8]) -> Option<IpAddr> {
    <[u8; 4]>::try_from(octets).map(IpAddr::from).or(<[u8; 16]>::try_from(octets).map(IpAddr::from)).ok()
}

/// A label as Go's `validHostname` accepts it, underscores included.
fn is_label(label: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_';
    !label.is_empty() && !label.starts_with('-') && label.bytes().all(is_allowed)
}

fn pattern_covers(pattern: &str, host: &str) -> bool {
    let relative = host.strip_suffix('.').unwrap_or(host);
    let wildcard = pattern.strip_prefix("*.");
    if ![relative, wildcard.unwrap_or(pattern)].iter().all(|name| name.split('.').all(is_label)) {
        return !relative.is_empty() && pattern.eq_ignore_ascii_case(host);
    }
    match wildcard {
        Some(domain) => relative.split_once('.').is_some_and(|(_, parent)| parent.eq_ignore_ascii_case(domain)),
        None => pattern.eq_ignore_ascii_case(relative),
    }
}
