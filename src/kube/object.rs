//! One object of the stream, and the way to point at a place in it.

use std::fmt;
use std::hash::{Hash, Hasher};

use super::Kind;
use crate::finding::{ObjectName, Place};
use crate::yaml::Node;

/// A namespace and a name. The namespace of a cluster-wide object is empty.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Ref {
    pub namespace: String,
    pub name: String,
}

impl Ref {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }

    /// Reads `[NAMESPACE/]NAME`.
    pub fn parse(text: &str, default_namespace: &str) -> Self {
        let (namespace, name) = text.split_once('/').unwrap_or((default_namespace, text));
        Self::new(namespace, name)
    }

    /// The Service that `NAME.NAMESPACE.svc` names.
    pub fn of_host(host: &str) -> Option<Self> {
        let (name, namespace) = host.strip_suffix(".svc")?.split_once('.')?;
        Some(Self::new(namespace, name))
    }

    /// The name under which the API server dials this Service.
    pub fn host(&self) -> String {
        format!("{}.{}.svc", self.name, self.namespace)
    }
}

impl fmt::Display for Ref {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "" => f.write_str(&self.name),
            namespace => write!(f, "{namespace}/{}", self.name),
        }
    }
}

/// A Kubernetes object in the input, with its identifying fields read.
#[derive(Clone, Copy, Debug)]
pub struct Object<'a> {
    pub node: Node<'a>,
    pub kind: Kind,
    pub api_version: &'a str,
    pub kind_name: &'a str,
    pub name: &'a str,
    /// Where the object will be applied: its own namespace, else the install's.
    pub namespace: &'a str,
    /// Many rules ask these two of every object, and in a large dump each visit to a node is slow.
    annotations: Node<'a>,
    is_live: bool,
}

impl<'a> Object<'a> {
    pub const SKIP: &'static str = "certwire.dev/skip";
    pub const ORIGINAL_NAME: &'static str = "certwire.dev/original-name";
    pub const REPLACED: &'static str = "certwire.dev/replaced";
    pub const HASH: &'static str = "certwire.dev/hash";
    /// On a Secret or ConfigMap during a move in which a half-applied step was repeated.
    pub const REPEAT: &'static str = "certwire.dev/repeat";
    /// On a Secret with PKCS#12 stores: the `SECRET/ENTRY` that holds their password.
    pub const STORE_PASSWORD: &'static str = "certwire.dev/store-password-from";
    /// The kind of a note in certwire's own dump, which says that it has every workload of that namespace.
    pub const ALL_WORKLOADS: &'static str = "AllWorkloadsListed";
    pub const SEED: &'static str = "certwire.dev/seed";
    /// kubectl's copy of the object as it once was.
    pub const LAST_APPLIED: &'static str = "kubectl.kubernetes.io/last-applied-configuration";
    pub const LOCAL_CONFIG: &'static str = "config.kubernetes.io/local-config";
    pub const HELM_4_SOURCE: &'static str = "postrenderer.helm.sh/postrender-filename";
    pub const RESOURCE_POLICY: &'static str = "helm.sh/resource-policy";
    pub const KRM_PATH: &'static str = "internal.config.kubernetes.io/path";

    pub fn new(node: Node<'a>) -> Option<Self> {
        let (api_version, kind_name) = (node.get("apiVersion").str()?, node.get("kind").str()?);
        let metadata = node.get("metadata");
        let text = |field| metadata.get(field).str().unwrap_or_default();
        let mut object = Self {
            node,
            kind: Kind::Other,
            api_version,
            kind_name,
            name: text("name"),
            namespace: "",
            annotations: metadata.get("annotations"),
            is_live: !text("uid").is_empty() || !text("resourceVersion").is_empty(),
        };
        object.kind = Kind::of(object.group(), kind_name);
        object.namespace = object.own_namespace().unwrap_or_default();
        Some(object)
    }

    /// The same object, as if it had another name.
    pub fn called(self, name: &'a str) -> Self {
        Self { name, ..self }
    }

    pub fn group(&self) -> &'a str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    pub fn reference(&self) -> Ref {
        Ref::new(self.namespace, self.name)
    }

    pub fn own_namespace(&self) -> Option<&'a str> {
        let namespace = self.node.at(&["metadata", "namespace"]).str();
        namespace.filter(|namespace| !namespace.is_empty() && !self.kind.is_cluster_wide())
    }

    pub fn spec(&self) -> Node<'a> {
        self.node.get("spec")
    }

    pub fn labels(&self) -> Node<'a> {
        self.node.at(&["metadata", "labels"])
    }

    pub fn annotation(&self, key: &str) -> Node<'a> {
        self.annotations.get(key)
    }

    pub fn is_marked(&self, annotation: &str) -> bool {
        self.annotation(annotation).str() == Some("true")
    }

    /// The names that the object had before kustomize renamed it.
    pub fn former_names(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.annotation("internal.config.kubernetes.io/previousNames")
            .str()
            .into_iter()
            .flat_map(|list| list.split(','))
    }

    pub fn is_or_was_called(&self, name: &str) -> bool {
        self.name == name || self.former_names().any(|former| former == name)
    }

    /// Whether this is a default role or binding, which the API server reconciles at each start.
    pub fn is_bootstrapped(&self) -> bool {
        self.labels().get("kubernetes.io/bootstrapping").exists()
    }

    /// Whether it has the name of a role that every cluster's users depend on.
    pub fn has_built_in_name(&self) -> bool {
        match self.kind {
            Kind::ClusterRole => matches!(self.name, "cluster-admin" | "admin" | "edit" | "view"),
            kind => kind == Kind::ClusterRoleBinding && self.name == "cluster-admin",
        }
    }

    /// The namespace and name of the release that a running object belongs to.
    pub fn helm_release(&self) -> Option<(&'a str, &'a str)> {
        self.annotation("meta.helm.sh/release-namespace").str().zip(self.annotation("meta.helm.sh/release-name").str())
    }

    /// Whether it was read from a cluster, rather than rendered.
    pub fn is_live(&self) -> bool {
        self.is_live
    }

    pub fn is_terminating(&self) -> bool {
        self.node.at(&["metadata", "deletionTimestamp"]).str().is_some()
    }

    pub fn is_custom_resource(&self) -> bool {
        self.group().contains('.') && !self.group().ends_with(".k8s.io")
    }

    /// The Helm and Argo CD hooks that this object belongs to.
    pub fn hooks(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let lists = ["helm.sh/hook", "argocd.argoproj.io/hook"].map(|key| self.annotation(key).str());
        lists.into_iter().flatten().flat_map(|list| list.split(',')).map(str::trim)
    }

    pub fn is_helm_hook(&self) -> bool {
        self.annotation("helm.sh/hook").exists()
    }

    pub fn is_hook(&self, of: &[&str]) -> bool {
        self.hooks().any(|hook| of.contains(&hook))
    }

    /// Whether the host waits for this object before it applies the rest of a new install.
    pub fn is_early_hook(&self) -> bool {
        self.is_hook(&["pre-install", "PreSync"])
    }

    /// The template that Helm names in a comment above the document.
    pub fn source_comment(&self) -> Option<&'a str> {
        self.node.leading_comments().find_map(|comment| comment.strip_prefix("Source: "))
    }

    pub fn full_name(&self) -> ObjectName {
        ObjectName {
            api_version: self.api_version.into(),
            kind: self.kind_name.into(),
            namespace: self.namespace.into(),
            name: self.name.into(),
        }
    }

    /// The object as a whole.
    pub fn place(&self) -> Place {
        Place { field: None, ..self.place_of(self.node.at(&["metadata", "name"])) }
    }

    /// One field of the object.
    pub fn place_of(&self, node: Node<'a>) -> Place {
        let annotated = [Self::HELM_4_SOURCE, Self::KRM_PATH].into_iter().find_map(|key| self.annotation(key).str());
        let line = node.source_line().trim_end();
        Place {
            object: Some(self.full_name()),
            field: Some(node.path_from(self.node)).filter(|path| !path.is_empty()),
            file: node.file().map(Into::into),
            line: Some(node.line()),
            source: self.source_comment().or(annotated).map(Into::into),
            excerpt: self.may_show(line).then(|| line.into()),
        }
    }

    /// Whether a source line is safe to quote. In flow style, one line of any object can hold a whole Secret.
    fn may_show(&self, line: &str) -> bool {
        const LONGEST: usize = 160;
        const SIGNS_OF_SECRETS: [&str; 4] = ["-----BEGIN", "LS0tLS1CRUdJT", "stringData", "last-applied-configuration"];
        if line.len() > LONGEST {
            return false;
        }
        let has_data = line.replace("metadata", "").contains("data");
        let may_hold_a_secret = matches!(self.kind, Kind::Secret | Kind::Kubeconfig)
            || SIGNS_OF_SECRETS.iter().any(|sign| line.contains(sign))
            || has_data && line.contains('{');
        !may_hold_a_secret
    }
}

impl PartialEq for Object<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.node == other.node
    }
}

impl Eq for Object<'_> {}

impl Hash for Object<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.node.hash(state);
    }
}

impl fmt::Display for Object<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.full_name().fmt(f)
    }
}
