//! Endpoints that have nothing to verify with.

use std::collections::HashSet;

use super::audit::Audit;
use super::olm;
use crate::finding::{Code, Finding, Severity};
use crate::kube::{Endpoint, Kind, Route};

const FIX: &str = "put the CA of the serving certificate there, or pipe the manifests through certwire";

pub fn check(audit: &Audit) -> Vec<Finding> {
    let operators: Vec<_> = olm::originals(audit).collect();
    let bound: HashSet<_> = audit.survey.rbac.bindings.iter().flat_map(|binding| &binding.accounts).collect();
    let mut findings = Vec::new();
    for route in &audit.survey.routes {
        // Unless the backend and its ServiceAccount are in the input, a controller outside it may fill the bundle.
        let shows_backend_rbac = route.backends.iter().any(|backend| {
            let account = &audit.survey.workloads[backend.workload].account;
            account.name == "default"
                || bound.contains(account)
                || audit.survey.objects.find(Kind::ServiceAccount, account).is_some()
        });
        for webhooks in route.endpoints.chunk_by(|one, other| one.object == other.object) {
            let mut ours = webhooks.iter().filter(|one| !operators.iter().any(|operator| olm::rewrites(operator, one)));
            findings.extend(ours.find_map(|endpoint| on_route(audit, route, endpoint, shows_backend_rbac)));
        }
    }
    let all = audit.survey.objects.iter().flat_map(Endpoint::all_of);
    // Without a bundle, a URL is verified with the public CAs.
    let to_urls = all.filter(|endpoint| endpoint.config.get("url").str().is_some() && has_placeholder(audit, endpoint));
    findings.extend(to_urls.filter_map(|endpoint| missing(audit, &endpoint, true)));
    findings
}

fn on_route<'a>(audit: &Audit<'_, 'a>, route: &Route, endpoint: &Endpoint<'a>, is_certain: bool) -> Option<Finding> {
    let (object, bundle) = (endpoint.object, audit.survey.inventory.anchors(endpoint));
    if endpoint.skips_verification() {
        let finding = Code::SkipVerify.says(format!("{object} trusts whoever answers at {}", route.name.host()));
        let fix = format!("give it a caBundle instead: `servers: [{{service: {}}}]` has certwire do so", route.name);
        return Some(finding.at(object.place_of(endpoint.skip_verify())).fix(fix));
    }
    let Some(end) = bundle.iter().map(|ca| ca.validity().not_after).max() else {
        return missing(audit, endpoint, is_certain);
    };
    let stays = || object.is_live() || audit.bundle_owner(endpoint).is_none();
    (end < audit.now && !audit.sees_certificate_of(route) && stays()).then(|| {
        let finding = Code::Expired.says(format!("the caBundle of {object} expired at {end}"));
        finding.at(object.place_of(endpoint.bundle())).fix("renew the CA and the serving certificate")
    })
}

fn has_placeholder<'a>(audit: &Audit<'_, 'a>, endpoint: &Endpoint<'a>) -> bool {
    endpoint.bundle().str().is_some_and(|text| !text.is_empty()) && audit.survey.inventory.anchors(endpoint).is_empty()
}

fn missing<'a>(audit: &Audit<'_, 'a>, endpoint: &Endpoint<'a>, is_certain: bool) -> Option<Finding> {
    let object = endpoint.object;
    let who = endpoint.entry_name().map_or_else(|| object.to_string(), |webhook| format!("{webhook} in {object}"));
    let what = match audit.survey.inventory.at(endpoint.bundle()) {
        Some(_) => "a caBundle that is not PEM, with each line on its own, in base64 once",
        None if has_placeholder(audit, endpoint) => "a caBundle with no certificate in it",
        None => "no caBundle",
    };
    let found = |ending: &str| {
        Code::BundleMissing.says(format!("{who} has {what}{ending}")).at(object.place_of(endpoint.bundle()))
    };
    match (audit.bundle_owner(endpoint), object.is_live()) {
        (None, true) => Some(found(", so every call fails").fix(FIX)),
        (None, false) => is_certain.then(|| found(", and nothing here will fill it").fix(FIX)),
        (Some(owner), true) => {
            let fix = format!("{owner}; if the install is not brand new, read that controller's log");
            Some(found(" yet").severity(Severity::Warning).fix(fix))
        }
        (Some(_), false) => None,
    }
}
