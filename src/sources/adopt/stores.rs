//! certwire's own PKCS#12 stores, which come back in a second pass without what asked for them.

use super::Replacements;
use crate::context::Context;
use crate::kube::{Object, Ref, Store};
use crate::pki::{KeyEncoding, Password, Pkcs12};
use crate::plan::{Block, Content};
use crate::survey::{Item, Part, PemField};

/// The store with its new certificates and key. `None` if the manifests do not show its password.
pub fn rewrite<'a>(cx: &Context<'_, 'a>, value: &PemField<'a>, new: &Replacements<'_, 'a>) -> Option<Content> {
    let [Part::Pkcs12(items, der)] = &value.parts[..] else { return None };
    let mut candidates = [named_password(cx, &value.object), Some(Password::default())].into_iter().flatten();
    let password = candidates.find(|password| Pkcs12::has_password(der, password))?;
    let block = |item: &Item| match item.certificate() {
        Some(old) => Some(new.certificates.get(old).map_or(Block::Supplied(old.clone()), |it| Block::Certificate(*it))),
        None => {
            // Anyone can write a store around a certificate, so a key goes only into a Secret that has it anyway.
            let pairs = cx.survey.inventory.pairs(value.secret_entry()?.0);
            let pair = pairs.iter().find(|pair| Some(pair.leaf) == value.certificates.first())?;
            Some(Block::Key(*new.keys.get(pair.key.public())?, KeyEncoding::Pkcs8))
        }
    };
    Some(Content::of(items.iter().map(block).collect::<Option<Vec<_>>>()?).in_pkcs12(&password))
}

fn named_password(cx: &Context, holder: &Object) -> Option<Password> {
    let (secret, entry) = holder.annotation(Object::STORE_PASSWORD).str()?.split_once('/')?;
    let entry = cx.survey.inventory.entry(&Store::secret(&Ref::new(holder.namespace, secret)), entry)?;
    str::from_utf8(&entry.bytes).ok()?.parse().ok()
}
