//! Serves the annotations of OpenShift's service CA, so that manifests written for it run anywhere.

use std::collections::HashSet;

use crate::context::Context;
use crate::finding::{Place, Reason, Result};
use crate::kube::{Endpoint, Kind, Object, Ref, Service, Store};
use crate::pki::{Algorithm, AltName, Identity, KeyEncoding, Profile};
use crate::plan::{Block, Content, Issuance, Issuer, Layout, Plan, Source};
use crate::policy;
use crate::survey::{FileRole, Injection, service_ca_secret};

type Guard = fn(&Context, &Plan, &Ref) -> Option<Reason>;

/// Why a Service's Secret may not be certwire's to write. The first that objects gives the reason.
const GUARDS: &[Guard] = &[|cx, _, secret| policy::unwritable(cx, secret), policy::supplied];

pub fn add<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>) -> Result<()> {
    let mut served = HashSet::new();
    for service in cx.survey.objects.of(Kind::Service).filter(|service| !cx.skips(service)) {
        let Some((secret, annotations)) = service_ca_secret(&service) else { continue };
        if let Some(reason) = GUARDS.iter().find_map(|guard| guard(cx, plan, &secret)) {
            plan.leave(service.place(), format!("{service} gets no certificate"), &reason);
            continue;
        }
        issue(cx, plan, Service(service), &secret)?;
        plan.objects.drop_annotations(annotations);
        served.insert(service.reference());
    }
    for object in cx.survey.objects.iter().filter(|object| !cx.skips(object)) {
        if let Some((Injection::ServiceCa, annotations)) = Injection::of(&object, &cx.survey.objects)
            && inject(cx, plan, object, &served)?
        {
            plan.objects.drop_annotations(annotations);
        }
    }
    Ok(())
}

fn service_ca(plan: &mut Plan, place: Place) -> Identity {
    let identity = Identity::shared("service-ca");
    plan.certificates.add_if_absent(identity, || Issuance::root_for("services", Source::Openshift, place));
    identity
}

fn issue<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>, service: Service<'a>, secret: &Ref) -> Result<()> {
    let host = service.0.reference().host();
    let names =
        cx.every_name_of(service).into_iter().filter(|name| matches!(name, AltName::Dns(name) if name.contains(&host)));
    // OpenShift puts the CA after the leaf and writes no `ca.crt`. Some clients depend on the former.
    let layout = Layout::default().with(FileRole::Authority, "tls.crt").completed();
    let identity = layout.identity(secret);
    if plan.certificates.get(identity).is_none_or(|first| first.source != Source::Openshift) {
        let issuer = Issuer::Ours(service_ca(plan, service.0.place()));
        let issuance = Issuance::new(Profile::server(&host), issuer, Source::Openshift, service.0.place());
        // These manifests were only ever run with RSA keys, and may list cipher suites for no other.
        plan.certificates.add(identity, Issuance { algorithm: Algorithm::Rsa2048, ..issuance })?;
        plan.write_pair(secret, identity, &layout, KeyEncoding::Pkcs1)?;
        plan.stores.edit(&Store::secret(secret)).origin = Some(service.0);
    }
    plan.certificates.add_names(identity, names);
    Ok(())
}

/// Whether the object's request could be served.
fn inject<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>, object: Object<'a>, served: &HashSet<Ref>) -> Result<bool> {
    let bundle = |plan: &mut Plan| Content::of([Block::Certificate(service_ca(plan, object.place()))]);
    if let Some(store) = Store::of(&object).filter(|store| !store.is_secret()) {
        let content = bundle(plan);
        plan.stores.write(&store, "service-ca.crt", content, Source::Openshift, &object.place())?;
        return Ok(true);
    }
    let is_served =
        |endpoint: &Endpoint| endpoint.service(&cx.survey.objects).is_some_and(|name| served.contains(&name));
    let (ours, others): (Vec<_>, Vec<_>) = Endpoint::all_of(object).partition(is_served);
    for endpoint in &ours {
        let content = bundle(plan);
        plan.endpoints.set_bundle(*endpoint, content);
    }
    if !others.is_empty() {
        plan.leave(
            object.place(),
            format!("certwire leaves the caBundle of {object} to OpenShift's service CA"),
            &Reason::ServiceNotServed,
        );
    }
    Ok(!ours.is_empty() && others.is_empty())
}
