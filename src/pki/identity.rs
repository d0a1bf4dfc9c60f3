//! What a key is derived for.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::hash;
use super::name::Name;

/// One installation of some manifests. An empty part counts as an absent one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Install {
    pub namespace: String,
    pub instance: Option<String>,
    pub scope: Option<Scope>,
    pub cluster: Option<String>,
}

/// The name under which a deployment tool manages an install. Installs in different scopes never share a key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scope {
    /// The team or project within which `name` is unique.
    pub group: String,
    pub name: String,
}

impl Install {
    /// What tells installs apart within one cluster.
    pub(super) fn parts(&self) -> [&[u8]; 4] {
        let (group, name) = self.scope.as_ref().map_or(("", ""), |scope| (&scope.group, &scope.name));
        [&self.namespace, self.instance.as_deref().unwrap_or_default(), group, name].map(str::as_bytes)
    }

    /// The parts that enter one key. A seed-wide CA keeps only the scope's group, which it must not reach beyond.
    pub(super) fn parts_for(&self, identity: Identity) -> [&[u8]; 4] {
        let parts @ [_, _, group, _] = self.parts();
        if identity.is_seed_wide() { [&[], &[], group, &[]] } else { parts }
    }

    pub(super) fn cluster_part(&self) -> &[u8] {
        self.cluster.as_deref().unwrap_or_default().as_bytes()
    }
}

/// Another generation gives other keys from the same seed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(transparent)]
pub struct Generation(pub u16);

impl fmt::Display for Generation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Where a private key may go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Role {
    /// Into the Secret that it was derived for.
    Written = 0,
    /// Into exported files.
    Exported = 1,
    /// Nowhere: it only signs, in memory.
    Hidden = 2,
}

/// A digest of what a key is for. Its two highest bits are the [`Role`], and are both set for a seed-wide CA.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Identity([u8; 16]);

const ROLE_SHIFT: u8 = 6;
const SEED_WIDE: u8 = 0b11 << ROLE_SHIFT;

impl Identity {
    /// A key in a Secret.
    pub fn written(namespace: &str, secret: &str, entry: &str) -> Self {
        Self::new(Role::Written, "written", &[namespace, secret, entry].map(str::as_bytes))
    }

    /// A client with no Secret.
    pub fn exported(name: &str) -> Self {
        Self::new(Role::Exported, "exported", &[name.as_bytes()])
    }

    /// A configured CA.
    pub fn authority(name: &str) -> Self {
        Self::new(Role::Hidden, "authority", &[name.as_bytes()])
    }

    /// A configured CA that every install with the same seed has.
    pub fn seed_wide(name: &str) -> Self {
        let Self(mut digest) = Self::new(Role::Hidden, "seed-wide", &[name.as_bytes()]);
        digest[0] |= SEED_WIDE;
        Self(digest)
    }

    /// A CA made for one leaf.
    pub fn issuer_of(leaf: Identity) -> Self {
        Self::new(Role::Hidden, "issuer-of", &[&leaf.0])
    }

    /// One CA for the whole install.
    pub fn shared(purpose: &str) -> Self {
        Self::new(Role::Hidden, "shared", &[purpose.as_bytes()])
    }

    /// A CA that the manifests hold without its key. `first_secret` is a namespace and a name.
    pub fn adopted(subject: &Name, release: Option<&str>, first_secret: Option<(&str, &str)>) -> Self {
        let (namespace, secret) = first_secret.unwrap_or_default();
        let [release, namespace, secret] = [release.unwrap_or_default(), namespace, secret].map(str::as_bytes);
        Self::new(Role::Hidden, "adopted", &[subject.contents(), release, namespace, secret])
    }

    pub fn role(self) -> Role {
        match self.0[0] >> ROLE_SHIFT {
            0 => Role::Written,
            1 => Role::Exported,
            _ => Role::Hidden,
        }
    }

    pub fn is_seed_wide(self) -> bool {
        self.0[0] & SEED_WIDE == SEED_WIDE
    }

    fn new(role: Role, kind: &str, parts: &[&[u8]]) -> Self {
        let mut digest: [u8; 16] = hash::short(&format!("identity/{kind}"), parts);
        digest[0] = (role as u8) << ROLE_SHIFT | digest[0] & ((1 << ROLE_SHIFT) - 1);
        Self(digest)
    }

    pub(super) fn from_bytes(bytes: [u8; 16]) -> Self {
        Self(bytes)
    }

    pub(super) fn bytes(&self) -> &[u8; 16] {
        &self.0
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&hex::encode(self.0))
    }
}

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}({self})", self.role())
    }
}
