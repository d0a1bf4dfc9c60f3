//! TLS Secrets that are shipped empty, and that nothing will fill.

use std::collections::HashSet;

use super::audit::Audit;
use crate::finding::{Code, Finding, Severity};
use crate::kube::{Kind, Object, Store};

/// A warning, since a person or another install may yet do it. In a dump, `entries` reports what is still empty.
pub fn check(audit: &Audit) -> Vec<Finding> {
    let survey = audit.survey;
    let served: HashSet<_> = audit.servers.iter().map(|server| &server.secret).collect();
    let is_for_tls = |secret: &Object| {
        secret.node.get("type").str() == Some("kubernetes.io/tls") || served.contains(&secret.reference())
    };
    let faults = survey.objects.of(Kind::Secret).filter(|it| !it.is_live() && is_for_tls(it)).filter_map(|secret| {
        let store = Store::of(&secret).filter(|store| survey.inventory.is_blank(store))?;
        let user = survey.workloads.users(&store).find(|user| user.is_long_running())?;
        let may_be_filled = survey.secret_owner(&store.name, &[], |_| true).is_some()
            || survey.injection(&secret).is_some()
            || survey.workloads.users(&store).any(|user| !audit.shows_rights_of(user));
        (!may_be_filled).then(|| {
            let message =
                format!("{} uses {store}, which is empty, and nothing in the manifests will fill it", user.object);
            let finding = Code::EntryMissing.says(message).at(secret.place()).severity(Severity::Warning);
            finding.fix("put a certificate and its key into the Secret, or pipe the manifests through certwire")
        })
    });
    faults.collect()
}
