//! A certificate and a key that are loaded together and do not belong together.

use super::audit::Audit;
use super::called;
use crate::finding::{Code, Finding};
use crate::kube::{Kind, Store};
use crate::pki::Refusal;
use crate::survey::{FileRole, PemField};

pub fn check(audit: &Audit) -> Vec<Finding> {
    let usual = [FileRole::Certificate, FileRole::Key].map(FileRole::default_entry);
    let in_secrets = audit.survey.objects.of(Kind::Secret).map(|secret| (secret.reference(), usual));
    let in_servers = audit.servers.iter().filter_map(|server| {
        let mounted = server.mounted.as_ref()?;
        Some((server.secret.clone(), [mounted.entry(FileRole::Certificate)?, mounted.entry(FileRole::Key)?]))
    });
    let faults = in_secrets.chain(in_servers).filter_map(|(secret, entries)| {
        let [chain, key] = entries.map(|entry| audit.survey.inventory.value(&Store::secret(&secret), entry));
        mismatch(chain?, key?)
    });
    faults.collect()
}

fn mismatch(chain: &PemField, key: &PemField) -> Option<Finding> {
    let (leaf, public) = (chain.certificates.first()?, key.keys().next()?.public());
    // A compressed point is the same key in other bytes.
    if leaf.public_key() == public || leaf.parsing_refusal() == Some(Refusal::CompressedPoint) {
        return None;
    }
    let fix = if chain.certificates.iter().any(|later| later.public_key() == public) {
        "put the certificate that matches the key first, and its CAs after it"
    } else {
        "store the key that the certificate was made for, or make a new pair"
    };
    let message = format!("the private key in {} does not match the certificate {}", key.object, called(leaf));
    Some(Code::KeyMismatch.says(message).at(key.place()).related("the certificate is here", chain.place()).fix(fix))
}
