//! The transform's output as one file for each object, for tools that apply a folder from git.

use std::collections::BTreeMap;

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::clear_keys;
use crate::finding::{Code, Finding, ObjectName, Result};
use crate::kube::{self, Kind, Object, Objects};
use crate::{Options, Outcome, Stream, inspect, yaml};

/// Helm's and Argo CD's names for the hooks of an install or upgrade.
const DEPLOY_HOOKS: [&str; 8] =
    ["crd-install", "pre-install", "post-install", "pre-upgrade", "post-upgrade", "PreSync", "Sync", "PostSync"];
/// Leaves room for a hash and the extension within the 255 bytes that file systems allow.
const LONGEST_STEM: usize = 200;

/// What to do with the hooks that mean nothing to a tool which applies everything at once.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TimedHooks {
    Refuse,
    Skip,
}

pub struct Manifests {
    /// The namespace and the instance.
    pub install: String,
    /// By the name of the file.
    pub files: BTreeMap<String, Manifest>,
    pub skipped_hooks: Vec<ObjectName>,
}

pub struct Manifest {
    pub object: ObjectName,
    /// In the clear. Only a Secret's entries may hold a private key.
    pub text: String,
    pub is_secret: bool,
}

pub fn manifests(inputs: &[Stream], options: &Options, hooks: TimedHooks) -> Outcome<Manifests> {
    let transform = |input: &Stream| crate::transform(input, options).and_then(|it| split(&it, options, hooks));
    inspect::as_one_stream(inputs, options, transform)
}

fn split(output: &Stream, options: &Options, hooks: TimedHooks) -> Result<Manifests> {
    // The transform passes over CRD schemas unread.
    let text = output.to_string();
    let output = Stream::parse(&text, Some("<transformed>"), &[])?;
    let all = Objects::new(kube::read(output.roots())?, options.config.namespace());
    let (timed, mut objects): (Vec<_>, Vec<_>) = all.iter().partition(is_timed_hook);
    if hooks == TimedHooks::Refuse && !timed.is_empty() {
        return refusal(&timed).fail();
    } else if objects.is_empty() {
        let finding = Code::BadInput
            .says("there is no object to export, and Flux would delete everything that it applied from this folder");
        return finding.fix("check that the command before certwire printed all the manifests").fail();
    }

    // A hook often makes an early copy of an object, which the object itself then replaces.
    objects.sort_by_key(|object| !is_hook(object));
    let mut chosen: BTreeMap<String, Object> = BTreeMap::new();
    for object in objects {
        let earlier = chosen.insert(file_name(&object)?, object);
        if earlier.is_some_and(|earlier| !is_hook(&earlier) && body(&earlier) != body(&object)) {
            let finding = Code::Conflict.says(format!("{object} is defined twice, in different ways"));
            return finding.at(object.place()).fix("keep one definition").fail();
        }
    }
    let files = chosen.into_iter().map(|(name, object)| Ok((name, manifest(&object)?))).collect::<Result<_>>()?;
    let instance = options.config.instance.as_deref().filter(|instance| !instance.is_empty());
    let install = Vec::from_iter([all.default_namespace()].into_iter().chain(instance)).join("/");
    Ok(Manifests { install, files, skipped_hooks: timed.iter().map(Object::full_name).collect() })
}

fn is_hook(object: &Object) -> bool {
    object.hooks().next().is_some()
}

/// One that runs something, or that no deploy makes. The other hooks, such as a Secret, are ordinary objects.
fn is_timed_hook(object: &Object) -> bool {
    is_hook(object) && (matches!(object.kind, Kind::Job | Kind::Pod) || !object.is_hook(&DEPLOY_HOOKS))
}

fn refusal(hooks: &[Object]) -> Finding {
    let named = |hook: &Object| format!("{hook} ({})", Vec::from_iter(hook.hooks()).join(", "));
    let names = Vec::from_iter(hooks.iter().map(named)).join(", ");
    let fix = "pass `--skip-hooks` to leave the hooks out, and run by hand any that the install needs";
    Code::BadInput.says(format!("Flux does not run hooks, and would apply these as ordinary objects: {names}")).fix(fix)
}

fn manifest(object: &Object) -> Result<Manifest> {
    clear_keys::refuse(object)?;
    let text = yaml::to_string(&body(object));
    Ok(Manifest { object: object.full_name(), text, is_secret: object.kind == Kind::Secret })
}

fn body(object: &Object) -> Value {
    let mut body = object.node.to_json();
    if let Some(metadata) = body["metadata"].as_object_mut() {
        // Flux has no default namespace. The API server drops this from a kind that turns out to be cluster-wide.
        if !object.namespace.is_empty() {
            metadata.insert("namespace".into(), object.namespace.into());
        }
        // It repeats a Secret's entries where sops does not encrypt them.
        if let Some(annotations) = metadata.get_mut("annotations").and_then(Value::as_object_mut) {
            annotations.shift_remove(Object::LAST_APPLIED);
        }
    }
    body
}

/// `KIND[.GROUP]_[NAMESPACE_]NAME.yaml`. A name that some file system would refuse or confuse gets a hash.
fn file_name(object: &Object) -> Result<String> {
    if object.name.is_empty() {
        let finding = Code::BadInput.says(format!("a {} has no name, so Flux cannot apply it", object.kind_name));
        return finding.at(object.place()).fix("give it `metadata.name`").fail();
    } else if object.namespace.is_empty() && !object.kind.is_cluster_wide() {
        let finding = Code::NamespaceUnclear.says(format!("{object} names no namespace, and Flux has no default"));
        return finding.at(object.place()).fix("pass `--namespace NAME`").fail();
    }
    let kind = format!("{}.{}", object.kind_name.to_lowercase(), object.group());
    let parts = [kind.trim_end_matches('.'), object.namespace, object.name];
    let is_portable = |char: char| matches!(char, 'a'..='z' | '0'..='9' | '-' | '.');
    let portable = |part: &&str| part.to_lowercase().replace(|char| !is_portable(char), "-");
    let mut stem = Vec::from_iter(parts.iter().filter(|part| !part.is_empty()).map(portable)).join("_");
    if stem.len() > LONGEST_STEM || !parts.concat().chars().all(is_portable) {
        stem.truncate(LONGEST_STEM);
        stem += &format!("_{}", hex::encode(&Sha256::digest(parts.join("\n"))[..6]));
    }
    Ok(stem + ".yaml")
}
