//! Each Certificate by itself: what it asks for, or why it stays with cert-manager.

use std::collections::HashSet;

use super::guards::ChartCertificate;
use super::issuers::{self, IssuerSource};
use super::spec::Order;
use super::{injection, running, secret_of};
use crate::config::Feature;
use crate::context::Context;
use crate::finding::{Named, Reason};
use crate::kube::{Kind, Object, Ref};
use crate::plan::Plan;
use crate::sight::Presence;

pub struct WantedCertificate<'a> {
    pub object: Object<'a>,
    pub secret: Ref,
    /// Its Issuer or ClusterIssuer, if that is in the stream.
    pub issuer: Option<Object<'a>>,
    /// Whether `adopt` lists its Secret.
    pub is_adopted: bool,
    pub terms: Result<(Order, IssuerSource), Reason>,
}

pub fn read<'a>(cx: &Context<'_, 'a>, plan: &Plan<'a>) -> Vec<WantedCertificate<'a>> {
    let certificates: Vec<_> = cx.survey.objects.of(Kind::Certificate).collect();
    let asked_out_of_reach = &injection::asked_out_of_reach(cx, &certificates);
    let cluster_issuers = &issuers::shared_ca_secrets(cx);
    let adopted: HashSet<_> = cx.config.adopt.iter().map(|listed| listed.resolve(cx.namespace())).collect();
    let terms = |object: Object<'a>, secret: &Ref, issuer| {
        let order = Order::read(cx, object).map_err(|why| Reason::UnsupportedSpec(Named::of(why)));
        let certificate =
            ChartCertificate { cx, plan, object, secret, order: &order, asked_out_of_reach, cluster_issuers };
        certificate.reason_to_leave().map_or(Ok(()), Err)?;
        Ok((order?, IssuerSource::of(cx, object, issuer)?))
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
    let mut requests: Vec<_> = certificates.iter().copied().map(request).collect();
    leave_to_an_installed_cert_manager(cx, &mut requests);
    requests
}

/// A mapped issuer is a choice for its own Certificates alone, so their Secrets do not show that the rest was taken over.
fn leave_to_an_installed_cert_manager(cx: &Context, requests: &mut [WantedCertificate]) {
    let is_unmapped =
        |request: &WantedCertificate| matches!(request.terms, Ok((_, IssuerSource::Itself | IssuerSource::Secret(_))));
    // Whoever passes a dump of their own is moving the install on purpose.
    let is_chosen = cx.config.names(Feature::CertManager) || cx.live.is_some() && !cx.sight.is_dump_complete;
    if cx.sight.cert_manager != Presence::Installed
        || is_chosen
        || super::must_ask(cx)
        || requests.iter().any(|request| is_unmapped(request) && running::is_taken_over(cx, &request.secret))
    {
        return;
    }
    for request in requests.iter_mut().filter(|request| is_unmapped(request)) {
        request.terms = Err(Reason::CertManagerInstalled);
    }
}
