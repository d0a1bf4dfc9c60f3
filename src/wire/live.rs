//! Moves a running install to its new CAs in three deploys, so that old and new pods always verify each other.
//!
//! First every bundle gains the new CA. Then Secrets get their new certificates. Last the old CAs go.
//! Each CA moves by itself, and the dump alone tells how far it has come.

mod families;
mod notes;
mod overlap;
mod running;
mod slots;

use std::collections::{HashMap, HashSet};

use self::families::{Family, Outdated, Stay};
use self::overlap::{OldCas, Overlap};
use self::running::Running;
use self::slots::Slot;
use crate::kube::{Ref, Store};
use crate::pki::{self, Certificate};
use crate::plan::{Context, Material, MoveStep, Plan};
use crate::survey::Survey;

/// What this deploy does about one planned CA.
struct Handover<'s> {
    step: MoveStep,
    /// Whether a slot that is in use would refuse the new certificates.
    is_waiting: bool,
    /// The running CAs that each trusting slot keeps.
    old_cas: Vec<Vec<&'s Certificate>>,
}

pub fn keep_what_is_running<'s, 'a>(cx: &Context<'s, 'a>, plan: &mut Plan<'a>, live: &'s Survey<'a>) -> MoveStep {
    let running = Running::new(cx, plan, live);
    let slots = running.slots(plan);
    let mut trusting: HashMap<&Material, Vec<usize>> = HashMap::new();
    for (index, slot) in slots.iter().enumerate() {
        slot.planned.iter().for_each(|material| trusting.entry(material).or_default().push(index));
    }

    let mut step = MoveStep::Finish;
    let mut findings = Vec::from_iter(notes::lack_of_secrets(live, &slots));
    let mut overlap = Overlap::default();
    let mut old_cas: Vec<OldCas> = slots.iter().map(|_| OldCas::new()).collect();
    let mut retiring: HashMap<&Ref, Vec<&Certificate>> = HashMap::new();
    let mut kept_names = HashSet::new();
    let families = running.families(plan);
    for family in &families {
        let indexes = trusting.get(&family.anchor).map_or(&[][..], Vec::as_slice);
        let own_slots: Vec<_> = indexes.iter().map(|&index| &slots[index]).collect();
        let handover = hand_over(&running, plan, family, &own_slots);
        step = step.min(handover.step);
        findings.extend(family.outdated.iter().flat_map(|old| notes::about(cx, live, old)));
        findings.extend(family.outdated.iter().filter(|_| handover.is_waiting).filter_map(notes::new_service));

        for old in family.outdated.iter().filter(|_| handover.step == MoveStep::Trust) {
            match &old.stay {
                Stay::InPlace => overlap.hold(plan, live, old),
                Stay::UnderItsName(name) => drop(kept_names.insert(name)),
                Stay::NotFor(_) | Stay::No => {}
            }
        }
        if handover.step == MoveStep::Trust {
            overlap.put_behind_old_cas(&family.anchor);
        }
        let all = distinct(handover.old_cas.iter().flatten().copied());
        family.secrets.iter().for_each(|secret| retiring.entry(secret).or_default().extend(&all));
        for (&index, cas) in indexes.iter().zip(handover.old_cas) {
            old_cas[index].insert(family.anchor.clone(), cas);
        }
    }

    for (slot, old_cas) in slots.iter().zip(&old_cas) {
        if let Some(content) = slot.spot.content_in(plan) {
            *content = overlap.apply(content, old_cas, &|ca| running.is_retiring(ca));
        }
    }
    plan.rewires.retain(|name, _| !kept_names.contains(name));
    for (secret, cas) in retiring {
        running::record_retiring(cx, plan, &Store::secret(secret), &cas);
    }
    step = step.min(keep_skipping_verification(&running, plan, &families));
    findings.extend(notes::unfinished(step, running.rollout));
    plan.findings.extend(findings);
    step
}

fn hand_over<'s>(
    running: &Running<'_, 's, '_>,
    plan: &Plan,
    family: &Family<'s, '_>,
    slots: &[&Slot<'s, '_>],
) -> Handover<'s> {
    let anchor = &family.anchor;
    let verifies = |old: &Outdated, ca: &Certificate| pki::chains_to(old.pair.chain(), std::slice::from_ref(ca));
    // The dump shows what pods will load when they start, and not what the pods from before a rollout still hold.
    let may_linger =
        |ca: &Certificate| running.rollout.is_some() && (running.is_retiring(ca) || running.is_version_of(ca, anchor));
    let needed = distinct(slots.iter().flat_map(|slot| slot.anchors()));
    let needed: Vec<_> =
        needed.into_iter().filter(|ca| may_linger(ca) || family.outdated.iter().any(|old| verifies(old, ca))).collect();
    let is_needed: HashSet<_> = needed.iter().collect();
    let own = |slot: &Slot<'s, '_>| -> Vec<_> {
        // With no Secret to go by, whatever an endpoint trusts may be in use.
        let is_blind = !family.is_in_the_dump && slot.is_bundle();
        slot.running.iter().filter(|ca| is_blind || is_needed.contains(ca)).collect()
    };
    let own: Vec<_> = slots.iter().map(|slot| own(slot)).collect();

    let has_signer = |slot: &Slot| slot.running.iter().any(|ca| running.is_signer(plan, ca, anchor));
    let is_waiting =
        slots.iter().zip(&own).any(|(slot, own)| !own.is_empty() && (!has_signer(slot) || running.rollout.is_some()));
    let keeps_old_pairs = is_waiting && family.outdated.iter().any(Outdated::can_stay);
    let old_cas = slots.iter().zip(own).map(|(slot, own)| {
        // What starts to verify in this deploy has to trust what is running too.
        let is_new = own.is_empty() && (slot.running.is_empty() || slot.is_bundle());
        let cas = if is_new { needed.clone() } else { own };
        let is_planned = |ca: &Certificate| slot.holds(ca) && !running.is_retiring(ca);
        // While it still signs, a CA has to come first even if the plan has it further back.
        let signs = |ca: &Certificate| keeps_old_pairs && family.outdated.iter().any(|old| verifies(old, ca));
        let is_written_anyway = |ca: &Certificate| running.is_trusted(plan, ca, anchor) && !signs(ca);
        cas.into_iter().filter(|ca| !is_written_anyway(ca) && !is_planned(ca)).collect()
    });
    let old_cas: Vec<Vec<_>> = old_cas.collect();

    let step = if keeps_old_pairs {
        MoveStep::Trust
    } else if old_cas.iter().any(|cas| !cas.is_empty()) {
        MoveStep::Switch
    } else {
        MoveStep::Finish
    };
    Handover { step, is_waiting, old_cas }
}

/// An APIService that verifies nothing today can start only once every pod has a certificate of ours.
fn keep_skipping_verification(running: &Running, plan: &mut Plan, families: &[Family]) -> MoveStep {
    let unsettled = families
        .iter()
        .filter(|family| !family.is_in_the_dump || !family.outdated.is_empty() || running.rollout.is_some());
    let unsettled: HashSet<_> = unsettled.map(|family| &family.anchor).collect();
    let before = plan.bundles.len();
    plan.bundles.retain(|_, (endpoint, content)| {
        let skips = endpoint.skips_verification()
            && running.live.twin_of(endpoint).is_some_and(|twin| twin.skips_verification());
        !skips || !content.materials().iter().any(|material| unsettled.contains(material))
    });
    if plan.bundles.len() < before { MoveStep::Switch } else { MoveStep::Finish }
}

fn distinct<'s>(certificates: impl Iterator<Item = &'s Certificate>) -> Vec<&'s Certificate> {
    let mut seen = HashSet::new();
    certificates.filter(|certificate| seen.insert(*certificate)).collect()
}
