//! cainjector's annotations: serving them, and knowing when that cannot be done.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::kube::{Endpoint, Kind, Object, Ref, Store};
use crate::plan::{Content, Context, Plan};
use crate::survey::{INJECT_FROM_CERTIFICATE, INJECT_FROM_SECRET, Injection};
use crate::yaml::Node;

/// Gives each object that asks for it the `ca.crt` of a Secret that certwire writes.
pub fn serve<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>) {
    for object in cx.survey.objects.iter().filter(|object| object.kind.holds_endpoints() && !cx.skips(object)) {
        let secret = cx.survey.injected_secret(&object);
        let Some(bundle) = secret.and_then(|secret| plan.entry(&Store::secret(&secret), "ca.crt")) else { continue };
        let bundle = Content::of(bundle.materials());
        Endpoint::all_of(object).for_each(|endpoint| plan.set_bundle(endpoint, bundle.clone()));
        plan.served_annotations
            .extend(Injection::of(&object, &cx.survey.objects).into_iter().flat_map(|(_, nodes)| nodes));
    }
}

/// The Certificates whose CA is asked for where certwire cannot put it, each with the reason.
pub fn unservable<'a>(cx: &Context<'_, 'a>, certificates: &[Object<'a>]) -> HashMap<Object<'a>, String> {
    let mut reasons = HashMap::new();
    if certificates.is_empty() {
        return reasons;
    }
    let mut by_secret = HashMap::new();
    for certificate in certificates {
        by_secret.extend(
            certificate
                .spec()
                .get("secretName")
                .str()
                .map(|name| (Ref::new(certificate.namespace, name), *certificate)),
        );
    }
    let mut hooks_by_certificate: HashMap<_, Vec<_>> = HashMap::new();
    for object in cx.survey.objects.iter() {
        let asked = cx
            .survey
            .injected_secret(&object)
            .and_then(|secret| by_secret.get(&secret))
            .filter(|_| object.kind.holds_endpoints());
        if let Some(&certificate) = asked {
            let is_filled_later = object.kind.is_webhook_configuration() && Endpoint::all_of(object).next().is_none();
            if cx.skips(&object) || is_filled_later {
                reasons.insert(certificate, format!("{object} asks for its CA, and is skipped or has no webhooks yet"));
            }
            if stands_in_for_a_hook(cx, &object) {
                let why =
                    format!("{object} has no rules, so a hook that Helm 3 hides may replace it and ask for its CA");
                reasons.insert(certificate, why);
            }
            hooks_by_certificate.entry(certificate).or_default().extend(object.node.get("webhooks").items());
        } else if !object.kind.holds_endpoints() {
            for name in embedded_requests(object) {
                let certificate = cx.survey.objects.find(Kind::Certificate, &name).or(by_secret.get(&name).copied());
                reasons.extend(certificate.map(|certificate| {
                    (certificate, format!("{object} asks for its CA, in a place that certwire cannot serve"))
                }));
            }
        }
    }
    for (certificate, hooks) in hooks_by_certificate {
        if let Some(crd) = converted_out_of_sight(cx, &hooks) {
            reasons.insert(
                certificate,
                format!("the CRD {crd} has several versions, is not in the manifests, and may ask for its CA"),
            );
        }
    }
    for (secret, certificate) in by_secret {
        if let Some(operator) = injected_at_run_time(cx, certificate, &secret) {
            reasons.insert(certificate, format!("{operator} makes its own webhooks, which may ask for its CA"));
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
    versions.into_iter().find(|(crd, versions)| versions.len() > 1 && is_absent(crd)).map(|(crd, _)| crd)
}
