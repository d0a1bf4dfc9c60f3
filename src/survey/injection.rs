//! Annotations that ask a controller for a certificate or a bundle.

use crate::kube::{Kind, Object, Objects, Ref};
use crate::vocabulary::{Topic, words};
use crate::yaml::Node;

pub const INJECT_FROM_SECRET: &str = "cert-manager.io/inject-ca-from-secret";
pub const INJECT_FROM_CERTIFICATE: &str = "cert-manager.io/inject-ca-from";
/// cert-manager's annotation from before v0.11, which charts still write beside the current one.
const LEGACY_FROM_CERTIFICATE: &str = "certmanager.k8s.io/inject-ca-from";
const SERVICE_CA_INJECT: [&str; 2] =
    ["service.beta.openshift.io/inject-cabundle", "service.alpha.openshift.io/inject-cabundle"];
const SERVICE_CA_SECRET: [&str; 2] =
    ["service.beta.openshift.io/serving-cert-secret-name", "service.alpha.openshift.io/serving-cert-secret-name"];

/// Where an object asks for its bundle to come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Injection {
    Certificate(Ref),
    Secret(Ref),
    ServiceCa,
    /// The API server's own CA, or an injector that certwire does not know.
    Other,
}

impl Injection {
    /// The injection that an object asks for, with the annotations that ask. Malformed references are ignored.
    pub fn of<'a>(object: &Object<'a>, objects: &Objects) -> Option<(Self, Vec<Node<'a>>)> {
        let named = |key, kind| {
            let (namespace, name) = object.annotation(key).str()?.split_once('/')?;
            let is_name = |text: &str| {
                !text.is_empty() && text.chars().all(|c| c.is_ascii_lowercase() || "0123456789-.".contains(c))
            };
            (is_name(namespace) && is_name(name)).then(|| objects.resolve_in(object, kind, namespace, name))
        };
        let (injection, keys) = if let Some(secret) = named(INJECT_FROM_SECRET, Kind::Secret) {
            (Self::Secret(secret), &[INJECT_FROM_SECRET][..])
        } else if let Some(certificate) = named(INJECT_FROM_CERTIFICATE, Kind::Certificate) {
            (Self::Certificate(certificate), &[INJECT_FROM_CERTIFICATE, LEGACY_FROM_CERTIFICATE][..])
        } else if SERVICE_CA_INJECT.iter().any(|key| object.is_marked(key)) {
            (Self::ServiceCa, &SERVICE_CA_INJECT[..])
        } else {
            let mut annotations = object.node.at(&["metadata", "annotations"]).entries();
            let is_request = |value: Node| {
                value.str().is_some_and(|text| text == "true" || text.contains('/') && !text.contains('$'))
            };
            let (_, node) = annotations.find(|&(key, value)| asks_for_a_bundle(key) && is_request(value))?;
            return Some((Self::Other, vec![node]));
        };
        Some((injection, keys.iter().map(|key| object.annotation(key)).filter(|node| node.exists()).collect()))
    }
}

fn asks_for_a_bundle(annotation: &str) -> bool {
    let words = words(annotation);
    Topic::Inject.is_among(&words)
        && Topic::CaBundle.is_among(&words)
        && ![INJECT_FROM_SECRET, INJECT_FROM_CERTIFICATE].contains(&annotation)
}

/// The Secret that a Service asks OpenShift's service CA for, and the annotations that ask.
pub fn service_ca_secret<'a>(service: &Object<'a>) -> Option<(Ref, [Node<'a>; 2])> {
    let annotations = SERVICE_CA_SECRET.map(|key| service.annotation(key));
    let name = annotations.iter().filter_map(|node| node.str()).find(|name| !name.is_empty())?;
    Some((Ref::new(service.namespace, name), annotations))
}
