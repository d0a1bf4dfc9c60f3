//! Which step an install has to take next, and whether a seed file may go on to its own next one.

use jiff::Timestamp;

use super::holdings::{Bundle, Holdings, MovePhase};
use super::installs::{namespace_of, waits_for};
use crate::apply::OwnSeed;
use crate::finding::{Code, Finding, Severity};
use crate::kube::{Pods, Store};
use crate::pki::{Fingerprint, RotationStep, Seed, Seeds};
use crate::plan::MoveStep;
use crate::survey::Survey;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum NextStep {
    Known(MoveStep),
    /// Two CAs are trusted, and nothing in sight says which is the newer.
    SwitchOrFinish,
}

impl Holdings<'_, '_> {
    /// The earliest that any of its CAs needs. A release's own seed counts before the `given` ones.
    pub fn next_step(&self, survey: &Survey, given: Option<&Seeds>) -> Option<NextStep> {
        let own = self.own_seeds(survey);
        let of_seeds = match own.iter().chain(given).find(|seeds| self.uses(seeds)) {
            Some(seeds) => self.step_towards(seeds).map(NextStep::Known),
            None => (self.seeds.len() > 1).then_some(NextStep::SwitchOrFinish),
        };
        let of_moves = self.secrets.iter().filter_map(|secret| match secret.phase {
            MovePhase::Settled => None,
            MovePhase::Trusting => Some(NextStep::Known(MoveStep::Switch)),
            MovePhase::Switched => Some(NextStep::Known(MoveStep::Finish)),
            MovePhase::Unclear => Some(NextStep::SwitchOrFinish),
        });
        let of_generations = self.bundles.iter().filter_map(step_of_generations).map(NextStep::Known);
        of_moves.chain(of_generations).chain(of_seeds).min()
    }

    fn uses(&self, seeds: &Seeds) -> bool {
        self.seeds.iter().any(|seed| seeds.has(*seed))
    }

    fn own_seeds(&self, survey: &Survey) -> Option<Seeds> {
        let (namespace, release) = self.release?;
        let entry = survey.inventory.entry(&Store::secret(&OwnSeed::secret_of(namespace, release)), OwnSeed::ENTRY)?;
        str::from_utf8(&entry.bytes).ok()?.parse().ok()
    }

    fn step_towards(&self, seeds: &Seeds) -> Option<MoveStep> {
        let newest = seeds.all().nth(usize::from(seeds.rotation() == Some(RotationStep::NextTrusted)))?.fingerprint();
        if self.bundles.iter().any(|bundle| !bundle.trusts(newest)) {
            Some(MoveStep::Trust)
        } else if self.leaves().any(|leaf| leaf.seed != newest) || newest != seeds.signer().fingerprint() {
            Some(MoveStep::Switch)
        } else {
            (self.seeds.len() > 1 || seeds.rotation().is_some()).then_some(MoveStep::Finish)
        }
    }

    /// The first sign that its Secrets and bundles are not what a deploy with these seeds leaves behind.
    fn lag_behind(&self, seeds: &Seeds) -> Option<String> {
        let signer = seeds.signer().fingerprint();
        let of_secrets = self.secrets.iter().find_map(|secret| {
            let other = secret.leaves.iter().find(|leaf| leaf.seed != signer);
            let signed = other.map(|leaf| format!("{} comes from the seed {}, not {signer}", secret.object, leaf.seed));
            signed.or((secret.phase != MovePhase::Settled)
                .then(|| format!("{} has not finished its move to a new CA", secret.object)))
        });
        of_secrets.or_else(|| {
            self.bundles.iter().find_map(|bundle| {
                let holder = bundle.field.object;
                let lacking = seeds.all().map(Seed::fingerprint).find(|seed| !bundle.trusts(*seed));
                let dropped = bundle.versions.iter().find(|ca| !seeds.has(ca.seed));
                let lacking = lacking.map(|seed| format!("{holder} does not trust the seed {seed}"));
                lacking.or(dropped.map(|ca| format!("{holder} still trusts the seed {}", ca.seed)))
            })
        })
    }
}

impl Bundle<'_, '_> {
    fn trusts(&self, seed: Fingerprint) -> bool {
        self.versions.iter().any(|ca| ca.seed == seed)
    }
}

fn step_of_generations(bundle: &Bundle) -> Option<MoveStep> {
    let generations = || bundle.versions.iter().map(|ca| ca.generation);
    let step = if generations().next() == generations().max() { MoveStep::Finish } else { MoveStep::Switch };
    (generations().min() != generations().max()).then_some(step)
}

/// An error for each install on these seeds that has not taken their last step. `None` if no install uses them.
pub fn refuse_to_rotate(survey: &Survey, seeds: &Seeds, now: Timestamp) -> Option<Vec<Finding>> {
    let pods = Pods::new(&survey.objects);
    let installs: Vec<_> = Holdings::all(survey).into_iter().filter(|install| install.uses(seeds)).collect();
    let refusals = installs.iter().filter_map(|install| {
        let undeployed = install.lag_behind(seeds).map(|why| (why, "deploy that install with this seed file"));
        let restarting = || waits_for(survey, &pods, install, now).first().map(ToString::to_string);
        let (why, fix) =
            undeployed.or_else(|| Some((restarting()?, "let its rollout finish, or repeat its deploy")))?;
        let called = match install.release {
            Some((namespace, name)) => format!("the release {namespace}/{name}"),
            None => format!("the install in {}", namespace_of(install)),
        };
        let finding =
            Code::MoveUnfinished.says(format!("{called} has not finished deploying the seed file's last step: {why}"));
        Some(finding.severity(Severity::Error).fix(format!("{fix}, and then rotate. The seed file is unchanged")))
    });
    (!installs.is_empty()).then(|| refusals.collect())
}
