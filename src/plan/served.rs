//! What backends will serve once the plan is carried out.

use super::{Context, Issuer, Plan};
use crate::kube::{Backend, Endpoint, Object, Ref, Route};
use crate::pki::{Certificate, Identity};
use crate::survey::{Keeper, Offer, Pair, Served};

#[derive(Clone, Copy)]
pub enum Holding<'s, 'a> {
    Ours(Identity),
    Supplied(Pair<'s, 'a>),
}

impl<'a> Plan<'a> {
    /// The Secret that volumes will name in place of this one.
    pub fn rewired<'p>(&'p self, secret: &'p Ref) -> &'p Ref {
        self.rewires.get(secret).unwrap_or(secret)
    }

    pub fn served<'s>(
        &self,
        cx: &Context<'s, 'a>,
        route: &Route<'a>,
        backend: &Backend,
    ) -> Option<Served<Holding<'s, 'a>>> {
        let new_mounts =
            self.mounts_in(backend.workload).iter().filter(|mount| backend.containers.contains(&mount.container));
        let about_to_mount: Vec<_> = new_mounts.map(|mount| &mount.secret).collect();
        let offers = |secret: &Ref| {
            let ours = self.pairs_in(self.rewired(secret));
            if ours.is_empty() {
                return cx.survey.offers(route, secret).into_iter().map(|offer| offer.map(Holding::Supplied)).collect();
            }
            let offer = |identity| {
                let anchor = self.anchor(identity);
                let mut bundles = route.endpoints.iter().filter_map(|endpoint| self.bundle(endpoint));
                let is_trusted = cx.survey.is_injected(route, secret) || bundles.any(|bundle| bundle.holds(&anchor));
                Some(
                    Offer::planned(&self.certificates.get(&identity)?.profile, route, is_trusted)
                        .of(Holding::Ours(identity)),
                )
            };
            ours.into_iter().filter_map(offer).collect()
        };
        let served = cx.survey.choose_served(route, backend, &about_to_mount, offers)?;
        Some(Served { secret: self.rewired(&served.secret).clone(), ..served })
    }

    /// Whether a Secret holds a certificate and key that a person supplied, and that nothing has adopted.
    pub fn is_supplied(&self, cx: &Context, secret: &Ref) -> bool {
        self.pairs_in(secret).is_empty() && cx.survey.material.pairs(secret).iter().any(|pair| !cx.is_own(pair.leaf))
    }

    /// Whether a source has given this route a certificate or a bundle.
    pub fn serves(&self, cx: &Context<'_, 'a>, route: &Route<'a>) -> bool {
        let is_ours =
            |backend| self.served(cx, route, backend).is_some_and(|s| matches!(s.certificate, Some(Holding::Ours(_))));
        let signs = |ca| self.certificates.values().any(|issuance| issuance.issuer == Issuer::Ours(ca));
        // A bundle that came back from an earlier pass says nothing once the Secret under its CA has gone.
        let is_asked_for = |endpoint: &Endpoint<'a>| {
            self.bundle(endpoint).is_some_and(|bundle| !cx.is_own_bundle(endpoint) || bundle.identities().any(signs))
        };
        route.backends.iter().any(is_ours) || route.endpoints.iter().any(is_asked_for)
    }

    /// A sign, in the endpoints themselves, that someone else looks after them.
    pub fn keeper(&self, cx: &Context<'_, 'a>, route: &Route<'a>) -> Option<Keeper<'a>> {
        route.endpoints.iter().filter(|endpoint| self.bundle(endpoint).is_none()).find_map(|endpoint| {
            let has_bundle = !cx.survey.material.bundle(endpoint).is_empty();
            has_bundle.then_some(Keeper::HasBundle(endpoint.object)).or_else(|| cx.survey.endpoint_keeper(endpoint))
        })
    }

    /// A workload that stays and may update one of the route's endpoints.
    pub fn updater(&self, cx: &Context<'_, 'a>, route: &Route<'a>) -> Option<Keeper<'a>> {
        let mut updaters = route.endpoints.iter().flat_map(|endpoint| cx.survey.updaters(&endpoint.object));
        updaters
            .find(|workload| !self.removes(&workload.object))
            .map(|workload| Keeper::UpdatesEndpoint(workload.object))
    }
}

impl<'a> Context<'_, 'a> {
    /// Whether certwire made this certificate for this install.
    pub fn is_own(&self, certificate: &Certificate) -> bool {
        certificate.mark().is_some_and(|mark| mark.is_from(&self.install))
    }

    /// Whether the running Secret of this name holds a certificate that certwire made for this install.
    pub fn runs_own(&self, secret: &Ref) -> bool {
        self.live.is_some_and(|live| live.material.pairs(secret).iter().any(|pair| self.is_own(pair.leaf)))
    }

    fn is_own_bundle(&self, endpoint: &Endpoint<'a>) -> bool {
        let bundle = self.survey.material.bundle(endpoint);
        !bundle.is_empty() && bundle.iter().all(|certificate| self.is_own(certificate))
    }

    /// An object on the route that is to be left alone.
    pub fn skipped_on(&self, route: &Route<'a>) -> Option<Object<'a>> {
        let workloads = route.backends.iter().map(|backend| self.survey.workloads[backend.workload].object);
        let objects =
            route.endpoints.iter().map(|endpoint| endpoint.object).chain(route.service.map(|service| service.0));
        objects.chain(workloads).find(|object| self.skips(object))
    }
}
