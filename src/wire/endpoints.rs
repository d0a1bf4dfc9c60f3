//! Gives each served certificate the names that are dialled, and each endpoint the CA that it needs.

use crate::context::Context;
use crate::finding::{Named, Reason};
use crate::kube::{Backend, Ref, Route, Store};
use crate::pki::Identity;
use crate::plan::{Block, Content, Plan, Wiring};
use crate::policy::{self, ServedCertificate};
use crate::survey::{Served, reason_not_to_mount};

pub fn wire<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>) {
    for (index, route) in cx.survey.routes.iter().enumerate() {
        let is_hidden = route.endpoints.iter().all(|endpoint| cx.is_hidden(&endpoint.object));
        if is_hidden || route.service.is_some_and(|service| cx.skips(&service.0)) {
            continue;
        }
        let mut ours = Vec::new();
        let mut has_supplied_backend = false;
        for backend in &route.backends {
            match policy::served(cx, plan, route, backend) {
                Some(Served { secret, certificate: Some(ServedCertificate::Ours(identity)), is_proven }) => {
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
        for (secret, certificate) in ours {
            plan.endpoints.add_wiring(Wiring { route: index, secret, certificate });
        }
    }
}

/// Whether nobody else looks after a route, so that a certificate may be taken for the served one on a guess.
fn is_free<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>, route: &Route<'a>) -> bool {
    let Some(owner) = policy::endpoint_owner(cx, plan, route).or_else(|| policy::endpoint_updater(cx, plan, route))
    else {
        return true;
    };
    let outcome = format!("certwire does not assume that Service {} serves a certificate from certwire", route.name);
    plan.leave(route.place(), outcome, &owner);
    false
}

/// The leaf whose CA the route's endpoints ask for.
fn injected<'a>(cx: &Context<'_, 'a>, plan: &Plan<'a>, route: &Route<'a>) -> Option<(Ref, Identity)> {
    let mut secrets = route.endpoints.iter().filter_map(|endpoint| cx.survey.injected_secret(&endpoint.object));
    secrets.find_map(|secret| {
        Some((
            secret.clone(),
            plan.stores.pairs_in(&secret).into_iter().find(|identity| !plan.certificates.is_ca(*identity))?,
        ))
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
        && reason_not_to_mount(workload, &workload.containers[container]).is_none()
    {
        let layout = plan.layout_of(&Store::secret(&secret), identity);
        policy::mount_for_serving(cx, plan, (backend.workload, container), route, &secret, &layout);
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
    ours.iter().for_each(|(_, identity)| {
        plan.certificates.add_service_names(*identity, &route.name, cx.names_of(&route.name))
    });
    for endpoint in &route.endpoints {
        let was_asked_for = plan.endpoints.bundle(endpoint).is_some();
        let is_unverified = endpoint.skips_verification() && !was_asked_for;
        let unverified = || is_unverified.then(|| Reason::SkipsVerification(Named::of(endpoint.object)));
        if let Some(reason) = cx.skipped(&endpoint.object).or_else(unverified) {
            plan.leave(
                endpoint.object.place(),
                format!("certwire writes no caBundle for a webhook or APIService that calls Service {}", route.name),
                &reason,
            );
            continue;
        }
        let supplied = cx.survey.inventory.bundle(endpoint).iter().filter(|known| keeps_supplied && !cx.is_own(known));
        let anchors = ours.iter().map(|(_, identity)| plan.certificates.anchor(*identity));
        plan.endpoints.set_bundle(*endpoint, Content::of(anchors.chain(supplied.cloned().map(Block::Supplied))));
        // kustomize repairs only some of the references to a Service that it renamed.
        if endpoint.written_service(&cx.survey.objects).as_ref() != Some(&route.name) {
            for (field, name) in [("name", &route.name.name), ("namespace", &route.name.namespace)] {
                plan.objects.set_name_in(endpoint.config.at(&["service", field]), name.clone());
            }
        }
    }
}
