//! `servers`: makes a serving certificate, or adds to one that an earlier source found.

mod mount;

use std::collections::BTreeSet;

use super::authorities::{DEFAULT, authority};
use super::{claim, pkcs12};
use crate::config::{Reference, Server, Uri, is_entry_name};
use crate::context::Context;
use crate::finding::{Code, Result, Severity};
use crate::kube::{Kind, Object, Ref, Service, Store};
use crate::pki::{AltName, Identity, KeyEncoding, Profile};
use crate::plan::{Block, Content, Issuance, Issuer, Layout, Plan, Source};
use crate::policy;
use crate::sources::{own_secret, shared_profile};
use crate::survey::FileRole;

pub fn add<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>) -> Result<()> {
    for (index, entry) in cx.config.servers.iter().enumerate() {
        let path = format!("servers[{index}]");
        match (&entry.service, &entry.ingress) {
            (Some(service), None) => drop(for_service(cx, plan, entry, service, &path)?),
            (None, Some(ingress)) if entry.mount.is_none() && entry.secret.is_none() => {
                for_ingress(cx, plan, entry, ingress, &path)?
            }
            _ => {
                let fault = cx.config.fault(&path, "each item of `servers` takes either `service` or `ingress`");
                return fault.fix("an Ingress names its own Secrets, so it takes neither `secret` nor `mount`").fail();
            }
        }
    }
    Ok(())
}

/// Returns the Secret that the Service serves.
pub fn for_service<'a>(
    cx: &Context<'_, 'a>,
    plan: &mut Plan<'a>,
    entry: &Server,
    reference: &Reference,
    path: &str,
) -> Result<Ref> {
    let service = cx.object_of(Kind::Service, reference, &format!("{path}.service"))?;
    let route = cx.survey.route_to(&service.reference());
    let served = || {
        route.backends.iter().find_map(|backend| policy::served(cx, plan, &route, backend)).map(|served| served.secret)
    };
    let named = entry.secret.as_ref().map(|secret| secret.resolve(service.namespace));
    let named = named.map(|secret| cx.survey.objects.resolve(Kind::Secret, &secret.namespace, &secret.name));
    let secret = named.or_else(served).unwrap_or_else(|| own_secret(&route.name));
    if secret.namespace != service.namespace && !route.backends.is_empty() {
        let fault = cx.config.fault(
            &format!("{path}.secret"),
            format!("the pods of {service} cannot mount a Secret from another namespace"),
        );
        return fault.fix("remove the namespace from `secret`").fail();
    }

    let readers: Vec<_> =
        route.backends.iter().flat_map(|backend| cx.survey.mounted(backend)).filter(|m| m.secret == secret).collect();
    let first =
        route.backends.first().and_then(|b| Some(&cx.survey.workloads[b.workload].containers[*b.containers.first()?]));
    let layout =
        match first.filter(|_| readers.is_empty() && entry.mount.as_ref().is_none_or(|mount| mount.path.is_none())) {
            Some(container) => policy::entries_opened_by(container, &route),
            None => Layout::read_by(&readers),
        };
    let request = ServerEntry { entry, path, origin: service, secret: &secret, common_name: route.name.host() };
    let certain = readers.iter().filter(|reader| entry.mount.is_none() && !reader.guesses_file_names);
    let opened: Vec<_> = certain.flat_map(|reader| reader.opens.values()).collect();
    let identity = request.serve(cx, plan, layout, &opened)?;
    plan.certificates.add_service_names(identity, &route.name, cx.every_name_of(Service(service)));
    plan.configured.add_server(route.name.clone(), identity);
    // A Service under `servers` is meant to be verified, so all its endpoints get the CA.
    for endpoint in route.endpoints.iter().filter(|endpoint| !cx.skips(&endpoint.object)) {
        plan.endpoints.set_bundle(*endpoint, Content::of([plan.certificates.anchor(identity)]));
    }
    mount::add(cx, plan, &request, &route, identity)?;
    Ok(secret)
}

fn for_ingress<'a>(
    cx: &Context<'_, 'a>,
    plan: &mut Plan<'a>,
    entry: &Server,
    reference: &Reference,
    path: &str,
) -> Result<()> {
    let ingress = cx.object_of(Kind::Ingress, reference, &format!("{path}.ingress"))?;
    let fault = |message: &str, fix| cx.config.fault(path, format!("{ingress} {message}")).fix(fix).fail();
    let sections: Vec<_> =
        ingress.spec().get("tls").items().filter_map(|tls| Some((tls.get("secretName").str()?, tls))).collect();
    if sections.is_empty() {
        return fault("names no Secret under `spec.tls`", "turn on TLS for the Ingress in the chart");
    } else if ["cert-manager.io/issuer", "cert-manager.io/cluster-issuer"]
        .iter()
        .any(|key| ingress.annotation(key).exists())
    {
        return fault(
            "asks cert-manager for its certificate, which would overwrite certwire's",
            "remove the Ingress's `cert-manager.io/issuer` or `cert-manager.io/cluster-issuer` annotation",
        );
    }
    for (secret, tls) in sections {
        let mut hosts: Vec<_> = tls.get("hosts").items().filter_map(|host| host.str()).collect();
        if hosts.is_empty() {
            hosts.extend(ingress.spec().get("rules").items().filter_map(|rule| rule.get("host").str()));
        }
        let common_name =
            hosts.first().map(|host| host.to_string()).or(entry.names.first().map(|host| host.0.to_string()));
        let Some(common_name) = common_name else { return fault("names no host", "list its hosts under `names`") };
        let secret = cx.survey.objects.resolve_in(&ingress, Kind::Secret, ingress.namespace, secret);
        let request = ServerEntry { entry, path, origin: ingress, secret: &secret, common_name };
        let identity = request.serve(cx, plan, Layout::standard(), &[])?;
        plan.certificates.add_names(identity, hosts.into_iter().map(|host| AltName::Dns(host.into())));
    }
    Ok(())
}

/// One entry's request for one Secret.
struct ServerEntry<'r, 'a> {
    entry: &'r Server,
    path: &'r str,
    origin: Object<'a>,
    secret: &'r Ref,
    common_name: String,
}

impl<'a> ServerEntry<'_, 'a> {
    /// Plans the certificate and its entries. Names under `keys` replace those in `read`, except the `opened` ones.
    fn serve(&self, cx: &Context<'_, 'a>, plan: &mut Plan<'a>, read: Layout, opened: &[&String]) -> Result<Identity> {
        let (entry, store) = (self.entry, Store::secret(self.secret));
        claim(cx, plan, &store, true, self.path)?;
        let asked_at = format!("{}.authority", self.path);
        let named = entry_names(entry);
        if let Some((_, name)) = named.clone().find(|(_, name)| pkcs12::is_named_for_a_store(name)) {
            let fault = cx.config.fault(
                self.path,
                format!("`{name}` is named like a Java key store or trust store, but certwire would write PEM into it"),
            );
            return fault.fix("ask for a key store with `keystore`, and for a trust store under `bundles`").fail();
        }
        let identity = match plan
            .stores
            .pairs_in(self.secret)
            .into_iter()
            .min_by_key(|identity| plan.certificates.is_ca(*identity))
        {
            Some(identity) => {
                if let Some(name) = &entry.authority {
                    let issuer = authority(cx, plan, name, &asked_at)?;
                    self.change_issuer(cx, plan, identity, issuer)?;
                }
                let known = plan.layout_of(&store, identity);
                let new = named.filter(|(role, name)| known.0.get(*name).is_none_or(|roles| !roles.contains(role)));
                for (role, name) in new.collect::<BTreeSet<_>>() {
                    let content = plan.certificates.content_for(identity, &[role].into(), KeyEncoding::Pkcs8);
                    plan.stores.write(&store, name, content, Source::Config, &cx.config.place(self.path))?;
                }
                identity
            }
            None => {
                let mut layout = read;
                // A name such as `key.p12` or `ca.p12` suggests a role, and PEM must not go there.
                layout.0.retain(|name, _| !pkcs12::is_asked_for(cx, entry, &store, name));
                layout = layout.completed();
                for (role, _) in named.clone() {
                    let guessed = layout.0.iter_mut().filter(|(name, _)| !opened.contains(name));
                    guessed.for_each(|(_, roles)| roles.retain(|other| *other != role));
                }
                let layout = named.fold(layout, |layout, (role, name)| layout.with(role, name));
                let identity = layout.identity(self.secret);
                // On a second pass without the Secret, the caBundles still hold its earlier CA, which is reused.
                let issuer = match (entry.authority.as_deref(), Identity::issuer_of(identity)) {
                    (None, own) if plan.certificates.is_ca(own) => Issuer::Ours(own),
                    (name, _) => authority(cx, plan, name.unwrap_or(DEFAULT), &asked_at)?,
                };
                let users = cx.survey.workloads.users(&store);
                let profile =
                    match users.filter(|user| user.is_long_running() && !user.has_own_volume(self.secret)).count() {
                        0 | 1 => Profile::server(&self.common_name),
                        _ => shared_profile(cx, self.secret, &self.common_name),
                    };
                plan.certificates
                    .add(identity, Issuance::new(profile, issuer, Source::Config, cx.config.place(self.path)))?;
                plan.write_pair(self.secret, identity, &layout, KeyEncoding::Pkcs8)?;
                plan.stores.edit(&store).origin = Some(self.origin);
                identity
            }
        };
        plan.certificates.add_names(identity, entry.names.iter().map(|host| host.0.clone()));
        plan.certificates.add_names(identity, entry.uris.iter().map(Uri::name));
        if let Some(keystore) = &entry.keystore {
            let (name, content) = (pkcs12::entry_of(keystore), pkcs12::key_store(plan, identity, keystore));
            // Several Services may share one Secret.
            let is_the_same = |old: &Content| old.password() == content.password() && old.keys().eq(content.keys());
            if !plan.stores.entry(&store, name).is_some_and(is_the_same) {
                plan.stores.write(&store, name, content, Source::Config, &cx.config.place(self.path))?;
            }
        }
        if let Some(issuance) = plan.certificates.get_mut(identity) {
            issuance.lifetime = entry.lifetime.or(issuance.lifetime);
        }
        Ok(identity)
    }

    /// Moves a certificate under another CA, and rewrites its Secret to match.
    fn change_issuer(&self, cx: &Context, plan: &mut Plan<'a>, identity: Identity, issuer: Issuer) -> Result<()> {
        let (store, old_anchor) = (Store::secret(self.secret), plan.certificates.anchor(identity));
        let layout = plan.whole_layout_of(&store, identity);
        let is_ca = plan.certificates.is_ca(identity);
        let Some(issuance) = plan.certificates.get_mut(identity).filter(|issuance| issuance.issuer != issuer) else {
            return Ok(());
        };
        if issuance.source == Source::Config || is_ca {
            let fault = cx.config.fault(
                self.path,
                format!("{store} holds a CA, or two items of `servers` give it different authorities"),
            );
            return fault.fix("give each server a Secret of its own").fail();
        }
        issuance.issuer = issuer;
        plan.configured.add_former_ca(old_anchor, self.secret.clone());
        for (name, roles) in layout.0.iter().filter(|(_, roles)| roles.iter().any(|role| *role != FileRole::Key)) {
            let old = plan.stores.entry(&store, name).map(Content::blocks).unwrap_or_default();
            let encoding =
                old.iter().find_map(|block| if let Block::Key(_, encoding) = block { Some(*encoding) } else { None });
            let content = plan.certificates.content_for(identity, roles, encoding.unwrap_or(KeyEncoding::Pkcs8));
            if let Some(entry) = plan.stores.entry_mut(&store, name) {
                *entry = match entry.password() {
                    Some(password) => content.in_pkcs12(password),
                    None => content,
                };
            }
        }
        Ok(())
    }
}

/// The entries that `keys` names, and the files that `mount.args` has the program open.
fn entry_names(Server { keys, mount, .. }: &Server) -> impl Iterator<Item = (FileRole, &str)> + Clone {
    let listed = FileRole::ALL.into_iter().zip([&keys.cert, &keys.key, &keys.ca]);
    let opened = mount.iter().flat_map(|mount| {
        mount.args.iter().filter_map(|argument| {
            let (flag, path) = argument.split_once('=')?;
            let file = path.strip_prefix(mount.path.as_ref()?.trim_end_matches('/'))?.strip_prefix('/')?;
            Some((FileRole::of(flag)?, file)).filter(|_| is_entry_name(file) && !pkcs12::is_named_for_a_store(file))
        })
    });
    listed.filter_map(|(role, name)| Some((role, &**name.as_ref()?))).chain(opened)
}

/// A copy of a server's old CA would go on refusing the server, and nothing would say why.
pub fn refuse_stranded_copies(cx: &Context, plan: &mut Plan) {
    let mut findings = Vec::new();
    for (old_ca, server) in plan.configured.former_cas() {
        for (store, planned) in plan.stores.iter() {
            let holds_a_sibling = || {
                plan.stores.pairs_in(&store.name).into_iter().any(|other| plan.certificates.anchor(other) == *old_ca)
            };
            let copies =
                planned.entries().filter(|(_, entry)| entry.source != Source::Config && entry.content.holds(old_ca));
            for (name, entry) in copies.filter(|_| !(planned.is_exclusive || store.is_secret() && holds_a_sibling())) {
                let message = format!(
                    "`{name}` in {store} is a copy of the old CA of Secret {server}, which now gets its certificate \
                     from another authority"
                );
                let fix = format!(
                    "add a `bundles` entry with `to: {store}` and `key: {name}`, or leave `authority` out.\n\
                     If that copy is there for other certificates, pass `--allow bundle-stale`"
                );
                let finding = Code::BundleStale.says(message).severity(Severity::Error).at(entry.place.clone());
                findings.push(finding.related("the authority is set here", cx.config.place("servers")).fix(fix));
            }
        }
    }
    plan.findings.extend(findings);
}
