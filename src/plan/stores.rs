//! What goes into Secrets and ConfigMaps.

use std::collections::{BTreeMap, BTreeSet};

use super::{Content, Source};
use crate::finding::{Code, Place, Result};
use crate::kube::{Object, Ref, Store};
use crate::pki::Identity;

/// The planned writes, by Secret or ConfigMap.
#[derive(Default)]
pub struct Stores<'a>(BTreeMap<Store, StorePlan<'a>>);

/// What one Secret or ConfigMap gets.
#[derive(Default)]
pub struct StorePlan<'a> {
    entries: BTreeMap<String, EntryPlan>,
    /// The object that asked for the store; a new one follows it in namespace and sync wave.
    pub origin: Option<Object<'a>>,
    /// For a new Secret whose type must not follow from its entries.
    pub secret_type: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    /// Whether entries that the configuration did not ask for are dropped.
    pub is_exclusive: bool,
}

/// What one entry gets, and who asked for it.
pub struct EntryPlan {
    pub content: Content,
    pub source: Source,
    pub place: Place,
    /// True for a client CA entry that defaults to the server's own CA. A later request may replace it.
    is_replaceable: bool,
}

impl StorePlan<'_> {
    pub fn entries(&self) -> impl Iterator<Item = (&String, &EntryPlan)> {
        self.entries.iter()
    }

    /// The entries that are written in the end.
    pub fn contents(&self) -> impl Iterator<Item = (&str, &Content)> {
        let kept = self.entries.iter().filter(|(_, entry)| !self.is_exclusive || entry.source == Source::Config);
        kept.map(|(name, entry)| (name.as_str(), &entry.content))
    }

    /// The identities of the certificates and keys that the store gets.
    pub fn identities(&self) -> BTreeSet<Identity> {
        self.contents().flat_map(|(_, content)| content.identities()).collect()
    }

    /// The `type` that it gets if it is a new Secret.
    pub fn type_if_new(&self) -> &str {
        let has_pair = ["tls.crt", "tls.key"].iter().all(|name| self.entries.contains_key(*name));
        self.secret_type.as_deref().unwrap_or(if has_pair { "kubernetes.io/tls" } else { "Opaque" })
    }
}

impl<'a> Stores<'a> {
    pub fn get(&self, store: &Store) -> Option<&StorePlan<'a>> {
        self.0.get(store)
    }

    pub fn contains(&self, store: &Store) -> bool {
        self.0.contains_key(store)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Store, &StorePlan<'a>)> + Clone {
        self.0.iter()
    }

    pub fn names(&self) -> impl Iterator<Item = &Store> + Clone {
        self.0.keys()
    }

    /// The plan for a store, which is empty at first.
    pub fn edit(&mut self, store: &Store) -> &mut StorePlan<'a> {
        self.0.entry(store.clone()).or_default()
    }

    pub fn entry(&self, store: &Store, name: &str) -> Option<&Content> {
        Some(&self.0.get(store)?.entries.get(name)?.content)
    }

    pub fn write(&mut self, store: &Store, name: &str, content: Content, source: Source, place: &Place) -> Result<()> {
        let entry = EntryPlan { content, source, place: place.clone(), is_replaceable: false };
        match self.edit(store).entries.insert(name.into(), entry) {
            Some(first) if !first.source.adopts() && !first.is_replaceable => {
                let finding =
                    Code::Conflict.says(format!("the entry `{name}` of {store} is asked for twice")).at(place.clone());
                finding
                    .related("the other request is here", first.place)
                    .fix("give one of them another entry or Secret")
                    .fail()
            }
            _ => Ok(()),
        }
    }

    /// Gives an entry that is planned already other content.
    pub fn entry_mut(&mut self, store: &Store, name: &str) -> Option<&mut Content> {
        Some(&mut self.0.get_mut(store)?.entries.get_mut(name)?.content)
    }

    /// Lets a later request for this entry replace it.
    pub(super) fn mark_as_replaceable(&mut self, store: &Store, name: &str) {
        self.edit(store).entries.entry(name.into()).and_modify(|entry| entry.is_replaceable = true);
    }

    /// The certificates of ours whose keys a Secret will hold.
    pub fn pairs_in(&self, secret: &Ref) -> BTreeSet<Identity> {
        let contents = self.0.get(&Store::secret(secret)).into_iter().flat_map(StorePlan::contents);
        contents.flat_map(|(_, content)| content.keys()).collect()
    }
}
