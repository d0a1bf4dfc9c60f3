//! What a run may depend on beyond a blind plan. With a second render and the dump in sight it can plan more: an old
//! certificate that turns out to be generated, or a Secret that is certwire's already although a rule would leave it.

use std::collections::BTreeSet;

use crate::config::Feature;
use crate::context::Context;
use crate::finding::ObjectName;
use crate::kube::{Kind, Object, Ref, Store, Workload};
use crate::plan::Plan;
use crate::survey::Survey;
use crate::{rbac, sources};

const HELM_RELEASE: &str = "sh.helm.release.";

pub fn of(cx: &Context, plan: &Plan) -> Vec<ObjectName> {
    [around_certificates(cx.survey, plan), under_both_names(cx, plan)].concat()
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

/// An object may be running under the chart's name or under its unique one.
fn under_both_names(cx: &Context, plan: &Plan) -> Vec<ObjectName> {
    let may_be_renamed = |object: &Object| match object.kind {
        kind if kind.is_rbac() => cx.config.is_on(Feature::Rbac) && rbac::is_shared(object),
        kind => kind.is_webhook_configuration() && cx.config.is_on(Feature::WebhookNames),
    };
    let candidates = cx.survey.objects.iter().filter(may_be_renamed);
    let candidates = candidates.filter(|object| !plan.objects.removes(object) && !cx.skips(object));
    let unique = candidates.filter_map(|object| Some((object, rbac::unique_name(cx, &object).ok()?)));
    let planned = plan.objects.renames().map(|rename| (rename.object, rename.name.clone()));
    let both = |(object, name): (Object, _)| [object.full_name(), ObjectName { name, ..object.full_name() }];
    unique.chain(planned).flat_map(both).collect()
}
