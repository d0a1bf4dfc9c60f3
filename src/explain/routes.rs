//! For everything that the API server dials: the way from the endpoint to the key, and who looks after it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use strum::Display;

use super::certificates::{CertificateViews, Id};
use crate::context::Context;
use crate::finding::{Reason, ReasonId};
use crate::kube::{self, Store};
use crate::plan::{Plan, Wiring};
use crate::policy::{self, ServedCertificate};
use crate::survey::url_host;

/// A Service port or URL that the API server dials.
#[derive(Serialize)]
pub struct RouteView {
    /// The name that the certificate must have.
    pub host: String,
    /// `None` for a URL.
    pub service: Option<String>,
    pub port: Option<i64>,
    pub status: Status,
    pub why: String,
    /// For a Service that is left alone.
    pub reason: Option<ReasonId>,
    pub endpoints: Vec<EndpointView>,
    pub backends: Vec<BackendView>,
    pub certificates: BTreeSet<Id>,
}

/// Where a route's certificate comes from: certwire, the manifests, or neither.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    Wired,
    Supplied,
    #[strum(serialize = "left alone")]
    LeftAlone,
}

/// A webhook, APIService or CRD that dials a route.
#[derive(Serialize)]
pub struct EndpointView {
    pub object: String,
    pub webhook: Option<String>,
    pub bundle: BundleOutcome,
}

/// What becomes of a `caBundle`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Display)]
#[serde(rename_all = "kebab-case")]
pub enum BundleOutcome {
    #[strum(serialize = "gets the CA")]
    Written,
    #[strum(serialize = "keeps its caBundle")]
    Kept,
    #[strum(serialize = "has no caBundle")]
    Empty,
    #[strum(serialize = "skips verification")]
    Unverified,
}

/// A workload that answers on a route.
#[derive(Serialize)]
pub struct BackendView {
    pub workload: String,
    pub containers: Vec<String>,
    pub secret: Option<String>,
    pub mounts: Vec<MountView>,
}

/// Where a backend mounts its serving Secret.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MountView {
    pub path: String,
    pub is_new: bool,
}

pub fn all<'a>(cx: &Context<'_, 'a>, plan: &Plan<'a>, certificates: &mut CertificateViews) -> Vec<RouteView> {
    let mut wirings = vec![Vec::new(); cx.survey.routes.len()];
    plan.endpoints.wirings().for_each(|wiring| wirings[wiring.route].push(wiring));
    let services = cx.survey.routes.iter().zip(wirings);
    let services = services.map(|(route, wirings)| to_service(cx, plan, route, &wirings, certificates));

    let mut by_host: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for caller in cx.survey.objects.iter().flat_map(kube::Endpoint::all_of) {
        if let Some(url) = caller.config.get("url").str() {
            by_host.entry(url_host(url)).or_default().push(endpoint(cx, plan, &caller));
        }
    }
    let to_url = |(host, endpoints): (&str, Vec<EndpointView>)| RouteView {
        host: host.into(),
        service: None,
        port: None,
        status: if gets_a_bundle(&endpoints) { Status::Wired } else { Status::LeftAlone },
        why: "the webhook has a URL, so the manifests do not show which pod answers".into(),
        reason: None,
        endpoints,
        backends: Vec::new(),
        certificates: BTreeSet::new(),
    };
    services.chain(by_host.into_iter().map(to_url)).collect()
}

fn gets_a_bundle(endpoints: &[EndpointView]) -> bool {
    endpoints.iter().any(|endpoint| endpoint.bundle == BundleOutcome::Written)
}

fn to_service<'a>(
    cx: &Context<'_, 'a>,
    plan: &Plan<'a>,
    route: &kube::Route<'a>,
    wirings: &[&Wiring],
    certificates: &mut CertificateViews,
) -> RouteView {
    let mut served: BTreeSet<_> = wirings.iter().map(|wiring| Id::from(wiring.certificate)).collect();
    let (mut backends, mut awaited) = (Vec::new(), None);
    for behind in &route.backends {
        let found = policy::served(cx, plan, route, behind);
        let secret = found.as_ref().map(|found| &found.secret).or(wirings.first().map(|wiring| &wiring.secret));
        match found.as_ref().map(|found| found.certificate) {
            Some(Some(ServedCertificate::Supplied(pair))) => {
                let bundle = route.endpoints.first().map_or(&[][..], |first| cx.survey.inventory.bundle(first));
                let supplied = certificates.add_supplied(pair.leaf, &[pair.chain(), bundle].concat());
                supplied.key_in.insert(pair.value.object.to_string());
                supplied.used_by.insert(cx.survey.workloads[behind.workload].object.to_string());
                served.insert(supplied.id.clone());
            }
            Some(None) => awaited = secret.cloned(),
            _ => {}
        }
        backends.push(backend(cx, plan, behind, secret));
    }
    let endpoints: Vec<_> = route.endpoints.iter().map(|caller| endpoint(cx, plan, caller)).collect();
    let ours = wirings.first().map(|wiring| Id::from(wiring.certificate));
    let mut reason = None;
    let (status, why) = match ours.as_ref().or(served.first()).and_then(|id| certificates.get(id)) {
        Some(known) => (if ours.is_some() { Status::Wired } else { Status::Supplied }, known.purpose().into()),
        None if gets_a_bundle(&endpoints) => (
            Status::Wired,
            "the webhook or APIService asks for a CA that certwire issues, but the manifests do not show which \
             certificate the pod serves"
                .into(),
        ),
        None => (Status::LeftAlone, reason.insert(why_left(cx, plan, route, awaited.as_ref())).to_string()),
    };
    let (host, service) = (route.name.host(), Some(route.name.to_string()));
    RouteView {
        host,
        service,
        port: route.port,
        status,
        why,
        reason: reason.as_ref().map(Reason::id),
        endpoints,
        backends,
        certificates: served,
    }
}

fn why_left<'a>(cx: &Context<'_, 'a>, plan: &Plan<'a>, route: &kube::Route<'a>, secret: Option<&kube::Ref>) -> Reason {
    let unreached = if route.service.is_none() { Reason::ServiceAbsent } else { Reason::NoWorkload };
    policy::skipped_on(cx, route)
        .or_else(|| policy::endpoint_owner(cx, plan, route))
        .or_else(|| cx.survey.secret_owner(secret?, &route.endpoints, |object| !plan.objects.removes(object)))
        .or_else(|| policy::endpoint_updater(cx, plan, route))
        .unwrap_or(if route.backends.is_empty() { unreached } else { Reason::NoSource })
}

fn endpoint<'a>(cx: &Context<'_, 'a>, plan: &Plan<'a>, endpoint: &kube::Endpoint<'a>) -> EndpointView {
    let bundle = if plan.endpoints.bundle(endpoint).is_some() {
        BundleOutcome::Written
    } else if endpoint.skips_verification() {
        BundleOutcome::Unverified
    } else if cx.survey.inventory.bundle(endpoint).is_empty() {
        BundleOutcome::Empty
    } else {
        BundleOutcome::Kept
    };
    EndpointView { object: endpoint.object.to_string(), webhook: endpoint.entry_name().map(Into::into), bundle }
}

fn backend<'a>(
    cx: &Context<'_, 'a>,
    plan: &Plan<'a>,
    backend: &kube::Backend,
    secret: Option<&kube::Ref>,
) -> BackendView {
    let workload = &cx.survey.workloads[backend.workload];
    let is_meant = |container, name| backend.containers.contains(&container) && Some(name) == secret;
    let old = workload.uses.iter().filter_map(|used| match used.way {
        kube::Access::Mount(path)
            if used.store.is_secret() && !plan.pods.covers(backend.workload, used.container, path) =>
        {
            is_meant(used.container, plan.pods.rewired(&used.store.name))
                .then(|| MountView { path: path.into(), is_new: false })
        }
        _ => None,
    });
    let new = plan.pods.mounts_in(backend.workload).iter().filter(|mount| is_meant(mount.container, &mount.secret));
    BackendView {
        workload: workload.object.to_string(),
        containers: backend.containers.iter().map(|&index| workload.containers[index].name.into()).collect(),
        secret: secret.map(|secret| Store::secret(secret).to_string()),
        mounts: old.chain(new.map(|mount| MountView { path: mount.path.clone(), is_new: true })).collect(),
    }
}
