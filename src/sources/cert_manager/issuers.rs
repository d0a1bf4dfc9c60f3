//! Issuers and ClusterIssuers: which can sign here.

use std::collections::HashMap;

use crate::context::Context;
use crate::finding::{Named, Reason, Result};
use crate::kube::{Kind, Object, Ref};
use crate::plan::{Issuer, Plan};
use crate::sources::{configured, signers};

/// What takes an issuer's place.
pub enum IssuerSource {
    Itself,
    /// An authority of the configuration, and the key under which `issuers` lists it.
    Mapped {
        authority: String,
        listed: String,
    },
    /// The CA that this Secret holds, or will hold.
    Secret(Ref),
}

impl IssuerSource {
    pub fn of(cx: &Context, certificate: Object, issuer: Option<Object>) -> Result<Self, Reason> {
        let name = reference(certificate, "name").unwrap_or_default();
        if let Some((listed, authority)) = mapping(cx, name, issuer) {
            return Ok(Self::Mapped { authority: authority.clone(), listed: listed.clone() });
        } else if name.is_empty() {
            return Err(Reason::NoIssuer);
        }
        let issuer = issuer.ok_or_else(|| Reason::IssuerAbsent(Named::of(name)))?;
        if let Some(skipped) = cx.skipped(&issuer) {
            return Err(skipped);
        } else if issuer.spec().get("selfSigned").exists() {
            return Ok(Self::Itself);
        }
        match own_ca_secret(cx, issuer) {
            Some(secret) => Ok(Self::Secret(secret)),
            None if ca_secret(&issuer).is_some() => Err(Reason::SharedIssuer(Named::of(name))),
            None => Err(Reason::OutsideIssuer(Named::of(name))),
        }
    }

    pub fn resolve<'a>(&self, cx: &Context<'_, 'a>, plan: &mut Plan<'a>) -> Result<Option<Issuer>> {
        match self {
            Self::Itself => Ok(Some(Issuer::Itself)),
            Self::Mapped { authority, listed } => {
                configured::authority(cx, plan, authority, &format!("issuers.{listed}")).map(Some)
            }
            Self::Secret(secret) => signers::in_secret(cx, plan, secret),
        }
    }
}

/// The key under which `issuers` lists this issuer.
fn mapping<'c>(cx: &Context<'c, '_>, name: &str, object: Option<Object>) -> Option<(&'c String, &'c String)> {
    cx.config
        .issuers
        .iter()
        .find(|(listed, _)| *listed == name || object.is_some_and(|object| object.is_or_was_called(listed)))
}

/// A field of `issuerRef`, unless it is empty.
pub fn reference<'a>(certificate: Object<'a>, field: &str) -> Option<&'a str> {
    certificate.spec().at(&["issuerRef", field]).str().filter(|text| !text.is_empty())
}

/// A Certificate's Issuer or ClusterIssuer, if it is in the stream.
pub fn named_by<'a>(cx: &Context<'_, 'a>, certificate: Object<'a>) -> Option<Object<'a>> {
    let (objects, field) = (&cx.survey.objects, |field| reference(certificate, field));
    let kind = Kind::of(field("group").unwrap_or(Kind::Issuer.group()), field("kind").unwrap_or("Issuer"));
    let found = objects.find(kind, &objects.resolve_in(&certificate, kind, certificate.namespace, field("name")?));
    found.filter(|object| matches!(object.kind, Kind::Issuer | Kind::ClusterIssuer))
}

pub fn ca_secret<'a>(issuer: &Object<'a>) -> Option<&'a str> {
    issuer.spec().at(&["ca", "secretName"]).str()
}

/// The Secret that a CA Issuer signs with. A ClusterIssuer's is in cert-manager's namespace.
pub fn own_ca_secret(cx: &Context, issuer: Object) -> Option<Ref> {
    let name = ca_secret(&issuer).filter(|_| issuer.kind == Kind::Issuer)?;
    Some(cx.survey.objects.resolve_in(&issuer, Kind::Secret, issuer.namespace, name))
}

/// The names of the Secrets that unmapped CA ClusterIssuers sign with.
pub fn shared_ca_secrets<'a>(cx: &Context<'_, 'a>) -> HashMap<&'a str, Object<'a>> {
    let unmapped =
        cx.survey.objects.of(Kind::ClusterIssuer).filter(|issuer| mapping(cx, issuer.name, Some(*issuer)).is_none());
    unmapped.filter_map(|issuer| Some((ca_secret(&issuer)?, issuer))).collect()
}
