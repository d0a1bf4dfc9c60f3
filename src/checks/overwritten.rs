//! caBundles that the manifests ship and an operator overwrites. Argo CD then puts them back, again and again.

use std::collections::HashSet;

use super::audit::Audit;
use crate::finding::{Code, Finding};

const FIX: &str =
    "leave `caBundle` out of the manifests, or list it under `ignoreDifferences` in the Argo CD Application";

pub fn check(audit: &Audit) -> Vec<Finding> {
    let survey = audit.survey;
    let (mut findings, mut seen) = (Vec::new(), HashSet::new());
    // An operator has no cause to replace the CA of a certificate that the manifests bring.
    for route in survey.routes.iter().filter(|route| !audit.sees_certificate_of(route)) {
        let backends: HashSet<_> = route.backends.iter().map(|it| survey.workloads[it.workload].object).collect();
        for endpoint in route.endpoints.iter().filter(|it| it.bundle().str().is_some_and(|text| !text.is_empty())) {
            let object = endpoint.object;
            // A real CA is stale only if the Secret that it should go with is still to be filled.
            let is_stale = survey.inventory.anchors(endpoint).is_empty() || audit.awaits_certificate_of(route);
            if is_stale
                && !object.is_live()
                && object.hooks().next().is_none()
                && let Some(operator) = survey.updaters(&object).find(|updater| backends.contains(&updater.object))
                && seen.insert(object)
            {
                let message = format!(
                    "{} will overwrite the caBundle that the manifests give {object}, and each GitOps sync will put \
                     the old one back",
                    operator.object
                );
                findings.push(Code::BundleContested.says(message).at(object.place_of(endpoint.bundle())).fix(FIX));
            }
        }
    }
    findings
}
