//! A dry run prints the manifests, and ends up in terminals and CI logs.

use serde_json::json;

use crate::finding::Result;
use crate::kube::{self, Ref, Store};
use crate::pki::Pkcs12;
use crate::survey::scan;
use crate::survey::{Item, items_in};
use crate::yaml::{Edits, Stream};

/// No base64, so that the API server refuses the Secret should a real deploy be mistaken for a dry run.
const HIDDEN: &str = "<hidden by certwire in a dry run>";

/// The manifests without their private keys and PKCS#12 stores, and without the seed that `seed_secret` holds.
pub fn without_secrets(manifests: &Stream, seed_secret: Option<&Ref>) -> Result<String> {
    let mut edits = Edits::default();
    for object in kube::read(manifests.roots())? {
        let Some(store) = Store::of(&object) else { continue };
        let [(encoded, _), (plain, _)] = store.kind.fields();
        for (name, _, bytes) in store.kind.entries(object) {
            let has_key = || items_in(&scan(&bytes)).into_iter().any(|item| matches!(item, Item::Key(..)));
            if store.is_secret() && (seed_secret == Some(&store.name) || has_key()) || Pkcs12::is_store(&bytes) {
                edits.set(object.node, &[encoded, name], json!(HIDDEN));
                edits.remove(object.node.at(&[plain, name]));
            }
        }
    }
    Ok(manifests.edited(&edits)?.to_string())
}
