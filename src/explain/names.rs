//! Objects that are renamed or removed, and the names that two installs would still share.

use std::collections::{BTreeSet, HashSet};

use serde::Serialize;

use crate::config::Feature;
use crate::context::Context;
use crate::kube::{CrdSpecs, Kind, Object};
use crate::plan::{self, Plan, Source};
use crate::rbac::is_unique_as_it_is;

/// An object that gets a name unique to the install.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RenameView {
    pub kind: String,
    pub namespace: Option<String>,
    pub from: String,
    pub to: String,
    /// The old name is, or may be, that of one of Kubernetes' own objects.
    pub keep_old: bool,
}

/// An object that is dropped because certwire does its work.
#[derive(Serialize)]
pub struct Removal {
    pub object: String,
    pub source: Source,
}

/// A cluster-wide name on which two installs would collide.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct SharedName {
    pub kind: String,
    pub name: String,
}

pub fn renames(plan: &Plan) -> Vec<RenameView> {
    let rename = |plan::Rename { object, name }: &plan::Rename| RenameView {
        kind: object.kind_name.into(),
        namespace: Some(object.namespace).filter(|namespace| !namespace.is_empty()).map(Into::into),
        from: object.name.into(),
        to: name.clone(),
        keep_old: object.has_built_in_name()
            || object.name.starts_with("system:")
            || object.name == "extension-apiserver-authentication-reader",
    };
    plan.objects.renames().map(rename).collect()
}

pub fn removals(plan: &Plan) -> Vec<Removal> {
    plan.objects.removals().map(|(object, source)| Removal { object: object.to_string(), source: *source }).collect()
}

pub fn shared<'a>(cx: &Context<'_, 'a>, plan: &Plan<'a>) -> Vec<SharedName> {
    let renamed: HashSet<_> = plan.objects.renames().map(|rename| rename.object).collect();
    let definitions = CrdSpecs::new(&cx.survey.objects);
    let is_shared = |object: &Object<'a>| match object.kind {
        Kind::Namespace => object.name != cx.namespace(),
        Kind::Kubeconfig | Kind::AuthorizationConfiguration => false,
        _ => definitions.is_cluster_wide(object),
    };
    let is_unique = |object: &Object<'a>| {
        let is_renamable = object.kind.is_rbac() && cx.config.is_on(Feature::Rbac)
            || object.kind.is_webhook_configuration() && cx.config.is_on(Feature::WebhookNames);
        renamed.contains(object)
            || object.annotation(Object::ORIGINAL_NAME).exists()
            || is_renamable && is_unique_as_it_is(cx, object)
    };
    let shared = cx
        .survey
        .objects
        .iter()
        .filter(|object| is_shared(object) && !is_unique(object) && !plan.objects.removes(object));
    let names = shared.map(|object| SharedName { kind: object.kind_name.into(), name: object.name.into() });
    names.collect::<BTreeSet<_>>().into_iter().collect()
}
