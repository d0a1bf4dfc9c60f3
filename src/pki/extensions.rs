//! Converts a [`Profile`] to X.509 extensions and back.

use der::asn1::{AnyRef, BitStringRef, ObjectIdentifier, OctetString};
use der::oid::AssociatedOid;
use der::oid::db::rfc5280::{self, ID_AD_CA_ISSUERS, ID_AD_OCSP};
use der::{Decode, Encode, Sequence};
use x509_cert::ext::pkix::constraints::name::GeneralSubtree;
use x509_cert::ext::pkix::crl::dp::DistributionPoint;
use x509_cert::ext::pkix::name::{DistributionPointName, GeneralName};
use x509_cert::ext::pkix::{
    AccessDescription, AuthorityInfoAccessSyntax, AuthorityKeyIdentifier, CrlDistributionPoints, ExtendedKeyUsage,
    KeyUsage, KeyUsages, SubjectAltName, SubjectKeyIdentifier,
};
use x509_cert::ext::{Extension, pkix};

use super::algorithm::KeyType;
use super::alt_name::{AltName, ascii};
use super::constraints::{NameConstraints, Subtree};
use super::error::Error;
use super::profile::{EncodedUsage, Profile, Usage};

/// x509-cert's type of this name refuses a path length above 255.
#[derive(Clone, Copy, Sequence)]
pub(super) struct BasicConstraints {
    #[asn1(default = "Default::default")]
    ca: bool,
    pub path_length: Option<i64>,
}

impl AssociatedOid for BasicConstraints {
    const OID: ObjectIdentifier = rfc5280::ID_CE_BASIC_CONSTRAINTS;
}

/// The extensions for a key of this type, always in the same order.
pub(super) fn encode(
    profile: &Profile,
    key_type: KeyType,
    key_id: &[u8],
    authority_key_id: Option<&[u8]>,
) -> Result<Vec<Extension>, Error> {
    let mut list = Vec::new();
    let (key_usage, purposes) = encode_usages(profile, key_type);
    if !key_usage.0.is_empty() {
        list.push(extension(true, &key_usage)?);
    }
    if !purposes.0.is_empty() {
        list.push(extension(false, &purposes)?);
    }
    list.push(extension(true, &BasicConstraints { ca: profile.is_ca, path_length: None })?);
    list.push(extension(false, &SubjectKeyIdentifier(OctetString::new(key_id)?))?);
    if let Some(id) = authority_key_id {
        let key_identifier = Some(OctetString::new(id)?);
        list.push(extension(false, &AuthorityKeyIdentifier { key_identifier, ..Default::default() })?);
    }
    if !profile.names.is_empty() {
        let names = profile.names.iter().map(AltName::encode).collect::<Result<_, _>>()?;
        // With an empty subject, the names must be critical (RFC 5280, section 4.2.1.6).
        list.push(extension(profile.subject.is_empty(), &SubjectAltName(names))?);
    }
    if let Some(constraints) = profile.constraints.as_ref().filter(|found| profile.is_ca && found.len() > 0) {
        let permitted_subtrees = encode_subtrees(&constraints.permitted)?;
        let excluded_subtrees = encode_subtrees(&constraints.excluded)?;
        list.push(extension(constraints.critical, &pkix::NameConstraints { permitted_subtrees, excluded_subtrees })?);
    }
    if !profile.crl_urls.is_empty() {
        let points = profile.crl_urls.iter().map(|url| distribution_point(url)).collect::<Result<_, _>>()?;
        list.push(extension(false, &CrlDistributionPoints(points))?);
    }
    let mut access = Vec::new();
    for (access_method, urls) in [(ID_AD_OCSP, &profile.ocsp_urls), (ID_AD_CA_ISSUERS, &profile.issuer_urls)] {
        for url in urls {
            access.push(AccessDescription { access_method, access_location: encode_url(url)? });
        }
    }
    if !access.is_empty() {
        list.push(extension(false, &AuthorityInfoAccessSyntax(access))?);
    }
    Ok(list)
}

fn extension<T: AssociatedOid + Encode>(critical: bool, value: &T) -> der::Result<Extension> {
    Ok(Extension { extn_id: T::OID, critical, extn_value: OctetString::new(value.to_der()?)? })
}

fn encode_usages(profile: &Profile, key_type: KeyType) -> (KeyUsage, ExtendedKeyUsage) {
    use KeyUsages::*;
    let (mut bits, mut purposes) = (KeyUsage(Default::default()).0, Vec::new());
    for code in profile.usages.iter().filter_map(|usage| usage.code()) {
        match code {
            EncodedUsage::Bit(bit) => bits |= bit,
            EncodedUsage::Purpose(oid) => purposes.push(oid),
        }
    }
    if profile.is_ca {
        // A CA must state its key usages (RFC 5280, section 4.2.1.3). Stating none allows every use, so a CA that
        // asks for none also gets the usages that serving TLS needs.
        bits |= if bits.is_empty() { DigitalSignature | KeyEncipherment | CRLSign } else { bits } | KeyCertSign;
    }
    // RFC 8813, section 3, and RFC 8410, section 5, forbid the usages that these keys cannot perform.
    if key_type != KeyType::Rsa {
        bits -= KeyEncipherment | DataEncipherment;
    }
    if key_type == KeyType::Ed25519 {
        bits -= KeyAgreement | EncipherOnly | DecipherOnly;
    }
    (KeyUsage(bits), ExtendedKeyUsage(purposes))
}

fn encode_subtrees(subtrees: &[Subtree]) -> Result<Option<Vec<GeneralSubtree>>, Error> {
    (!subtrees.is_empty()).then(|| subtrees.iter().map(Subtree::encode).collect()).transpose()
}

fn encode_url(url: &str) -> Result<GeneralName, Error> {
    ascii(url).map(GeneralName::UniformResourceIdentifier)
}

fn distribution_point(url: &str) -> Result<DistributionPoint, Error> {
    let name = DistributionPointName::FullName(vec![encode_url(url)?]);
    Ok(DistributionPoint { distribution_point: Some(name), reasons: None, crl_issuer: None })
}

/// What the extensions say beyond the profile.
#[derive(Default)]
pub(super) struct ExtensionDetails {
    pub basic_constraints: Option<BasicConstraints>,
    pub has_critical_basic_constraints: bool,
    pub subject_key_id: Option<Vec<u8>>,
    pub authority_key_id: Option<Vec<u8>>,
    /// A critical extension that Go does not understand, which makes it refuse the certificate.
    pub has_unhandled_critical: bool,
}

/// Fills in the profile.
pub(super) fn decode(list: &[Extension], profile: &mut Profile) -> der::Result<ExtensionDetails> {
    let mut details = ExtensionDetails::default();
    for extension in list {
        let is_understood = decode_one(extension, profile, &mut details)?;
        details.has_unhandled_critical |= extension.critical && !is_understood;
    }
    Ok(details)
}

/// Returns whether Go understands the whole extension.
fn decode_one(extension: &Extension, profile: &mut Profile, details: &mut ExtensionDetails) -> der::Result<bool> {
    let value = extension.extn_value.as_bytes();
    match extension.extn_id {
        KeyUsage::OID => {
            let set = BitStringRef::from_der(value)?.bits().take(9).enumerate().filter(|(_, is_set)| *is_set);
            let bits = der::flagset::FlagSet::<KeyUsages>::new_truncated(set.map(|(index, _)| 1 << index).sum());
            profile.usages.extend(bits.into_iter().map(EncodedUsage::Bit).filter_map(Usage::from_code));
        }
        ExtendedKeyUsage::OID => {
            let purposes = ExtendedKeyUsage::from_der(value)?.0;
            profile.usages.extend(purposes.into_iter().map(EncodedUsage::Purpose).filter_map(Usage::from_code));
        }
        BasicConstraints::OID => {
            let constraints = BasicConstraints::from_der(value)?;
            profile.is_ca = constraints.ca;
            details.basic_constraints = Some(constraints);
            details.has_critical_basic_constraints = extension.critical;
        }
        SubjectKeyIdentifier::OID => details.subject_key_id = Some(OctetString::from_der(value)?.as_bytes().to_vec()),
        AuthorityKeyIdentifier::OID => {
            let identifier = AuthorityKeyIdentifier::from_der(value).ok().and_then(|found| found.key_identifier);
            details.authority_key_id = identifier.map(|id| id.as_bytes().to_vec());
        }
        SubjectAltName::OID => {
            // One by one, so that an exotic name does not hide the others.
            let decode = |name: AnyRef| AltName::decode(GeneralName::from_der(&name.to_der().ok()?).ok()?);
            profile.names.extend(Vec::<AnyRef>::from_der(value)?.into_iter().filter_map(decode));
            return Ok(profile.names.iter().any(|name| !matches!(name, AltName::Other { .. })));
        }
        pkix::NameConstraints::OID => {
            let found = pkix::NameConstraints::from_der(value)?;
            let lists = [found.permitted_subtrees, found.excluded_subtrees].map(Option::unwrap_or_default);
            let [permitted, excluded] = lists.each_ref().map(|list| list.iter().filter_map(Subtree::decode).collect());
            let known =
                profile.constraints.insert(NameConstraints { critical: extension.critical, permitted, excluded });
            return Ok(known.len() == lists.iter().map(Vec::len).sum::<usize>());
        }
        CrlDistributionPoints::OID => {
            for point in CrlDistributionPoints::from_der(value).unwrap_or_default().0 {
                if let Some(DistributionPointName::FullName(names)) = point.distribution_point {
                    profile.crl_urls.extend(names.into_iter().filter_map(decode_url));
                }
            }
        }
        AuthorityInfoAccessSyntax::OID => {
            for access in AuthorityInfoAccessSyntax::from_der(value).unwrap_or_default().0 {
                match access.access_method {
                    ID_AD_OCSP => profile.ocsp_urls.extend(decode_url(access.access_location)),
                    ID_AD_CA_ISSUERS => profile.issuer_urls.extend(decode_url(access.access_location)),
                    _ => {}
                }
            }
        }
        rfc5280::ID_CE_CERTIFICATE_POLICIES
        | rfc5280::ID_CE_POLICY_MAPPINGS
        | rfc5280::ID_CE_POLICY_CONSTRAINTS
        | rfc5280::ID_CE_INHIBIT_ANY_POLICY => {}
        _ => return Ok(false),
    }
    Ok(true)
}

fn decode_url(name: GeneralName) -> Option<String> {
    match name {
        GeneralName::UniformResourceIdentifier(url) => Some(url.to_string()),
        _ => None,
    }
}
