//! Why a CA that the chart generated has to stay as it is, with everything that it signed.

use super::Adoption;
use super::copies::Copies;
use crate::config::Feature;
use crate::finding::{Named, Reason};
use crate::kube::{Kind, Ref};
use crate::pki::Certificate;
use crate::policy;
use crate::survey::Location;

/// In order: the first that objects gives the reason.
const GUARDS: &[fn(&Generated) -> Option<Reason>] = &[
    holder_is_skipped,
    hidden_hook_depends_on_it,
    sibling_is_unseen,
    key_is_shared,
    hidden_hook_may_trust_it,
    copy_is_no_pem,
];

pub struct Generated<'c, 's, 'a> {
    pub adoption: &'c Adoption<'c, 's, 'a>,
    /// The leaves, and then the CA if that is to be replaced too.
    pub members: &'c [&'s Certificate],
    /// `None` if the chart did not write it anywhere.
    pub ca: Option<&'s Certificate>,
    pub copies: &'c Copies<'s, 'a>,
    /// Whether `adopt` lists it, or the running install has certwire's certificates in its place.
    pub is_claimed: bool,
}

impl Generated<'_, '_, '_> {
    pub fn reason_to_leave(&self) -> Option<Reason> {
        GUARDS.iter().find_map(|guard| guard(self))
    }
}

fn holder_is_skipped(Generated { adoption, members, .. }: &Generated) -> Option<Reason> {
    let places = |member| adoption.lineage.places(member).iter().copied().chain(adoption.skipped_holder(member));
    members.iter().copied().flat_map(places).find_map(|field| adoption.cx.skipped(&field.object))
}

/// A hidden hook comes from the second render, so it holds that render's version of a certificate, or a relative of it.
fn hidden_hook_depends_on_it(Generated { adoption, members, ca, .. }: &Generated) -> Option<Reason> {
    let cx = adoption.cx;
    let again = cx.again.filter(|again| !again.hidden_hooks.is_empty())?;
    let twin = |member: &&Certificate| again.counterpart_of(member, adoption.lineage.places(member));
    let twins: Vec<_> = members.iter().filter_map(twin).collect();
    let signs =
        |ca: &Certificate, below: &Certificate| *below.issuer() == ca.profile().subject && below.is_signed_by(ca);
    let is_related = |held: &Certificate| {
        twins.iter().any(|&twin| held == twin || signs(twin, held) || ca.is_none() && signs(held, twin))
    };
    // Unless the hook brings a new CA at every upgrade, a running install works as it is.
    let is_taken_over = members.iter().any(|member| adoption.is_taken_over(member));
    let hidden = cx.survey.inventory.values.iter().filter(|value| cx.is_hidden(&value.object));
    let mut hidden = hidden.filter(|value| !is_taken_over || policy::runs_at_upgrades(&value.object));
    let holder = hidden.find(|value| {
        value.certificates.iter().any(is_related)
            || value.keys().any(|key| twins.iter().any(|twin| twin.public_key() == key.public()))
    })?;
    cx.skipped(&holder.object)
}

/// An endpoint that trusts the CA is served a Secret that is absent from the stream, and that the CA may have signed.
fn sibling_is_unseen(Generated { adoption, members, .. }: &Generated) -> Option<Reason> {
    if adoption.cx.has_whole_render() {
        return None;
    }
    let survey = adoption.cx.survey;
    let places = members.iter().flat_map(|member| adoption.lineage.places(member));
    let service = |location: &Location| match location {
        Location::Bundle(endpoint) => endpoint.service(&survey.objects),
        _ => None,
    };
    let mut services: Vec<_> = places.filter_map(|field| service(&field.location)).collect();
    services.dedup();
    let routes = services.iter().flat_map(|service| survey.routes_to(service));
    let served = routes.flat_map(|route| route.backends.iter().filter_map(|backend| survey.served(route, backend)));
    let is_unseen =
        |secret: &Ref| survey.objects.find(Kind::Secret, secret).is_none() && survey.maker(secret).is_none();
    served.map(|served| served.secret).find(is_unseen).map(|secret| Reason::SiblingUnseen(Named::of(secret)))
}

fn key_is_shared(Generated { adoption, members, .. }: &Generated) -> Option<Reason> {
    let is_shared = |member: &&Certificate| {
        adoption.lineage.shares_its_key(member) || adoption.replacements.keys.contains_key(member.public_key())
    };
    members.iter().any(is_shared).then_some(Reason::SharedKey)
}

/// A Service's certificate that nothing here trusts may be trusted by a webhook in a hook that Helm 3 hides.
fn hidden_hook_may_trust_it(it: &Generated) -> Option<Reason> {
    let (cx, leaf) = (it.adoption.cx, *it.members.first()?);
    let services = leaf.profile().names.iter().filter_map(|name| Ref::of_host(&name.to_string()));
    let service = services.into_iter().find(|name| cx.survey.objects.find(Kind::Service, name).is_some())?;
    let is_trusted_nowhere = it.ca.is_none() && it.adoption.lineage.places(leaf).len() == 1;
    let is_chosen = it.is_claimed || cx.config.names(Feature::Helm) || cx.config.is_on(Feature::OldHelm);
    (is_trusted_nowhere && cx.survey.routes_to(&service).is_empty() && !is_chosen && cx.may_lack_hooks())
        .then_some(Reason::HookMayTrust)
}

fn copy_is_no_pem(it: &Generated) -> Option<Reason> {
    let (holder, _) = it.members.iter().find_map(|member| it.copies.get(member))?;
    (!it.is_claimed).then(|| Reason::CopyNotPem(Named::of(holder)))
}
