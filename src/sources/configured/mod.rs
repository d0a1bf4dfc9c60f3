//! What the configuration asks for.

mod api_server;
mod authorities;
mod bundles;
mod clients;
mod pkcs12;
mod servers;
mod trust;

pub use authorities::authority;

use crate::context::Context;
use crate::finding::{Named, Reason, Result};
use crate::kube::{Store, Workload};
use crate::plan::Plan;
use crate::policy;
use crate::survey::PemField;

/// Runs before the sources that infer certificates, so that the configuration takes precedence.
pub fn add_servers<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>) -> Result<()> {
    authorities::add(cx, plan)?;
    servers::add(cx, plan)
}

/// Runs last, when every server is known.
pub fn add_trust<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>) -> Result<()> {
    require_instance(cx)?;
    clients::add(cx, plan)?;
    api_server::add(cx, plan)?;
    bundles::add(cx, plan)?;
    servers::refuse_stranded_copies(cx, plan);
    Ok(())
}

/// Two installs in one namespace would derive the same CAs from one seed, and each accept the other's clients.
fn require_instance(cx: &Context) -> Result<()> {
    let config = cx.config;
    let lists = [("clients", config.clients.len()), ("apiServerWebhooks", config.api_server_webhooks.len())];
    let has_a_seed_to_itself = cx.has_own_seed || config.one_off && cx.seeds.is_empty();
    let is_distinct = config.instance.is_some() || cx.install.scope.is_some() || has_a_seed_to_itself;
    let Some((list, _)) = lists.into_iter().find(|(_, length)| *length > 0 && !is_distinct) else { return Ok(()) };
    let message = format!("`{list}` needs `instance`, or another install in this namespace could get the same keys");
    let fix = "for a new install, set `instance` to a unique name, such as the release's.\n\
               For an install that already runs without `instance`, set `instance: \"\"`, which keeps its keys";
    config.fault(list, message).fix(fix).fail()
}

/// Fails if a store may not be written, or if a key pair written there would replace someone else's.
fn claim(cx: &Context, plan: &Plan, store: &Store, writes_a_pair: bool, path: &str) -> Result<()> {
    let (secret, fault) = (&store.name, |message: String| cx.config.fault(path, message));
    let skipped = cx.skips_store(store).then(|| Reason::Skipped(Named::of(store)));
    if let Some(why) = if store.is_secret() { policy::unwritable(cx, secret) } else { skipped } {
        return fault(why.to_string())
            .fix("name another Secret or ConfigMap in the configuration, or remove that obstacle")
            .fail();
    }
    let maker = cx
        .survey
        .maker(secret)
        .filter(|maker| store.is_secret() && !plan.objects.removes(maker) && !plan.stores.contains(store));
    if let Some(maker) = maker.filter(|maker| maker.kind_name.ends_with("Secret") || maker.kind_name == "Certificate") {
        return fault(format!("{maker} makes {store}, and would overwrite it"))
            .fix("choose another Secret, or remove that object")
            .fail();
    }
    let is_supplied_leaf = |(_, field): (_, &PemField)| {
        field.certificates.first().is_some_and(|leaf| !leaf.profile().is_ca && !cx.is_own(leaf))
    };
    if !writes_a_pair || !plan.stores.pairs_in(secret).is_empty() {
        Ok(())
    } else if policy::is_supplied(cx, plan, secret) {
        let fault = fault(format!("{store} holds a certificate that was supplied, not generated"));
        fault.fix(format!("to have certwire replace it, add `adopt: [{secret}]` to the configuration")).fail()
    } else if cx.survey.inventory.pem_fields_in(store).any(is_supplied_leaf) {
        let fault = fault(format!(
            "{store} holds a certificate that was supplied, not generated, and no readable private key for it"
        ));
        let fix = "to have certwire replace the certificate, remove it from the manifests; `adopt` needs the key";
        fault.fix(fix).fail()
    } else {
        Ok(())
    }
}

/// The container that a `mount` names, else the only candidate.
fn container(
    cx: &Context,
    workload: &Workload,
    name: Option<&String>,
    candidates: &[usize],
    path: &str,
) -> Result<usize> {
    let names = || workload.containers.iter().map(|container| container.name);
    let fault = |message: String| cx.config.fault(&format!("{path}.mount.container"), message);
    match (name, candidates) {
        _ if cx.skips(&workload.object) => {
            fault(format!("certwire cannot mount a Secret in {}, which is skipped", workload.object))
                .fix("remove the workload from `skip`, or remove its `certwire.dev/skip` annotation")
                .fail()
        }
        _ if workload.object.is_early_hook() => fault(format!(
            "the hook {} runs before a new Secret is created, and would wait for it for ever",
            workload.object
        ))
        .fix("make it a later hook, such as `post-install`")
        .fail(),
        (Some(name), _) => names().position(|own| own == name).ok_or_else(|| {
            Box::new(fault(format!("{} has no container `{name}`", workload.object)).suggest(name, names()))
        }),
        (None, &[only]) => Ok(only),
        (None, _) => {
            let fix = format!("set `mount.container` to one of: {}", names().collect::<Vec<_>>().join(", "));
            fault(format!("certwire cannot tell which container of {} should mount the Secret", workload.object))
                .fix(fix)
                .fail()
        }
    }
}
