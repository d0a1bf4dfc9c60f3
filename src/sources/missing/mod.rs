//! Charts that say "bring your own certificate": the serving container requires a TLS Secret that nothing makes.

mod guards;

use std::collections::BTreeMap;

use self::guards::MissingSecret;
use super::{own_secret, shared_profile};
use crate::config::Feature;
use crate::context::Context;
use crate::finding::{Code, Reason, Result};
use crate::kube::{Kind, Ref, Route, Store};
use crate::pki::KeyEncoding;
use crate::plan::{Issuance, Issuer, Layout, Plan, Source};
use crate::policy;
use crate::survey::{FileRole, Mounted, Purpose};

pub fn add<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>) -> Result<()> {
    let mut wanted: BTreeMap<Ref, Vec<&Route>> = BTreeMap::new();
    for route in &cx.survey.routes {
        let served = route.backends.iter().filter_map(|backend| policy::served(cx, plan, route, backend));
        for secret in served.filter(|served| served.certificate.is_none()).map(|served| served.secret) {
            wanted.entry(secret).or_default().push(route);
        }
    }
    for (secret, routes) in wanted {
        let readers = readers(cx, &secret);
        // A Secret that `bare` mounted in an earlier pass is for `bare` to make again.
        let is_bares = cx.survey.workloads.users(&Store::secret(&secret)).any(|user| user.has_own_volume(&secret));
        if is_bares || routes.iter().any(|route| policy::is_served(cx, plan, route)) {
            continue;
        }
        let spelled = cx.survey.files_named_in_scripts(&secret);
        let layout = layout(cx, &secret, &readers, &spelled);
        let place = routes.first().map(|route| route.place()).unwrap_or_default();
        if let Some(reason) =
            (MissingSecret { cx, plan, secret: &secret, routes: &routes, layout: &layout }).reason_to_leave()
        {
            plan.leave(place, format!("certwire does not create or fill Secret {secret}"), &reason);
            continue;
        }
        let is_guess = |reader: &Mounted| {
            reader.reads.is_empty() && (reader.purpose < Purpose::Serving || reader.guesses_file_names)
        };
        if spelled.is_empty() && readers.iter().all(is_guess) {
            plan.leave(
                place,
                format!("certwire uses the names `tls.crt` and `tls.key` in Secret {secret}"),
                &Reason::FilesUnnamed,
            );
        }
        make(cx, plan, &secret, &routes, &layout)?;
    }
    Ok(())
}

fn readers<'a>(cx: &Context<'_, 'a>, secret: &Ref) -> Vec<Mounted<'a>> {
    let users = cx.survey.workloads.users(&Store::secret(secret));
    let mounted = users.flat_map(|user| user.containers.iter().flat_map(|container| Mounted::all(user, container)));
    mounted.filter(|mounted| mounted.secret == *secret).collect()
}

/// The entries that pods read or spell, and in a placeholder also those that it has.
fn layout(cx: &Context, secret: &Ref, readers: &[Mounted], spelled: &[String]) -> Layout {
    let entries = cx.survey.inventory.entries(&Store::secret(secret)).map(|(name, _)| name);
    let files = entries.filter(|name| !name.contains(['-', '_']) || name.contains('.'));
    let with_roles =
        files.chain(spelled.iter().map(String::as_str)).filter_map(|name| Some((FileRole::of(name)?, name)));
    let read = Layout::read_by(readers);
    with_roles
        .fold(read, |layout, (role, name)| if layout.0.contains_key(name) { layout } else { layout.with(role, name) })
}

fn make<'a>(
    cx: &Context<'_, 'a>,
    plan: &mut Plan<'a>,
    secret: &Ref,
    routes: &[&Route<'a>],
    layout: &Layout,
) -> Result<()> {
    let Some(route) = routes.first() else { return Ok(()) };
    let mut target = secret.clone();
    // A Secret of that name may exist in the cluster, and Argo CD would overwrite it.
    if cx.survey.objects.find(Kind::Secret, secret).is_none() {
        target = own_secret(secret);
        plan.pods.rewire(secret.clone(), target.clone());
        if target != *secret && may_hide_hooks(cx, &target, layout) {
            let message = format!(
                "Secret {secret} is not in the manifests, but a hook Job may create it, and Helm 3 hides hooks from \
                 post-renderers"
            );
            let fix = "if a hook creates the Secret, or you do, pass `--disable missing`; to have certwire create \
                       it, pass `--enable missing`.\n\
                       Helm 4 and `certwire helm template` show hooks, so that certwire can replace certgen Jobs";
            plan.findings.push(Code::HooksHidden.says(message).at(route.place()).fix(fix));
        }
    }
    let profile = shared_profile(cx, secret, &route.name.host());
    let identity = layout.identity(&target);
    plan.certificates.add_with_own_ca(
        identity,
        &target.name,
        Issuance::new(profile, Issuer::Itself, Source::Missing, route.place()),
    )?;
    plan.write_pair(&target, identity, layout, KeyEncoding::Pkcs8)
}

fn may_hide_hooks(cx: &Context, target: &Ref, layout: &Layout) -> bool {
    let reads_certgens = ["cert", "key"].iter().all(|entry| layout.0.contains_key(*entry));
    let is_chosen = cx.config.names(Feature::Missing) || cx.runs_own(target);
    !is_chosen && (reads_certgens && !cx.sees_hooks() || cx.may_lack_hooks())
}
