//! Fields that differ between two renders, and that certwire does not replace.

use std::collections::HashSet;

use crate::context::Context;
use crate::finding::{Code, Finding, Place};
use crate::kube::{Object, Store};
use crate::plan::Plan;
use crate::yaml::Node;

const FIX: &str = "give each field a fixed value, or have the chart use an existing Secret. Until then, Argo CD \
                   shows OutOfSync.\n\
                   A value that the chart keeps with `lookup` stops changing after the first install, but only under \
                   Helm.\n\
                   To silence this warning, pass `--allow drift`";

/// What one more deploy would change. Nothing is known without a second render.
pub struct Drift<'a>(Vec<(Object<'a>, Node<'a>)>);

impl<'a> Drift<'a> {
    /// How many fields are named in the log of a deploy, and how many by `check`.
    pub const IN_A_LOG: usize = 10;
    pub const IN_AN_AUDIT: usize = 100;

    /// Helm's hooks do not count, since a further deploy can leave them out.
    pub fn of(cx: &Context<'_, 'a>, plan: &Plan<'a>) -> Self {
        let Some(again) = cx.again else { return Self(Vec::new()) };
        let mut fields = again.changes(&cx.survey.objects);
        let replaced = replaced_fields(cx, plan);
        fields.retain(|(object, field)| {
            !object.is_helm_hook() && !plan.objects.removes(object) && !replaced.contains(field)
        });
        Self(fields)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// One warning for each of the first `most` fields. Argo CD does not compare its hooks.
    pub fn findings(&self, most: usize) -> Vec<Finding> {
        let fields = self.0.iter().filter(|(object, _)| object.hooks().next().is_none());
        let message = match fields.clone().count() {
            1 => "a field differs from one render to the next".into(),
            all if all <= most => format!("{all} fields differ from one render to the next"),
            all => format!("{all} fields differ from one render to the next; these are the first {most}"),
        };
        let finding = Finding { is_settled_by_allow: true, ..Code::Drift.says(message).fix(FIX) };
        // The line holds the value, which is most often a password.
        let unquoted = |place| Place { file: None, line: None, excerpt: None, ..place };
        fields.take(most).map(|(object, field)| finding.clone().at(unquoted(object.place_of(*field)))).collect()
    }
}

fn replaced_fields<'a>(cx: &Context<'_, 'a>, plan: &Plan<'a>) -> HashSet<Node<'a>> {
    let checksums = plan.pods.restarts().flat_map(|restart| &restart.checksums).map(|(node, _)| *node);
    let bundles = plan.endpoints.bundles().map(|(endpoint, _)| endpoint.bundle());
    let fields = plan.objects.pem_fields().map(|(_, node, _)| *node);
    let is_steady = |store: &Store, name| plan.stores.entry(store, name).is_some() && !plan.pods.is_random(store, name);
    let entries = plan.stores.iter().flat_map(|(store, planned)| {
        let entries = cx.survey.inventory.entries(store);
        entries.filter(move |(name, _)| planned.is_exclusive || is_steady(store, name)).map(|(_, entry)| entry.node)
    });
    checksums.chain(bundles).chain(fields).chain(entries).collect()
}
