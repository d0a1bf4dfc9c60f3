//! Webhooks that have no certificate at all, and nobody to make one.

use std::collections::HashMap;

use super::own_secret;
use crate::finding::Result;
use crate::kube::{Backend, Kind, Ref, Route, Store, WorkloadId};
use crate::pki::{KeyEncoding, Profile};
use crate::plan::{Context, Issuance, Issuer, Layout, Plan, Source};
use crate::survey::{Mounted, Purpose, ServingPaths, doubt_about_mounting, speaks_of_tls};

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
        if route.backends.is_empty() || has_tls_secret || plan.serves(cx, route) {
            continue;
        }
        let outcome =
            route.backends.iter().map(|backend| serving_container(cx, route, backend)).collect::<Result<Vec<_>, _>>();
        let shared =
            route.backends.iter().flat_map(|backend| backend.containers.iter().map(|&index| (backend.workload, index)));
        let routes: Vec<_> = shared.filter_map(|at| by_container.get(&at)).flatten().copied().collect();
        let secret = secret_for(cx, route, &routes);
        match doubt(cx, plan, route, &routes, &secret).map_or(outcome, Err) {
            Ok(containers) => make(cx, plan, route, &routes, &secret, &containers)?,
            Err(why) => {
                let fix = "if nothing else gives it one, list the Service under `servers`";
                plan.leave(route.place(), format!("Service {} gets no certificate: {why}", route.name), fix);
            }
        }
    }
    Ok(())
}

fn mounts_tls_secret(cx: &Context, backend: &Backend) -> bool {
    let workload = &cx.survey.workloads[backend.workload];
    let holds_tls =
        |mounted: &Mounted| mounted.looks_like_tls() || !cx.survey.material.pairs(&mounted.secret).is_empty();
    cx.survey.mounted(backend).iter().any(|mounted| {
        mounted.purpose > Purpose::Other && holds_tls(mounted) && !workload.has_own_volume(&mounted.secret)
    })
}

/// The Secret that an earlier pass mounted, since its name decides the CA; else the route's own.
fn secret_for(cx: &Context, route: &Route, shared: &[&Route]) -> Ref {
    let is_mounted = |secret: &Ref| {
        route.backends.iter().any(|backend| cx.survey.workloads[backend.workload].has_own_volume(secret))
    };
    shared.iter().map(|other| own_secret(&other.name)).find(is_mounted).unwrap_or_else(|| own_secret(&route.name))
}

/// A sign that someone else looks after the route, or another that shares its container.
fn doubt<'a>(
    cx: &Context<'_, 'a>,
    plan: &Plan<'a>,
    route: &Route<'a>,
    shared: &[&Route<'a>],
    secret: &Ref,
) -> Option<String> {
    let keeper = shared.iter().find_map(|route| plan.keeper(cx, route).or_else(|| plan.updater(cx, route)));
    let skipped = || shared.iter().find_map(|route| cx.skipped_on(route)).map(|object| format!("{object} is skipped"));
    let hook = || {
        route
            .backends
            .iter()
            .map(|backend| cx.survey.workloads[backend.workload].object)
            .find(|object| object.is_early_hook())
    };
    let is_taken = cx.survey.objects.find(Kind::Secret, secret).is_some() && plan.pairs_in(secret).is_empty();
    keeper
        .map(|keeper| keeper.to_string())
        .or_else(skipped)
        .or_else(|| cx.obstacle(secret))
        .or_else(|| hook().map(|hook| format!("the hook {hook} would wait for ever for a new Secret")))
        .or_else(|| is_taken.then(|| format!("the name {secret} is taken")))
}

/// The one container to mount the Secret in, or why there is none.
fn serving_container(cx: &Context, route: &Route, backend: &Backend) -> Result<(WorkloadId, usize), String> {
    let workload = &cx.survey.workloads[backend.workload];
    let mut candidates = backend.containers.clone();
    if candidates.len() > 1 {
        candidates.retain(|&index| !ServingPaths::of(&workload.containers[index]).is_empty());
    }
    let [index] = candidates[..] else {
        return Err(format!("no one container of {} declares the target port", workload.object));
    };
    let container = &workload.containers[index];
    let named = workload.uses.iter().find(|used| {
        let is_tls = || {
            speaks_of_tls(&used.store.name.name)
                || used.node.str().is_some_and(speaks_of_tls)
                || used.entries.iter().any(|e| speaks_of_tls(e))
        };
        used.container == index && !used.is_mount() && used.store.is_secret() && is_tls()
    });
    if let Some(used) = named {
        Err(format!("{} gets {} by name or through its environment", workload.object, used.store))
    } else if let Some(why) = doubt_about_mounting(workload, container) {
        Err(why)
    } else if ServingPaths::of(container).is_empty() && cx.survey.rbac.may_read_secrets(&workload.account) {
        Err(format!("{} may read Secrets, so it may load its certificate through the API", workload.object))
    } else if let Some(api) = route.api_without_a_path(container) {
        Err(format!("no flag tells {} where to find a certificate for {}", workload.object, api.object))
    } else {
        Ok((backend.workload, index))
    }
}

fn make<'a>(
    cx: &Context<'_, 'a>,
    plan: &mut Plan<'a>,
    route: &Route<'a>,
    shared: &[&Route<'a>],
    secret: &Ref,
    containers: &[(WorkloadId, usize)],
) -> Result<()> {
    let layouts =
        containers.iter().map(|&(id, index)| Layout::opened_by(&cx.survey.workloads[id].containers[index], route));
    let layout = layouts.into_iter().next().unwrap_or_else(Layout::standard);
    // Another port of the Service may have been given the Secret already.
    let made = plan.pairs_in(secret).pop_first();
    let identity = made.unwrap_or(layout.identity(secret));
    if made.is_none() {
        let issuance = Issuance::new(Profile::server(&route.name.host()), Issuer::Itself, Source::Bare, route.place());
        plan.issue_with_own_ca(identity, &secret.name, issuance)?;
        plan.write_pair(secret, identity, &layout, KeyEncoding::Pkcs8)?;
    }
    plan.add_names(identity, shared.iter().flat_map(|route| cx.names_of(&route.name)));
    let layout = plan.layout_of(&Store::secret(secret), identity);
    containers.iter().for_each(|&at| plan.mount_for_serving(cx, at, route, secret, &layout));
    Ok(())
}
