//! Copies of a certificate that are no PEM: its base64 without the armour, as SAML and JWKS want it, and fingerprints.

use std::collections::HashMap;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use sha1::Sha1;
use sha2::{Digest, Sha256};

use crate::kube::{Object, Store, encode_base64};
use crate::pki::Certificate;
use crate::survey::{Survey, text_of};
use crate::yaml::Node;

/// The bytes of one line of PEM. A copy may have kept its line breaks, and the first line has the random serial.
const PEM_LINE: usize = 48;
/// The length of a SHA-1 fingerprint in base64.
const SHORTEST_COPY: usize = 28;

/// For each certificate that has such a copy, where the first one stands.
pub type Copies<'s, 'a> = HashMap<&'s Certificate, (Object<'a>, Node<'a>)>;

pub fn find<'s, 'a>(survey: &Survey<'a>, certificates: &[&'s Certificate]) -> Copies<'s, 'a> {
    let spelled = certificates.iter().flat_map(|&one| spellings(one).into_iter().map(move |text| (one, text)));
    let (owners, spellings): (Vec<_>, Vec<_>) = spelled.unzip();
    let mut copies = HashMap::new();
    // Little text gets as far as the searcher, so it is of the kind that is quickest to build.
    let build = |_| {
        AhoCorasick::builder().kind(Some(AhoCorasickKind::NoncontiguousNFA)).prefilter(false).build(&spellings).ok()
    };
    let Some(searcher) = spellings.first().and_then(build) else { return copies };
    let mut search = |object: Object<'a>, node: Node<'a>, bytes: &[u8]| {
        let around_pem = survey.inventory.at(node).map(|value| text_of(&value.parts));
        for hit in long_tokens(around_pem.as_deref().unwrap_or(bytes)).flat_map(|token| searcher.find_iter(token)) {
            copies.entry(owners[hit.pattern()]).or_insert((object, node));
        }
    };
    for object in survey.objects.iter() {
        let store = Store::of(&object);
        for (_, entry) in store.iter().flat_map(|store| survey.inventory.entries(store)) {
            search(object, entry.node, &entry.bytes);
        }
        let rest = if store.is_some() { object.node.get("metadata") } else { object.node };
        for node in rest.scalars().filter(|node| node.key() != Some(Object::LAST_APPLIED)) {
            if let Some(text) = node.str().filter(|text| text.len() >= SHORTEST_COPY) {
                search(object, node, text.as_bytes());
            }
        }
    }
    copies
}

/// The runs of base64, or of hex with colons, that are long enough to hold a copy.
fn long_tokens(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| !byte.is_ascii_alphanumeric() && !matches!(byte, b'+' | b'/' | b'=' | b':'))
        .filter(|token| token.len() >= SHORTEST_COPY)
}

fn spellings(certificate: &Certificate) -> Vec<String> {
    let der = certificate.der();
    let first_line = encode_base64(der.get(..PEM_LINE).unwrap_or(der));
    // Only whole groups of three bytes look the same in base64 whatever follows them.
    let encoded_again = encode_base64(&first_line.as_bytes()[..first_line.len() / 3 * 3]);
    let mut spellings = vec![first_line, encoded_again];
    for digest in [Sha1::digest(der).to_vec(), Sha256::digest(der).to_vec()] {
        let with_colons = digest.iter().map(|byte| hex::encode([*byte])).collect::<Vec<_>>().join(":");
        for hex in [hex::encode(&digest), with_colons] {
            spellings.extend([hex.to_uppercase(), hex]);
        }
        spellings.push(encode_base64(&digest));
    }
    spellings
}
