//! Objects that are renamed or removed, and the names that two installs would still share.

use std::collections::{BTreeSet, HashSet};

use serde::Serialize;

use crate::kube::{Kind, Object};
use crate::plan::{self, Context, Plan, Source};

/// Kubernetes' own cluster-wide kinds that charts hold, beside those that `Kind` knows.
const CLUSTER_WIDE: [&str; 13] = [
    "CSIDriver",
    "FlowSchema",
    "GatewayClass",
    "IngressClass",
    "MutatingAdmissionPolicy",
    "MutatingAdmissionPolicyBinding",
    "PersistentVolume",
    "PriorityClass",
    "PriorityLevelConfiguration",
    "RuntimeClass",
    "StorageClass",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rename {
    pub kind: String,
    pub namespace: Option<String>,
    pub from: String,
    pub to: String,
    /// The old name is, or may be, that of one of Kubernetes' own objects.
    pub keep_old: bool,
}

#[derive(Serialize)]
pub struct Removal {
    pub object: String,
    pub source: Source,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct SharedName {
    pub kind: String,
    pub name: String,
}

pub fn renames(plan: &Plan) -> Vec<Rename> {
    let rename = |plan::Rename { object, name }: &plan::Rename| Rename {
        kind: object.kind_name.into(),
        namespace: Some(object.namespace).filter(|namespace| !namespace.is_empty()).map(Into::into),
        from: object.name.into(),
        to: name.clone(),
        keep_old: object.has_built_in_name()
            || object.name.starts_with("system:")
            || object.name == "extension-apiserver-authentication-reader",
    };
    plan.renames.iter().map(rename).collect()
}

pub fn removals(plan: &Plan) -> Vec<Removal> {
    plan.removals.values().map(|(object, source)| Removal { object: object.to_string(), source: *source }).collect()
}

pub fn shared<'a>(cx: &Context<'_, 'a>, plan: &Plan<'a>) -> Vec<SharedName> {
    let renamed: HashSet<_> = plan.renames.iter().map(|rename| rename.object).collect();
    let definitions = cx.survey.objects.of(Kind::CustomResourceDefinition).map(|definition| definition.spec());
    let custom: HashSet<_> = definitions
        .filter(|spec| spec.get("scope").str() == Some("Cluster"))
        .filter_map(|spec| spec.get("group").str().zip(spec.at(&["names", "kind"]).str()))
        .collect();
    let is_shared = |object: &Object| match object.kind {
        Kind::Namespace => object.name != cx.namespace(),
        Kind::Kubeconfig | Kind::AuthorizationConfiguration => false,
        Kind::Other => CLUSTER_WIDE.contains(&object.kind_name) || custom.contains(&(object.group(), object.kind_name)),
        kind => kind.is_cluster_wide(),
    };
    let is_unique = |object: &Object<'a>| renamed.contains(object) || object.annotation(Object::ORIGINAL_NAME).exists();
    let shared =
        cx.survey.objects.iter().filter(|object| is_shared(object) && !is_unique(object) && !plan.removes(object));
    let names = shared.map(|object| SharedName { kind: object.kind_name.into(), name: object.name.into() });
    names.collect::<BTreeSet<_>>().into_iter().collect()
}
