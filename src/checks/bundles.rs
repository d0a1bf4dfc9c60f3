//! Endpoints that have nothing to verify with.

use super::audit::Audit;
use super::olm;
use crate::finding::{Code, Finding, Severity};
use crate::kube::{Endpoint, Object, Route};
use crate::survey::{INJECT_FROM_CERTIFICATE, INJECT_FROM_SECRET};
use crate::yaml::Node;

const FIX: &str = "set `caBundle` to the CA of the serving certificate, or pipe the manifests through certwire";

pub fn check(audit: &Audit) -> Vec<Finding> {
    let operators: Vec<_> = olm::originals(audit).collect();
    let mut findings = Vec::new();
    for route in &audit.survey.routes {
        // Unless the backend and its ServiceAccount are in the input, a controller outside it may fill the bundle.
        let shows_backend_rbac =
            route.backends.iter().any(|backend| audit.shows_rights_of(&audit.survey.workloads[backend.workload]));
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
        let finding = Code::SkipVerify.says(format!(
            "{object} has `insecureSkipTLSVerify`, so the API server trusts whoever answers at {}",
            route.name.host()
        ));
        let fix = format!(
            "give it a caBundle instead: add `servers: [{{service: {}}}]` to certwire's configuration",
            route.name
        );
        return Some(finding.at(object.place_of(endpoint.skip_verify())).fix(fix));
    }
    let Some(end) = bundle.iter().map(|ca| ca.validity().not_after).max() else {
        // The certificate must be for NAME.NAMESPACE.svc wherever the Service leads, and no public CA signs that.
        let leads_outside = route.service.is_some_and(|it| it.0.spec().get("selector").entries().next().is_none());
        let is_suspect = leads_outside || injection_request(&object).is_some();
        let likely = || missing(audit, endpoint, is_suspect).map(|finding| finding.severity(Severity::Warning));
        return missing(audit, endpoint, is_certain).or_else(likely);
    };
    let stays = || object.is_live() || audit.bundle_owner(endpoint).is_none();
    (end < audit.now && !audit.sees_certificate_of(route) && stays()).then(|| {
        let finding = Code::Expired.says(format!("the caBundle of {object} expired at {end}"));
        finding.at(object.place_of(endpoint.bundle())).fix("renew the CA and the serving certificate")
    })
}

/// The annotation that asks cert-manager for a bundle. If the bundle has no owner all the same, it is malformed.
fn injection_request<'a>(object: &Object<'a>) -> Option<Node<'a>> {
    let annotations = [INJECT_FROM_SECRET, INJECT_FROM_CERTIFICATE].map(|key| object.annotation(key));
    annotations.into_iter().find(|annotation| annotation.str().is_some_and(|text| !text.is_empty()))
}

fn has_placeholder<'a>(audit: &Audit<'_, 'a>, endpoint: &Endpoint<'a>) -> bool {
    endpoint.bundle().str().is_some_and(|text| !text.is_empty()) && audit.survey.inventory.anchors(endpoint).is_empty()
}

fn missing<'a>(audit: &Audit<'_, 'a>, endpoint: &Endpoint<'a>, is_certain: bool) -> Option<Finding> {
    let object = endpoint.object;
    let who = endpoint.entry_name().map_or_else(|| object.to_string(), |webhook| format!("{webhook} in {object}"));
    let what = match audit.survey.inventory.at(endpoint.bundle()) {
        Some(_) => "a malformed caBundle (it must be PEM with its line breaks, base64-encoded once)",
        None if has_placeholder(audit, endpoint) => "a caBundle with no certificate in it",
        None => "no caBundle",
    };
    let found = |ending: &str| {
        Code::BundleMissing.says(format!("{who} has {what}{ending}")).at(object.place_of(endpoint.bundle()))
    };
    let unfilled = |ending: &str| match injection_request(&object) {
        Some(annotation) => {
            let is_variable =
                annotation.str().is_some_and(|it| it.contains(|c: char| "${%".contains(c) || c.is_uppercase()));
            let why = if is_variable { "holds a variable that was not expanded" } else { "is not NAMESPACE/NAME" };
            let finding = found(&format!(", and its `inject-ca-from` annotation for cert-manager {why}"));
            finding
                .at(object.place_of(annotation))
                .fix("set the annotation to NAMESPACE/NAME, or fix the build step that should fill it in")
        }
        None => found(ending).fix(FIX),
    };
    match (audit.bundle_owner(endpoint), object.is_live()) {
        (None, true) => Some(unfilled(", so every call fails")),
        (None, false) => is_certain.then(|| unfilled(", and nothing in the manifests will fill it")),
        (Some(owner), true) => {
            let fix = format!("{owner}; if the install is not brand new, read that controller's log");
            Some(found(" yet").severity(Severity::Warning).fix(fix))
        }
        (Some(_), false) => None,
    }
}
