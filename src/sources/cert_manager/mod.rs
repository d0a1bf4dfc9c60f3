//! Fulfils cert-manager Certificates whose issuers are in the stream or mapped to an authority.

mod injection;
mod issuers;
mod spec;

use std::collections::HashSet;

use self::issuers::Signing;
use self::spec::{Order, OutputFormat};
use crate::config::Feature;
use crate::finding::{Code, Result};
use crate::kube::{Kind, Object, Ref, Store};
use crate::pki::Identity;
use crate::plan::{Content, Context, Envelope, Issuance, Issuer, Layout, Material, Piece, Plan, Source};
use crate::survey::FileRole;

/// Each round fulfils one more level of a chain.
const ROUNDS: usize = 8;

struct Request<'a> {
    object: Object<'a>,
    secret: Ref,
    order: Order,
}

pub fn add<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>) -> Result<()> {
    let mut waiting = requests(cx, plan);
    let mut signers = HashSet::new();
    for _ in 0..ROUNDS {
        let mut unmade: HashSet<_> = waiting.iter().map(|request| request.secret.clone()).collect();
        for request in std::mem::take(&mut waiting) {
            match issuers::signing(cx, plan, &request, &unmade)? {
                Signing::Ready { issuer, object } => {
                    refuse_variables(cx, request.object)?;
                    fulfil(plan, &request, issuer, object)?;
                    signers.extend(object);
                    unmade.remove(&request.secret);
                }
                Signing::Waiting => waiting.push(request),
                Signing::Elsewhere(why, fix) => leave(plan, request.object, &why, &fix),
            }
        }
    }
    for request in waiting {
        leave(plan, request.object, "its chain of issuers has no end", "root the chain in a SelfSigned issuer");
    }
    injection::serve(cx, plan);
    issuers::remove_unnamed(cx, plan, signers);
    refuse_to_overwrite_cert_manager(cx, plan);
    Ok(())
}

/// The Certificates that nothing but their issuer could keep with cert-manager.
fn requests<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>) -> Vec<Request<'a>> {
    let certificates: Vec<_> = cx.survey.objects.of(Kind::Certificate).collect();
    let unservable = injection::unservable(cx, &certificates);
    let shared = issuers::shared_ca_secrets(cx);
    let request = |object: Object<'a>| {
        if cx.skips(&object) {
            return Err(("it is skipped".to_owned(), "stop skipping it".to_owned()));
        }
        let order =
            Order::read(object.spec()).map_err(|why| (why, "change that field if the chart lets you".into()))?;
        let secret = Ref::new(object.namespace, &order.spec.secret_name);
        if let Some(why) = unservable.get(&object) {
            return Err((
                why.clone(),
                "give certwire the object that needs the bundle, or drop that annotation".into(),
            ));
        } else if let Some(issuer) = shared.get(secret.name.as_str()) {
            return Err((
                format!("it is the CA of {issuer}, which other installs use"),
                issuers::how_to_map(issuer.name),
            ));
        } else if let Some(why) = cx.obstacle(&secret) {
            return Err((why, "change that if certwire is to issue it".into()));
        } else if plan.is_supplied(cx, &secret) {
            return Err((
                "its Secret holds a certificate that a person supplied".into(),
                "list that Secret under `adopt`".into(),
            ));
        }
        Ok(Request { object, secret, order })
    };
    let outcomes: Vec<_> = certificates.iter().map(|&object| (object, request(object))).collect();
    let kept = outcomes
        .into_iter()
        .filter_map(|(object, outcome)| outcome.map_err(|(why, fix)| leave(plan, object, &why, &fix)).ok());
    kept.collect()
}

fn leave<'a>(plan: &mut Plan<'a>, certificate: Object<'a>, why: &str, fix: &str) {
    plan.leave(certificate.place(), format!("{certificate} stays with cert-manager: {why}"), fix);
}

fn refuse_variables(cx: &Context, certificate: Object) -> Result<()> {
    let mut variables = certificate.spec().scalars().filter(|node| node.str().is_some_and(|text| text.contains("$(")));
    variables.find(|_| cx.envelope == Envelope::ResourceList).map_or(Ok(()), |variable| {
        let message = format!("{certificate} holds a variable, which kustomize fills in only after certwire has run");
        let fix = "turn `vars` into `replacements`, or run `kustomize build | certwire` in place of the function";
        Code::BadInput.says(message).at(certificate.place_of(variable)).fix(fix).fail()
    })
}

fn fulfil<'a>(plan: &mut Plan<'a>, request: &Request<'a>, issuer: Issuer, signer: Option<Object>) -> Result<()> {
    let Request { object, secret, order } = request;
    let (place, store, layout) = (object.place(), Store::secret(secret), Layout::standard());
    let identity = layout.identity(secret);
    let mut profile = order.profile.clone();
    if let Some(ca) = signer.map(|signer| signer.spec().get(if issuer == Issuer::Itself { "selfSigned" } else { "ca" }))
    {
        let urls = |field| ca.get(field).items().filter_map(|url| url.str()).map(Into::into).collect();
        (profile.crl_urls, profile.ocsp_urls) = (urls("crlDistributionPoints"), urls("ocspServers"));
        profile.issuer_urls = urls("issuingCertificateURLs");
    }
    let needs_own_ca = issuer == Issuer::Itself && !profile.is_ca;
    let issuance =
        Issuance { algorithm: order.algorithm, ..Issuance::new(profile, issuer, Source::CertManager, place.clone()) };
    let layout = if needs_own_ca {
        plan.issue_with_own_ca(identity, &secret.name, issuance)?;
        // Some programs use a self-signed `tls.crt` as their anchor.
        layout.with(FileRole::Authority, "tls.crt")
    } else {
        plan.issue(identity, issuance)?;
        layout
    };
    plan.write_pair(secret, identity, &layout, order.encoding)?;
    for format in &order.spec.additional_output_formats {
        let (name, content) = extra_entry(plan, &store, identity, order, format);
        plan.write(&store, name, content, Source::CertManager, &place)?;
    }

    let template = &order.spec.secret_template;
    let planned = plan.store(&store);
    (planned.origin, planned.labels, planned.annotations) =
        (Some(*object), template.labels.clone(), template.annotations.clone());
    plan.remove(*object, Source::CertManager);

    let mut overridden = order.spec.overridden();
    overridden.extend((needs_own_ca && order.spec.names_a_signature()).then_some("signatureAlgorithm"));
    if !overridden.is_empty() {
        let message =
            format!("{object} follows certwire's lifetime and rotation instead of `{}`", overridden.join("`, `"));
        plan.findings.push(
            Code::Overridden.says(message).at(place).fix("set `lifetime` and `generations` in the configuration"),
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
            let chain = plan.entry(store, "tls.crt").map(Content::materials).unwrap_or_default();
            ("tls-combined.pem", Content::of([Material::Key(identity, order.encoding)].into_iter().chain(chain)))
        }
    }
}

fn refuse_to_overwrite_cert_manager(cx: &Context, plan: &mut Plan) {
    let fulfilled = plan.removals.values().map(|(object, _)| *object).find(|object| object.kind == Kind::Certificate);
    if let Some(certificate) = fulfilled.filter(|_| cx.host.has_cert_manager && !cx.config.names(Feature::CertManager))
    {
        let message = format!(
            "cert-manager runs in this cluster, and a sync would overwrite the Secret that it keeps for {certificate}"
        );
        let fix = "choose in the configuration: `disable: [cert-manager]` leaves Certificates to it, `enable: [cert-manager]` takes them over";
        plan.findings.push(Code::CertManagerPresent.says(message).at(certificate.place()).fix(fix));
    }
}
