//! Without `--namespace`, certwire reads the install's namespace from the manifests, and kubectl from the context.

use crate::Stream;
use crate::finding::{Code, Result};
use crate::hosts::cluster::Cluster;
use crate::kube::{self, Kind, Object, Objects};

/// Fails if the two would put an object in different places.
pub fn refuse_unclear_namespace(cluster: &Cluster, inputs: &[Stream]) -> Result<()> {
    let objects = Objects::new(kube::read(inputs.iter().flat_map(Stream::roots))?, None);
    let is_namespaced = |it: &Object| it.group() == "apps" || it.kind != Kind::Other && !it.kind.is_cluster_wide();
    let homeless = objects.iter().find(|object| is_namespaced(object) && object.own_namespace().is_none());
    let (Some(object), Ok(inferred)) = (homeless, &objects.namespace) else { return Ok(()) };
    let current = cluster.default_namespace()?;
    if current == *inferred {
        return Ok(());
    }
    let message = format!(
        "{}/{} names no namespace: the manifests suggest `{inferred}`, but the kubectl context has `{current}`",
        object.kind_name, object.name
    );
    Code::NamespaceUnclear.says(message).at(object.place()).fix("pass `--namespace NAME`").fail()
}
