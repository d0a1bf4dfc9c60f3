//! Pods that started before their certificates were replaced.

use std::collections::HashSet;

use super::audit::Audit;
use super::listed;
use crate::finding::{Code, Finding, Severity};
use crate::kube::{Object, Pending, Pods, Workload};
use crate::survey::Outlived;

pub fn check(audit: &Audit) -> Vec<Finding> {
    let pods = Pods::new(&audit.survey.objects);
    let servers: HashSet<_> = audit.servers.iter().map(|server| server.workload.object).collect();
    let running = audit.survey.workloads.iter().filter(|it| it.object.is_live() && it.is_long_running());
    let findings = running.filter_map(|workload| {
        // Where no endpoint depends on it, a program that is likely to reload is not worth a note.
        let matters = |it: &Finding| it.severity != Severity::Info || servers.contains(&workload.object);
        by_hash(audit, &pods, workload).or_else(|| by_time(audit, &pods, workload).filter(matters))
    });
    findings.collect()
}

/// certwire's restart hash says which certificates a pod was made for.
fn by_hash<'a>(audit: &Audit<'_, 'a>, pods: &Pods<'a>, workload: &Workload<'a>) -> Option<Finding> {
    let object = workload.object;
    let running: HashSet<_> = pods.of(&object).iter().filter(|pod| runs(pod)).map(Object::full_name).collect();
    if running.is_empty() {
        return None;
    }
    let pending = audit.survey.pending(pods, workload);
    let old = pending.iter().filter_map(|it| if let Pending::Pod(pod) = it { running.get(pod) } else { None });
    let old: Vec<_> = old.map(|pod| &pod.name).collect();
    let finding = if !old.is_empty() {
        let fix = "let the rollout finish before you deploy the next step of a CA change or seed rotation.\n\
                   If it is stuck, see why the new pods do not get ready. With the `OnDelete` strategy, delete the \
                   old pods";
        Code::PodStale.says(format!("{object} has pods from before its certificates changed: {}", listed(old))).fix(fix)
    } else {
        let torn = pending.iter().find(|it| matches!(it, Pending::Template(_)))?;
        Code::PodStale
            .says(format!("{torn}, so its pods may hold different certificates"))
            .fix("repeat the last deploy")
    };
    Some(finding.at(object.place()))
}

fn by_time<'a>(audit: &Audit<'_, 'a>, pods: &Pods<'a>, workload: &Workload<'a>) -> Option<Finding> {
    let mut outlived = audit.survey.outlived(pods, workload, audit.now);
    outlived.retain(|it| runs(&it.pod));
    let &Outlived { secret, since, likely_reloads, .. } = outlived.iter().min_by_key(|it| it.likely_reloads)?;
    let names = listed(outlived.iter().filter(|it| it.secret == secret).map(|it| it.pod.name));
    let message = format!("the certificate in {secret} was replaced at {since}, after these pods started: {names}");
    let finding = Code::PodStale.says(message).at(workload.object.place());
    let finding = finding.fix("restart those pods, unless the program reloads its certificate");
    Some(if likely_reloads { finding.severity(Severity::Info) } else { finding })
}

/// A pod that waits has read nothing yet, and one that terminates gets no more calls.
fn runs(pod: &Object) -> bool {
    pod.node.at(&["status", "phase"]).str() == Some("Running") && !pod.is_terminating()
}
