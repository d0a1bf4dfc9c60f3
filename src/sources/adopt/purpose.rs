//! Whether a self-signed certificate is used for TLS, or may only carry a key that signs tokens or encrypts data.

use super::Adoption;
use crate::kube::{Kind, Ref, Store};
use crate::pki::{Certificate, Usage};
use crate::survey::{FileRole, Location, Mounted, PemField, Purpose, has_helm_shape};
use crate::vocabulary::{Topic, words};

impl<'s> Adoption<'_, 's, '_> {
    pub(super) fn is_for_tls(&self, leaf: &'s Certificate, secret: &Ref) -> bool {
        let (profile, survey) = (leaf.profile(), self.cx.survey);
        // Helm gives every certificate both usages, whatever it is for.
        let asks_for_tls = !has_helm_shape(leaf)
            && [Usage::ServerAuth, Usage::ClientAuth].iter().any(|usage| profile.usages.contains(usage));
        let is_served = || {
            let users = survey.workloads.users(&Store::secret(secret));
            let mut mounted = users.flat_map(|user| user.containers.iter().flat_map(|one| Mounted::all(user, one)));
            mounted.any(|mounted| mounted.secret == *secret && mounted.purpose >= Purpose::NamedForWebhook)
        };
        !profile.names.is_empty()
            || asks_for_tls
            || self.lineage.places(leaf).iter().any(|value| is_trusted_there(value))
            || survey.maker(secret).is_some_and(|maker| maker.kind == Kind::Ingress)
            || is_served()
    }
}

/// A caBundle, or an entry or store that is named for CAs, and not for the verifying of tokens.
fn is_trusted_there(value: &PemField) -> bool {
    match &value.location {
        Location::Bundle(_) => true,
        Location::Entry(store, entry) => {
            let names = [*entry, &store.name.name];
            names.iter().any(|name| FileRole::of(name) == Some(FileRole::Authority))
                && !names.iter().flat_map(|name| words(name)).any(|word| Topic::Tokens.has(&word))
        }
        Location::Field => false,
    }
}
