//! What every stage reads: the manifests, the configuration, the sight, and what follows from them.

use std::collections::HashSet;

use jiff::Timestamp;

use crate::config::{Config, Generations, KindReference, Reference};
use crate::finding::{Code, Named, Reason, Result};
use crate::kube::{Kind, Object, Ref, Service, Store, Workload};
use crate::ownership::Namesakes;
use crate::pki::{Algorithm, AltName, Certificate, Fingerprint, Identity, Install, Lifetime, Role, Validity};
use crate::plan::{Issuance, Issuer, Plan};
use crate::sight::{Presence, Sight};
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
    pub sight: &'s Sight<'a>,
    /// The survey of the sight's dump, without what another install holds under this one's names.
    pub live: Option<&'s Survey<'a>>,
    /// Who holds those names.
    pub namesakes: Namesakes<'a>,
    /// The survey of the sight's second render.
    pub again: Option<&'s SecondRender<'a>>,
    pub config: &'s Config,
    pub envelope: Envelope,
    pub install: Install,
    /// The seeds in force, signer first; none if they are not known.
    pub seeds: Vec<Fingerprint>,
    /// Whether no other install has this seed.
    pub has_own_seed: bool,
    /// Spares repeating slow RSA work.
    pub hints: Option<&'s dyn crate::pki::Hints>,
    /// The CAs that it shares with other installs. A copy of any other seed-wide CA is someone else's.
    pub seed_wide_cas: HashSet<Identity>,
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

    /// Finds the seed-wide CAs that the configuration names, or that have signed a certificate of this install.
    pub fn read_seed_wide_cas(&mut self) {
        let values = [self.survey].into_iter().chain(self.live).flat_map(|survey| &survey.inventory.values);
        let marks = values.flat_map(|value| &value.certificates).filter_map(Certificate::mark);
        let leaves = marks.filter(|mark| !mark.identity.is_seed_wide() && mark.is_from(&self.install));
        let signers = leaves.filter_map(|leaf| leaf.issuer).filter(|issuer| issuer.is_seed_wide());
        self.seed_wide_cas = self.config.seed_wide_authorities().map(Identity::seed_wide).chain(signers).collect();
    }

    /// Whether the host applies this object without showing it to certwire.
    pub fn is_hidden(&self, object: &Object) -> bool {
        self.again.is_some_and(|again| again.hides(object))
    }

    /// Whether a change to its template replaces its pods, and certwire may make one.
    pub fn can_restart(&self, workload: &Workload) -> bool {
        workload.is_long_running() && workload.object.kind != Kind::Pod && !self.skips(&workload.object)
    }

    pub fn skips(&self, object: &Object) -> bool {
        let is_listed = || self.skipped.contains(&(object.kind_name.into(), object.reference()));
        object.is_marked(Object::SKIP) || self.is_hidden(object) || !self.skipped.is_empty() && is_listed()
    }

    /// The same as a reason.
    pub fn skipped(&self, object: &Object) -> Option<Reason> {
        let reason = if self.is_hidden(object) { Reason::HiddenHook } else { Reason::Skipped };
        self.skips(object).then(|| reason(Named::of(object)))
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
                && !self.is_hidden(object)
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
        objects.find(kind, &name).filter(|object| !self.is_hidden(object)).ok_or_else(|| {
            let fault = self.config.fault(path, format!("{kind} {name} is not in the manifests")).fix(CHECK_THE_NAME);
            Box::new(fault.suggest(&name.to_string(), objects.of(kind).map(|object| object.reference().to_string())))
        })
    }

    /// Whether a second render shows every hook, hidden or not.
    pub fn has_whole_render(&self) -> bool {
        self.again.is_some_and(|again| again.is_whole)
    }

    /// Whether every hook is known: from the host, from a second render, or by Helm 4's annotations.
    pub fn sees_hooks(&self) -> bool {
        self.sight.shows_hooks
            || self.has_whole_render()
            || self.survey.objects.iter().any(|object| object.annotation(Object::HELM_4_SOURCE).exists())
    }

    /// Whether the stream is what Helm 3 gives a post-renderer: Helm's comments, and no hook.
    pub fn may_lack_hooks(&self) -> bool {
        let mut objects = self.survey.objects.iter();
        !self.sees_hooks()
            && objects.clone().any(|object| object.source_comment().is_some())
            && !objects.any(|object| object.is_helm_hook())
    }

    /// What the host says, else what the dump shows.
    pub fn cert_manager(&self) -> Presence {
        match (self.sight.cert_manager, self.live) {
            (Presence::Unknown, Some(dump)) => Presence::of_cert_manager_in(dump),
            (known, _) => known,
        }
    }

    /// The webhook configurations, APIServices and CRDs that are known, and that certwire cannot edit.
    pub fn endpoints_out_of_reach(&self) -> impl Iterator<Item = Object<'a>> {
        let known = self.live.into_iter().flat_map(|dump| dump.objects.iter());
        let is_in_the_stream = |object: &Object| self.survey.objects.find(object.kind, &object.reference()).is_some();
        let hidden = self.again.into_iter().flat_map(|again| again.hidden_hooks.iter().chain(&again.hidden_crds));
        let known = known.filter(move |object| !is_in_the_stream(object)).chain(hidden.copied());
        known.filter(|object| object.kind.holds_endpoints())
    }

    /// Whether certwire made this certificate for this install.
    pub fn is_own(&self, certificate: &Certificate) -> bool {
        let mark = certificate.mark().filter(|mark| mark.is_from(&self.install));
        mark.is_some_and(|mark| !mark.identity.is_seed_wide() || self.seed_wide_cas.contains(&mark.identity))
    }

    /// Whether the running Secret of this name holds such a certificate.
    pub fn runs_own(&self, secret: &Ref) -> bool {
        self.live.is_some_and(|live| live.inventory.pairs(secret).iter().any(|pair| self.is_own(pair.leaf)))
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

/// The terms on which planned certificates are issued.
impl Context<'_, '_> {
    /// A leaf has the current window, and nothing outlasts a CA above it.
    pub fn validity(&self, plan: &Plan, identity: Identity) -> Validity {
        let own = |(_, issuance): (_, &Issuance)| {
            let validity = match issuance.profile.is_ca {
                true => Validity::authority(),
                false => Validity::window(&self.install, self.lifetime(issuance), self.now),
            };
            match &issuance.issuer {
                Issuer::Supplied(ca) => ca.chain().map(Certificate::validity).fold(validity, Validity::within),
                _ => validity,
            }
        };
        plan.certificates.lineage(identity).map(own).reduce(Validity::within).unwrap_or_else(Validity::authority)
    }

    pub fn generations<'p>(&'p self, plan: &'p Plan, identity: Identity) -> &'p Generations {
        let own = plan.certificates.lineage(identity).find_map(|(_, issuance)| issuance.generations.as_ref());
        own.unwrap_or(&self.config.generations)
    }

    /// Hidden CAs keep their algorithm, so that a change of `keyAlgorithm` changes no bundle.
    pub fn algorithm(&self, identity: Identity, issuance: &Issuance) -> Algorithm {
        self.config.key_algorithm.filter(|_| identity.role() != Role::Hidden).unwrap_or(issuance.algorithm)
    }

    pub fn lifetime(&self, issuance: &Issuance) -> Lifetime {
        issuance.lifetime.unwrap_or(self.config.lifetime)
    }
}
