//! Secrets and ConfigMaps: the objects that hold named entries.

use std::borrow::Cow;
use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::{Kind, Object, Ref};
use crate::finding::ObjectName;
use crate::yaml::Node;

/// The two kinds that hold named entries, which certwire calls stores.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum StoreKind {
    Secret,
    ConfigMap,
}

impl StoreKind {
    pub fn of(kind: Kind) -> Option<Self> {
        [Self::Secret, Self::ConfigMap].into_iter().find(|store| store.kind() == kind)
    }

    pub fn kind(self) -> Kind {
        match self {
            Self::Secret => Kind::Secret,
            Self::ConfigMap => Kind::ConfigMap,
        }
    }

    /// The fields that hold entries, and whether each is base64. Where both have an entry, the second wins.
    pub fn fields(self) -> [(&'static str, bool); 2] {
        match self {
            Self::Secret => [("data", true), ("stringData", false)],
            Self::ConfigMap => [("binaryData", true), ("data", false)],
        }
    }

    /// Each entry's name, place and bytes. Text that should be base64 and is not stays as it is.
    pub fn entries<'a>(self, object: Object<'a>) -> impl Iterator<Item = (&'a str, Node<'a>, Cow<'a, [u8]>)> {
        self.fields().into_iter().flat_map(move |(field, is_base64)| {
            object.node.get(field).entries().map(move |(name, node)| {
                let text = node.str().unwrap_or_default().as_bytes();
                let decoded = is_base64.then(|| decode_base64(text)).flatten();
                (name, node, decoded.map_or(Cow::Borrowed(text), Cow::Owned))
            })
        })
    }
}

/// The name of a Secret or ConfigMap.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Store {
    pub kind: StoreKind,
    pub name: Ref,
}

impl Store {
    pub fn secret(name: &Ref) -> Self {
        Self { kind: StoreKind::Secret, name: name.clone() }
    }

    pub fn of(object: &Object) -> Option<Self> {
        Some(Self { kind: StoreKind::of(object.kind)?, name: object.reference() })
    }

    pub fn into_name(self) -> ObjectName {
        let Ref { namespace, name } = self.name;
        ObjectName { api_version: "v1".into(), kind: self.kind.kind().to_string(), namespace, name }
    }

    pub fn is_secret(&self) -> bool {
        self.kind == StoreKind::Secret
    }
}

impl fmt::Display for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind.kind(), self.name)
    }
}

/// Decodes base64 that may be wrapped over lines.
pub fn decode_base64(text: &[u8]) -> Option<Vec<u8>> {
    let unwrapped = || text.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect::<Vec<_>>();
    STANDARD.decode(text).or_else(|_| STANDARD.decode(unwrapped())).ok()
}

pub fn encode_base64(bytes: &[u8]) -> String {
    STANDARD.encode(bytes)
}
