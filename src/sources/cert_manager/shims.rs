//! Ingresses and Gateways whose annotations have cert-manager make a Certificate for each of their Secrets.

use std::collections::HashSet;

use super::secret_of;
use crate::context::Context;
use crate::kube::{Kind, Object, Ref};
use crate::plan::Plan;
use crate::yaml::Node;

const ISSUER_ANNOTATIONS: [&str; 2] = ["cert-manager.io/issuer", "cert-manager.io/cluster-issuer"];
/// On an Ingress, it orders from the cluster's default issuer.
const DEFAULT_ISSUER_ANNOTATION: &str = "kubernetes.io/tls-acme";

pub struct Shim<'a> {
    pub object: Object<'a>,
    pub secrets: Vec<Ref>,
    annotations: Vec<Node<'a>>,
}

impl<'a> Shim<'a> {
    pub fn all(cx: &Context<'_, 'a>) -> Vec<Self> {
        cx.survey.objects.iter().filter_map(Self::of).collect()
    }

    fn of(object: Object<'a>) -> Option<Self> {
        let names = match object.kind {
            Kind::Ingress => ingress_secrets(object),
            Kind::Gateway | Kind::ListenerSet => listener_secrets(object),
            _ => return None,
        };
        let by_default = object.annotation(DEFAULT_ISSUER_ANNOTATION);
        // The words that Go's `strconv.ParseBool` takes for true.
        let is_on = matches!(by_default.str(), Some("1" | "t" | "T" | "true" | "True" | "TRUE"));
        let named = ISSUER_ANNOTATIONS.into_iter().map(|key| object.annotation(key)).filter(|node| node.exists());
        let annotations: Vec<_> = named.chain((is_on && object.kind == Kind::Ingress).then_some(by_default)).collect();
        let secrets: Vec<_> = names.into_iter().map(|name| Ref::new(object.namespace, name)).collect();
        (!annotations.is_empty() && !secrets.is_empty()).then_some(Self { object, secrets, annotations })
    }
}

/// cert-manager passes over an entry with no hosts.
fn ingress_secrets<'a>(ingress: Object<'a>) -> Vec<&'a str> {
    let entries = ingress.spec().get("tls").items().filter(|tls| tls.get("hosts").items().next().is_some());
    entries.filter_map(|tls| text(tls.get("secretName"))).collect()
}

/// It passes over a listener with no host name or that does not end TLS, and Secrets of other namespaces.
fn listener_secrets<'a>(gateway: Object<'a>) -> Vec<&'a str> {
    let is_unset_or = |node, usual| text(node).is_none_or(|value| value == usual);
    let listeners = gateway.spec().get("listeners").items();
    let listeners =
        listeners.filter(|it| text(it.get("hostname")).is_some() && is_unset_or(it.at(&["tls", "mode"]), "Terminate"));
    let references = listeners.flat_map(|listener| listener.at(&["tls", "certificateRefs"]).items());
    let own = references
        .filter(|it| is_unset_or(it.get("kind"), "Secret") && is_unset_or(it.get("namespace"), gateway.namespace));
    own.filter_map(|reference| text(reference.get("name"))).collect()
}

fn text<'a>(node: Node<'a>) -> Option<&'a str> {
    node.str().filter(|text| !text.is_empty())
}

/// Drops the annotations of those whose Secrets certwire fills, every one.
pub fn silence<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>, shims: &[Shim<'a>]) {
    let fulfilled = cx.survey.objects.of(Kind::Certificate).filter(|certificate| plan.objects.removes(certificate));
    let filled: HashSet<_> = fulfilled.map(secret_of).collect();
    for shim in shims.iter().filter(|shim| !cx.skips(&shim.object)) {
        if shim.secrets.iter().all(|secret| filled.contains(secret)) {
            plan.objects.drop_annotations(shim.annotations.iter().copied());
        }
    }
}
