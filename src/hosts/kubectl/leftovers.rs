//! Which of the running objects that certwire replaced or renamed may go. Under a chart's fixed name there may run
//! another install's object, so a name alone proves nothing outside the install's namespace.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::intent::Intent;
use super::manifest::ByName;
use crate::finding::Result;
use crate::hosts::cluster::{Cluster, DUMP};
use crate::kube::{self, Kind, Object, Ref};

const BINDINGS: &[&str] = &["rolebindings", "clusterrolebindings"];
const CERTIFICATES: &[&str] = &["certificates.cert-manager.io"];

#[derive(Default)]
pub struct Leftovers<'a> {
    /// Roles come before bindings, which are the proof of whose the roles are should a deletion fail.
    pub doomed: Vec<Object<'a>>,
    /// Each with the reason.
    pub spared: Vec<(Object<'a>, String)>,
}

/// What a running object shows of its owner.
#[derive(Clone, Copy, PartialEq)]
enum Owner {
    Install,
    Other,
    Unknown,
}

impl<'a> Leftovers<'a> {
    pub fn find(cluster: &Cluster, intent: &Intent, output: &ByName, live: &ByName<'a>) -> Result<Self> {
        let mut seen = HashSet::new();
        let replaced = intent.replaced.iter().filter(|old| output.get(&old.full_name()).is_none());
        let running = replaced.filter_map(|old| Some((old, live.get(&old.full_name())?)));
        let running = running.filter(|(_, it)| !it.is_bootstrapped() && !it.has_built_in_name() && seen.insert(*it));
        let owned: Vec<_> = running.map(|(old, it)| (it, owner(old, &it, &intent.namespace))).collect();

        // Whoever last applied the shared names that tell their owner has applied those that do not.
        let shared = owned.iter().filter(|(it, _)| it.namespace != intent.namespace).map(|(_, owner)| *owner);
        let holds_shared_names =
            shared.clone().any(|it| it == Owner::Install) && shared.clone().all(|it| it != Owner::Other);
        let proven = owned.iter().filter(|(_, owner)| *owner == Owner::Install);
        let named_by_own: HashSet<_> = proven.filter_map(|(it, _)| target(it)).collect();

        let mut leftovers = Self::default();
        for (running, owner) in owned {
            let is_likely = holds_shared_names || named_by_own.contains(&(running.kind, running.reference()));
            match owner {
                Owner::Install => leftovers.doomed.push(running),
                Owner::Unknown if is_likely => leftovers.doomed.push(running),
                Owner::Unknown => leftovers
                    .spared
                    .push((running, "certwire replaces it, but cannot tell whether these manifests created it".into())),
                Owner::Other => leftovers.spared.push((running, "it belongs to another install".into())),
            }
        }
        leftovers.spare_those_in_use(cluster, [Kind::Role, Kind::ClusterRole], BINDINGS)?;
        leftovers.spare_those_in_use(cluster, [Kind::Issuer, Kind::ClusterIssuer], CERTIFICATES)?;
        leftovers.doomed.sort_by_key(|object| target(object).is_some());
        Ok(leftovers)
    }

    /// `users` are the resources that can refer to these kinds, the namespaced one first.
    fn spare_those_in_use(&mut self, cluster: &Cluster, kinds: [Kind; 2], users: &[&str]) -> Result<()> {
        let namespaces = self.doomed.iter().filter(|it| kinds.contains(&it.kind)).map(|it| it.namespace);
        let listing = match Vec::from_iter(BTreeSet::from_iter(namespaces))[..] {
            [] => return Ok(()),
            [namespace] if !namespace.is_empty() => cluster.list_allowed(&users[..1], Some(namespace))?,
            _ => cluster.list_allowed(users, None)?,
        };
        let dump = kube::parse(&listing.dump, DUMP)?;
        let doomed = ByName::new(self.doomed.iter().copied());
        let staying = kube::read(dump.roots())?.into_iter().filter(|user| doomed.get(&user.full_name()).is_none());
        let in_use: HashMap<_, _> = staying.filter_map(|user| Some((target(&user)?, user))).collect();
        self.doomed.retain(|object| {
            let user = in_use.get(&(object.kind, object.reference())).map(|user| format!("{user} uses it"));
            let unknown = listing.forbidden.first().filter(|_| kinds.contains(&object.kind));
            let reason =
                user.or(unknown.map(|denial| format!("certwire cannot check what uses it: {}", denial.message)));
            reason.map(|reason| self.spared.push((*object, reason))).is_none()
        });
        Ok(())
    }
}

/// `old` is the object of that name in the input.
fn owner(old: &Object, running: &Object, namespace: &str) -> Owner {
    let (expected, found) = (parties(old, namespace), parties(running, namespace));
    let is_local = running.namespace == namespace || !running.namespace.is_empty() && !running.kind.is_rbac();
    if running.helm_release().is_some()
        || !found.is_subset(&expected)
        || target(old) != target(running) && old.kind.is_rbac()
    {
        Owner::Other
    } else if is_local || found.iter().any(|party| party.namespace == namespace) {
        Owner::Install
    } else {
        Owner::Unknown
    }
}

/// The subjects of a binding, or the Services of a webhook configuration.
fn parties(object: &Object, install: &str) -> HashSet<Ref> {
    let services = object.node.get("webhooks").items().map(|webhook| webhook.at(&["clientConfig", "service"]));
    let own = if object.namespace.is_empty() { install } else { object.namespace };
    let parties = object.node.get("subjects").items().chain(services).filter_map(|party| {
        let is_person = matches!(party.get("kind").str(), Some("User" | "Group"));
        let namespace = party.get("namespace").str().filter(|it| !it.is_empty()).unwrap_or(own);
        Some(Ref::new(if is_person { "" } else { namespace }, party.get("name").str()?))
    });
    parties.collect()
}

/// The role of a binding, or the issuer of a Certificate.
fn target(user: &Object) -> Option<(Kind, Ref)> {
    let reference =
        if user.kind == Kind::Certificate { user.spec().get("issuerRef") } else { user.node.get("roleRef") };
    let kind = reference.get("kind").str().map_or(Ok(Kind::Issuer), str::parse).ok()?;
    Some((kind, Ref::new(if kind.is_cluster_wide() { "" } else { user.namespace }, reference.get("name").str()?)))
}
