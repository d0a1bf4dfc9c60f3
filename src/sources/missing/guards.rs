//! Why an absent or empty TLS Secret may not be certwire's to make.

use super::may_hide_hooks;
use crate::context::Context;
use crate::finding::{Named, Reason};
use crate::kube::{Access, Backend, Kind, Object, Ref, Route, Store, Workload};
use crate::plan::{Layout, Plan};
use crate::policy;
use crate::sources::own_secret;
use crate::survey::{Mounted, Purpose};

/// In order: the first that objects gives the reason.
const GUARDS: &[fn(&MissingSecret) -> Option<Reason>] = &[
    endpoint_has_an_owner,
    secret_has_an_owner,
    something_is_skipped,
    secret_is_unwritable,
    pod_may_not_serve_it,
    hidden_hook_may_fill_it,
    holds_a_real_value,
    upgrade_hook_would_wait,
    used_without_a_volume,
    new_name_is_taken,
    pod_reads_an_unknown_entry,
];

/// Text that another tool replaces with the real value, or that is a real value in a form that certwire cannot read.
const NO_PLACEHOLDERS: [&str; 8] = ["$", "{{", "<path:", "ENC[", "://", "vault:", "ENCRYPTED", "MII"];

/// Makes Argo CD's vault plugin replace any `<word>`.
const FILLED_FROM_A_VAULT: &str = "avp.kubernetes.io/path";

pub struct MissingSecret<'c, 'a> {
    pub cx: &'c Context<'c, 'a>,
    pub plan: &'c Plan<'a>,
    pub secret: &'c Ref,
    /// Those whose backends would serve it.
    pub routes: &'c [&'c Route<'a>],
    pub layout: &'c Layout,
}

impl<'a> MissingSecret<'_, 'a> {
    pub fn reason_to_leave(&self) -> Option<Reason> {
        let target = if self.is_absent() { own_secret(self.secret) } else { self.secret.clone() };
        policy::first_that_counts(self.cx, &target, GUARDS.iter().filter_map(|guard| guard(self)))
    }

    fn store(&self) -> Store {
        Store::secret(self.secret)
    }

    fn users(&self) -> impl Iterator<Item = &Workload<'a>> {
        self.cx.survey.workloads.users(&self.store())
    }

    /// The Secret in the manifests, which would be filled in place. An absent one is made under a new name.
    fn placeholder(&self) -> Option<Object<'a>> {
        self.cx.survey.objects.find(Kind::Secret, self.secret)
    }

    fn is_absent(&self) -> bool {
        self.placeholder().is_none()
    }
}

fn endpoint_has_an_owner(it: &MissingSecret) -> Option<Reason> {
    it.routes.iter().find_map(|route| policy::endpoint_owner(it.cx, it.plan, route))
}

fn secret_has_an_owner(it: &MissingSecret) -> Option<Reason> {
    let endpoints: Vec<_> = it.routes.iter().flat_map(|route| route.endpoints.iter().copied()).collect();
    it.cx.survey.secret_owner(it.secret, &endpoints, |object| !it.plan.objects.removes(object))
}

fn something_is_skipped(it: &MissingSecret) -> Option<Reason> {
    let on_a_route = it.routes.iter().find_map(|route| policy::skipped_on(it.cx, route));
    // A placeholder is filled in place, so a hidden hook that mounts it needs no edit.
    let mut users = it.users().filter(|user| it.is_absent() || !it.cx.is_hidden(&user.object));
    on_a_route.or_else(|| users.find_map(|user| it.cx.skipped(&user.object)))
}

fn secret_is_unwritable(it: &MissingSecret) -> Option<Reason> {
    policy::unwritable(it.cx, it.secret)
}

fn pod_may_not_serve_it(it: &MissingSecret) -> Option<Reason> {
    it.routes.iter().find_map(|route| route.backends.iter().find_map(|backend| unclear_use(it, route, backend)))
}

fn unclear_use<'a>(it: &MissingSecret<'_, 'a>, route: &Route<'a>, backend: &Backend) -> Option<Reason> {
    let mounted = it.cx.survey.mounted(backend);
    let own = Mounted::likeliest(&mounted, it.secret)?;
    let mut others = mounted.iter().filter(|other| other.secret != *it.secret);
    let is_rival = |other: &&Mounted| other.purpose >= own.purpose && other.looks_like_tls();
    let is_its_ca = |other: &&Mounted| {
        let is_absent = it.cx.survey.objects.find(Kind::Secret, &other.secret).is_none();
        other.is_required && other.holds_the_webhooks_ca() && is_absent
    };
    if !own.is_required {
        Some(Reason::SecretOptional)
    } else if let Some(rival) = others.clone().find(is_rival) {
        Some(Reason::MayServeAnother(Named::of(&rival.secret)))
    } else if let Some(ca) = others.find(is_its_ca) {
        Some(Reason::CaInAnotherSecret(Named::of(&ca.secret)))
    } else {
        policy::endpoint_updater(it.cx, it.plan, route).filter(|_| own.purpose <= Purpose::Unknown)
    }
}

fn hidden_hook_may_fill_it(it: &MissingSecret) -> Option<Reason> {
    let is_empty = !it.is_absent() && it.cx.survey.inventory.is_blank(&it.store());
    (is_empty && may_hide_hooks(it.cx, it.secret, it.layout)).then_some(Reason::HookMayFill)
}

fn holds_a_real_value(it: &MissingSecret) -> Option<Reason> {
    let (placeholder, inventory, store) = (it.placeholder()?, &it.cx.survey.inventory, it.store());
    let tls_entries = it.layout.0.iter().filter(|(_, roles)| !roles.is_empty());
    let mut values = tls_entries.filter_map(|(name, _)| inventory.entry(&store, name));
    let is_real = values.any(|entry| inventory.at(entry.node).is_some() || !is_placeholder(&entry.bytes));
    let has_only_other_entries =
        !inventory.is_blank(&store) && it.layout.0.keys().all(|name| inventory.entry(&store, name).is_none());
    (is_real || has_only_other_entries || placeholder.annotation(FILLED_FROM_A_VAULT).exists())
        .then_some(Reason::NoPlaceholder)
}

fn is_placeholder(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_ok_and(|text| {
        !NO_PLACEHOLDERS.iter().any(|sign| text.lines().any(|line| !line.starts_with('#') && line.contains(sign)))
    })
}

fn upgrade_hook_would_wait(it: &MissingSecret) -> Option<Reason> {
    let hook = it.users().find(|user| user.object.is_hook(&["pre-upgrade"]) && user.requires(&it.store()))?;
    it.is_absent().then(|| Reason::HookWouldWait(Named::of(hook.object)))
}

/// A new name reaches only volumes. A pod that both mounts the Secret and is told its name serves the mounted one.
fn used_without_a_volume(it: &MissingSecret) -> Option<Reason> {
    let store = it.store();
    let user = it.users().find(|user| {
        user.uses(&store).any(|used| used.way == Access::Environment) || !user.uses(&store).any(|used| used.is_mount())
    })?;
    it.is_absent().then(|| Reason::NotMounted { workload: Named::of(user.object), secret: Named::of(&store) })
}

fn new_name_is_taken(it: &MissingSecret) -> Option<Reason> {
    let new = own_secret(it.secret);
    let is_taken = it.cx.survey.objects.find(Kind::Secret, &new).is_some() || it.cx.skips_store(&Store::secret(&new));
    (it.is_absent() && is_taken).then(|| Reason::SecretNameTaken(Named::of(new)))
}

fn pod_reads_an_unknown_entry(it: &MissingSecret) -> Option<Reason> {
    let (entry, _) = it.layout.0.iter().find(|(_, roles)| roles.is_empty())?;
    it.is_absent().then(|| Reason::UnknownEntry(Named::of(entry)))
}
