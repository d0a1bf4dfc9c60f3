//! Reading a certificate.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use der::asn1::{AnyRef, BitStringRef};
use der::{Decode, Encode, Reader, Sequence, SliceReader, Tag, Tagged};
use pkcs8::spki::AlgorithmIdentifierRef;
use x509_cert::ext::Extension;

use super::error::Error;
use super::extensions::{self, ExtensionDetails};
use super::mark::Mark;
use super::name::Name;
use super::profile::{Profile, Usage};
use super::public_key::PublicKey;
use super::signature::{SignatureAlgorithm, WEAK_SIGNATURE_OIDS};
use super::validity::{Validity, decode_time};

/// RFC 5280's `Certificate`. x509-cert's type would re-encode names and times, whose bytes must be kept.
#[derive(Sequence)]
pub(super) struct RawCertificate<'a> {
    pub body: AnyRef<'a>,
    pub algorithm: AlgorithmIdentifierRef<'a>,
    pub signature: BitStringRef<'a>,
}

/// RFC 5280's `TBSCertificate`.
#[derive(Sequence)]
pub(super) struct TbsCertificate<'a> {
    #[asn1(context_specific = "0", default = "Default::default")]
    pub version: u8,
    pub serial: AnyRef<'a>,
    pub algorithm: AlgorithmIdentifierRef<'a>,
    pub issuer: AnyRef<'a>,
    pub validity: RawValidity<'a>,
    pub subject: AnyRef<'a>,
    pub public_key: AnyRef<'a>,
    #[asn1(context_specific = "1", tag_mode = "IMPLICIT", optional = "true")]
    pub issuer_unique_id: Option<BitStringRef<'a>>,
    #[asn1(context_specific = "2", tag_mode = "IMPLICIT", optional = "true")]
    pub subject_unique_id: Option<BitStringRef<'a>>,
    #[asn1(context_specific = "3", optional = "true")]
    pub extensions: Option<Vec<Extension>>,
}

#[derive(Sequence)]
pub(super) struct RawValidity<'a> {
    pub not_before: AnyRef<'a>,
    pub not_after: AnyRef<'a>,
}

/// X.509 counts its versions from zero.
pub(super) const VERSION_3: u8 = 2;

/// What follows the version and the serial in an encoded [`TbsCertificate`].
pub(super) fn after_serial(body: &[u8]) -> der::Result<&[u8]> {
    let mut reader = SliceReader::new(AnyRef::from_der(body)?.value())?;
    while AnyRef::decode(&mut reader)?.tag() != Tag::Integer {}
    reader.read_slice(reader.remaining_len())
}

/// Cheap to clone, and compared by its DER.
#[derive(Clone)]
pub struct Certificate(Arc<ParsedCertificate>);

struct ParsedCertificate {
    der: Vec<u8>,
    body: Vec<u8>,
    scheme: Option<SignatureAlgorithm>,
    has_weak_signature: bool,
    signature: Vec<u8>,
    version: u8,
    serial_length: usize,
    issuer: Name,
    validity: Validity,
    public_key: PublicKey,
    profile: Profile,
    details: ExtensionDetails,
    mark: Option<Mark>,
}

impl ParsedCertificate {
    fn new(der: &[u8]) -> der::Result<Self> {
        let signed = RawCertificate::from_der(der)?;
        let encoded_body = signed.body.to_der()?;
        let body: TbsCertificate = signed.body.decode_as()?;
        body.serial.tag().assert_eq(Tag::Integer)?;
        let (serial, signature) = (body.serial.value(), signed.signature.as_bytes().unwrap_or_default());
        let scheme = SignatureAlgorithm::identified_by(signed.algorithm).filter(|_| signed.algorithm == body.algorithm);
        let time = |time| decode_time(time).ok_or(der::ErrorKind::DateTime);
        let mut profile = Profile {
            subject: Name::from_sequence(body.subject)?,
            digest: scheme.and_then(|scheme| scheme.non_default_digest(signature)),
            ..Profile::default()
        };
        let details = extensions::decode(&body.extensions.unwrap_or_default(), &mut profile)?;
        let content = after_serial(&encoded_body)?;
        let read_mark = |key_id| Mark::read(serial, content, key_id, details.authority_key_id.as_deref());
        Ok(ParsedCertificate {
            der: der.to_vec(),
            scheme,
            has_weak_signature: WEAK_SIGNATURE_OIDS.contains(&signed.algorithm.oid),
            signature: signature.to_vec(),
            version: body.version,
            serial_length: serial.len(),
            issuer: Name::from_sequence(body.issuer)?,
            validity: Validity {
                not_before: time(body.validity.not_before)?,
                not_after: time(body.validity.not_after)?,
            },
            public_key: PublicKey::from_der(&body.public_key.to_der()?),
            profile,
            mark: details.subject_key_id.as_deref().and_then(read_mark),
            details,
            body: encoded_body,
        })
    }
}

impl Certificate {
    /// Accepts at least what Go's crypto/x509 accepts: unknown algorithms and extensions, any serial, any year.
    pub fn from_der(der: &[u8]) -> Result<Self, Error> {
        match ParsedCertificate::new(der) {
            Ok(parsed) => Ok(Certificate(Arc::new(parsed))),
            Err(error) => Err(Error::new(format!("this is no X.509 certificate: {}", error.kind()))),
        }
    }

    pub fn der(&self) -> &[u8] {
        &self.0.der
    }

    pub fn profile(&self) -> &Profile {
        &self.0.profile
    }

    pub fn issuer(&self) -> &Name {
        &self.0.issuer
    }

    pub fn validity(&self) -> Validity {
        self.0.validity
    }

    pub fn public_key(&self) -> &PublicKey {
        &self.0.public_key
    }

    pub fn authority_key_id(&self) -> Option<&[u8]> {
        self.0.details.authority_key_id.as_deref()
    }

    pub fn subject_key_id(&self) -> Option<&[u8]> {
        self.0.details.subject_key_id.as_deref()
    }

    /// `Some` only if the certificate says that certwire made it.
    pub fn mark(&self) -> Option<Mark> {
        self.0.mark
    }

    /// Checks only the issuer name and the signature, not whether `issuer` is a CA.
    pub fn is_signed_by(&self, issuer: &Certificate) -> bool {
        let ParsedCertificate { scheme, body, signature, .. } = &*self.0;
        *self.issuer() == issuer.profile().subject
            && scheme.is_some_and(|scheme| scheme.verifies(issuer.public_key(), body, signature))
    }

    /// The length of the serial number in bytes, including any sign byte.
    pub fn serial_length(&self) -> usize {
        self.0.serial_length
    }

    pub fn has_critical_basic_constraints(&self) -> bool {
        self.0.details.has_critical_basic_constraints
    }

    /// Whether it is valid for `host`. Like Go's `VerifyHostname`, this reads the SANs and ignores the common name.
    pub fn covers(&self, host: &str) -> bool {
        self.profile().names.iter().any(|name| name.covers(host))
    }

    /// See [`Profile::allows`].
    pub fn allows(&self, usage: Usage) -> bool {
        self.profile().allows(usage)
    }

    /// Whether Go accepts it as an issuer. A root older than version 3 has no CA flag and needs none.
    pub fn can_sign(&self) -> bool {
        let predates_flag = self.0.version < VERSION_3 && self.0.details.basic_constraints.is_none();
        (self.profile().is_ca || predates_flag) && self.allows(Usage::CertSign)
    }

    /// How many intermediate CAs may follow this one in a chain (RFC 5280, section 4.2.1.9).
    pub fn path_length(&self) -> Option<usize> {
        self.0.details.basic_constraints?.path_length?.try_into().ok()
    }

    pub(super) fn has_unhandled_critical_extension(&self) -> bool {
        self.0.details.has_unhandled_critical
    }

    pub fn has_weak_signature(&self) -> bool {
        self.0.has_weak_signature
    }
}

impl PartialEq for Certificate {
    fn eq(&self, other: &Self) -> bool {
        self.der() == other.der()
    }
}

impl Eq for Certificate {}

impl Hash for Certificate {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.der().hash(state);
    }
}

impl fmt::Debug for Certificate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Certificate")
            .field("subject", &self.profile().subject)
            .field("names", &self.profile().names)
            .field("issuer", self.issuer())
            .field("validity", &self.validity())
            .field("mark", &self.mark())
            .finish_non_exhaustive()
    }
}
