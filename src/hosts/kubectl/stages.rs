//! The order in which objects are applied. A stage begins only when the one before has succeeded.

use std::collections::HashSet;

use super::manifest::Manifest;
use crate::kube::{Kind, Object};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// Namespaces and CRDs.
    Foundations,
    /// Accounts, RBAC, Services and the endpoints that run already. An Ingress loses its request for a Certificate here.
    Surroundings,
    /// Secrets and ConfigMaps.
    Stores,
    /// With custom resources, which may stand for pods.
    Workloads,
    /// Until its pods run, a webhook that fails closed could refuse the rest of its own install.
    NewEndpoints,
}

impl Stage {
    pub fn of(manifest: &Manifest) -> Self {
        let object = manifest.object;
        match object.kind {
            Kind::Namespace | Kind::CustomResourceDefinition => Self::Foundations,
            Kind::Secret | Kind::ConfigMap => Self::Stores,
            kind if kind.holds_endpoints() && manifest.running.is_none() => Self::NewEndpoints,
            Kind::Pod | Kind::Job | Kind::CronJob => Self::Workloads,
            _ if object.group() == "apps" || object.is_custom_resource() => Self::Workloads,
            _ => Self::Surroundings,
        }
    }
}

/// The API server lets most users bind only a role that exists.
pub fn is_binding(object: &Object) -> bool {
    matches!(object.kind, Kind::RoleBinding | Kind::ClusterRoleBinding)
}

/// Tells the objects that the API server cannot judge before the foundations are laid.
pub fn needs_foundations<'a>(all: &[Manifest<'a>]) -> impl Fn(&Manifest) -> bool + use<'a> {
    let namespaces: HashSet<_> = all.iter().filter(|it| it.is_new(Kind::Namespace)).map(|it| it.object.name).collect();
    let crds = all.iter().filter(|it| it.object.kind == Kind::CustomResourceDefinition).map(|it| it.object.spec());
    let kinds: HashSet<_> = crds.filter_map(|it| it.get("group").str().zip(it.at(&["names", "kind"]).str())).collect();
    move |Manifest { object, .. }| {
        namespaces.contains(object.namespace) || kinds.contains(&(object.group(), object.kind_name))
    }
}
