//! What a run may depend on beyond a blind plan. With a second render and the dump in sight it can plan more: an old
//! certificate that turns out to be generated, or a Secret that is certwire's already although a rule would leave it.

use std::collections::BTreeSet;

use crate::config::Feature;
use crate::context::Context;
use crate::finding::ObjectName;
use crate::kube::{Kind, Ref, Store, Workload};
use crate::ownership::Deployer;
use crate::plan::{Plan, Rename};
use crate::survey::Survey;
use crate::{rbac, sources};

const HELM_RELEASE: &str = "sh.helm.release.";

pub fn of(cx: &Context, plan: &Plan) -> Vec<ObjectName> {
    [around_certificates(cx.survey, plan), under_each_name(cx, plan), sources::patched_outside(cx.survey)].concat()
}

fn around_certificates(survey: &Survey, plan: &Plan) -> Vec<ObjectName> {
    let keyed = survey.inventory.values.iter().filter(|value| value.keys().next().is_some());
    let ordered = survey.objects.of(Kind::Certificate).map(sources::secret_of);
    let secrets = ordered.chain(survey.workloads.iter().flat_map(certgen_secrets));
    let secrets = secrets.chain(survey.routes.iter().map(|route| sources::own_secret(&route.name)));
    let mut stores: BTreeSet<_> = secrets.map(|secret| Store::secret(&secret)).collect();
    stores.extend(keyed.filter_map(|value| Store::of(&value.object)).chain(plan.stores.names().cloned()));
    if stores.is_empty() {
        return Vec::new();
    }

    // Only a backend is given a Secret that nothing else asks for, so other pods' passwords stay unread.
    let backends = survey.routes.iter().flat_map(|route| &route.backends).map(|it| &survey.workloads[it.workload]);
    for used in backends.clone().flat_map(|backend| &backend.uses).filter(|used| used.store.is_secret()) {
        stores.extend([used.store.clone(), Store::secret(&sources::own_secret(&used.store.name))]);
    }
    let holders = survey.inventory.values.iter().map(|value| value.object);
    stores.extend(holders.clone().filter_map(|holder| Store::of(&holder)));
    stores.retain(|store| !store.name.name.starts_with(HELM_RELEASE));

    let workloads = stores.iter().flat_map(|store| survey.workloads.users(store)).chain(backends);
    let workloads = workloads.map(|workload| workload.object).filter(|object| object.hooks().next().is_none());
    let endpoints = survey.routes.iter().flat_map(|route| &route.endpoints).map(|endpoint| endpoint.object);
    let services = survey.routes.iter().filter_map(|route| Some(route.service?.0));
    let objects =
        holders.filter(|holder| Store::of(holder).is_none()).chain(workloads).chain(endpoints).chain(services);
    objects.map(|object| object.full_name()).chain(stores.iter().cloned().map(Store::into_name)).collect()
}

/// Whether or not certwire would replace the Job today.
fn certgen_secrets<'w>(job: &'w Workload) -> impl Iterator<Item = Ref> + 'w {
    let containers = job.containers.iter().filter(|_| job.object.kind == Kind::Job);
    containers.filter_map(|container| {
        let flag = |name| container.settings.iter().rfind(|it| it.is_flag && it.name == name).map(|it| &*it.value);
        Some(Ref::new(flag("namespace").unwrap_or(job.object.namespace), flag("secret-name")?))
    })
}

/// An object may be running under the chart's name or under a unique one.
fn under_each_name(cx: &Context, plan: &Plan) -> Vec<ObjectName> {
    let deployer = cx.sight.deployer.as_ref();
    let mut names = Vec::new();
    for object in cx.survey.objects.iter().filter(|object| !plan.objects.removes(object)) {
        let is_renamed_in_doubt = match object.kind {
            kind if kind.is_rbac() => cx.config.is_on(Feature::Rbac) && rbac::is_shared(&object),
            kind => kind.is_webhook_configuration() && cx.config.is_on(Feature::WebhookNames),
        };
        // Helm's stored revision tells of the rest. It has no hooks, and comes too late for what a webhook dials.
        let is_untold = match deployer {
            Some(Deployer::Helm { .. }) if object.is_helm_hook() => object.namespace != cx.namespace(),
            Some(Deployer::Helm { .. }) => object.kind.is_webhook_configuration(),
            Some(Deployer::Kubectl) => true,
            None => false,
        };
        let may_be_renamed =
            object.kind.is_rbac() || object.kind.is_webhook_configuration() || rbac::is_admission_policy(&object);
        let others = match (is_untold, is_renamed_in_doubt && !cx.skips(&object)) {
            (true, _) if may_be_renamed => rbac::other_names(cx, &object).unwrap_or_default(),
            (true, _) => Vec::new(),
            (false, true) => Vec::from_iter(rbac::unique_name(cx, &object)),
            (false, false) => continue,
        };
        names.push(object.full_name());
        names.extend(others.into_iter().map(|name| ObjectName { name, ..object.full_name() }));
    }
    for Rename { object, name } in plan.objects.renames() {
        names.extend([object.full_name(), ObjectName { name: name.clone(), ..object.full_name() }]);
    }
    names
}
