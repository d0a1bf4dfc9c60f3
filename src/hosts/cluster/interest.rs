//! Which running objects a render depends on. Helm reads most of them itself, so its user may.

use std::collections::{HashMap, HashSet};

use super::precautions;
use crate::context::{Context, Envelope};
use crate::finding::ObjectName;
use crate::handover::Mounts;
use crate::kube::{Kind, Object, Pods, Store, Volume};
use crate::plan::{Plan, Source, StorePlan};
use crate::survey::Survey;
use crate::{Options, Outcome, Stream, run};

#[derive(Default)]
pub struct Interest {
    /// What no safe deploy can do without.
    pub objects: Vec<ObjectName>,
    /// What is read too, if the user may.
    pub precautions: Vec<ObjectName>,
    pub has_certificates: bool,
    /// The roles that get new names, under their old ones.
    pub renamed_roles: Vec<ObjectName>,
    /// What certwire replaces, and so never applies.
    pub removed: Vec<ObjectName>,
    /// What certwire writes, and what made each before.
    pub stores: HashMap<Store, Option<Maker>>,
    /// The volumes that hold a Secret or ConfigMap which is read, by workload and name.
    volumes: HashSet<(ObjectName, String)>,
}

/// What makes a Secret on the chart's behalf, outside the release.
pub enum Maker {
    Certgen,
    /// A controller, for this object of the chart.
    For(ObjectName),
}

impl Interest {
    /// Plans with whatever sight the options have. Faults are left to the real run.
    pub fn of(input: &Stream, options: &Options) -> Self {
        Self::of_all(std::slice::from_ref(input), options)
    }

    pub(super) fn of_all(inputs: &[Stream], options: &Options) -> Self {
        let mut interest = None;
        let _: Outcome<()> = crate::with_plan(Envelope::Stream, inputs, options, |cx, plan, _| {
            interest = Some(Self::in_plan(cx, plan));
            Ok(())
        });
        // With more in sight the real run may get further, and would take an empty dump for an empty cluster.
        interest.or_else(|| Self::without_plan(inputs, options)).unwrap_or_default()
    }

    fn without_plan(inputs: &[Stream], options: &Options) -> Option<Self> {
        let survey = Survey::new(run::read(inputs).ok()?, options.config.namespace());
        Some(Self::in_plan(&options.context(Envelope::Stream, &survey, None, None).ok()?, &Plan::default()))
    }

    fn in_plan<'a>(cx: &Context<'_, 'a>, plan: &Plan<'a>) -> Self {
        let routes = plan.endpoints.wirings().map(|wiring| &cx.survey.routes[wiring.route]);
        let backends = routes.clone().flat_map(|route| &route.backends).map(|backend| backend.workload);
        let workloads = backends.chain(plan.pods.restarts().map(|restart| restart.workload));
        let workloads =
            workloads.map(|id| cx.survey.workloads[id].object).filter(|object| object.hooks().next().is_none());
        let roles = plan.objects.renames().map(|rename| rename.object);
        let roles = roles.filter(|object| matches!(object.kind, Kind::Role | Kind::ClusterRole));
        let roles = roles.filter(|role| cx.sight.deployer.is_none() || !role.is_helm_hook());
        let objects = (routes.filter_map(|route| Some(route.service?.0)).chain(workloads))
            .chain(plan.endpoints.bundles().map(|(endpoint, _)| endpoint.object))
            .chain(plan.objects.pem_fields().map(|(object, ..)| *object));

        let renamed = plan.objects.renames().filter(|rename| rename.object.kind.is_webhook_configuration());
        let renamed = renamed.map(|rename| ObjectName { name: rename.name.clone(), ..rename.object.full_name() });
        let stores = plan.stores.names().cloned().chain(plan.pods.rewires().map(|(old, _)| old).map(Store::secret));
        let objects = objects.map(|object| object.full_name()).chain(renamed).chain(stores.map(Store::into_name));
        let (objects, precautions) = (Vec::from_iter(objects), precautions::of(cx, plan));
        Self {
            volumes: volumes_with(cx.survey, &objects.iter().chain(&precautions).collect()),
            objects,
            precautions,
            has_certificates: cx.survey.objects.of(Kind::Certificate).next().is_some(),
            renamed_roles: roles.map(|role| role.full_name()).collect(),
            removed: plan.objects.removals().map(|(object, _)| object.full_name()).collect(),
            stores: plan.stores.iter().map(|(store, planned)| (store.clone(), Maker::of(planned))).collect(),
        }
    }

    /// The Secrets of the Certificates that certwire can fulfil.
    pub(super) fn fulfilled(&self) -> impl Iterator<Item = &Store> {
        let is_ordered = |maker: &Option<Maker>| matches!(maker, Some(Maker::For(origin)) if origin.kind.parse() == Ok(Kind::Certificate));
        self.stores.iter().filter(move |(_, maker)| is_ordered(maker)).map(|(store, _)| store)
    }

    /// What running templates and pods have in the volumes that matter. The chart may have renamed it since.
    pub(super) fn mounts_in(&self, live: &Survey) -> Vec<Mounts> {
        let pods = Pods::new(&live.objects);
        let all = live.workloads.iter().flat_map(|workload| Mounts::all(live, &pods, workload));
        all.filter(|mounts| self.volumes.contains(&(mounts.workload.clone(), mounts.volume.clone()))).collect()
    }

    /// Whether a running template names a store that is neither in the cluster nor in the render.
    pub(super) fn renames_an_absent_store(&self, live: &Survey) -> bool {
        let asked: HashSet<_> = self.objects.iter().chain(&self.precautions).collect();
        let is_unasked = |store: &Store| !asked.contains(&store.clone().into_name());
        self.mounts_in(live).iter().any(|mounts| mounts.running(live).is_none() && mounts.stores().any(is_unasked))
    }

    /// What a first dump leads on to. Without a release, any running role may be the install's.
    pub(super) fn follow_up(&self, live: &Survey, release: Option<&Release>) -> FollowUp {
        let mounted = live.routes.iter().flat_map(|route| &route.backends).flat_map(|backend| live.mounted(backend));
        let served = mounted.filter(|mounted| mounted.looks_like_tls()).map(|mounted| Store::secret(&mounted.secret));
        let volumes = live.workloads.iter().flat_map(|workload| &workload.volumes).filter(|volume| volume.is_own());
        let added = volumes.flat_map(|volume| &volume.sources).map(|source| source.store.clone());
        let asked: HashSet<_> = self.objects.iter().chain(&self.precautions).collect();
        let mounts = self.mounts_in(live);
        let former = mounts.iter().flat_map(Mounts::stores).cloned().map(Store::into_name);
        let renamed: HashSet<_> = self.renamed_roles.iter().collect();
        let installed = live.objects.iter().filter(|object| release.is_none_or(|release| release.owns(object)));
        let original = |object: Object| {
            Some(ObjectName { name: object.annotation(Object::ORIGINAL_NAME).str()?.into(), ..object.full_name() })
        };
        let in_use = live.objects.iter().map(|object| object.full_name()).chain(installed.clone().filter_map(original));
        let in_use: HashSet<_> = in_use.collect();
        FollowUp {
            has_new_role: renamed.iter().any(|role| !in_use.contains(role)),
            secrets: served.chain(added).map(Store::into_name).filter(|secret| !asked.contains(secret)).collect(),
            former: former.filter(|store| !asked.contains(store)).collect(),
            vanishing_role: installed.map(|object| object.full_name()).find(|name| renamed.contains(name)),
        }
    }
}

fn volumes_with(survey: &Survey, stores: &HashSet<&ObjectName>) -> HashSet<(ObjectName, String)> {
    let volumes = survey.workloads.iter().flat_map(|it| it.volumes.iter().map(|volume| (it.object, volume)));
    let is_read = |volume: &Volume| volume.sources.iter().any(|it| stores.contains(&it.store.clone().into_name()));
    volumes.filter(|(_, volume)| is_read(volume)).map(|(it, volume)| (it.full_name(), volume.name.into())).collect()
}

pub struct FollowUp {
    /// What running pods may serve, and the render no longer names.
    pub secrets: Vec<ObjectName>,
    /// What running templates mount where the render has a store of another name.
    pub former: Vec<ObjectName>,
    /// A role that this deploy takes away from whoever binds it.
    pub vanishing_role: Option<ObjectName>,
    /// Whether a role is new to the cluster, so that a binding may be waiting for it under the chart's name.
    pub has_new_role: bool,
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
