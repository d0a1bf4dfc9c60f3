//! Rotates a release's own seed. It goes through the three states of a seed file, one in each deploy.

use crate::apply::{OwnSeed, Seeding};
use crate::finding::{Code, Result};
use crate::pki::{self, RotationStep, Seed};
use crate::yaml::Stream;
use crate::{MoveStep, Options, Outcome};

use super::Target;

impl Target {
    /// Transforms with the seed's next state if a rotation is asked for or under way, and the install is ready for it.
    pub fn transform<'t>(
        &self,
        input: &Stream<'t>,
        options: &mut Options,
        rotates: bool,
    ) -> Result<Outcome<Stream<'t>>> {
        let own = match &options.seeding {
            Seeding::Own(own) if !own.is_new && (rotates || own.step().is_some()) => own.clone(),
            Seeding::Seeds(_) | Seeding::None if rotates => {
                let finding = Code::BadCall.says(
                    "`--rotate` replaces the seed that a release keeps in a Secret, and this deploy uses no such seed",
                );
                return finding.fix("rotate a seed file with `certwire seed rotate FILE`").fail();
            }
            _ => return Ok(crate::transform(input, options)),
        };
        // Whoever is outside the install learns of a step only from a deploy that succeeded.
        if own.step().is_none() || self.history()?.first().is_some_and(|last| last.is_deployed) {
            let advanced = own.advanced()?;
            options.seeding = Seeding::Own(advanced.clone());
            let outcome = crate::transform(input, options);
            // Otherwise the handover had to keep something: the last state has not reached every bundle and pod.
            if outcome.output.is_some() && outcome.due.as_ref().is_none_or(|due| due.step == MoveStep::Finish) {
                return Ok(as_a_step(outcome, advanced.step()));
            } else if outcome.output.is_some() && own.step().is_none() {
                let finding = Code::BadCall.says("a rotation cannot begin while the release moves to another CA");
                return finding.fix("run the command without `--rotate` until no step is due, and then with it").fail();
            }
        }
        options.seeding = Seeding::Own(own.clone());
        Ok(as_a_step(crate::transform(input, options), own.step()))
    }
}

/// Makes the next state of a rotation due, as the next step of any move is.
fn as_a_step<T>(mut outcome: Outcome<T>, step: Option<MoveStep>) -> Outcome<T> {
    if let Some((due, step)) = outcome.due.as_mut().filter(|due| due.step == MoveStep::Finish).zip(step) {
        due.step = step;
        outcome.findings.extend(step.note());
    }
    outcome
}

impl OwnSeed {
    /// The step of a rotation that this state is. `None` outside of one.
    pub(super) fn step(&self) -> Option<MoveStep> {
        self.seeds
            .rotation()
            .map(|state| if state == RotationStep::NextTrusted { MoveStep::Trust } else { MoveStep::Switch })
    }

    fn advanced(&self) -> Result<Self> {
        let fault = |error: pki::Error| Code::BadSeed.says(error.to_string());
        let text = match pki::rotate(&self.text, Seed::random().map_err(fault)?).map_err(fault)? {
            // No other install can still run on the old seed, so it need not stay as a comment.
            (_, RotationStep::PreviousDropped) => self.seeds.signer().to_file(),
            (text, _) => text,
        };
        Ok(Self { seeds: text.parse().map_err(fault)?, text, ..self.clone() })
    }
}
