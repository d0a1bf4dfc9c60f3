//! Works out the install's namespace, which no host passes on.

use std::collections::{BTreeSet, HashSet};

use super::{Kind, Object, endpoint, workload};
use crate::parallel;
use crate::yaml::Node;

/// The namespace, or the candidates for it. The objects must still have only their own namespaces.
pub fn infer<'a>(objects: &[Object<'a>], are_many: bool) -> Result<&'a str, Vec<&'a str>> {
    let configs = objects.iter().flat_map(endpoint::client_configs);
    let services: Vec<_> = configs.map(|config| config.get("service")).collect();
    let subjects =
        parallel::filter_map(are_many, objects, |it| Some(it.node.get("subjects")).filter(|list| list.is_seq()));
    let subjects: Vec<_> = subjects.into_iter().flat_map(Node::items).collect();

    // A reference to an object that names no namespace has to spell out the install's.
    let without_namespace: HashSet<_> =
        objects.iter().filter(|o| o.namespace.is_empty()).map(|o| (o.kind, o.name)).collect();
    let references = services.iter().map(|node| (Kind::Service, node));
    let references = references.chain(subjects.iter().map(|node| (Kind::ServiceAccount, node)));
    let to_objects_without_namespace = references
        .filter(|(kind, node)| node.get("name").str().is_some_and(|n| without_namespace.contains(&(*kind, n))));
    if let [namespace] = distinct(to_objects_without_namespace.filter_map(|(_, node)| namespace_of(node)))[..] {
        return Ok(namespace);
    }

    let of_workloads = parallel::filter_map(are_many, objects, |it| workload::template(it).map(|_| it.namespace));
    let evidence = [
        // If some workloads name no namespace, one that does may be deployed outside the install's, as in kube-system.
        if of_workloads.contains(&"") { Vec::new() } else { distinct(of_workloads.into_iter()) },
        distinct(services.iter().filter_map(namespace_of)),
        distinct(subjects.iter().filter_map(namespace_of)),
        distinct(objects.iter().map(|object| object.namespace).filter(|namespace| !namespace.is_empty())),
    ];
    match evidence.into_iter().find(|namespaces| !namespaces.is_empty()).unwrap_or_default()[..] {
        [namespace] => Ok(namespace),
        ref several => Err(several.to_vec()),
    }
}

fn namespace_of<'a>(reference: &Node<'a>) -> Option<&'a str> {
    reference.get("namespace").str().filter(|namespace| !namespace.is_empty())
}

fn distinct<'a>(namespaces: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    namespaces.collect::<BTreeSet<_>>().into_iter().collect()
}
