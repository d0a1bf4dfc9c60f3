//! Lays the dump beside the plan: what each planned place holds now, and which running certificates have to go.

use std::collections::{BTreeSet, HashMap, HashSet};

use sha2::{Digest, Sha256};

use crate::kube::{Endpoint, Kind, Object, Ref, Route, Store};
use crate::pki::{Certificate, Identity, Usage};
use crate::plan::{Content, Context, Issuer, Material, Plan};
use crate::survey::{self, Pair, Survey, Value};
use crate::yaml::Node;

/// On a Secret during a move: the CAs that bundles keep only for its sake. A chart that uses `lookup` copies them
/// into the next render, where nothing else tells them from CAs that a person added.
const RETIRING: &str = "certwire.dev/retiring";

pub struct Running<'p, 's, 'a> {
    cx: &'p Context<'s, 'a>,
    pub live: &'s Survey<'a>,
    /// A workload of the install that still has pods from before the last deploy.
    pub rollout: Option<Object<'a>>,
    retiring: HashSet<&'a str>,
    by_key_id: HashMap<&'s [u8], &'s Certificate>,
}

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

/// The planned certificates under one anchor.
pub struct Family<'s, 'a> {
    pub anchor: Material,
    pub secrets: BTreeSet<Ref>,
    /// Whether the dump shows a certificate in the place of any of them.
    pub is_in_the_dump: bool,
    pub outdated: Vec<Outdated<'s, 'a>>,
}

/// A running certificate that the plan replaces with one from another signer.
pub struct Outdated<'s, 'a> {
    pub secret: Ref,
    pub identity: Identity,
    pub pair: Pair<'s, 'a>,
    pub routes: Vec<&'s Route<'a>>,
    pub stay: Stay,
}

/// How pods can keep a running certificate for one more deploy.
pub enum Stay {
    /// The planned Secret holds it, even if it runs from one of another name.
    InPlace,
    /// Volumes go on naming this Secret, which is not the release's.
    UnderItsName(Ref),
    /// It works, and lacks the name of this Service, which nothing dials yet.
    NotFor(Ref),
    /// It does not work.
    No,
}

impl Outdated<'_, '_> {
    pub fn can_stay(&self) -> bool {
        matches!(self.stay, Stay::InPlace | Stay::UnderItsName(_))
    }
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

impl<'p, 's, 'a> Running<'p, 's, 'a> {
    pub fn new(cx: &'p Context<'s, 'a>, plan: &Plan<'a>, live: &'s Survey<'a>) -> Self {
        let users = plan.stores.keys().flat_map(|store| live.workloads.users(store));
        let keyed = keyed_secrets(plan).filter_map(|secret| live.objects.find(Kind::Secret, secret));
        let retiring = keyed.filter_map(|secret| secret.annotation(RETIRING).str()).flat_map(|list| list.split(','));
        let certificates = live.material.values.iter().flat_map(|value| &value.certificates);
        Self {
            cx,
            live,
            rollout: users.map(|user| user.object).find(is_rolling_out),
            retiring: retiring.collect(),
            by_key_id: certificates.filter_map(|one| Some((one.subject_key_id()?, one))).collect(),
        }
    }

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

    pub fn families(&self, plan: &Plan<'a>) -> Vec<Family<'s, 'a>> {
        let mut dialled: HashMap<Identity, Vec<_>> = HashMap::new();
        for wiring in &plan.wirings {
            dialled.entry(wiring.certificate).or_default().push(&self.cx.survey.routes[wiring.route]);
        }
        let former_names: HashMap<_, _> = plan.rewires.iter().map(|(old, new)| (new, old)).collect();
        let (mut families, mut indexes) = (Vec::new(), HashMap::new());
        for secret in keyed_secrets(plan) {
            for identity in plan.pairs_in(secret) {
                let index = *indexes.entry(plan.anchor(identity)).or_insert_with_key(|anchor| {
                    let (anchor, secrets) = (anchor.clone(), BTreeSet::new());
                    families.push(Family { anchor, secrets, is_in_the_dump: false, outdated: Vec::new() });
                    families.len() - 1
                });
                let family = &mut families[index];
                let routes = dialled.get(&identity).cloned().unwrap_or_default();
                let in_place = self.in_place(plan, secret, identity).map(|pair| (pair, Stay::InPlace));
                let elsewhere = self.served_elsewhere(secret, former_names.get(secret).copied(), &routes);
                family.secrets.insert(secret.clone());
                for (pair, stay) in in_place.into_iter().chain(elsewhere) {
                    family.is_in_the_dump = true;
                    if !self.is_current(plan, pair.leaf, identity) {
                        let stay = self.hindrance(pair.leaf, &routes).unwrap_or(stay);
                        family.outdated.push(Outdated {
                            secret: secret.clone(),
                            identity,
                            pair,
                            routes: routes.clone(),
                            stay,
                        });
                    }
                }
            }
        }
        families
    }

    /// The running pair in the entry that the plan gives this certificate, else the only one that it can replace.
    fn in_place(&self, plan: &Plan, secret: &Ref, identity: Identity) -> Option<Pair<'s, 'a>> {
        let pairs = self.live.material.pairs(secret);
        let is_its_entry = |pair: &&Pair| {
            let planned = plan.entry(&Store::secret(secret), pair.entry);
            planned.is_some_and(|content| content.identities().next() == Some(identity))
        };
        let only = pairs.first().filter(|_| pairs.len() == 1 && plan.pairs_in(secret).len() == 1);
        pairs.iter().find(is_its_entry).or(only).copied().or_else(|| self.embedded(plan, secret, identity))
    }

    /// A pair in a file such as a kubeconfig, where a CA comes first.
    fn embedded(&self, plan: &Plan, secret: &Ref, identity: Identity) -> Option<Pair<'s, 'a>> {
        let store = Store::secret(secret);
        self.live.material.values_in(&store).find_map(|(entry, value)| {
            let position = plan.entry(&store, entry)?.keys().position(|key| key == identity)?;
            let key = value.keys().nth(position)?;
            let leaf = value.certificates.iter().find(|leaf| leaf.public_key() == key.public())?;
            Some(Pair { entry, value, leaf, key })
        })
    }

    /// What running pods serve from a Secret of another name.
    fn served_elsewhere(&self, secret: &Ref, former: Option<&Ref>, routes: &[&Route]) -> Vec<(Pair<'s, 'a>, Stay)> {
        let live = self.live;
        let routes = routes.iter().flat_map(|route| live.routes_to(&route.name));
        let backends = routes.flat_map(|route| route.backends.iter().map(move |backend| live.served(route, backend)));
        let backends: Vec<_> = backends.collect();
        let mut served: Vec<_> =
            backends.iter().flatten().filter_map(|served| Some((&served.secret, served.certificate?))).collect();
        // A dump without workloads cannot say whether pods have left the Secret that the chart names.
        if let Some(former) = former.filter(|_| backends.is_empty()) {
            served.extend(live.material.pairs(former).into_iter().map(|pair| (former, pair)));
        }
        let stay = |name: &Ref, pair: &Pair| match Some(name) == former && !self.goes_with_this_deploy(name, pair) {
            true => Stay::UnderItsName(name.clone()),
            false => Stay::InPlace,
        };
        served.into_iter().filter(|(name, _)| *name != secret).map(|(name, pair)| (pair, stay(name, &pair))).collect()
    }

    /// Whether a Secret that is no longer rendered is the install's, so that the host will delete it.
    fn goes_with_this_deploy(&self, secret: &Ref, pair: &Pair) -> bool {
        let is_a_users = |release| {
            self.live.workloads.users(&Store::secret(secret)).any(|user| user.object.helm_release() == Some(release))
        };
        self.cx.is_own(pair.leaf) || pair.value.object.helm_release().is_some_and(is_a_users)
    }

    /// Why a running certificate cannot stay.
    fn hindrance(&self, leaf: &Certificate, routes: &[&Route]) -> Option<Stay> {
        let serves = |route: &&&Route| leaf.covers(&route.name.host()) && leaf.allows(Usage::ServerAuth);
        let is_dialled = |route: &&Route| !self.live.routes_to(&route.name).is_empty();
        let (served, unserved): (Vec<&&Route>, Vec<_>) = routes.iter().partition(serves);
        match unserved.first() {
            _ if !leaf.validity().contains(self.cx.now) => Some(Stay::No),
            Some(new) if served.into_iter().any(is_dialled) && !unserved.iter().copied().any(is_dialled) => {
                Some(Stay::NotFor(new.name.clone()))
            }
            Some(_) => Some(Stay::No),
            None => None,
        }
    }

    /// Whether a running certificate already comes from the signer that the plan has for it.
    fn is_current(&self, plan: &Plan, running: &Certificate, identity: Identity) -> bool {
        let issuer = match plan.certificates.get(&identity).map(|issuance| &issuance.issuer) {
            Some(Issuer::Supplied(ca)) => return running.is_signed_by(&ca.certificate),
            Some(Issuer::Ours(parent)) => *parent,
            Some(Issuer::Itself) | None => identity,
        };
        let signer = running.authority_key_id().and_then(|key_id| self.by_key_id.get(key_id));
        running.mark().is_some_and(|mark| mark.issuer == Some(issuer))
            && self.is_signer(plan, running, &Material::Certificate(identity))
            && plan.certificates.get(&issuer).is_none_or(|planned| planned.profile.subject == *running.issuer())
            && signer.is_none_or(|signer| self.is_as_planned(plan, signer, issuer))
    }

    /// A CA keeps its identity when it gets another subject or algorithm, and then verifies nothing that it signed before.
    fn is_as_planned(&self, plan: &Plan, running: &Certificate, identity: Identity) -> bool {
        plan.certificates.get(&identity).filter(|planned| planned.profile.is_ca).is_none_or(|planned| {
            planned.profile.subject == running.profile().subject
                && Some(self.cx.algorithm(identity, planned)) == running.public_key().algorithm()
        })
    }

    /// Whether a running certificate is the version of `planned` that signs.
    pub fn is_signer(&self, plan: &Plan, running: &Certificate, planned: &Material) -> bool {
        self.is_among_first(1, plan, running, planned)
    }

    /// Whether it is one of the versions that the plan writes anyway.
    pub fn is_trusted(&self, plan: &Plan, running: &Certificate, planned: &Material) -> bool {
        self.is_among_first(usize::MAX, plan, running, planned)
    }

    /// Whether it is `planned`, from whatever seed and generation.
    pub fn is_version_of(&self, running: &Certificate, planned: &Material) -> bool {
        self.cx.is_own(running) && running.mark().map(|mark| mark.identity) == planned.identity()
    }

    fn is_among_first(&self, count: usize, plan: &Plan, running: &Certificate, planned: &Material) -> bool {
        let Material::Certificate(identity) = planned else { return *planned == Material::Supplied(running.clone()) };
        let (seeds, generations) = (&self.cx.seeds, plan.generations(self.cx, *identity));
        running.mark().filter(|_| self.is_version_of(running, planned)).is_some_and(|mark| {
            mark.is_for_cluster(&self.cx.install)
                && self.is_as_planned(plan, running, *identity)
                && (seeds.is_empty() || seeds.iter().take(count).any(|seed| *seed == mark.seed))
                && generations.iter().take(count).any(|generation| *generation == mark.generation)
        })
    }

    /// Whether the last deploy kept this CA only for the move.
    pub fn is_retiring(&self, ca: &Certificate) -> bool {
        !self.retiring.is_empty() && self.retiring.contains(fingerprint(ca).as_str())
    }
}

pub fn record_retiring<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>, secret: &Store, cas: &[&Certificate]) {
    let fingerprints = Vec::from_iter(cas.iter().copied().map(fingerprint).collect::<BTreeSet<_>>());
    if fingerprints.is_empty() {
        let stale = cx.survey.objects.definitions(Kind::Secret, &secret.name).map(|own| own.annotation(RETIRING));
        plan.served_annotations.extend(stale.filter(|annotation| annotation.exists()));
    } else {
        plan.store(secret).annotations.insert(RETIRING.into(), fingerprints.join(","));
    }
}

/// The start of what `openssl x509 -fingerprint -sha256` prints. Hex alone could pass for a number in YAML.
fn fingerprint(certificate: &Certificate) -> String {
    format!("sha256:{}", hex::encode(&Sha256::digest(certificate.der())[..8]))
}

fn keyed_secrets<'p>(plan: &'p Plan) -> impl Iterator<Item = &'p Ref> {
    let secrets = plan.stores.keys().filter(|store| store.is_secret()).map(|store| &store.name);
    secrets.filter(|secret| !plan.pairs_in(secret).is_empty())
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

/// As `kubectl rollout status` judges it. Manifests that were never applied have no status.
fn is_rolling_out(workload: &Object) -> bool {
    let status = |field| workload.node.at(&["status", field]).int();
    let generation = workload.node.at(&["metadata", "generation"]).int();
    let counts = [("updatedReplicas", "replicas"), ("updatedNumberScheduled", "currentNumberScheduled")];
    let counts_updates = matches!(workload.kind_name, "Deployment" | "StatefulSet" | "DaemonSet" | "Rollout");
    let has_old_pods = counts.iter().any(|(updated, all)| status(updated).unwrap_or(0) < status(all).unwrap_or(0));
    counts_updates && (has_old_pods || status("observedGeneration").is_some_and(|seen| Some(seen) < generation))
}
