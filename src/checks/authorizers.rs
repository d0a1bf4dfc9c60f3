//! Authorization webhooks that are asked too late to deny anything.

use super::audit::Audit;
use crate::finding::{Code, Finding, Place};
use crate::kube::Kind;

const FIX: &str =
    "put the authorizers in the order Node, Webhook, RBAC. Members of `system:masters` bypass all of them";

pub fn check(audit: &Audit) -> Vec<Finding> {
    let in_files = audit.survey.objects.of(Kind::AuthorizationConfiguration).filter_map(|file| {
        let types = file.node.get("authorizers").items().map(|authorizer| authorizer.get("type"));
        bypassed(types.filter_map(|node| Some((node.str()?, file.place_of(node)))))
    });
    let in_flags = audit.survey.workloads.iter().flat_map(|workload| {
        let settings = workload.containers.iter().flat_map(|container| &container.settings);
        let flags = settings.filter(|setting| setting.is_flag && setting.name == "authorization-mode");
        flags.filter_map(|flag| bypassed(flag.value.split(',').map(|mode| (mode, workload.object.place_of(flag.node)))))
    });
    in_files.chain(in_flags).collect()
}

/// The first authorizer to allow a request ends the chain.
fn bypassed<'m>(mut modes: impl Iterator<Item = (&'m str, Place)>) -> Option<Finding> {
    let (earlier, earlier_place) = modes.find(|(mode, _)| matches!(*mode, "RBAC" | "AlwaysAllow"))?;
    let (_, place) = modes.find(|(mode, _)| *mode == "Webhook")?;
    let finding = Code::AuthorizerBypassed
        .says(format!("the API server never asks the authorization webhook about a request that {earlier} allows"));
    let is_apart = place != earlier_place;
    let finding = finding.at(place).fix(FIX);
    Some(if is_apart { finding.related(format!("{earlier} comes first"), earlier_place) } else { finding })
}
