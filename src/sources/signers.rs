//! CAs that a person supplied, checked before they sign.

use std::sync::Arc;

use crate::context::Context;
use crate::finding::{Code, Place, Result};
use crate::kube::{Ref, Store};
use crate::pki::{Certificate, PrivateKey};
use crate::plan::{Issuer, Plan, SuppliedCa};

/// The CA whose certificate and key a Secret holds or will hold.
pub fn in_secret(cx: &Context, plan: &Plan, secret: &Ref) -> Result<Option<Issuer>> {
    let ours = plan.stores.pairs_in(secret);
    if !ours.is_empty() {
        return Ok(ours.into_iter().find(|identity| plan.certificates.is_ca(*identity)).map(Issuer::Ours));
    }
    let inventory = &cx.survey.inventory;
    let values: Vec<_> = inventory.pem_fields_in(&Store::secret(secret)).map(|(_, value)| value).collect();
    let known: Vec<_> = values.iter().flat_map(|value| value.certificates.iter().cloned()).collect();
    let pair = inventory.pairs(secret).into_iter().max_by_key(|pair| pair.leaf.can_sign());
    let unpaired = || Some((known.first()?, values.iter().flat_map(|value| value.keys()).next()?, *values.first()?));
    let found = pair.map(|pair| (pair.leaf, pair.key, pair.value)).or_else(unpaired);
    found.map(|(certificate, key, value)| supplied(cx, certificate, &known, key, value.place())).transpose()
}

/// `known` may hold the CAs above it.
pub fn supplied(
    cx: &Context,
    certificate: &Certificate,
    known: &[Certificate],
    key: &PrivateKey,
    place: Place,
) -> Result<Issuer> {
    let mut ca = SuppliedCa { certificate: certificate.clone(), above: Vec::new(), key: key.clone(), place };
    while let Some(parent) = known.iter().find(|next| is_next(&ca, next)) {
        ca.above.push(parent.clone());
    }
    let fail = |code: Code, certificate: &Certificate, fault: String, fix| {
        let subject = &certificate.profile().subject;
        code.says(format!("the supplied CA `{subject}` {fault}")).at(ca.place.clone()).fix(fix).fail()
    };
    if key.public() != certificate.public_key() {
        return fail(
            Code::KeyMismatch,
            certificate,
            "does not match its key".into(),
            "supply the key that belongs to it",
        );
    }
    for certificate in ca.chain() {
        let validity = certificate.validity();
        if !certificate.can_sign() {
            return fail(
                Code::WrongUsage,
                certificate,
                "may not sign certificates".into(),
                "supply a certificate with CA:TRUE",
            );
        } else if validity.not_after < cx.now {
            return fail(
                Code::Expired,
                certificate,
                format!("expired at {}", validity.not_after),
                "supply a current CA",
            );
        } else if cx.now < validity.not_before {
            return fail(
                Code::NotYetValid,
                certificate,
                format!("is not valid before {}", validity.not_before),
                "check this machine's clock, and that of the machine that issued the CA",
            );
        }
    }
    Ok(Issuer::Supplied(Arc::new(ca)))
}

fn is_next(ca: &SuppliedCa, candidate: &Certificate) -> bool {
    let is_known = ca.chain().any(|known| known.public_key() == candidate.public_key());
    !is_known && ca.chain().last().is_some_and(|top| top.is_signed_by(candidate))
}
