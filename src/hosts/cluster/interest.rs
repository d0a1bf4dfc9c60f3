//! Which running objects a render depends on. Helm reads most of them itself, so its user may.

use std::collections::HashMap;

use crate::context::{Context, Envelope};
use crate::finding::{ObjectName, Result};
use crate::kube::{self, Kind, Object, Ref, Store};
use crate::plan::{Plan, Source, StorePlan};
use crate::survey::Survey;
use crate::{Options, Outcome, Stream, sources};

#[derive(Default)]
pub struct Interest {
    pub objects: Vec<ObjectName>,
    /// The roles that get new names, under their old ones.
    pub renamed_roles: Vec<ObjectName>,
    /// What certwire writes, and what made each before.
    pub stores: HashMap<Store, Option<Maker>>,
}

/// What makes a Secret on the chart's behalf, outside the release.
pub enum Maker {
    Certgen,
    /// A controller, for this object of the chart.
    For(ObjectName),
}

impl Interest {
    /// Plans without the cluster. Faults are left to the run that has the dump.
    pub fn of(input: &Stream, options: &Options) -> Self {
        let mut interest = Self::default();
        let _: Outcome<()> = crate::with_plan(Envelope::Stream, std::slice::from_ref(input), options, |cx, plan, _| {
            interest = Self::in_plan(cx, plan);
            Ok(())
        });
        interest
    }

    fn in_plan<'a>(cx: &Context<'_, 'a>, plan: &Plan<'a>) -> Self {
        let routes = plan.endpoints.wirings().map(|wiring| &cx.survey.routes[wiring.route]);
        let backends = routes.clone().flat_map(|route| &route.backends).map(|backend| backend.workload);
        let workloads = backends.chain(plan.pods.restarts().map(|restart| restart.workload));
        let workloads =
            workloads.map(|id| cx.survey.workloads[id].object).filter(|object| object.hooks().next().is_none());
        let roles = plan.objects.renames().map(|rename| rename.object);
        let roles = roles.filter(|object| matches!(object.kind, Kind::Role | Kind::ClusterRole));
        let objects = (routes.filter_map(|route| Some(route.service?.0)).chain(workloads).chain(roles.clone()))
            .chain(plan.endpoints.bundles().map(|(endpoint, _)| endpoint.object))
            .chain(plan.objects.pem_fields().map(|(object, ..)| *object));

        let renamed = plan.objects.renames().filter(|rename| rename.object.kind.is_webhook_configuration());
        let renamed = renamed.map(|rename| ObjectName { name: rename.name.clone(), ..rename.object.full_name() });
        // A Certificate that would stay goes if its running Secret is certwire's already.
        let ordered = cx.survey.objects.of(Kind::Certificate).map(|one| Store::secret(&sources::secret_of(one)));
        let stores = plan
            .stores
            .names()
            .cloned()
            .chain(plan.pods.rewires().map(|(old, _)| old).map(Store::secret))
            .chain(ordered);
        Self {
            objects: objects.map(|object| object.full_name()).chain(renamed).chain(stores.map(name_of)).collect(),
            renamed_roles: roles.map(|role| role.full_name()).collect(),
            stores: plan.stores.iter().map(|(store, planned)| (store.clone(), Maker::of(planned))).collect(),
        }
    }

    /// What a first dump of `objects` leads on to.
    pub fn follow_up(&self, dump: &Stream, release: &Release) -> Result<FollowUp> {
        let live = Survey::new(kube::read(dump.roots())?, Some(&release.namespace));
        let mounted = live.routes.iter().flat_map(|route| &route.backends).flat_map(|backend| live.mounted(backend));
        let unread = mounted
            .filter(|mounted| mounted.looks_like_tls() && live.objects.find(Kind::Secret, &mounted.secret).is_none());
        let is_renamed = |object: &Object| object.kind.is_rbac() && self.renamed_roles.contains(&object.full_name());
        Ok(FollowUp {
            secrets: unread.map(|mounted| name_of(Store::secret(&mounted.secret))).collect(),
            vanishing_role: live
                .objects
                .iter()
                .find(|object| is_renamed(object) && release.owns(object))
                .map(|role| role.full_name()),
        })
    }
}

pub struct FollowUp {
    /// What running pods may serve, and the render no longer names.
    pub secrets: Vec<ObjectName>,
    /// A role that this deploy takes away from whoever binds it.
    pub vanishing_role: Option<ObjectName>,
}

pub struct Release {
    pub namespace: String,
    pub name: Option<String>,
}

impl Release {
    pub fn owns(&self, running: &Object) -> bool {
        self.name.as_deref().is_some_and(|name| running.helm_release() == Some((&self.namespace, name)))
    }
}

impl Maker {
    fn of(planned: &StorePlan) -> Option<Self> {
        planned.entries().find_map(|(_, entry)| match entry.source {
            Source::Certgen => Some(Self::Certgen),
            Source::CertManager | Source::Openshift => Some(Self::For(planned.origin?.full_name())),
            _ => None,
        })
    }
}

fn name_of(store: Store) -> ObjectName {
    let Ref { namespace, name } = store.name;
    ObjectName { api_version: "v1".into(), kind: store.kind.kind().to_string(), namespace, name }
}
