//! certwire's own certificates, which come back in a second pass and through Helm's `lookup`.

use std::collections::BTreeMap;

use super::{Adoption, Home};
use crate::finding::{Reason, Result};
use crate::kube::Store;
use crate::pki::{Certificate, Identity, LONGEST_CHAIN, PrivateKey, Role};
use crate::plan::{Issuance, Issuer, Source};

impl<'s> Adoption<'_, 's, '_> {
    pub(super) fn take_own(&mut self) -> Result<()> {
        // During rotation a CA comes in several versions. They are one CA.
        let mut waiting: BTreeMap<Identity, Vec<&'s Certificate>> = BTreeMap::new();
        for &certificate in self.lineage.certificates.iter().filter(|certificate| self.cx.is_own(certificate)) {
            certificate.mark().into_iter().for_each(|mark| waiting.entry(mark.identity).or_default().push(certificate));
        }
        // What each marked identity is now: a key that was moved to another Secret becomes that Secret's.
        let mut taken = BTreeMap::new();
        for _ in 0..LONGEST_CHAIN {
            for (marked, versions) in std::mem::take(&mut waiting) {
                let issuer = versions.first().and_then(|first| first.mark()?.issuer);
                if issuer.is_some_and(|issuer| {
                    issuer != marked && issuer.role() != Role::Hidden && !taken.contains_key(&issuer)
                }) {
                    waiting.insert(marked, versions);
                } else {
                    let now = self.take_versions(marked, &versions, &taken)?;
                    taken.insert(marked, now);
                }
            }
        }
        Ok(())
    }

    /// In step 1 of a move, bundles hold the new CA while its Secret still holds the old one. By now that old CA has been
    /// adopted under the same identity, so the copies of the new one are matched to it too.
    pub(super) fn take_cas_without_keys(&mut self) {
        for &certificate in self.lineage.certificates.iter().filter(|certificate| self.cx.is_own(certificate)) {
            if let Some(mark) = certificate.mark().filter(|mark| self.plan.certificates.is_ca(mark.identity)) {
                self.replacements.certificates.entry(certificate).or_insert(mark.identity);
            }
        }
    }

    fn take_versions(
        &mut self,
        marked: Identity,
        versions: &[&'s Certificate],
        taken: &BTreeMap<Identity, Option<Identity>>,
    ) -> Result<Option<Identity>> {
        let Some(&certificate) = versions.iter().rev().max_by_key(|version| self.has_key(version)) else {
            return Ok(None);
        };
        let identity = if marked.role() == Role::Hidden {
            self.restore_hidden_ca(marked, certificate, true);
            marked
        } else {
            if self.skipped_holder(certificate).is_some() {
                return Ok(None);
            }
            let Some(home) = self.home(certificate).or_else(|| self.home_of_lost_key(certificate, marked)) else {
                return Ok(None);
            };
            let issuer = match certificate.mark().and_then(|mark| mark.issuer) {
                Some(issuer) if issuer == marked => Some(Issuer::Itself),
                Some(issuer) if issuer.role() == Role::Hidden => {
                    Some(self.restore_hidden_ca(issuer, certificate, false))
                }
                issuer => issuer.and_then(|issuer| *taken.get(&issuer)?).map(Issuer::Ours),
            };
            let Some(issuer) = issuer.map_or_else(|| self.supplied_signer(certificate), |issuer| Ok(Some(issuer)))?
            else {
                self.plan.leave(home.place, "certwire cannot renew this certificate", &Reason::CaKeyAbsent);
                return Ok(None);
            };
            self.reissue(certificate, &home, issuer, Source::Certwire)?;
            home.identity
        };
        for version in versions {
            self.replacements.certificates.insert(version, identity);
            // The key of a hidden CA is never written, whatever the stream holds.
            self.replacements
                .keys
                .extend((identity.role() != Role::Hidden).then_some((version.public_key(), identity)));
        }
        Ok(Some(identity))
    }

    /// A hidden CA is known by its identity and subject alone, so any certificate that it signed brings it back.
    fn restore_hidden_ca(&mut self, identity: Identity, witness: &'s Certificate, is_itself: bool) -> Issuer {
        let subject = if is_itself { &witness.profile().subject } else { witness.issuer() };
        let place = || self.lineage.places(witness).first().map(|value| value.place()).unwrap_or_default();
        self.plan.certificates.add_if_absent(identity, || Issuance::root(subject.clone(), Source::Certwire, place()));
        Issuer::Ours(identity)
    }

    /// The entry beside a certificate that should hold its key, and holds another one.
    fn home_of_lost_key(&mut self, certificate: &'s Certificate, identity: Identity) -> Option<Home<'s>> {
        let inventory = &self.cx.survey.inventory;
        let secrets = self.lineage.places(certificate).iter().filter(|value| !self.cx.skips(&value.object));
        let (secret, value) = secrets.filter_map(|value| value.secret_entry()).find_map(|(secret, _)| {
            let mut values = inventory.pem_fields_in(&Store::secret(secret));
            Some((
                secret,
                values.find(|(entry, _)| Identity::written(&secret.namespace, &secret.name, entry) == identity)?.1,
            ))
        })?;
        // During a move the entry still holds the key of the certificate that is on its way out.
        let is_paired = |key: &PrivateKey| inventory.pairs(secret).iter().any(|pair| pair.key.public() == key.public());
        let stray =
            value.keys().next().filter(|key| inventory.holders(key.public()).count() == 1 && !is_paired(key))?;
        self.replacements.keys.insert(stray.public(), identity);
        Some(Home { secret, identity, place: value.place() })
    }
}
