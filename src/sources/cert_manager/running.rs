//! What a Certificate's Secret holds already, in the cluster or in the stream.

use super::is_for_tls;
use super::requests::WantedCertificate;
use super::spec::Order;
use crate::context::Context;
use crate::finding::{Code, Finding, in_flow_style};
use crate::kube::{Ref, Store};
use crate::pki::{self, Certificate, Identity};
use crate::survey::{Pair, Survey};

fn surveys<'s, 'a>(cx: &Context<'s, 'a>) -> impl Iterator<Item = &'s Survey<'a>> {
    cx.live.into_iter().chain([cx.survey])
}

fn own_certificates(cx: &Context, survey: &Survey, secret: &Ref) -> Vec<Certificate> {
    let values = survey.inventory.pem_fields_in(&Store::secret(secret));
    values.flat_map(|(_, value)| &value.certificates).filter(|held| cx.is_own(held)).cloned().collect()
}

/// Whether certwire has written this Secret. In the first step of a move it has only added its CA. That CA is there too
/// if cert-manager signs with it, but then the certificate beside it chains to it.
pub fn is_taken_over(cx: &Context, secret: &Ref) -> bool {
    surveys(cx).any(|survey| {
        let own = own_certificates(cx, survey, secret);
        let is_ordered = |pair: &Pair| !cx.is_own(pair.leaf) && pki::chains_to(pair.chain(), &own);
        !own.is_empty() && !survey.inventory.pairs(secret).iter().any(is_ordered)
    })
}

/// Whether certwire has given this self-signed certificate a CA, which others may trust by now.
pub fn has_own_ca(cx: &Context, secret: &Ref, leaf: Identity) -> bool {
    let mut marks = surveys(cx).flat_map(|survey| own_certificates(cx, survey, secret)).filter_map(|own| own.mark());
    marks.any(|mark| mark.issuer == Some(Identity::issuer_of(leaf)))
}

/// A key in the cluster that certwire did not derive.
pub fn foreign_key<'s, 'a>(cx: &Context<'s, 'a>, secret: &Ref) -> Option<Pair<'s, 'a>> {
    cx.live?.inventory.pairs(secret).into_iter().find(|pair| pair.leaf.mark().is_none())
}

/// Three deploys replace a key only for those who verify it through a bundle that certwire writes.
pub fn key_in_use(cx: &Context, request: &WantedCertificate, order: &Order, is_dialled: bool) -> Option<Finding> {
    let running = foreign_key(cx, &request.secret).filter(|_| !request.is_adopted)?.leaf.profile();
    let why = if running.is_ca {
        order
            .spec
            .never_rotates()
            .then_some("it belongs to a CA with `rotationPolicy: Never`, which clients outside this install may trust")
    } else {
        (!is_dialled && !is_for_tls(running))
            .then_some("its certificate has no SAN and no TLS usage, so the key may sign tokens or encrypt data")
    }?;
    let WantedCertificate { object, secret, .. } = request;
    let message = format!(
        "certwire would give {object} a new private key, but the current key in Secret {secret} may still be needed: \
         {why}"
    );
    let [skip, adopt] = [object.to_string(), secret.to_string()].map(|name| in_flow_style(&name));
    let fix = format!(
        "to leave that key to cert-manager, add `skip: [{skip}]` to certwire's configuration.\n\
         If nothing depends on the key, add `adopt: [{adopt}]` to have certwire replace it"
    );
    Some(Code::KeyInUse.says(message).at(object.place()).fix(fix))
}
