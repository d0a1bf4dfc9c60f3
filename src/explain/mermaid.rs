//! Who trusts whom, as a Mermaid flowchart.

use std::collections::{BTreeMap, BTreeSet};

use super::Explanation;
use super::certificates::{CertificateView, Id};
use super::routes::{BundleOutcome, RouteView};
use crate::finding::printable;
use crate::pki::LONGEST_CHAIN;

/// More objects of one kind that dial one Service are drawn as one box.
const MOST_CALLERS: usize = 3;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    Certificate(Id),
    Label(String),
}

#[derive(Default)]
struct Chart {
    numbers: BTreeMap<Key, usize>,
    nodes: String,
    edges: BTreeSet<(usize, usize, &'static str)>,
}

impl Explanation {
    /// A flowchart of who trusts which CA, what it signs, and who serves that.
    pub fn mermaid(&self) -> String {
        let mut chart = Chart::default();
        self.routes.iter().for_each(|route| self.draw_route(&mut chart, route));
        let all = self.certificates.sorted();
        let leaves = all.iter().filter(|certificate| !certificate.is_ca);
        let beside_own_leaf: BTreeSet<_> =
            leaves.flat_map(|leaf| leaf.key_in.iter().map(|secret| (&self.root_of(leaf).id, secret))).collect();
        for certificate in all {
            let node = chart.certificate(certificate);
            if let Some(issuer) = self.certificates.issuer_of(certificate) {
                let issuer = chart.certificate(issuer);
                chart.edges.insert((issuer, node, "-->|signs|"));
            }
            for user in &certificate.used_by {
                let user = chart.object(user);
                chart.edges.insert((node, user, "-->|used by|"));
            }
            for store in certificate.copies_in.iter().filter(|s| !beside_own_leaf.contains(&(&certificate.id, s))) {
                let store = chart.object(store);
                chart.edges.insert((store, node, "==>|trusts|"));
            }
        }
        let edges: String = chart.edges.iter().map(|(from, to, arrow)| format!("  n{from} {arrow} n{to}\n")).collect();
        format!("flowchart LR\n{}{edges}", chart.nodes)
    }

    fn root_of<'c>(&'c self, certificate: &'c CertificateView) -> &'c CertificateView {
        // Supplied CAs may sign each other.
        let lineage = std::iter::successors(Some(certificate), |child| self.certificates.issuer_of(child));
        lineage.take(LONGEST_CHAIN).last().unwrap_or(certificate)
    }

    fn draw_route(&self, chart: &mut Chart, route: &RouteView) {
        let mut callers: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for endpoint in &route.endpoints {
            let kind = endpoint.object.split('/').next().unwrap_or_default();
            callers.entry((kind, endpoint.bundle)).or_default().insert(endpoint.object.clone());
        }
        let served: Vec<_> = route.certificates.iter().filter_map(|id| self.certificates.get(id)).collect();
        for ((kind, bundle), mut objects) in callers {
            if objects.len() > MOST_CALLERS {
                objects = [format!("{} {kind}s/for {}", objects.len(), route.host)].into();
            }
            for object in objects {
                let caller = chart.object(&object);
                let is_trusted = |leaf: &&&CertificateView| match bundle {
                    BundleOutcome::Written => true,
                    BundleOutcome::Kept => leaf.issuer_id.is_some() || leaf.issuer == leaf.subject,
                    BundleOutcome::Empty | BundleOutcome::Unverified => false,
                };
                for leaf in served.iter().filter(is_trusted) {
                    let root = chart.certificate(self.root_of(leaf));
                    chart.edges.insert((caller, root, "==>|trusts|"));
                }
                let service = chart.service(route);
                chart.edges.insert((caller, service, "-.->|calls|"));
            }
        }
        for backend in &route.backends {
            let (service, workload) = (chart.service(route), chart.object(&backend.workload));
            chart.edges.insert((service, workload, "-.->"));
        }
    }
}

impl Chart {
    fn certificate(&mut self, certificate: &CertificateView) -> usize {
        let (kind, shape) = if certificate.is_ca { ("CA", ["{{", "}}"]) } else { ("Certificate", ["(", ")"]) };
        let supplied = if certificate.source.is_none() { ", supplied" } else { "" };
        let heading = format!("{kind}{supplied}, until {}", certificate.not_after.strftime("%Y-%m-%d"));
        self.node(Key::Certificate(certificate.id.clone()), shape, [&heading, certificate.title()])
    }

    fn object(&mut self, name: &str) -> usize {
        let (kind, rest) = name.split_once('/').unwrap_or((name, ""));
        self.node(Key::Label(name.into()), ["[", "]"], [kind, rest])
    }

    fn service(&mut self, route: &RouteView) -> usize {
        let status = route.status.to_string();
        self.node(Key::Label(format!("{} {status}", route.host)), ["([", "])"], [&route.host, &status])
    }

    fn node(&mut self, key: Key, [open, close]: [&str; 2], lines: [&str; 2]) -> usize {
        let next = self.numbers.len();
        *self.numbers.entry(key).or_insert_with(|| {
            self.nodes += &format!("  n{next}{open}\"{}\"{close}\n", lines.map(escape).join("<br>"));
            next
        })
    }
}

/// Mermaid reads HTML, Markdown, icons and formulas in labels, so all but the plainest characters become entities.
fn escape(text: &str) -> String {
    let spell = |c: char| match c {
        _ if c.is_alphanumeric() || " ,-./=".contains(c) => c.to_string(),
        _ => format!("#{};", u32::from(c)),
    };
    // `direction TB` is a statement even between quotes.
    printable(text).chars().map(spell).collect::<String>().replace("direction ", "direction#32;")
}
