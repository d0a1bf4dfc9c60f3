//! What webhooks, APIServices and conversion webhooks get.

use std::collections::BTreeMap;

use super::Content;
use crate::kube::{Endpoint, Ref};
use crate::pki::Identity;
use crate::yaml::Node;

/// The planned changes to `caBundle` and `failurePolicy` fields.
#[derive(Default)]
pub struct EndpointEdits<'a> {
    /// By the endpoint's `config` node.
    bundles: BTreeMap<Node<'a>, (Endpoint<'a>, Content)>,
    failing_closed: Vec<Endpoint<'a>>,
    wirings: Vec<Wiring>,
}

/// A Service port, and a certificate of ours that it serves.
pub struct Wiring {
    /// Its index in the survey's routes.
    pub route: usize,
    pub secret: Ref,
    pub certificate: Identity,
}

impl<'a> EndpointEdits<'a> {
    pub fn set_bundle(&mut self, endpoint: Endpoint<'a>, content: Content) {
        self.bundles.insert(endpoint.config, (endpoint, content));
    }

    /// Leaves the endpoint's caBundle as the manifests have it.
    pub fn withdraw_bundle(&mut self, endpoint: &Endpoint<'a>) {
        self.bundles.remove(&endpoint.config);
    }

    pub fn bundle(&self, endpoint: &Endpoint<'a>) -> Option<&Content> {
        self.bundles.get(&endpoint.config).map(|(_, content)| content)
    }

    pub fn bundle_mut(&mut self, endpoint: &Endpoint<'a>) -> Option<&mut Content> {
        self.bundles.get_mut(&endpoint.config).map(|(_, content)| content)
    }

    pub fn bundles(&self) -> impl Iterator<Item = &(Endpoint<'a>, Content)> {
        self.bundles.values()
    }

    /// Gives a webhook `failurePolicy: Fail`.
    pub fn fail_closed(&mut self, webhook: Endpoint<'a>) {
        self.failing_closed.push(webhook);
    }

    pub fn failing_closed(&self) -> &[Endpoint<'a>] {
        &self.failing_closed
    }

    pub fn add_wiring(&mut self, wiring: Wiring) {
        self.wirings.push(wiring);
    }

    pub fn wirings(&self) -> impl Iterator<Item = &Wiring> + Clone {
        self.wirings.iter()
    }
}
