//! What the API server dials: webhook entries, APIServices and CRD conversion webhooks.

use std::collections::BTreeMap;

use super::{Backend, Kind, Object, Objects, Ref, Service, Workloads};
use crate::finding::Place;
use crate::yaml::Node;

const DEFAULT_PORT: i64 = 443;

/// One client configuration through which the API server calls out over TLS.
#[derive(Clone, Copy)]
pub struct Endpoint<'a> {
    pub object: Object<'a>,
    /// The mapping with `service` or `url`, and `caBundle`.
    pub config: Node<'a>,
}

/// A Service port, the endpoints that dial it, and the containers behind it.
#[derive(Clone)]
pub struct Route<'a> {
    pub name: Ref,
    /// `None` for the Service as a whole.
    pub port: Option<i64>,
    /// `None` if the Service is not in the stream.
    pub service: Option<Service<'a>>,
    pub endpoints: Vec<Endpoint<'a>>,
    pub backends: Vec<Backend>,
}

pub(super) fn client_configs<'a>(object: &Object<'a>) -> Vec<Node<'a>> {
    let conversion = || object.spec().get("conversion");
    let mut configs = match object.kind {
        kind if kind.is_webhook_configuration() => {
            object.node.get("webhooks").items().map(|webhook| webhook.get("clientConfig")).collect()
        }
        Kind::ApiService if object.spec().get("service").is_map() => vec![object.spec()],
        Kind::CustomResourceDefinition if conversion().get("strategy").str() != Some("None") => {
            vec![conversion().at(&["webhook", "clientConfig"]), conversion().get("webhookClientConfig")]
        }
        _ => Vec::new(),
    };
    configs.retain(|config| config.is_map());
    configs
}

impl<'a> Endpoint<'a> {
    pub fn all_of(object: Object<'a>) -> impl Iterator<Item = Self> {
        client_configs(&object).into_iter().map(move |config| Self { object, config })
    }

    /// The name of the webhook entry; other endpoints are alone in their object.
    pub fn entry_name(&self) -> Option<&'a str> {
        self.config.parent().get("name").str().filter(|_| self.object.kind.is_webhook_configuration())
    }

    pub fn bundle(&self) -> Node<'a> {
        self.config.get("caBundle")
    }

    pub fn skip_verify(&self) -> Node<'a> {
        self.config.get("insecureSkipTLSVerify")
    }

    pub fn skips_verification(&self) -> bool {
        self.skip_verify().bool() == Some(true)
    }

    /// The Service that the endpoint dials, after kustomize has updated references to renamed objects.
    pub fn service(&self, objects: &Objects) -> Option<Ref> {
        self.written_service(objects)
            .map(|written| objects.resolve_in(&self.object, Kind::Service, &written.namespace, &written.name))
    }

    /// The Service as the reference spells it.
    pub fn written_service(&self, objects: &Objects) -> Option<Ref> {
        let service = self.config.get("service");
        let namespace = service.get("namespace").str().filter(|namespace| !namespace.is_empty());
        Some(Ref::new(namespace.unwrap_or(objects.default_namespace()), service.get("name").str()?))
    }
}

impl<'a> Route<'a> {
    /// Whether any caller checks the certificate that is served here.
    pub fn is_verified(&self) -> bool {
        self.endpoints.iter().any(|endpoint| !endpoint.skips_verification())
    }

    /// In the order of their names, so that nothing depends on the order of documents.
    pub fn all(objects: &Objects<'a>, workloads: &Workloads<'a>) -> Vec<Self> {
        let mut ports: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for endpoint in objects.iter().flat_map(Endpoint::all_of) {
            if let Some(name) = endpoint.service(objects) {
                let port = endpoint.config.at(&["service", "port"]).int().unwrap_or(DEFAULT_PORT);

                ports.entry((name, port)).or_default().push(endpoint);
            }
        }
        let route = |((name, port), endpoints)| Self { endpoints, ..Self::new(name, Some(port), objects, workloads) };
        ports.into_iter().map(route).collect()
    }

    /// A route that no endpoint dials.
    pub fn new(name: Ref, port: Option<i64>, objects: &Objects<'a>, workloads: &Workloads<'a>) -> Self {
        let service = objects.find(Kind::Service, &name).map(Service);
        let backends = service.map(|service| service.backends(port, workloads)).unwrap_or_default();
        Self { name, port, service, endpoints: Vec::new(), backends }
    }

    /// Where the route is first asked for.
    pub fn place(&self) -> Place {
        let dialled = self.endpoints.first().map(|first| first.object.place_of(first.config.at(&["service", "name"])));
        dialled.or(self.service.map(|service| service.0.place())).unwrap_or_default()
    }
}
