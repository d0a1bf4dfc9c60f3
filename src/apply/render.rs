//! Turns planned contents into bytes.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::Issuances;
use crate::context::Context;
use crate::kube::Store;
use crate::pki::{Certificate, Identity, Password, Pkcs12, PrivateKey};
use crate::plan::{Block, Content, Piece, Plan, StorePlan};
use crate::survey::{self, Item, Items, Part, bytes_of};

/// The plan with its certificates and keys.
pub struct Rendered<'r> {
    issued: &'r Issuances,
    stores: BTreeMap<&'r Store, BTreeMap<&'r str, Vec<Part>>>,
}

/// An entry as it will be.
pub struct FinalEntry<'r> {
    pub bytes: Cow<'r, [u8]>,
    pub items: Vec<&'r Item>,
}

impl<'r> Rendered<'r> {
    pub fn new(plan: &'r Plan, issued: &'r Issuances) -> Self {
        let mut rendered = Self { issued, stores: BTreeMap::new() };
        let entries = |planned: &'r StorePlan| {
            planned.contents().map(|(name, content)| (name, rendered.parts(content))).collect()
        };
        rendered.stores = plan.stores.iter().map(|(store, planned)| (store, entries(planned))).collect();
        rendered
    }

    pub fn bytes(&self, content: &Content) -> Vec<u8> {
        bytes_of(&self.parts(content))
    }

    pub(super) fn key(&self, identity: Identity) -> Option<&'r PrivateKey> {
        self.issued.get(&identity)?.key.as_ref()
    }

    /// The entries that the plan writes into a store.
    pub(super) fn written(&self, store: &Store) -> impl Iterator<Item = (&'r str, &[Part])> {
        self.stores.get(store).into_iter().flatten().map(|(name, parts)| (*name, parts.as_slice()))
    }

    /// Every entry that a store will have, written or not.
    pub fn entries<'e>(&'e self, cx: &'e Context, plan: &Plan, store: &Store) -> BTreeMap<&'e str, FinalEntry<'e>> {
        let inventory = &cx.survey.inventory;
        let is_exclusive = plan.stores.get(store).is_some_and(|planned| planned.is_exclusive);
        let old = inventory.entries(store).filter(|_| !is_exclusive).map(|(name, entry)| {
            let items = inventory.at(entry.node).map(|field| survey::items_in(&field.parts)).unwrap_or_default();
            (name, FinalEntry { bytes: Cow::Borrowed(&*entry.bytes), items })
        });
        let new = self
            .written(store)
            .map(|(name, parts)| (name, FinalEntry { bytes: bytes_of(parts).into(), items: survey::items_in(parts) }));
        old.chain(new).collect()
    }

    /// The entries that certwire writes into a store, and those linked to them by issuer or by key.
    pub(super) fn own_entries<'e>(&'e self, cx: &'e Context, plan: &Plan, store: &Store) -> Items<'e> {
        let entries = self.entries(cx, plan, store).into_iter().map(|(name, entry)| (name, entry.items));
        survey::own_entries(entries.collect(), |name| plan.stores.entry(store, name).is_some())
    }

    fn parts(&self, content: &Content) -> Vec<Part> {
        let mut parts = Vec::new();
        for piece in &content.0 {
            match piece {
                Piece::Verbatim(part) => parts.push(part.clone()),
                Piece::Base64(inner) => parts.push(Part::Base64(self.parts(inner))),
                Piece::Pkcs12(inner, password) => parts.extend(pkcs12(&self.parts(inner), password)),
                Piece::DerKey(identity, encoding) => {
                    parts.extend(
                        self.key(*identity).map(|key| {
                            Part::Der(Item::Key(key.clone(), *encoding), key.der(*encoding).to_vec().into())
                        }),
                    );
                }
                Piece::Pem(block, separator) => {
                    let mut items = self.items(block);
                    // A move writes the running version of a CA first, and the versions that follow may include it.
                    if block.identity().is_some() {
                        let listed: Vec<_> = last_certificates(&parts).collect();
                        items
                            .retain(|item| item.certificate().is_none_or(|certificate| !listed.contains(&certificate)));
                    }
                    if items.is_empty() {
                        parts.pop_if(|last| matches!(last, Part::Text(text) if text == separator.as_bytes()));
                    }
                    for (index, item) in items.into_iter().enumerate() {
                        parts.extend((index > 0).then(|| Part::Text(separator.clone().into_bytes())));
                        parts.push(Part::pem(item, separator));
                    }
                }
            }
        }
        parts
    }

    fn items(&self, block: &Block) -> Vec<Item> {
        match block {
            Block::Supplied(certificate) => vec![Item::Certificate(certificate.clone())],
            Block::Key(identity, encoding) => {
                self.key(*identity).map(|key| Item::Key(key.clone(), *encoding)).into_iter().collect()
            }
            Block::Certificate(identity) => self
                .issued
                .get(identity)
                .into_iter()
                .flat_map(|issued| issued.certificates.iter().cloned().map(Item::Certificate))
                .collect(),
        }
    }
}

/// A `Password` is always one that can be encoded, so only a store of gigabytes could fail.
fn pkcs12(parts: &[Part], password: &Password) -> Option<Part> {
    let key = survey::items_in(parts).into_iter().find_map(Item::key);
    Pkcs12::new(key, survey::certificates_in(parts), password).ok().map(Part::from)
}

/// The certificates at the end of these parts that have only line ends between them.
fn last_certificates(parts: &[Part]) -> impl Iterator<Item = &Certificate> {
    let is_line_end = |part: &&Part| matches!(part, Part::Text(text) if text.trim_ascii().is_empty());
    parts.iter().rev().filter(move |part| !is_line_end(part)).map_while(|part| match part {
        Part::Pem(pem) => pem.item.certificate(),
        _ => None,
    })
}
