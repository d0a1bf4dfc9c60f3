//! Broken links on the way from an endpoint to its key.

use std::cell::LazyCell;
use std::collections::HashSet;

use super::audit::{Audit, ServingBackend};
use super::{listed, olm};
use crate::finding::{Code, Finding, Named, Reason};
use crate::kube::{Kind, Object, Ref, Route, Service, Volume, Workload};
use crate::survey::is_named_for_tls;

pub fn check(audit: &Audit) -> Vec<Finding> {
    let operators: Vec<_> = olm::originals(audit).collect();
    let routes = audit.survey.routes.iter().filter(|route| {
        !route.endpoints.iter().all(|endpoint| operators.iter().any(|operator| olm::rewrites(operator, endpoint)))
    });
    let to_backends = routes.filter_map(|route| match route.service {
        None => service_missing(audit, route),
        // A ClusterServiceVersion holds workloads that OLM has yet to make.
        Some(service) => no_backend(audit, route, service).filter(|_| operators.is_empty() || service.0.is_live()),
    });
    // Pods may share a Secret whose maker shows on only one of their routes.
    let owned_secrets = LazyCell::new(|| -> HashSet<_> {
        audit.servers.iter().filter(|server| has_owner(audit, server)).map(|server| &server.secret).collect()
    });
    let to_secrets = audit
        .servers
        .iter()
        .filter_map(|server| secret_missing(audit, server, || owned_secrets.contains(&server.secret)));
    let workloads = audit.survey.workloads.iter().filter(|workload| workload.is_long_running());
    let volumes =
        workloads.flat_map(|workload| workload.volumes.iter().filter_map(move |volume| unused(workload, volume)));
    to_backends.chain(to_secrets).chain(volumes).collect()
}

/// A note that the dump lacks the kinds of object needed to check this route.
fn not_checked(route: &Route, what: &str) -> Finding {
    let outcome = format!("certwire did not check {}", route.name.host());
    Code::LeftAlone.because(outcome, &Reason::NotInDump(Named::of(what))).at(route.place())
}

/// Whether a workload that looks after the route may make the object, once it runs.
fn will_be_made<'a>(audit: &Audit<'_, 'a>, route: &Route<'a>, kind: Kind) -> bool {
    let rendered = route.endpoints.first().filter(|endpoint| !endpoint.object.is_live());
    let may_create = |operator: &Workload| audit.survey.rbac.may_create(&operator.account, kind, &route.name.namespace);
    rendered.is_some_and(|endpoint| audit.survey.updaters(&endpoint.object).any(may_create))
}

fn service_missing<'a>(audit: &Audit<'_, 'a>, route: &Route<'a>) -> Option<Finding> {
    // Every cluster has the API server's own Service, through which webhooks reach aggregated APIs.
    let caller = route.endpoints.first().filter(|_| route.name != Ref::new("default", "kubernetes"))?.object;
    if !audit.would_show(Some(Kind::Service), &route.name.namespace, &caller) {
        return Some(not_checked(route, "Services"));
    }
    let fix = match caller.is_live() {
        true => "restore the Service, or remove the webhook or APIService if an earlier install left it behind",
        false => "correct the Service's name and namespace, unless another install creates it",
    };
    let finding =
        Code::ServiceMissing.says(format!("{caller} calls the Service {}, which certwire did not find", route.name));
    (!will_be_made(audit, route, Kind::Service)).then(|| finding.at(route.place()).fix(fix))
}

fn no_backend<'a>(audit: &Audit<'_, 'a>, route: &Route<'a>, Service(service): Service<'a>) -> Option<Finding> {
    let [ports, selector] = ["ports", "selector"].map(|field| service.spec().get(field));
    if !route.backends.is_empty() || selector.entries().next().is_none() {
        return None;
    }
    let (numbers, port) = (ports.items().filter_map(|port| port.get("port").int()), route.port?);
    let (why, node, fix) = if !numbers.clone().any(|number| number == port) {
        (
            format!("the Service has only these ports: {}", listed(numbers)),
            ports,
            "set `service.port` to a port that the Service has",
        )
    } else if !audit.would_show(None, service.namespace, &service) {
        return Some(not_checked(route, "workloads"));
    } else if matches!(Service(service).selected(&audit.survey.workloads), (selected, true) if !selected.is_empty()) {
        ("no container has a port with the name in `targetPort`".into(), ports, "correct `targetPort`")
    } else {
        let labels = selector.entries().map(|(key, value)| format!("{key}={}", value.str().unwrap_or_default()));
        (
            format!("certwire found no workload with these labels: {}", listed(labels)),
            selector,
            "correct the selector, unless another install creates the pods",
        )
    };
    let finding = Code::NoBackend.says(format!("nothing answers on port {port} of {service}")).at(route.place());
    Some(finding.related(why, service.place_of(node)).fix(fix))
}

fn has_owner<'a>(audit: &Audit<'_, 'a>, ServingBackend { secret, route, chain, .. }: &ServingBackend<'_, 'a>) -> bool {
    chain.is_none()
        && (audit.survey.secret_owner(secret, &route.endpoints, |_| true).is_some()
            || will_be_made(audit, route, Kind::Secret))
}

fn secret_missing<'a>(
    audit: &Audit<'_, 'a>,
    server: &ServingBackend<'_, 'a>,
    has_creator: impl Fn() -> bool,
) -> Option<Finding> {
    let (survey, secret, workload): (_, _, Object) = (audit.survey, &server.secret, server.workload.object);
    let mounted = server.mounted.as_ref().filter(|_| survey.objects.find(Kind::Secret, secret).is_none())?;
    if !audit.would_show(Some(Kind::Secret), &secret.namespace, &workload) {
        return Some(not_checked(server.route, "Secrets"));
    }
    (mounted.is_required && (workload.is_live() || !has_creator())).then(|| {
        let finding = Code::SecretMissing.says(format!(
            "the pods of {workload} cannot start without the Secret {secret}, which certwire did not find"
        ));
        finding.at(workload.place_of(mounted.node)).fix("create the Secret, or pipe the manifests through certwire")
    })
}

fn unused(workload: &Workload, volume: &Volume) -> Option<Finding> {
    let source = volume.sources.iter().find(|source| source.store.is_secret())?;
    let is_tls = is_named_for_tls(volume.name) || is_named_for_tls(&source.store.name.name);
    (is_tls && workload.mounts_of(volume.name).next().is_none()).then(|| {
        let message = format!(
            "no container of {} mounts the volume `{}`, so it serves nothing from {}",
            workload.object, volume.name, source.store
        );
        Code::VolumeUnused
            .says(message)
            .at(workload.object.place_of(volume.node.get("name")))
            .fix("add the volume to the container's `volumeMounts`, or remove it")
    })
}
