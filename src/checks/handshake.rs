//! The TLS handshake between the API server and a backend.

use jiff::Timestamp;

use crate::finding::{Code, Finding};
use crate::kube::{Endpoint, Ref, Route};
use crate::pki::{self, Certificate, Distrust, Usage};
use crate::survey::{Pair, Survey};

/// Why the API server would refuse the certificate in this Secret.
pub fn with_secret<'e, 'a: 'e>(
    survey: &Survey<'a>,
    route: &Route<'a>,
    endpoints: impl Iterator<Item = &'e Endpoint<'a>>,
    secret: &Ref,
    now: Timestamp,
) -> Vec<Finding> {
    match survey.offers(route, secret).into_iter().max_by_key(|offer| (offer.has_name, offer.suits_a_server)) {
        Some(offer) => with_pair(survey, route, endpoints, offer.certificate, now),
        None => {
            vec![Code::KeyMismatch.says(format!("Secret {secret} holds no certificate with its key")).at(route.place())]
        }
    }
}

/// The same for a served certificate that certwire was not asked to take: another install's, or an old one of Helm's.
pub fn with_reissuable<'e, 'a: 'e>(
    survey: &Survey<'a>,
    route: &Route<'a>,
    endpoints: impl Iterator<Item = &'e Endpoint<'a>> + Clone,
    now: Timestamp,
) -> Vec<Finding> {
    let served =
        route.backends.iter().filter_map(|backend| survey.served(route, backend)).filter(|served| served.is_proven);
    let faults = served.filter_map(|served| served.certificate).flat_map(|pair| {
        let is_reissuable =
            |fault: &Finding| pair.leaf.mark().is_some() || pair.leaf.has_helm_shape() && fault.code == Code::Expired;
        with_pair(survey, route, endpoints.clone(), pair, now).into_iter().filter(is_reissuable)
    });
    faults.collect()
}

fn with_pair<'e, 'a: 'e>(
    survey: &Survey<'a>,
    route: &Route<'a>,
    endpoints: impl Iterator<Item = &'e Endpoint<'a>>,
    pair: Pair<'_, 'a>,
    now: Timestamp,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut bundles: Vec<&[Certificate]> = Vec::new();
    let secret = pair.value.object;
    let flag = if pair.leaf.has_helm_shape() { "pass `--enable old-helm`, or " } else { "" };
    let reissue =
        format!("to have certwire reissue it, {flag}add `adopt: [{}]` to the configuration", secret.reference());
    for endpoint in endpoints.filter(|endpoint| !endpoint.skips_verification()) {
        let (host, bundle) = (route.name.host(), survey.material.bundle(endpoint));
        if bundles.is_empty() && !pair.leaf.covers(&host) {
            let names: Vec<_> = pair.leaf.profile().names.iter().map(ToString::to_string).collect();
            let finding =
                Code::SanMissing.says(format!("the API server dials {host}, and the certificate lacks that name"));
            let related =
                format!("it is valid for: {}", if names.is_empty() { "no name".into() } else { names.join(", ") });
            findings.push(finding.at(route.place()).related(related, pair.value.place()).fix(&reissue));
        }
        if bundles.contains(&bundle) {
            continue;
        }
        bundles.push(bundle);
        let subject = |certificate: &Certificate| certificate.profile().subject.to_string();
        let (code, why) = match pki::verify(pair.chain(), bundle, Usage::ServerAuth, now) {
            Ok(()) => continue,
            Err(Distrust::UnknownAuthority) => {
                (Code::Untrusted, format!("its CA `{}` is not in the caBundle", pair.leaf.issuer()))
            }
            Err(Distrust::Expired(c)) => {
                (Code::Expired, format!("`{}` expired at {}", subject(&c), c.validity().not_after))
            }
            Err(Distrust::NotYetValid(c)) => {
                (Code::NotYetValid, format!("`{}` starts at {}", subject(&c), c.validity().not_before))
            }
            Err(Distrust::WrongUsage(c)) => {
                (Code::WrongUsage, format!("`{}` does not allow server authentication", subject(&c)))
            }
            Err(Distrust::Constrained(c)) => {
                (Code::Untrusted, format!("the constraints of `{}` forbid it", subject(&c)))
            }
        };
        let finding = code.says(format!("the API server will refuse the certificate of {host}: {why}"));
        let finding = finding
            .at(endpoint.object.place_of(endpoint.bundle()))
            .related("the certificate is here", pair.value.place());
        findings.push(finding.fix(&reissue));
    }
    findings
}
