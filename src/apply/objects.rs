//! Edits everything but stores and pods: bundles, names, references and removals.

use serde_json::json;

use super::Rendered;
use crate::context::{Context, Envelope};
use crate::kube::{Object, decode_base64, encode_base64};
use crate::plan::Plan;
use crate::yaml::Edits;

pub fn edit<'a>(cx: &Context<'_, 'a>, plan: &Plan<'a>, rendered: &Rendered, edits: &mut Edits<'a>) {
    for (endpoint, content) in plan.endpoints.bundles() {
        let bundle = rendered.bytes(content);
        if endpoint.bundle().str().and_then(|old| decode_base64(old.as_bytes())).as_ref() != Some(&bundle) {
            edits.set(endpoint.config, &["caBundle"], json!(encode_base64(&bundle)));
        }
        // The API server refuses an APIService that has both.
        if endpoint.skips_verification() {
            edits.remove(endpoint.skip_verify());
        }
    }
    for (_, node, content) in plan.objects.pem_fields() {
        edits.set(*node, &[], json!(String::from_utf8_lossy(&rendered.bytes(content))));
    }
    for webhook in plan.endpoints.failing_closed() {
        edits.set(webhook.config.parent(), &["failurePolicy"], json!("Fail"));
    }
    plan.objects.dropped_annotations().for_each(|annotation| edits.prune(*annotation));
    for rename in plan.objects.renames() {
        edits.set(rename.object.node, &["metadata", "name"], json!(rename.name));
        edits.set(rename.object.node, &["metadata", "annotations", Object::ORIGINAL_NAME], json!(rename.object.name));
    }
    plan.objects.names_to_set().for_each(|(node, name)| edits.set(*node, &[], json!(name)));
    plan.objects.names_to_add().for_each(|(list, name)| edits.push(*list, &[], json!(name)));
    plan.objects.omissions().for_each(|object| edits.remove(object.node));
    for (object, _) in plan.objects.removals() {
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
