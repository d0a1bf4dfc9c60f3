//! Entries that a pod waits for and its Secret or ConfigMap lacks.

use crate::finding::{Code, Finding};
use crate::kube::Store;
use crate::survey::Survey;

pub fn missing_from(survey: &Survey, store: &Store) -> Vec<Finding> {
    let Some(object) = survey.objects.find(store.kind.kind(), &store.name) else { return Vec::new() };
    let mut findings = Vec::new();
    for workload in survey.workloads.users(store) {
        for used in workload.uses(store).filter(|used| used.is_required) {
            // A `subPath` that names no entry gives an empty directory, and the pod starts.
            let is_listed = !used.is_mount() || used.node.parent().get("items").items().next().is_some();
            for entry in used.entries.iter().filter(|entry| is_listed && survey.material.entry(store, entry).is_none())
            {
                let finding = Code::EntryMissing
                    .says(format!("{} waits for the entry `{entry}`, which {store} lacks", workload.object));
                let present: Vec<_> = survey.material.entries(store).map(|(name, _)| name).collect();
                let finding = finding
                    .at(workload.object.place_of(used.node))
                    .related(format!("it has: {}", present.join(", ")), object.place());
                findings.push(finding.fix("add the entry, or have the pod read one that is there"));
            }
        }
    }
    findings
}
