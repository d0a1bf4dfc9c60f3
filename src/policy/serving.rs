//! What backends will serve once the plan is carried out.

use crate::context::Context;
use crate::kube::{Backend, Endpoint, Ref, Route};
use crate::pki::Identity;
use crate::plan::Plan;
use crate::survey::{Pair, Served, ServingCandidate};

#[derive(Clone, Copy)]
pub enum ServedCertificate<'s, 'a> {
    Ours(Identity),
    Supplied(Pair<'s, 'a>),
}

pub fn served<'s, 'a>(
    cx: &Context<'s, 'a>,
    plan: &Plan<'a>,
    route: &Route<'a>,
    backend: &Backend,
) -> Option<Served<ServedCertificate<'s, 'a>>> {
    let new_mounts = plan.pods.mounts_in(backend.workload).iter();
    let new_mounts = new_mounts.filter(|mount| backend.containers.contains(&mount.container));
    let about_to_mount: Vec<_> = new_mounts.map(|mount| &mount.secret).collect();
    let served = cx.survey.choose_served(route, backend, &about_to_mount, |secret| offers(cx, plan, route, secret))?;
    Some(Served { secret: plan.pods.rewired(&served.secret).clone(), ..served })
}

/// The certificates that the plan writes into a Secret, else those that it holds.
fn offers<'s, 'a>(
    cx: &Context<'s, 'a>,
    plan: &Plan<'a>,
    route: &Route<'a>,
    secret: &Ref,
) -> Vec<ServingCandidate<ServedCertificate<'s, 'a>>> {
    let ours = plan.stores.pairs_in(plan.pods.rewired(secret));
    if ours.is_empty() {
        return cx
            .survey
            .offers(route, secret)
            .into_iter()
            .map(|offer| offer.map(ServedCertificate::Supplied))
            .collect();
    }
    let offer = |identity| {
        let anchor = plan.certificates.anchor(identity);
        let mut bundles = route.endpoints.iter().filter_map(|endpoint| plan.endpoints.bundle(endpoint));
        let is_trusted = cx.survey.is_injected(route, secret) || bundles.any(|bundle| bundle.holds(&anchor));
        let profile = &plan.certificates.get(identity)?.profile;
        Some(ServingCandidate::planned(profile, route, is_trusted).of(ServedCertificate::Ours(identity)))
    };
    ours.into_iter().filter_map(offer).collect()
}

/// Whether a source has given this route a certificate or a bundle.
pub fn is_served<'a>(cx: &Context<'_, 'a>, plan: &Plan<'a>, route: &Route<'a>) -> bool {
    let serves_ours = |backend| {
        served(cx, plan, route, backend).is_some_and(|it| matches!(it.certificate, Some(ServedCertificate::Ours(_))))
    };
    // A bundle that came back from an earlier pass says nothing once the Secret under its CA has gone.
    let is_asked_for = |endpoint: &Endpoint<'a>| {
        plan.endpoints.bundle(endpoint).is_some_and(|bundle| {
            !has_own_bundle(cx, endpoint) || bundle.identities().any(|ca| plan.certificates.is_signer(ca))
        })
    };
    route.backends.iter().any(serves_ours) || route.endpoints.iter().any(is_asked_for)
}

fn has_own_bundle<'a>(cx: &Context<'_, 'a>, endpoint: &Endpoint<'a>) -> bool {
    let bundle = cx.survey.inventory.bundle(endpoint);
    !bundle.is_empty() && bundle.iter().all(|certificate| cx.is_own(certificate))
}
