//! `Certificate.spec.keystores`: the PKCS#12 stores that cert-manager writes beside the PEM entries.

use serde::Deserialize;

use crate::context::Context;
use crate::finding::Result;
use crate::kube::{Kind, Object, Ref, Store};
use crate::pki::{Identity, Password};
use crate::plan::{Content, Plan, Source};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Keystores {
    jks: Jks,
    pkcs12: Pkcs12,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Jks {
    create: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Pkcs12 {
    create: bool,
    profile: String,
    password: Option<String>,
    password_secret_ref: SecretEntry,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct SecretEntry {
    name: String,
    key: String,
}

impl Keystores {
    /// The password of the stores, if any are asked for. The error says what cannot be honoured.
    pub fn password<'a>(&self, cx: &Context<'_, 'a>, certificate: Object<'a>) -> Result<Option<Password>, String> {
        let Pkcs12 { create, profile, password, password_secret_ref: entry } = &self.pkcs12;
        if self.jks.create {
            return Err("certwire does not support `keystores.jks`".into());
        } else if !create {
            return Ok(None);
        } else if !matches!(profile.as_str(), "" | "Modern2023") {
            return Err("certwire supports no `keystores.pkcs12.profile` other than Modern2023".into());
        }
        let text = match (password, entry.name.is_empty()) {
            (Some(text), true) => text.clone(),
            (None, false) => entry.read(cx, certificate)?,
            _ => return Err("`keystores.pkcs12` needs one of `password` and `passwordSecretRef`".into()),
        };
        text.parse().map(Some).map_err(|error| format!("certwire cannot write `keystores.pkcs12`: {error}"))
    }

    /// Lets a second pass, which lacks the Certificate, write the stores again.
    pub fn annotation(&self) -> Option<(String, String)> {
        let SecretEntry { name, key } = &self.pkcs12.password_secret_ref;
        (self.pkcs12.create && !name.is_empty()).then(|| (Object::STORE_PASSWORD.into(), format!("{name}/{key}")))
    }
}

impl SecretEntry {
    /// Only a password that the cluster will hold just as the manifests do, or the pods could not open the stores.
    fn read<'a>(&self, cx: &Context<'_, 'a>, certificate: Object<'a>) -> Result<String, String> {
        let (objects, secret) = (&cx.survey.objects, Ref::new(certificate.namespace, &self.name));
        let fault = |why: &str| format!("the password of its key store, in Secret {secret}, {why}");
        let absent = || fault("is not in the manifests");
        let object = objects.find(Kind::Secret, &secret).ok_or_else(absent)?;
        let store = Store::secret(&object.reference());
        let bytes = &cx.survey.inventory.entry(&store, &self.key).ok_or_else(absent)?.bytes;
        let text = String::from_utf8_lossy(bytes);
        let is_placeholder = text.contains("${") || text.starts_with('<') && text.ends_with('>');
        // Argo CD renders without `lookup`, and is often told to keep the first of a chart's random passwords.
        let is_redrawn = cx.again.is_some_and(|again| again.entry_differs(&store, &self.key, bytes));
        if is_placeholder || cx.survey.maker(&store.name).is_some_and(|maker| maker.kind_name.ends_with("Secret")) {
            Err(fault("is filled in later"))
        } else if object.hooks().next().is_some() || is_redrawn && cx.install.scope.is_some() {
            Err(fault("may differ from the one in the cluster"))
        } else {
            Ok(text.into())
        }
    }
}

/// As in cert-manager, the key's chain ends in the CA.
pub fn write(plan: &mut Plan, certificate: Object, store: &Store, pair: Identity, password: &Password) -> Result<()> {
    let anchor = plan.certificates.anchor(pair);
    let mut keys = plan.certificates.pair(pair);
    keys.add(anchor.clone());
    for (name, content) in [(Content::KEY_STORE, keys), (Content::TRUST_STORE, Content::of([anchor]))] {
        plan.stores.write(store, name, content.in_pkcs12(password), Source::CertManager, &certificate.place())?;
    }
    Ok(())
}
