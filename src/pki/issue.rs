//! Writing a certificate.

use der::asn1::{AnyRef, BitStringRef};
use der::{Decode, Encode, Tag};

use super::certificate::{Body, Dates, Signed, VERSION_3, after_serial};
use super::signature::Scheme;
use super::validity::encode_time;
use super::{
    Certificate, Error, Fingerprint, Generation, Identity, Install, Mark, PrivateKey, Profile, Validity, extensions,
};

/// One of our CAs, or a supplied one.
#[derive(Clone, Copy, Debug)]
pub struct Signer<'a> {
    pub certificate: &'a Certificate,
    pub key: &'a PrivateKey,
}

#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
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

/// The same request gives the same bytes, and so does one with the profile read back from them.
pub fn issue(request: &Request) -> Result<Certificate, Error> {
    let Request { profile, key, validity, .. } = *request;
    let mark = Mark::new(request);
    let key_id = mark.key_id(key.public());
    let (issuer, authority_key_id, signing_key) = match request.signer {
        None => (&profile.subject, Some(&key_id[..]), key),
        Some(Signer { certificate, key }) if certificate.public_key() == key.public() => {
            (&certificate.profile().subject, certificate.subject_key_id(), key)
        }
        Some(_) => return Err(Error::new("the CA's private key does not belong to its certificate")),
    };
    let scheme = Scheme::new(signing_key.family(), profile.digest);
    let (not_before, not_after) = (encode_time(validity.not_before)?, encode_time(validity.not_after)?);
    let unnumbered = Body {
        version: VERSION_3,
        serial: AnyRef::new(Tag::Integer, &[0])?,
        algorithm: scheme.identifier()?,
        issuer: issuer.sequence()?,
        validity: Dates { not_before: not_before.to_ref(), not_after: not_after.to_ref() },
        subject: profile.subject.sequence()?,
        public_key: AnyRef::from_der(key.public().der())?,
        issuer_unique_id: None,
        subject_unique_id: None,
        extensions: Some(extensions::encode(profile, key.family(), &key_id, authority_key_id)?),
    };
    let serial = mark.serial(after_serial(&unnumbered.to_der()?)?);
    let body = Body { serial: AnyRef::new(Tag::Integer, &serial)?, ..unnumbered }.to_der()?;
    let signature = signing_key.signing_key()?.sign(scheme, &body)?;
    let signed = Signed {
        body: AnyRef::from_der(&body)?,
        algorithm: scheme.identifier()?,
        signature: BitStringRef::from_bytes(&signature)?,
    };
    Certificate::from_der(&signed.to_der()?)
}
