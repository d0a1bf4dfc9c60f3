//! Which new objects the API server sends to a webhook.

use std::collections::HashMap;

use super::selector::may_select;
use super::{Kind, Object, Objects, Ref, Rule, Workload, selects};
use crate::yaml::Node;

/// The label that the API server gives every namespace.
const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";

/// A request to create one object.
#[derive(Clone)]
pub struct Creation<'a> {
    group: &'a str,
    version: &'a str,
    resource: String,
    /// The versions to which the API server can convert it; `None` if its CRD is out of sight.
    equivalents: Option<Vec<&'a str>>,
    labels: Node<'a>,
    /// `None` if its CRD is out of sight and it names no namespace.
    is_namespaced: Option<bool>,
    /// Its namespace or, for a Namespace, its own name.
    namespace: &'a str,
}

/// The `spec` of each CRD in a stream, by group and kind.
pub struct CrdSpecs<'a>(HashMap<(&'a str, &'a str), Node<'a>>);

impl<'a> CrdSpecs<'a> {
    pub fn new(objects: &Objects<'a>) -> Self {
        let specs = objects.of(Kind::CustomResourceDefinition).map(|definition| definition.spec());
        let name = |spec: Node<'a>| spec.get("group").str().zip(spec.at(&["names", "kind"]).str());
        Self(specs.filter_map(|spec| Some((name(spec)?, spec))).collect())
    }

    fn of(&self, object: &Object<'a>) -> Option<Node<'a>> {
        self.0.get(&(object.group(), object.kind_name)).copied()
    }

    /// Whether an object is known to lie in no namespace.
    pub fn is_cluster_wide(&self, object: &Object<'a>) -> bool {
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
        object.kind.is_cluster_wide()
            || CLUSTER_WIDE.contains(&object.kind_name)
            || self.of(object).is_some_and(|spec| spec.get("scope").str() == Some("Cluster"))
    }
}

impl<'a> Creation<'a> {
    pub fn of(object: &Object<'a>, definitions: &CrdSpecs<'a>) -> Self {
        let definition = definitions.of(object);
        let is_unknown = definition.is_none() && object.is_custom_resource();
        let versions = definition.iter().flat_map(|spec| spec.get("versions").items());
        let declared = definition.and_then(|spec| spec.at(&["names", "plural"]).str());
        let is_cluster_wide = definitions.is_cluster_wide(object);
        Self {
            group: object.group(),
            version: object.api_version.rsplit('/').next().unwrap_or_default(),
            resource: declared.map_or_else(|| plural(object.kind_name), Into::into),
            equivalents: (!is_unknown).then(|| versions.filter_map(|version| version.get("name").str()).collect()),
            labels: object.labels(),
            is_namespaced: (is_cluster_wide || !is_unknown || object.own_namespace().is_some())
                .then_some(!is_cluster_wide),
            namespace: if object.kind == Kind::Namespace { object.name } else { object.namespace },
        }
    }

    /// An object of one of Kubernetes' own namespaced kinds, at `v1`.
    pub fn built_in(group: &'a str, resource: &str, namespace: &'a str, labels: Node<'a>) -> Self {
        let (resource, equivalents) = (resource.into(), Some(Vec::new()));
        Self { group, version: "v1", resource, equivalents, labels, is_namespaced: Some(true), namespace }
    }

    /// What controllers create in order to run a workload.
    pub fn to_run(workload: &Workload<'a>) -> impl Iterator<Item = Self> {
        let made = |group, resource| Self::built_in(group, resource, workload.object.namespace, workload.labels());
        let replica_set = (workload.object.kind_name == "Deployment").then(|| made("apps", "replicasets"));
        replica_set.into_iter().chain([made("", "pods")])
    }

    /// Whether an entry of `webhooks` may be called. `matchConditions` and other unknowns are assumed to match.
    pub fn may_reach(&self, webhook: Node<'a>, objects: &Objects<'a>) -> bool {
        // The API server never sends this group's objects to webhooks, so that a broken webhook can be removed.
        let is_exempt = self.group == Kind::ValidatingWebhookConfiguration.group();
        let is_exact = webhook.get("matchPolicy").str() == Some("Exact");
        !is_exempt
            && webhook.get("rules").items().any(|rule| self.matches_rule(Rule(rule), is_exact))
            && selects(webhook.get("objectSelector"), self.labels)
            && self.may_match_namespace(webhook.get("namespaceSelector"), objects)
    }

    fn matches_rule(&self, rule: Rule, is_exact: bool) -> bool {
        let lists = |version: &&str| rule.has("apiVersions", version);
        let has_equivalent = || self.equivalents.as_ref().is_none_or(|versions| versions.iter().any(lists));
        let is_in_scope = match rule.0.get("scope").str() {
            Some("Cluster") => self.is_namespaced != Some(true),
            Some("Namespaced") => self.is_namespaced != Some(false),
            _ => true,
        };
        // `pods/*` covers pods themselves too.
        let covers = |pattern: &str| [self.resource.as_str(), "*"].contains(&pattern.trim_end_matches("/*"));
        is_in_scope
            && rule.has("operations", "CREATE")
            && rule.has("apiGroups", self.group)
            && (lists(&self.version) || !is_exact && has_equivalent())
            && rule.0.get("resources").items().filter_map(Node::str).any(covers)
    }

    fn may_match_namespace(&self, selector: Node<'a>, objects: &Objects<'a>) -> bool {
        let is_a_namespace = self.group.is_empty() && self.resource == "namespaces";
        if self.is_namespaced != Some(true) && !is_a_namespace || self.namespace.is_empty() {
            return true;
        }
        let namespace = objects.find(Kind::Namespace, &Ref::new("", self.namespace));
        may_select(selector, |key| match key {
            NAMESPACE_NAME => Some(Some(self.namespace)),
            key => namespace.map(|namespace| namespace.labels().get(key).str()),
        })
    }
}

/// The resource that a kind usually has.
fn plural(kind: &str) -> String {
    let kind = kind.to_lowercase();
    match kind.strip_suffix('y') {
        _ if kind == "endpoints" => kind,
        Some(stem) if !stem.ends_with(['a', 'e', 'i', 'o', 'u']) => format!("{stem}ies"),
        _ if ["s", "x", "z", "ch", "sh"].iter().any(|end| kind.ends_with(end)) => kind + "es",
        _ => kind + "s",
    }
}
