//! Checks on manifests as they stand, one family to a file. They know nothing of the plan.

mod entries;
mod handshake;
mod roles;

use std::collections::HashSet;

use jiff::Timestamp;

use crate::finding::{Code, Finding};
use crate::kube::{Object, Ref, Route, Store};
use crate::survey::Survey;

/// What a transform answers for.
pub struct Wired<'w, 'a> {
    /// Service ports of the input, each with a Secret that it now serves.
    pub routes: Vec<(&'w Route<'a>, &'w Ref)>,
    pub stores: Vec<&'w Store>,
    pub skips: &'w dyn Fn(&Object) -> bool,
}

/// The errors in a transform's output that are the transform's to report.
pub fn verify(output: &Survey, wired: &Wired, now: Timestamp) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (was, secret) in &wired.routes {
        for route in output.routes_to(&was.name).iter().filter(|route| route.port == was.port) {
            let endpoints = route.endpoints.iter().filter(|endpoint| !(wired.skips)(&endpoint.object));
            findings.extend(handshake::with_secret(output, route, endpoints, secret, now));
        }
    }
    let ours: HashSet<_> = wired.routes.iter().map(|(route, _)| (&route.name, route.port)).collect();
    for route in output.routes.iter().filter(|route| !ours.contains(&(&route.name, route.port))) {
        let endpoints = route.endpoints.iter().filter(|endpoint| !(wired.skips)(&endpoint.object));
        let faults = handshake::with_reissuable(output, route, endpoints, now);
        findings.extend(faults.into_iter().filter(|fault| matches!(fault.code, Code::SanMissing | Code::Expired)));
    }
    findings.extend(wired.stores.iter().flat_map(|store| entries::missing_from(output, store)));
    findings.extend(roles::built_in_overwrites(output));
    findings
}
