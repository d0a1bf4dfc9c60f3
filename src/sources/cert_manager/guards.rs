//! Why one Certificate stays with cert-manager, whatever the others do. `issuers` and `chains` add further reasons.

use std::collections::HashMap;

use super::spec::Order;
use crate::context::Context;
use crate::finding::{Named, Reason};
use crate::kube::{Object, Ref};
use crate::plan::Plan;
use crate::policy;

/// In order: the first that objects gives the reason.
const GUARDS: &[fn(&ChartCertificate) -> Option<Reason>] = &[
    is_skipped,
    spec_is_unsupported,
    ca_is_asked_for_out_of_reach,
    is_the_ca_of_a_cluster_issuer,
    secret_is_unwritable,
    secret_is_supplied,
];

pub struct ChartCertificate<'c, 'a> {
    pub cx: &'c Context<'c, 'a>,
    pub plan: &'c Plan<'a>,
    pub object: Object<'a>,
    pub secret: &'c Ref,
    pub order: &'c Result<Order, Reason>,
    /// The Secrets whose CA is asked for where certwire cannot put it.
    pub asked_out_of_reach: &'c HashMap<Ref, Reason>,
    /// The unmapped CA ClusterIssuers, by the name of their Secret.
    pub cluster_issuers: &'c HashMap<&'a str, Object<'a>>,
}

impl ChartCertificate<'_, '_> {
    pub fn reason_to_leave(&self) -> Option<Reason> {
        policy::first_that_counts(self.cx, self.secret, GUARDS.iter().filter_map(|guard| guard(self)))
    }
}

fn is_skipped(it: &ChartCertificate) -> Option<Reason> {
    it.cx.skipped(&it.object)
}

fn spec_is_unsupported(it: &ChartCertificate) -> Option<Reason> {
    it.order.as_ref().err().cloned()
}

fn ca_is_asked_for_out_of_reach(it: &ChartCertificate) -> Option<Reason> {
    it.asked_out_of_reach.get(it.secret).cloned()
}

fn is_the_ca_of_a_cluster_issuer(it: &ChartCertificate) -> Option<Reason> {
    it.cluster_issuers.get(it.secret.name.as_str()).map(|issuer| Reason::SharedIssuer(Named::of(issuer.name)))
}

fn secret_is_unwritable(it: &ChartCertificate) -> Option<Reason> {
    policy::unwritable(it.cx, it.secret)
}

fn secret_is_supplied(it: &ChartCertificate) -> Option<Reason> {
    policy::supplied(it.cx, it.plan, it.secret)
}
