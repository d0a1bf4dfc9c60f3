//! Signs, in a dump alone, that running pods hold other certificates than their Secrets do.

use std::collections::{BTreeSet, HashSet};

use jiff::{SignedDuration, Timestamp};

use super::{Items, Origin, Pair, Survey, items_in, own_entries};
use crate::kube::{self, Access, Kind, Object, Pending, Pods, Use, Workload};
use crate::pki::Certificate;

/// Both times are cut to whole seconds, on two machines.
const CLOCK_ERROR: SignedDuration = SignedDuration::from_secs(1);

/// A container that has run since before the certificate in its Secret began.
pub struct Outlived<'a> {
    pub pod: Object<'a>,
    pub secret: Object<'a>,
    pub since: Timestamp,
    /// Whether the files change under the program, and the install could hardly work unless it read them again.
    pub likely_reloads: bool,
}

impl<'a> Survey<'a> {
    /// What a move would wait for. Without the manifests, only some templates can be compared with their Secrets.
    pub fn pending(&self, pods: &Pods<'a>, workload: &Workload<'a>) -> Vec<Pending> {
        let is_torn = kube::restart_hash(workload.template)
            .is_some_and(|borne| self.running_hash(workload).is_some_and(|running| running != borne));
        let torn = is_torn.then(|| Pending::Template(workload.object.full_name()));
        pods.pending(workload).into_iter().chain(torn).collect()
    }

    /// `None` unless every certificate that the pods get is of one install, and so is known to count in the hash.
    fn running_hash(&self, workload: &Workload<'a>) -> Option<String> {
        let (mut installs, mut stores) = (HashSet::new(), Vec::new());
        for store in BTreeSet::from_iter(workload.uses.iter().map(|used| &used.store)) {
            let Some(object) = self.objects.find(store.kind.kind(), &store.name) else {
                if workload.uses(store).all(|used| used.way == Access::Name) {
                    continue;
                }
                return None;
            };
            let marks = |name: &str| {
                self.inventory
                    .value(store, name)
                    .into_iter()
                    .flat_map(|it| &it.certificates)
                    .filter_map(Certificate::mark)
            };
            let all: Items =
                self.inventory.pem_fields_in(store).map(|(name, it)| (name, items_in(&it.parts))).collect();
            let count = all.len();
            let mut entries = own_entries(all, |name| marks(name).next().is_some());
            if entries.len() < count {
                return None;
            }
            installs.extend(entries.keys().flat_map(|name| marks(name)).map(|mark| mark.install_id()));
            entries.retain(|name, _| workload.uses(store).any(|used| used.includes(name)));
            let release = object.helm_release();
            if !entries.is_empty() && release.is_some() && release != workload.object.helm_release() {
                return None;
            }
            stores.push((entries, object.annotation(Object::REPEAT).str()));
        }
        super::restart_hash(stores.into_iter()).filter(|_| installs.len() == 1)
    }

    /// A certificate is not written before it begins, so its start proves a replacement. A Secret's own times would
    /// not: they move with any edit.
    pub fn outlived(&self, pods: &Pods<'a>, workload: &Workload<'a>, now: Timestamp) -> Vec<Outlived<'a>> {
        if workload.uses.iter().all(|used| self.pairs_of(used).is_empty()) {
            return Vec::new();
        }
        let itself = Some(&workload.object).filter(|object| object.kind == Kind::Pod);
        let running = pods.of(&workload.object).iter().chain(itself);
        let running = running.filter_map(|pod| Workload::new(*pod, &self.objects));
        running.filter_map(|pod| pod.uses.iter().find_map(|used| self.outlived_use(&pod, used, now))).collect()
    }

    fn outlived_use(&self, pod: &Workload<'a>, used: &Use<'a>, now: Timestamp) -> Option<Outlived<'a>> {
        let container = &pod.containers[used.container];
        let started = started_at(&pod.object, container.node.get("name").str()?)?;
        let is_newer = |pair: &Pair| {
            let start = pair.leaf.validity().not_before;
            start.duration_since(started) > CLOCK_ERROR && start <= now
        };
        let pair = self.pairs_of(used).into_iter().find(is_newer)?;
        let secret = pair.value.object;
        // The kubelet updates neither variables nor a `subPath`.
        let is_updated = container.mounts.iter().any(|it| used.way == Access::Mount(it.path) && it.sub_path.is_none());
        let expects_changes = !used.is_required
            || self.rbac.knows_secret(&pod.account, &used.store.name)
            || Origin::of(pair.leaf, &secret).is_some_and(Origin::renews_unattended);
        let since = pair.leaf.validity().not_before;
        Some(Outlived { pod: pod.object, secret, since, likely_reloads: is_updated && expects_changes })
    }

    /// Those that the kubelet hands to the container. A program that asks the API may do so at any time.
    fn pairs_of(&self, used: &Use<'a>) -> Vec<Pair<'_, 'a>> {
        let is_handed = used.store.is_secret() && used.way != Access::Name;
        let pairs = is_handed.then(|| self.inventory.pairs(&used.store.name)).into_iter().flatten();
        pairs.filter(|pair| used.includes(pair.entry)).collect()
    }
}

/// A container that restarts reads its files again, so the pod's own start does not count.
fn started_at(pod: &Object, container: &str) -> Option<Timestamp> {
    let lists = ["containerStatuses", "initContainerStatuses"].map(|list| pod.node.at(&["status", list]));
    let status = lists.into_iter().flat_map(|list| list.items()).find(|it| it.get("name").str() == Some(container))?;
    status.at(&["state", "running", "startedAt"]).str()?.parse().ok()
}
