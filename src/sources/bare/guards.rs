//! Why a backend with no certificate may not be certwire's to give one.

use crate::context::Context;
use crate::finding::{Named, Reason};
use crate::kube::{Backend, Container, Kind, Ref, Route, Use, Workload};
use crate::plan::Plan;
use crate::policy;
use crate::survey::{ServingPaths, is_named_for_tls, reason_not_to_mount};

/// In order: the first that objects gives the reason.
const GUARDS: &[fn(&BareRoute) -> Option<Reason>] = &[
    endpoint_has_an_owner,
    something_is_skipped,
    secret_is_unwritable,
    backend_is_an_early_hook,
    secret_name_is_taken,
    container_is_unclear,
    gets_a_secret_without_a_volume,
    mount_would_not_work,
    may_load_through_the_api,
    api_is_told_no_path,
];

pub struct BareRoute<'c, 'a> {
    pub cx: &'c Context<'c, 'a>,
    pub plan: &'c Plan<'a>,
    pub route: &'c Route<'a>,
    /// Every route that reaches one of its containers.
    pub shared: &'c [&'c Route<'a>],
    /// The Secret that it would get.
    pub secret: &'c Ref,
}

/// The index of the one container of a backend that serves, if that is clear.
pub fn serving_container(cx: &Context, backend: &Backend) -> Option<usize> {
    let containers = &cx.survey.workloads[backend.workload].containers;
    let mut candidates = backend.containers.clone();
    if candidates.len() > 1 {
        candidates.retain(|&index| !ServingPaths::of(&containers[index]).is_empty());
    }
    candidates.pop().filter(|_| candidates.is_empty())
}

impl<'a> BareRoute<'_, 'a> {
    pub fn reason_to_leave(&self) -> Option<Reason> {
        policy::first_that_counts(self.cx, self.secret, GUARDS.iter().filter_map(|guard| guard(self)))
    }

    /// Asks of each serving container, given with its workload and its index there.
    fn find_in_servers(&self, ask: impl Fn(&Workload, usize, &Container) -> Option<Reason>) -> Option<Reason> {
        self.route.backends.iter().find_map(|backend| {
            let (workload, index) = (&self.cx.survey.workloads[backend.workload], serving_container(self.cx, backend)?);
            ask(workload, index, &workload.containers[index])
        })
    }
}

fn endpoint_has_an_owner(it: &BareRoute) -> Option<Reason> {
    let BareRoute { cx, plan, shared, .. } = it;
    let owner = |route| policy::endpoint_owner(cx, plan, route).or_else(|| policy::endpoint_updater(cx, plan, route));
    shared.iter().copied().find_map(owner)
}

fn something_is_skipped(it: &BareRoute) -> Option<Reason> {
    it.shared.iter().find_map(|route| policy::skipped_on(it.cx, route))
}

fn secret_is_unwritable(it: &BareRoute) -> Option<Reason> {
    policy::unwritable(it.cx, it.secret)
}

fn backend_is_an_early_hook(it: &BareRoute) -> Option<Reason> {
    let mut objects = it.route.backends.iter().map(|backend| it.cx.survey.workloads[backend.workload].object);
    objects.find(|object| object.is_early_hook()).map(|hook| Reason::HookWouldWait(Named::of(hook)))
}

fn secret_name_is_taken(it: &BareRoute) -> Option<Reason> {
    let exists = it.cx.survey.objects.find(Kind::Secret, it.secret).is_some();
    (exists && it.plan.stores.pairs_in(it.secret).is_empty()).then(|| Reason::SecretNameTaken(Named::of(it.secret)))
}

fn container_is_unclear(it: &BareRoute) -> Option<Reason> {
    let backend = it.route.backends.iter().find(|backend| serving_container(it.cx, backend).is_none())?;
    Some(Reason::ContainerUnclear(Named::of(it.cx.survey.workloads[backend.workload].object)))
}

fn gets_a_secret_without_a_volume(it: &BareRoute) -> Option<Reason> {
    let is_tls = |used: &&Use| {
        let names = [used.store.name.name.as_str()].into_iter().chain(used.node.str());
        used.store.is_secret() && names.chain(used.entries.iter().copied()).any(is_named_for_tls)
    };
    it.find_in_servers(|workload, index, _| {
        let used = workload.uses.iter().filter(|used| used.container == index && !used.is_mount()).find(is_tls)?;
        Some(Reason::NotMounted { workload: Named::of(workload.object), secret: Named::of(&used.store) })
    })
}

fn mount_would_not_work(it: &BareRoute) -> Option<Reason> {
    it.find_in_servers(|workload, _, container| reason_not_to_mount(workload, container))
}

fn may_load_through_the_api(it: &BareRoute) -> Option<Reason> {
    it.find_in_servers(|workload, _, container| {
        let may_load = ServingPaths::of(container).is_empty() && it.cx.survey.rbac.may_read_secrets(&workload.account);
        may_load.then(|| Reason::MayReadSecrets(Named::of(workload.object)))
    })
}

fn api_is_told_no_path(it: &BareRoute) -> Option<Reason> {
    it.find_in_servers(|workload, _, container| {
        let api = policy::api_without_a_path(it.route, container)?;
        Some(Reason::ApiWithoutPath { workload: Named::of(workload.object), api: Named::of(api.object) })
    })
}
