//! Content hashes. Annotations are public, so a hash covers a password only together with a private key.

use std::collections::BTreeSet;

use super::Rendered;
use super::render::FinalEntry;
use crate::context::Context;
use crate::kube::{Object, Store};
use crate::pki::{KeyEncoding, Role};
use crate::plan::{Plan, Restart};
use crate::survey::{self, Hash};

fn add_bytes(hash: &mut Hash, name: &str, entry: &FinalEntry) {
    hash.add(name);
    hash.add(&entry.bytes);
}

/// The settings under which a Secret's certificates were issued.
fn add_settings(hash: &mut Hash, cx: &Context, plan: &Plan, store: &Store) {
    hash.add(cx.install.cluster.as_deref().unwrap_or_default());
    let identities = plan.stores.get(store).map(|planned| planned.identities()).unwrap_or_default();
    for (identity, issuance) in
        identities.iter().filter_map(|identity| Some((identity, plan.certificates.get(*identity)?)))
    {
        let generations = cx.generations(plan, *identity).iter();
        hash.add(generations.flat_map(|generation| generation.0.to_be_bytes()).collect::<Vec<_>>());
        hash.add(cx.algorithm(*identity, issuance).to_string());
        if !issuance.profile.is_ca {
            hash.add(cx.lifetime(issuance).to_string());
        }
    }
}

/// Hashes the certificates and public keys that certwire gives a Secret, and their settings.
pub fn of_secret(cx: &Context, plan: &Plan, rendered: &Rendered, store: &Store) -> String {
    let mut hash = Hash::default();
    rendered.own_entries(cx, plan, store).iter().for_each(|(name, entry)| hash.add_public_parts(name, entry));
    add_settings(&mut hash, cx, plan, store);
    hash.finish()
}

/// The stamp that 0.1 wrote, over every entry. Stored output that has it must keep its keys without a seed.
pub fn of_whole_secret(cx: &Context, plan: &Plan, rendered: &Rendered, store: &Store) -> String {
    let mut hash = Hash::default();
    let entries = rendered.entries(cx, plan, store);
    let has_key = entries.values().flat_map(|entry| &entry.items).any(|item| item.key().is_some());
    for (name, entry) in &entries {
        if has_key { add_bytes(&mut hash, name, entry) } else { hash.add_public_parts(name, &entry.items) }
    }
    add_settings(&mut hash, cx, plan, store);
    hash.finish()
}

/// Hashes the certificates that a workload's pods get from certwire; `None` if they read none of them.
pub fn of_own_entries(cx: &Context, plan: &Plan, rendered: &Rendered, restart: &Restart) -> Option<String> {
    survey::restart_hash(restart.uses.keys().filter_map(|store| {
        let repeat = plan.stores.get(store)?.annotations.get(Object::REPEAT);
        let mut entries = rendered.own_entries(cx, plan, store);
        entries.retain(|name, _| restart.uses_entry(store, name));
        Some((entries, repeat.map(String::as_str)))
    }))
}

/// Hashes every Secret and ConfigMap, since a pod may read any through the API. Random entries are left out.
/// `None` if there is no key to keep the passwords among them private.
pub fn of_all_stores<'a>(cx: &Context<'_, 'a>, plan: &Plan<'a>, rendered: &Rendered) -> Option<String> {
    let mut written = plan.certificates.identities().filter(|identity| identity.role() == Role::Written);
    let mut hash = Hash::default();
    hash.add(written.find_map(|identity| rendered.key(identity))?.der(KeyEncoding::Pkcs8));
    let staying = cx.survey.objects.iter().filter(|object| !plan.objects.removes(object));
    let stores: BTreeSet<_> =
        staying.filter_map(|object| Store::of(&object)).chain(plan.stores.names().cloned()).collect();
    for store in &stores {
        for (name, entry) in rendered.entries(cx, plan, store) {
            if !plan.pods.is_random(store, name) {
                hash.add(store.to_string());
                add_bytes(&mut hash, name, &entry);
            }
        }
    }
    Some(hash.finish())
}
