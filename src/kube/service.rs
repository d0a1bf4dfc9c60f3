//! From a Service to the containers behind it.

use super::{Container, Object, WorkloadId, Workloads};
use crate::yaml::Node;

/// A view of a Service's selector and ports.
#[derive(Clone, Copy)]
pub struct Service<'a>(pub Object<'a>);

/// A workload behind a Service port.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Backend {
    pub workload: WorkloadId,
    /// The container that owns the port, or all that might.
    pub containers: Vec<usize>,
}

impl<'a> Service<'a> {
    pub fn is_headless(self) -> bool {
        self.0.spec().get("clusterIP").str() == Some("None")
    }

    /// The addresses that the manifest fixes.
    pub fn addresses(self) -> impl Iterator<Item = std::net::IpAddr> {
        let fields = ["loadBalancerIP", "externalIPs", "clusterIP", "clusterIPs"].map(|field| self.0.spec().get(field));
        fields.into_iter().flat_map(Node::scalars).filter_map(|address| address.str()?.parse().ok())
    }

    /// The workloads that the selector picks, and whether their templates have every label that it asks for.
    ///
    /// A label that no template has is assumed to be set at run time, as when an elected leader labels its own pod.
    pub fn selected(self, workloads: &Workloads<'a>) -> (Vec<WorkloadId>, bool) {
        let selector = self.0.spec().get("selector").entries();
        let matches_by_label =
            selector.map(|(key, value)| workloads.labelled(self.0.namespace, key, value.str().unwrap_or_default()));
        let known: Vec<_> = matches_by_label.clone().flatten().collect();
        let fewest = known.iter().copied().min_by_key(|ids| ids.len()).unwrap_or_default();
        let selected = fewest.iter().copied().filter(|id| known.iter().all(|ids| ids.binary_search(id).is_ok()));
        (selected.collect(), known.len() == matches_by_label.count())
    }

    /// The backends of one port, or of all ports.
    pub fn backends(self, port: Option<i64>, workloads: &Workloads<'a>) -> Vec<Backend> {
        let ports = self
            .0
            .spec()
            .get("ports")
            .items()
            .filter(|service_port| port.is_none() || service_port.get("port").int() == port);
        let target = |service_port: Node<'a>| {
            service_port
                .get("targetPort")
                .str()
                .filter(|target| !matches!(*target, "" | "0"))
                .or(service_port.get("port").str())
        };
        let targets: Vec<_> = ports.filter_map(target).collect();
        let (selected, is_exact) = self.selected(workloads);
        let backend = |workload| {
            let containers = containers_behind(&workloads[workload].containers, &targets, is_exact)?;
            Some(Backend { workload, containers })
        };
        selected.into_iter().filter_map(backend).collect()
    }
}

/// The positions of the containers that may listen on the target ports, by the best evidence that there is.
fn containers_behind(containers: &[Container], targets: &[&str], is_selector_exact: bool) -> Option<Vec<usize>> {
    let containers_where = |owns: &dyn Fn(&Container, &str) -> bool| {
        let owners = containers
            .iter()
            .enumerate()
            .filter(|(_, container)| container.is_long_running && targets.iter().any(|port| owns(container, port)));
        Some(owners.map(|(index, _)| index).collect::<Vec<_>>()).filter(|owners| !owners.is_empty())
    };
    // A numbered port reaches the pod whether or not a container declares it.
    containers_where(&|container, port| container.declares(port))
        .or_else(|| containers_where(&|container, port| container.is_told_port(port)))
        .or_else(|| containers_where(&|_, port| is_selector_exact && port.parse::<u16>().is_ok()))
}
