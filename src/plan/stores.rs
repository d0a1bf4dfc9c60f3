//! What goes into Secrets and ConfigMaps.

use std::collections::{BTreeMap, BTreeSet};

use super::{Content, Material, Plan, Source};
use crate::finding::{Code, Place, Result};
use crate::kube::{Object, Ref, Store, words};
use crate::pki::{Identity, KeyEncoding};
use crate::survey::{FileRole, Mounted};

#[derive(Default)]
pub struct StorePlan<'a> {
    pub entries: BTreeMap<String, EntryPlan>,
    /// The object that asked for the store; a new one follows it in namespace and sync wave.
    pub origin: Option<Object<'a>>,
    /// For a new Secret whose type must not follow from its entries.
    pub secret_type: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    /// Whether entries that the configuration did not ask for are dropped.
    pub is_exclusive: bool,
}

pub struct EntryPlan {
    pub content: Content,
    pub source: Source,
    pub place: Place,
    /// A client CA that the pod reads, filled with the server's own CA until someone asks for another.
    is_stand_in: bool,
}

impl StorePlan<'_> {
    pub fn contents(&self) -> impl Iterator<Item = (&str, &Content)> {
        let kept = self.entries.iter().filter(|(_, entry)| !self.is_exclusive || entry.source == Source::Config);
        kept.map(|(name, entry)| (name.as_str(), &entry.content))
    }

    /// Whose certificates and keys it holds.
    pub fn identities(&self) -> BTreeSet<Identity> {
        self.contents().flat_map(|(_, content)| content.identities()).collect()
    }

    /// The `type` that it gets if it is a new Secret.
    pub fn type_if_new(&self) -> &str {
        let has_pair = ["tls.crt", "tls.key"].iter().all(|name| self.entries.contains_key(*name));
        self.secret_type.as_deref().unwrap_or(if has_pair { "kubernetes.io/tls" } else { "Opaque" })
    }
}

/// Which entries of a Secret hold the certificate, the key and the CA.
#[derive(Clone, Default)]
pub struct Layout(pub BTreeMap<String, BTreeSet<FileRole>>);

impl Layout {
    pub fn standard() -> Self {
        Self::default().completed()
    }

    pub fn with(mut self, role: FileRole, entry: &str) -> Self {
        self.0.entry(entry.into()).or_default().insert(role);
        self
    }

    /// What these containers read, by name or by default.
    pub fn read_by<'m, 'a: 'm>(readers: impl IntoIterator<Item = &'m Mounted<'a>>) -> Self {
        let mut layout = Self::default();
        for mounted in readers {
            for (entry, read) in &mounted.reads {
                layout.0.entry(entry.clone()).or_default().extend(&read.roles);
            }
            for role in FileRole::ALL.into_iter().filter(|role| mounted.sees_all && mounted.entry(*role).is_none()) {
                layout = layout.with(role, role.default_entry());
            }
        }
        if layout.0.contains_key("ca.crt") { layout } else { layout.with(FileRole::Authority, "ca.crt") }.completed()
    }

    /// With the usual entry for each role that has none.
    pub fn completed(self) -> Self {
        let complete = |layout: Self, role| {
            if layout.entry(role).is_some() { layout } else { layout.with(role, FileRole::default_entry(role)) }
        };
        FileRole::ALL.into_iter().fold(self, complete)
    }

    /// The entry for a role: the usual one if it is there, else the first.
    pub fn entry(&self, role: FileRole) -> Option<&str> {
        let entries = self.0.iter().filter(|(_, roles)| roles.contains(&role)).map(|(entry, _)| entry.as_str());
        entries.min_by_key(|entry| *entry != role.default_entry())
    }

    pub fn identity(&self, secret: &Ref) -> Identity {
        Identity::written(&secret.namespace, &secret.name, self.entry(FileRole::Key).unwrap_or_default())
    }
}

impl<'a> Plan<'a> {
    pub fn store(&mut self, store: &Store) -> &mut StorePlan<'a> {
        self.stores.entry(store.clone()).or_default()
    }

    pub fn entry(&self, store: &Store, name: &str) -> Option<&Content> {
        Some(&self.stores.get(store)?.entries.get(name)?.content)
    }

    pub fn write(&mut self, store: &Store, name: &str, content: Content, source: Source, place: &Place) -> Result<()> {
        let entry = EntryPlan { content, source, place: place.clone(), is_stand_in: false };
        match self.store(store).entries.insert(name.into(), entry) {
            Some(first) if !first.source.adopts() && !first.is_stand_in => {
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

    /// What an entry holds in these roles.
    pub fn content_for(&self, identity: Identity, roles: &BTreeSet<FileRole>, encoding: KeyEncoding) -> Content {
        let materials = roles.iter().flat_map(|role| match role {
            FileRole::Certificate => self.chain(identity),
            FileRole::Key => vec![Material::Key(identity, encoding)],
            FileRole::Authority => vec![self.anchor(identity)],
        });
        Content::of(materials)
    }

    /// Writes a certificate that has been asked for, with its key and CA.
    pub fn write_pair(
        &mut self,
        secret: &Ref,
        identity: Identity,
        layout: &Layout,
        encoding: KeyEncoding,
    ) -> Result<()> {
        let Some(issuance) = self.certificates.get(&identity) else { return Ok(()) };
        let (source, place) = (issuance.source, issuance.place.clone());
        for (name, roles) in layout.0.iter().filter(|(_, roles)| !roles.is_empty()) {
            let store = Store::secret(secret);
            self.write(&store, name, self.content_for(identity, roles, encoding), source, &place)?;
            let is_stand_in =
                roles.iter().eq(&[FileRole::Authority]) && words(name).iter().any(|word| word == "client");
            self.store(&store).entries.entry(name.clone()).and_modify(|entry| entry.is_stand_in = is_stand_in);
        }
        Ok(())
    }

    /// Which entries of a Secret will hold a certificate, its key and its CA.
    pub fn layout_of(&self, store: &Store, identity: Identity) -> Layout {
        let anchor = self.anchor(identity);
        let roles = |content: &Content| {
            let has_key = content.keys().any(|key| key == identity);
            let holds = [content.holds(&Material::Certificate(identity)), has_key, content.holds(&anchor)];
            FileRole::ALL.into_iter().zip(holds).filter_map(|(role, holds)| holds.then_some(role)).collect()
        };
        let contents = self.stores.get(store).into_iter().flat_map(StorePlan::contents);
        Layout(contents.map(|(name, content)| (name.into(), roles(content))).collect())
    }

    /// The certificates of ours whose keys a Secret will hold.
    pub fn pairs_in(&self, secret: &Ref) -> BTreeSet<Identity> {
        let contents = self.stores.get(&Store::secret(secret)).into_iter().flat_map(StorePlan::contents);
        contents.flat_map(|(_, content)| content.keys()).collect()
    }
}
