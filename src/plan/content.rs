//! What an entry, a bundle or a field will hold, before any key exists.

use crate::pki::{Certificate, Identity, KeyEncoding};
use crate::survey::{Part, certificates_in};

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Material {
    /// A leaf, or every trusted version of a CA with the signer first.
    Certificate(Identity),
    Key(Identity, KeyEncoding),
    /// Someone else's certificate.
    Supplied(Certificate),
}

#[derive(Clone)]
pub enum Piece {
    /// PEM, with what ends its lines.
    Pem(Material, String),
    DerKey(Identity, KeyEncoding),
    Base64(Content),
    /// Text, or a certificate or key that stays as it is.
    Verbatim(Part),
}

#[derive(Clone, Default)]
pub struct Content(pub Vec<Piece>);

impl Piece {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Verbatim(Part::Text(text.into().into_bytes()))
    }
}

impl Material {
    pub fn identity(&self) -> Option<Identity> {
        match self {
            Self::Certificate(identity) | Self::Key(identity, _) => Some(*identity),
            Self::Supplied(_) => None,
        }
    }
}

impl Content {
    /// A plain PEM file.
    pub fn of(materials: impl IntoIterator<Item = Material>) -> Self {
        let mut content = Self::default();
        materials.into_iter().for_each(|material| content.add(material));
        content
    }

    /// Appends a block on a line of its own, unless it is there already.
    pub fn add(&mut self, material: Material) {
        if self.holds(&material) {
            return;
        }
        let ends_line = |piece: &Piece| matches!(piece, Piece::Verbatim(Part::Text(text)) if text.ends_with(b"\n"));
        if self.0.last().is_some_and(|last| !ends_line(last)) {
            self.0.push(Piece::text("\n"));
        }
        self.0.extend([Piece::Pem(material, "\n".into()), Piece::text("\n")]);
    }

    pub fn materials(&self) -> Vec<Material> {
        let materials = |piece: &Piece| match piece {
            Piece::Pem(material, _) => vec![material.clone()],
            Piece::DerKey(identity, encoding) => vec![Material::Key(*identity, *encoding)],
            Piece::Base64(inner) => inner.materials(),
            Piece::Verbatim(part) => {
                certificates_in(std::slice::from_ref(part)).into_iter().map(Material::Supplied).collect()
            }
        };
        self.0.iter().flat_map(materials).collect()
    }

    pub fn holds(&self, material: &Material) -> bool {
        self.materials().contains(material)
    }

    /// Whose certificates and keys it holds.
    pub fn identities(&self) -> impl Iterator<Item = Identity> + use<> {
        self.materials().into_iter().filter_map(|material| material.identity())
    }

    /// Whose keys it holds.
    pub fn keys(&self) -> impl Iterator<Item = Identity> + use<> {
        self.materials()
            .into_iter()
            .filter(|material| matches!(material, Material::Key(..)))
            .filter_map(|key| key.identity())
    }
}
