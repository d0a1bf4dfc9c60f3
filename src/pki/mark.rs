//! The mark: data in a certificate's serial number and key identifiers that says certwire made it, and from what.

use super::hash;
use super::identity::{Generation, Identity, Install};
use super::public_key::PublicKey;
use super::seed::Fingerprint;

/// The serial's first byte. Both keep it positive and 20 bytes long, as RFC 5280, section 4.1.2.2, allows.
const SIGNED_BY_OWN_CA: u8 = 0x41;
const SIGNED_BY_SUPPLIED_CA: u8 = 0x42;

/// Anyone can write a mark: it says which keys to derive, and proves nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark {
    pub identity: Identity,
    /// The signer, if it is a CA of the same install; `identity` for a root.
    pub issuer: Option<Identity>,
    pub generation: Generation,
    pub seed: Fingerprint,
    install: [u8; 4],
    cluster: [u8; 3],
}

/// The same for all marks of one install in one cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InstallId([u8; 4], [u8; 3]);

impl Mark {
    pub fn install_id(&self) -> InstallId {
        InstallId(self.install, self.cluster)
    }

    /// Whether namespace, instance and scope are the same. The cluster is not compared.
    /// A seed-wide CA is from every install that could derive it.
    pub fn is_from(&self, install: &Install) -> bool {
        self.install == install_hash(install, self.identity)
    }

    pub fn is_for_cluster(&self, install: &Install) -> bool {
        self.cluster == cluster_hash(install)
    }

    pub(super) fn new(
        identity: Identity,
        issuer: Option<Identity>,
        generation: Generation,
        seed: Fingerprint,
        install: &Install,
    ) -> Mark {
        Mark {
            identity,
            issuer,
            generation,
            seed,
            install: install_hash(install, identity),
            cluster: cluster_hash(install),
        }
    }

    /// The serial number. `content` is the DER of the signed fields that follow it.
    pub(super) fn serial(&self, content: &[u8]) -> Vec<u8> {
        let kind = if self.issuer.is_some() { SIGNED_BY_OWN_CA } else { SIGNED_BY_SUPPLIED_CA };
        let head = [&[kind][..], &self.generation.0.to_be_bytes(), &self.seed.0, &self.install, &self.cluster].concat();
        let check: [u8; 6] = hash::short("content", &[&head, content]);
        [&head[..], &check].concat()
    }

    /// The subject key identifier. It ends in a hash of the key, because OpenSSL tries only the first of two CAs that
    /// have the same subject and identifier.
    pub(super) fn key_id(&self, key: &PublicKey) -> Vec<u8> {
        [&self.identity.bytes()[..], &hash::short::<4>("key-id", &[key.der()])].concat()
    }

    pub(super) fn read(serial: &[u8], content: &[u8], key_id: &[u8], authority_key_id: Option<&[u8]>) -> Option<Mark> {
        let identity = |key_id: &[u8]| key_id.first_chunk().copied().map(Identity::from_bytes);
        let (kind, rest) = serial.split_first()?;
        let (generation, rest) = rest.split_first_chunk()?;
        let (seed, rest) = rest.split_first_chunk()?;
        let (install, rest) = rest.split_first_chunk()?;
        let mark = Mark {
            identity: identity(key_id)?,
            issuer: match *kind {
                SIGNED_BY_OWN_CA => Some(identity(authority_key_id?)?),
                SIGNED_BY_SUPPLIED_CA => None,
                _ => return None,
            },
            generation: Generation(u16::from_be_bytes(*generation)),
            seed: Fingerprint(*seed),
            install: *install,
            cluster: *rest.first_chunk()?,
        };
        (mark.serial(content) == serial).then_some(mark)
    }
}

fn install_hash(install: &Install, identity: Identity) -> [u8; 4] {
    hash::short("install", &install.parts_for(identity))
}

fn cluster_hash(install: &Install) -> [u8; 3] {
    hash::short("cluster", &[install.cluster_part()])
}
