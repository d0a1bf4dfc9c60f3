//! `keystore` and `format`: the entries that hold PKCS#12 in place of PEM.

use crate::config::{Bundle, Format, Keystore, Server};
use crate::context::Context;
use crate::finding::Result;
use crate::kube::Store;
use crate::pki::Identity;
use crate::plan::{Content, Plan};

const PKCS12_ENDINGS: [&str; 3] = ["p12", "pfx", "pkcs12"];
/// Java's other stores. It reads PKCS#12 under these names too, and other programs may not.
const JAVA_ENDINGS: [&str; 4] = ["jks", "jceks", "keystore", "truststore"];

fn ends_in(entry: &str, endings: &[&str]) -> bool {
    entry.rsplit('.').next().is_some_and(|ending| endings.contains(&ending.to_ascii_lowercase().as_str()))
}

/// Whether a program that opens this entry expects something other than PEM.
pub fn is_named_for_a_store(entry: &str) -> bool {
    ends_in(entry, &PKCS12_ENDINGS) || ends_in(entry, &JAVA_ENDINGS)
}

/// Whether such an entry of a server's Secret is its key store, or a bundle.
pub fn is_asked_for(cx: &Context, server: &Server, secret: &Store, entry: &str) -> bool {
    let writes_it =
        |bundle: &Bundle| bundle.key.as_deref() == Some(entry) && bundle.to.resolve(cx.namespace()) == *secret;
    is_named_for_a_store(entry)
        && (server.keystore.as_ref().map(entry_of) == Some(entry) || cx.config.bundles.iter().any(writes_it))
}

pub fn format_of(cx: &Context, bundle: &Bundle, path: &str) -> Result<Format> {
    match (bundle.format, bundle.key.as_deref()) {
        (Some(format), _) => Ok(format),
        (None, Some(entry)) if ends_in(entry, &PKCS12_ENDINGS) => Ok(Format::Pkcs12),
        (None, Some(entry)) if ends_in(entry, &JAVA_ENDINGS) => {
            let fault = cx.config.fault(
                &format!("{path}.key"),
                format!("`{entry}` is named like a Java trust store, so its format is unclear"),
            );
            fault.fix("set `format: pkcs12`, which Java also reads where it expects JKS, or `format: pem`").fail()
        }
        (None, _) => Ok(Format::Pem),
    }
}

pub fn entry_of(keystore: &Keystore) -> &str {
    keystore.key.as_deref().unwrap_or(Content::KEY_STORE)
}

pub fn key_store(plan: &Plan, identity: Identity, keystore: &Keystore) -> Content {
    plan.certificates.pair(identity).in_pkcs12(&keystore.password)
}
