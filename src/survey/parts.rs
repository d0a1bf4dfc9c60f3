//! Cuts a value into certificates, keys and the text around them, so that it can be put together again.

use std::collections::HashMap;
use std::sync::LazyLock;

use memchr::memmem::{self, Finder};
use zeroize::Zeroizing;

use crate::kube::{decode_base64, encode_base64};
use crate::pki::{self, Certificate, KeyEncoding, Pkcs12, PrivateKey};

const BEGIN: &[u8] = b"-----BEGIN ";
const DASHES: &[u8] = b"-----";
/// How PEM starts: plain, in base64, and in base64 twice.
static STARTS: LazyLock<[Finder; 3]> =
    LazyLock::new(|| [BEGIN, b"LS0tLS1CRUdJTi", b"TFMwdExTMUNSVWRKVG"].map(Finder::new));

/// A stretch of a scalar: plain text, a certificate or key, or base64 around more of these.
#[derive(Clone)]
pub enum Part {
    Text(Vec<u8>),
    Pem(Pem),
    /// A whole entry that is a key in DER.
    Der(Item, Zeroizing<Vec<u8>>),
    /// A whole entry that is a key store or trust store of certwire's.
    Pkcs12(Vec<Item>, Vec<u8>),
    Base64(Vec<Part>),
}

/// One PEM block (RFC 7468), with its original text.
#[derive(Clone)]
pub struct Pem {
    pub item: Item,
    pub text: Zeroizing<Vec<u8>>,
    /// What ends its lines: a line break, with indentation inside YAML text, or `\n` spelled out inside JSON.
    pub separator: String,
}

/// A parsed certificate or private key.
#[derive(Clone)]
pub enum Item {
    Certificate(Certificate),
    Key(PrivateKey, KeyEncoding),
    /// The key in a key store, which only its password opens.
    EncryptedKey(Vec<u8>),
}

impl Part {
    pub fn pem(item: Item, separator: &str) -> Self {
        let text = match &item {
            Item::Certificate(certificate) => pki::pem("CERTIFICATE", certificate.der(), separator),
            Item::Key(key, encoding) => pki::pem(key.pem_label(*encoding), key.der(*encoding), separator),
            Item::EncryptedKey(der) => pki::pem("ENCRYPTED PRIVATE KEY", der, separator),
        };
        Self::Pem(Pem { item, text: text.into_bytes().into(), separator: separator.into() })
    }
}

impl From<Pkcs12> for Part {
    fn from(Pkcs12 { der, certificates, encrypted_key }: Pkcs12) -> Self {
        let certificates = certificates.into_iter().map(Item::Certificate);
        Self::Pkcs12(certificates.chain(encrypted_key.map(Item::EncryptedKey)).collect(), der)
    }
}

impl Item {
    pub fn certificate(&self) -> Option<&Certificate> {
        match self {
            Self::Certificate(certificate) => Some(certificate),
            Self::Key(..) | Self::EncryptedKey(_) => None,
        }
    }

    pub fn key(&self) -> Option<&PrivateKey> {
        match self {
            Self::Key(key, _) => Some(key),
            Self::Certificate(_) | Self::EncryptedKey(_) => None,
        }
    }
}

pub fn items_in(parts: &[Part]) -> Vec<&Item> {
    let items = |part| match part {
        &Part::Text(_) => Vec::new(),
        Part::Pem(Pem { item, .. }) | Part::Der(item, _) => vec![item],
        Part::Pkcs12(items, _) => items.iter().collect(),
        Part::Base64(inner) => items_in(inner),
    };
    parts.iter().flat_map(items).collect()
}

pub fn certificates_in(parts: &[Part]) -> Vec<Certificate> {
    items_in(parts).into_iter().filter_map(Item::certificate).cloned().collect()
}

/// The certificates that a program gets if it loads these parts as a PEM file. Each block needs lines of its own.
pub fn loadable_in(parts: &[Part]) -> Vec<Certificate> {
    let text = |index: usize| match parts.get(index) {
        Some(Part::Text(text)) => &text[..],
        Some(_) => b"-",
        None => b"\n",
    };
    let loadable = parts.iter().enumerate().filter_map(|(index, part)| {
        let Part::Pem(Pem { item, separator, .. }) = part else { return None };
        let rest_of_line = text(index + 1).split(|byte| *byte == b'\n').next()?;
        let has_own_lines = text(index.wrapping_sub(1)).ends_with(b"\n") && rest_of_line.trim_ascii().is_empty();
        item.certificate().filter(|_| has_own_lines && separator.contains('\n') && !separator.contains('\\'))
    });
    loadable.cloned().collect()
}

pub fn bytes_of(parts: &[Part]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for part in parts {
        match part {
            Part::Text(text) | Part::Pkcs12(_, text) => bytes.extend(text),
            Part::Pem(Pem { text, .. }) | Part::Der(_, text) => bytes.extend(text.iter()),
            Part::Base64(inner) => bytes.extend(encode_base64(&bytes_of(inner)).into_bytes()),
        }
    }
    bytes
}

/// The text around the certificates and keys.
pub fn text_of(parts: &[Part]) -> Vec<u8> {
    let text = |part: &Part| match part {
        Part::Text(text) => text.clone(),
        Part::Base64(inner) => text_of(inner),
        Part::Pem(_) | Part::Der(..) | Part::Pkcs12(..) => Vec::new(),
    };
    parts.iter().flat_map(text).collect()
}

/// The parts of a value; none if it holds no certificate or key.
pub fn scan(bytes: &[u8]) -> Vec<Part> {
    Scanner::default().scan(bytes)
}

/// Remembers the blocks that it has read, since one CA often stands in dozens of places.
#[derive(Default)]
pub struct Scanner(HashMap<Vec<u8>, Option<Item>>);

impl Scanner {
    pub fn scan(&mut self, bytes: &[u8]) -> Vec<Part> {
        const DER_SEQUENCE: u8 = 0x30;
        if bytes.first() == Some(&DER_SEQUENCE) {
            if let Ok((key, encoding)) = PrivateKey::from_der(bytes) {
                return vec![Part::Der(Item::Key(key, encoding), bytes.to_vec().into())];
            } else if let Some(store) = Pkcs12::read(bytes) {
                return vec![store.into()];
            }
        }
        let mut parts = Vec::new();
        let (mut taken, mut searched) = (0, 0);
        let mut starts: Vec<_> = STARTS.iter().flat_map(|start| start.find_iter(bytes)).collect();
        starts.sort_unstable();
        for start in starts {
            if start < searched {
                continue;
            }
            let rest = &bytes[start..];
            let (length, part) = if rest.starts_with(BEGIN) { self.pem(rest) } else { self.base64(rest, start == 0) };
            searched = start + length;
            if let Some(part) = part {
                parts.extend((taken < start).then(|| Part::Text(bytes[taken..start].to_vec())));
                parts.push(part);
                taken = searched;
            }
        }
        parts.extend((!parts.is_empty() && taken < bytes.len()).then(|| Part::Text(bytes[taken..].to_vec())));
        parts
    }

    /// The length of the block that starts here, and what it holds.
    fn pem(&mut self, text: &[u8]) -> (usize, Option<Part>) {
        // Dashes stand before and after each of the two labels.
        let mut dashes = memmem::find_iter(text, DASHES).skip(1);
        let (Some(label_end), Some(body_end), Some(last)) = (dashes.next(), dashes.next(), dashes.next()) else {
            return (BEGIN.len(), None);
        };
        if !text[body_end..].starts_with(b"-----END ") {
            return (BEGIN.len(), None);
        }
        let (block, body) = (&text[..last + DASHES.len()], &text[label_end + DASHES.len()..body_end]);
        let item = self.0.entry(block.to_vec()).or_insert_with(|| decode(&text[..label_end], body)).clone();
        let separator = String::from_utf8_lossy(&body[..separator_length(body)]).into_owned();
        (block.len(), item.map(|item| Part::Pem(Pem { item, text: block.to_vec().into(), separator })))
    }

    /// The length of the base64 run that starts here, and what it holds. Only a whole value can be wrapped over lines.
    fn base64(&mut self, text: &[u8], is_at_start: bool) -> (usize, Option<Part>) {
        let run = text.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(byte)).count();
        let whole = is_at_start.then(|| Some((text.trim_ascii_end().len(), decode_base64(text)?))).flatten();
        let Some((length, decoded)) = whole.or_else(|| Some((run, decode_base64(&text[..run])?))) else {
            return (run, None);
        };
        (length, Some(self.scan(&decoded)).filter(|inner| !inner.is_empty()).map(Part::Base64))
    }
}

fn decode(opening: &[u8], mut body: &[u8]) -> Option<Item> {
    let mut base64 = Vec::with_capacity(body.len());
    while let Some((&byte, rest)) = body[separator_length(body)..].split_first() {
        base64.push(byte);
        body = rest;
    }
    let der = decode_base64(&base64)?;
    if opening.ends_with(b"BEGIN CERTIFICATE") {
        Certificate::from_der(&der).ok().map(Item::Certificate)
    } else if opening.ends_with(b"PRIVATE KEY") {
        PrivateKey::from_der(&der).ok().map(|(key, encoding)| Item::Key(key, encoding))
    } else {
        None
    }
}

/// How many bytes at the start are white space or spelled-out line breaks.
fn separator_length(text: &[u8]) -> usize {
    let mut previous = b' ';
    let is_separator = |byte: &&u8| {
        let is_escaped = std::mem::replace(&mut previous, **byte) == b'\\';
        byte.is_ascii_whitespace() || **byte == b'\\' || is_escaped && matches!(byte, b'n' | b'r')
    };
    text.iter().take_while(is_separator).count()
}
