//! What each planned place holds now.

use std::collections::HashMap;

use super::running::Running;
use crate::kube::{Endpoint, Kind, Object, Ref, Store};
use crate::pki::Certificate;
use crate::plan::{Block, Content, Plan};
use crate::survey::{self, PemField};
use crate::yaml::Node;

/// An entry, caBundle or other field that the plan writes certificates into.
pub struct Holder<'s, 'a> {
    pub target: Target<'a>,
    pub planned: Vec<Block>,
    pub running: &'s [Certificate],
}

pub enum Target<'a> {
    Entry(Store, String),
    Bundle(Endpoint<'a>),
    /// Its index in the plan's fields.
    Field(usize),
}

impl<'a> Target<'a> {
    pub fn content_in<'p>(&self, plan: &'p mut Plan<'a>) -> Option<&'p mut Content> {
        match self {
            Self::Entry(store, name) => plan.stores.entry_mut(store, name),
            Self::Bundle(endpoint) => plan.endpoints.bundle_mut(endpoint),
            Self::Field(index) => plan.objects.pem_field_mut(*index),
        }
    }
}

impl<'s> Holder<'s, '_> {
    pub fn is_bundle(&self) -> bool {
        matches!(self.target, Target::Bundle(_))
    }

    /// What it trusts now. An entry may also hold a leaf that something else has signed.
    pub fn anchors(&self) -> impl Iterator<Item = &'s Certificate> {
        self.running
            .iter()
            .filter(|held| self.is_bundle() || held.can_sign() || *held.issuer() == held.profile().subject)
    }

    pub fn holds(&self, certificate: &Certificate) -> bool {
        self.planned.contains(&Block::Supplied(certificate.clone()))
    }
}

impl<'s, 'a> Running<'_, 's, 'a> {
    pub fn holders(&self, plan: &Plan<'a>) -> Vec<Holder<'s, 'a>> {
        let inventory = &self.live.inventory;
        let elsewhere: HashMap<_, _> =
            inventory.values.iter().filter_map(|value| Some((Address::of(value)?, value))).collect();
        let holder = |target, content: &Content, running: Option<&'s PemField>| Holder {
            target,
            planned: content.blocks(),
            running: running.map_or(&[], |value| &value.certificates),
        };

        let mut holders = Vec::new();
        for (store, planned) in plan.stores.iter() {
            holders.extend(planned.contents().map(|(name, content)| {
                let former = self.users.predecessors.former(store).and_then(|former| inventory.value(former, name));
                holder(Target::Entry(store.clone(), name.into()), content, former.or(inventory.value(store, name)))
            }));
        }
        for (endpoint, content) in plan.endpoints.bundles() {
            // An endpoint that is new, or has a new name, starts from what the others of its Service trust.
            let sibling = || {
                let routes = self.live.routes_to(&endpoint.written_service(&self.cx.survey.objects)?);
                routes.iter().flat_map(|route| &route.endpoints).find_map(|other| inventory.at(other.bundle()))
            };
            let twin = elsewhere.get(&Address::bundle(endpoint)).copied();
            holders.push(holder(Target::Bundle(*endpoint), content, twin.or_else(sibling)));
        }
        for (index, (object, node, content)) in plan.objects.pem_fields().enumerate() {
            holders.push(holder(Target::Field(index), content, elsewhere.get(&Address::field(object, *node)).copied()));
        }
        holders
    }
}

/// Finds a place in another stream.
#[derive(PartialEq, Eq, Hash)]
enum Address<'a> {
    /// Webhooks go by their names, since their order may change.
    Bundle(Kind, &'a str, Option<&'a str>),
    Field(&'a str, Ref, String),
}

impl<'a> Address<'a> {
    fn of(value: &PemField<'a>) -> Option<Self> {
        match &value.location {
            survey::Location::Entry(..) => None,
            survey::Location::Bundle(endpoint) => Some(Self::bundle(endpoint)),
            survey::Location::Field => Some(Self::field(&value.object, value.node)),
        }
    }

    fn bundle(endpoint: &Endpoint<'a>) -> Self {
        Self::Bundle(endpoint.object.kind, endpoint.object.name, endpoint.entry_name())
    }

    fn field(object: &Object<'a>, node: Node<'a>) -> Self {
        Self::Field(object.kind_name, object.reference(), node.path_from(object.node))
    }
}
