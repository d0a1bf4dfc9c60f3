//! Who owns which field. kubectl can force only all conflicts of a call or none, so certwire finds them beforehand.

use serde_json::{Value, json};

use super::intent::Intent;
use super::manifest::Manifest;
use crate::finding::{Code, Finding, ObjectName};
use crate::kube::{Kind, Object};
use crate::yaml::Node;

/// How the names start of the field managers that only ever applied these manifests, or edited them by hand.
const DEPLOYERS: [&str; 4] = ["kubectl", "argocd", "certwire", "before-first-apply"];
/// What certgen and cert-manager write into endpoints, and certwire in their place.
const ENDPOINT_FIELDS: [&str; 2] = [".caBundle", ".failurePolicy"];

/// Leaves to Kubernetes' controllers what they work out themselves.
pub fn fit_to_running(manifest: &mut Manifest) {
    let Some(running) = manifest.running else { return };
    let is_autoscaled = controllers(running).any(|entry| entry.get("subresource").str() == Some("scale"));
    let is_aggregated = running.kind == Kind::ClusterRole && manifest.body["aggregationRule"].is_object();
    if let Some(role) = manifest.body.as_object_mut().filter(|_| is_aggregated) {
        role.shift_remove("rules");
    }
    let Some(spec) = manifest.body.get_mut("spec").and_then(Value::as_object_mut) else { return };
    if is_autoscaled {
        spec.shift_remove("replicas");
    }
    // A field that is only left out stays while another manager has it, and the API server refuses it beside a bundle.
    if running.spec().get("insecureSkipTLSVerify").bool() == Some(true)
        && running.kind == Kind::ApiService
        && spec.contains_key("caBundle")
    {
        spec.insert("insecureSkipTLSVerify".into(), json!(false));
    }
}

/// The first field that the manifest would take from a controller, although it is none of certwire's.
pub fn conflict(manifest: &Manifest, intent: &Intent) -> Option<Finding> {
    let (object, name) = (manifest.object, manifest.object.full_name());
    let running = manifest.running.filter(|_| !intent.stores.contains(&name))?;
    let original = object.annotation(Object::ORIGINAL_NAME).str().unwrap_or(object.name);
    let is_wired = intent.endpoints.contains(&ObjectName { name: original.into(), ..name });
    let is_certwires = |field: &str| is_wired && ENDPOINT_FIELDS.iter().any(|own| field.ends_with(own));
    controllers(running).find_map(|entry| {
        let changed = changed_among(entry.get("fieldsV1"), &manifest.body, running.node);
        let field = changed.iter().map(|node| node.path_from(running.node)).find(|field| !is_certwires(field))?;
        let manager = entry.get("manager").str().unwrap_or_default();
        let message = format!(
            "the field manager `{manager}` has set {field} of {object}, and the manifests give it another value"
        );
        Some(Code::Conflict.says(message).fix("take the field out of the manifests, or pass `--force-conflicts`"))
    })
}

/// Their entries in `managedFields`.
fn controllers(running: Object<'_>) -> impl Iterator<Item = Node<'_>> {
    running.node.at(&["metadata", "managedFields"]).items().filter(|entry| {
        let manager = entry.get("manager").str().unwrap_or_default();
        entry.get("subresource").str() != Some("status") && !DEPLOYERS.iter().any(|it| manager.starts_with(it))
    })
}

/// The running fields in the set `owned` for which `wanted` has another value. In such a set `f:NAME` is a field,
/// `k:{…}` is the item of a list that has those keys, and an entry without children stands for the whole value.
fn changed_among<'a>(owned: Node, wanted: &Value, running: Node<'a>) -> Vec<Node<'a>> {
    if owned.entries().next().is_none() {
        return Vec::from_iter((running.exists() && !is_within(wanted, &running.to_json())).then_some(running));
    }
    let child = |step: &str| match step.split_once(':')? {
        ("f", name) => Some((wanted.get(name)?, running.get(name))),
        ("k", keys) => {
            let keys: Value = serde_json::from_str(keys).ok()?;
            let running = running.items().find(|item| is_within(&keys, &item.to_json()))?;
            Some((wanted.as_array()?.iter().find(|item| is_within(&keys, item))?, running))
        }
        _ => None,
    };
    let children = owned.entries().filter_map(|(step, owned)| Some((owned, child(step)?)));
    children.flat_map(|(owned, (wanted, running))| changed_among(owned, wanted, running)).collect()
}

/// Equal, but for the defaults that the API server has added to `whole`.
fn is_within(part: &Value, whole: &Value) -> bool {
    match (part, whole) {
        (Value::Null, _) => true,
        (Value::Object(part), Value::Object(_)) => part.iter().all(|(key, value)| is_within(value, &whole[key])),
        (Value::Array(part), Value::Array(whole)) => {
            part.len() == whole.len() && part.iter().zip(whole).all(|(part, whole)| is_within(part, whole))
        }
        _ => part == whole,
    }
}
