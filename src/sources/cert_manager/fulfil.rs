//! Writes the Secret that one Certificate asks for.

use super::requests::WantedCertificate;
use super::spec::{Order, OutputFormat};
use super::{is_for_tls, keystores, running};
use crate::context::{Context, Envelope};
use crate::finding::{Code, Result};
use crate::kube::{Object, Store};
use crate::pki::Identity;
use crate::plan::{Block, Content, Issuance, Issuer, Layout, Piece, Plan, Source};
use crate::survey::FileRole;

fn refuse_variables(cx: &Context, certificate: Object) -> Result<()> {
    let mut variables = certificate.spec().scalars().filter(|node| node.str().is_some_and(|text| text.contains("$(")));
    variables.find(|_| cx.envelope == Envelope::ResourceList).map_or(Ok(()), |variable| {
        let message = format!("{certificate} holds a variable, which kustomize fills in only after certwire has run");
        let fix = "turn `vars` into `replacements`, or run `kustomize build | certwire` in place of the function";
        Code::BadInput.says(message).at(certificate.place_of(variable)).fix(fix).fail()
    })
}

/// `is_dialled` says whether an endpoint asks for its CA, or would be served it.
pub fn fulfil<'a>(
    cx: &Context<'_, 'a>,
    plan: &mut Plan<'a>,
    request: &WantedCertificate<'a>,
    (order, issuer): (&Order, Issuer),
    is_dialled: bool,
) -> Result<()> {
    let WantedCertificate { object, secret, issuer: signer, .. } = request;
    refuse_variables(cx, *object)?;
    let (place, store, layout) = (object.place(), Store::secret(secret), Layout::standard());
    let identity = layout.identity(secret);
    let mut profile = order.profile.clone();
    if let Some(ca) = signer.map(|signer| signer.spec().get(if issuer == Issuer::Itself { "selfSigned" } else { "ca" }))
    {
        let urls = |field| ca.get(field).items().filter_map(|url| url.str()).map(Into::into).collect();
        (profile.crl_urls, profile.ocsp_urls) = (urls("crlDistributionPoints"), urls("ocspServers"));
        profile.issuer_urls = urls("issuingCertificateURLs");
    }
    // Outside TLS a verifier may take the public key from `ca.crt`. What signs must have a name (RFC 5280, 4.1.2.4).
    let may_sign_itself = || {
        !is_dialled
            && !is_for_tls(&profile)
            && !profile.subject.is_empty()
            && !running::has_own_ca(cx, secret, identity)
    };
    let needs_own_ca = issuer == Issuer::Itself && !profile.is_ca && !may_sign_itself();
    let issuance =
        Issuance { algorithm: order.algorithm, ..Issuance::new(profile, issuer, Source::CertManager, place.clone()) };
    let layout = if needs_own_ca {
        plan.certificates.add_with_own_ca(identity, &secret.name, issuance)?;
        // Some programs use a self-signed `tls.crt` as their anchor.
        layout.with(FileRole::Authority, "tls.crt")
    } else {
        plan.certificates.add(identity, issuance)?;
        layout
    };
    plan.write_pair(secret, identity, &layout, order.encoding)?;
    for format in &order.spec.additional_output_formats {
        let (name, content) = extra_entry(plan, &store, identity, order, format);
        plan.stores.write(&store, name, content, Source::CertManager, &place)?;
    }
    if let Some(password) = &order.store_password {
        keystores::write(plan, *object, &store, identity, password)?;
    }

    let template = &order.spec.secret_template;
    let planned = plan.stores.edit(&store);
    (planned.origin, planned.labels, planned.annotations) =
        (Some(*object), template.labels.clone(), template.annotations.clone());
    planned.annotations.extend(order.spec.keystores.annotation());
    plan.objects.remove(*object, Source::CertManager);

    let mut overridden = order.spec.overridden();
    overridden.extend((needs_own_ca && order.spec.names_a_signature()).then_some("signatureAlgorithm"));
    if !overridden.is_empty() {
        let message = format!(
            "certwire issues {object} with its own lifetime and rotation, and ignores `{}`",
            overridden.join("`, `")
        );
        plan.findings.push(
            Code::Overridden
                .says(message)
                .at(place)
                .fix("to change those, set `lifetime` and `generations` in certwire's configuration"),
        );
    }
    Ok(())
}

fn extra_entry(
    plan: &Plan,
    store: &Store,
    identity: Identity,
    order: &Order,
    format: &OutputFormat,
) -> (&'static str, Content) {
    match format {
        OutputFormat::Der => ("key.der", Content(vec![Piece::DerKey(identity, order.encoding)])),
        OutputFormat::CombinedPem => {
            let chain = plan.stores.entry(store, "tls.crt").map(Content::blocks).unwrap_or_default();
            ("tls-combined.pem", Content::of([Block::Key(identity, order.encoding)].into_iter().chain(chain)))
        }
    }
}
