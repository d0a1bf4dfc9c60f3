//! Which running certificates have to go, and whether pods can keep them for one more deploy.

use std::collections::{BTreeSet, HashMap};

use super::running::{Running, keyed_secrets};
use crate::kube::{Ref, Route, Store};
use crate::pki::{Certificate, Identity, Usage};
use crate::plan::{Block, Plan};
use crate::survey::Pair;

/// A planned CA at the top of a chain, and everything under it.
pub struct TrustTree<'s, 'a> {
    pub anchor: Block,
    pub secrets: BTreeSet<Ref>,
    /// Whether the dump shows a certificate in the place of any of them.
    pub is_in_the_dump: bool,
    pub old_pairs: Vec<OldPair<'s, 'a>>,
    /// Those of the Secrets for which pods may hold a certificate that the dump no longer shows.
    pub lost: Vec<Ref>,
}

/// A running certificate that the plan replaces with one from another signer.
pub struct OldPair<'s, 'a> {
    pub secret: Ref,
    pub identity: Identity,
    pub pair: Pair<'s, 'a>,
    pub routes: Vec<&'s Route<'a>>,
    pub keeping: Keeping,
}

/// How pods can keep a running certificate for one more deploy.
pub enum Keeping {
    /// The planned Secret holds it, even if it runs from one of another name.
    InPlace,
    /// Volumes go on naming this Secret, which is not the release's.
    UnderItsName(Ref),
    /// It works, and lacks the name of this Service, which nothing dials yet.
    LacksNewName(Ref),
    /// It has expired, or lacks a name that is dialled already.
    Broken,
}

impl OldPair<'_, '_> {
    pub fn can_stay(&self) -> bool {
        matches!(self.keeping, Keeping::InPlace | Keeping::UnderItsName(_))
    }
}

impl<'s, 'a> Running<'_, 's, 'a> {
    pub fn trees(&self, plan: &Plan<'a>) -> Vec<TrustTree<'s, 'a>> {
        let mut dialled: HashMap<Identity, Vec<_>> = HashMap::new();
        for wiring in plan.endpoints.wirings() {
            dialled.entry(wiring.certificate).or_default().push(&self.cx.survey.routes[wiring.route]);
        }
        let former_names: HashMap<_, _> = plan.pods.rewires().map(|(old, new)| (new, old)).collect();
        let (mut trees, mut indexes) = (Vec::new(), HashMap::new());
        for secret in keyed_secrets(plan) {
            for identity in plan.stores.pairs_in(secret) {
                let index = *indexes.entry(plan.certificates.anchor(identity)).or_insert_with_key(|anchor| {
                    let (anchor, secrets) = (anchor.clone(), BTreeSet::new());
                    trees.push(TrustTree {
                        anchor,
                        secrets,
                        is_in_the_dump: false,
                        old_pairs: Vec::new(),
                        lost: Vec::new(),
                    });
                    trees.len() - 1
                });
                let tree = &mut trees[index];
                let routes = dialled.get(&identity).cloned().unwrap_or_default();
                let in_place = self.in_place(plan, secret, identity).map(|pair| (pair, Keeping::InPlace));
                let elsewhere = self.served_elsewhere(secret, former_names.get(secret).copied(), &routes);
                tree.secrets.insert(secret.clone());
                let is_unseen = in_place.is_none() && elsewhere.is_empty();
                if is_unseen && self.users.predecessors.lost(&Store::secret(secret)).is_some() {
                    tree.lost.push(secret.clone());
                }
                for (pair, keeping) in in_place.into_iter().chain(elsewhere) {
                    tree.is_in_the_dump = true;
                    if !self.is_current(plan, pair.leaf, identity) {
                        let keeping = self.why_not_keepable(pair.leaf, &routes).unwrap_or(keeping);
                        tree.old_pairs.push(OldPair {
                            secret: secret.clone(),
                            identity,
                            pair,
                            routes: routes.clone(),
                            keeping,
                        });
                    }
                }
            }
        }
        trees
    }

    /// The running pair in the entry that the plan gives this certificate, else the only one that it can replace.
    fn in_place(&self, plan: &Plan, secret: &Ref, identity: Identity) -> Option<Pair<'s, 'a>> {
        let pairs = self.live.inventory.pairs(secret);
        let is_its_entry = |pair: &&Pair| {
            let planned = plan.stores.entry(&Store::secret(secret), pair.entry);
            planned.is_some_and(|content| content.identities().next() == Some(identity))
        };
        let only = pairs.first().filter(|_| pairs.len() == 1 && plan.stores.pairs_in(secret).len() == 1);
        pairs.iter().find(is_its_entry).or(only).copied().or_else(|| self.embedded(plan, secret, identity))
    }

    /// A pair in a file such as a kubeconfig, where a CA comes first.
    fn embedded(&self, plan: &Plan, secret: &Ref, identity: Identity) -> Option<Pair<'s, 'a>> {
        let store = Store::secret(secret);
        self.live.inventory.pem_fields_in(&store).find_map(|(entry, value)| {
            let position = plan.stores.entry(&store, entry)?.keys().position(|key| key == identity)?;
            let key = value.keys().nth(position)?;
            let leaf = value.certificates.iter().find(|leaf| leaf.public_key() == key.public())?;
            Some(Pair { entry, value, leaf, key })
        })
    }

    /// What running pods serve from a Secret of another name.
    fn served_elsewhere(&self, secret: &Ref, former: Option<&Ref>, routes: &[&Route]) -> Vec<(Pair<'s, 'a>, Keeping)> {
        let live = self.live;
        let routes = routes.iter().flat_map(|route| live.routes_to(&route.name));
        let backends = routes.flat_map(|route| route.backends.iter().map(move |backend| live.served(route, backend)));
        let backends: Vec<_> = backends.collect();
        let mut served: Vec<_> =
            backends.iter().flatten().filter_map(|served| Some((&served.secret, served.certificate?))).collect();
        // A dump without workloads cannot say whether pods have left the Secret that the chart names.
        if let Some(former) = former.filter(|_| backends.is_empty()) {
            served.extend(live.inventory.pairs(former).into_iter().map(|pair| (former, pair)));
        }
        // No route leads to the pods of a client, of a server that no endpoint dials, or of an earlier template.
        if let Some(mounted) = self.users.predecessors.former(&Store::secret(secret)).filter(|_| served.is_empty())
            && let [pair] = live.inventory.pairs(&mounted.name)[..]
        {
            served.push((&mounted.name, pair));
        }
        let keeping = |name: &Ref, pair: &Pair| match Some(name) == former && !self.goes_with_this_deploy(name, pair) {
            true => Keeping::UnderItsName(name.clone()),
            false => Keeping::InPlace,
        };
        served
            .into_iter()
            .filter(|(name, _)| *name != secret)
            .map(|(name, pair)| (pair, keeping(name, &pair)))
            .collect()
    }

    /// Whether a Secret that is no longer rendered is the install's, so that the host will delete it.
    fn goes_with_this_deploy(&self, secret: &Ref, pair: &Pair) -> bool {
        let is_a_users = |release| {
            self.live.workloads.users(&Store::secret(secret)).any(|user| user.object.helm_release() == Some(release))
        };
        self.cx.is_own(pair.leaf) || pair.value.object.helm_release().is_some_and(is_a_users)
    }

    /// Why a running certificate cannot stay.
    fn why_not_keepable(&self, leaf: &Certificate, routes: &[&Route]) -> Option<Keeping> {
        let serves = |route: &&&Route| leaf.covers(&route.name.host()) && leaf.allows(Usage::ServerAuth);
        let is_dialled = |route: &&Route| !self.live.routes_to(&route.name).is_empty();
        let (served, unserved): (Vec<&&Route>, Vec<_>) = routes.iter().partition(serves);
        match unserved.first() {
            _ if !leaf.validity().contains(self.cx.now) => Some(Keeping::Broken),
            Some(new) if served.into_iter().any(is_dialled) && !unserved.iter().copied().any(is_dialled) => {
                Some(Keeping::LacksNewName(new.name.clone()))
            }
            Some(_) => Some(Keeping::Broken),
            None => None,
        }
    }
}
