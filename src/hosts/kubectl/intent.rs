//! What the plan knows, and the transformed manifests no longer show.

use std::collections::HashSet;

use super::manifest::Manifest;
use crate::context::{Context, Envelope};
use crate::finding::{ObjectName, Result};
use crate::kube::{Object, Store};
use crate::plan::{MoveStep, Plan};
use crate::{Options, Outcome, Stream};

pub struct Intent<'a> {
    pub namespace: String,
    pub is_last_step: bool,
    /// The objects of the input that the output lacks, or has under another name.
    pub replaced: Vec<Object<'a>>,
    /// Secrets that volumes no longer name.
    pub unmounted: Vec<ObjectName>,
    /// The Secrets and ConfigMaps that certwire writes into.
    pub stores: HashSet<ObjectName>,
    /// Those of them that the input lacks.
    added: HashSet<ObjectName>,
    /// The objects whose bundles certwire writes, under their names in the input.
    pub endpoints: HashSet<ObjectName>,
}

impl<'a> Intent<'a> {
    pub fn of(inputs: &'a [Stream], options: &'a Options) -> Outcome<Self> {
        crate::with_plan(Envelope::Stream, inputs, options, |cx, plan, _| Self::in_plan(cx, plan))
    }

    pub fn adds(&self, manifest: &Manifest) -> bool {
        self.added.contains(&manifest.object.full_name())
    }

    fn in_plan(cx: &Context<'_, 'a>, plan: &Plan<'a>) -> Result<Self> {
        let removed = plan.objects.removals().map(|(object, _)| *object);
        let is_added = |store: &&Store| cx.survey.objects.find(store.kind.kind(), &store.name).is_none();
        Ok(Self {
            namespace: cx.require_namespace()?.into(),
            is_last_step: plan.next_move.as_ref().is_none_or(|next| next.step == MoveStep::Finish),
            replaced: removed.chain(plan.objects.renames().map(|rename| rename.object)).collect(),
            unmounted: plan.pods.rewires().map(|(old, _)| Store::secret(old).into_name()).collect(),
            stores: plan.stores.names().cloned().map(Store::into_name).collect(),
            added: plan.stores.names().filter(is_added).cloned().map(Store::into_name).collect(),
            endpoints: plan.endpoints.bundles().map(|(endpoint, _)| endpoint.object.full_name()).collect(),
        })
    }
}
