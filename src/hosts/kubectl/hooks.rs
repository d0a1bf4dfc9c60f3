//! kubectl would apply every hook at once, even one that cleans up after an uninstall.

use crate::finding::{Code, Finding};
use crate::kube::{Kind, Object};

/// Helm's and Argo CD's names for the hooks that no install or upgrade runs.
const OTHER_OCCASIONS: [&str; 11] = [
    "pre-delete",
    "post-delete",
    "pre-rollback",
    "post-rollback",
    "test",
    "test-success",
    "test-failure",
    "PreDelete",
    "PostDelete",
    "SyncFail",
    "Skip",
];

pub fn is_for_another_occasion(object: &Object) -> bool {
    is_hook(object) && object.hooks().all(|hook| OTHER_OCCASIONS.contains(&hook))
}

/// Whether it has to run at a certain point of a deploy, and be waited for.
pub fn is_job(object: &Object) -> bool {
    is_hook(object) && matches!(object.kind, Kind::Job | Kind::Pod)
}

pub fn refusal(jobs: &[Object]) -> Option<Finding> {
    let names = Vec::from_iter(jobs.iter().map(Object::to_string)).join(", ");
    let fix = "run them yourself and pass `--skip-hook-jobs`, or deploy the chart with `certwire helm`";
    (!jobs.is_empty()).then(|| {
        Code::BadInput
            .says(format!("the manifests have hook Jobs or Pods, which `certwire apply` cannot run: {names}"))
            .fix(fix)
    })
}

fn is_hook(object: &Object) -> bool {
    object.hooks().next().is_some()
}
