//! Cluster-wide RBAC names.

use std::collections::{HashMap, HashSet};

use super::audit::Audit;
use crate::finding::{Code, Finding, Severity};
use crate::kube::{Kind, Object};
use crate::survey::Survey;

const GROUP_FIX: &str = "rename the OperatorGroup, or upgrade OLM";

pub fn check(audit: &Audit) -> Vec<Finding> {
    [built_in_overwrites(audit.survey), of_operator_groups(audit.survey)].concat()
}

pub fn built_in_overwrites(survey: &Survey) -> Vec<Finding> {
    let roles = survey.objects.of(Kind::ClusterRole).filter(|role| role.has_built_in_name() && !role.is_bootstrapped());
    let finding = |role: Object| {
        let (does, fix) = match role.is_live() {
            true => (
                "has replaced",
                "rename the role in its chart or manifest, then restart an API server, which restores the built-in \
                 role",
            ),
            false => (
                "would replace",
                "rename the role; certwire does so unless you pass `--disable rbac` or list the role under `skip`",
            ),
        };
        Code::BuiltinOverwrite.says(format!("{role} {does} the built-in role of that name")).at(role.place()).fix(fix)
    };
    roles.map(finding).collect()
}

/// Before 0.26, OLM called a group's ClusterRoles `NAME-admin`, `NAME-edit` and `NAME-view`.
fn of_operator_groups(survey: &Survey) -> Vec<Finding> {
    let roles = survey.objects.of(Kind::ClusterRole);
    if roles.clone().any(|role| role.name.starts_with("olm.og.")) {
        return Vec::new();
    }
    let is_a_groups = |role: &Object| role.labels().get("olm.owner.kind").str() == Some("OperatorGroup");
    let mut taken: HashMap<_, _> =
        roles.filter(|role| !is_a_groups(role)).map(|role| (role.name.to_owned(), role)).collect();
    let mut seen = HashSet::new();
    let groups =
        survey.objects.of(Kind::OperatorGroup).filter(|group| !group.name.is_empty() && seen.insert(group.reference()));
    let faults = groups.filter_map(|group| {
        let names = ["admin", "edit", "view"].map(|level| format!("{}-{level}", group.name));
        let makes = |name: &str| format!("OLM before 0.26 makes the ClusterRole {name} for {group}");
        let finding = if group.name == "cluster" {
            Code::BuiltinOverwrite.says(format!("{}, which replaces the built-in role", makes(&names[0])))
        } else if let Some((name, other)) = names.iter().find_map(|name| taken.get_key_value(name)) {
            let finding = Code::RoleCollision.says(format!("{}, and that name is taken", makes(name)));
            finding.related(format!("{other} has the same name"), other.place())
        } else {
            taken.extend(names.map(|name| (name, group)));
            return None;
        };
        Some(finding.at(group.place()).severity(Severity::Warning).fix(GROUP_FIX))
    });
    faults.collect()
}
