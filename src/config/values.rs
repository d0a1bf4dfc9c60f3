//! The configuration's scalar types, each checked as it is read.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;
use std::path::PathBuf;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;

use crate::kube::{Ref, Store, StoreKind};
use crate::pki::{AltName, Fingerprint, Generation, Password};
use crate::survey::Part;

/// Lets a `FromStr` type be read from, and described as, a YAML string.
macro_rules! from_text {
    ($($name:ident),*) => {$(
        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({"type": "string"})
            }
        }
    )*};
}

/// Declares text that must pass a test.
macro_rules! checked_text {
    ($(#[$doc:meta])* $name:ident, $is_valid:expr, $rule:literal) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub struct $name(String);

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let is_valid: fn(&str) -> bool = $is_valid;
                is_valid(text).then(|| Self(text.into())).ok_or_else(|| format!("`{text}` is not {}", $rule))
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        from_text!($name);
    };
}

checked_text! {
    /// A DNS label, such as a namespace.
    Label, is_label, "a name of at most 63 lower-case letters, digits and `-`"
}
checked_text!(Domain, is_subdomain, "a DNS name of lower-case letters, digits, `-` and `.`");
checked_text!(EntryName, is_entry_name, "an entry name: use letters, digits, `-`, `_` and `.`");
checked_text!(AbsolutePath, |path| path.starts_with('/') && path.len() > 1, "an absolute path below `/`");
checked_text!(HttpsUrl, is_https_url, "an https:// URL");
checked_text!(Uri, is_uri, "an absolute URI in ASCII, such as spiffe://example.com/ns/shop/sa/till");
checked_text! {
    /// `[NAMESPACE/]NAME`.
    Reference, is_reference, "a reference of the form [NAMESPACE/]NAME, in lower case"
}
from_text!(KindReference, StoreReference, HostName, SeedFingerprint, Password);

fn is_label(text: &str) -> bool {
    text.len() <= 63 && !text.contains('.') && is_subdomain(text)
}

fn is_subdomain(text: &str) -> bool {
    let is_part = |part: &str| {
        let is_plain = part.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
        is_plain && !part.is_empty() && part.trim_matches('-') == part
    };
    text.len() <= 253 && text.split('.').all(is_part)
}

/// Kubernetes' rule for the keys of Secrets and ConfigMaps, which also makes them safe as file names.
pub fn is_entry_name(text: &str) -> bool {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    is_plain && (1..=253).contains(&text.len()) && text != "." && !text.starts_with("..")
}

fn is_https_url(text: &str) -> bool {
    let rest = text.strip_prefix("https://").unwrap_or_default();
    !rest.is_empty() && !rest.starts_with(['/', ':']) && !rest.contains(char::is_whitespace)
}

/// RFC 5280, section 4.2.1.6. Go and Java refuse the whole certificate for one URI that they cannot parse.
fn is_uri(text: &str) -> bool {
    let Ok(uri) = fluent_uri::Uri::parse(text) else { return false };
    let is_host = |host: &str| host.split('.').all(|label| !label.is_empty() && !label.contains('%'));
    uri.authority().map_or(!uri.path().is_empty(), |authority| is_host(authority.host()))
}

impl Uri {
    pub(crate) fn name(&self) -> AltName {
        AltName::Uri(self.0.clone())
    }
}

fn is_reference(text: &str) -> bool {
    text.split_once('/').map_or(is_subdomain(text), |(namespace, name)| is_label(namespace) && is_subdomain(name))
}

impl Reference {
    pub(crate) fn resolve(&self, default_namespace: &str) -> Ref {
        Ref::parse(self, default_namespace)
    }
}

/// `KIND/[NAMESPACE/]NAME`.
#[derive(Clone, Debug)]
pub struct KindReference {
    pub(crate) kind: String,
    pub(crate) namespace: Option<String>,
    pub(crate) name: String,
}

impl FromStr for KindReference {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (kind, namespace, name) = match text.split('/').collect::<Vec<_>>()[..] {
            [kind, name] => (kind, None, name),
            [kind, namespace, name] => (kind, Some(namespace.into()), name),
            _ => return Err(format!("`{text}` is not a reference of the form KIND/[NAMESPACE/]NAME")),
        };
        Ok(Self { kind: kind.into(), namespace, name: name.into() })
    }
}

impl fmt::Display for KindReference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let namespace = self.namespace.as_ref().map(|namespace| format!("{namespace}/")).unwrap_or_default();
        write!(f, "{}/{namespace}{}", self.kind, self.name)
    }
}

/// `Secret/[NAMESPACE/]NAME` or `ConfigMap/[NAMESPACE/]NAME`.
#[derive(Clone, Debug)]
pub struct StoreReference(StoreKind, Reference);

impl StoreReference {
    pub fn resolve(&self, default_namespace: &str) -> Store {
        Store { kind: self.0, name: self.1.resolve(default_namespace) }
    }
}

impl FromStr for StoreReference {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text.split_once('/').and_then(|(kind, name)| Some((StoreKind::of(kind.parse().ok()?)?, name)));
        let (kind, name) = parts.ok_or_else(|| format!("`{text}` must start with `Secret/` or `ConfigMap/`"))?;
        Ok(Self(kind, name.parse()?))
    }
}

/// A DNS name or an IP address.
#[derive(Clone, Debug)]
pub struct HostName(pub AltName);

impl FromStr for HostName {
    type Err = crate::pki::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        AltName::host(text).map(Self)
    }
}

#[derive(Clone, Copy)]
pub struct SeedFingerprint(pub Fingerprint);

impl FromStr for SeedFingerprint {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // The text is not repeated: people paste the seed itself here by mistake.
        text.parse().map(Self).map_err(|_| "a fingerprint is the 8 hex digits that `certwire seed new` prints".into())
    }
}

/// One or more generations: the first signs, and all are trusted.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "Vec<u16>")]
pub struct Generations(#[schemars(with = "Vec<u16>")] Vec<Generation>);

impl Default for Generations {
    fn default() -> Self {
        Self(vec![Generation(1)])
    }
}

impl TryFrom<Vec<u16>> for Generations {
    type Error = &'static str;

    fn try_from(numbers: Vec<u16>) -> Result<Self, Self::Error> {
        let is_first = |(index, number)| !numbers[..index].contains(number);
        if !(1..=8).contains(&numbers.len()) || numbers.contains(&0) || !numbers.iter().enumerate().all(is_first) {
            return Err("list one to eight different generations from 1 up, such as [2, 1]");
        }
        Ok(Self(numbers.into_iter().map(Generation).collect()))
    }
}

impl Deref for Generations {
    type Target = [Generation];

    fn deref(&self) -> &[Generation] {
        &self.0
    }
}

/// A PEM file, relative to the configuration. The host reads it.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct PemFile {
    pub path: PathBuf,
    #[serde(skip)]
    pub parts: Vec<Part>,
}
