//! Edits everything but stores and pods: bundles, names, references and removals.

use serde_json::json;

use super::Rendered;
use crate::kube::{Object, decode_base64, encode_base64};
use crate::plan::{Context, Envelope, Plan};
use crate::yaml::Edits;

pub fn edit<'a>(cx: &Context<'_, 'a>, plan: &Plan<'a>, rendered: &Rendered, edits: &mut Edits<'a>) {
    for (endpoint, content) in plan.bundles.values() {
        let bundle = rendered.bytes(content);
        if endpoint.bundle().str().and_then(|old| decode_base64(old.as_bytes())).as_ref() != Some(&bundle) {
            edits.set(endpoint.config, &["caBundle"], json!(encode_base64(&bundle)));
        }
        // The API server refuses an APIService that has both.
        if endpoint.skips_verification() {
            edits.remove(endpoint.skip_verify());
        }
    }
    for (_, node, content) in &plan.fields {
        edits.set(*node, &[], json!(String::from_utf8_lossy(&rendered.bytes(content))));
    }
    for (endpoint, policy) in &plan.failure_policies {
        edits.set(endpoint.config.parent(), &["failurePolicy"], json!(policy));
    }
    plan.served_annotations.iter().for_each(|annotation| edits.prune(*annotation));
    for rename in &plan.renames {
        edits.set(rename.object.node, &["metadata", "name"], json!(rename.name));
        edits.set(rename.object.node, &["metadata", "annotations", Object::ORIGINAL_NAME], json!(rename.object.name));
    }
    plan.references.iter().for_each(|(node, name)| edits.set(*node, &[], json!(name)));
    plan.added_references.iter().for_each(|(list, name)| edits.push(*list, &[], json!(name)));
    for (object, _) in plan.removals.values() {
        if cx.envelope == Envelope::Stream {
            edits.remove(object.node);
            continue;
        }
        // kpt would delete the file of an item that is left out.
        for mark in [Object::LOCAL_CONFIG, Object::REPLACED] {
            edits.set(object.node, &["metadata", "annotations", mark], json!("true"));
        }
    }
}
