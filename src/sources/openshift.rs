//! Serves the annotations of OpenShift's service CA, so that manifests written for it run anywhere.

use std::collections::HashSet;

use crate::finding::{Place, Result};
use crate::kube::{Endpoint, Kind, Object, Ref, Service, Store};
use crate::pki::{Algorithm, AltName, Identity, KeyEncoding, Profile};
use crate::plan::{Content, Context, Issuance, Issuer, Layout, Material, Plan, Source};
use crate::survey::{FileRole, Injection, service_ca_secret};

pub fn add<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>) -> Result<()> {
    let mut served = HashSet::new();
    for service in cx.survey.objects.of(Kind::Service).filter(|service| !cx.skips(service)) {
        let Some((secret, annotations)) = service_ca_secret(&service) else { continue };
        let is_supplied = plan.is_supplied(cx, &secret);
        if let Some(why) = cx.obstacle(&secret).or(is_supplied.then(|| format!("a person supplied Secret {secret}"))) {
            plan.leave(
                service.place(),
                format!("{service} gets no certificate: {why}"),
                "change that if certwire is to issue one",
            );
            continue;
        }
        issue(cx, plan, Service(service), &secret)?;
        plan.served_annotations.extend(annotations);
        served.insert(service.reference());
    }
    for object in cx.survey.objects.iter().filter(|object| !cx.skips(object)) {
        if let Some((Injection::ServiceCa, annotations)) = Injection::of(&object, &cx.survey.objects)
            && inject(cx, plan, object, &served)?
        {
            plan.served_annotations.extend(annotations);
        }
    }
    Ok(())
}

fn service_ca(plan: &mut Plan, place: Place) -> Identity {
    let identity = Identity::shared("service-ca");
    plan.certificates.entry(identity).or_insert_with(|| Issuance::root_for("services", Source::Openshift, place));
    identity
}

fn issue<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>, service: Service<'a>, secret: &Ref) -> Result<()> {
    let host = service.0.reference().host();
    let names =
        cx.every_name_of(service).into_iter().filter(|name| matches!(name, AltName::Dns(name) if name.contains(&host)));
    // OpenShift puts the CA after the leaf and writes no `ca.crt`. Some clients depend on the former.
    let layout = Layout::default().with(FileRole::Authority, "tls.crt").completed();
    let identity = layout.identity(secret);
    if plan.certificates.get(&identity).is_none_or(|first| first.source != Source::Openshift) {
        let issuer = Issuer::Ours(service_ca(plan, service.0.place()));
        let issuance = Issuance::new(Profile::server(&host), issuer, Source::Openshift, service.0.place());
        // These manifests were only ever run with RSA keys, and may list cipher suites for no other.
        plan.issue(identity, Issuance { algorithm: Algorithm::Rsa2048, ..issuance })?;
        plan.write_pair(secret, identity, &layout, KeyEncoding::Pkcs1)?;
        plan.store(&Store::secret(secret)).origin = Some(service.0);
    }
    plan.add_names(identity, names);
    Ok(())
}

/// Whether the object's request could be served.
fn inject<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>, object: Object<'a>, served: &HashSet<Ref>) -> Result<bool> {
    let bundle = |plan: &mut Plan| Content::of([Material::Certificate(service_ca(plan, object.place()))]);
    if let Some(store) = Store::of(&object).filter(|store| !store.is_secret()) {
        let content = bundle(plan);
        plan.write(&store, "service-ca.crt", content, Source::Openshift, &object.place())?;
        return Ok(true);
    }
    let is_served =
        |endpoint: &Endpoint| endpoint.service(&cx.survey.objects).is_some_and(|name| served.contains(&name));
    let (ours, others): (Vec<_>, Vec<_>) = Endpoint::all_of(object).partition(is_served);
    for endpoint in &ours {
        let content = bundle(plan);
        plan.set_bundle(*endpoint, content);
    }
    if !others.is_empty() {
        let why = format!("{object} keeps its request for the service CA: a Service that it dials is not served here");
        plan.leave(object.place(), why, "pass that Service through certwire in the same run");
    }
    Ok(!ours.is_empty() && others.is_empty())
}
