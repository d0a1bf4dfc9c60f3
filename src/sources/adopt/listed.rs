//! Certificates that a person supplied and then listed under `adopt`.

use std::collections::HashSet;

use super::Adoption;
use crate::finding::{Code, Result};
use crate::kube::Kind;
use crate::pki::{Certificate, Identity};
use crate::plan::{Issuer, Source};
use crate::sources::cert_manager;

impl<'s> Adoption<'_, 's, '_> {
    /// CAs come before what they signed.
    pub(super) fn listed_certificates(&self) -> Result<Vec<&'s Certificate>> {
        let mut listed = Vec::new();
        let ordered: HashSet<_> = self.cx.survey.objects.of(Kind::Certificate).map(cert_manager::secret_of).collect();
        for (index, reference) in self.cx.config.adopt.iter().enumerate() {
            // A Certificate's Secret is in the cluster alone. Listing it lets certwire replace the key that runs there.
            let name = reference.resolve(self.cx.namespace());
            if ordered.contains(&name) && self.cx.survey.inventory.pairs(&name).is_empty() {
                continue;
            }
            let path = format!("adopt[{index}]");
            let secret = self.cx.object_of(Kind::Secret, reference, &path)?;
            let pairs = self.cx.survey.inventory.pairs(&secret.reference());
            if pairs.is_empty() || self.cx.skips(&secret) {
                let fault = self.cx.config.fault(
                    &path,
                    format!(
                        "certwire cannot reissue {secret}: it is skipped, or holds no certificate with a matching \
                         private key"
                    ),
                );
                return fault
                    .fix("remove the Secret from `adopt`; to get a new certificate, use `servers` or `clients`")
                    .fail();
            }
            listed.extend(pairs.into_iter().map(|pair| pair.leaf));
        }
        listed.sort_by_cached_key(|certificate| self.lineage.ancestors(certificate).count());
        Ok(listed)
    }

    pub(super) fn take_listed(&mut self, listed: &[&'s Certificate]) -> Result<()> {
        for &certificate in listed {
            if self.replacements.keys.contains_key(certificate.public_key()) {
                continue;
            }
            let Some(home) = self.home(certificate) else { continue };
            let adopted_parent =
                self.lineage.parent(certificate).and_then(|ca| self.replacements.keys.get(ca.public_key()));
            let issuer =
                adopted_parent.map_or_else(|| self.supplied_signer(certificate), |ca| Ok(Some(Issuer::Ours(*ca))))?;
            match issuer {
                Some(issuer) => self.reissue(certificate, &home, issuer, Source::Certwire)?,
                None if certificate.profile().is_ca => {
                    self.reissue(certificate, &home, Issuer::Itself, Source::Certwire)?
                }
                None => {
                    let ca = self.reissue_with_own_ca(certificate, &home, Source::Certwire)?;
                    self.replace_old_chain(certificate, ca);
                }
            }
        }
        self.refuse_to_strand_leaves(listed)
    }

    /// Beside the leaf the old CAs give way. Elsewhere they do only if they are there for this leaf alone.
    fn replace_old_chain(&mut self, leaf: &'s Certificate, ca: Identity) {
        let old: Vec<_> = self.lineage.ancestors(leaf).collect();
        let is_sibling = |other: &&&Certificate| {
            **other != leaf && self.has_key(other) && self.lineage.ancestors(other).any(|a| old.contains(&a))
        };
        let is_only_child = !self.lineage.certificates.iter().any(|other| is_sibling(&other));
        let secrets: Vec<_> = self.cx.survey.inventory.holders(leaf.public_key()).map(|value| value.object).collect();
        for &ancestor in &old {
            for value in self.lineage.places(ancestor) {
                let holds_nothing_else = value.certificates.iter().all(|held| held == leaf || old.contains(&held));
                if secrets.contains(&value.object) || is_only_child && holds_nothing_else {
                    self.replacements.local.insert((value.node, ancestor), vec![ca]);
                }
            }
        }
    }

    fn refuse_to_strand_leaves(&self, listed: &[&'s Certificate]) -> Result<()> {
        let is_replaced = |certificate: &Certificate| self.replacements.keys.contains_key(certificate.public_key());
        if !listed.iter().any(|certificate| certificate.profile().is_ca) {
            return Ok(());
        }
        let left = self
            .lineage
            .certificates
            .iter()
            .filter(|certificate| self.has_key(certificate) && !is_replaced(certificate));
        let mut stranded = left.filter(|certificate| self.lineage.parent(certificate).is_some_and(is_replaced));
        let Some(value) = stranded.find_map(|certificate| self.lineage.places(certificate).first()) else {
            return Ok(());
        };
        let finding = Code::Conflict.says(format!(
            "certwire would replace the CA of the certificate in {}, but not the certificate itself",
            value.object
        ));
        finding.at(value.place()).fix("add this Secret to `adopt` in certwire's configuration too").fail()
    }
}
