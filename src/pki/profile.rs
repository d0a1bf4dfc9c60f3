//! What a certificate says, apart from its key, issuer and dates.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use der::asn1::ObjectIdentifier;
use x509_cert::ext::pkix::KeyUsages;

use super::alt_name::{AltName, Oid};
use super::constraints::NameConstraints;
use super::error::Error;
use super::name::Name;
use super::signature::Digest;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Profile {
    pub subject: Name,
    pub names: BTreeSet<AltName>,
    pub usages: BTreeSet<Usage>,
    pub is_ca: bool,
    /// Written only on a CA.
    pub constraints: Option<NameConstraints>,
    /// `None` means the default for the signer's key.
    pub digest: Option<Digest>,
    pub crl_urls: Vec<String>,
    pub ocsp_urls: Vec<String>,
    pub issuer_urls: Vec<String>,
}

impl Profile {
    pub fn authority(subject: Name) -> Profile {
        let usages = [Usage::DigitalSignature, Usage::CertSign, Usage::CrlSign].into();
        Profile { subject, usages, is_ca: true, ..Profile::default() }
    }

    /// The caller adds the names.
    pub fn server(common_name: &str) -> Profile {
        Profile::leaf(Name::common(common_name), Usage::ServerAuth)
    }

    pub fn client(subject: Name) -> Profile {
        Profile::leaf(subject, Usage::ClientAuth)
    }

    fn leaf(subject: Name, purpose: Usage) -> Profile {
        Profile {
            subject,
            usages: [Usage::DigitalSignature, Usage::KeyEncipherment, purpose].into(),
            ..Profile::default()
        }
    }

    /// Key usages and extended key usages are separate lists. An empty list allows everything of its kind, as does
    /// `Any` (RFC 5280, sections 4.2.1.3 and 4.2.1.12).
    pub fn allows(&self, usage: Usage) -> bool {
        let mut same_kind = self.usages.iter().filter(|own| own.is_extended() == usage.is_extended()).peekable();
        usage == Usage::Any || same_kind.peek().is_none() || same_kind.any(|own| [usage, Usage::Any].contains(own))
    }
}

/// A key usage or, from `Any` on, an extended one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Usage {
    DigitalSignature,
    ContentCommitment,
    KeyEncipherment,
    DataEncipherment,
    KeyAgreement,
    CertSign,
    CrlSign,
    EncipherOnly,
    DecipherOnly,
    Any,
    ServerAuth,
    ClientAuth,
    CodeSigning,
    EmailProtection,
    IpsecEndSystem,
    IpsecTunnel,
    IpsecUser,
    Timestamping,
    OcspSigning,
    MicrosoftSgc,
    NetscapeSgc,
    /// An extended usage that cert-manager has no name for.
    Other(Oid),
}

/// How a certificate states a usage.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum EncodedUsage {
    Bit(KeyUsages),
    Purpose(ObjectIdentifier),
}

const fn purpose(oid: &str) -> EncodedUsage {
    EncodedUsage::Purpose(ObjectIdentifier::new_unwrap(oid))
}

/// The words are those of `spec.usages` in a cert-manager Certificate.
static USAGES: [(Usage, &[&str], EncodedUsage); 21] = [
    (Usage::DigitalSignature, &["digital signature", "signing"], EncodedUsage::Bit(KeyUsages::DigitalSignature)),
    (Usage::ContentCommitment, &["content commitment"], EncodedUsage::Bit(KeyUsages::NonRepudiation)),
    (Usage::KeyEncipherment, &["key encipherment"], EncodedUsage::Bit(KeyUsages::KeyEncipherment)),
    (Usage::DataEncipherment, &["data encipherment"], EncodedUsage::Bit(KeyUsages::DataEncipherment)),
    (Usage::KeyAgreement, &["key agreement"], EncodedUsage::Bit(KeyUsages::KeyAgreement)),
    (Usage::CertSign, &["cert sign"], EncodedUsage::Bit(KeyUsages::KeyCertSign)),
    (Usage::CrlSign, &["crl sign"], EncodedUsage::Bit(KeyUsages::CRLSign)),
    (Usage::EncipherOnly, &["encipher only"], EncodedUsage::Bit(KeyUsages::EncipherOnly)),
    (Usage::DecipherOnly, &["decipher only"], EncodedUsage::Bit(KeyUsages::DecipherOnly)),
    (Usage::Any, &["any"], purpose("2.5.29.37.0")),
    (Usage::ServerAuth, &["server auth"], purpose("1.3.6.1.5.5.7.3.1")),
    (Usage::ClientAuth, &["client auth"], purpose("1.3.6.1.5.5.7.3.2")),
    (Usage::CodeSigning, &["code signing"], purpose("1.3.6.1.5.5.7.3.3")),
    (Usage::EmailProtection, &["email protection", "s/mime"], purpose("1.3.6.1.5.5.7.3.4")),
    (Usage::IpsecEndSystem, &["ipsec end system"], purpose("1.3.6.1.5.5.7.3.5")),
    (Usage::IpsecTunnel, &["ipsec tunnel"], purpose("1.3.6.1.5.5.7.3.6")),
    (Usage::IpsecUser, &["ipsec user"], purpose("1.3.6.1.5.5.7.3.7")),
    (Usage::Timestamping, &["timestamping"], purpose("1.3.6.1.5.5.7.3.8")),
    (Usage::OcspSigning, &["ocsp signing"], purpose("1.3.6.1.5.5.7.3.9")),
    (Usage::MicrosoftSgc, &["microsoft sgc"], purpose("1.3.6.1.4.1.311.10.3.3")),
    (Usage::NetscapeSgc, &["netscape sgc"], purpose("2.16.840.1.113730.4.1")),
];

impl Usage {
    pub fn is_extended(self) -> bool {
        self >= Usage::Any
    }

    pub(super) fn code(self) -> Option<EncodedUsage> {
        match self {
            Usage::Other(oid) => Some(EncodedUsage::Purpose(oid.0)),
            _ => USAGES.iter().find(|(usage, ..)| *usage == self).map(|(.., code)| *code),
        }
    }

    pub(super) fn from_code(code: EncodedUsage) -> Option<Usage> {
        match (USAGES.iter().find(|(.., known)| *known == code), code) {
            (Some((usage, ..)), _) => Some(*usage),
            (None, EncodedUsage::Purpose(oid)) => Some(Usage::Other(Oid(oid))),
            (None, EncodedUsage::Bit(_)) => None,
        }
    }
}

impl FromStr for Usage {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        USAGES.iter().find(|(_, words, _)| words.contains(&text)).map(|(usage, ..)| *usage).ok_or_else(|| {
            let known: Vec<_> = USAGES.iter().map(|(_, words, _)| words[0]).collect();
            Error::new(format!("{text:?} is not a key usage; use one of {}", known.join(", ")))
        })
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Usage::Other(oid) => oid.fmt(f),
            _ => f.pad(USAGES.iter().find(|(usage, ..)| usage == self).map_or("", |(_, words, _)| words[0])),
        }
    }
}
