//! Which certificate a backend serves, when it has several.

use std::collections::HashMap;

use super::{Injection, Mounted, Pair, Purpose, Survey};
use crate::kube::{Backend, Kind, Object, Ref, Route};
use crate::pki::{self, AltName, Certificate, Usage};

/// A certificate that a Secret holds or will hold, as it looks from one route.
pub struct ServingCandidate<T> {
    pub certificate: T,
    /// The certificate covers the DNS name that the API server dials.
    pub has_name: bool,
    /// The route's bundles hold its CA, or ask for it.
    pub is_trusted: bool,
    /// The certificate is not a CA, and allows `serverAuth`.
    pub suits_a_server: bool,
}

/// The Secret and certificate that a backend most likely presents.
pub struct Served<T> {
    pub secret: Ref,
    /// `None` if the Secret is absent or empty.
    pub certificate: Option<T>,
    /// Whether the certificate's names, the bundles or the paths that the program opens prove the choice.
    pub is_proven: bool,
}

impl<'a> Survey<'a> {
    /// How the containers behind a port read their Secrets.
    pub fn mounted(&self, backend: &Backend) -> Vec<Mounted<'a>> {
        let workload = &self.workloads[backend.workload];
        backend.containers.iter().flat_map(|&index| Mounted::all(workload, &workload.containers[index])).collect()
    }

    /// What a backend serves as the stream stands.
    pub fn served(&self, route: &Route<'a>, backend: &Backend) -> Option<Served<Pair<'_, 'a>>> {
        self.choose_served(route, backend, &[], |secret| self.offers(route, secret))
    }

    pub fn offers(&self, route: &Route<'a>, secret: &Ref) -> Vec<ServingCandidate<Pair<'_, 'a>>> {
        let offer = |pair: Pair<'_, 'a>| ServingCandidate {
            has_name: pair.leaf.covers(&route.name.host()),
            is_trusted: self.is_injected(route, secret) || self.is_bundled(route, pair.chain()),
            suits_a_server: pair.suits_a_server(),
            certificate: (),
        };
        self.inventory.pairs(secret).into_iter().map(|pair| offer(pair).of(pair)).collect()
    }

    /// Ranks what `offers` finds in the Secrets that the backend uses, and in those that it is about to mount.
    pub fn choose_served<T>(
        &self,
        route: &Route<'a>,
        backend: &Backend,
        about_to_mount: &[&Ref],
        offers: impl Fn(&Ref) -> Vec<ServingCandidate<T>>,
    ) -> Option<Served<T>> {
        let mounted = self.mounted(backend);
        let uses = self.workloads[backend.workload].uses.iter().filter(|used| used.store.is_secret());
        let mut secrets: Vec<_> = uses.map(|used| &used.store.name).chain(about_to_mount.iter().copied()).collect();
        secrets.sort_unstable();
        secrets.dedup();

        let mut mounts: HashMap<_, Vec<_>> = HashMap::new();
        mounted.iter().for_each(|one| mounts.entry(&one.secret).or_default().push(one));

        let mut ranked = Vec::new();
        for secret in secrets.into_iter().rev() {
            let mount = Mounted::likeliest(mounts.remove(secret).unwrap_or_default(), secret);
            let mut found: Vec<_> = offers(secret).into_iter().map(|offer| offer.map(Some)).collect();
            if found.is_empty() && mount.is_some_and(Mounted::looks_like_tls) {
                found.push(self.offer_of_unfilled_secret(route, secret).of(None));
            }
            for ServingCandidate { certificate, has_name, is_trusted, suits_a_server } in found {
                // A newly planned mount replaces what the program served, unless it is for clients only.
                let is_new = suits_a_server && about_to_mount.contains(&secret);
                let purpose = is_new.then_some(Purpose::Serving).or(mount.map(|mount| mount.purpose));
                let is_plausible = is_trusted || purpose > Some(Purpose::Other);
                if has_name || purpose == Some(Purpose::Serving) || suits_a_server && is_plausible {
                    let is_proven = has_name || is_trusted || purpose == Some(Purpose::Serving);
                    let served = Served { secret: secret.clone(), certificate, is_proven };
                    ranked.push(((has_name, is_trusted, purpose, is_new, suits_a_server), served));
                }
            }
        }
        ranked.into_iter().max_by_key(|(rank, _)| *rank).map(|(_, served)| served)
    }

    /// What is known of a Secret that someone else will fill.
    fn offer_of_unfilled_secret(&self, route: &Route<'a>, secret: &Ref) -> ServingCandidate<()> {
        let host = route.name.host();
        let asks_for_host = |maker: Object| match maker.kind {
            Kind::Service => maker.reference() == route.name,
            _ => maker.spec().get("dnsNames").items().any(|name| name.str() == Some(&host)),
        };
        let has_name = self.maker(secret).is_some_and(asks_for_host);
        ServingCandidate {
            certificate: (),
            has_name,
            is_trusted: self.is_injected(route, secret),
            suits_a_server: true,
        }
    }

    /// The Secret whose CA an object's inject annotation asks for.
    pub fn injected_secret(&self, object: &Object<'a>) -> Option<Ref> {
        match self.injection(object)? {
            Injection::Secret(secret) => Some(secret),
            Injection::Certificate(name) => {
                let secret = self.objects.find(Kind::Certificate, &name)?.spec().get("secretName").str()?;
                Some(Ref::new(&name.namespace, secret))
            }
            Injection::ServiceCa | Injection::Other => None,
        }
    }

    pub fn is_injected(&self, route: &Route<'a>, secret: &Ref) -> bool {
        route.endpoints.iter().any(|endpoint| self.injected_secret(&endpoint.object).as_ref() == Some(secret))
    }

    fn is_bundled(&self, route: &Route<'a>, chain: &[Certificate]) -> bool {
        let mut bundles: Vec<_> = route.endpoints.iter().map(|endpoint| self.inventory.bundle(endpoint)).collect();
        bundles.dedup();
        bundles.into_iter().any(|bundle| pki::chains_to(chain, bundle))
    }
}

impl ServingCandidate<()> {
    /// How a certificate with this profile looks from a route.
    pub fn planned(profile: &pki::Profile, route: &Route, is_trusted: bool) -> Self {
        let is_for_clients =
            profile.usages.contains(&Usage::ClientAuth) && !profile.usages.contains(&Usage::ServerAuth);
        let has_name = profile.names.contains(&AltName::Dns(route.name.host()));
        Self { certificate: (), has_name, is_trusted, suits_a_server: !profile.is_ca && !is_for_clients }
    }

    pub fn of<T>(self, certificate: T) -> ServingCandidate<T> {
        self.map(|()| certificate)
    }
}

impl<T> ServingCandidate<T> {
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> ServingCandidate<U> {
        let Self { certificate, has_name, is_trusted, suits_a_server } = self;
        ServingCandidate { certificate: convert(certificate), has_name, is_trusted, suits_a_server }
    }
}
