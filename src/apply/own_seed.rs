//! The Secret in which a Helm release keeps a seed of its own.

use serde_json::json;
use zeroize::Zeroizing;

use super::placement::insert_before_workloads;
use crate::context::Context;
use crate::kube::{Object, Ref, Store, encode_base64};
use crate::pki::Seeds;
use crate::yaml::Edits;

/// A seed that one release has to itself.
#[derive(Clone)]
pub struct OwnSeed {
    pub(crate) secret: Ref,
    /// In the format of a seed file.
    pub(crate) text: Zeroizing<String>,
    pub(crate) seeds: Seeds,
    /// Whether it was drawn for this deploy. Such a seed is written only if a certificate needs it.
    pub(crate) is_new: bool,
}

impl OwnSeed {
    pub(crate) const ENTRY: &str = "seed";

    pub(crate) fn secret_of(namespace: &str, release: &str) -> Ref {
        Ref::new(namespace, &format!("certwire-seed-{release}"))
    }

    pub(super) fn write<'a>(&self, cx: &Context<'_, 'a>, edits: &mut Edits<'a>) {
        // Otherwise one upgrade without certwire would delete the seed, and with it every key.
        let annotations = json!({Object::RESOURCE_POLICY: "keep"});
        let secret = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": self.secret.name, "namespace": self.secret.namespace, "annotations": annotations},
            "type": "Opaque",
            "data": {Self::ENTRY: encode_base64(self.text.as_bytes())},
        });
        insert_before_workloads(cx, &Store::secret(&self.secret), secret, edits);
    }
}
