//! What sources read.

use std::collections::HashSet;

use jiff::Timestamp;

use super::Host;
use crate::config::{Config, KindReference, Reference};
use crate::finding::{Code, Result};
use crate::kube::{Kind, Object, Ref, Service, Store};
use crate::pki::{AltName, Fingerprint, Install};
use crate::survey::{SecondRender, Survey};

const CHECK_THE_NAME: &str = "name an object that certwire is given";

/// How the objects arrived, which decides how they leave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Envelope {
    Stream,
    ResourceList,
    /// A ResourceList whose items the host writes back to their files.
    Package,
}

impl Envelope {
    /// Where a package's new Secrets go: one file, so that a `.gitignore` can name it.
    pub const SECRETS_FILE: &str = "certwire-secrets.yaml";
}

pub struct Context<'s, 'a> {
    pub survey: &'s Survey<'a>,
    /// A dump of the running install.
    pub live: Option<&'s Survey<'a>>,
    pub again: Option<&'s SecondRender<'a>>,
    pub config: &'s Config,
    pub host: &'s Host,
    pub envelope: Envelope,
    pub install: Install,
    /// The seeds in force, signer first; none if they are not known.
    pub seeds: Vec<Fingerprint>,
    pub now: Timestamp,
    /// The kinds and names under `skip`.
    pub skipped: HashSet<(String, Ref)>,
}

impl<'a> Context<'_, 'a> {
    pub fn namespace(&self) -> &'a str {
        self.survey.objects.default_namespace()
    }

    /// The install's namespace, for what cannot be done without it.
    pub fn require_namespace(&self) -> Result<&'a str> {
        self.survey.objects.namespace.clone().map_err(|candidates| {
            let why = if candidates.is_empty() {
                "name none".into()
            } else {
                format!("name several: {}", candidates.join(", "))
            };
            let finding =
                Code::NamespaceUnclear.says(format!("the install's namespace is unclear: the manifests {why}"));
            Box::new(finding.fix("pass `--namespace NAME`; through Helm, `--post-renderer-args --namespace=NAME`"))
        })
    }

    /// Resolves `skip`. A Secret counts as existing if a pod uses it.
    pub fn read_skips(&mut self) -> Result<()> {
        for (index, reference) in self.config.skip.iter().enumerate() {
            let secret = Ref::new(reference.namespace.as_deref().unwrap_or(self.namespace()), &reference.name);
            let is_used = !self.survey.workloads.user_ids(&Store::secret(&secret)).is_empty();
            let name = match self.object(reference, &format!("skip[{index}]")) {
                Err(_) if reference.kind == "Secret" && (is_used || self.survey.maker(&secret).is_some()) => secret,
                found => found?.reference(),
            };
            self.skipped.insert((reference.kind.clone(), name));
        }
        Ok(())
    }

    pub fn skips(&self, object: &Object) -> bool {
        let is_listed = || self.skipped.contains(&(object.kind_name.into(), object.reference()));
        object.is_marked(Object::SKIP) || !self.skipped.is_empty() && is_listed()
    }

    pub fn skips_store(&self, store: &Store) -> bool {
        self.skipped.contains(&(store.kind.kind().to_string(), store.name.clone()))
            || self.survey.objects.definitions(store.kind.kind(), &store.name).any(|object| self.skips(&object))
    }

    /// The object that the configuration field at `path` names.
    pub fn object(&self, reference: &KindReference, path: &str) -> Result<Object<'a>> {
        let objects = &self.survey.objects;
        let namespace = reference.namespace.as_deref().unwrap_or(self.namespace());
        let is_meant = |object: &Object| {
            object.kind_name == reference.kind
                && (object.kind.is_cluster_wide() || object.namespace == namespace)
                && object.is_or_was_called(&reference.name)
        };
        objects.iter().find(is_meant).ok_or_else(|| {
            let fault = self.config.fault(path, format!("{reference} is not in the manifests")).fix(CHECK_THE_NAME);
            let full = KindReference { namespace: Some(namespace.into()), ..reference.clone() };
            Box::new(fault.suggest(&full.to_string(), objects.iter().map(|object| object.to_string())))
        })
    }

    /// The same for a field that implies the kind.
    pub fn object_of(&self, kind: Kind, reference: &Reference, path: &str) -> Result<Object<'a>> {
        let (objects, name) = (&self.survey.objects, reference.resolve(self.namespace()));
        objects.find(kind, &name).ok_or_else(|| {
            let fault = self.config.fault(path, format!("{kind} {name} is not in the manifests")).fix(CHECK_THE_NAME);
            Box::new(fault.suggest(&name.to_string(), objects.of(kind).map(|object| object.reference().to_string())))
        })
    }

    /// Whether the host says, or Helm 4's annotations show, that no hook is hidden.
    pub fn sees_hooks(&self) -> bool {
        self.host.sees_hooks
            || self.survey.objects.iter().any(|object| object.annotation(Object::HELM_4_SOURCE).exists())
    }

    /// Whether the stream is what Helm 3 gives a post-renderer: Helm's comments, and no hook.
    pub fn may_lack_hooks(&self) -> bool {
        let mut objects = self.survey.objects.iter();
        !self.sees_hooks()
            && objects.clone().any(|object| object.source_comment().is_some())
            && !objects.any(|object| object.is_helm_hook())
    }

    /// Why no source may write this Secret, if there is a reason.
    pub fn obstacle(&self, secret: &Ref) -> Option<String> {
        let store = Store::secret(secret);
        if self.skips_store(&store) {
            return Some(format!("{store} is skipped"));
        }
        let is_new = self.survey.objects.find(Kind::Secret, secret).is_none();
        let hook =
            self.survey.workloads.users(&store).find(|user| user.object.is_early_hook() && user.requires(&store));
        hook.filter(|_| is_new).map(|hook| format!("the hook {} would wait for ever for a new {store}", hook.object))
    }

    /// The four names under which a Service is dialled.
    pub fn names_of(&self, service: &Ref) -> [AltName; 4] {
        let Ref { namespace, name } = service;
        let full = format!("{}.{}", service.host(), self.config.cluster_domain());
        [name.clone(), format!("{name}.{namespace}"), service.host(), full].map(AltName::Dns)
    }

    /// Those, its fixed addresses, and the names of its pods if it is headless.
    pub fn every_name_of(&self, service: Service) -> Vec<AltName> {
        let names = self.names_of(&service.0.reference());
        let wildcards = names.iter().filter(|_| service.is_headless()).map(|name| AltName::Dns(format!("*.{name}")));
        names.iter().cloned().chain(wildcards).chain(service.addresses().map(AltName::Ip)).collect()
    }
}
