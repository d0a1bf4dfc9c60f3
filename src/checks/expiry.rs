//! Certificates that expire soon, and expired ones that the handshake check does not report.

use std::collections::HashSet;

use jiff::SignedDuration;

use super::audit::Audit;
use super::called;
use crate::finding::{Code, Finding, Severity};
use crate::pki::Certificate;
use crate::survey::{Location, PemField};

const USUAL_NOTICE: SignedDuration = SignedDuration::from_hours(30 * 24);

pub fn check(audit: &Audit) -> Vec<Finding> {
    let inventory = &audit.survey.inventory;
    let presented = inventory
        .values
        .iter()
        .filter(|field| field.certificates.first().is_some_and(|leaf| inventory.has_key_of(leaf)));
    let issuers: HashSet<_> =
        presented.clone().flat_map(|field| &field.certificates).map(Certificate::issuer).collect();
    let verified = audit.servers.iter().filter(|server| server.route.is_verified());
    let checked_by_handshake: HashSet<_> = verified.filter_map(|server| Some(server.chain?.node)).collect();

    let mut seen = HashSet::new();
    let mut findings = Vec::new();
    let bundles = inventory.values.iter().filter(|field| matches!(field.location, Location::Bundle(_)));
    for field in presented.chain(bundles) {
        let end = |certificate: &Certificate| certificate.validity().not_after;
        let is_judged_elsewhere =
            checked_by_handshake.contains(&field.node) || matches!(field.location, Location::Bundle(_));
        for (index, certificate) in field.certificates.iter().enumerate().filter(|(_, one)| is_near_its_end(audit, one))
        {
            let is_leaf_in_use = index == 0 && inventory.has_key_of(certificate);
            let is_needed =
                is_leaf_in_use || !has_successor(field, certificate, issuers.contains(&certificate.profile().subject));
            let is_reported = is_judged_elsewhere && end(certificate) < audit.now;
            if is_needed && seen.insert(certificate.der()) && !is_reported {
                findings.push(finding(audit, field, certificate));
            }
        }
    }
    findings
}

/// During a rotation a bundle holds the old CA beside the new. A CA that signed something in use is succeeded only
/// by one with the same subject.
fn has_successor(field: &PemField, certificate: &Certificate, is_issuer_in_use: bool) -> bool {
    let mut later_expiring =
        field.certificates.iter().filter(|other| other.validity().not_after > certificate.validity().not_after);
    later_expiring.any(|other| !is_issuer_in_use || other.profile().subject == certificate.profile().subject)
}

/// Short-lived certificates are always within a month of their end, so by default the last quarter counts too.
fn is_near_its_end(audit: &Audit, certificate: &Certificate) -> bool {
    let validity = certificate.validity();
    let left = validity.not_after.duration_since(audit.now);
    audit
        .expires_within
        .map_or_else(|| left <= USUAL_NOTICE && !validity.has_quarter_left(audit.now), |notice| left <= notice)
}

fn finding(audit: &Audit, field: &PemField, certificate: &Certificate) -> Finding {
    let end = certificate.validity().not_after;
    let what = format!("{} in {}", called(certificate), field.object);
    let finding = match end.duration_since(audit.now).as_hours() / 24 {
        _ if end < audit.now => Code::Expired.says(format!("{what} expired at {end}")).severity(Severity::Warning),
        0 | 1 => Code::Expiring.says(format!("{what} expires at {end}")),
        days => Code::Expiring.says(format!("{what} expires in {days} days, at {end}")),
    };
    let is_ours = certificate.mark().is_some();
    finding.at(field.place()).fix(if is_ours {
        "render the install with certwire again, and apply it"
    } else {
        "renew it"
    })
}
