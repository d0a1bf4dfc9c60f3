//! Each Certificate by itself: what it asks for, or why it stays with cert-manager.

use std::collections::HashSet;

use super::guards::ChartCertificate;
use super::issuers::{self, Signer};
use super::spec::Order;
use super::{injection, secret_of};
use crate::context::Context;
use crate::finding::{Named, Reason};
use crate::kube::{Kind, Object, Ref};
use crate::plan::Plan;

pub struct WantedCertificate<'a> {
    pub object: Object<'a>,
    pub secret: Ref,
    /// Its Issuer or ClusterIssuer, if that is in the stream.
    pub issuer: Option<Object<'a>>,
    /// Whether `adopt` lists its Secret.
    pub is_adopted: bool,
    pub terms: Result<(Order, Signer), Reason>,
}

pub fn read<'a>(cx: &Context<'_, 'a>, plan: &Plan<'a>) -> Vec<WantedCertificate<'a>> {
    let certificates: Vec<_> = cx.survey.objects.of(Kind::Certificate).collect();
    let asked_out_of_reach = &injection::asked_out_of_reach(cx, &certificates);
    let cluster_issuers = &issuers::shared_ca_secrets(cx);
    let adopted: HashSet<_> = cx.config.adopt.iter().map(|listed| listed.resolve(cx.namespace())).collect();
    let terms = |object: Object<'a>, secret: &Ref, issuer| {
        let order = Order::read(object.spec()).map_err(|why| Reason::UnsupportedSpec(Named::of(why)));
        let certificate =
            ChartCertificate { cx, plan, object, secret, order: &order, asked_out_of_reach, cluster_issuers };
        certificate.reason_to_leave().map_or(Ok(()), Err)?;
        Ok((order?, Signer::of(cx, object, issuer)?))
    };
    let request = |object| {
        let (secret, issuer) = (secret_of(object), issuers::named_by(cx, object));
        WantedCertificate {
            terms: terms(object, &secret, issuer),
            is_adopted: adopted.contains(&secret),
            object,
            secret,
            issuer,
        }
    };
    certificates.iter().copied().map(request).collect()
}
