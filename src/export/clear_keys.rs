//! Only a Secret's entries are encrypted, so a private key anywhere else would lie in git for all to read.

use crate::finding::{Code, Place, Result};
use crate::kube::{Kind, Object, StoreKind, decode_base64};
use crate::survey::{items_in, scan};

/// An Ed25519 key, the shortest, has this many characters of base64. A placeholder in a description has fewer.
const SHORTEST_KEY: usize = 64;

pub fn refuse(object: &Object) -> Result<()> {
    let is_encrypted =
        |field: &str| object.kind == Kind::Secret && StoreKind::Secret.fields().iter().any(|(it, _)| *it == field);
    let clear = object.node.entries().filter(|(field, _)| !is_encrypted(field)).flat_map(|(_, node)| node.scalars());
    let mut written = clear.filter(|node| node.key() != Some(Object::LAST_APPLIED));
    let Some(node) = written.find(|node| node.str().is_some_and(holds_a_key)) else { return Ok(()) };
    let message = format!(
        "{object} holds a private key outside a Secret's `data` or `stringData`, where sops would not encrypt it"
    );
    let place = Place { excerpt: None, ..object.place_of(node) };
    Code::KeyOutsideSecret.says(message).at(place).fix("move the key into a Secret").fail()
}

fn holds_a_key(text: &str) -> bool {
    let is_key = |bytes: &[u8]| {
        items_in(&scan(bytes)).iter().any(|item| item.key().is_some()) || has_key_block(&String::from_utf8_lossy(bytes))
    };
    text.len() >= SHORTEST_KEY
        && (is_key(text.as_bytes()) || decode_base64(text.as_bytes()).is_some_and(|bytes| is_key(&bytes)))
}

/// Also of the kinds that certwire does not parse, such as OpenSSH's and PGP's.
fn has_key_block(text: &str) -> bool {
    text.split("-----BEGIN ").skip(1).filter_map(|block| block.split_once("-----")).any(|(label, rest)| {
        let body = rest.split("-----").next().unwrap_or_default();
        let mut runs = body.split(|char: char| !char.is_ascii_alphanumeric() && !"+/=".contains(char));
        label.contains("PRIVATE KEY") && runs.any(|run| run.len() >= SHORTEST_KEY)
    })
}
