//! Endpoints that dial an operator through another Service than the one named in its certificate from OLM.

use std::collections::HashMap;

use super::audit::Audit;
use super::handshake::san_missing;
use crate::finding::Finding;
use crate::kube::{Endpoint, Kind, Object, Ref, Route};
use crate::yaml::Node;

/// The namespace that bundles give a ClusterServiceVersion until it is installed.
const ANY_NAMESPACE: &str = "placeholder";

pub fn check(audit: &Audit) -> Vec<Finding> {
    let mut by_namespace: HashMap<_, Vec<_>> = HashMap::new();
    originals(audit).for_each(|operator| by_namespace.entry(operator.namespace).or_default().push(operator));
    let unseen = audit.survey.routes.iter().filter(|route| !audit.sees_certificate_of(route));
    let faults = unseen.filter_map(|route| {
        let near = [route.name.namespace.as_str(), ANY_NAMESPACE].map(|namespace| by_namespace.get(namespace));
        near.into_iter().flatten().flatten().find_map(|operator| bypass(route, operator))
    });
    faults.collect()
}

/// The ClusterServiceVersions, without the copies that OLM puts into each watched namespace.
pub fn originals<'a>(audit: &Audit<'_, 'a>) -> impl Iterator<Item = Object<'a>> {
    let all = audit.survey.objects.of(Kind::ClusterServiceVersion);
    all.filter(|operator| !operator.labels().get("olm.copiedFrom").exists())
}

/// Whether OLM will rewrite this conversion webhook.
pub fn rewrites(operator: &Object, endpoint: &Endpoint) -> bool {
    let names = definitions(operator).flat_map(|definition| definition.get("conversionCRDs").items());
    !endpoint.object.is_live() && names.filter_map(Node::str).any(|name| name == endpoint.object.name)
}

fn definitions<'a>(operator: &Object<'a>) -> impl Iterator<Item = Node<'a>> + use<'a> {
    let spec = operator.spec();
    spec.get("webhookdefinitions").items().chain(spec.at(&["apiservicedefinitions", "owned"]).items())
}

fn bypass(route: &Route, operator: &Object) -> Option<Finding> {
    let selector = route.service?.0.spec().get("selector");
    let is_selected = |deployment: &Node| {
        let labels = deployment.at(&["spec", "template", "metadata", "labels"]);
        selector.entries().next().is_some()
            && selector.entries().all(|(key, value)| labels.get(key).str() == value.str())
    };
    let name = operator.spec().at(&["install", "spec", "deployments"]).items().find(is_selected)?.get("name").str()?;
    let definition = definitions(operator).map(|one| one.get("deploymentName")).find(|one| one.str() == Some(name))?;
    let own = Ref::new(&route.name.namespace, &format!("{}-service", name.replace('.', "-")));
    let verifies = |endpoint: &Endpoint| !endpoint.skips_verification() && !rewrites(operator, endpoint);
    (own != route.name && route.endpoints.iter().any(verifies)).then(|| {
        let related = format!("OLM gives these pods a certificate that is valid only for {}", own.host());
        let fix = format!(
            "remove the webhook or APIService if an earlier install left it behind, or point it at the Service {own}"
        );
        san_missing(route).related(related, operator.place_of(definition)).fix(fix)
    })
}
