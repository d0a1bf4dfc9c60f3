//! Who may do what.

use std::collections::{HashMap, HashSet};

use super::{Kind, Object, Objects, Ref, selects};
use crate::yaml::Node;

/// One entry of a role's `rules`.
#[derive(Clone, Copy)]
pub struct Rule<'a>(pub Node<'a>);

impl<'a> Rule<'a> {
    pub fn all_of(role: Object<'a>) -> impl Iterator<Item = Self> {
        role.node.get("rules").items().map(Self)
    }

    /// Whether the list in `field` has this very word.
    pub fn spells(self, field: &str, word: &str) -> bool {
        self.0.get(field).items().any(|item| item.str() == Some(word))
    }

    /// Whether the list in `field` has this word or the wildcard `*`.
    pub(super) fn has(self, field: &str, word: &str) -> bool {
        self.spells(field, word) || self.spells(field, "*")
    }

    pub fn covers(self, kind: Kind) -> bool {
        self.has("apiGroups", kind.group()) && self.has("resources", &kind.resource())
    }

    pub fn allows(self, verbs: &[&str], kind: Kind) -> bool {
        verbs.iter().any(|verb| self.has("verbs", verb)) && self.covers(kind)
    }

    pub fn names(self) -> impl Iterator<Item = &'a str> {
        self.0.get("resourceNames").items().filter_map(Node::str)
    }
}

/// A RoleBinding or ClusterRoleBinding, with its references resolved.
pub struct Binding<'a> {
    pub object: Object<'a>,
    pub role_kind: Kind,
    pub role: Ref,
    /// The ServiceAccounts among its subjects.
    pub accounts: Vec<Ref>,
    /// Whether it has users or groups too.
    pub has_other_subjects: bool,
}

/// Which objects of a kind an account may act on.
pub enum Grant<'a> {
    All,
    Named(&'a str),
}

/// The stream's bindings and rules, indexed by ServiceAccount.
pub struct Rbac<'a> {
    pub bindings: Vec<Binding<'a>>,
    /// Bindings by account. A group of accounts has an empty name, and all accounts an empty namespace too.
    by_account: HashMap<Ref, Vec<usize>>,
    /// The rules that each binding gives, aggregated ones included; `None` if its role is not in the stream.
    rules: Vec<Option<Vec<Rule<'a>>>>,
}

impl<'a> Binding<'a> {
    fn new(object: Object<'a>, objects: &Objects<'a>) -> Option<Self> {
        let reference = object.node.get("roleRef");
        let role_kind = reference.get("kind").str()?.parse().ok()?;
        let subjects = object.node.get("subjects").items();
        let accounts = subjects.clone().filter(|subject| subject.get("kind").str() == Some("ServiceAccount"));
        let accounts: Vec<_> = accounts
            .filter_map(|subject| {
                let namespaces = [subject.get("namespace").str().unwrap_or_default(), object.namespace];
                let namespace = namespaces.into_iter().find(|namespace| !namespace.is_empty());
                let namespace = namespace.unwrap_or(objects.default_namespace());
                Some(objects.resolve_in(&object, Kind::ServiceAccount, namespace, subject.get("name").str()?))
            })
            .collect();
        let role = objects.resolve_in(&object, role_kind, object.namespace, reference.get("name").str()?);
        Some(Self { object, role_kind, role, has_other_subjects: subjects.count() > accounts.len(), accounts })
    }

    /// The ServiceAccounts that the binding reaches through `User` and `Group` subjects.
    fn other_accounts(&self) -> impl Iterator<Item = Ref> {
        self.object.node.get("subjects").items().filter_map(|subject| {
            match (subject.get("kind").str()?, subject.get("name").str()?) {
                ("Group", "system:serviceaccounts" | "system:authenticated") => Some(Ref::new("", "")),
                ("Group", name) => Some(Ref::new(name.strip_prefix("system:serviceaccounts:")?, "")),
                ("User", name) => {
                    let (namespace, name) = name.strip_prefix("system:serviceaccount:")?.split_once(':')?;
                    Some(Ref::new(namespace, name))
                }
                _ => None,
            }
        })
    }

    /// What a role from outside the stream may do. An unknown one may do anything, since nothing says otherwise.
    fn outside_role_allows(&self, kind: Kind) -> bool {
        match self.role.name.as_str() {
            "admin" | "edit" => kind == Kind::Secret,
            "view" | "extension-apiserver-authentication-reader" => false,
            name => !name.starts_with("system:"),
        }
    }
}

impl<'a> Rbac<'a> {
    pub fn new(objects: &Objects<'a>) -> Self {
        let bindings =
            objects.iter().filter(|object| matches!(object.kind, Kind::RoleBinding | Kind::ClusterRoleBinding));
        let bindings: Vec<_> = bindings.filter_map(|object| Binding::new(object, objects)).collect();
        let mut by_account: HashMap<_, Vec<_>> = HashMap::new();
        for (index, binding) in bindings.iter().enumerate() {
            for account in binding.accounts.iter().cloned().chain(binding.other_accounts()) {
                by_account.entry(account).or_default().push(index);
            }
        }
        let cluster_roles: Vec<_> = objects.of(Kind::ClusterRole).collect();
        let rules = bindings.iter().map(|binding| {
            let role = objects.find(binding.role_kind, &binding.role)?;
            Some(Self::with_aggregated_roles(role, &cluster_roles).into_iter().flat_map(Rule::all_of).collect())
        });
        Self { rules: rules.collect(), bindings, by_account }
    }

    /// A role and all that it aggregates, at any depth.
    fn with_aggregated_roles(role: Object<'a>, cluster_roles: &[Object<'a>]) -> HashSet<Object<'a>> {
        let (mut all, mut waiting) = (HashSet::from([role]), vec![role]);
        while let Some(whole) = waiting.pop() {
            if whole.node.get("aggregationRule").is_map() {
                waiting
                    .extend(cluster_roles.iter().filter(|part| Self::aggregates(whole, **part) && all.insert(**part)));
            }
        }
        all
    }

    pub fn aggregates(whole: Object, part: Object) -> bool {
        whole
            .node
            .at(&["aggregationRule", "clusterRoleSelectors"])
            .items()
            .any(|selector| selects(selector, part.labels()))
    }

    /// The objects of a kind in `namespace` (empty for cluster-wide kinds) on which an account has one of the verbs.
    pub fn reach(&self, account: &Ref, verbs: &[&str], kind: Kind, namespace: &str) -> Vec<Grant<'a>> {
        self.reach_in(account, verbs, kind, Some(namespace))
    }

    /// Like `reach`, where a `namespace` of `None` means any namespace.
    fn reach_in(&self, account: &Ref, verbs: &[&str], kind: Kind, namespace: Option<&str>) -> Vec<Grant<'a>> {
        let subjects = [account.clone(), Ref::new(&account.namespace, ""), Ref::new("", "")];
        let mut reach = Vec::new();
        for &index in subjects.iter().filter_map(|subject| self.by_account.get(subject)).flatten() {
            let binding = &self.bindings[index];
            if binding.object.kind == Kind::RoleBinding
                && (kind.is_cluster_wide() || namespace.is_some_and(|it| it != binding.object.namespace))
            {
                continue;
            }
            let Some(rules) = &self.rules[index] else {
                reach.extend(binding.outside_role_allows(kind).then_some(Grant::All));
                continue;
            };
            for rule in rules.iter().filter(|rule| rule.allows(verbs, kind)) {
                reach.extend(rule.names().map(Grant::Named));
                reach.extend(rule.names().next().is_none().then_some(Grant::All));
            }
        }
        reach
    }

    pub fn may_read_secrets(&self, account: &Ref) -> bool {
        !self.reach(account, &["get", "list", "watch"], Kind::Secret, &account.namespace).is_empty()
    }

    pub fn may_create(&self, account: &Ref, kind: Kind, namespace: &str) -> bool {
        !self.reach(account, &["create"], kind, namespace).is_empty()
    }

    /// The objects of a kind that an account may change. To delete an object and create it again is to update it.
    pub fn may_update(&self, account: &Ref, kind: Kind, namespace: Option<&str>) -> Vec<Grant<'a>> {
        let reach = |verbs| self.reach_in(account, verbs, kind, namespace);
        let replaces = if reach(&["create"]).is_empty() { Vec::new() } else { reach(&["delete"]) };
        reach(&["update", "patch"]).into_iter().chain(replaces).collect()
    }

    /// Whether a role that the account holds lists this Secret in `resourceNames`.
    pub fn knows_secret(&self, account: &Ref, secret: &Ref) -> bool {
        let verbs = ["get", "list", "watch", "create", "update", "patch", "delete"];
        let reach = self.reach(account, &verbs, Kind::Secret, &secret.namespace);
        reach.iter().any(|reach| matches!(reach, Grant::Named(name) if *name == secret.name))
    }
}
