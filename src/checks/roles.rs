//! Cluster-wide RBAC names.

use std::collections::{HashMap, HashSet};

use super::audit::Audit;
use crate::finding::{Code, Finding, Severity};
use crate::kube::{Kind, Object};
use crate::survey::Survey;

const GROUP_FIX: &str = "give the OperatorGroup a name of its own, or upgrade OLM";

pub fn check(audit: &Audit) -> Vec<Finding> {
    [built_in_overwrites(audit.survey), of_operator_groups(audit.survey)].concat()
}

pub fn built_in_overwrites(survey: &Survey) -> Vec<Finding> {
    let roles = survey.objects.of(Kind::ClusterRole).filter(|role| role.has_built_in_name() && !role.is_bootstrapped());
    let finding = |role: Object| {
        let (does, fix) = match role.is_live() {
            true => {
                ("has replaced", "rename it where it comes from, then restart an API server, which restores the role")
            }
            false => ("would replace", "rename it; certwire does unless `rbac` is disabled or the role is skipped"),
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
            finding.related(format!("{other} has it too"), other.place())
        } else {
            taken.extend(names.map(|name| (name, group)));
            return None;
        };
        Some(finding.at(group.place()).severity(Severity::Warning).fix(GROUP_FIX))
    });
    faults.collect()
}
