//! The distinct certificates of a stream: where each stands, and who signed it.

use std::collections::HashMap;

use crate::pki::{Certificate, LONGEST_CHAIN, Name, PublicKey};
use crate::survey::{Inventory, PemField};

#[derive(Default)]
pub struct Lineage<'s, 'a> {
    /// In the order of the stream.
    pub certificates: Vec<&'s Certificate>,
    places: HashMap<&'s Certificate, Vec<&'s PemField<'a>>>,
    /// By subject and key identifier, and again by subject alone.
    signers: HashMap<(&'s Name, Option<&'s [u8]>), Vec<&'s Certificate>>,
    certificates_per_key: HashMap<&'s PublicKey, usize>,
}

impl<'s, 'a> Lineage<'s, 'a> {
    pub fn new(inventory: &'s Inventory<'a>) -> Self {
        let mut lineage = Self::default();
        for (value, certificate) in
            inventory.values.iter().flat_map(|value| value.certificates.iter().map(move |c| (value, c)))
        {
            let places = lineage.places.entry(certificate).or_default();
            places.push(value);
            if places.len() > 1 {
                continue;
            }
            lineage.certificates.push(certificate);
            *lineage.certificates_per_key.entry(certificate.public_key()).or_default() += 1;
            if certificate.can_sign() {
                for id in certificate.subject_key_id().map(Some).into_iter().chain([None]) {
                    lineage.signers.entry((&certificate.profile().subject, id)).or_default().push(certificate);
                }
            }
        }
        lineage
    }

    pub fn places(&self, certificate: &'s Certificate) -> &[&'s PemField<'a>] {
        self.places.get(certificate).map_or(&[], Vec::as_slice)
    }

    /// Whether another certificate is for the same key.
    pub fn shares_its_key(&self, certificate: &Certificate) -> bool {
        self.certificates_per_key.get(certificate.public_key()).is_some_and(|&count| count > 1)
    }

    pub fn is_self_signed(&self, certificate: &Certificate) -> bool {
        certificate.is_signed_by(certificate)
    }

    /// The other certificate that signed this one.
    pub fn parent(&self, certificate: &Certificate) -> Option<&'s Certificate> {
        let signers: &HashMap<(&Name, Option<&[u8]>), Vec<&'s Certificate>> = &self.signers;
        let mut candidates = signers.get(&(certificate.issuer(), certificate.authority_key_id()))?.iter().copied();
        candidates.find(|ca| ca.public_key() != certificate.public_key() && certificate.is_signed_by(ca))
    }

    pub fn ancestors(&self, certificate: &Certificate) -> impl Iterator<Item = &'s Certificate> + use<'s, 'a, '_> {
        std::iter::successors(self.parent(certificate), |ca| self.parent(ca)).take(LONGEST_CHAIN)
    }
}
