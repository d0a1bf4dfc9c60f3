//! Certificates that cert-manager or OpenShift has yet to issue, and that the API server will refuse.

use std::collections::HashMap;

use super::audit::Audit;
use super::contested::secret_of;
use super::handshake::san_missing;
use super::listed;
use crate::finding::{Code, Finding};
use crate::kube::{Kind, Object, Route};
use crate::pki::AltName;
use crate::yaml::Node;

pub fn check(audit: &Audit) -> Vec<Finding> {
    let mut makers: HashMap<_, Vec<_>> = HashMap::new();
    for (secret, maker) in audit.survey.objects.iter().filter_map(|maker| Some((secret_of(&maker)?, maker))) {
        makers.entry(secret).or_default().push(maker);
    }
    let waiting = audit.servers.iter().filter(|server| server.chain.is_none() && server.is_proven);
    let verified = waiting.filter(|server| server.route.is_verified());
    let faults = verified.filter_map(|server| match makers.get(&server.secret)?[..] {
        [maker] if maker.kind == Kind::Service => of_service_ca(server.route, &maker),
        [maker] if maker.kind == Kind::Certificate => of_certificate(server.route, &maker),
        _ => None,
    });
    faults.collect()
}

fn of_certificate(route: &Route, certificate: &Object) -> Option<Finding> {
    let (host, [names, usages]) =
        (route.name.host(), ["dnsNames", "usages"].map(|field| certificate.spec().get(field)));
    let asked_for = || names.items().filter_map(Node::str);
    if !asked_for().any(|name| AltName::Dns(name.into()).covers(&host)) {
        let related = format!("the Certificate asks for: {}", listed(asked_for()));
        let finding = san_missing(route).related(related, certificate.place_of(names));
        return Some(finding.fix(format!(
            "add {host} to the Certificate's `dnsNames`, or pipe the manifests through certwire, which adds the name"
        )));
    }
    let has = |usage| usages.items().any(|item| item.str() == Some(usage));
    (has("client auth") && !has("server auth") && !has("any")).then(|| {
        let finding = Code::WrongUsage
            .says(format!("the API server will refuse the certificate of {host}: it is for clients only"));
        finding
            .at(route.place())
            .related("the Certificate's usages are here", certificate.place_of(usages))
            .fix("add `server auth` to `usages`")
    })
}

fn of_service_ca(route: &Route, service: &Object) -> Option<Finding> {
    (service.reference() != route.name).then(|| {
        let related = format!("OpenShift's service CA issues the certificate for {}", service.reference().host());
        san_missing(route).related(related, service.place()).fix("point the webhook or APIService at that Service")
    })
}
