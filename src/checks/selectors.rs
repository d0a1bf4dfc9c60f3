//! Services that lead to the right pods, and to those of another workload as well.

use super::audit::{Audit, ServingBackend};
use super::listed;
use crate::finding::{Code, Finding, Severity};
use crate::kube::{Kind, Route, Store, Workload};
use crate::pki::AltName;
use crate::survey::Survey;

/// A workload that a route reaches by accident. The other checks leave its certificate alone.
pub struct Stranger<'s, 'a> {
    route: &'s Route<'a>,
    pub workload: &'s Workload<'a>,
    /// A workload behind the same Service that has the right certificate.
    rightful: &'s Workload<'a>,
    /// Whether it is known to serve a certificate for other names.
    is_proven: bool,
}

/// `servers` are those of the route's backends that show what they serve.
pub fn strangers<'s, 'a>(
    survey: &'s Survey<'a>,
    route: &'s Route<'a>,
    servers: &[ServingBackend<'s, 'a>],
) -> Vec<Stranger<'s, 'a>> {
    // A label that is set at run time may tell the pods apart.
    let is_exact = || route.service.is_some_and(|service| service.selected(&survey.workloads).1);
    let is_shared = route.backends.len() > 1 && route.is_verified() && is_exact();
    let rightful = servers.iter().find(|server| is_shared && has_name(survey, server) == Some(true));
    let Some(rightful) = rightful else { return Vec::new() };
    let secret = Store::secret(&rightful.secret);
    // Both lists are in the order of the backends.
    let mut servers = servers.iter().peekable();
    let stranger = |workload: &'s Workload<'a>| {
        let is_proven = match servers.next_if(|server| server.workload.object == workload.object) {
            Some(server) => (has_name(survey, server) == Some(false)).then_some(server.is_proven)?,
            None => workload.uses(&secret).next().is_none().then_some(false)?,
        };
        Some(Stranger { route, workload, rightful: rightful.workload, is_proven })
    };
    route.backends.iter().map(|backend| &survey.workloads[backend.workload]).filter_map(stranger).collect()
}

/// Whether its certificate, there or to come, has the dialled name. `None` if nothing tells.
fn has_name(survey: &Survey, server: &ServingBackend) -> Option<bool> {
    let host = server.route.name.host();
    if let Some(chain) = server.chain {
        return Some(chain.certificates.first()?.covers(&host));
    }
    let maker = survey.maker(&server.secret)?;
    let mut names = maker.spec().get("dnsNames").items().filter_map(|name| name.str());
    match maker.kind {
        Kind::Certificate => Some(names.any(|name| AltName::Dns(name.into()).covers(&host))),
        Kind::Service => Some(maker.reference() == server.route.name),
        _ => None,
    }
}

pub fn check(audit: &Audit) -> Vec<Finding> {
    let has_pods = |stranger: &&Stranger| stranger.workload.object.spec().get("replicas").int() != Some(0);
    audit.strangers.iter().filter(has_pods).filter_map(finding).collect()
}

/// What to do about a workload that the route reaches by accident; `None` if it belongs there.
pub fn advice<'a>(survey: &Survey<'a>, route: &Route<'a>, workload: &Workload<'a>) -> Option<String> {
    let servers = route.backends.iter().filter_map(|backend| ServingBackend::of(survey, route, backend));
    let strangers = strangers(survey, route, &Vec::from_iter(servers));
    let found = finding(strangers.iter().find(|stranger| stranger.workload.object == workload.object)?)?;
    Some(format!("{}:\n{}", found.message, found.fix?))
}

fn finding(&Stranger { route, workload, rightful, is_proven }: &Stranger) -> Option<Finding> {
    let (service, host) = (route.service?.0, route.name.host());
    let (which, severity) = match is_proven {
        true => (format!("whose certificate is not for {host}"), Severity::Error),
        false => (format!("which seem to have no certificate for {host}"), Severity::Warning),
    };
    let own = rightful.labels().entries().filter(|(key, value)| workload.labels().get(key).str() != value.str());
    let own: Vec<_> = own.map(|(key, value)| format!("{key}={}", value.str().unwrap_or_default())).collect();
    let fix = match own.is_empty() {
        true => format!("give the pods of {} a label of their own, and add it to the selector", rightful.object),
        false => format!("add a label to the selector that only the pods of {} have: {}", rightful.object, listed(own)),
    };
    let finding =
        Code::SelectorTooWide.says(format!("{service} also selects the pods of {}, {which}", workload.object));
    let finding = finding.at(service.place_of(service.spec().get("selector"))).severity(severity);
    Some(finding.related("their labels are here", workload.object.place_of(workload.labels())).fix(fix))
}
