//! What has to happen before the next step: which pods restart, and who else may trust a CA that moves.

use std::collections::{BTreeSet, HashSet};

use super::pods::restarted;
use crate::context::Context;
use crate::kube::{Kind, Object, Ref, Service, Store, WorkloadId};
use crate::pki::Identity;
use crate::plan::{Block, Content, Due, Export, MoveStep, Need, Outsider, Party, Plan};
use crate::survey::Survey;

/// The CAs that move, and the stores that hold them or what they sign.
pub struct Moving<'p, 's, 'a> {
    cx: &'p Context<'s, 'a>,
    plan: &'p Plan<'a>,
    anchors: HashSet<&'p Block>,
    stores: BTreeSet<&'p Store>,
}

impl<'p, 's, 'a> Moving<'p, 's, 'a> {
    /// While the seeds are in rotation, every CA of certwire's moves too.
    pub fn new(cx: &'p Context<'s, 'a>, plan: &'p Plan<'a>, anchors: HashSet<&'p Block>) -> Self {
        let mut moving = Self { cx, plan, anchors, stores: BTreeSet::new() };
        let stores = plan.stores.iter().filter(|(_, store)| store.contents().any(|(_, it)| moving.changes(it)));
        moving.stores = stores.map(|(store, _)| store).collect();
        moving
    }

    /// `has_switched` tells whether the new CA signs after this deploy.
    pub fn due(&self, live: &Survey<'a>, step: MoveStep, has_switched: bool) -> Due {
        let Self { cx, plan, .. } = *self;
        // Any workload that is rolling out holds up the next step, whichever CA it uses.
        let workloads = restarted(cx, plan, &plan.stores.names().collect());
        let workloads = workloads.into_iter().map(|id| cx.survey.workloads[id].object.full_name());
        let parties = [self.clients(), self.entrances(), self.callers(), self.other_workloads(live)].concat();
        let mut seen = HashSet::new();
        let outsiders = parties.into_iter().filter(|party| seen.insert(party.clone())).map(|party| {
            let has_key = match &party {
                Party::Client(_) => true,
                Party::Workload(_, store) => !plan.stores.pairs_in(&Ref::new(&store.namespace, &store.name)).is_empty(),
                _ => false,
            };
            Outsider { party, need: if has_key && has_switched { Need::NewKeys } else { Need::NewCa } }
        });
        let (workloads, outsiders) = (workloads.collect(), outsiders.collect());
        Due { step, workloads, outsiders, has_random_values: false, needs_hooks: self.changes_a_hook() }
    }

    fn changes(&self, content: &Content) -> bool {
        let is_under_one = |identity| self.moves(&self.plan.certificates.anchor(identity));
        content.blocks().iter().any(|block| self.moves(block)) || content.identities().any(is_under_one)
    }

    fn moves(&self, anchor: &Block) -> bool {
        self.anchors.contains(anchor) || self.cx.seeds.len() > 1 && anchor.identity().is_some()
    }

    fn users(&self, store: &Store) -> BTreeSet<WorkloadId> {
        self.plan.pods.users(&self.cx.survey.workloads, &BTreeSet::from([store]))
    }

    /// The leaves that no pod of the install holds.
    fn clients(&self) -> Vec<Party> {
        let plan = self.plan;
        let leaves = |store: &Store| {
            let pairs = plan.stores.pairs_in(&store.name).into_iter();
            pairs.filter(|identity| !plan.certificates.is_ca(*identity))
        };
        let secrets = self.stores.iter().copied().filter(|store| store.is_secret());
        let (unused, used): (Vec<_>, Vec<_>) = secrets.partition(|store| self.users(store).is_empty());
        let mut known: HashSet<Identity> = used.into_iter().flat_map(leaves).collect();
        let mut clients = Vec::new();
        for (export, files) in plan.configured.exports().filter_map(|it| Some((it, plan.configured.files(it)?))) {
            let keys: Vec<_> = files.values().flat_map(Content::keys).collect();
            let has_pod = !keys.is_empty() && keys.iter().all(|key| known.contains(key));
            if !has_pod && files.values().any(|content| self.changes(content)) {
                known.extend(keys);
                clients.push(match export {
                    Export::Client(name) => name.clone(),
                    Export::Webhook(service) => format!("kube-apiserver for {service}"),
                });
            }
        }
        known.extend(plan.endpoints.wirings().map(|wiring| wiring.certificate));
        let unused = unused.into_iter().filter(|store| leaves(store).any(|leaf| !known.contains(&leaf)));
        clients.into_iter().chain(unused.map(Store::to_string)).map(Party::Client).collect()
    }

    /// The Services in front of pods that get a new certificate.
    fn services(&self) -> Vec<Object<'a>> {
        let (survey, plan) = (self.cx.survey, self.plan);
        let has_pair = |store: &&Store| store.is_secret() && !plan.stores.pairs_in(&store.name).is_empty();
        let users = plan.pods.users(&survey.workloads, &self.stores.iter().copied().filter(has_pair).collect());
        let services = survey.objects.of(Kind::Service).map(Service);
        let services = services.filter(|it| it.selected(&survey.workloads).0.iter().any(|id| users.contains(id)));
        services.map(|service| service.0).collect()
    }

    fn entrances(&self) -> Vec<Party> {
        let services = self.services();
        let names = services.iter().map(|service| service.name);
        let names: HashSet<_> = names.chain(self.stores.iter().map(|store| store.name.name.as_str())).collect();
        let is_entrance = |object: &Object| {
            matches!(object.kind, Kind::Ingress | Kind::Gateway | Kind::ListenerSet)
                || object.kind_name.ends_with("Route")
                || object.kind_name == "BackendTLSPolicy"
        };
        let uses_one = |object: &Object| {
            let annotations = object.node.at(&["metadata", "annotations"]).scalars();
            let values = object.spec().scalars().chain(annotations).filter_map(|node| node.str());
            values.filter_map(|value| value.rsplit('/').next()).any(|name| names.contains(name))
        };
        let entrances = self.cx.survey.objects.iter().filter(is_entrance).filter(uses_one);
        entrances.map(|object| Party::Entrance(object.full_name())).collect()
    }

    fn callers(&self) -> Vec<Party> {
        let plan = self.plan;
        let leaves = self.stores.iter().flat_map(|store| plan.stores.pairs_in(&store.name));
        let names = leaves.filter_map(|leaf| plan.certificates.get(leaf)).flat_map(|issuance| &issuance.profile.names);
        let names: Vec<_> = names.map(ToString::to_string).collect();
        let labels: HashSet<_> = names.iter().flat_map(|name| name.split(['.', ':'])).collect();
        // Nobody verifies an internal Service for which no certificate has a name, such as one for plain metrics.
        let may_be_verified = |service: &Object| {
            let is_exposed = matches!(service.spec().get("type").str(), Some("LoadBalancer" | "NodePort"));
            is_exposed || labels.contains(service.name) || labels.contains("*")
        };
        let services = self.services().into_iter().filter(may_be_verified);
        let undialled = services.filter(|service| self.cx.survey.routes_to(&service.reference()).is_empty());
        undialled.map(|service| Party::Callers(service.full_name())).collect()
    }

    fn other_workloads(&self, live: &Survey<'a>) -> Vec<Party> {
        let cx = self.cx;
        let mut parties = Vec::new();
        for &store in &self.stores {
            let users = live.workloads.users(store).filter(|user| user.is_long_running());
            let others =
                users.filter(|user| !cx.survey.workloads.twin_of(&user.object).is_some_and(|it| cx.can_restart(it)));
            parties.extend(others.map(|user| Party::Workload(user.object.full_name(), store.clone().into_name())));
        }
        let listed = live.objects.iter().filter(|object| object.kind_name == Object::ALL_WORKLOADS);
        let listed: HashSet<_> = listed.map(|mark| mark.namespace).collect();
        let namespaces = self.stores.iter().map(|store| &store.name.namespace);
        parties.extend(namespaces.filter(|it| !listed.contains(it.as_str())).cloned().map(Party::Unknown));
        parties
    }

    fn changes_a_hook(&self) -> bool {
        let Self { cx, plan, .. } = *self;
        let stores = self.stores.iter().flat_map(|store| cx.survey.objects.definitions(store.kind.kind(), &store.name));
        let bundles = plan.endpoints.bundles().filter(|(_, it)| self.changes(it)).map(|(endpoint, _)| endpoint.object);
        let fields = plan.objects.pem_fields().filter(|(.., it)| self.changes(it)).map(|(object, ..)| *object);
        let workloads = restarted(cx, plan, &self.stores).into_iter().map(|id| cx.survey.workloads[id].object);
        // certwire makes a new Secret a hook if a hook needs it before the rest is applied.
        let is_new = |store: &&&Store| cx.survey.objects.find(store.kind.kind(), &store.name).is_none();
        let waiting = self.stores.iter().filter(is_new).flat_map(|store| self.users(store));
        let waiting =
            waiting.map(|id| cx.survey.workloads[id].object).filter(|it| it.is_hook(&["pre-install", "pre-upgrade"]));
        stores.chain(bundles).chain(fields).chain(workloads).chain(waiting).any(|object| object.is_helm_hook())
    }
}
