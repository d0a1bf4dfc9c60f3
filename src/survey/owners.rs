//! Signs that someone else looks after a bundle or a Secret.

use std::collections::HashMap;

use super::{Injection, Survey, service_ca_secret};
use crate::finding::{Named, Reason};
use crate::kube::{Access, Endpoint, Grant, Kind, Object, Ref, Store, Workload, WorkloadId};
use crate::vocabulary::{Topic, words};
use crate::yaml::Node;

const ENDPOINT_KINDS: [Kind; 4] = [
    Kind::ValidatingWebhookConfiguration,
    Kind::MutatingWebhookConfiguration,
    Kind::ApiService,
    Kind::CustomResourceDefinition,
];

/// The objects that may make each Secret.
pub(super) type Makers<'a> = HashMap<Ref, Object<'a>>;
/// The workloads that may update endpoints of a kind, or Secrets in some namespace: one by name, or all.
pub(super) type Updaters<'a> = HashMap<(Kind, Option<&'a str>), Vec<WorkloadId>>;

impl<'a> Survey<'a> {
    pub fn injection(&self, object: &Object<'a>) -> Option<Injection> {
        Injection::of(object, &self.objects).map(|(injection, _)| injection)
    }

    /// Why the endpoint's own fields rule out a caBundle from certwire: it skips verification, or asks an injector.
    pub fn declared_owner(&self, endpoint: &Endpoint<'a>) -> Option<Reason> {
        if endpoint.skips_verification() {
            return Some(Reason::SkipsVerification(Named::of(endpoint.object)));
        }
        self.injection(&endpoint.object).map(|_| Reason::AsksInjector(Named::of(endpoint.object)))
    }

    /// The workloads whose accounts may update this webhook configuration, APIService or CRD.
    pub fn updaters(&self, object: &Object<'a>) -> impl Iterator<Item = &Workload<'a>> + use<'a, '_> {
        let updaters = self.updaters.get_or_init(|| self.find_updaters());
        let ids = [None, Some(object.name)].map(|name| updaters.get(&(object.kind, name)));
        ids.into_iter().flatten().flatten().map(|&id| &self.workloads[id])
    }

    /// The object that makes this Secret, or that relies on its name in a way that certwire cannot follow.
    pub fn maker(&self, secret: &Ref) -> Option<Object<'a>> {
        self.makers.get_or_init(|| self.find_makers()).get(secret).copied()
    }

    /// Why a Secret that serves these endpoints is someone else's to create or fill. `is_relevant` filters workloads.
    pub fn secret_owner(
        &self,
        secret: &Ref,
        endpoints: &[Endpoint<'a>],
        is_relevant: impl Fn(&Object<'a>) -> bool,
    ) -> Option<Reason> {
        let store = Store::secret(secret);
        if let Some(empty) = self.empty_secret_to_be_filled(secret, &is_relevant) {
            return Some(Reason::EmptyForOperator(Named::of(empty)));
        }
        if let Some(creator) =
            self.maker(secret).or_else(|| self.workload_that_may_create(secret, endpoints, &is_relevant))
        {
            return Some(Reason::MakesSecret(Named::of(creator)));
        }
        let reader = self.workloads.users(&store).find(|user| self.rbac.knows_secret(&user.account, secret));
        reader.map(|reader| Reason::ReadsSecretByName(Named::of(reader.object)))
    }

    /// Charts ship an empty Secret so that the pod can start, and leave it to an operator to write the certificate.
    fn empty_secret_to_be_filled(&self, secret: &Ref, is_relevant: impl Fn(&Object<'a>) -> bool) -> Option<Object<'a>> {
        let object = self.objects.find(Kind::Secret, secret)?;
        let has_updater = || self.secret_updaters(&object).any(|updater| is_relevant(&updater.object));
        (self.inventory.is_blank(&Store::secret(secret)) && (asks_to_be_filled(&object) || has_updater()))
            .then_some(object)
    }

    /// A workload that is given the Secret's name or may update the endpoints, and that RBAC lets create Secrets.
    /// A pod that requires the Secret cannot be its creator: the kubelet would not start it.
    fn workload_that_may_create(
        &self,
        secret: &Ref,
        endpoints: &[Endpoint<'a>],
        is_relevant: impl Fn(&Object<'a>) -> bool,
    ) -> Option<Object<'a>> {
        let store = Store::secret(secret);
        let endpoint_updaters = endpoints.iter().flat_map(|endpoint| self.updaters(&endpoint.object));
        let creator = self.workloads.naming(&secret.name).chain(endpoint_updaters).find(|workload| {
            is_relevant(&workload.object)
                && !workload.requires(&store)
                && self.rbac.may_create(&workload.account, Kind::Secret, &secret.namespace)
        });
        creator.map(|workload| workload.object)
    }

    fn secret_updaters(&self, secret: &Object<'a>) -> impl Iterator<Item = &Workload<'a>> {
        self.updaters(secret).filter(|workload| {
            let reach = self.rbac.may_update(&workload.account, Kind::Secret, Some(secret.namespace));
            reach.iter().any(|reach| !matches!(reach, Grant::Named(name) if *name != secret.name))
        })
    }

    fn find_updaters(&self) -> Updaters<'a> {
        let mut updaters = Updaters::new();
        for (id, workload) in self.workloads.with_ids() {
            for kind in ENDPOINT_KINDS.into_iter().chain([Kind::Secret]) {
                for reach in self.rbac.may_update(&workload.account, kind, None) {
                    let name = if let Grant::Named(name) = reach { Some(name) } else { None };
                    updaters.entry((kind, name)).or_default().push(id);
                }
            }
        }
        updaters
    }

    fn find_makers(&self) -> Makers<'a> {
        let mut makers = Makers::new();
        for object in self.objects.iter() {
            let mut add = |name: &str| makers.extend([(Ref::new(object.namespace, name), object)]);
            if object.kind == Kind::Service {
                service_ca_secret(&object).iter().for_each(|(secret, _)| add(&secret.name));
            } else if object.kind == Kind::Ingress || object.is_custom_resource() && !object.kind.holds_endpoints() {
                // Controllers such as SealedSecret's name the Secret after their own object.
                if object.kind_name.contains("Secret") {
                    add(object.name);
                }
                let fields =
                    object.spec().entries().filter(|(key, node)| *key != "template" || !node.get("spec").is_map());
                let values = fields.flat_map(|(_, node)| node.scalars());
                values.filter(|value| names_a_secret(*value)).filter_map(Node::str).for_each(add);
            }
        }
        // A Job that is given a Secret's name and does not mount it is there to make it.
        for job in self.workloads.iter().filter(|workload| !workload.is_long_running()) {
            let named = job.uses.iter().filter(|used| used.way == Access::Name && !job.requires(&used.store));
            makers.extend(named.map(|used| (used.store.name.clone(), job.object)));
        }
        makers
    }
}

/// Whether an annotation asks a controller from another install to copy or generate a Secret's data.
fn asks_to_be_filled(secret: &Object) -> bool {
    let keys = secret.node.at(&["metadata", "annotations"]).entries().filter_map(|(key, _)| key.rsplit('/').next());
    keys.flat_map(words).any(|word| Topic::FillSecret.has(&word))
}

fn names_a_secret(value: Node) -> bool {
    let field = if value.key() == Some("name") { value.parent() } else { value };
    let key = field.key().or(field.parent().key()).unwrap_or_default().to_lowercase();
    key.contains("secret") && !key.contains("store") || Topic::SecretTarget.has(&key)
}
