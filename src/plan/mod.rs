//! What is to be done, as plain data. Sources add to it, `wire` completes it, `apply` carries it out and `explain` prints it.

mod certificates;
mod content;
mod context;
mod host;
mod mounts;
mod served;
mod stores;

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;
use strum::Display;

pub use certificates::{Issuance, Issuer, SuppliedCa};
pub use content::{Content, Material, Piece};
pub use context::{Context, Envelope};
pub use host::{Host, Presence};
pub use mounts::NewMount;
pub use served::Holding;
pub use stores::{Layout, StorePlan};

use crate::finding::{Code, Finding, Place};
use crate::kube::{Endpoint, Object, Ref, Store, WorkloadId};
use crate::pki::Identity;
use crate::yaml::Node;

/// Who asked for something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Source {
    /// certwire's own certificates, come back in a second pass or through `lookup`.
    Certwire,
    Helm,
    CertManager,
    Certgen,
    Openshift,
    Config,
    Missing,
    Bare,
}

impl Source {
    /// Whether it only takes over what was there, so that a source that asks for the same thing has the last word.
    pub fn adopts(self) -> bool {
        matches!(self, Self::Certwire | Self::Helm)
    }
}

#[derive(Default)]
pub struct Plan<'a> {
    pub certificates: BTreeMap<Identity, Issuance>,
    /// The configured CAs in use, by name.
    pub authorities: BTreeMap<String, Issuer>,
    /// The certificates that the configuration gave to Services.
    pub servers: BTreeMap<Ref, Identity>,
    /// The CAs that the configuration moved servers away from, with each server's Secret.
    pub abandoned: Vec<(Material, Ref)>,
    pub stores: BTreeMap<Store, StorePlan<'a>>,
    /// By the endpoint's `config` node.
    pub bundles: BTreeMap<Node<'a>, (Endpoint<'a>, Content)>,
    /// Certificates in fields that are neither entries nor bundles.
    pub fields: Vec<(Object<'a>, Node<'a>, Content)>,
    /// Files that only `export` writes.
    pub exports: BTreeMap<Export, BTreeMap<String, Content>>,
    pub mounts: BTreeMap<WorkloadId, Vec<NewMount>>,
    /// Arguments to give a container, by its node.
    pub arguments: BTreeMap<Node<'a>, Vec<String>>,
    /// Secrets that volumes name, and the new ones that take their place.
    pub rewires: BTreeMap<Ref, Ref>,
    pub dead_volumes: Vec<(Object<'a>, Node<'a>)>,
    pub failure_policies: Vec<(Endpoint<'a>, String)>,
    /// Requests to controllers that certwire has served.
    pub served_annotations: Vec<Node<'a>>,
    /// By the object's node.
    pub removals: BTreeMap<Node<'a>, (Object<'a>, Source)>,
    pub renames: Vec<Rename<'a>>,
    /// References that must spell another name.
    pub references: Vec<(Node<'a>, String)>,
    /// Lists of names that gain one.
    pub added_references: Vec<(Node<'a>, String)>,
    pub wirings: Vec<Wiring>,
    pub restarts: Vec<Restart<'a>>,
    /// The entries that a second render shows to be random, and that stay so.
    pub random_entries: HashSet<(Store, String)>,
    /// With `--live`: how far the running install has come.
    pub live_move: Option<Move>,
    pub findings: Vec<Finding>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Export {
    Client(String),
    Webhook(Ref),
}

pub struct Rename<'a> {
    pub object: Object<'a>,
    pub name: String,
}

/// A Service port, and a certificate of ours that it serves.
pub struct Wiring {
    /// Its place in the survey's routes.
    pub route: usize,
    pub secret: Ref,
    pub certificate: Identity,
}

/// A workload that restarts when the material that it uses changes.
pub struct Restart<'a> {
    pub workload: WorkloadId,
    /// Every store that its pods use, with the entries that they use; `None` for all.
    pub uses: BTreeMap<Store, Option<Vec<String>>>,
    /// Whether they require a store that is not in the output, whose changes certwire cannot see.
    pub depends_on_the_outside: bool,
    /// The chart's own annotations that get a steady value.
    pub checksums: Vec<(Node<'a>, Checksum)>,
}

impl Restart<'_> {
    pub fn uses_entry(&self, store: &Store, name: &str) -> bool {
        self.uses.get(store).is_some_and(|used| used.as_ref().is_none_or(|used| used.iter().any(|own| own == name)))
    }
}

/// What the new value of a chart's annotation covers.
#[derive(Clone, Copy)]
pub enum Checksum {
    /// The entries that certwire writes and the pod uses.
    OwnEntries,
    /// Every Secret and ConfigMap.
    AllStores,
}

/// The deploy that a running install needs next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum MoveStep {
    /// Bundles gain the new CA; pods keep their certificates.
    Trust,
    /// Pods get their new certificates; bundles keep the old CA.
    Switch,
    /// Nothing old is left in this render.
    Finish,
}

/// How a running install gets to this render.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Move {
    /// The deploy that this render is.
    pub step: MoveStep,
    /// A Secret or ConfigMap that is running is not the release's: Helm needs `--take-ownership`.
    pub takes_ownership: bool,
    /// Something else has written a field that certwire sets: Helm 4 needs `--force-conflicts`.
    pub forces_conflicts: bool,
}

impl Move {
    /// What `helm upgrade` needs for this deploy. Helm 3 overwrites other writers' fields unasked.
    pub fn helm_flags(self, is_helm_4: bool) -> Vec<&'static str> {
        let flags =
            [("--take-ownership", self.takes_ownership), ("--force-conflicts", self.forces_conflicts && is_helm_4)];
        flags.into_iter().filter_map(|(flag, is_needed)| is_needed.then_some(flag)).collect()
    }
}

impl<'a> Plan<'a> {
    pub fn set_bundle(&mut self, endpoint: Endpoint<'a>, content: Content) {
        self.bundles.insert(endpoint.config, (endpoint, content));
    }

    pub fn bundle(&self, endpoint: &Endpoint<'a>) -> Option<&Content> {
        self.bundles.get(&endpoint.config).map(|(_, content)| content)
    }

    pub fn remove(&mut self, object: Object<'a>, source: Source) {
        self.removals.insert(object.node, (object, source));
    }

    pub fn removes(&self, object: &Object<'a>) -> bool {
        self.removals.contains_key(&object.node)
    }

    /// Notes that something was left alone on purpose, and how to change that.
    pub fn leave(&mut self, place: Place, why: impl Into<String>, fix: impl Into<String>) {
        self.findings.push(Code::LeftAlone.says(why).at(place).fix(fix));
    }

    /// Everything that is written into the manifests.
    pub fn contents(&self) -> impl Iterator<Item = &Content> {
        let entries = self.stores.values().flat_map(|store| store.contents().map(|(_, content)| content));
        let bundles = self.bundles.values().map(|(_, content)| content);
        entries.chain(bundles).chain(self.fields.iter().map(|(_, _, content)| content))
    }
}
