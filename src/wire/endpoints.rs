//! Gives each served certificate the names that are dialled, and each endpoint the CA that it needs.

use crate::kube::{Backend, Ref, Route, Store};
use crate::pki::Identity;
use crate::plan::{Content, Context, Holding, Material, Plan, Wiring};
use crate::survey::{Served, doubt_about_mounting};

pub fn wire<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>) {
    for (index, route) in cx.survey.routes.iter().enumerate() {
        if route.service.is_some_and(|service| cx.skips(&service.0)) {
            continue;
        }
        let mut ours = Vec::new();
        let mut has_supplied_backend = false;
        for backend in &route.backends {
            match plan.served(cx, route, backend) {
                Some(Served { secret, certificate: Some(Holding::Ours(identity)), is_proven }) => {
                    ours.extend((is_proven || is_free(cx, plan, route)).then_some((secret, identity)));
                }
                Some(served) => has_supplied_backend |= served.certificate.is_some(),
                None => ours.extend(mount_injected(cx, plan, route, backend)),
            }
        }
        if route.backends.is_empty() {
            ours.extend(injected(cx, plan, route).filter(|_| route.service.is_some()));
        }
        ours.sort();
        ours.dedup();
        if !ours.is_empty() {
            connect(cx, plan, route, &ours, has_supplied_backend);
        }
        plan.wirings.extend(ours.into_iter().map(|(secret, certificate)| Wiring { route: index, secret, certificate }));
    }
}

/// Whether nobody else looks after a route, so that a certificate may be taken for the served one on a guess.
fn is_free<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>, route: &Route<'a>) -> bool {
    let Some(keeper) = plan.keeper(cx, route).or_else(|| plan.updater(cx, route)) else { return true };
    let why = format!(
        "Service {} is left as it is: nothing shows that it serves one of certwire's certificates, and {keeper}",
        route.name
    );
    plan.leave(route.place(), why, "if it does, list the Service under `servers` with that `secret`");
    false
}

/// The leaf whose CA the route's endpoints ask for.
fn injected<'a>(cx: &Context<'_, 'a>, plan: &Plan<'a>, route: &Route<'a>) -> Option<(Ref, Identity)> {
    let mut secrets = route.endpoints.iter().filter_map(|endpoint| cx.survey.injected_secret(&endpoint.object));
    secrets.find_map(|secret| {
        Some((secret.clone(), plan.pairs_in(&secret).into_iter().find(|identity| !plan.is_ca(*identity))?))
    })
}

/// A backend with no certificate serves the injected one, and is given it unless it can fetch it.
fn mount_injected<'a>(
    cx: &Context<'_, 'a>,
    plan: &mut Plan<'a>,
    route: &Route<'a>,
    backend: &Backend,
) -> Option<(Ref, Identity)> {
    let (secret, identity) = injected(cx, plan, route)?;
    let workload = &cx.survey.workloads[backend.workload];
    let has_a_way = cx.survey.rbac.may_read_secrets(&workload.account)
        || cx.skips(&workload.object)
        || workload.object.is_early_hook();
    if let [container] = backend.containers[..]
        && !has_a_way
        && secret.namespace == workload.object.namespace
        && doubt_about_mounting(workload, &workload.containers[container]).is_none()
    {
        let layout = plan.layout_of(&Store::secret(&secret), identity);
        plan.mount_for_serving(cx, (backend.workload, container), route, &secret, &layout);
    }
    Some((secret, identity))
}

fn connect<'a>(
    cx: &Context<'_, 'a>,
    plan: &mut Plan<'a>,
    route: &Route<'a>,
    ours: &[(Ref, Identity)],
    keeps_supplied: bool,
) {
    ours.iter().for_each(|(_, identity)| plan.add_service_names(*identity, &route.name, cx.names_of(&route.name)));
    for endpoint in &route.endpoints {
        let was_asked_for = plan.bundle(endpoint).is_some();
        if cx.skips(&endpoint.object) || endpoint.skips_verification() && !was_asked_for {
            let why = format!("{} gets no caBundle: it is skipped, or skips verification", endpoint.object);
            plan.leave(
                endpoint.object.place(),
                why,
                format!("stop skipping it, or list Service {} under `servers`", route.name),
            );
            continue;
        }
        let supplied = cx.survey.material.bundle(endpoint).iter().filter(|known| keeps_supplied && !cx.is_own(known));
        let anchors = ours.iter().map(|(_, identity)| plan.anchor(*identity));
        plan.set_bundle(*endpoint, Content::of(anchors.chain(supplied.cloned().map(Material::Supplied))));
        // kustomize repairs only some of the references to a Service that it renamed.
        if endpoint.written_service(&cx.survey.objects).as_ref() != Some(&route.name) {
            for (field, name) in [("name", &route.name.name), ("namespace", &route.name.namespace)] {
                plan.references.push((endpoint.config.at(&["service", field]), name.clone()));
            }
        }
    }
}
