//! `bundles`: copies of a CA in Secrets and ConfigMaps.

use super::authorities::authority;
use super::{claim, pkcs12, trust};
use crate::config::{Bundle, BundleSource, Format};
use crate::context::Context;
use crate::finding::{Named, Reason, Result};
use crate::kube::{Kind, Store};
use crate::pki::Password;
use crate::plan::{Block, Content, Plan, Source};
use crate::survey::{Item, PemField, certificates_in, items_in};

const DEFAULT_ENTRY: &str = "ca.crt";

pub fn add<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>) -> Result<()> {
    for (index, bundle) in cx.config.bundles.iter().enumerate() {
        let path = format!("bundles[{index}]");
        let place = cx.config.place(&path);
        let certificates = certificates(cx, plan, bundle, &path)?;
        let format = pkcs12::format_of(cx, bundle, &path)?;
        let written = bundle.to.resolve(cx.namespace());
        let existing = cx.survey.objects.find(written.kind.kind(), &written.name).and_then(|object| Store::of(&object));
        let is_absent = existing.is_none() && !plan.stores.contains(&written);
        let target = existing.unwrap_or(written);
        if is_absent && bundle.create == Some(false) {
            plan.leave(place, format!("certwire copies no CA into {target}"), &Reason::CopyTargetAbsent);
        } else if certificates.is_empty() {
            let from = bundle.from.as_ref();
            let entry = from.and_then(|from| from.key.as_deref()).unwrap_or(DEFAULT_ENTRY);
            let secret = from.and_then(|from| from.secret.as_ref()).map(|secret| secret.resolve(cx.namespace()));
            let source = secret.map_or_else(|| "its source".into(), |secret| Store::secret(&secret).to_string());
            let reason = Reason::NoCaToCopy { secret: Named::of(source), entry: Named::of(entry) };
            plan.leave(place, format!("certwire copies no CA into {target}"), &reason);
        } else {
            claim(cx, plan, &target, false, &path)?;
            let (usual_entry, content) = match format {
                Format::Pem => (DEFAULT_ENTRY, Content::of(certificates)),
                Format::Pkcs12 => (Content::TRUST_STORE, Content::of(certificates).in_pkcs12(&Password::default())),
            };
            let entry = bundle.key.as_deref().unwrap_or(usual_entry);
            if let Some(lost) = key_entries(cx, plan, &target).into_iter().find(|name| bundle.only || *name == entry) {
                let fault = cx.config.fault(
                    &path,
                    format!("this `bundles` item would remove the private key in `{lost}` from {target}"),
                );
                return fault.fix("set `to` or `key` to a place that holds no private key, or remove `only`").fail();
            }
            plan.stores.write(&target, entry, content, Source::Config, &place)?;
            plan.stores.edit(&target).is_exclusive |= bundle.only;
        }
    }
    Ok(())
}

/// The entries that hold, or will hold, a private key that the configuration did not put there.
fn key_entries<'p>(cx: &'p Context, plan: &'p Plan, store: &Store) -> Vec<&'p str> {
    let planned = plan.stores.get(store).into_iter().flat_map(|planned| planned.entries());
    let planned = planned.filter(|(_, entry)| entry.source != Source::Config && entry.content.keys().next().is_some());
    let found = cx.survey.inventory.pem_fields_in(store);
    let has_key = |field: &PemField| items_in(&field.parts).iter().any(|item| !matches!(item, Item::Certificate(_)));
    let found = found.filter(|(name, field)| has_key(field) && plan.stores.entry(store, name).is_none());
    planned.map(|(name, _)| name.as_str()).chain(found.map(|(name, _)| name)).collect()
}

fn certificates<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>, bundle: &Bundle, path: &str) -> Result<Vec<Block>> {
    match (&bundle.authority, &bundle.server, &bundle.from) {
        (Some(name), None, None) => {
            let issuer = authority(cx, plan, name, &format!("{path}.authority"))?;
            Ok(plan.certificates.anchor_of(&issuer).into_iter().collect())
        }
        (None, Some(server), None) => Ok(vec![trust::anchor(cx, plan, server, &format!("{path}.server"))?]),
        (None, None, Some(from)) => copied(cx, plan, from, &format!("{path}.from")),
        _ => cx
            .config
            .fault(path, "each item of `bundles` needs exactly one source")
            .fix("give one of `authority`, `server` and `from`")
            .fail(),
    }
}

/// The certificates of an entry or a file, and never a key that lies beside them.
fn copied(cx: &Context, plan: &Plan, from: &BundleSource, path: &str) -> Result<Vec<Block>> {
    let supplied = |parts| certificates_in(parts).into_iter().map(Block::Supplied).collect::<Vec<_>>();
    let (what, mut blocks) = match (&from.secret, &from.file) {
        (Some(reference), None) => {
            let (name, entry) = (reference.resolve(cx.namespace()), from.key.as_deref().unwrap_or(DEFAULT_ENTRY));
            let store = Store::secret(&cx.survey.objects.resolve(Kind::Secret, &name.namespace, &name.name));
            if !plan.stores.contains(&store) && cx.survey.maker(&store.name).is_none() {
                cx.object_of(Kind::Secret, reference, &format!("{path}.secret"))?;
            }
            let found = cx.survey.inventory.entry(&store, entry).filter(|found| !found.bytes.trim_ascii().is_empty());
            let found = found.map(|found| {
                cx.survey.inventory.at(found.node).map(|field| supplied(&field.parts)).unwrap_or_default()
            });
            let Some(blocks) = plan.stores.entry(&store, entry).map(Content::blocks).or(found) else {
                return Ok(Vec::new());
            };
            (format!("`{entry}` in {store}"), blocks)
        }
        (None, Some(file)) if from.key.is_none() => (file.path.display().to_string(), supplied(&file.parts)),
        _ => {
            return cx
                .config
                .fault(path, "`from` must name exactly one source")
                .fix("give `secret` with an optional `key`, or `file`")
                .fail();
        }
    };
    blocks.retain(|block| !matches!(block, Block::Key(..)));
    if blocks.is_empty() {
        return cx
            .config
            .fault(path, format!("{what} holds no certificate"))
            .fix("name the entry or file with the CA, in PEM")
            .fail();
    }
    Ok(blocks)
}
