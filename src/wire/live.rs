//! Moves a running install to its new CAs in three deploys, so that old and new pods always verify each other.
//!
//! First every bundle gains the new CA. Then Secrets get their new certificates. Last the old CAs go.

use std::collections::{BTreeSet, HashMap};

use crate::kube::{Endpoint, Ref, Store};
use crate::pki::{self, Certificate, Identity};
use crate::plan::{Content, Context, Material, MoveStep, Plan};
use crate::survey::{Pair, Survey};
use crate::yaml::Node;

/// A place in the plan that holds certificates.
#[derive(Clone)]
enum Slot<'a> {
    Entry(Store, String),
    Bundle(Endpoint<'a>),
}

struct Running<'p, 's, 'a> {
    cx: &'p Context<'s, 'a>,
    live: &'s Survey<'a>,
}

pub fn keep_what_is_running<'s, 'a>(cx: &Context<'s, 'a>, plan: &mut Plan<'a>, live: &'s Survey<'a>) -> MoveStep {
    let running = Running { cx, live };
    let slots = running.slots(plan);
    let mut by_anchor: HashMap<Material, Vec<usize>> = HashMap::new();
    for (index, (_, content, _)) in slots.iter().enumerate() {
        content.materials().into_iter().for_each(|material| by_anchor.entry(material).or_default().push(index));
    }

    let mut step = MoveStep::Finish;
    let mut held: HashMap<Store, Vec<Identity>> = HashMap::new();
    let mut old_cas: Vec<Vec<Certificate>> = vec![Vec::new(); slots.len()];
    for (anchor, servers) in running.outdated(plan) {
        let trusting = by_anchor.get(&anchor).map_or(&[][..], Vec::as_slice);
        let needed = |index: &usize| {
            let needs = |ca: &&Certificate| {
                servers.iter().any(|server| pki::chains_to(server.pair.chain(), std::slice::from_ref(ca)))
            };
            slots[*index].2.iter().filter(needs).cloned().collect::<Vec<_>>()
        };
        let needed: Vec<_> = trusting.iter().map(needed).collect();
        let mut in_use = trusting.iter().zip(&needed).filter(|(_, needed)| !needed.is_empty()).peekable();
        if in_use.peek().is_none() {
            continue;
        }
        let is_ready =
            in_use.all(|(&index, _)| slots[index].2.iter().any(|known| running.is_signer(plan, known, &anchor)));
        for server in servers.iter().filter(|server| !is_ready && server.can_stay) {
            held.entry(Store::secret(&server.secret)).or_default().push(server.identity);
        }
        step = step.min(if is_ready { MoveStep::Switch } else { MoveStep::Trust });
        for (&index, own) in trusting.iter().zip(&needed) {
            // A bundle that is new in this deploy has to trust what is running too.
            let all = needed.iter().flatten().filter(|_| slots[index].2.is_empty());
            old_cas[index].extend(own.iter().chain(all).filter(|ca| !running.is_trusted(plan, ca, &anchor)).cloned());
        }
    }

    for ((slot, planned, _), old_cas) in slots.into_iter().zip(old_cas) {
        let mut content = running.held_content(plan, &slot, &planned, &held).unwrap_or_else(|| planned.clone());
        let presents_a_leaf = planned.identities().next().is_some_and(|first| !plan.is_ca(first));
        let anchors = old_cas.into_iter().filter(|ca| !presents_a_leaf || ca.is_signed_by(ca));
        anchors.for_each(|ca| content.add(Material::Supplied(ca)));
        match slot {
            Slot::Entry(store, name) => {
                drop(plan.store(&store).entries.entry(name).and_modify(|entry| entry.content = content))
            }
            Slot::Bundle(endpoint) => plan.set_bundle(endpoint, content),
        }
    }
    step
}

/// A running certificate that the plan replaces with one from another CA.
struct Outdated<'s, 'a> {
    secret: Ref,
    identity: Identity,
    pair: Pair<'s, 'a>,
    /// Whether it lies in the planned Secret and still works.
    can_stay: bool,
}

impl<'s, 'a> Running<'_, 's, 'a> {
    /// Each planned place, with what it will hold and the certificates that it holds now.
    fn slots(&self, plan: &Plan<'a>) -> Vec<(Slot<'a>, Content, &'s [Certificate])> {
        let now = |node: Option<Node<'a>>| {
            node.and_then(|node| self.live.material.at(node)).map_or(&[][..], |value| &value.certificates)
        };
        let entries = plan.stores.iter().flat_map(|(store, planned)| {
            planned.contents().map(move |(name, content)| {
                (
                    Slot::Entry(store.clone(), name.into()),
                    content.clone(),
                    now(self.live.material.entry(store, name).map(|entry| entry.node)),
                )
            })
        });
        let bundles = plan.bundles.values().map(|(endpoint, content)| {
            (Slot::Bundle(*endpoint), content.clone(), now(self.live.twin_of(endpoint).map(|twin| twin.bundle())))
        });
        entries.chain(bundles).collect()
    }

    /// The running certificates that the new signer did not sign, by the anchor that takes over from theirs.
    fn outdated(&self, plan: &Plan<'a>) -> HashMap<Material, Vec<Outdated<'s, 'a>>> {
        let mut outdated: HashMap<_, Vec<_>> = HashMap::new();
        let mut dialled: HashMap<Identity, Vec<_>> = HashMap::new();
        plan.wirings.iter().for_each(|wiring| {
            dialled.entry(wiring.certificate).or_default().push(&self.cx.survey.routes[wiring.route])
        });
        for secret in plan.stores.keys().filter(|store| store.is_secret()).map(|store| &store.name) {
            for identity in plan.pairs_in(secret) {
                let routes = dialled.get(&identity).map_or(&[][..], Vec::as_slice);
                let layout = plan.layout_of(&Store::secret(secret), identity);
                let is_in_place = |pair: &Pair| {
                    layout.0.get(pair.entry).is_some_and(|roles| roles.contains(&crate::survey::FileRole::Certificate))
                };
                let in_place =
                    self.live.material.pairs(secret).into_iter().filter(is_in_place).map(|pair| (pair, true));
                // Running pods may serve a Secret of another name.
                let live_routes = routes.iter().flat_map(|route| self.live.routes_to(&route.name));
                let served = live_routes
                    .flat_map(|route| route.backends.iter().filter_map(|backend| self.live.served(route, backend)));
                let elsewhere = served
                    .filter(|served| served.secret != *secret)
                    .filter_map(|served| Some((served.certificate?, false)));
                for (pair, is_in_place) in
                    in_place.chain(elsewhere).filter(|(pair, _)| !self.is_current(plan, pair.leaf, identity))
                {
                    let works = pair.leaf.validity().contains(self.cx.now)
                        && routes.iter().all(|route| pair.leaf.covers(&route.name.host()));
                    let server = Outdated { secret: secret.clone(), identity, pair, can_stay: is_in_place && works };
                    outdated.entry(plan.anchor(identity)).or_default().push(server);
                }
            }
        }
        outdated
    }

    /// Whether a running certificate already comes from the signer that the plan has for it.
    fn is_current(&self, plan: &Plan, running: &Certificate, identity: Identity) -> bool {
        let issuer = plan.lineage(identity).nth(1).map_or(identity, |(parent, _)| parent);
        match plan.certificates.get(&identity).map(|issuance| &issuance.issuer) {
            Some(crate::plan::Issuer::Supplied(ca)) => running.is_signed_by(&ca.certificate),
            _ => {
                running.mark().is_some_and(|mark| mark.issuer == Some(issuer))
                    && self.is_signer(plan, running, &Material::Certificate(identity))
            }
        }
    }

    /// Whether a running certificate is the version of `planned` that signs.
    fn is_signer(&self, plan: &Plan, running: &Certificate, planned: &Material) -> bool {
        self.is_among(plan, running, planned, 1)
    }

    /// Whether it is one of the versions that the plan writes anyway.
    fn is_trusted(&self, plan: &Plan, running: &Certificate, planned: &Material) -> bool {
        self.is_among(plan, running, planned, usize::MAX)
    }

    fn is_among(&self, plan: &Plan, running: &Certificate, planned: &Material, first: usize) -> bool {
        let Material::Certificate(identity) = planned else { return *planned == Material::Supplied(running.clone()) };
        let (seeds, install) = (&self.cx.seeds, &self.cx.install);
        running.mark().is_some_and(|mark| {
            (mark.identity == *identity && mark.is_from(install) && mark.is_for_cluster(install))
                && (seeds.is_empty() || seeds.iter().take(first).any(|seed| *seed == mark.seed))
                && plan
                    .generations(self.cx, *identity)
                    .iter()
                    .take(first)
                    .any(|generation| *generation == mark.generation)
        })
    }

    /// An entry with a held certificate or key keeps what is running, and gains the CA if it serves as an anchor.
    fn held_content(
        &self,
        plan: &Plan,
        slot: &Slot,
        planned: &Content,
        held: &HashMap<Store, Vec<Identity>>,
    ) -> Option<Content> {
        let Slot::Entry(store, name) = slot else { return None };
        let identities: BTreeSet<_> = planned.identities().collect();
        let identity = *held.get(store)?.iter().find(|identity| identities.contains(identity))?;
        let mut content = Content::verbatim(&self.live.material.value(store, name)?.parts);
        let anchor = plan.anchor(identity);
        let is_there =
            |known: &Material| matches!(known, Material::Supplied(known) if self.is_signer(plan, known, &anchor));
        if planned.holds(&anchor) && !content.materials().iter().any(is_there) {
            content.add(anchor);
        }
        Some(content)
    }
}
