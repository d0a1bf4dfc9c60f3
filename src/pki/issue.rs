//! Writing a certificate.

use der::asn1::{AnyRef, BitStringRef};
use der::{Decode, Encode, Tag};

use super::certificate::{Certificate, RawCertificate, RawValidity, TbsCertificate, VERSION_3, after_serial};
use super::error::Error;
use super::extensions;
use super::hints::Hints;
use super::identity::{Generation, Identity, Install};
use super::mark::Mark;
use super::private_key::PrivateKey;
use super::profile::Profile;
use super::seed::Fingerprint;
use super::signature::SignatureAlgorithm;
use super::validity::{Validity, encode_time};

/// The CA that signs: one that certwire derived, or one that the user supplied.
#[derive(Clone, Copy, Debug)]
pub struct Signer<'a> {
    pub certificate: &'a Certificate,
    pub key: &'a PrivateKey,
}

/// Everything that decides the bytes of a certificate.
#[derive(Clone, Copy, Debug)]
pub struct CertificateTemplate<'a> {
    pub profile: &'a Profile,
    pub key: &'a PrivateKey,
    pub identity: Identity,
    pub validity: Validity,
    pub install: &'a Install,
    pub seed: Fingerprint,
    pub generation: Generation,
    /// `None` for a self-signed certificate.
    pub signer: Option<Signer<'a>>,
}

/// The same template gives the same bytes, and so does one with the profile read back from them.
pub fn issue(template: &CertificateTemplate, hints: Option<&dyn Hints>) -> Result<Certificate, Error> {
    let CertificateTemplate { profile, key, identity, validity, install, seed, generation, signer } = *template;
    let own_issuer = match signer {
        None => Some(identity),
        Some(signer) => signer.certificate.mark().filter(|ca| ca.is_from(install)).map(|ca| ca.identity),
    };
    let mark = Mark::new(identity, own_issuer, generation, seed, install);
    let key_id = mark.key_id(key.public());
    let (issuer, authority_key_id, signing_key) = match signer {
        None => (&profile.subject, Some(&key_id[..]), key),
        Some(Signer { certificate, key }) if certificate.public_key() == key.public() => {
            (&certificate.profile().subject, certificate.subject_key_id(), key)
        }
        Some(_) => return Err(Error::new("the CA's private key does not belong to its certificate")),
    };
    let scheme = SignatureAlgorithm::new(signing_key.key_type(), profile.digest);
    let (not_before, not_after) = (encode_time(validity.not_before)?, encode_time(validity.not_after)?);
    let unnumbered = TbsCertificate {
        version: VERSION_3,
        serial: AnyRef::new(Tag::Integer, &[0])?,
        algorithm: scheme.identifier()?,
        issuer: issuer.sequence()?,
        validity: RawValidity { not_before: not_before.to_ref(), not_after: not_after.to_ref() },
        subject: profile.subject.sequence()?,
        public_key: AnyRef::from_der(key.public().der())?,
        issuer_unique_id: None,
        subject_unique_id: None,
        extensions: Some(extensions::encode(profile, key.key_type(), &key_id, authority_key_id)?),
    };
    // The serial holds a hash of the fields after it, so those are encoded first.
    let serial = mark.serial(after_serial(&unnumbered.to_der()?)?);
    let body = TbsCertificate { serial: AnyRef::new(Tag::Integer, &serial)?, ..unnumbered }.to_der()?;
    let signature = signing_key.sign(scheme, &body, hints)?;
    let signed = RawCertificate {
        body: AnyRef::from_der(&body)?,
        algorithm: scheme.identifier()?,
        signature: BitStringRef::from_bytes(&signature)?,
    };
    Certificate::from_der(&signed.to_der()?)
}
