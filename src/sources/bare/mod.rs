//! Webhooks that have no certificate at all, and nobody to make one.

mod guards;

use std::collections::HashMap;

use self::guards::{BareRoute, serving_container};
use super::own_secret;
use crate::context::Context;
use crate::finding::Result;
use crate::kube::{Backend, Ref, Route, Store, WorkloadId};
use crate::pki::{KeyEncoding, Profile};
use crate::plan::{Issuance, Issuer, Layout, Plan, Source};
use crate::policy;
use crate::survey::{Mounted, Purpose};

pub fn add<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>) -> Result<()> {
    // A container has one serving path, so all the routes that reach it share its certificate.
    let mut by_container: HashMap<(WorkloadId, usize), Vec<&Route>> = HashMap::new();
    for route in &cx.survey.routes {
        for backend in &route.backends {
            backend
                .containers
                .iter()
                .for_each(|&index| by_container.entry((backend.workload, index)).or_default().push(route));
        }
    }
    for route in &cx.survey.routes {
        let has_tls_secret = route.backends.iter().any(|backend| mounts_tls_secret(cx, backend));
        if route.backends.is_empty() || has_tls_secret || policy::is_served(cx, plan, route) {
            continue;
        }
        let shared =
            route.backends.iter().flat_map(|backend| backend.containers.iter().map(|&index| (backend.workload, index)));
        let routes: Vec<_> = shared.filter_map(|at| by_container.get(&at)).flatten().copied().collect();
        let secret = secret_for(cx, route, &routes);
        if let Some(reason) = (BareRoute { cx, plan, route, shared: &routes, secret: &secret }).reason_to_leave() {
            plan.leave(route.place(), format!("Service {} gets no certificate", route.name), &reason);
            continue;
        }
        let serving = |backend: &Backend| Some((backend.workload, serving_container(cx, backend)?));
        make(cx, plan, route, &routes, &secret, &route.backends.iter().filter_map(serving).collect::<Vec<_>>())?;
    }
    Ok(())
}

fn mounts_tls_secret(cx: &Context, backend: &Backend) -> bool {
    let workload = &cx.survey.workloads[backend.workload];
    let holds_tls =
        |mounted: &Mounted| mounted.looks_like_tls() || !cx.survey.inventory.pairs(&mounted.secret).is_empty();
    cx.survey.mounted(backend).iter().any(|mounted| {
        mounted.purpose > Purpose::Other && holds_tls(mounted) && !workload.has_own_volume(&mounted.secret)
    })
}

/// The Secret that an earlier pass mounted or that is running, since its name decides the CA; else the route's own.
fn secret_for(cx: &Context, route: &Route, shared: &[&Route]) -> Ref {
    let is_mounted = |secret: &Ref| {
        route.backends.iter().any(|backend| cx.survey.workloads[backend.workload].has_own_volume(secret))
    };
    let is_mounted_in_the_cluster = |secret: &Ref| {
        let users = cx.live.into_iter().flat_map(|live| live.workloads.users(&Store::secret(secret)));
        users.into_iter().any(|user| user.has_own_volume(secret))
    };
    let candidates = || shared.iter().map(|other| own_secret(&other.name));
    (candidates().find(is_mounted))
        .or_else(|| candidates().find(is_mounted_in_the_cluster))
        .or_else(|| candidates().find(|secret| cx.runs_own(secret)))
        .unwrap_or_else(|| own_secret(&route.name))
}

fn make<'a>(
    cx: &Context<'_, 'a>,
    plan: &mut Plan<'a>,
    route: &Route<'a>,
    shared: &[&Route<'a>],
    secret: &Ref,
    containers: &[(WorkloadId, usize)],
) -> Result<()> {
    let layouts = containers
        .iter()
        .map(|&(id, index)| policy::entries_opened_by(&cx.survey.workloads[id].containers[index], route));
    let layout = layouts.into_iter().next().unwrap_or_else(Layout::standard);
    // Another port of the Service may have been given the Secret already.
    let made = plan.stores.pairs_in(secret).pop_first();
    let identity = made.unwrap_or(layout.identity(secret));
    if made.is_none() {
        let issuance = Issuance::new(Profile::server(&route.name.host()), Issuer::Itself, Source::Bare, route.place());
        plan.certificates.add_with_own_ca(identity, &secret.name, issuance)?;
        plan.write_pair(secret, identity, &layout, KeyEncoding::Pkcs8)?;
    }
    plan.certificates.add_names(identity, shared.iter().flat_map(|route| cx.names_of(&route.name)));
    let layout = plan.layout_of(&Store::secret(secret), identity);
    containers.iter().for_each(|&at| policy::mount_for_serving(cx, plan, at, route, secret, &layout));
    Ok(())
}
