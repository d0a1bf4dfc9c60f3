//! Finds the CA that verifies a Service, whoever made its certificate.

use crate::config::Reference;
use crate::context::Context;
use crate::finding::Result;
use crate::kube::{Kind, Ref};
use crate::pki::{self, Certificate};
use crate::plan::{Block, Plan};
use crate::policy::{self, ServedCertificate};

/// What a Service serves, and from which Secret.
pub fn served<'s, 'a>(
    cx: &Context<'s, 'a>,
    plan: &Plan<'a>,
    service: &Ref,
) -> Option<(Ref, ServedCertificate<'s, 'a>)> {
    let route = cx.survey.route_to(service);
    let mut served = route.backends.iter().filter_map(|backend| policy::served(cx, plan, &route, backend));
    served.find_map(|served| Some((served.secret, served.certificate?)))
}

pub fn anchor<'a>(cx: &Context<'_, 'a>, plan: &Plan<'a>, reference: &Reference, path: &str) -> Result<Block> {
    let service = cx.object_of(Kind::Service, reference, path)?;
    let configured = plan.configured.server(&service.reference()).map(ServedCertificate::Ours);
    let fault = |message: String, fix: &str| Box::new(cx.config.fault(path, message).fix(fix));
    match configured.or_else(|| Some(served(cx, plan, &service.reference())?.1)) {
        Some(ServedCertificate::Ours(identity)) => Ok(plan.certificates.anchor(identity)),
        Some(ServedCertificate::Supplied(pair)) => {
            supplied_anchor(cx, pair.chain()).map(Block::Supplied).ok_or_else(|| {
                let message = format!("the CA of the certificate that {service} serves is not in the manifests");
                fault(
                    message,
                    "add the CA to the Service's Secret as `ca.crt`, or list that Secret under `adopt` to have \
                     certwire reissue it",
                )
            })
        }
        None => Err(fault(
            format!("{service} serves no certificate that is in the manifests"),
            "list the Service under `servers`, so that certwire issues it one",
        )),
    }
}

/// The highest certificate in the stream that a chain leads to.
fn supplied_anchor(cx: &Context, chain: &[Certificate]) -> Option<Certificate> {
    let is_root = |certificate: &Certificate| certificate.is_signed_by(certificate);
    let known = cx.survey.inventory.values.iter().flat_map(|field| &field.certificates);
    let anchors = known.filter(|known| Some(*known) != chain.first() || is_root(known));
    anchors
        .filter(|known| pki::chains_to(chain, std::slice::from_ref(known)))
        .max_by_key(|known| is_root(known))
        .cloned()
}
