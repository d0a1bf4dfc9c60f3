//! Charts that say "bring your own certificate": the serving container requires a TLS Secret that nothing makes.

use std::collections::BTreeMap;

use super::{own_secret, shared_profile};
use crate::config::Feature;
use crate::finding::{Code, Result};
use crate::kube::{Kind, Ref, Route, Store, Way, Workload};
use crate::pki::KeyEncoding;
use crate::plan::{Context, Issuance, Issuer, Layout, Plan, Source};
use crate::survey::{FileRole, Mounted, Purpose};

/// Text that another tool replaces with the real value, or that is a real value in a form that certwire cannot read.
const NO_PLACEHOLDERS: [&str; 8] = ["$", "{{", "<path:", "ENC[", "://", "vault:", "ENCRYPTED", "MII"];

/// Makes Argo CD's vault plugin replace any `<word>`.
const FILLED_FROM_A_VAULT: &str = "avp.kubernetes.io/path";

pub fn add<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>) -> Result<()> {
    let mut wanted: BTreeMap<Ref, Vec<&Route>> = BTreeMap::new();
    for route in &cx.survey.routes {
        let served = route.backends.iter().filter_map(|backend| plan.served(cx, route, backend));
        for secret in served.filter(|served| served.certificate.is_none()).map(|served| served.secret) {
            wanted.entry(secret).or_default().push(route);
        }
    }
    for (secret, routes) in wanted {
        let readers = readers(cx, &secret);
        // A Secret that `bare` mounted in an earlier pass is for `bare` to make again.
        let is_bares = cx.survey.workloads.users(&Store::secret(&secret)).any(|user| user.has_own_volume(&secret));
        if is_bares || routes.iter().any(|route| plan.serves(cx, route)) {
            continue;
        }
        let spelled = cx.survey.spelled_files(&secret);
        let layout = layout(cx, &secret, &readers, &spelled);
        let place = routes.first().map(|route| route.place()).unwrap_or_default();
        if let Some(why) = doubt(cx, plan, &secret, &routes, &layout) {
            let fix = "if nothing else makes it, list the Service under `servers`";
            plan.leave(place, format!("Secret {secret} is left to someone else: {why}"), fix);
            continue;
        }
        let is_guess = |reader: &Mounted| {
            reader.reads.is_empty() && (reader.purpose < Purpose::Serving || reader.guesses_file_names)
        };
        if spelled.is_empty() && readers.iter().all(is_guess) {
            let why = format!("nothing names the files of Secret {secret}, so they are `tls.crt` and `tls.key`");
            plan.leave(place, why, "if the program reads others, list them as `keys` under `servers`");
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
    let entries = cx.survey.material.entries(&Store::secret(secret)).map(|(name, _)| name);
    let files = entries.filter(|name| !name.contains(['-', '_']) || name.contains('.'));
    let with_roles =
        files.chain(spelled.iter().map(String::as_str)).filter_map(|name| Some((FileRole::of(name)?, name)));
    let read = Layout::read_by(readers);
    with_roles
        .fold(read, |layout, (role, name)| if layout.0.contains_key(name) { layout } else { layout.with(role, name) })
}

/// Why this Secret may not be certwire's to make.
fn doubt<'a>(
    cx: &Context<'_, 'a>,
    plan: &Plan<'a>,
    secret: &Ref,
    routes: &[&Route<'a>],
    layout: &Layout,
) -> Option<String> {
    let (survey, store) = (cx.survey, Store::secret(secret));
    let users = || survey.workloads.users(&store);
    let endpoints: Vec<_> = routes.iter().flat_map(|route| route.endpoints.iter().copied()).collect();
    let keeper = routes.iter().find_map(|route| plan.keeper(cx, route));
    if let Some(keeper) = keeper.or_else(|| survey.secret_keeper(secret, &endpoints, |object| !plan.removes(object))) {
        return Some(keeper.to_string());
    }
    let skipped = routes.iter().find_map(|route| cx.skipped_on(route));
    if let Some(skipped) = skipped.or(users().map(|user| user.object).find(|user| cx.skips(user))) {
        return Some(format!("{skipped} is skipped"));
    } else if let Some(why) =
        cx.obstacle(secret).or_else(|| routes.iter().find_map(|route| unclear_use(cx, plan, secret, route)))
    {
        return Some(why);
    }
    if let Some(object) = survey.objects.find(Kind::Secret, secret) {
        let mut values = layout
            .0
            .iter()
            .filter(|(_, roles)| !roles.is_empty())
            .filter_map(|(name, _)| survey.material.entry(&store, name));
        let is_real = values.any(|entry| survey.material.at(entry.node).is_some() || !is_placeholder(&entry.bytes));
        let is_blank = survey.material.is_blank(&store);
        if is_blank && may_hide_hooks(cx, layout) {
            return Some("a hook that Helm 3 hides may fill it; if none does, pass `--enable missing`".into());
        }
        let has_none = !is_blank && layout.0.keys().all(|name| survey.material.entry(&store, name).is_none());
        return (is_real || has_none || object.annotation(FILLED_FROM_A_VAULT).exists())
            .then(|| "it holds something that is no placeholder for a certificate".into());
    }
    if let Some(hook) = users().find(|user| user.object.is_hook(&["pre-upgrade"]) && user.requires(&store)) {
        return Some(format!("in an upgrade, the hook {} would wait for ever for a new Secret", hook.object));
    }
    // A new name reaches only volumes. A pod that both mounts the Secret and is told its name serves the mounted one.
    let is_out_of_reach = |user: &&Workload| {
        user.uses(&store).any(|used| used.way == Way::Environment) || !user.uses(&store).any(|used| used.is_mount())
    };
    if let Some(user) = users().find(is_out_of_reach) {
        return Some(format!("{} uses it by name or through its environment", user.object));
    } else if survey.objects.find(Kind::Secret, &own_secret(secret)).is_some()
        || cx.skips_store(&Store::secret(&own_secret(secret)))
    {
        return Some(format!("the name {} is taken", own_secret(secret)));
    }
    let unknown = layout.0.iter().find(|(_, roles)| roles.is_empty());
    unknown.map(|(entry, _)| format!("a pod also reads `{entry}` from it, which certwire cannot make"))
}

/// Why it is not sure that the route's backends serve this Secret.
fn unclear_use<'a>(cx: &Context<'_, 'a>, plan: &Plan<'a>, secret: &Ref, route: &Route<'a>) -> Option<String> {
    route.backends.iter().find_map(|backend| {
        let mounted = cx.survey.mounted(backend);
        let own = Mounted::likeliest(&mounted, secret)?;
        let is_rival =
            |other: &&Mounted| other.secret != *secret && other.purpose >= own.purpose && other.looks_like_tls();
        let is_its_ca = |other: &&Mounted| {
            let is_absent = cx.survey.objects.find(Kind::Secret, &other.secret).is_none();
            other.secret != *secret && other.is_required && other.holds_the_webhooks_ca() && is_absent
        };
        if !own.is_required {
            Some("the pod does not wait for it".into())
        } else if let Some(rival) = mounted.iter().find(is_rival) {
            Some(format!("the pod may serve Secret {} instead", rival.secret))
        } else if let Some(ca) = mounted.iter().find(is_its_ca) {
            Some(format!("the pod also waits for its CA, in Secret {}", ca.secret))
        } else {
            plan.updater(cx, route).filter(|_| own.purpose <= Purpose::Unknown).map(|keeper| keeper.to_string())
        }
    })
}

fn is_placeholder(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_ok_and(|text| {
        !NO_PLACEHOLDERS.iter().any(|sign| text.lines().any(|line| !line.starts_with('#') && line.contains(sign)))
    })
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
        plan.rewires.insert(secret.clone(), target.clone());
        if target != *secret && may_hide_hooks(cx, layout) {
            let message = format!("a hook Job that Helm 3 hides from post-renderers may make Secret {secret}");
            let fix = "if a hook makes it, or you supply it, pass `--disable missing`; to have certwire make it, `--enable missing`.\n\
                       Helm 4, and a pipe from `helm template`, show hooks, so that certwire can replace certgen Jobs";
            plan.findings.push(Code::HooksHidden.says(message).at(route.place()).fix(fix));
        }
    }
    let profile = shared_profile(cx, secret, &route.name.host());
    let identity = layout.identity(&target);
    plan.issue_with_own_ca(
        identity,
        &target.name,
        Issuance::new(profile, Issuer::Itself, Source::Missing, route.place()),
    )?;
    plan.write_pair(&target, identity, layout, KeyEncoding::Pkcs8)
}

fn may_hide_hooks(cx: &Context, layout: &Layout) -> bool {
    let reads_certgens = ["cert", "key"].iter().all(|entry| layout.0.contains_key(*entry));
    !cx.config.names(Feature::Missing) && (reads_certgens && !cx.sees_hooks() || cx.may_lack_hooks())
}
