//! The checks that a transform's output must pass.

use std::collections::HashSet;

use jiff::Timestamp;

use super::{entries, handshake, roles, selectors, spread};
use crate::finding::{Code, Finding, Severity};
use crate::kube::{Endpoint, Object, Ref, Route, Store};
use crate::survey::{Survey, has_helm_shape};

/// What a transform changed, and so has to verify.
pub struct Wired<'w, 'a> {
    /// Service ports of the input, each with a Secret that it now serves.
    pub routes: Vec<(&'w Route<'a>, &'w Ref)>,
    pub stores: Vec<&'w Store>,
    pub skips: &'w (dyn Fn(&Object) -> bool + Sync),
}

/// The faults in a transform's output that are the transform's to report.
pub fn verify(output: &Survey, wired: &Wired, now: Timestamp) -> Vec<Finding> {
    let mut findings = spread(&wired.routes, |(was, secret)| {
        let routes = output.routes_to(&was.name).iter().filter(|route| route.port == was.port);
        routes.flat_map(|route| with_secret(output, route, &wired.endpoints(route), secret, now)).collect()
    });
    let ours: HashSet<_> = wired.routes.iter().map(|(route, _)| (&route.name, route.port)).collect();
    let others: Vec<_> = output.routes.iter().filter(|route| !ours.contains(&(&route.name, route.port))).collect();
    findings.extend(spread(&others, |route| with_reissuable(output, route, &wired.endpoints(route), now)));
    findings.extend(wired.stores.iter().flat_map(|store| entries::awaited(output, store, |_| true)));
    findings.extend(roles::built_in_overwrites(output));
    findings
}

impl Wired<'_, '_> {
    fn endpoints<'a>(&self, route: &Route<'a>) -> Vec<Endpoint<'a>> {
        route.endpoints.iter().copied().filter(|endpoint| !(self.skips)(&endpoint.object)).collect()
    }
}

/// Why the API server would refuse the certificate in this Secret.
fn with_secret<'a>(
    survey: &Survey<'a>,
    route: &Route<'a>,
    endpoints: &[Endpoint<'a>],
    secret: &Ref,
    now: Timestamp,
) -> Vec<Finding> {
    let pairs = survey.inventory.pairs(secret).into_iter();
    match pairs.max_by_key(|pair| (pair.leaf.covers(&route.name.host()), pair.suits_a_server())) {
        Some(pair) => handshake::faults(survey, route, endpoints, pair.value, now),
        None => {
            vec![
                Code::KeyMismatch
                    .says(format!("Secret {secret} holds no certificate with a matching private key"))
                    .at(route.place()),
            ]
        }
    }
}

/// Faults in a served certificate that certwire was not asked to manage: another install's, an old one of Helm's,
/// or a person's. One that a person chose may be replaced before it is served, so a missing name is only a warning.
fn with_reissuable<'a>(
    survey: &Survey<'a>,
    route: &Route<'a>,
    endpoints: &[Endpoint<'a>],
    now: Timestamp,
) -> Vec<Finding> {
    let pairs = route.backends.iter().filter_map(|backend| {
        let served = survey.served(route, backend).filter(|served| served.is_proven)?;
        Some((&survey.workloads[backend.workload], served.certificate?))
    });
    let faults = pairs.flat_map(|(workload, pair)| {
        let errors: &[Code] = match pair.leaf.mark() {
            Some(_) => &[Code::SanMissing, Code::Expired],
            None if has_helm_shape(pair.leaf) => &[Code::Expired],
            None => &[],
        };
        let faults = handshake::faults(survey, route, endpoints, pair.value, now).into_iter();
        faults
            .filter_map(|fault| match fault.code {
                code if errors.contains(&code) => Some(fault),
                Code::SanMissing => Some(fault.severity(Severity::Warning)),
                _ => None,
            })
            // A new certificate for the wrong pods would only let them answer calls that are not meant for them.
            .map(|fault| match selectors::advice(survey, route, workload).filter(|_| fault.code == Code::SanMissing) {
                Some(advice) => fault.fix(advice),
                None => handshake::or_reissue(fault, pair.value),
            })
            .collect::<Vec<_>>()
    });
    faults.collect()
}
