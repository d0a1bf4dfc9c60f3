//! Objects that are defined twice, and differently.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::audit::Audit;
use crate::finding::{Code, Finding};
use crate::kube::Object;

/// Hooks run at different times, and live objects repeat their manifests, so neither counts.
pub fn check(audit: &Audit) -> Vec<Finding> {
    let is_applied = |object: &Object| {
        !object.name.is_empty()
            && !object.is_live()
            && object.hooks().next().is_none()
            && !object.is_marked(Object::REPLACED)
    };
    let applied: Vec<_> = audit.survey.objects.iter().filter(is_applied).collect();
    let mut firsts = HashMap::with_capacity(applied.len());
    let faults = applied.iter().filter_map(|object| {
        let first = *firsts.entry((object.group(), object.kind_name, object.namespace, object.name)).or_insert(object);
        (first != object && content(first) != content(object)).then(|| {
            let (code, fix) = code_and_fix(object);
            let finding = code.says(format!("{object} is defined twice, and the last one applied wins"));
            finding.at(object.place()).related("the other definition is here", first.place()).fix(fix)
        })
    });
    faults.collect()
}

/// Labels and annotations differ between any two charts, and the API server drops null fields.
fn content(object: &Object) -> Map<String, Value> {
    let fields = object.node.entries().filter(|(key, _)| !matches!(*key, "apiVersion" | "metadata" | "status"));
    fields.filter(|(_, node)| !node.is_null()).map(|(key, node)| (key.into(), node.to_json())).collect()
}

fn code_and_fix(object: &Object) -> (Code, &'static str) {
    match object.kind {
        kind if kind.is_rbac() && kind.is_cluster_wide() => (
            Code::RoleCollision,
            "rename one, or pipe each install through certwire, which gives its roles unique names",
        ),
        kind if kind.is_webhook_configuration() => (
            Code::NameCollision,
            "rename one; otherwise the API server never calls the webhooks of the one that is overwritten",
        ),
        _ => (Code::NameCollision, "rename one, or drop one"),
    }
}
