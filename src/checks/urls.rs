//! URLs that the API server cannot resolve: it does not use the cluster's DNS.

use super::audit::Audit;
use crate::finding::{Code, Finding, Place};
use crate::kube::{Endpoint, Kind, Object};
use crate::survey::{is_service_url, url_host};
use crate::yaml::Node;

pub fn check(audit: &Audit) -> Vec<Finding> {
    let objects = &audit.survey.objects;
    let in_endpoints = objects.iter().flat_map(Endpoint::all_of).filter_map(|endpoint| {
        unresolvable(
            endpoint.object,
            endpoint.config.get("url"),
            "name the Service under `clientConfig.service` instead of `url`",
        )
    });
    let in_kubeconfigs = objects.of(Kind::Kubeconfig).flat_map(|kubeconfig| {
        let fix = "if the API server reads this file, put the Service's ClusterIP into `server`, and this name into \
                   `tls-server-name`";
        let servers = kubeconfig.node.get("clusters").items().map(|cluster| cluster.at(&["cluster", "server"]));
        servers.filter_map(move |server| unresolvable(kubeconfig, server, fix))
    });
    in_endpoints.chain(in_kubeconfigs).collect()
}

fn unresolvable<'a>(object: Object<'a>, url: Node<'a>, fix: &str) -> Option<Finding> {
    // A kubeconfig for the API server's own Service is for pods.
    let host = url
        .str()
        .filter(|url| is_service_url(url))
        .map(url_host)
        .filter(|host| !host.starts_with("kubernetes.default."))?;
    // A URL may carry a token.
    let place = Place { excerpt: None, ..object.place_of(url) };
    Some(
        Code::SvcUrl
            .says(format!("the API server does not use cluster DNS, so it cannot resolve {host}"))
            .at(place)
            .fix(fix),
    )
}
