//! One deploy: transforms, lets the API server check the result, applies it, and deletes what it replaces.

use std::collections::HashSet;

use serde_json::Value;

use super::checked::Checked;
use super::intent::Intent;
use super::leftovers::Leftovers;
use super::manifest::{ByName, Manifest};
use super::stages::{self, Stage};
use super::writes::Writes;
use super::{Change, fields, hooks};
use crate::finding::{Finding, Result};
use crate::hosts::cluster::{Cluster, DUMP};
use crate::hosts::program::side_by_side;
use crate::kube::{self, Kind, Object, Objects};
use crate::{MoveStep, Options, Outcome, Sight, Stream};

/// Field managers. Under the name of the tool that applies the manifests otherwise, a field that leaves them goes,
/// whichever of the two applied it.
const KUBECTL: &str = "kubectl";
const ARGO_CD: &str = "argocd-controller";
/// For what certwire adds. Someone may have made that Secret, and their other entries must stay.
const CERTWIRE: &str = "certwire";

pub struct Apply<'c> {
    pub cluster: &'c Cluster,
    pub is_dry_run: bool,
    pub forces_conflicts: bool,
    pub skips_hook_jobs: bool,
}

impl Apply<'_> {
    /// `options` have the cluster in sight.
    pub fn step(&self, inputs: &[Stream], options: &Options) -> Outcome<Vec<Change>> {
        crate::inspect::as_one_stream(inputs, options, |input| self.step_for(input, options))
    }

    fn step_for(&self, input: &Stream, options: &Options) -> Outcome<Vec<Change>> {
        let next = crate::transform(input, options);
        if options.application.is_none() || next.output.is_none() {
            return next.and_then(|output| self.deploy(input, &output, options));
        }
        // Argo CD's plugin sees no cluster. A move must end in what it renders, and not begin if it would refuse.
        let blind = options.with_sight(without_cluster(&options.sight));
        let plugins = crate::transform(input, &blind);
        let is_last = next.due.as_ref().is_none_or(|due| due.step == MoveStep::Finish);
        let (chosen, options) = if is_last || plugins.output.is_none() { (plugins, &blind) } else { (next, options) };
        chosen.and_then(|output| self.deploy(input, &output, options))
    }

    fn deploy(&self, input: &Stream, output: &Stream, options: &Options) -> Result<Vec<Change>> {
        let Outcome { output: intent, findings, .. } = Intent::of(std::slice::from_ref(input), options);
        let Some(intent) = &intent else { return findings.into_iter().next().map_or(Ok(Vec::new()), Finding::fail) };
        // The transform passes over CRD schemas unread.
        let text = output.to_string();
        let output = Stream::parse(&text, Some("<transformed>"), &[])?;
        let all = Objects::new(kube::read(output.roots())?, Some(&intent.namespace));
        let (objects, mut changes) = self.without_hooks(&all)?;

        let names = objects.iter().chain(&intent.replaced).map(Object::full_name).chain(intent.unmounted.clone());
        let dump = self.cluster.recall(&Vec::from_iter(names))?;
        let dump = Stream::parse(&dump, DUMP, &[])?;
        let live = ByName::new(kube::read(dump.roots())?);
        let manifests = self.manifests(&objects, &live, intent)?;
        let Leftovers { doomed, spared } = Leftovers::find(self.cluster, intent, &ByName::new(all.iter()), &live)?;

        let manager = if options.application.is_some() { ARGO_CD } else { KUBECTL };
        self.write(&manifests, &doomed, intent, manager)?;
        changes.extend(manifests.iter().map(|manifest| match manifest.running {
            Some(running) => Change::Applied(running.full_name()),
            None => Change::Created(manifest.object.full_name()),
        }));
        changes.extend(doomed.iter().map(|object| Change::Deleted(object.full_name())));
        changes.extend(spared.into_iter().map(|(object, reason)| Change::Left(object.full_name(), reason)));
        // The manifests never held these, so nothing could make their keys again.
        let unmounted = intent.unmounted.iter().filter(|old| intent.is_last_step && !intent.stores.contains(old));
        changes.extend(unmounted.filter(|old| live.get(old).is_some()).cloned().map(Change::Unmounted));
        Ok(changes)
    }

    fn without_hooks<'a>(&self, all: &Objects<'a>) -> Result<(Vec<Object<'a>>, Vec<Change>)> {
        let (unwanted, wanted): (Vec<_>, Vec<_>) = all.iter().partition(hooks::is_for_another_occasion);
        let (jobs, objects): (Vec<_>, Vec<_>) = wanted.into_iter().partition(hooks::is_job);
        hooks::refusal(&jobs).filter(|_| !self.skips_hook_jobs).map_or(Ok(()), Finding::fail)?;
        let left = unwanted.iter().chain(&jobs).map(|hook| {
            Change::Left(hook.full_name(), "it is a Helm or Argo CD hook, which `certwire apply` does not run".into())
        });
        Ok((objects, left.collect()))
    }

    /// In the order in which they are applied.
    fn manifests<'a>(&self, objects: &[Object<'a>], live: &ByName<'a>, intent: &Intent) -> Result<Vec<Manifest<'a>>> {
        let mut manifests = Vec::new();
        for object in objects {
            let mut manifest = Manifest::new(*object, live.get(&object.full_name()))?;
            fields::fit_to_running(&mut manifest);
            fields::conflict(&manifest, intent).filter(|_| !self.forces_conflicts).map_or(Ok(()), Finding::fail)?;
            manifests.push(manifest);
        }
        manifests.sort_by_cached_key(|it| (Stage::of(it), stages::is_binding(&it.object)));
        Ok(manifests)
    }

    fn write(&self, manifests: &[Manifest], doomed: &[Object], intent: &Intent, manager: &str) -> Result<()> {
        let [check, writes] = [true, false].map(|is_dry_run| Writes { cluster: self.cluster, is_dry_run });
        let apply = |writes: Writes, manifests: &[&Manifest]| -> Result<Vec<Value>> {
            let (added, others): (Vec<_>, Vec<_>) = manifests.iter().partition(|it| intent.adds(it));
            let (added, others) = side_by_side(|| writes.apply(&added, CERTWIRE), || writes.apply(&others, manager));
            Ok(others?.into_iter().chain(added?).collect())
        };
        let needs_foundations = stages::needs_foundations(manifests);
        let (unchecked, checkable): (Vec<_>, Vec<_>) = manifests.iter().partition(|it| needs_foundations(it));
        let answers = apply(check, &checkable).and_then(|answers| check.delete(doomed).map(|()| answers));
        let mut checked = Checked::default();
        checked.add(answers.map_err(|fault| telling(fault, "Nothing of this step was applied"))?);
        if self.is_dry_run {
            return Ok(());
        }

        // A controller may write once more before the object that it works for is deleted.
        let is_due = |it: &&Manifest, checked: &Checked| !doomed.is_empty() || !checked.changes_nothing(it);
        let apply_stage = |stage, checked: &Checked| {
            let due = manifests.iter().filter(|it| Stage::of(it) == stage && is_due(it, checked));
            apply(writes, &Vec::from_iter(due)).map(drop)
        };
        let new_crds = manifests.iter().filter(|it| it.is_new(Kind::CustomResourceDefinition)).map(|it| it.object);
        let founded = apply_stage(Stage::Foundations, &checked)
            .and_then(|()| writes.await_established(&Vec::from_iter(new_crds)))
            .and_then(|()| apply(check, &unchecked));
        checked.add(founded.map_err(|fault| telling(fault, "Only Namespaces and CRDs were applied"))?);

        // While a Certificate exists, cert-manager writes its own certificate back into the Secret.
        let (makers, others): (Vec<_>, Vec<_>) =
            doomed.iter().partition(|it| matches!(it.kind, Kind::Certificate | Kind::Job));
        let running = manifests.iter().filter(|it| intent.adds(it)).filter_map(|manifest| manifest.running);
        let with_old_copy = running.filter(|store| store.annotation(Object::LAST_APPLIED).exists());
        let applied = apply_stage(Stage::Surroundings, &checked)
            .and_then(|()| delete_makers(writes, makers, manifests))
            .and_then(|()| writes.forget_last_applied(&Vec::from_iter(with_old_copy)))
            .and_then(|()| apply_stage(Stage::Stores, &checked))
            .and_then(|()| apply_stage(Stage::Workloads, &checked))
            .and_then(|()| apply_stage(Stage::NewEndpoints, &checked))
            .and_then(|()| writes.delete(&others));
        applied
            .map_err(|fault| telling(fault, "Some objects were applied already. It is safe to run the command again"))
    }
}

/// What is known without reading the running objects.
pub fn without_cluster<'t>(sight: &Sight<'t>) -> Sight<'t> {
    let Sight { is_second_render_whole, shows_hooks, cert_manager, .. } = *sight;
    let second_render = sight.second_render.clone();
    Sight { second_render, is_second_render_whole, shows_hooks, cert_manager, ..Sight::default() }
}

/// The garbage collector would take a Secret along with the Certificate that owns it.
fn delete_makers(writes: Writes, makers: Vec<Object>, manifests: &[Manifest]) -> Result<()> {
    let running = manifests.iter().filter_map(|manifest| manifest.running);
    let references = running.flat_map(|object| object.node.at(&["metadata", "ownerReferences"]).items());
    let owners: HashSet<_> = references.map(|owner| owner.get("uid").str()).collect();
    let (owning, plain): (Vec<_>, Vec<_>) =
        makers.into_iter().partition(|maker| owners.contains(&maker.node.at(&["metadata", "uid"]).str()));
    writes.delete_sparing_dependents(&owning)?;
    writes.delete(&plain)
}

fn telling(mut fault: Box<Finding>, state: &str) -> Box<Finding> {
    fault.fix = fault.fix.map(|fix| format!("{fix}.\n{state}"));
    fault
}
