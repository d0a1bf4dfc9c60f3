//! The hash that restarts pods. It is taken of what a deploy writes, and again of what is running.

use std::collections::{BTreeMap, HashSet};

use sha2::{Digest, Sha256};

use super::Item;
use crate::pki::Certificate;

/// Of parts that cannot run into each other.
#[derive(Default)]
pub struct Hash(Sha256);

impl Hash {
    pub fn add(&mut self, part: impl AsRef<[u8]>) {
        self.0.update((part.as_ref().len() as u64).to_be_bytes());
        self.0.update(part);
    }

    /// Only what is public about an entry: its certificates, and the public halves of its keys.
    pub fn add_public_parts(&mut self, name: &str, items: &[&Item]) {
        for item in items {
            self.add(name);
            match item {
                Item::Certificate(certificate) => self.add(certificate.der()),
                Item::Key(key, _) => self.add(key.public().der()),
                // It changes with the password, and its digest tells nothing to someone who lacks the key.
                Item::EncryptedKey(der) => self.add(der),
            }
        }
    }

    pub fn finish(self) -> String {
        hex::encode(self.0.finalize())
    }
}

/// The certificates and keys in a store, by entry.
pub type Items<'e> = BTreeMap<&'e str, Vec<&'e Item>>;

/// Takes what pods use of each store, with that store's mark of a repeated step. `None` if they use no certificate or key.
pub fn restart_hash<'e>(stores: impl Iterator<Item = (Items<'e>, Option<&'e str>)>) -> Option<String> {
    let mut hash = None;
    for (entries, repeat) in stores.filter(|(entries, _)| entries.values().any(|items| !items.is_empty())) {
        let hash = hash.get_or_insert_with(Hash::default);
        entries.iter().for_each(|(name, items)| hash.add_public_parts(name, items));
        repeat.into_iter().for_each(|repeat| hash.add(repeat));
    }
    hash.map(Hash::finish)
}

/// The entries that certwire writes, and those linked to them by issuer or by key.
///
/// One pass writes a supplied CA or a running pair, and the next only finds it there. Both must count it.
pub fn own_entries<'e>(entries: Items<'e>, is_written: impl Fn(&str) -> bool) -> Items<'e> {
    let (mut own, mut others): (Items, Items) = entries.into_iter().partition(|(name, _)| is_written(name));
    others.retain(|_, items| !items.is_empty());
    while !others.is_empty() {
        let certificates = own.values().flatten().filter_map(|&item| item.certificate());
        let names: HashSet<_> = certificates
            .clone()
            .flat_map(|certificate| [&certificate.profile().subject, certificate.issuer()])
            .collect();
        let keys: HashSet<_> = certificates.map(Certificate::public_key).collect();
        let is_linked = |item: &&Item| match item {
            Item::Certificate(certificate) => {
                names.contains(&certificate.profile().subject) || names.contains(certificate.issuer())
            }
            Item::Key(key, _) => keys.contains(key.public()),
            Item::EncryptedKey(_) => false,
        };
        let linked: Items;
        (linked, others) = others.into_iter().partition(|(_, items)| items.iter().any(is_linked));
        if linked.is_empty() {
            break;
        }
        own.extend(linked);
    }
    own
}
