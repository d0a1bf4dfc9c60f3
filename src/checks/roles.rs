//! Cluster-wide RBAC names.

use crate::finding::{Code, Finding};
use crate::kube::Kind;
use crate::survey::Survey;

pub fn built_in_overwrites(survey: &Survey) -> Vec<Finding> {
    let roles = survey.objects.of(Kind::ClusterRole).filter(|role| role.has_built_in_name() && !role.is_bootstrapped());
    let finding = |role: crate::kube::Object| {
        let finding = Code::BuiltinOverwrite
            .says(format!("{role} would replace the built-in role of that name"))
            .at(role.place());
        finding.fix("rename it; certwire does unless `rbac` is disabled or the role is skipped")
    };
    roles.map(finding).collect()
}
