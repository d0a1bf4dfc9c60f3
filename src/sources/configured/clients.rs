//! `clients`: a certificate for each, in a Secret or for export.

use std::collections::{HashMap, HashSet};

use super::authorities::{DEFAULT, authority};
use super::{claim, container, pkcs12, trust};
use crate::config::{Client, ClientMount, Uri, is_entry_name};
use crate::context::Context;
use crate::finding::{Code, Reason, Result, Severity};
use crate::kube::{Ref, Store};
use crate::pki::{Attribute, Identity, KeyEncoding, Name, Profile};
use crate::plan::{Block, Content, Export, Issuance, Issuer, Layout, Plan, Source};
use crate::survey::{FileRole, ServingPaths};

pub fn add<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>) -> Result<()> {
    let mut names = HashSet::new();
    let mut server_cas: HashMap<&str, Block> = HashMap::new();
    for (index, client) in cx.config.clients.iter().enumerate() {
        let path = format!("clients[{index}]");
        if !names.insert(&client.name) {
            return cx
                .config
                .fault(&path, format!("two clients are called `{}`", client.name))
                .fix("rename one")
                .fail();
        }
        let secret = client.secret.as_ref().map(|secret| secret.resolve(cx.namespace()));
        let identity = issue(cx, plan, client, secret.as_ref(), &path)?;
        if let Some(server) = client.server.as_ref().filter(|server| !server_cas.contains_key(&***server)) {
            server_cas.insert(server, trust::anchor(cx, plan, server, &format!("{path}.server"))?);
        }
        let ca = client.server.as_deref().and_then(|server| server_cas.get(server)).cloned();
        let mut files = vec![
            ("tls.crt", Content::of(plan.certificates.chain(identity))),
            ("tls.key", Content::of([Block::Key(identity, KeyEncoding::Pkcs8)])),
            ("ca.crt", Content::of([ca.unwrap_or_else(|| plan.certificates.anchor(identity))])),
        ];
        if let Some(keystore) = &client.keystore {
            let entry = pkcs12::entry_of(keystore);
            if files.iter().any(|(name, _)| *name == entry) {
                let fault = cx.config.fault(
                    &format!("{path}.keystore.key"),
                    format!("`{entry}` is already the name of one of the client's PEM files"),
                );
                return fault.fix("set `keystore.key` to another name, such as `keystore.p12`").fail();
            }
            files.push((entry, pkcs12::key_store(plan, identity, keystore)));
        }
        if let Some(secret) = &secret {
            for (name, content) in files.clone() {
                plan.stores.write(&Store::secret(secret), name, content, Source::Config, &cx.config.place(&path))?;
            }
        }
        *plan.configured.files_mut(Export::Client(client.name.clone())) =
            files.into_iter().map(|(name, content)| (name.into(), content)).collect();
        if let Some(requested) = &client.mount {
            mount(cx, plan, requested, secret.as_ref(), &path)?;
        }
    }
    Ok(())
}

fn issue<'a>(
    cx: &Context<'_, 'a>,
    plan: &mut Plan<'a>,
    client: &Client,
    secret: Option<&Ref>,
    path: &str,
) -> Result<Identity> {
    let fault = |field: &str, message: String| cx.config.fault(&format!("{path}.{field}"), message);
    if let Some(secret) = secret {
        claim(cx, plan, &Store::secret(secret), true, path)?;
    }
    let identity =
        secret.map_or_else(|| Identity::exported(&client.name), |secret| Layout::standard().identity(secret));
    let groups = client.groups.iter().map(|group| (Attribute::Organization, group.as_str()));
    let parts: Vec<_> = groups.chain([(Attribute::CommonName, client.name.as_str())]).collect();
    if parts.iter().any(|(_, text)| !(1..=64).contains(&text.chars().count())) {
        return fault("name", "a client's name and groups must have 1 to 64 characters".into())
            .fix("change them")
            .fail();
    }
    let subject = Name::new(&parts).map_err(|error| fault("name", error.to_string()))?;
    let place = cx.config.place(path);
    let profile = Profile { names: client.uris.iter().map(Uri::name).collect(), ..Profile::client(subject) };
    let issuance = Issuance::new(profile, Issuer::Itself, Source::Config, place.clone());
    let issuance = Issuance { lifetime: client.lifetime, generations: client.generations.clone(), ..issuance };

    let Some(list) = client.trusted_by.as_ref().map(|list| list.resolve(cx.namespace())) else {
        let issuer = authority(cx, plan, client.authority.as_deref().unwrap_or(DEFAULT), &format!("{path}.authority"))?;
        plan.certificates.add(identity, Issuance { issuer, ..issuance })?;
        if client.generations.is_some() {
            let outcome = format!("the earlier keys of the client `{}` still work", client.name);
            let finding = Code::LeftAlone.because(outcome, &Reason::ClientSharesCa);
            plan.findings.push(finding.severity(Severity::Warning).at(place));
        }
        return Ok(identity);
    };
    let entry = format!("{}.crt", client.name);
    if client.authority.is_some() {
        return fault(
            "authority",
            "a client with `trustedBy` gets a CA of its own, so it cannot have `authority`".into(),
        )
        .fix("give only one of the two")
        .fail();
    } else if !is_entry_name(&entry) {
        return fault("name", format!("`{entry}` is not a valid name for an entry of {list}"))
            .fix("use letters, digits, `-`, `_` and `.`")
            .fail();
    }
    let list = existing_trust_store(cx, list, &format!("{path}.trustedBy"))?;
    claim(cx, plan, &list, false, path)?;
    let ca = plan.certificates.add_with_own_ca(identity, &client.name, issuance)?;
    plan.stores.write(&list, &entry, Content::of([Block::Certificate(ca)]), Source::Config, &place)?;
    Ok(identity)
}

/// Resolves `trustedBy`. A store that is absent and that no pod uses is most likely a typing error.
fn existing_trust_store(cx: &Context, list: Store, path: &str) -> Result<Store> {
    let (objects, kind) = (&cx.survey.objects, list.kind.kind());
    if let Some(store) = objects.find(kind, &list.name).and_then(|object| Store::of(&object)) {
        return Ok(store);
    }
    let is_made = || {
        cx.config.bundles.iter().any(|bundle| bundle.to.resolve(cx.namespace()) == list && bundle.create != Some(false))
    };
    if !cx.survey.workloads.user_ids(&list).is_empty() || is_made() {
        return Ok(list);
    }
    let fault = cx.config.fault(path, format!("{list} is not in the manifests, and no pod uses it"));
    let fault = fault.fix("name the Secret or ConfigMap from which the server reads its client CAs");
    fault.suggest(&list.to_string(), objects.of(kind).map(|object| object.to_string())).fail()
}

fn mount<'a>(
    cx: &Context<'_, 'a>,
    plan: &mut Plan<'a>,
    requested: &ClientMount,
    secret: Option<&Ref>,
    path: &str,
) -> Result<()> {
    let asked_at = format!("{path}.mount.workload");
    let object = cx.object(&requested.workload, &asked_at)?;
    let Some((id, workload)) = cx.survey.workloads.with_ids().find(|(_, workload)| workload.object == object) else {
        return cx
            .config
            .fault(&asked_at, format!("{object} has no pod template"))
            .fix("name a workload, such as a Deployment")
            .fail();
    };
    let Some(secret) = secret.filter(|secret| secret.namespace == object.namespace) else {
        let fix = format!("set `secret` to a name in the namespace `{}`", object.namespace);
        return cx
            .config
            .fault(&asked_at, format!("{object} can only mount a Secret from its own namespace"))
            .fix(fix)
            .fail();
    };
    let running: Vec<_> =
        (0..workload.containers.len()).filter(|&index| workload.containers[index].is_long_running).collect();
    let index = container(cx, workload, requested.container.as_ref(), &running, path)?;
    let opened = ServingPaths::of(&workload.containers[index]).path(FileRole::Certificate);
    let mut backends = cx.survey.routes.iter().flat_map(|route| &route.backends);
    if opened.rsplit_once('/').is_some_and(|(directory, _)| directory == requested.path.trim_end_matches('/'))
        && backends.any(|backend| backend.workload == id && backend.containers.contains(&index))
    {
        let message = format!("{object} loads its serving certificate from {}", &*requested.path);
        return cx
            .config
            .fault(&format!("{path}.mount.path"), message)
            .fix("set `mount.path` to another directory")
            .fail();
    }
    plan.pods.mount(&cx.survey.workloads, (id, index), secret, &requested.path, None);
    Ok(())
}
