//! The TLS handshake between the API server and a backend.

use std::collections::HashSet;

use jiff::Timestamp;

use super::audit::{Audit, ServingBackend};
use super::{called, listed, refused, spread};
use crate::finding::{Code, Finding, Reason, Severity};
use crate::kube::{Endpoint, Route};
use crate::pki::{self, Certificate, Distrust, Usage};
use crate::survey::{PemField, Survey, has_helm_shape};

pub fn check(audit: &Audit) -> Vec<Finding> {
    spread(&audit.servers, |server| {
        let Some(chain) = server.chain else { return Vec::new() };
        of_server(audit, server, chain).into_iter().map(|fault| or_reissue(fault, chain)).collect()
    })
}

fn of_server<'a>(audit: &Audit<'_, 'a>, server: &ServingBackend<'_, 'a>, chain: &PemField<'a>) -> Vec<Finding> {
    let ServingBackend { route, is_proven, .. } = *server;
    let mut findings = Vec::new();
    let mut judged = Vec::new();
    let mut may_change = false;
    for endpoint in route.endpoints.iter().filter(|endpoint| !endpoint.skips_verification()) {
        let has_bundle = !audit.survey.inventory.anchors(endpoint).is_empty();
        let owner = audit.bundle_owner(endpoint).filter(|_| !endpoint.object.is_live());
        let has_operator = matches!(owner, Some(Reason::UpdatesEndpoint(_)));
        may_change |= has_operator;
        if has_bundle && (owner.is_none() || has_operator) {
            judged.push(*endpoint);
        } else if !has_operator && is_proven && findings.is_empty() {
            // Whatever the bundle will be, it cannot make up for the certificate's own faults.
            findings.extend(name_fault(route, chain));
            findings.extend(trust_fault(route, endpoint, chain, &chain.certificates[..1], audit.now));
        }
    }
    // The form of a certificate is the truer cause, where it also keeps Go from finding a signer.
    findings.extend(faults_by(audit.survey, route, &judged, chain, |endpoint, bundle| {
        refused::in_path(route, endpoint, chain, bundle)
            .or_else(|| trust_fault(route, endpoint, chain, bundle, audit.now))
    }));
    if let Some(refusal) = refused::in_chain(route, chain) {
        findings = [refusal].into_iter().chain(findings.into_iter().filter(|it| it.code == Code::SanMissing)).collect();
    }
    if findings.is_empty() || is_proven && !(may_change && audit.will_be_filled(&chain.object)) {
        return findings;
    }
    let caveat = if is_proven { "unless an operator replaces it" } else { "if the pod serves that certificate" };
    let soften = |fault: Finding| Finding { message: format!("{} ({caveat})", fault.message), ..fault };
    findings.into_iter().map(|fault| soften(fault).severity(Severity::Warning)).collect()
}

/// Why the API server would refuse `chain` on these endpoints: once for the name, and once for each distinct bundle.
pub fn faults<'a>(
    survey: &Survey<'a>,
    route: &Route<'a>,
    endpoints: &[Endpoint<'a>],
    chain: &PemField<'a>,
    now: Timestamp,
) -> Vec<Finding> {
    faults_by(survey, route, endpoints, chain, |endpoint, bundle| trust_fault(route, endpoint, chain, bundle, now))
}

fn faults_by<'a>(
    survey: &Survey<'a>,
    route: &Route<'a>,
    endpoints: &[Endpoint<'a>],
    chain: &PemField<'a>,
    judge: impl Fn(&Endpoint<'a>, &[Certificate]) -> Option<Finding>,
) -> Vec<Finding> {
    let mut verifying = endpoints.iter().filter(|endpoint| !endpoint.skips_verification()).peekable();
    let of_name = verifying.peek().and_then(|_| name_fault(route, chain));
    let mut seen = HashSet::new();
    let of_trust = verifying.filter_map(|endpoint| {
        let bundle = survey.inventory.anchors(endpoint);
        seen.insert(endpoint.bundle().str()).then(|| judge(endpoint, bundle))?
    });
    of_name.into_iter().chain(of_trust).collect()
}

/// The finding for a certificate, there or to come, that lacks the dialled name.
pub fn san_missing(route: &Route) -> Finding {
    let message =
        format!("the API server calls {}, and the serving certificate is not valid for that name", route.name.host());
    Code::SanMissing.says(message).at(route.place())
}

fn name_fault(route: &Route, chain: &PemField) -> Option<Finding> {
    let host = route.name.host();
    let profile = chain.certificates.first().filter(|leaf| !leaf.covers(&host))?.profile();
    let in_subject = profile.subject.common_name().is_some_and(|name| name == host);
    let aside = if in_subject { "; its common name does not count" } else { "" };
    let names = format!("the certificate is valid for: {}{aside}", listed(&profile.names));
    let fix = format!(
        "add {host} to the certificate's subject alternative names, or call a Service that the certificate names"
    );
    Some(san_missing(route).related(names, chain.place()).fix(fix))
}

fn trust_fault<'a>(
    route: &Route,
    endpoint: &Endpoint<'a>,
    chain: &PemField,
    bundle: &[Certificate],
    now: Timestamp,
) -> Option<Finding> {
    let (code, why, fix) = match pki::verify(&chain.certificates, bundle, Usage::ServerAuth, now).err()? {
        Distrust::UnknownAuthority => {
            let (why, fix) = why_unknown(&chain.certificates, bundle)?;
            (Code::Untrusted, why, fix)
        }
        Distrust::Expired(certificate) => (
            Code::Expired,
            format!("{} expired at {}", called(&certificate), certificate.validity().not_after),
            "renew it",
        ),
        Distrust::NotYetValid(certificate) => {
            let why = format!("{} is not valid before {}", called(&certificate), certificate.validity().not_before);
            (Code::NotYetValid, why, "check the clock of the machine that issued the certificate, and reissue it")
        }
        Distrust::WrongUsage(certificate) => {
            let why = format!("{} does not allow server authentication", called(&certificate));
            (Code::WrongUsage, why, "reissue the certificate with the extended key usage `serverAuth`")
        }
        Distrust::Constrained(certificate) => {
            let why = format!("the constraints of {} forbid this chain", called(&certificate));
            (Code::Untrusted, why, "drop the name constraint, path length or critical extension that is in the way")
        }
    };
    let finding = code.says(format!("the API server will refuse the certificate of {}: {why}", route.name.host()));
    let mut related = "the certificate is here".to_owned();
    if code == Code::Untrusted {
        related += &format!(", and the caBundle holds: {}", listed(bundle.iter().map(called)));
    }
    let place = endpoint.object.place_of(endpoint.bundle());
    Some(finding.at(place).related(related, chain.place()).fix(fix))
}

/// The cause and the fix, for the link at which the chain breaks.
fn why_unknown(chain: &[Certificate], bundle: &[Certificate]) -> Option<(String, &'static str)> {
    if let Some((certificate, refusal)) = pki::refusal_of_path(chain, bundle) {
        return Some((format!("{} {refusal}", called(certificate)), refused::fix(&refusal)));
    }
    let parent = |child: &&Certificate| chain.iter().find(|ca| ca != child && ca.profile().subject == *child.issuer());
    let path: Vec<_> = std::iter::successors(chain.first(), parent).take(chain.len()).collect();
    let issuer = path.last()?.issuer();
    let ca_with_issuer_name = bundle.iter().find(|ca| ca.profile().subject == *issuer);
    Some(match ca_with_issuer_name {
        Some(ca) if !ca.can_sign() && path.iter().any(|link| link.is_signed_by(ca)) => (
            format!("its signer `{issuer}` is not a CA"),
            "reissue the certificate from a CA that has `CA:TRUE` and `keyCertSign`",
        ),
        Some(_) => (
            format!("the caBundle has a CA called `{issuer}`, but not the one that signed the certificate"),
            "the certificate or the caBundle was regenerated without the other: put the signing CA into the caBundle",
        ),
        None => (
            format!("its CA `{issuer}` is not in the caBundle"),
            "put that CA into the caBundle or, if it is an intermediate, append it to the certificate",
        ),
    })
}

/// Extends a finding's fix with how to have certwire reissue the certificate.
pub fn or_reissue(fault: Finding, chain: &PemField) -> Finding {
    let way = match chain.certificates.first() {
        Some(leaf) if leaf.mark().is_some() => {
            "render the install that issued it again or, if this is a different install, "
        }
        Some(leaf) if has_helm_shape(leaf) => "pass `--enable old-helm`, or ",
        _ => "",
    };
    let (own, secret) = (fault.fix.clone().unwrap_or_default(), chain.object.reference());
    fault.fix(format!(
        "{own}.\n\
         To have certwire reissue the certificate, {way}add `adopt: [{secret}]` to certwire's configuration, \
         and deploy through certwire with `--config FILE`"
    ))
}
