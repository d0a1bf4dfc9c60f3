//! Where a new Secret or ConfigMap goes: in the stream, in a namespace, in a sync wave and in a package.

use std::collections::HashMap;

use serde_json::Value;

use crate::context::{Context, Envelope};
use crate::kube::{Kind, Object, Ref, Store};
use crate::plan::{Plan, StorePlan};
use crate::yaml::Edits;

const SYNC_WAVE: &str = "argocd.argoproj.io/sync-wave";

pub struct Placement<'p, 's, 'a> {
    cx: &'p Context<'s, 'a>,
    /// The workloads that will use each store and do not yet.
    new_users: HashMap<Store, Vec<Object<'a>>>,
    secrets_in_file: usize,
}

impl<'p, 's, 'a> Placement<'p, 's, 'a> {
    pub fn new(cx: &'p Context<'s, 'a>, plan: &Plan<'a>) -> Self {
        let workloads = &cx.survey.workloads;
        let mut new_users: HashMap<_, Vec<_>> = HashMap::new();
        for (&id, mounts) in plan.pods.mounts() {
            mounts.iter().for_each(|mount| {
                new_users.entry(Store::secret(&mount.secret)).or_default().push(workloads[id].object)
            });
        }
        for (old, new) in plan.pods.rewires() {
            new_users
                .entry(Store::secret(new))
                .or_default()
                .extend(workloads.users(&Store::secret(old)).map(|user| user.object));
        }
        let in_file = cx
            .survey
            .objects
            .iter()
            .filter(|object| object.annotation(Object::KRM_PATH).str() == Some(Envelope::SECRETS_FILE));
        Self { cx, new_users, secrets_in_file: in_file.count() }
    }

    /// Its users, and then the object that asked for it.
    fn relatives(&self, store: &Store, planned: &StorePlan<'a>) -> impl Iterator<Item = Object<'a>> {
        let users = self.cx.survey.workloads.users(store).map(|user| user.object);
        users.chain(self.new_users.get(store).into_iter().flatten().copied()).chain(planned.origin)
    }

    /// None where its user has none, so that both go wherever the host puts them.
    pub fn namespace<'n>(&self, store: &'n Store, planned: &StorePlan<'a>) -> Option<&'n str> {
        let is_floating = |object: Object| object.own_namespace().is_none() && object.namespace == store.name.namespace;
        let mut relatives = self.relatives(store, planned).filter(|object| !self.cx.is_hidden(object));
        Some(store.name.namespace.as_str()).filter(|_| !relatives.any(is_floating))
    }

    pub fn annotations(&mut self, store: &Store, planned: &StorePlan<'a>) -> Vec<(String, String)> {
        let waves = self
            .relatives(store, planned)
            .filter_map(|object| object.annotation(SYNC_WAVE).str()?.trim().parse::<i64>().ok());
        let mut annotations: Vec<_> =
            waves.min().filter(|wave| *wave < 0).map(|wave| (SYNC_WAVE.into(), wave.to_string())).into_iter().collect();
        // Helm deletes a release's objects before it runs these hooks.
        if self.relatives(store, planned).any(|object| object.is_hook(&["post-delete"])) {
            annotations.push((Object::RESOURCE_POLICY.into(), "keep".into()));
        }
        if self.cx.envelope == Envelope::Package && store.is_secret() {
            for prefix in ["config.kubernetes.io", "internal.config.kubernetes.io"] {
                annotations.push((format!("{prefix}/path"), Envelope::SECRETS_FILE.into()));
                annotations.push((format!("{prefix}/index"), self.secrets_in_file.to_string()));
            }
            self.secrets_in_file += 1;
        }
        annotations
    }
}

/// Before the first workload, since Helm 3 and kubectl apply in order, but not before its Namespace.
pub fn insert_before_workloads<'a>(cx: &Context<'_, 'a>, store: &Store, object: Value, edits: &mut Edits<'a>) {
    let namespace = cx.survey.objects.find(Kind::Namespace, &Ref::new("", &store.name.namespace));
    let namespace = namespace.filter(|namespace| !cx.is_hidden(namespace));
    let workloads = cx.survey.workloads.iter().filter(|workload| !cx.is_hidden(&workload.object));
    let mut workloads = workloads.map(|workload| workload.object.node);
    if let Some(workload) = workloads.find(|workload| namespace.is_none_or(|namespace| namespace.node < *workload)) {
        edits.insert_before(workload, object);
    } else if let Some(last) = cx.survey.objects.last {
        edits.insert_after(last, object);
    }
}
