//! Edits pod templates: volumes, mounts, arguments and restart hashes.

use std::cell::LazyCell;

use serde_json::json;

use super::{Rendered, hashes};
use crate::context::Context;
use crate::kube::{Object, Workload, command_line};
use crate::plan::{Checksum, NewMount, Plan};
use crate::yaml::{Edits, Node};

pub fn edit<'a>(cx: &Context<'_, 'a>, plan: &Plan<'a>, rendered: &Rendered, edits: &mut Edits<'a>) {
    let workloads = &cx.survey.workloads;
    for (&id, mounts) in plan.pods.mounts() {
        mount(&workloads[id], mounts, edits);
    }
    for (&container, arguments) in plan.pods.arguments() {
        pass(container, arguments, edits);
    }
    for workload in workloads.iter().filter(|workload| !cx.skips(&workload.object)) {
        for source in
            workload.volumes.iter().flat_map(|volume| &volume.sources).filter(|source| source.store.is_secret())
        {
            let new = plan.pods.rewired(&source.store.name);
            if *new != source.store.name {
                edits.set(source.name_node, &[], json!(new.name));
            }
        }
    }
    plan.pods.dropped_volumes().iter().for_each(|volume| edits.remove(*volume));
    let of_all_stores = LazyCell::new(|| hashes::of_all_stores(cx, plan, rendered));
    for restart in plan.pods.restarts() {
        let Some(hash) = hashes::of_own_entries(cx, plan, rendered, restart) else { continue };
        edits.set(workloads[restart.workload].template, &["metadata", "annotations", Object::HASH], json!(hash));
        for (node, checksum) in &restart.checksums {
            let value = match checksum {
                Checksum::OwnEntries => Some(&hash),
                Checksum::AllStores => of_all_stores.as_ref(),
            };
            value.into_iter().for_each(|value| edits.set(*node, &[], json!(value)));
        }
    }
}

fn mount<'a>(workload: &Workload<'a>, mounts: &[NewMount], edits: &mut Edits<'a>) {
    let mut volumes: Vec<_> = workload.volumes.iter().map(|volume| volume.name).collect();
    for NewMount { container, secret, volume, path, entry } in mounts {
        if !volumes.contains(&volume.as_str()) {
            volumes.push(volume);
            edits.push(
                workload.template,
                &["spec", "volumes"],
                json!({"name": volume, "secret": {"secretName": secret.name}}),
            );
        }
        let mut value = json!({"name": volume, "mountPath": path, "readOnly": true});
        if let Some(entry) = entry {
            value["subPath"] = json!(entry);
        }
        let container = &workload.containers[*container];
        match container.mounts.iter().find(|old| old.path == path) {
            Some(old) => edits.set(old.node, &[], value),
            None => edits.push(container.node, &["volumeMounts"], value),
        }
    }
}

/// Adds the arguments that the container lacks. `--flag=value` replaces that flag's old value.
fn pass<'a>(container: Node<'a>, arguments: &[String], edits: &mut Edits<'a>) {
    let old: Vec<_> = command_line(container).collect();
    let old_texts = || old.iter().map(|node| node.str().unwrap_or_default());
    // A flag and its value in two arguments are only there if they stand together.
    let [old_words, words] = [words(old_texts()), words(arguments.iter().map(String::as_str))];
    let has_words = (0..old_words.len()).any(|start| old_words[start..].starts_with(&words));
    for argument in arguments {
        let Some(name) = flag(argument) else {
            if !has_words {
                edits.push(container, &["args"], json!(argument));
            }
            continue;
        };
        let is_given_once = arguments.iter().filter(|other| flag(other) == Some(name)).count() == 1;
        match old.iter().find(|node| is_given_once && node.str().and_then(flag) == Some(name)) {
            _ if old_texts().any(|text| text == argument) => {}
            Some(node) => edits.set(*node, &[], json!(argument)),
            None => edits.push(container, &["args"], json!(argument)),
        }
    }
}

/// The name in `--flag=value`.
fn flag(argument: &str) -> Option<&str> {
    argument.split_once('=').map(|(name, _)| name).filter(|name| name.starts_with('-'))
}

/// The arguments of any other form.
fn words<'t>(arguments: impl Iterator<Item = &'t str>) -> Vec<&'t str> {
    arguments.filter(|argument| flag(argument).is_none()).collect()
}
