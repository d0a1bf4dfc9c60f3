//! What works now and would not, on the way to another state or in it.
//!
//! Helm writes one object at a time and pods restart later, so every certificate meets every bundle. What is broken
//! already is not judged: a rollback may be the cure.

use std::collections::HashMap;
use std::fmt;

use jiff::Timestamp;

use super::State;
use crate::finding::{ObjectName, Result};
use crate::kube::{Endpoint, Kind, Object, Ref, Route, Store};
use crate::pki::{self, Certificate, Usage};
use crate::survey::{Pair, Served, Survey};

#[derive(Debug, PartialEq, Eq)]
pub enum Harm {
    KeyDeleted(Ref),
    SecretMissing(Ref),
    Reissued(Ref),
    BundleEmptied(ObjectName),
    /// The holder of CAs would be given some that do not verify what pods have from this Secret.
    RunningUntrusted(ObjectName, Ref),
    /// The holder of CAs does not verify what this Secret would be given.
    RestoredUntrusted(ObjectName, Ref),
}

impl fmt::Display for Harm {
    /// Goes on from "the rollback would".
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::KeyDeleted(secret) => write!(f, "delete the running key in Secret {secret}"),
            Self::SecretMissing(secret) => write!(f, "leave new pods without a certificate in Secret {secret}"),
            Self::Reissued(secret) => write!(f, "have cert-manager replace the running key in Secret {secret} at once"),
            Self::BundleEmptied(holder) => write!(f, "leave {holder} without a caBundle, so that its calls fail"),
            Self::RunningUntrusted(holder, secret) => {
                write!(f, "make {holder} stop trusting the certificate that running pods have from Secret {secret}")
            }
            Self::RestoredUntrusted(holder, secret) => {
                write!(f, "put a certificate into Secret {secret} that {holder} does not accept")
            }
        }
    }
}

/// `passing` is another state that the cluster may be in, wholly or in part, when it is taken to `end`.
pub fn first(running: &State, passing: Option<&State>, end: &State, now: Timestamp) -> Result<Option<Harm>> {
    let passing = passing.unwrap_or(running);
    let parsed = [running.parse()?, passing.parse()?, end.parse()?];
    let (running, passing, end) = (running.survey(&parsed[0])?, passing.survey(&parsed[1])?, end.survey(&parsed[2])?);
    let change = Change { running: &running, passing: &passing, end: &end, now };
    let of_routes = || end.routes.iter().find_map(|route| change.harm_to_route(route));
    Ok(change.secrets().find_map(|it| change.harm_to_key(it)).or_else(of_routes).or_else(|| change.harm_to_peers()))
}

struct Change<'s, 'a> {
    running: &'s Survey<'a>,
    passing: &'s Survey<'a>,
    end: &'s Survey<'a>,
    now: Timestamp,
}

impl<'s, 'a> Change<'s, 'a> {
    fn before(&self) -> [&'s Survey<'a>; 2] {
        [self.running, self.passing]
    }

    fn is_certwires(&self, secret: &Ref) -> bool {
        let mut versions = [self.running, self.passing, self.end].into_iter();
        versions.any(|it| it.objects.find(Kind::Secret, secret).is_some_and(|it| it.annotation(Object::HASH).exists()))
    }

    /// The running Secrets that certwire writes in any of the states.
    fn secrets(&self) -> impl Iterator<Item = Ref> {
        self.running.objects.of(Kind::Secret).map(|secret| secret.reference()).filter(|it| self.is_certwires(it))
    }

    fn harm_to_key(&self, secret: Ref) -> Option<Harm> {
        let is_ordered = |state: &Survey| state.maker(&secret).is_some_and(|maker| maker.kind == Kind::Certificate);
        let is_needed = is_used(self.end, &Store::secret(&secret)) || is_ordered(self.end);
        let left = self.end.inventory.pairs(&secret);
        if !is_needed || self.running.inventory.pairs(&secret).is_empty() {
            None
        } else if left.is_empty() {
            Some(Harm::KeyDeleted(secret))
        } else {
            let comes_back = is_ordered(self.end) && !is_ordered(self.passing);
            (comes_back && left.iter().any(|pair| pair.leaf.mark().is_some())).then_some(Harm::Reissued(secret))
        }
    }

    fn harm_to_route(&self, route: &Route<'a>) -> Option<Harm> {
        let [running, passing, end] = [self.running, self.passing, self.end].map(|state| Side::of(state, route));
        // In the first step, pods may still mount a Secret that a person made.
        let is_certwires = [&running, &passing, &end].iter().any(|side| {
            side.served.iter().any(|served| self.is_certwires(&served.secret))
                || side.bundles().flat_map(|(_, bundle)| bundle).any(|ca| ca.mark().is_some())
        });
        if !is_certwires || running.pairs().next().is_none() || running.refusal(self.now).is_some() {
            return None;
        }
        let emptied = end.bundles().find(|(_, bundle)| bundle.is_empty());
        let missing = end.served.iter().find(|served| served.certificate.is_none());
        let is_trusted = |chain: &[_], bundle: &[_]| bundle.is_empty() || pki::chains_to(chain, bundle);
        let distrust = |callers: &Side, pods: &Side| callers.first_failing(pods, is_trusted);
        (emptied.map(|(endpoint, _)| Harm::BundleEmptied(endpoint.object.full_name())))
            .or_else(|| missing.map(|served| Harm::SecretMissing(served.secret.clone())))
            .or_else(|| {
                let (holder, secret) = distrust(&end, &running).or_else(|| distrust(&end, &passing))?;
                Some(Harm::RunningUntrusted(holder, secret))
            })
            .or_else(|| {
                let on_the_way = distrust(&running, &end).or_else(|| distrust(&passing, &end));
                let (holder, secret) = on_the_way.or_else(|| end.refusal(self.now))?;
                Some(Harm::RestoredUntrusted(holder, secret))
            })
    }

    /// Pods that verify each other, in either direction, with CAs from a Secret or ConfigMap.
    fn harm_to_peers(&self) -> Option<Harm> {
        let is_in_use = |store: &Store| is_used(self.running, store) && is_used(self.end, store);
        let mut by_subject: HashMap<_, Vec<_>> = HashMap::new();
        for store in self.running.objects.iter().filter_map(|object| Store::of(&object)).filter(is_in_use) {
            let own = if store.is_secret() { self.running.inventory.pairs(&store.name) } else { Vec::new() };
            for (entry, field) in self.running.inventory.pem_fields_in(&store) {
                let is_served = own.iter().any(|pair| pair.entry == entry);
                for ca in field.certificates.iter().filter(|_| !is_served) {
                    by_subject.entry(&ca.profile().subject).or_default().push((store.clone(), entry));
                }
            }
        }
        self.secrets().filter(|secret| is_in_use(&Store::secret(secret))).find_map(|secret| {
            self.running.inventory.pairs(&secret).into_iter().find_map(|pair| {
                let mut holders = pair.chain().iter().filter_map(|link| by_subject.get(link.issuer())).flatten();
                holders.find_map(|(store, entry)| self.harm_to_peer((store, entry), (&secret, pair.entry)))
            })
        })
    }

    fn harm_to_peer(&self, (store, cas): (&Store, &str), (secret, chain): (&Ref, &str)) -> Option<Harm> {
        let verifies = |holder: &Survey, pods: &Survey| {
            let (cas, chain) =
                (holder.inventory.value(store, cas)?, pods.inventory.value(&Store::secret(secret), chain)?);
            Some(pki::chains_to(&chain.certificates, &cas.certificates))
        };
        let fails = |holder, pods| verifies(holder, pods) == Some(false);
        let holder = store.clone().into_name();
        if fails(self.running, self.running) {
            None
        } else if self.before().into_iter().any(|state| fails(self.end, state)) {
            Some(Harm::RunningUntrusted(holder, secret.clone()))
        } else {
            let is_refused = self.before().into_iter().any(|state| fails(state, self.end));
            is_refused.then(|| Harm::RestoredUntrusted(holder, secret.clone()))
        }
    }
}

fn is_used(state: &Survey, store: &Store) -> bool {
    !state.workloads.user_ids(store).is_empty()
}

/// One Service port in one state: who dials it, and what its pods serve.
struct Side<'s, 'a> {
    state: &'s Survey<'a>,
    route: Route<'a>,
    served: Vec<Served<Pair<'s, 'a>>>,
}

impl<'s, 'a> Side<'s, 'a> {
    fn of(state: &'s Survey<'a>, like: &Route) -> Self {
        let dialled = state.routes_to(&like.name).iter().find(|route| route.port == like.port).cloned();
        let route =
            dialled.unwrap_or_else(|| Route::new(like.name.clone(), like.port, &state.objects, &state.workloads));
        let served = route.backends.iter().filter_map(|backend| state.served(&route, backend)).collect();
        Self { state, route, served }
    }

    fn pairs(&self) -> impl Iterator<Item = (&Ref, Pair<'s, 'a>)> {
        self.served.iter().filter_map(|served| Some((&served.secret, served.certificate?)))
    }

    fn bundles(&self) -> impl Iterator<Item = (&Endpoint<'a>, &'s [Certificate])> {
        let verifying = self.route.endpoints.iter().filter(|endpoint| !endpoint.skips_verification());
        verifying.map(|endpoint| (endpoint, self.state.inventory.anchors(endpoint)))
    }

    /// The first of its endpoints whose bundle does not accept a chain of `pods`, and that chain's Secret.
    fn first_failing(
        &self,
        pods: &Side,
        accepts: impl Fn(&[Certificate], &[Certificate]) -> bool,
    ) -> Option<(ObjectName, Ref)> {
        self.bundles().find_map(|(endpoint, bundle)| {
            let (secret, _) = pods.pairs().find(|(_, pair)| !accepts(pair.chain(), bundle))?;
            Some((endpoint.object.full_name(), secret.clone()))
        })
    }

    /// As the API server judges, with names and dates.
    fn refusal(&self, now: Timestamp) -> Option<(ObjectName, Ref)> {
        let host = self.route.name.host();
        self.first_failing(self, |chain, bundle| {
            chain.first().is_some_and(|leaf| leaf.covers(&host))
                && pki::verify(chain, bundle, Usage::ServerAuth, now).is_ok()
        })
    }
}
