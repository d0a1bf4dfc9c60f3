//! Writes Secrets and ConfigMaps, existing and new.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::placement::{Placement, insert_before_workloads};
use super::{Rendered, hashes};
use crate::context::Context;
use crate::finding::Code;
use crate::kube::{Object, Store, encode_base64};
use crate::plan::{Plan, StorePlan};
use crate::policy::CONFIGURED;
use crate::survey::{bytes_of, certificates_in};
use crate::yaml::Edits;

const NOT_AFTER: &str = "certwire.dev/not-after";

pub fn edit<'a>(cx: &Context<'_, 'a>, plan: &Plan<'a>, rendered: &Rendered, edits: &mut Edits<'a>) {
    let mut placement = Placement::new(cx, plan);
    for (store, planned) in plan.stores.iter() {
        let mut annotations = planned.annotations.clone();
        annotations.extend(stamps(cx, plan, rendered, store));
        let mut existing = cx.survey.objects.definitions(store.kind.kind(), &store.name).peekable();
        if existing.peek().is_none() {
            annotations.extend(placement.annotations(store, planned));
            let object = create(store, planned, annotations, placement.namespace(store, planned), rendered);
            insert_before_workloads(cx, store, object, edits);
            continue;
        }
        for object in existing {
            update(object, store, planned, rendered, edits);
            if !cx.config.is_given && cx.config.allow.contains(&Code::ConfigMissing) {
                edits.remove(object.annotation(CONFIGURED));
            }
            for (field, pairs) in [("labels", &planned.labels), ("annotations", &annotations)] {
                pairs.iter().for_each(|(key, value)| edits.set(object.node, &["metadata", field, key], json!(value)));
            }
        }
    }
}

/// What a Secret says of itself: its content hash, when its first certificate ends, and what made it.
fn stamps(cx: &Context, plan: &Plan, rendered: &Rendered, store: &Store) -> Vec<(String, String)> {
    if !store.is_secret() {
        return Vec::new();
    }
    let entries = rendered.own_entries(cx, plan, store);
    let held = entries.values().flatten().filter_map(|item| item.certificate());
    let end = held.map(|certificate| certificate.validity().not_after).min();
    let written = rendered.written(store).flat_map(|(_, parts)| certificates_in(parts));
    let seed = written.filter(|certificate| cx.is_own(certificate)).find_map(|certificate| certificate.mark());
    let stamps = [
        (Object::HASH, Some(hashes::of_secret(cx, plan, rendered, store))),
        (NOT_AFTER, end.map(|end| end.to_string())),
        (Object::SEED, seed.map(|mark| mark.seed.to_string())),
        (CONFIGURED, cx.config.is_given.then(|| "true".into())),
    ];
    stamps.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).collect()
}

/// The field for an entry and its value there: text where the field allows it and the bytes are text.
fn spell(store: &Store, bytes: Vec<u8>, prefers_text: bool) -> (&'static str, String) {
    let [(encoded, _), (plain, _)] = store.kind.fields();
    match String::from_utf8(bytes) {
        Ok(text) if prefers_text => (plain, text),
        Ok(text) => (encoded, encode_base64(text.as_bytes())),
        Err(error) => (encoded, encode_base64(error.as_bytes())),
    }
}

fn create(
    store: &Store,
    planned: &StorePlan,
    annotations: BTreeMap<String, String>,
    namespace: Option<&str>,
    rendered: &Rendered,
) -> Value {
    let mut metadata = Map::from_iter([("name".to_owned(), json!(store.name.name))]);
    metadata.extend(namespace.map(|namespace| ("namespace".to_owned(), json!(namespace))));
    for (field, pairs) in [("labels", &planned.labels), ("annotations", &annotations)] {
        metadata.extend((!pairs.is_empty()).then(|| (field.to_owned(), json!(pairs))));
    }
    let mut object = json!({"apiVersion": "v1", "kind": store.kind.kind().to_string(), "metadata": metadata});
    if store.is_secret() {
        object["type"] = json!(planned.type_if_new());
    }
    for (name, parts) in rendered.written(store) {
        let (field, text) = spell(store, bytes_of(parts), !store.is_secret());
        object[field][name] = json!(text);
    }
    object
}

fn update<'a>(object: Object<'a>, store: &Store, planned: &StorePlan, rendered: &Rendered, edits: &mut Edits<'a>) {
    let [(encoded, _), (plain, _)] = store.kind.fields();
    let mut old: BTreeMap<_, _> = store.kind.entries(object).map(|(name, _, bytes)| (name, bytes)).collect();
    for (name, parts) in rendered.written(store) {
        let bytes = bytes_of(parts);
        if old.remove(name).is_some_and(|old| *old == bytes) {
            continue;
        }
        let is_there = |field| object.node.at(&[field, name]).exists();
        let (field, text) = spell(store, bytes, is_there(plain) || !store.is_secret() && !is_there(encoded));
        edits.set(object.node, &[field, name], json!(text));
        edits.remove(object.node.at(&[if field == plain { encoded } else { plain }, name]));
    }
    for name in old.into_keys().filter(|_| planned.is_exclusive) {
        [encoded, plain].into_iter().for_each(|field| edits.remove(object.node.at(&[field, name])));
    }
}
