//! Replaces kube-webhook-certgen Jobs, which are known by their arguments.

mod guards;
mod order;
mod strangers;

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashSet};

use self::guards::Jobs;
use self::order::Creations;
pub use self::strangers::patched_outside;
use crate::context::Context;
use crate::finding::Result;
use crate::kube::{Container, Endpoint, Kind, Object, Ref, Store, Workload, selects};
use crate::pki::{AltName, KeyEncoding, Profile};
use crate::plan::{Content, Issuance, Issuer, Layout, Plan, Source};
use crate::survey::{FileRole, Survey};

/// One run of `create` or `patch`.
#[derive(Clone, Copy)]
struct Call<'s, 'a> {
    job: &'s Workload<'a>,
    container: &'s Container<'a>,
}

pub fn add<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>) -> Result<()> {
    let mut by_secret: BTreeMap<Ref, Vec<Call>> = BTreeMap::new();
    for call in calls(cx.survey) {
        call.secret().into_iter().for_each(|secret| by_secret.entry(secret).or_default().push(call));
    }
    let judged =
        by_secret.iter().map(|(secret, calls)| (secret, calls, Jobs { cx, plan, secret, calls }.reason_to_leave()));
    let judged: Vec<_> = judged.collect();
    let understood = judged.iter().filter(|(.., reason)| reason.is_none());
    let understood: Vec<_> = understood.flat_map(|(_, calls, _)| calls.iter().map(|call| call.job)).collect();
    let (mut jobs, creations) = (Vec::new(), OnceCell::new());
    for (secret, calls, reason) in judged {
        let patches: Vec<_> = calls.iter().flat_map(|call| call.patches(cx)).collect();
        let reason = reason.or_else(|| {
            let creations = creations.get_or_init(|| Creations::without(cx, plan, &understood));
            let need = patches.iter().find_map(|patch| creations.need(cx, secret, patch));
            need.filter(|_| !is_taken_over(cx, secret, &patches))
        });
        if let Some(reason) = reason {
            let place = calls.first().map(|call| call.job.object.place()).unwrap_or_default();
            plan.leave(place, format!("certwire does not replace the certgen Jobs for Secret {secret}"), &reason);
            plan.findings.extend(strangers::refuse_to_patch(cx, secret, calls));
        } else if let Some(create) = calls.iter().find(|call| call.is("create")) {
            replace(plan, secret, *create, patches)?;
            jobs.extend(calls.iter().map(|call| call.job));
        }
    }
    with_helpers(cx, &jobs).into_iter().for_each(|object| plan.objects.remove(object, Source::Certgen));
    Ok(())
}

/// Every container of a Job, whether it is certgen or not.
fn calls<'s, 'a>(survey: &'s Survey<'a>) -> impl Iterator<Item = Call<'s, 'a>> {
    let jobs = survey.workloads.iter().filter(|workload| workload.object.kind == Kind::Job);
    jobs.flat_map(|job| job.containers.iter().map(move |container| Call { job, container }))
}

/// Whether certwire has made this Secret before, or has begun to move the running install to it.
fn is_taken_over<'a>(cx: &Context<'_, 'a>, secret: &Ref, patches: &[Patch<'_, 'a>]) -> bool {
    [cx.survey].into_iter().chain(cx.live).any(|survey| {
        let twins = patches.iter().filter_map(|patch| survey.matching_endpoint(&patch.endpoint));
        let served = survey.inventory.pairs(secret).into_iter().map(|pair| pair.leaf);
        served.chain(twins.flat_map(|twin| survey.inventory.bundle(&twin))).any(|certificate| cx.is_own(certificate))
    })
}

impl<'s, 'a> Call<'s, 'a> {
    fn flag(&self, name: &str) -> Option<&'s str> {
        let flag = self.container.settings.iter().rfind(|setting| setting.is_flag && setting.name == name);
        flag.map(|flag| flag.value.as_str())
    }

    fn list(&self, name: &'static str) -> impl Iterator<Item = &'s str> + use<'s, 'a> {
        let flags = self.container.settings.iter().filter(move |setting| setting.is_flag && setting.name == name);
        flags.flat_map(|flag| flag.value.split(',')).filter(|item| !item.is_empty())
    }

    fn is(&self, verb: &str) -> bool {
        // At most the program's own name stands before the verb.
        self.container.operands.len() <= 2 && self.container.operands.last().is_some_and(|last| last == verb)
    }

    /// The Secret that it is about, if it is certgen at all.
    fn secret(&self) -> Option<Ref> {
        let has_target = ["webhook-name", "apiservice-name", "crds"].iter().any(|flag| self.flag(flag).is_some());
        let is_certgen = self.is("create") && self.flag("host").is_some() || self.is("patch") && has_target;
        let namespace = self.flag("namespace").unwrap_or(self.job.object.namespace);
        Some(Ref::new(namespace, self.flag("secret-name").filter(|_| is_certgen)?))
    }

    /// The objects that a `patch` names.
    fn targets(&self) -> impl Iterator<Item = (Kind, &'s str)> {
        let webhooks = [
            ("patch-validating", Kind::ValidatingWebhookConfiguration),
            ("patch-mutating", Kind::MutatingWebhookConfiguration),
        ];
        let is_on = |flag| !matches!(self.flag(flag).map(str::to_lowercase).as_deref(), Some("false" | "f" | "0"));
        let webhooks =
            webhooks.into_iter().filter(move |(flag, _)| is_on(flag)).map(|(_, kind)| ("webhook-name", kind));
        let flags = webhooks.chain([("apiservice-name", Kind::ApiService), ("crds", Kind::CustomResourceDefinition)]);
        flags.filter(|_| self.is("patch")).flat_map(|(flag, kind)| self.list(flag).map(move |name| (kind, name)))
    }

    /// One of its targets, if certwire can edit that.
    fn find_target(&self, cx: &Context<'_, 'a>, kind: Kind, name: &str) -> Option<Object<'a>> {
        let objects = &cx.survey.objects;
        objects.find(kind, &objects.resolve_in(&self.job.object, kind, "", name)).filter(|target| !cx.skips(target))
    }

    fn patches(&self, cx: &Context<'_, 'a>) -> Vec<Patch<'s, 'a>> {
        let sets_fail = self.flag("patch-failure-policy").is_some_and(|policy| policy.eq_ignore_ascii_case("fail"));
        let patch = |endpoint: Endpoint<'a>| Patch {
            call: *self,
            endpoint,
            fails_closed: sets_fail && endpoint.object.kind.is_webhook_configuration(),
        };
        let targets = self.targets().filter_map(|(kind, name)| self.find_target(cx, kind, name));
        targets.flat_map(Endpoint::all_of).map(patch).collect()
    }
}

/// What a `patch` does to one endpoint.
struct Patch<'s, 'a> {
    call: Call<'s, 'a>,
    endpoint: Endpoint<'a>,
    /// Whether it sets `failurePolicy: Fail`. The real tool takes `Ignore` to mean that the policy stays as it is.
    fails_closed: bool,
}

fn replace<'a>(plan: &mut Plan<'a>, secret: &Ref, create: Call<'_, 'a>, patches: Vec<Patch<'_, 'a>>) -> Result<()> {
    let entries = [
        (FileRole::Certificate, "cert-name", "cert"),
        (FileRole::Key, "key-name", "key"),
        (FileRole::Authority, "ca-name", "ca"),
    ];
    let layout = entries
        .iter()
        .fold(Layout::default(), |layout, (role, flag, usual)| layout.with(*role, create.flag(flag).unwrap_or(usual)));
    let identity = layout.identity(secret);
    let mut profile = Profile::server(create.list("host").next().unwrap_or(&secret.name));
    profile
        .names
        .extend(create.list("host").map(|host| host.parse().map_or_else(|_| AltName::Dns(host.into()), AltName::Ip)));
    let issuance = Issuance::new(profile, Issuer::Itself, Source::Certgen, create.job.object.place());
    plan.certificates.add_with_own_ca(identity, &secret.name, issuance)?;
    plan.write_pair(secret, identity, &layout, KeyEncoding::Pkcs1)?;

    let planned = plan.stores.edit(&Store::secret(secret));
    planned.origin = Some(create.job.object);
    planned.secret_type = Some(create.flag("secret-type").unwrap_or("Opaque").into());
    // An upgrade without certwire would otherwise delete the Secret after the Job has seen it and done nothing.
    planned.annotations.insert(Object::RESOURCE_POLICY.into(), "keep".into());
    for Patch { endpoint, fails_closed, .. } in patches {
        plan.endpoints.set_bundle(endpoint, Content::of([plan.certificates.anchor(identity)]));
        if fails_closed {
            plan.endpoints.fail_closed(endpoint);
        }
    }
    Ok(())
}

/// The Jobs, with the accounts, RBAC and network policies that only they use.
fn with_helpers<'a>(cx: &Context<'_, 'a>, jobs: &[&Workload<'a>]) -> HashSet<Object<'a>> {
    let (objects, bindings) = (&cx.survey.objects, &cx.survey.rbac.bindings);
    let mut gone: HashSet<Object> = jobs.iter().map(|job| job.object).collect();
    if gone.is_empty() {
        return gone;
    }
    let staying: Vec<_> = cx.survey.workloads.iter().filter(|workload| !gone.contains(&workload.object)).collect();
    let mut in_use = cx.survey.accounts_named_by_custom_resources();
    in_use.extend(staying.iter().map(|workload| workload.account.clone()));
    let idle: HashSet<_> = jobs.iter().map(|job| &job.account).filter(|account| !in_use.contains(account)).collect();
    // An account that the stream does not define, such as `default`, may serve pods elsewhere.
    let accounts = idle.iter().filter_map(|account| objects.find(Kind::ServiceAccount, account));
    let accounts: HashSet<_> =
        accounts.filter(|account| !cx.skips(account)).map(|account| account.reference()).collect();
    gone.extend(accounts.iter().flat_map(|account| objects.definitions(Kind::ServiceAccount, account)));

    let (idle, busy): (Vec<_>, Vec<_>) = bindings.iter().partition(|binding| {
        let is_theirs =
            !binding.accounts.is_empty() && binding.accounts.iter().all(|account| accounts.contains(account));
        is_theirs && !binding.has_other_subjects && !cx.skips(&binding.object)
    });
    let busy: HashSet<_> = busy.iter().map(|binding| (binding.role_kind, &binding.role)).collect();
    let roles = idle.iter().filter(|binding| !busy.contains(&(binding.role_kind, &binding.role)));
    gone.extend(roles.flat_map(|binding| objects.definitions(binding.role_kind, &binding.role)));
    gone.extend(idle.iter().map(|binding| binding.object));

    gone.extend(objects.of(Kind::NetworkPolicy).filter(|policy| {
        let selector = policy.spec().get("podSelector");
        let covers = |workload: &&Workload| {
            workload.object.namespace == policy.namespace && selects(selector, workload.labels())
        };
        selector.get("matchLabels").entries().next().is_some() && jobs.iter().any(covers) && !staying.iter().any(covers)
    }));
    gone.retain(|object| !cx.skips(object));
    gone
}
