//! Fulfils cert-manager Certificates whose issuers are in the stream or mapped to an authority.

mod chains;
mod fulfil;
mod guards;
mod injection;
mod issuers;
mod keystores;
mod removal;
mod requests;
mod running;
mod shims;
mod spec;

use std::collections::HashSet;

use self::chains::Chains;
use self::shims::Shim;
use crate::config::Feature;
use crate::context::Context;
use crate::finding::{Code, Result};
use crate::kube::{Kind, Object, Ref};
use crate::pki::{Profile, Usage};
use crate::plan::Plan;
use crate::sight::Presence;

pub fn add<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>) -> Result<()> {
    let requests = requests::read(cx, plan);
    if requests.is_empty() {
        injection::serve(cx, plan);
        return Ok(());
    }
    let (shims, out_of_reach) = (Shim::all(cx), injection::out_of_reach(cx));
    let dialled = injection::dialled(cx, &requests);
    let mut signers = HashSet::new();
    for request in Chains::new(cx, plan, &requests).decide(plan, &shims, &out_of_reach) {
        let Ok((order, signer)) = &request.terms else { continue };
        let Some(issuer) = signer.resolve(cx, plan)? else { continue };
        let is_dialled = dialled.contains(&request.secret);
        fulfil::fulfil(cx, plan, request, (order, issuer), is_dialled)?;
        plan.findings.extend(running::key_in_use(cx, request, order, is_dialled));
        plan.findings
            .extend(out_of_reach.get(&request.secret).and_then(|asker| injection::stranded(cx, request, asker)));
        signers.extend(request.issuer);
    }
    injection::serve(cx, plan);
    shims::silence(cx, plan, &shims);
    removal::remove_unnamed(cx, plan, signers);
    refuse_to_overwrite_cert_manager(cx, plan);
    Ok(())
}

/// The Secret that a Certificate asks for.
pub fn secret_of(certificate: Object) -> Ref {
    Ref::new(certificate.namespace, certificate.spec().get("secretName").str().unwrap_or_default())
}

/// Whether a certificate itself shows that it is for a TLS server or client.
fn is_for_tls(profile: &Profile) -> bool {
    !profile.names.is_empty() || [Usage::ServerAuth, Usage::ClientAuth].iter().any(|it| profile.usages.contains(it))
}

/// Argo CD's plugin cannot see whose Secrets are running, so the user has to choose.
fn must_ask(cx: &Context) -> bool {
    cx.install.scope.is_some() && cx.live.is_none() && !cx.config.names(Feature::CertManager)
}

fn refuse_to_overwrite_cert_manager(cx: &Context, plan: &mut Plan) {
    let fulfilled = plan.objects.removals().map(|(object, _)| *object).find(|object| object.kind == Kind::Certificate);
    if let Some(certificate) = fulfilled.filter(|_| cx.cert_manager() == Presence::Installed && must_ask(cx)) {
        let message = format!(
            "cert-manager runs in this cluster, and a sync would overwrite the Secret that cert-manager writes for \
             {certificate}"
        );
        let fix = "choose in certwire's configuration: `disable: [cert-manager]` leaves Certificates to \
                   cert-manager, and `enable: [cert-manager]` has certwire issue them";
        plan.findings.push(Code::CertManagerPresent.says(message).at(certificate.place()).fix(fix));
    }
}
