//! What the checks share: who serves what, and how much the input can prove.

use std::collections::{HashMap, HashSet};

use jiff::{SignedDuration, Timestamp};

use super::selectors::{Stranger, strangers};
use crate::config::Config;
use crate::finding::{Named, Reason};
use crate::kube::{Backend, Endpoint, Grant, Kind, Object, Ref, Route, Store, Workload};
use crate::survey::{FileRole, Mounted, PemField, Served, Survey};

/// The input of every check.
pub struct Audit<'s, 'a> {
    pub survey: &'s Survey<'a>,
    pub config: &'s Config,
    pub now: Timestamp,
    pub expires_within: Option<SignedDuration>,
    pub servers: Vec<ServingBackend<'s, 'a>>,
    pub strangers: Vec<Stranger<'s, 'a>>,
    /// The routes on which a certificate can be seen.
    seen_routes: HashSet<(&'s Ref, Option<i64>)>,
    /// The routes that are served from a Secret which the input has, but with no certificate in it.
    waiting_routes: HashSet<(&'s Ref, Option<i64>)>,
    /// The accounts that a binding names.
    bound: HashSet<&'s Ref>,
    /// The accounts that workloads run under, by namespace.
    accounts: HashMap<&'a str, HashSet<&'s Ref>>,
    /// The namespaces in which the input has objects of a kind; `None` stands for workloads.
    coverage: HashMap<Option<Kind>, HashSet<&'a str>>,
}

/// A backend, and the Secret from which it serves one route.
pub struct ServingBackend<'s, 'a> {
    pub route: &'s Route<'a>,
    pub workload: &'s Workload<'a>,
    pub secret: Ref,
    /// `None` if the program gets the Secret in another way.
    pub mounted: Option<Mounted<'a>>,
    /// The entry that it presents; `None` if the Secret is absent or holds no certificate there.
    pub chain: Option<&'s PemField<'a>>,
    /// False if `secret` is only the likeliest of the Secrets that the backend uses.
    pub is_proven: bool,
}

impl<'s, 'a> ServingBackend<'s, 'a> {
    pub fn of(survey: &'s Survey<'a>, route: &'s Route<'a>, backend: &Backend) -> Option<Self> {
        let Served { secret, certificate, is_proven } = survey.served(route, backend)?;
        let mounted = Mounted::likeliest(survey.mounted(backend), &secret);
        let opened = mounted.as_ref().and_then(|mounted| mounted.opens.get(&FileRole::Certificate));
        let opened = opened.and_then(|entry| survey.inventory.value(&Store::secret(&secret), entry));
        let chain = opened.filter(|field| !field.certificates.is_empty()).or(certificate.map(|pair| pair.value));
        Some(Self { route, workload: &survey.workloads[backend.workload], secret, mounted, chain, is_proven })
    }
}

impl<'s, 'a> Audit<'s, 'a> {
    pub fn new(survey: &'s Survey<'a>, config: &'s Config, now: Timestamp, within: Option<SignedDuration>) -> Self {
        let by_route = super::spread(&survey.routes, |route| {
            let mut servers: Vec<_> =
                route.backends.iter().filter_map(|backend| ServingBackend::of(survey, route, backend)).collect();
            let strangers = strangers(survey, route, &servers);
            let strange: HashSet<_> = strangers.iter().map(|stranger| stranger.workload.object).collect();
            servers.retain(|server| !strange.contains(&server.workload.object));
            vec![(servers, strangers)]
        });
        let (servers, strangers): (Vec<_>, Vec<_>) = by_route.into_iter().unzip();
        let servers: Vec<_> = servers.into_iter().flatten().collect();
        let strangers = strangers.into_iter().flatten().collect();
        let is_unfilled = |secret| {
            survey.objects.find(Kind::Secret, secret).is_some() && survey.inventory.is_blank(&Store::secret(secret))
        };
        let waiting = servers.iter().filter(|server| is_unfilled(&server.secret));
        let waiting_routes = waiting.map(|server| (&server.route.name, server.route.port)).collect();
        let bound = survey.rbac.bindings.iter().flat_map(|binding| &binding.accounts).collect();
        let seen = servers.iter().filter(|server| server.chain.is_some());
        let seen_routes = seen.map(|server| (&server.route.name, server.route.port)).collect();
        let mut accounts: HashMap<_, HashSet<_>> = HashMap::new();
        let mut coverage: HashMap<_, HashSet<_>> = HashMap::new();
        for workload in survey.workloads.iter() {
            accounts.entry(workload.object.namespace).or_default().insert(&workload.account);
            coverage.entry(None).or_default().insert(workload.object.namespace);
        }
        for object in survey.objects.iter() {
            coverage.entry(Some(object.kind)).or_default().insert(object.namespace);
        }
        Self {
            survey,
            config,
            now,
            expires_within: within,
            servers,
            strangers,
            seen_routes,
            waiting_routes,
            bound,
            accounts,
            coverage,
        }
    }

    pub fn sees_certificate_of(&self, route: &Route) -> bool {
        self.seen_routes.contains(&(&route.name, route.port))
    }

    pub fn awaits_certificate_of(&self, route: &Route) -> bool {
        self.waiting_routes.contains(&(&route.name, route.port))
    }

    /// Whether the input has the workload's account. If not, it may have any right.
    pub fn shows_rights_of(&self, Workload { account, .. }: &Workload) -> bool {
        account.name == "default"
            || self.bound.contains(account)
            || self.survey.objects.find(Kind::ServiceAccount, account).is_some()
    }

    /// Whether the absence of something that `user` needs means anything. A dump may leave out kinds and namespaces.
    pub fn would_show(&self, kind: Option<Kind>, namespace: &str, user: &Object) -> bool {
        let covers = |namespaces: &HashSet<&str>| namespaces.contains(namespace) || self.spans_namespaces();
        !user.is_live() || self.coverage.get(&kind).is_some_and(covers)
    }

    fn spans_namespaces(&self) -> bool {
        [None, Some(Kind::Service), Some(Kind::Secret)]
            .iter()
            .filter_map(|kind| self.coverage.get(kind))
            .any(|of| of.len() > 1)
    }

    /// Who will write an endpoint's bundle.
    pub fn bundle_owner(&self, endpoint: &Endpoint<'a>) -> Option<Reason> {
        let (survey, object) = (self.survey, endpoint.object);
        // Every cluster has deployers that may update anything, so in a dump only the install's own workloads count.
        let namespace = endpoint.config.at(&["service", "namespace"]).str();
        let counts = |updater: &&Workload| !object.is_live() || Some(updater.object.namespace) == namespace;
        let updater =
            || survey.updaters(&object).find(counts).map(|updater| Reason::UpdatesEndpoint(Named::of(updater.object)));
        survey.injection(&object).map(|_| Reason::AsksInjector(Named::of(object))).or_else(updater)
    }

    /// Whether a controller may still fill this Secret or ConfigMap. A live one has had its chance, and never counts.
    pub fn will_be_filled(&self, object: &Object<'a>) -> bool {
        let Some(store) = Store::of(object).filter(|_| !object.is_live()) else { return false };
        let reach = |account| self.survey.rbac.reach(account, &["update", "patch"], object.kind, object.namespace);
        // Most operators may write any Secret, so that alone says nothing.
        let is_listed = |reach: &Grant| matches!(reach, Grant::Named(name) if *name == object.name);
        let mut accounts_in_namespace = self.accounts.get(object.namespace).into_iter().flatten();
        let mut workloads_naming_it =
            self.survey.workloads.naming(object.name).chain(self.survey.workloads.users(&store));
        self.survey.inventory.is_blank(&store)
            || self.survey.injection(object).is_some()
            || store.is_secret() && self.survey.maker(&store.name).is_some()
            || workloads_naming_it.any(|writer| reach(&writer.account).iter().any(|reach| matches!(reach, Grant::All)))
            || accounts_in_namespace.any(|account| reach(account).iter().any(is_listed))
    }
}
