//! Certificates that Go refuses for their form, whatever their names and dates.

use super::audit::Audit;
use super::called;
use crate::finding::{Code, Finding};
use crate::kube::{Endpoint, Route};
use crate::pki::{self, Certificate, Refusal};
use crate::survey::PemField;

/// Bundles in which Go can parse nothing. Where the served certificate is in sight, the handshake check speaks.
pub fn check(audit: &Audit) -> Vec<Finding> {
    let survey = audit.survey;
    let unseen = survey.routes.iter().filter(|route| !audit.sees_certificate_of(route));
    let to_urls = survey.objects.iter().flat_map(Endpoint::all_of).filter(|it| it.config.get("url").str().is_some());
    let faults = unseen.flat_map(|route| route.endpoints.iter().copied()).chain(to_urls).filter_map(|endpoint| {
        let (object, bundle) = (endpoint.object, survey.inventory.anchors(&endpoint));
        let refusals: Vec<_> = bundle.iter().map(Certificate::parsing_refusal).collect::<Option<_>>()?;
        let (ca, refusal) = bundle.first().zip(refusals.first())?;
        (object.is_live() || audit.bundle_owner(&endpoint).is_none()).then(|| {
            let message = format!("the API server cannot read the caBundle of {object}: {} {refusal}", called(ca));
            Code::CertificateRefused.says(message).at(object.place_of(endpoint.bundle())).fix(fix(refusal))
        })
    });
    faults.collect()
}

/// A fault that no bundle can make up for.
pub fn in_chain(route: &Route, chain: &PemField) -> Option<Finding> {
    Some(finding(route, pki::refusal_of_chain(&chain.certificates)?).at(chain.place()))
}

/// A fault in a signature or a CA on the way to the bundle.
pub fn in_path(route: &Route, endpoint: &Endpoint, chain: &PemField, bundle: &[Certificate]) -> Option<Finding> {
    let finding = finding(route, pki::refusal_of_path(&chain.certificates, bundle)?);
    Some(finding.at(endpoint.object.place_of(endpoint.bundle())).related("the certificate is here", chain.place()))
}

fn finding(route: &Route, (certificate, refusal): (&Certificate, Refusal)) -> Finding {
    let (host, name) = (route.name.host(), called(certificate));
    let message = format!("the API server will refuse the certificate of {host}: {name} {refusal}");
    Code::CertificateRefused.says(message).fix(fix(&refusal))
}

pub fn fix(refusal: &Refusal) -> &'static str {
    use Refusal::*;
    match refusal {
        NegativeSerial => "reissue the certificate with a positive serial number",
        ExplicitCurve => "reissue the certificate with a named curve; in OpenSSL, `-pkeyopt ec_param_enc:named_curve`",
        UnknownCurve | UnknownKey | SmallKey(_) => {
            "reissue the certificate with a P-256 key, or an RSA key of 2048 bits"
        }
        CompressedPoint => "reissue the certificate with an uncompressed point; in OpenSSL, `-conv_form uncompressed`",
        CriticalExtension(_) => "reissue the certificate without `critical` on that extension",
        RepeatedExtension => "reissue the certificate with each extension once",
        BadUriHost(_) => "reissue the certificate with no space or stray dot in the URI's host",
        WeakSignature | UnknownSignature(_) => "reissue the certificate with a SHA-256 signature",
        PssParameters => "reissue the certificate; in OpenSSL, with `-sigopt rsa_pss_saltlen:digest`",
    }
}
