//! Every certificate and key in the stream, and where it lies.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use super::FileRole;
use super::parts::{Item, Part, Scanner, certificates_in, items_in, loadable_in};
use crate::finding::Place;
use crate::kube::{Endpoint, Object, Objects, Ref, Store, decode_base64};
use crate::pki::{Certificate, PrivateKey, PublicKey, Usage};
use crate::yaml::Node;

/// Shorter scalars cannot hold a PEM certificate or key, and are not scanned.
const SHORTEST_PEM: usize = 100;

/// A scalar that holds certificates or keys.
pub struct PemField<'a> {
    pub object: Object<'a>,
    pub node: Node<'a>,
    pub location: Location<'a>,
    pub parts: Vec<Part>,
    pub certificates: Vec<Certificate>,
    /// The certificates that a PEM parser would find. Badly wrapped or doubly encoded ones are left out.
    pub loadable: Vec<Certificate>,
}

/// The sort of field in which certificates or keys were found.
pub enum Location<'a> {
    Entry(Store, &'a str),
    Bundle(Endpoint<'a>),
    /// Any other field.
    Field,
}

/// One entry of a Secret or ConfigMap, decoded.
pub struct Entry<'a> {
    pub node: Node<'a>,
    pub bytes: Cow<'a, [u8]>,
}

/// A certificate chain with its key in the same Secret.
#[derive(Clone, Copy)]
pub struct Pair<'s, 'a> {
    pub entry: &'a str,
    pub value: &'s PemField<'a>,
    pub leaf: &'s Certificate,
    pub key: &'s PrivateKey,
}

/// All fields with certificates or keys, indexed by node and by public key.
#[derive(Default)]
pub struct Inventory<'a> {
    pub values: Vec<PemField<'a>>,
    by_node: HashMap<Node<'a>, usize>,
    by_key: HashMap<PublicKey, Vec<usize>>,
    entries: HashMap<Store, BTreeMap<&'a str, Entry<'a>>>,
}

impl<'a> PemField<'a> {
    pub fn place(&self) -> Place {
        self.object.place_of(self.node)
    }

    pub fn keys(&self) -> impl Iterator<Item = &PrivateKey> {
        items_in(&self.parts).into_iter().filter_map(Item::key)
    }

    pub fn is_pkcs12(&self) -> bool {
        matches!(self.parts[..], [Part::Pkcs12(..)])
    }

    /// The Secret and the entry's name, if this field is an entry of a Secret.
    pub fn secret_entry(&self) -> Option<(&Ref, &'a str)> {
        match &self.location {
            Location::Entry(store, entry) if store.is_secret() => Some((&store.name, entry)),
            _ => None,
        }
    }
}

impl<'a> Inventory<'a> {
    pub fn new(objects: &Objects<'a>) -> Self {
        let mut inventory = Self::default();
        let mut scanner = Scanner::default();
        objects.iter().for_each(|object| inventory.read(object, &mut scanner));
        inventory
    }

    fn read(&mut self, object: Object<'a>, scanner: &mut Scanner) {
        for endpoint in Endpoint::all_of(object) {
            let decoded = endpoint.bundle().str().and_then(|text| decode_base64(text.as_bytes()));
            self.add(object, endpoint.bundle(), Location::Bundle(endpoint), scanner.scan(&decoded.unwrap_or_default()));
        }
        let mut rest = object.node;
        if let Some(store) = Store::of(&object) {
            let mut entries = BTreeMap::new();
            for (name, node, bytes) in store.kind.entries(object) {
                self.add(object, node, Location::Entry(store.clone(), name), scanner.scan(&bytes));
                entries.insert(name, Entry { node, bytes });
            }
            self.entries.insert(store, entries);
            rest = object.node.get("metadata");
        }
        for node in rest.scalars() {
            let text = node.str().unwrap_or_default();
            if text.len() >= SHORTEST_PEM
                && node.key() != Some(Object::LAST_APPLIED)
                && !self.by_node.contains_key(&node)
            {
                self.add(object, node, Location::Field, scanner.scan(text.as_bytes()));
            }
        }
    }

    fn add(&mut self, object: Object<'a>, node: Node<'a>, location: Location<'a>, parts: Vec<Part>) {
        if parts.is_empty() {
            return;
        }
        let loadable = if matches!(location, Location::Field) { Vec::new() } else { loadable_in(&parts) };
        let field = PemField { object, node, location, certificates: certificates_in(&parts), loadable, parts };
        for key in field.keys() {
            self.by_key.entry(key.public().clone()).or_default().push(self.values.len());
        }
        self.by_node.insert(node, self.values.len());
        self.values.push(field);
    }

    pub fn at(&self, node: Node<'a>) -> Option<&PemField<'a>> {
        self.by_node.get(&node).map(|&index| &self.values[index])
    }

    /// The entries of a store; none if it is not in the stream.
    pub fn entries(&self, store: &Store) -> impl Iterator<Item = (&'a str, &Entry<'a>)> + use<'a, '_> {
        self.entries.get(store).into_iter().flatten().map(|(name, entry)| (*name, entry))
    }

    pub fn entry(&self, store: &Store, name: &str) -> Option<&Entry<'a>> {
        self.entries.get(store)?.get(name)
    }

    /// Whether a store has no entry with more than white space in it.
    pub fn is_blank(&self, store: &Store) -> bool {
        self.entries(store).all(|(_, entry)| entry.bytes.trim_ascii().is_empty())
    }

    /// The entries of a store that hold certificates or keys.
    pub fn pem_fields_in(&self, store: &Store) -> impl Iterator<Item = (&'a str, &PemField<'a>)> + use<'a, '_> {
        self.entries(store).filter_map(|(name, entry)| Some((name, self.at(entry.node)?)))
    }

    pub fn value(&self, store: &Store, name: &str) -> Option<&PemField<'a>> {
        self.at(self.entry(store, name)?.node)
    }

    /// The certificates in an endpoint's `caBundle`; none for a placeholder.
    pub fn bundle(&self, endpoint: &Endpoint<'a>) -> &[Certificate] {
        self.at(endpoint.bundle()).map_or(&[], |field| &field.certificates)
    }

    /// The certificates in an endpoint's `caBundle` that the API server can parse, and so trusts.
    pub fn anchors(&self, endpoint: &Endpoint<'a>) -> &[Certificate] {
        self.at(endpoint.bundle()).map_or(&[], |field| &field.loadable)
    }

    /// The fields that hold the private half of this key.
    pub fn holders(&self, key: &PublicKey) -> impl Iterator<Item = &PemField<'a>> + use<'a, '_> {
        self.by_key.get(key).into_iter().flatten().map(|&index| &self.values[index])
    }

    pub fn has_key_of(&self, certificate: &Certificate) -> bool {
        self.by_key.contains_key(certificate.public_key())
    }

    pub fn private_key(&self, public: &PublicKey) -> Option<&PrivateKey> {
        self.holders(public).flat_map(PemField::keys).find(|key| key.public() == public)
    }

    /// One pair for each certificate that has its key in this Secret, under the entry that a server would load.
    pub fn pairs(&self, secret: &Ref) -> Vec<Pair<'_, 'a>> {
        let fields: Vec<_> = self.pem_fields_in(&Store::secret(secret)).collect();
        let keys: Vec<_> = fields.iter().flat_map(|(_, field)| field.keys()).collect();
        let mut candidates: Vec<_> = fields
            .into_iter()
            .filter(|(_, field)| !field.is_pkcs12())
            .filter_map(|(entry, field)| {
                let leaf = field.certificates.first()?;
                let key = keys.iter().find(|key| key.public() == leaf.public_key())?;
                Some(Pair { entry, value: field, leaf, key })
            })
            .collect();
        candidates.sort_by_key(|pair| (pair.is_named_for_a_ca(), pair.value.keys().next().is_some()));
        let mut pairs: Vec<Pair> = Vec::new();
        for candidate in candidates {
            if !pairs.iter().any(|pair| pair.leaf == candidate.leaf) {
                pairs.push(candidate);
            }
        }
        pairs
    }
}

impl<'s> Pair<'s, '_> {
    pub fn chain(&self) -> &'s [Certificate] {
        let certificates = &self.value.certificates;
        &certificates[certificates.iter().position(|known| known == self.leaf).unwrap_or(0)..]
    }

    /// Whether the leaf could be a serving certificate: it is not a CA, and allows `serverAuth`.
    pub fn suits_a_server(&self) -> bool {
        !self.leaf.profile().is_ca && self.leaf.allows(Usage::ServerAuth)
    }

    fn is_named_for_a_ca(&self) -> bool {
        FileRole::of(self.entry) == Some(FileRole::Authority)
    }
}
