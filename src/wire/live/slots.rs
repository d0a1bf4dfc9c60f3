//! What each planned place holds now.

use std::collections::HashMap;

use super::running::Running;
use crate::kube::{Endpoint, Kind, Object, Ref, Store};
use crate::pki::Certificate;
use crate::plan::{Content, Material, Plan};
use crate::survey::{self, Value};
use crate::yaml::Node;

/// A place in the plan that holds certificates.
pub struct Slot<'s, 'a> {
    pub spot: Spot<'a>,
    pub planned: Vec<Material>,
    pub running: &'s [Certificate],
}

pub enum Spot<'a> {
    Entry(Store, String),
    Bundle(Endpoint<'a>),
    /// Its index in the plan's fields.
    Field(usize),
}

impl<'a> Spot<'a> {
    pub fn content_in<'p>(&self, plan: &'p mut Plan<'a>) -> Option<&'p mut Content> {
        match self {
            Self::Entry(store, name) => Some(&mut plan.stores.get_mut(store)?.entries.get_mut(name)?.content),
            Self::Bundle(endpoint) => Some(&mut plan.bundles.get_mut(&endpoint.config)?.1),
            Self::Field(index) => Some(&mut plan.fields.get_mut(*index)?.2),
        }
    }
}

impl<'s> Slot<'s, '_> {
    pub fn is_bundle(&self) -> bool {
        matches!(self.spot, Spot::Bundle(_))
    }

    /// What it trusts now. An entry may also hold a leaf that something else has signed.
    pub fn anchors(&self) -> impl Iterator<Item = &'s Certificate> {
        self.running
            .iter()
            .filter(|held| self.is_bundle() || held.can_sign() || *held.issuer() == held.profile().subject)
    }

    pub fn holds(&self, certificate: &Certificate) -> bool {
        self.planned.contains(&Material::Supplied(certificate.clone()))
    }
}

impl<'s, 'a> Running<'_, 's, 'a> {
    pub fn slots(&self, plan: &Plan<'a>) -> Vec<Slot<'s, 'a>> {
        let material = &self.live.material;
        let elsewhere: HashMap<_, _> =
            material.values.iter().filter_map(|value| Some((Address::of(value)?, value))).collect();
        let slot = |spot, content: &Content, running: Option<&'s Value>| Slot {
            spot,
            planned: content.materials(),
            running: running.map_or(&[], |value| &value.certificates),
        };

        let mut slots = Vec::new();
        for (store, planned) in &plan.stores {
            slots.extend(planned.contents().map(|(name, content)| {
                slot(Spot::Entry(store.clone(), name.into()), content, material.value(store, name))
            }));
        }
        for (endpoint, content) in plan.bundles.values() {
            // An endpoint that is new, or has a new name, starts from what the others of its Service trust.
            let sibling = || {
                let routes = self.live.routes_to(&endpoint.written_service(&self.cx.survey.objects)?);
                routes.iter().flat_map(|route| &route.endpoints).find_map(|other| material.at(other.bundle()))
            };
            let twin = elsewhere.get(&Address::bundle(endpoint)).copied();
            slots.push(slot(Spot::Bundle(*endpoint), content, twin.or_else(sibling)));
        }
        for (index, (object, node, content)) in plan.fields.iter().enumerate() {
            slots.push(slot(Spot::Field(index), content, elsewhere.get(&Address::field(object, *node)).copied()));
        }
        slots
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
    fn of(value: &Value<'a>) -> Option<Self> {
        match &value.slot {
            survey::Slot::Entry(..) => None,
            survey::Slot::Bundle(endpoint) => Some(Self::bundle(endpoint)),
            survey::Slot::Field => Some(Self::field(&value.object, value.node)),
        }
    }

    fn bundle(endpoint: &Endpoint<'a>) -> Self {
        Self::Bundle(endpoint.object.kind, endpoint.object.name, endpoint.entry_name())
    }

    fn field(object: &Object<'a>, node: Node<'a>) -> Self {
        Self::Field(object.kind_name, object.reference(), node.path_from(object.node))
    }
}
