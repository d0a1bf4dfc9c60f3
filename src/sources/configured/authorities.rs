//! `authorities`: named CAs, derived or supplied.

use super::claim;
use crate::config::{Authority, AuthorityScope, AuthoritySource};
use crate::context::Context;
use crate::finding::{Code, Result};
use crate::kube::{Kind, Store};
use crate::pki::{Identity, KeyEncoding};
use crate::plan::{Content, Issuance, Issuer, Layout, Plan, Source};
use crate::sources::signers;
use crate::survey::{Item, certificates_in, items_in};

pub const DEFAULT: &str = "default";

pub fn add<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>) -> Result<()> {
    let all = &cx.config.authorities;
    for (index, entry) in all.iter().enumerate() {
        let path = format!("authorities[{index}]");
        if all[..index].iter().any(|earlier| earlier.name == entry.name) {
            return cx
                .config
                .fault(&path, format!("two authorities are called `{}`", entry.name))
                .fix("rename one")
                .fail();
        }
        let issuer = authority(cx, plan, &entry.name, &path)?;
        let Some(secret) = entry.secret.as_ref().map(|secret| secret.resolve(cx.namespace())) else { continue };
        let store = Store::secret(&secret);
        claim(cx, plan, &store, entry.store_key, &path)?;
        match issuer {
            Issuer::Ours(identity) if entry.store_key => {
                plan.write_pair(&secret, identity, &Layout::standard(), KeyEncoding::Pkcs8)?
            }
            _ => plan.stores.write(
                &store,
                "ca.crt",
                Content::of(plan.certificates.anchor_of(&issuer)),
                Source::Config,
                &cx.config.place(&path),
            )?,
        }
    }
    for (issuer, name) in &cx.config.issuers {
        authority(cx, plan, name, &format!("issuers.{issuer}"))?;
    }
    Ok(())
}

/// The authority that the field at `asked_at` names.
pub fn authority<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>, name: &str, asked_at: &str) -> Result<Issuer> {
    if let Some(known) = plan.configured.authority(name) {
        return Ok(known.clone());
    }
    let all = &cx.config.authorities;
    let issuer = match all.iter().enumerate().find(|(_, entry)| entry.name == name) {
        Some((index, entry)) => declared(cx, plan, entry, &format!("authorities[{index}]"))?,
        None if name == DEFAULT => {
            let identity = Identity::authority(name);
            plan.certificates.add(identity, Issuance::root_for(name, Source::Config, cx.config.place(asked_at)))?;
            Issuer::Ours(identity)
        }
        None => {
            let names = all.iter().map(|entry| entry.name.as_str()).chain([DEFAULT]);
            return cx
                .config
                .fault(asked_at, format!("`authorities` has no CA called `{name}`"))
                .suggest(name, names)
                .fail();
        }
    };
    plan.configured.add_authority(name, issuer.clone());
    Ok(issuer)
}

fn declared<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>, entry: &Authority, path: &str) -> Result<Issuer> {
    let identity = match (&entry.from, &entry.secret, entry.store_key) {
        _ if entry.scope == AuthorityScope::Seed => seed_wide(cx, entry, &format!("{path}.scope"))?,
        (Some(_), _, true) | (_, None, true) => {
            let fault =
                cx.config.fault(&format!("{path}.storeKey"), "`storeKey` needs `secret`, and does not go with `from`");
            return fault
                .fix(
                    "set `secret` and remove `from`, or remove `storeKey`: certwire stores only a CA key that it \
                     derived itself",
                )
                .fail();
        }
        (Some(_), ..) if entry.generations.is_some() => {
            let fault = cx.config.fault(
                &format!("{path}.generations"),
                "`generations` does not apply to a CA that you supply with `from`",
            );
            return fault.fix("set `generations` at the top of the configuration, or on a client").fail();
        }
        (Some(from), ..) => return supplied(cx, plan, from, &format!("{path}.from")),
        (None, Some(secret), true) => Layout::standard().identity(&secret.resolve(cx.namespace())),
        (None, ..) => Identity::authority(&entry.name),
    };
    let root = Issuance::root_for(&entry.name, Source::Config, cx.config.place(path));
    plan.certificates.add(identity, Issuance { generations: entry.generations.clone(), ..root })?;
    Ok(Issuer::Ours(identity))
}

/// Fails where no other install could derive the same CA.
fn seed_wide(cx: &Context, entry: &Authority, path: &str) -> Result<Identity> {
    let unshared = |why: &str| {
        let message =
            format!("the CA `{}` has `scope: seed`, which needs a seed that installs share, but {why}", entry.name);
        Code::SeedMissing.says(message).at(cx.config.place(path))
    };
    if entry.from.is_some() || entry.store_key {
        let fault = cx.config.fault(path, "`scope: seed` cannot be combined with `from` or `storeKey`");
        fault
            .fix(
                "remove one of them: certwire never stores the key of a shared CA, and a CA that you supply needs no \
                 `scope`",
            )
            .fail()
    } else if cx.has_own_seed {
        let fix = "save that seed with `certwire seed export`, and pass the file as `--seed-file` to this release \
                   and to the others";
        unshared("this release keeps a seed of its own").fix(fix).fail()
    } else if cx.config.one_off && cx.seeds.is_empty() {
        unshared("`--one-off` discards the seed")
            .fix("make a seed with `certwire seed new FILE`, and pass `--seed-file FILE` to all those installs")
            .fail()
    } else {
        Ok(Identity::seed_wide(&entry.name))
    }
}

fn supplied(cx: &Context, plan: &Plan, from: &AuthoritySource, path: &str) -> Result<Issuer> {
    let fault = |message: &str| {
        Box::new(cx.config.fault(path, message).fix("give `secret`, or `certFile` and `keyFile`, in PEM"))
    };
    match (&from.secret, &from.cert_file, &from.key_file) {
        (Some(reference), None, None) => {
            let mut secret = reference.resolve(cx.namespace());
            if plan.stores.pairs_in(&secret).is_empty() {
                secret = cx.object_of(Kind::Secret, reference, &format!("{path}.secret"))?.reference();
            }
            signers::in_secret(cx, plan, &secret)?
                .ok_or_else(|| fault(&format!("Secret {secret} holds no CA with its key")))
        }
        (None, Some(cert_file), Some(key_file)) => {
            let chain = certificates_in(&cert_file.parts);
            let certificate = chain.first().ok_or_else(|| fault("`certFile` holds no certificate"))?;
            let key = items_in(&key_file.parts)
                .into_iter()
                .find_map(Item::key)
                .ok_or_else(|| fault("`keyFile` holds no key"))?;
            signers::supplied(cx, certificate, &chain, key, cx.config.place(path))
        }
        _ => Err(fault("`from` must name exactly one CA")),
    }
}
