//! Secrets that two makers write.

use std::collections::HashMap;

use super::audit::Audit;
use crate::finding::{Code, Finding};
use crate::kube::{Access, Kind, Object, Ref, Workload};
use crate::survey::service_ca_secret;

pub fn check(audit: &Audit) -> Vec<Finding> {
    let survey = audit.survey;
    let objects = survey.objects.iter().filter(|object| !object.is_marked(Object::REPLACED));
    let by_controllers = objects.filter_map(|maker| Some((secret_of(&maker)?, maker)));
    let by_jobs = survey.workloads.iter().filter_map(|job| Some((created_by(job)?, job.object)));
    let mut firsts = HashMap::new();
    let faults = by_controllers.chain(by_jobs).filter_map(|(secret, maker)| {
        let first: Object = *firsts.entry(secret.clone()).or_insert(maker);
        // A second Job finds the Secret, and leaves it.
        let is_same = first.kind == maker.kind && (first.name == maker.name || maker.kind == Kind::Job);
        (!is_same).then(|| {
            let finding = Code::SecretContested.says(format!("both {first} and {maker} write the Secret {secret}"));
            let finding = finding.at(maker.place()).related("the other object is here", first.place());
            finding.fix("give each a Secret of its own, or drop one")
        })
    });
    faults.collect()
}

/// The Secret that a controller writes as a whole for this object.
pub fn secret_of(maker: &Object) -> Option<Ref> {
    let name = match maker.kind {
        Kind::Certificate => maker.spec().get("secretName").str()?,
        Kind::Service => return Some(service_ca_secret(maker)?.0),
        Kind::SealedSecret if !maker.is_marked("sealedsecrets.bitnami.com/patch") => maker.name,
        Kind::ExternalSecret => {
            let target = maker.spec().get("target");
            let creates = !matches!(target.get("creationPolicy").str(), Some("Merge" | "None"));
            creates.then(|| target.get("name").str().unwrap_or(maker.name))?
        }
        _ => return None,
    };
    (!name.is_empty()).then(|| Ref::new(maker.namespace, name))
}

/// The Secret that a Job is told to `create`, as certgen is. A Job in a cluster has had its turn.
fn created_by(job: &Workload) -> Option<Ref> {
    let mut named = job.uses.iter().filter(|used| used.way == Access::Name && job.object.kind == Kind::Job);
    let created = named.find(|used| {
        let container = &job.containers[used.container];
        container.operands.last().is_some_and(|verb| verb == "create")
            && container.settings.iter().any(|flag| flag.name == "secret-name" && flag.value == used.store.name.name)
    });
    created.filter(|_| !job.object.is_live()).map(|used| used.store.name.clone())
}
