//! What an entry, a bundle or a field will hold, before any key exists.

use crate::pki::{Certificate, Identity, KeyEncoding, Password};
use crate::survey::{Part, certificates_in};

/// A certificate or key to write.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Block {
    /// A leaf, or every trusted version of a CA with the signer first.
    Certificate(Identity),
    Key(Identity, KeyEncoding),
    /// Someone else's certificate.
    Supplied(Certificate),
}

/// One stretch of a `Content`.
#[derive(Clone)]
pub enum Piece {
    /// PEM, with what ends its lines.
    Pem(Block, String),
    DerKey(Identity, KeyEncoding),
    Base64(Content),
    /// A key store if the content has a key, else a trust store.
    Pkcs12(Content, Password),
    /// Text, or a certificate or key that stays as it is.
    Verbatim(Part),
}

/// The future value of a field, with certificates and keys named by identity.
#[derive(Clone, Default)]
pub struct Content(pub Vec<Piece>);

impl Piece {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Verbatim(Part::Text(text.into().into_bytes()))
    }
}

impl Block {
    pub fn identity(&self) -> Option<Identity> {
        match self {
            Self::Certificate(identity) | Self::Key(identity, _) => Some(*identity),
            Self::Supplied(_) => None,
        }
    }
}

impl Content {
    /// The usual names of the two stores, which are cert-manager's too.
    pub const KEY_STORE: &str = "keystore.p12";
    pub const TRUST_STORE: &str = "truststore.p12";

    /// A plain PEM file.
    pub fn of(blocks: impl IntoIterator<Item = Block>) -> Self {
        let mut content = Self::default();
        blocks.into_iter().for_each(|block| content.add(block));
        content
    }

    /// The same certificates and key as a PKCS#12 store.
    pub fn in_pkcs12(self, password: &Password) -> Self {
        Self(vec![Piece::Pkcs12(self, password.clone())])
    }

    /// `None` unless it is a PKCS#12 store.
    pub fn password(&self) -> Option<&Password> {
        if let [Piece::Pkcs12(_, password)] = &self.0[..] { Some(password) } else { None }
    }

    /// Appends a block on a line of its own, unless it is there already.
    pub fn add(&mut self, block: Block) {
        if self.holds(&block) {
            return;
        }
        let ends_line = |piece: &Piece| matches!(piece, Piece::Verbatim(Part::Text(text)) if text.ends_with(b"\n"));
        if self.0.last().is_some_and(|last| !ends_line(last)) {
            self.0.push(Piece::text("\n"));
        }
        self.0.extend([Piece::Pem(block, "\n".into()), Piece::text("\n")]);
    }

    pub fn blocks(&self) -> Vec<Block> {
        let blocks = |piece: &Piece| match piece {
            Piece::Pem(block, _) => vec![block.clone()],
            Piece::DerKey(identity, encoding) => vec![Block::Key(*identity, *encoding)],
            Piece::Base64(inner) | Piece::Pkcs12(inner, _) => inner.blocks(),
            Piece::Verbatim(part) => {
                certificates_in(std::slice::from_ref(part)).into_iter().map(Block::Supplied).collect()
            }
        };
        self.0.iter().flat_map(blocks).collect()
    }

    pub fn holds(&self, block: &Block) -> bool {
        self.blocks().contains(block)
    }

    /// The identities of the planned certificates and keys in this content.
    pub fn identities(&self) -> impl Iterator<Item = Identity> + use<> {
        self.blocks().into_iter().filter_map(|block| block.identity())
    }

    /// The identities of the planned keys in this content.
    pub fn keys(&self) -> impl Iterator<Item = Identity> + use<> {
        self.blocks().into_iter().filter(|block| matches!(block, Block::Key(..))).filter_map(|key| key.identity())
    }
}
