//! The reasons for which a role or binding keeps its name.

use std::collections::{HashMap, HashSet};

use super::{kept, owner_namespace};
use crate::config::Feature;
use crate::finding::{Code, Finding};
use crate::kube::{Binding, Kind, Mentions, Object, Rbac, Ref, Rule};
use crate::plan::{Context, Plan};

const OVERRIDE: &str = "if nothing else knows it by name, `--enable all-roles`";

/// Judges the stream as it will be, without what the plan removes, so that a second pass judges alike.
pub struct Reasons<'p, 's, 'a> {
    cx: &'p Context<'s, 'a>,
    bindings: HashMap<(Kind, &'s Ref), Vec<&'s Binding<'a>>>,
    /// The object by which the install shows that it handles RBAC itself.
    handler: Option<Object<'a>>,
    aggregates: Vec<Object<'a>>,
    mentions: Mentions<'a>,
    /// The names of objects outside RBAC.
    namesakes: HashSet<&'p str>,
    /// `None` if the stream has no workloads.
    running_accounts: Option<HashSet<Ref>>,
    cluster_wide_accounts: HashSet<&'s Ref>,
}

impl<'p, 's, 'a> Reasons<'p, 's, 'a> {
    pub fn new(cx: &'p Context<'s, 'a>, plan: &'p Plan<'a>, candidates: &[Object<'a>]) -> Self {
        let survey = cx.survey;
        let staying = survey.objects.iter().filter(|object| !plan.removes(object));
        let all_bindings = survey.rbac.bindings.iter().filter(|binding| !plan.removes(&binding.object));
        let mut bindings: HashMap<_, Vec<_>> = HashMap::new();
        all_bindings
            .clone()
            .for_each(|binding| bindings.entry((binding.role_kind, &binding.role)).or_default().push(binding));

        let is_built_in_admin = |binding: &&Binding| {
            matches!(binding.role.name.as_str(), "cluster-admin" | "admin")
                && survey.objects.find(binding.role_kind, &binding.role).is_none()
        };
        let handler = staying.clone().find(|object| object.kind.is_rbac() && Rule::all_of(*object).any(handles_rbac));
        let workloads: Vec<_> = survey.workloads.iter().filter(|workload| !plan.removes(&workload.object)).collect();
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
            handler: handler.or(all_bindings.clone().find(is_built_in_admin).map(|binding| binding.object)),
            aggregates: staying.clone().filter(|object| object.node.get("aggregationRule").is_map()).collect(),
            mentions: Mentions::find(roles.map(|role| role.name), staying),
            namesakes: others.chain(plan.stores.keys().map(|store| store.name.name.as_str())).collect(),
            running_accounts: (!workloads.is_empty()).then(|| running.collect()),
            cluster_wide_accounts: cluster_wide.flat_map(|binding| &binding.accounts).collect(),
        }
    }

    /// The note that says why an object keeps its name.
    pub fn to_keep(&self, object: &Object<'a>) -> Option<Finding> {
        let name = object.reference();
        let bindings = self.bindings.get(&(object.kind, &name)).map_or(&[][..], Vec::as_slice);
        if let Some(skipped) =
            bindings.iter().find(|binding| self.cx.skips(&binding.object) || binding.object.is_bootstrapped())
        {
            return Some(kept(
                object,
                &format!("{} binds it, and is left alone", skipped.object),
                "stop skipping that binding",
            ));
        } else if self.cx.config.is_on(Feature::AllRoles)
            || object.has_built_in_name()
            || owner_namespace(object).is_some()
        {
            return None;
        } else if let Some(handler) = self.handler {
            let message = format!(
                "RBAC names are kept: {handler} lets the install read or bind roles, so its code may know them"
            );
            return Some(Code::NameKept.says(message).at(handler.place()).fix("if it does not, `--enable all-roles`"));
        }
        let is_role = matches!(object.kind, Kind::Role | Kind::ClusterRole);
        is_role.then(|| self.is_there_for_others(object, bindings)).flatten().map(|why| kept(object, &why, OVERRIDE))
    }

    fn is_there_for_others(&self, role: &Object<'a>, bindings: &[&Binding<'a>]) -> Option<String> {
        let mut rules = Rule::all_of(*role).peekable();
        if bindings.is_empty() && !self.only_feeds_an_aggregation(role) {
            return Some("nothing here binds it, so it is there for others".into());
        } else if rules.peek().is_some() && rules.all(|rule| rule.0.get("nonResourceURLs").items().next().is_some()) {
            return Some("it grants only URLs, as the roles that people bind their monitoring to do".into());
        } else if let Some((object, _)) =
            self.mentions.of(role.name).first().filter(|_| !self.namesakes.contains(role.name))
        {
            return Some(format!("{object} names it in text"));
        }
        let running = self.running_accounts.as_ref().filter(|_| !bindings.is_empty())?;
        let binds_only = |holds: &dyn Fn(&Ref) -> bool| {
            bindings.iter().all(|binding| !binding.has_other_subjects && binding.accounts.iter().all(holds))
        };
        let is_idle = |account: &Ref| {
            !running.contains(account) && self.cx.survey.objects.find(Kind::ServiceAccount, account).is_some()
        };
        let is_bound_per_namespace =
            role.kind == Kind::ClusterRole && bindings.iter().all(|b| b.object.kind == Kind::RoleBinding);
        if binds_only(&is_idle) {
            Some(
                "no workload here runs under the accounts that hold it, so another chart or an operator uses it".into(),
            )
        } else if is_bound_per_namespace && binds_only(&|account| self.cluster_wide_accounts.contains(account)) {
            Some("it is bound namespace by namespace, so other namespaces may bind it too".into())
        } else {
            None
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

/// Whether a rule lets code look up or bind cluster roles, or create bindings.
fn handles_rbac(rule: Rule) -> bool {
    let is_spelled_out = |kind: Kind| rule.spells("resources", &kind.resource()) && rule.allows(&["get", "bind"], kind);
    [Kind::ClusterRole, Kind::ClusterRoleBinding].into_iter().any(is_spelled_out)
        || [Kind::RoleBinding, Kind::ClusterRoleBinding].into_iter().any(|kind| rule.allows(&["create"], kind))
}
