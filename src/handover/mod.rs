//! Moves a running install to its new CAs in three deploys, so that old and new pods always verify each other.
//!
//! 1. Trust: every bundle gains the new CA, and Secrets keep the certificates that are running.
//! 2. Switch: Secrets get their new certificates, and bundles keep the old CA for pods that have not restarted.
//! 3. Finish: the old CAs go. This is the plan as the sources made it.
//!
//! Each CA moves by itself, and the dump alone tells how far it has come. Nothing is remembered between deploys.
//! A step is repeated until Secrets, bundles, pod templates and pods all show it.

mod former;
mod pods;
mod running;

mod holders;
mod trees;

mod due;
mod notes;
mod overlap;
mod ownership;
mod progress;

use std::collections::{HashMap, HashSet};

use self::due::Moving;
pub use self::former::{Mounts, replaced_by};
use self::holders::Holder;
use self::overlap::{OldCas, Overlap};
use self::progress::Progress;
use self::running::Running;
pub use self::running::{fingerprint, retiring_in, shows_old_cas};
use self::trees::{Keeping, TrustTree};
use crate::context::Context;
use crate::kube::{Ref, Store};
use crate::pki::Certificate;
use crate::plan::{Block, Due, MoveStep, Plan};

/// Turns the plan into the one step that the running install can take next. Without a dump there is nothing to do.
pub fn take_next_step<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>, has_previous_seed: bool) {
    let Some(live) = cx.live else { return };
    let running = Running::new(cx, plan, live);
    let (trees, holders) = (running.trees(plan), running.holders(plan));
    let by_block = holders_by_block(&holders);

    let mut findings = Vec::from_iter(notes::lack_of_secrets(&running, &holders));
    let mut next = NextStep::new(holders.len());
    let mut moving = HashSet::new();
    for tree in &trees {
        let indexes = by_block.get(&tree.anchor).map_or(&[][..], Vec::as_slice);
        let trusting: Vec<_> = indexes.iter().map(|&index| &holders[index]).collect();
        let progress = Progress::of(&running, plan, tree, &trusting);
        findings.extend(notes::about(&running, tree, &progress));
        moving.extend((progress.step != MoveStep::Finish).then_some(&tree.anchor));
        next.add(&running, plan, tree, indexes, progress);
    }

    let has_switched = next.step == MoveStep::Switch || next.step == MoveStep::Finish && has_previous_seed;
    // Before running pairs take the place of planned ones.
    let due = Moving::new(cx, plan, moving).due(live, next.step, has_switched);
    let step = next.write_into(plan, &running, &holders).min(keep_skipping_verification(&running, plan, &trees));
    findings.extend(notes::unfinished(step, running.users.pending.as_ref()));
    plan.findings.extend(findings);
    let is_due = step != MoveStep::Finish || cx.seeds.len() > 1;
    let has_generations = plan.certificates.identities().any(|it| cx.generations(plan, it).iter().count() > 1);
    running.users.mark_repeat(cx, plan, live, is_due || has_generations);
    running.users.predecessors.record(cx, plan, is_due);
    plan.due = is_due.then_some(Due { step, ..due });
    plan.next_move = Some(ownership::check(cx, plan, live, step));
}

/// For each planned certificate, the indexes of the holders that are to get it.
fn holders_by_block<'h>(holders: &'h [Holder]) -> HashMap<&'h Block, Vec<usize>> {
    let mut by_block: HashMap<_, Vec<_>> = HashMap::new();
    for (index, holder) in holders.iter().enumerate() {
        holder.planned.iter().for_each(|block| by_block.entry(block).or_default().push(index));
    }
    by_block
}

/// What this deploy keeps of the running install, over all of its CAs.
struct NextStep<'t, 's> {
    /// The earliest step that any CA is at.
    step: MoveStep,
    overlap: Overlap<'s>,
    /// For each holder.
    old_cas: Vec<OldCas<'s>>,
    /// For each Secret, the old CAs that are kept for its sake.
    retiring: HashMap<&'t Ref, Vec<&'s Certificate>>,
    /// Secrets outside the release that volumes go on naming.
    still_mounted: Vec<&'t Ref>,
}

impl<'t, 's> NextStep<'t, 's> {
    fn new(holders: usize) -> Self {
        Self {
            step: MoveStep::Finish,
            overlap: Overlap::default(),
            old_cas: vec![OldCas::new(); holders],
            retiring: HashMap::new(),
            still_mounted: Vec::new(),
        }
    }

    /// `indexes` are those of the holders that trust the tree's anchor.
    fn add(
        &mut self,
        running: &Running<'_, 's, '_>,
        plan: &Plan,
        tree: &'t TrustTree<'s, '_>,
        indexes: &[usize],
        progress: Progress<'s>,
    ) {
        self.step = self.step.min(progress.step);
        if progress.step == MoveStep::Trust {
            self.overlap.put_behind_old_cas(&tree.anchor);
            for old in &tree.old_pairs {
                match &old.keeping {
                    Keeping::InPlace => self.overlap.hold(plan, running.live, old),
                    Keeping::UnderItsName(name) => self.still_mounted.push(name),
                    Keeping::LacksNewName(_) | Keeping::Broken => {}
                }
            }
        }
        let all = distinct(progress.old_cas.iter().flatten().copied());
        tree.secrets.iter().for_each(|secret| self.retiring.entry(secret).or_default().extend(&all));
        for (&index, cas) in indexes.iter().zip(progress.old_cas) {
            self.old_cas[index].insert(tree.anchor.clone(), cas);
        }
    }

    fn write_into<'a>(
        self,
        plan: &mut Plan<'a>,
        running: &Running<'_, 's, 'a>,
        holders: &[Holder<'s, 'a>],
    ) -> MoveStep {
        for (holder, old_cas) in holders.iter().zip(&self.old_cas) {
            if let Some(content) = holder.target.content_in(plan) {
                *content = self.overlap.apply(content, old_cas, &|ca| running.is_retiring(ca));
            }
        }
        self.still_mounted.into_iter().for_each(|secret| plan.pods.undo_rewire(secret));
        for (secret, cas) in self.retiring {
            running::record_retiring(running.cx, plan, &Store::secret(secret), &cas);
        }
        self.step
    }
}

/// An APIService that verifies nothing today can start to verify only once every pod has a certificate of ours.
fn keep_skipping_verification<'a>(running: &Running, plan: &mut Plan<'a>, trees: &[TrustTree]) -> MoveStep {
    let is_unsettled = |tree: &&TrustTree| !tree.is_in_the_dump || !tree.old_pairs.is_empty() || running.has_old_pods();
    let unsettled: HashSet<_> = trees.iter().filter(is_unsettled).map(|tree| &tree.anchor).collect();
    let too_early = plan.endpoints.bundles().filter(|(endpoint, content)| {
        endpoint.skips_verification()
            && running.live.matching_endpoint(endpoint).is_some_and(|twin| twin.skips_verification())
            && content.blocks().iter().any(|block| unsettled.contains(block))
    });
    let too_early: Vec<_> = too_early.map(|(endpoint, _)| *endpoint).collect();
    too_early.iter().for_each(|endpoint| plan.endpoints.withdraw_bundle(endpoint));
    if too_early.is_empty() { MoveStep::Finish } else { MoveStep::Switch }
}

/// Without a value the annotation goes, since a chart that uses `lookup` may have copied it from the running store.
fn annotate<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>, store: &Store, name: &str, value: Option<String>) {
    if let Some(value) = value {
        plan.stores.edit(store).annotations.insert(name.into(), value);
    } else {
        let stale = cx.survey.objects.definitions(store.kind.kind(), &store.name).map(|copy| copy.annotation(name));
        plan.objects.drop_annotations(stale.filter(|annotation| annotation.exists()));
    }
}

fn distinct<'s>(certificates: impl Iterator<Item = &'s Certificate>) -> Vec<&'s Certificate> {
    let mut seen = HashSet::new();
    certificates.filter(|certificate| seen.insert(*certificate)).collect()
}
