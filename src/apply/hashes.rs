//! Content hashes. Annotations are public, so a hash covers a password only together with a private key.

use sha2::{Digest, Sha256};

use super::Rendered;
use super::render::FinalEntry;
use crate::kube::Store;
use crate::pki::{Identity, KeyEncoding, Role};
use crate::plan::{Context, Plan, Restart};
use crate::survey::Item;

pub const HASH: &str = "certwire.dev/hash";

#[derive(Default)]
struct Hash(Sha256);

impl Hash {
    fn add(&mut self, part: impl AsRef<[u8]>) {
        self.0.update((part.as_ref().len() as u64).to_be_bytes());
        self.0.update(part);
    }

    /// Only what is public about an entry: its certificates, and the public halves of its keys.
    fn add_material(&mut self, name: &str, entry: &FinalEntry) {
        for item in &entry.items {
            self.add(name);
            match item {
                Item::Certificate(certificate) => self.add(certificate.der()),
                Item::Key(key, _) => self.add(key.public().der()),
            }
        }
    }

    fn add_bytes(&mut self, name: &str, entry: &FinalEntry) {
        self.add(name);
        self.add(&entry.bytes);
    }

    fn finish(self) -> String {
        hex::encode(self.0.finalize())
    }
}

/// Over what a Secret holds, and the settings under which its certificates were issued.
pub fn of_secret(cx: &Context, plan: &Plan, rendered: &Rendered, store: &Store) -> String {
    let mut hash = Hash::default();
    let entries = rendered.entries(cx, plan, store);
    let has_key = entries.values().flat_map(|entry| &entry.items).any(|item| item.key().is_some());
    for (name, entry) in &entries {
        if has_key { hash.add_bytes(name, entry) } else { hash.add_material(name, entry) }
    }
    hash.add(cx.install.cluster.as_deref().unwrap_or_default());
    let identities = plan.stores.get(store).map(|planned| planned.identities()).unwrap_or_default();
    for (identity, issuance) in identities.iter().filter_map(|identity| plan.certificates.get_key_value(identity)) {
        hash.add(
            plan.generations(cx, *identity)
                .iter()
                .flat_map(|generation| generation.0.to_be_bytes())
                .collect::<Vec<_>>(),
        );
        hash.add(cx.algorithm(*identity, issuance).to_string());
        if !issuance.profile.is_ca {
            hash.add(cx.lifetime(issuance).to_string());
        }
    }
    hash.finish()
}

/// Over the certificates that a workload's pods get from certwire; `None` if they read none of them.
pub fn of_material(cx: &Context, plan: &Plan, rendered: &Rendered, restart: &Restart) -> Option<String> {
    let mut hash = None;
    for (store, used) in restart.uses.iter().filter(|(store, _)| plan.stores.contains_key(store)) {
        for (name, entry) in rendered.entries(cx, plan, store) {
            if !entry.items.is_empty() && used.as_ref().is_none_or(|used| used.iter().any(|own| own == name)) {
                hash.get_or_insert_with(Hash::default).add_material(name, &entry);
            }
        }
    }
    hash.map(Hash::finish)
}

/// Over everything that the pods use, in place of the chart's own checksum; `None` if no key can keep it private.
pub fn of_everything(cx: &Context, plan: &Plan, rendered: &Rendered, restart: &Restart) -> Option<String> {
    let secrets = restart.uses.keys().filter(|store| store.is_secret());
    let any_written = || plan.certificates.keys().copied().find(|identity: &Identity| identity.role() == Role::Written);
    let key = rendered.key(secrets.flat_map(|store| plan.pairs_in(&store.name)).next().or_else(any_written)?)?;
    let mut hash = Hash::default();
    hash.add(key.to_der(KeyEncoding::Pkcs8));
    for store in restart.uses.keys() {
        hash.add(store.to_string());
        rendered.entries(cx, plan, store).iter().for_each(|(name, entry)| hash.add_bytes(name, entry));
    }
    Some(hash.finish())
}
