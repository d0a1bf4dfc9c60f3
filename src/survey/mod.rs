//! Which certificates and keys lie where, who serves and reads them, and who will fill them.
//! Sources and checks share it; it knows nothing of the plan.

mod files;
mod helm_shape;
mod injection;
mod inventory;
mod mounted;
mod old_pods;
mod origin;
mod owners;
mod parts;
mod restart_hash;
mod second_render;
mod served;
mod spelled;

use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

pub use files::{FileRole, ServingPaths, is_named_for_tls, is_only_for_tls, is_service_url, url_host};
pub use helm_shape::has_helm_shape;
pub use injection::{INJECT_FROM_CERTIFICATE, INJECT_FROM_SECRET, Injection, service_ca_secret};
pub use inventory::{Inventory, Location, Pair, PemField};
pub use mounted::{Mounted, Purpose, reason_not_to_mount};
pub use old_pods::Outlived;
pub use origin::Origin;
pub use parts::{Item, Part, Pem, bytes_of, certificates_in, items_in, scan, text_of};
pub use restart_hash::{Hash, Items, own_entries, restart_hash};
pub use second_render::SecondRender;
pub use served::{Served, ServingCandidate};

use crate::kube::{Endpoint, Kind, Object, Objects, Rbac, Ref, Route, Service, Store, WorkloadId, Workloads};
use crate::parallel;

/// Everything that the manifests show, indexed once for all later stages.
pub struct Survey<'a> {
    pub objects: Objects<'a>,
    pub workloads: Workloads<'a>,
    pub rbac: Rbac<'a>,
    pub routes: Vec<Route<'a>>,
    pub inventory: Inventory<'a>,
    services: OnceLock<HashMap<WorkloadId, Vec<Service<'a>>>>,
    makers: OnceLock<owners::Makers<'a>>,
    updaters: OnceLock<owners::Updaters<'a>>,
}

impl<'a> Survey<'a> {
    /// Without `namespace`, the install's is worked out from the objects.
    pub fn new(objects: Vec<Object<'a>>, namespace: Option<&'a str>) -> Self {
        let objects = Objects::new(objects, namespace);
        let (workloads, (rbac, inventory)) = parallel::join(
            objects.are_many(),
            || Workloads::new(&objects),
            || (Rbac::new(&objects), Inventory::new(&objects)),
        );
        Self {
            rbac,
            routes: Route::all(&objects, &workloads),
            inventory,
            services: OnceLock::new(),
            makers: OnceLock::new(),
            updaters: OnceLock::new(),
            objects,
            workloads,
        }
    }

    /// The ports of a Service that endpoints dial.
    pub fn routes_to(&self, service: &Ref) -> &[Route<'a>] {
        let start = self.routes.partition_point(|route| route.name < *service);
        let end = self.routes.partition_point(|route| route.name <= *service);
        &self.routes[start..end]
    }

    /// Finds this stream's version of an endpoint from another stream, by object and webhook name.
    pub fn matching_endpoint(&self, endpoint: &Endpoint) -> Option<Endpoint<'a>> {
        let object = self.objects.find(endpoint.object.kind, &endpoint.object.reference())?;
        Endpoint::all_of(object).find(|twin| twin.entry_name() == endpoint.entry_name())
    }

    /// The accounts that operators are told to run pods under.
    pub fn accounts_named_by_custom_resources(&self) -> HashSet<Ref> {
        let names_an_account = |key: &str| key.to_lowercase().contains("serviceaccount");
        let resources = self.objects.iter().filter(Object::is_custom_resource);
        let accounts = resources.flat_map(|resource| {
            let fields = resource
                .spec()
                .scalars()
                .filter(|node| [node.key(), node.parent().key()].into_iter().flatten().any(names_an_account));
            fields.filter_map(move |node| {
                Some(self.objects.resolve_in(&resource, Kind::ServiceAccount, resource.namespace, node.str()?))
            })
        });
        accounts.collect()
    }

    /// The Services that select the pods which use a Secret.
    pub fn services_using(&self, secret: &Ref) -> impl Iterator<Item = Service<'a>> + use<'a, '_> {
        let services = self.services.get_or_init(|| {
            let mut services: HashMap<_, Vec<_>> = HashMap::new();
            for service in self.objects.of(Kind::Service).map(Service) {
                for backend in service.backends(None, &self.workloads) {
                    services.entry(backend.workload).or_default().push(service);
                }
            }
            services
        });
        self.workloads.user_ids(&Store::secret(secret)).iter().filter_map(|user| services.get(user)).flatten().copied()
    }

    /// The port of a Service that endpoints dial, else the whole Service.
    pub fn route_to(&self, service: &Ref) -> Route<'a> {
        let whole = || Route::new(service.clone(), None, &self.objects, &self.workloads);
        self.routes_to(service).first().cloned().unwrap_or_else(whole)
    }
}
