//! Takes over certificates that are already in the stream: certwire's own, Helm's, and those listed under `adopt`.

mod copies;
mod guards;
mod helm;
mod lineage;
mod listed;
mod own;
mod purpose;
mod rewrite;
mod stores;

use std::collections::HashMap;

use self::lineage::Lineage;
use super::signers;
use crate::context::Context;
use crate::finding::{Code, Place, Result};
use crate::kube::{Ref, Store};
use crate::pki::{Algorithm, Certificate, Identity, PublicKey};
use crate::plan::{Issuance, Issuer, Plan, Source};
use crate::survey::{Item, PemField, certificates_in, items_in};
use crate::yaml::Node;

pub fn add<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>) -> Result<()> {
    let lineage = Lineage::new(&cx.survey.inventory);
    let mut adoption = Adoption { cx, plan, lineage: &lineage, replacements: Replacements::default() };
    let listed = adoption.listed_certificates()?;
    adoption.take_own()?;
    adoption.take_helms(&listed)?;
    adoption.take_listed(&listed)?;
    adoption.take_cas_without_keys();
    rewrite::all(cx, &adoption.replacements, adoption.plan)
}

struct Adoption<'p, 's, 'a> {
    cx: &'p Context<'s, 'a>,
    plan: &'p mut Plan<'a>,
    lineage: &'p Lineage<'s, 'a>,
    replacements: Replacements<'s, 'a>,
}

/// What takes the place of each certificate and key.
#[derive(Default)]
struct Replacements<'s, 'a> {
    certificates: HashMap<&'s Certificate, Identity>,
    /// Exceptions for one value.
    local: HashMap<(Node<'a>, &'s Certificate), Vec<Identity>>,
    keys: HashMap<&'s PublicKey, Identity>,
}

/// The Secret and entry that a key is derived for.
struct Home<'s> {
    secret: &'s Ref,
    identity: Identity,
    place: Place,
}

impl<'s, 'a> Adoption<'_, 's, 'a> {
    fn has_key(&self, certificate: &Certificate) -> bool {
        self.cx.survey.inventory.has_key_of(certificate)
    }

    /// A skipped object that holds the certificate's key.
    fn skipped_holder(&self, certificate: &Certificate) -> Option<&'s PemField<'a>> {
        self.cx.survey.inventory.holders(certificate.public_key()).find(|value| self.cx.skips(&value.object))
    }

    /// Where the certificate's key lives: the entry that it was derived for, else the first that holds it.
    fn home(&mut self, certificate: &Certificate) -> Option<Home<'s>> {
        let holders: Vec<_> = self.cx.survey.inventory.holders(certificate.public_key()).collect();
        if let Some(outside) =
            holders.iter().find(|value| !Store::of(&value.object).is_some_and(|store| store.is_secret()))
        {
            let finding =
                Code::KeyOutsideSecret.says(format!("{} holds a private key, and is not a Secret", outside.object));
            let fix = "certwire writes keys only into Secrets: move the key into one, or list this object under \
                       `skip` in certwire's configuration";
            self.plan.findings.push(finding.at(outside.place()).fix(fix));
            return None;
        }
        let marked = certificate.mark().map(|mark| mark.identity);
        let homes = holders.into_iter().filter_map(|value| {
            let (secret, entry) = value.secret_entry()?;
            let identity = Identity::written(&secret.namespace, &secret.name, entry);
            Some((Some(identity) != marked, secret, entry, identity, value))
        });
        let (_, secret, _, identity, value) = homes.min_by_key(|home| (home.0, home.1, home.2))?;
        Some(Home { secret, identity, place: value.place() })
    }

    /// The same certificate under another issuer.
    fn likeness(certificate: &Certificate, issuer: Issuer, source: Source, place: Place) -> Issuance {
        let algorithm = certificate.public_key().algorithm().unwrap_or(Algorithm::Rsa2048);
        Issuance { algorithm, ..Issuance::new(certificate.profile().clone(), issuer, source, place) }
    }

    fn reissue(&mut self, certificate: &'s Certificate, home: &Home, issuer: Issuer, source: Source) -> Result<()> {
        self.plan.certificates.add(home.identity, Self::likeness(certificate, issuer, source, home.place.clone()))?;
        self.replacements.certificates.insert(certificate, home.identity);
        self.replacements.keys.insert(certificate.public_key(), home.identity);
        Ok(())
    }

    /// Reissues a leaf under a hidden CA of its own, and returns its new anchor.
    ///
    /// A self-signed one that is not for TLS stays its own anchor: a verifier may take the public key from a copy.
    fn reissue_with_own_ca(&mut self, leaf: &'s Certificate, home: &Home, source: Source) -> Result<Identity> {
        if self.lineage.is_self_signed(leaf) && !self.is_for_tls(leaf, home.secret) {
            self.reissue(leaf, home, Issuer::Itself, source)?;
            return Ok(home.identity);
        }
        let issuance = Self::likeness(leaf, Issuer::Itself, source, home.place.clone());
        let ca = self.plan.certificates.add_with_own_ca(home.identity, &home.secret.name, issuance)?;
        self.replacements.keys.insert(leaf.public_key(), home.identity);
        if !self.lineage.is_self_signed(leaf) {
            self.replacements.certificates.insert(leaf, home.identity);
            return Ok(ca);
        }
        // A self-signed leaf was its own anchor. Its CA takes that part, since the leaf changes at each renewal.
        self.replacements.certificates.insert(leaf, ca);
        let inventory = &self.cx.survey.inventory;
        let secrets = inventory.holders(leaf.public_key()).filter_map(PemField::secret_entry);
        let pairs = secrets.flat_map(|(secret, _)| inventory.pairs(secret)).filter(|pair| pair.leaf == leaf);
        let mut presented: Vec<_> = pairs.map(|pair| pair.value).collect();
        let apart = presented.is_empty();
        presented.extend(self.lineage.places(leaf).iter().filter(|value| apart || value.keys().next().is_some()));
        for value in presented {
            self.replacements.local.insert((value.node, leaf), vec![home.identity, ca]);
        }
        Ok(ca)
    }

    /// The CA that signed a certificate, if its key is in the stream or in the configuration's files.
    fn supplied_signer(&self, certificate: &Certificate) -> Result<Option<Issuer>> {
        let inventory = &self.cx.survey.inventory;
        if let Some(ca) = self.lineage.parent(certificate)
            && let Some(key) = inventory.private_key(ca.public_key())
        {
            let place = self.lineage.places(ca).first().map(|value| value.place()).unwrap_or_default();
            let above: Vec<_> = self.lineage.ancestors(ca).cloned().collect();
            return signers::supplied(self.cx, ca, &above, key, place).map(Some);
        }
        for (index, authority) in self.cx.config.authorities.iter().enumerate() {
            let files = authority.from.as_ref().and_then(|from| from.cert_file.as_ref().zip(from.key_file.as_ref()));
            let Some((chain, keys)) = files.map(|(cert, key)| (certificates_in(&cert.parts), items_in(&key.parts)))
            else {
                continue;
            };
            if let Some((ca, key)) =
                chain.first().filter(|ca| certificate.is_signed_by(ca)).zip(keys.into_iter().find_map(Item::key))
            {
                let place = self.cx.config.place(&format!("authorities[{index}].from"));
                return signers::supplied(self.cx, ca, &chain, key, place).map(Some);
            }
        }
        Ok(None)
    }
}
