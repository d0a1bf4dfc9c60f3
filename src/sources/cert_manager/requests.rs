//! Each Certificate by itself: what it asks for, or why it stays with cert-manager.

use std::collections::HashSet;

use super::issuers::{self, Signer};
use super::spec::Order;
use super::{injection, secret_of};
use crate::kube::{Kind, Object, Ref};
use crate::plan::{Context, Plan};

pub struct Request<'a> {
    pub object: Object<'a>,
    pub secret: Ref,
    /// Its Issuer or ClusterIssuer, if that is in the stream.
    pub issuer: Option<Object<'a>>,
    /// Whether `adopt` lists its Secret.
    pub is_adopted: bool,
    pub terms: Result<(Order, Signer), Stay>,
}

/// Why a Certificate stays with cert-manager, and how to change that.
#[derive(Clone)]
pub struct Stay {
    pub why: String,
    pub fix: String,
}

impl Stay {
    pub fn new(why: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { why: why.into(), fix: fix.into() }
    }
}

pub fn read<'a>(cx: &Context<'_, 'a>, plan: &Plan<'a>) -> Vec<Request<'a>> {
    let certificates: Vec<_> = cx.survey.objects.of(Kind::Certificate).collect();
    let unservable = injection::unservable(cx, &certificates);
    let shared = issuers::shared_ca_secrets(cx);
    let adopted: HashSet<_> = cx.config.adopt.iter().map(|listed| listed.resolve(cx.namespace())).collect();
    let terms = |object: Object<'a>, secret: &Ref, issuer| {
        if cx.skips(&object) {
            return Err(Stay::new("it is skipped", "stop skipping it"));
        }
        let order =
            Order::read(object.spec()).map_err(|why| Stay::new(why, "change that field if the chart lets you"))?;
        if let Some(why) = unservable.get(&object) {
            Err(Stay::new(why, "give certwire the object that needs the bundle, or drop that annotation"))
        } else if let Some(issuer) = shared.get(secret.name.as_str()) {
            Err(Stay::new(
                format!("it is the CA of {issuer}, which other installs use"),
                issuers::how_to_map(issuer.name),
            ))
        } else if let Some(why) = cx.obstacle(secret) {
            Err(Stay::new(why, "change that if certwire is to issue it"))
        } else if plan.is_supplied(cx, secret) {
            Err(Stay::new("its Secret holds a certificate that a person supplied", "list that Secret under `adopt`"))
        } else {
            Ok((order, Signer::of(cx, object, issuer)?))
        }
    };
    let request = |object| {
        let (secret, issuer) = (secret_of(object), issuers::named_by(cx, object));
        Request { terms: terms(object, &secret, issuer), is_adopted: adopted.contains(&secret), object, secret, issuer }
    };
    certificates.iter().copied().map(request).collect()
}
