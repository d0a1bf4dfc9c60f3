//! The objects as kubectl gets them, and their running twins.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::finding::{Code, ObjectName, Result};
use crate::kube::{Kind, Object};

/// An object to apply.
pub struct Manifest<'a> {
    pub object: Object<'a>,
    pub running: Option<Object<'a>>,
    /// Always with its namespace: `kubectl --namespace` would refuse the objects of any other.
    pub body: Value,
}

impl<'a> Manifest<'a> {
    pub fn new(object: Object<'a>, running: Option<Object<'a>>) -> Result<Self> {
        if object.name.is_empty() {
            let finding = Code::BadInput.says(format!("a {} has no name, so it cannot be applied", object.kind_name));
            return finding.at(object.place()).fix("give it `metadata.name`, or run `kubectl create` for it").fail();
        }
        let mut body = object.node.to_json();
        // kubectl drops it again from a kind that turns out to be cluster-wide.
        if let Some(metadata) = body["metadata"].as_object_mut().filter(|_| !object.namespace.is_empty()) {
            metadata.insert("namespace".into(), object.namespace.into());
        }
        Ok(Self { object, running, body })
    }

    pub fn is_new(&self, kind: Kind) -> bool {
        self.object.kind == kind && self.running.is_none()
    }
}

/// Just enough to name an object to kubectl.
pub fn stub(object: &Object) -> Value {
    let metadata = json!({"namespace": object.namespace, "name": object.name});
    json!({"apiVersion": object.api_version, "kind": object.kind_name, "metadata": metadata})
}

/// Objects of any kind by name, in whatever version of their API.
pub struct ByName<'a>(HashMap<[&'a str; 4], Object<'a>>);

impl<'a> ByName<'a> {
    pub fn new(objects: impl IntoIterator<Item = Object<'a>>) -> Self {
        Self(objects.into_iter().map(|it| ([it.group(), it.kind_name, it.namespace, it.name], it)).collect())
    }

    /// Only the cluster knows which custom kinds are cluster-wide.
    pub fn get(&self, name: &ObjectName) -> Option<Object<'a>> {
        let group = name.api_version.split_once('/').map_or("", |(group, _)| group);
        [&name.namespace, ""].into_iter().find_map(|it| self.0.get(&[group, &name.kind, it, &name.name]).copied())
    }
}
