//! Edits pod templates: volumes, mounts, arguments and restart hashes.

use serde_json::json;

use super::{Rendered, hashes};
use crate::kube::Workload;
use crate::plan::{Context, NewMount, Plan};
use crate::yaml::{Edits, Node};

pub fn edit<'a>(cx: &Context<'_, 'a>, plan: &Plan<'a>, rendered: &Rendered, edits: &mut Edits<'a>) {
    let workloads = &cx.survey.workloads;
    for (&id, mounts) in &plan.mounts {
        mount(&workloads[id], mounts, edits);
    }
    for (&container, arguments) in &plan.arguments {
        pass(container, arguments, edits);
    }
    for workload in workloads.iter().filter(|workload| !plan.rewires.is_empty() && !cx.skips(&workload.object)) {
        for source in
            workload.volumes.iter().flat_map(|volume| &volume.sources).filter(|source| source.store.is_secret())
        {
            if let Some(new) = plan.rewires.get(&source.store.name) {
                edits.set(source.name_node, &[], json!(new.name));
            }
        }
    }
    plan.dead_volumes.iter().for_each(|(_, volume)| edits.remove(*volume));
    for restart in &plan.restarts {
        let Some(hash) = hashes::of_material(cx, plan, rendered, restart) else { continue };
        edits.set(workloads[restart.workload].template, &["metadata", "annotations", hashes::HASH], json!(hash));
        if let Some(checksum) =
            restart.checksums.first().and_then(|_| hashes::of_everything(cx, plan, rendered, restart))
        {
            restart.checksums.iter().for_each(|node| edits.set(*node, &[], json!(checksum)));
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
    let old: Vec<_> = ["command", "args"].into_iter().flat_map(|field| container.get(field).items()).collect();
    let texts: Vec<_> = old.iter().map(|node| node.str().unwrap_or_default()).collect();
    let flag = |argument: &str| {
        argument.split_once('=').filter(|_| argument.starts_with('-')).map(|(flag, _)| flag.to_owned())
    };
    let is_repeated = |own: &str| arguments.iter().filter(|other| flag(other) == flag(own)).count() > 1;
    // A flag and its value in two arguments are only there if they stand together.
    let loose: Vec<_> = arguments.iter().filter(|argument| flag(argument).is_none()).collect();
    let has_loose = loose.is_empty()
        || texts
            .iter()
            .filter(|text| flag(text).is_none())
            .collect::<Vec<_>>()
            .windows(loose.len())
            .any(|window| window.iter().zip(&loose).all(|(a, b)| *a == b));
    for argument in arguments {
        let is_there = if flag(argument).is_some() { texts.contains(&argument.as_str()) } else { has_loose };
        let same_flag = texts
            .iter()
            .position(|text| flag(argument).is_some() && flag(text) == flag(argument) && !is_repeated(argument));
        match same_flag {
            _ if is_there => {}
            Some(index) => edits.set(old[index], &[], json!(argument)),
            None => edits.push(container, &["args"], json!(argument)),
        }
    }
}
