//! Endpoints that fail closed, and have no ready pod to call.

use std::collections::HashMap;

use super::audit::Audit;
use super::listed;
use crate::finding::{Code, Finding};
use crate::kube::{Endpoint, Kind, Object, Route, has_ended};

/// By namespace, label and value.
type PodsByLabel<'a> = HashMap<(&'a str, &'a str, Option<&'a str>), Vec<Object<'a>>>;

pub fn check(audit: &Audit) -> Vec<Finding> {
    let mut pods = PodsByLabel::new();
    for pod in audit.survey.objects.of(Kind::Pod).filter(|pod| pod.is_live() && !has_ended(pod)) {
        pod.labels().entries().for_each(|(key, it)| pods.entry((pod.namespace, key, it.str())).or_default().push(pod));
    }
    audit.survey.routes.iter().filter_map(|route| unready(audit, &pods, route)).collect()
}

fn unready<'a>(audit: &Audit<'_, 'a>, pods: &PodsByLabel<'a>, route: &Route<'a>) -> Option<Finding> {
    let endpoint = route.endpoints.iter().find(|endpoint| endpoint.object.is_live() && fails_closed(endpoint))?;
    let service = route.service?.0;
    let selector = service.spec().get("selector").entries();
    let labelled =
        selector.clone().map(|(key, it)| pods.get(&(service.namespace, key, it.str())).map_or(&[][..], |it| it));
    let is_selected = |pod: &&Object| selector.clone().all(|(key, value)| pod.labels().get(key).str() == value.str());
    let selected: Vec<_> = labelled.min_by_key(|pods| pods.len())?.iter().filter(is_selected).collect();

    let takes_any_pod = service.spec().get("publishNotReadyAddresses").bool() == Some(true);
    let workloads = route.backends.iter().map(|backend| audit.survey.workloads[backend.workload].object);
    let counts: Vec<_> = workloads.clone().map(|workload| ready_replicas(&workload)).collect();
    let is_counted = !counts.is_empty() && counts.iter().all(Option::is_some);
    let is_served = selected.iter().any(|pod| is_ready(pod)) || counts.iter().any(|count| *count > Some(0));
    if takes_any_pod || is_served || selected.is_empty() && !is_counted {
        return None;
    }
    let why = match selected.is_empty() {
        true => format!("no replica is ready in {}", listed(workloads)),
        false => format!("these pods are not ready: {}", listed(selected.iter().map(|pod| described(pod)))),
    };
    let message = format!("calls through {} fail, since {service} has no ready pod", endpoint.object);
    let place = endpoint.object.place_of(endpoint.config.at(&["service", "name"]));
    let fix = "see why with `kubectl describe` and `kubectl logs`, or scale the workload up.\n\
               If the workload was uninstalled, remove the webhook or APIService too";
    Some(Code::BackendNotReady.says(message).at(place).related(why, service.place()).fix(fix))
}

/// Only a webhook can be told to fail open, and one without rules is never called.
fn fails_closed(endpoint: &Endpoint) -> bool {
    let webhook = endpoint.config.parent();
    !endpoint.object.kind.is_webhook_configuration()
        || webhook.get("failurePolicy").str() != Some("Ignore") && webhook.get("rules").items().next().is_some()
}

/// `None` until its controller has reported. A count of zero is left out of the status.
fn ready_replicas(workload: &Object) -> Option<i64> {
    let status = |field| workload.node.at(&["status", field]).int();
    let counts_pods = matches!(workload.kind_name, "Deployment" | "StatefulSet" | "DaemonSet");
    let ready = status("readyReplicas").or(status("numberReady"));
    ready.or((counts_pods && status("observedGeneration").is_some()).then_some(0))
}

fn is_ready(pod: &Object) -> bool {
    let mut conditions = pod.node.at(&["status", "conditions"]).items();
    !pod.is_terminating()
        && conditions.any(|it| it.get("type").str() == Some("Ready") && it.get("status").str() == Some("True"))
}

/// As in `guard-0 (CrashLoopBackOff)`.
fn described(pod: &Object) -> String {
    let mut containers = pod.node.at(&["status", "containerStatuses"]).items();
    let waiting = containers.find_map(|status| status.at(&["state", "waiting", "reason"]).str());
    let phase = pod.node.at(&["status", "phase"]).str();
    let state = pod.is_terminating().then_some("Terminating").or(waiting).or(phase).unwrap_or("Pending");
    format!("{} ({state})", pod.name)
}
