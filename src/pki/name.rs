//! Distinguished names.

use std::fmt;
use std::str::FromStr;

use der::asn1::{Any, AnyRef, ObjectIdentifier, PrintableStringRef};
use der::oid::db::{rfc3280, rfc4519};
use der::{Encode, Tag, Tagged};
use x509_cert::attr::AttributeTypeAndValue;
use x509_cert::ext::pkix::name::DirectoryString;
use x509_cert::name::{RdnSequence, RelativeDistinguishedName};

use super::error::Error;

/// `ub-common-name` in RFC 5280, appendix A.1.
const MAX_COMMON_NAME: usize = 64;
const OWN_CA_PREFIX: &str = "certwire CA for ";

/// In the order in which cert-manager writes them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Attribute {
    Country,
    Province,
    Locality,
    StreetAddress,
    PostalCode,
    Organization,
    OrganizationalUnit,
    CommonName,
    SerialNumber,
}

impl Attribute {
    fn oid(self) -> ObjectIdentifier {
        match self {
            Self::Country => rfc4519::C,
            Self::Province => rfc4519::ST,
            Self::Locality => rfc4519::L,
            Self::StreetAddress => rfc4519::STREET,
            Self::PostalCode => rfc4519::POSTAL_CODE,
            Self::Organization => rfc4519::O,
            Self::OrganizationalUnit => rfc4519::OU,
            Self::CommonName => rfc4519::CN,
            Self::SerialNumber => rfc4519::SERIAL_NUMBER,
        }
    }
}

/// A distinguished name. It keeps its bytes, because verifiers match an issuer to a subject by those.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(Vec<u8>);

impl Name {
    /// One relative name for each part, in the order given. Empty values are left out.
    pub fn new(parts: &[(Attribute, &str)]) -> Result<Name, Error> {
        Self::of_groups(parts.chunks(1))
    }

    /// Like Go's `pkix.Name`, puts consecutive values of one attribute into one relative name. That matters to programs
    /// that compare the whole name with an allow list.
    pub fn grouped(parts: &[(Attribute, &str)]) -> Result<Name, Error> {
        Self::of_groups(parts.chunk_by(|one, other| one.0 == other.0))
    }

    fn of_groups<'p>(groups: impl Iterator<Item = &'p [(Attribute, &'p str)]>) -> Result<Name, Error> {
        let mut name = Name::default();
        for group in groups {
            let mut attributes = Vec::new();
            for &(attribute, value) in group.iter().filter(|(_, value)| !value.is_empty()) {
                if attribute == Attribute::CommonName && value.len() > MAX_COMMON_NAME {
                    let message = format!("the common name {value:?} is over {MAX_COMMON_NAME} bytes; shorten it");
                    return Err(Error::new(message));
                }
                attributes
                    .extend(Some(text_attribute(attribute.oid(), value)?).filter(|new| !attributes.contains(new)));
            }
            if !attributes.is_empty() {
                name.push(attributes)?;
            }
        }
        Ok(name)
    }

    /// A common name alone, cut to 64 bytes.
    pub fn common(name: &str) -> Name {
        let cut = (0..=MAX_COMMON_NAME).rev().find_map(|end| name.get(..end)).unwrap_or_default();
        Name::new(&[(Attribute::CommonName, cut)]).unwrap_or_default()
    }

    /// For a CA that certwire names. This is a stored format: bundles in running clusters depend on it.
    pub fn of_own_ca(what: &str) -> Name {
        Name::common(&format!("{OWN_CA_PREFIX}{what}"))
    }

    pub fn is_of_own_ca(&self) -> bool {
        self.common_name().is_some_and(|name| name.starts_with(OWN_CA_PREFIX))
    }

    /// If there are several, Go takes the last, and so does this.
    pub fn common_name(&self) -> Option<String> {
        let attribute = self.attributes().into_iter().rfind(|attribute| attribute.oid == rfc4519::CN)?;
        Some(match DirectoryString::try_from(&attribute.value) {
            Ok(text) => text.value().into_owned(),
            Err(_) => String::from_utf8_lossy(attribute.value.value()).into_owned(),
        })
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has_at_most_a_common_name(&self) -> bool {
        self.is_empty() || matches!(&self.attributes()[..], [only] if only.oid == rfc4519::CN)
    }

    pub(super) fn from_sequence(sequence: AnyRef) -> der::Result<Name> {
        sequence.tag().assert_eq(Tag::Sequence)?;
        Ok(Name(sequence.value().to_vec()))
    }

    pub(super) fn sequence(&self) -> der::Result<AnyRef<'_>> {
        AnyRef::new(Tag::Sequence, &self.0)
    }

    /// The DER without the outer tag and length.
    pub(super) fn contents(&self) -> &[u8] {
        &self.0
    }

    fn push(&mut self, attributes: Vec<AttributeTypeAndValue>) -> der::Result<()> {
        self.0.extend(RelativeDistinguishedName::try_from(attributes)?.to_der()?);
        Ok(())
    }

    fn decoded(&self) -> der::Result<RdnSequence> {
        self.sequence()?.decode_as()
    }

    fn attributes(&self) -> Vec<AttributeTypeAndValue> {
        self.decoded().unwrap_or_default().iter().flat_map(RelativeDistinguishedName::iter).cloned().collect()
    }
}

/// Takes the narrowest string type that fits, as Go does, but IA5String where RFC 5280 asks for it.
fn text_attribute(oid: ObjectIdentifier, text: &str) -> der::Result<AttributeTypeAndValue> {
    let tag = match oid {
        rfc4519::DC | rfc3280::EMAIL_ADDRESS if text.is_ascii() => Tag::Ia5String,
        _ if PrintableStringRef::new(text).is_ok() => Tag::PrintableString,
        _ => Tag::Utf8String,
    };
    Ok(AttributeTypeAndValue { oid, value: Any::new(tag, text.as_bytes())? })
}

impl FromStr for Name {
    type Err = Error;

    /// RFC 4514, and like cert-manager it allows blanks around the separators.
    fn from_str(text: &str) -> Result<Name, Error> {
        let mut name = Name::default();
        if text.trim().is_empty() {
            return Ok(name);
        }
        for relative in split_unescaped(text, &[',', ';']).into_iter().rev() {
            let attributes = split_unescaped(relative, &['+']).into_iter().map(parse_attribute).collect::<Option<_>>();
            attributes.and_then(|attributes| name.push(attributes).ok()).ok_or_else(|| {
                Error::new(format!(
                    "{relative:?} is not a valid part of an RFC 4514 name; write it like `CN=web,O=Example\\, Inc.`"
                ))
            })?;
        }
        Ok(name)
    }
}

fn split_unescaped<'a>(text: &'a str, separators: &[char]) -> Vec<&'a str> {
    let mut escaped = false;
    let is_separator = |c: char| {
        let is_literal = escaped;
        escaped = !escaped && c == '\\';
        !is_literal && separators.contains(&c)
    };
    text.split(is_separator).collect()
}

fn parse_attribute(text: &str) -> Option<AttributeTypeAndValue> {
    let (kind, padded) = text.split_once('=')?;
    let padded = padded.trim_start_matches(' ');
    let trimmed = padded.trim_end_matches(' ');
    let ends_in_escape = trimmed.bytes().rev().take_while(|byte| *byte == b'\\').count() % 2 == 1;
    let value = padded.get(..trimmed.len() + usize::from(ends_in_escape))?;
    let attribute: AttributeTypeAndValue = format!("{}={value}", kind.trim()).parse().ok()?;
    if value.starts_with('#') {
        return Some(attribute);
    }
    text_attribute(attribute.oid, str::from_utf8(attribute.value.value()).ok()?).ok()
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.decoded() {
            Ok(sequence) => sequence.fmt(f),
            Err(_) => write!(f, "#{}", hex::encode(&self.0)),
        }
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Name({self})")
    }
}
