//! The reasons for which a role or binding keeps its name.

use std::collections::{HashMap, HashSet};

use super::{kept, owner_namespace};
use crate::config::Feature;
use crate::context::Context;
use crate::finding::{Code, Finding, Named, Reason};
use crate::kube::{Binding, Kind, Mentions, Object, Rbac, Ref, Rule};
use crate::plan::Plan;

/// The signs that a role is there for others, in order. `all-roles` overrides them.
const GUARDS: &[fn(&SharedRole) -> Option<Reason>] =
    &[is_unbound, grants_only_urls, is_named_in_text, serves_only_idle_accounts, is_bound_per_namespace];

/// How roles are used. Objects that the plan removes are ignored, so that a second pass decides the same.
pub struct RoleUse<'p, 's, 'a> {
    cx: &'p Context<'s, 'a>,
    bindings: HashMap<(Kind, &'s Ref), Vec<&'s Binding<'a>>>,
    /// The object by which the install shows that it handles RBAC itself.
    rbac_manager: Option<Object<'a>>,
    aggregates: Vec<Object<'a>>,
    mentions: Mentions<'a>,
    /// The names of objects outside RBAC.
    non_rbac_names: HashSet<&'p str>,
    /// `None` if the stream has no workloads.
    running_accounts: Option<HashSet<Ref>>,
    cluster_wide_accounts: HashSet<&'s Ref>,
}

impl<'p, 's, 'a> RoleUse<'p, 's, 'a> {
    pub fn new(cx: &'p Context<'s, 'a>, plan: &'p Plan<'a>, candidates: &[Object<'a>]) -> Self {
        let survey = cx.survey;
        let staying = survey.objects.iter().filter(|object| !plan.objects.removes(object));
        let all_bindings = survey.rbac.bindings.iter().filter(|binding| !plan.objects.removes(&binding.object));
        let mut bindings: HashMap<_, Vec<_>> = HashMap::new();
        all_bindings
            .clone()
            .for_each(|binding| bindings.entry((binding.role_kind, &binding.role)).or_default().push(binding));

        let is_built_in_admin = |binding: &&Binding| {
            matches!(binding.role.name.as_str(), "cluster-admin" | "admin")
                && survey.objects.find(binding.role_kind, &binding.role).is_none()
        };
        let rbac_manager =
            staying.clone().find(|object| object.kind.is_rbac() && Rule::all_of(*object).any(handles_rbac));
        let workloads: Vec<_> =
            survey.workloads.iter().filter(|workload| !plan.objects.removes(&workload.object)).collect();
        let running = workloads
            .iter()
            .map(|workload| workload.account.clone())
            .chain(survey.accounts_named_by_custom_resources());
        let roles = candidates.iter().filter(|object| matches!(object.kind, Kind::Role | Kind::ClusterRole));
        let others = staying.clone().filter(|object| !object.kind.is_rbac()).map(|object| object.name);
        let cluster_wide = all_bindings.clone().filter(|binding| binding.object.kind == Kind::ClusterRoleBinding);
        Self {
            cx,
            bindings,
            rbac_manager: rbac_manager.or(all_bindings.clone().find(is_built_in_admin).map(|binding| binding.object)),
            aggregates: staying.clone().filter(|object| object.node.get("aggregationRule").is_map()).collect(),
            mentions: Mentions::find(roles.map(|role| role.name), staying),
            non_rbac_names: others.chain(plan.stores.names().map(|store| store.name.name.as_str())).collect(),
            running_accounts: (!workloads.is_empty()).then(|| running.collect()),
            cluster_wide_accounts: cluster_wide.flat_map(|binding| &binding.accounts).collect(),
        }
    }

    /// The note that says why a role or binding keeps its name.
    pub fn note_if_kept(&self, object: &Object<'a>) -> Option<Finding> {
        let name = object.reference();
        let bindings = self.bindings.get(&(object.kind, &name)).map_or(&[][..], Vec::as_slice);
        let is_left_alone = |binding: &&&Binding| self.cx.skips(&binding.object) || binding.object.is_bootstrapped();
        let must_change =
            self.cx.config.is_on(Feature::AllRoles) || object.has_built_in_name() || owner_namespace(object).is_some();
        if let Some(binding) = bindings.iter().find(is_left_alone) {
            Some(kept(object, &Reason::BindingLeftAlone(Named::of(binding.object))))
        } else if must_change {
            None
        } else if let Some(rbac_manager) = self.rbac_manager {
            let reason = Reason::HandlesRbac(Named::of(rbac_manager));
            Some(
                Code::NameKept
                    .because("certwire does not rename this install's roles and bindings", &reason)
                    .at(rbac_manager.place()),
            )
        } else {
            let role = SharedRole { usage: self, object: *object, bindings };
            let guards = GUARDS.iter().filter(|_| matches!(object.kind, Kind::Role | Kind::ClusterRole));
            guards.into_iter().find_map(|guard| guard(&role)).map(|reason| kept(object, &reason))
        }
    }

    fn only_feeds_an_aggregation(&self, role: &Object<'a>) -> bool {
        let feeds_built_in = ["admin", "edit", "view"].iter().any(|built_in| {
            role.labels().get(&format!("rbac.authorization.k8s.io/aggregate-to-{built_in}")).str() == Some("true")
        });
        let feeds = feeds_built_in || self.aggregates.iter().any(|whole| Rbac::aggregates(*whole, *role));
        feeds && role.kind == Kind::ClusterRole && !role.node.get("aggregationRule").is_map()
    }
}

struct SharedRole<'c, 'a> {
    usage: &'c RoleUse<'c, 'c, 'a>,
    object: Object<'a>,
    bindings: &'c [&'c Binding<'a>],
}

impl SharedRole<'_, '_> {
    /// Whether the role is bound, and only to such accounts. False without workloads, as nothing then shows their use.
    fn is_bound_only_to(&self, is_of_the_sort: impl Fn(&Ref) -> bool) -> bool {
        let fits = |binding: &&Binding| !binding.has_other_subjects && binding.accounts.iter().all(&is_of_the_sort);
        self.usage.running_accounts.is_some() && !self.bindings.is_empty() && self.bindings.iter().all(fits)
    }
}

fn is_unbound(role: &SharedRole) -> Option<Reason> {
    (role.bindings.is_empty() && !role.usage.only_feeds_an_aggregation(&role.object)).then_some(Reason::Unbound)
}

fn grants_only_urls(role: &SharedRole) -> Option<Reason> {
    let mut rules = Rule::all_of(role.object).peekable();
    let is_for_urls = |rule: Rule| rule.0.get("nonResourceURLs").items().next().is_some();
    (rules.peek().is_some() && rules.all(is_for_urls)).then_some(Reason::OnlyUrls)
}

fn is_named_in_text(SharedRole { usage, object, .. }: &SharedRole) -> Option<Reason> {
    let (holder, _) = usage.mentions.of(object.name).first()?;
    (!usage.non_rbac_names.contains(object.name)).then(|| Reason::NamedInText(Named::of(holder)))
}

fn serves_only_idle_accounts(role: &SharedRole) -> Option<Reason> {
    let (running, objects) = (role.usage.running_accounts.as_ref()?, &role.usage.cx.survey.objects);
    let is_idle = |account: &Ref| !running.contains(account) && objects.find(Kind::ServiceAccount, account).is_some();
    role.is_bound_only_to(is_idle).then_some(Reason::IdleAccounts)
}

fn is_bound_per_namespace(role: &SharedRole) -> Option<Reason> {
    let has_only_role_bindings = role.bindings.iter().all(|binding| binding.object.kind == Kind::RoleBinding);
    let holders_act_everywhere = role.is_bound_only_to(|account| role.usage.cluster_wide_accounts.contains(account));
    (role.object.kind == Kind::ClusterRole && has_only_role_bindings && holders_act_everywhere)
        .then_some(Reason::BoundPerNamespace)
}

/// Whether a rule lets code look up or bind cluster roles, or create bindings.
fn handles_rbac(rule: Rule) -> bool {
    let is_spelled_out = |kind: Kind| rule.spells("resources", &kind.resource()) && rule.allows(&["get", "bind"], kind);
    [Kind::ClusterRole, Kind::ClusterRoleBinding].into_iter().any(is_spelled_out)
        || [Kind::RoleBinding, Kind::ClusterRoleBinding].into_iter().any(|kind| rule.allows(&["create"], kind))
}
