//! cainjector's annotations: serving them, and knowing when that cannot be done.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::requests::WantedCertificate;
use super::{running, secret_of};
use crate::context::Context;
use crate::finding::{Code, Finding, Named, Reason};
use crate::kube::{Endpoint, Kind, Object, Ref, Store};
use crate::plan::{Content, Plan};
use crate::sight::Presence;
use crate::survey::{INJECT_FROM_CERTIFICATE, INJECT_FROM_SECRET, Injection, ServingCandidate};
use crate::yaml::Node;

/// Gives each object that asks for it the `ca.crt` of a Secret that certwire writes.
pub fn serve<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>) {
    for object in cx.survey.objects.iter().filter(|object| object.kind.holds_endpoints() && !cx.skips(object)) {
        let secret = cx.survey.injected_secret(&object);
        let Some(bundle) = secret.and_then(|secret| plan.stores.entry(&Store::secret(&secret), "ca.crt")) else {
            continue;
        };
        let bundle = Content::of(bundle.blocks());
        Endpoint::all_of(object).for_each(|endpoint| plan.endpoints.set_bundle(endpoint, bundle.clone()));
        plan.objects
            .drop_annotations(Injection::of(&object, &cx.survey.objects).into_iter().flat_map(|(_, nodes)| nodes));
    }
}

/// The Secrets whose CA an object out of reach asks for, each with such an object.
pub fn out_of_reach<'a>(cx: &Context<'_, 'a>) -> HashMap<Ref, Object<'a>> {
    // Scaffolds annotate every CRD, and cainjector passes over those with no conversion webhook.
    let takes_a_bundle =
        |object: &Object| object.kind.is_webhook_configuration() || Endpoint::all_of(*object).next().is_some();
    let askers = cx.endpoints_out_of_reach().filter(takes_a_bundle);
    askers.filter_map(|object| Some((cx.survey.injected_secret(&object)?, object))).collect()
}

/// Neither certwire nor cert-manager can give `asker` its bundle.
pub fn stranded(cx: &Context, request: &WantedCertificate, asker: &Object) -> Option<Finding> {
    let WantedCertificate { object, secret, .. } = request;
    (cx.cert_manager() == Presence::Absent && !running::is_taken_over(cx, secret)).then(|| {
        let outcome =
            format!("the cluster has no cert-manager to issue {object}, and certwire cannot issue it instead");
        let finding = Code::BundleMissing.because(outcome, &Reason::AskerOutOfReach(Named::of(asker)));
        finding.at(object.place()).related("this object asks for the CA", asker.place())
    })
}

/// The Secrets whose CA an endpoint asks for, or that its backend would serve.
pub fn dialled<'a>(cx: &Context<'_, 'a>, requests: &[WantedCertificate<'a>]) -> HashSet<Ref> {
    let survey = cx.survey;
    let askers =
        survey.objects.iter().filter(|object| object.kind.holds_endpoints()).chain(cx.endpoints_out_of_reach());
    let mut dialled: HashSet<_> = askers.filter_map(|object| survey.injected_secret(&object)).collect();
    let profiles: HashMap<_, _> = requests
        .iter()
        .filter_map(|request| Some((&request.secret, &request.terms.as_ref().ok()?.0.profile)))
        .collect();
    for route in &survey.routes {
        let offers = |secret: &Ref| match profiles.get(secret) {
            Some(profile) => vec![ServingCandidate::planned(profile, route, survey.is_injected(route, secret)).of(())],
            None => survey.offers(route, secret).into_iter().map(|offer| offer.map(drop)).collect(),
        };
        let served = route.backends.iter().filter_map(|backend| survey.choose_served(route, backend, &[], offers));
        dialled.extend(served.map(|served| served.secret));
    }
    dialled
}

/// The Secrets of the Certificates whose CA is asked for where certwire cannot put it, each with the reason.
pub fn asked_out_of_reach<'a>(cx: &Context<'_, 'a>, certificates: &[Object<'a>]) -> HashMap<Ref, Reason> {
    let mut reasons = HashMap::new();
    if certificates.is_empty() {
        return reasons;
    }
    let by_secret: HashMap<_, _> = certificates.iter().map(|&object| (secret_of(object), object)).collect();
    let mut hooks_by_certificate: HashMap<_, Vec<_>> = HashMap::new();
    for object in cx.survey.objects.iter() {
        let asked = cx
            .survey
            .injected_secret(&object)
            .and_then(|secret| by_secret.get(&secret))
            .filter(|_| object.kind.holds_endpoints());
        if let Some(&certificate) = asked {
            let is_filled_later = !cx.is_hidden(&object)
                && object.kind.is_webhook_configuration()
                && Endpoint::all_of(object).next().is_none();
            let reason = (stands_in_for_a_hook(cx, &object).then(|| Reason::HookMayAsk(Named::of(object))))
                // A hidden hook is an endpoint out of reach, which `chains` weighs against a running install.
                .or_else(|| cx.skipped(&object).filter(|_| !cx.is_hidden(&object)))
                .or_else(|| is_filled_later.then(|| Reason::AskerWithoutWebhooks(Named::of(object))));
            reasons.extend(reason.map(|reason| (secret_of(certificate), reason)));
            hooks_by_certificate.entry(certificate).or_default().extend(object.node.get("webhooks").items());
        } else if !object.kind.holds_endpoints() {
            for name in embedded_requests(object) {
                let certificate = cx.survey.objects.find(Kind::Certificate, &name).or(by_secret.get(&name).copied());
                reasons.extend(
                    certificate.map(|certificate| (secret_of(certificate), Reason::AskedInTemplate(Named::of(object)))),
                );
            }
        }
    }
    for (certificate, hooks) in hooks_by_certificate {
        if let Some(crd) = converted_out_of_sight(cx, &hooks) {
            reasons.insert(secret_of(certificate), Reason::CrdMayAsk(Named::of(crd)));
        }
    }
    for (secret, certificate) in by_secret {
        if let Some(operator) = injected_at_run_time(cx, certificate, &secret) {
            reasons.insert(secret, Reason::OperatorMayAsk(Named::of(operator)));
        }
    }
    reasons
}

fn stands_in_for_a_hook(cx: &Context, configuration: &Object) -> bool {
    let mut rules = configuration.node.get("webhooks").items().map(|webhook| webhook.get("rules")).peekable();
    let is_idle = rules.peek().is_some() && rules.all(|rules| rules.is_seq() && rules.items().next().is_none());
    is_idle && cx.may_lack_hooks()
}

/// An operator that is told of a certificate for a Service that is not in the stream, and may create webhooks for it.
fn injected_at_run_time<'a>(cx: &Context<'_, 'a>, certificate: Object<'a>, secret: &Ref) -> Option<Object<'a>> {
    let survey = cx.survey;
    let mut services =
        certificate.spec().get("dnsNames").items().filter_map(|name| Ref::of_host(name.str()?)).peekable();
    let is_for_outside =
        services.peek().is_some() && services.all(|service| survey.objects.find(Kind::Service, &service).is_none());
    let store = Store::secret(secret);
    if !is_for_outside || survey.workloads.users(&store).any(|user| user.requires(&store)) {
        return None;
    }
    let kinds = [Kind::ValidatingWebhookConfiguration, Kind::MutatingWebhookConfiguration];
    let mut told = survey.workloads.naming(&secret.name).chain(survey.workloads.naming(certificate.name));
    let operator = told.find(|workload| kinds.iter().any(|kind| survey.rbac.may_create(&workload.account, *kind, "")));
    operator.map(|workload| workload.object)
}

/// What inject annotations name inside an object: in templates for other objects, or in manifests held as text.
fn embedded_requests(object: Object) -> Vec<Ref> {
    // Charts that put one set of annotations on everything ask nothing of cainjector by that.
    let own = object.node.at(&["metadata", "annotations"]);
    let finder = memchr::memmem::Finder::new(INJECT_FROM_CERTIFICATE);
    let is_template = object.is_custom_resource() || object.kind == Kind::ConfigMap;
    let mut names = Vec::new();
    for node in
        object.node.scalars().filter(|node| is_template && (object.is_custom_resource() || node.parent() != own))
    {
        let text = node.str().unwrap_or_default();
        if matches!(node.key(), Some(INJECT_FROM_CERTIFICATE | INJECT_FROM_SECRET)) {
            names.push(text);
        }
        for start in finder.find_iter(text.as_bytes()) {
            let mut words =
                text[start..].split([' ', '"', '\'', ':', ',', '}', '\\', '\r', '\n']).filter(|word| !word.is_empty());
            names.extend(words.nth(1));
        }
    }
    names.into_iter().map(|name| Ref::parse(name, object.namespace)).collect()
}

/// A custom resource that these webhooks list in several versions, and whose CRD is not in the stream.
fn converted_out_of_sight(cx: &Context, hooks: &[Node]) -> Option<String> {
    let mut versions: BTreeMap<String, BTreeSet<&str>> = BTreeMap::new();
    for rule in hooks.iter().flat_map(|hook| hook.get("rules").items()) {
        let listed = |field| rule.get(field).items().filter_map(Node::str).filter(|word| !word.contains('*'));
        for group in listed("apiGroups").filter(|group| group.contains('.') && !group.ends_with(".k8s.io")) {
            for resource in listed("resources").filter(|resource| !resource.contains('/')) {
                versions.entry(format!("{resource}.{group}")).or_default().extend(listed("apiVersions"));
            }
        }
    }
    let is_absent = |crd: &str| cx.survey.objects.find(Kind::CustomResourceDefinition, &Ref::new("", crd)).is_none();
    // A deploy has applied `crds/` before the render, so they are in the dump.
    let sees_all = cx.has_whole_render() && cx.sight.is_dump_complete;
    let is_unknown = |crd: &str| !sees_all && !cx.endpoints_out_of_reach().any(|known| known.name == crd);
    versions
        .into_iter()
        .find(|(crd, versions)| versions.len() > 1 && is_absent(crd) && is_unknown(crd))
        .map(|(crd, _)| crd)
}
