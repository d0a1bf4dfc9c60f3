//! Refuses a seed, cluster or generation that would silently replace the CAs of a running install.

use std::collections::{BTreeMap, BTreeSet};

use crate::finding::{Code, Result};
use crate::pki::{Certificate, Identity, Mark, Seeds};
use crate::plan::{Context, Plan};

const FIX: &str = "use the seed file and the flags that the install was made with.\nIf its seed is lost, `--allow seed-changed` replaces its CAs";

pub fn against_another_seed(cx: &Context, plan: &Plan, seeds: &Seeds, needed: &BTreeSet<Identity>) -> Result<()> {
    let has_seed = |fingerprint| seeds.all().any(|seed| seed.fingerprint() == fingerprint);
    if let Some(expected) = cx.config.seed_fingerprint.filter(|expected| !has_seed(expected.0)) {
        let message = format!(
            "the seed's fingerprint is {}, and the configuration asks for {}",
            seeds.signer().fingerprint(),
            expected.0
        );
        return Code::SeedChanged.says(message).at(cx.config.place("seedFingerprint")).fix(FIX).fail();
    }
    let fault = |mark: &Mark| {
        let is_newer = plan.generations(cx, mark.identity).iter().all(|listed| *listed < mark.generation);
        if !has_seed(mark.seed) {
            Some(format!("was made with the seed {}, not {}", mark.seed, seeds.signer().fingerprint()))
        } else if !mark.is_for_cluster(&cx.install) {
            Some("was made with another `--cluster`".into())
        } else {
            is_newer.then(|| format!("is of generation {}, above all that are listed", mark.generation.0))
        }
    };
    for survey in [Some(cx.survey), cx.live].into_iter().flatten() {
        // A CA may stand beside an older one of its own name, so one good version is enough.
        let mut faults = BTreeMap::new();
        for value in &survey.material.values {
            let own = value.certificates.iter().filter(|certificate| cx.is_own(certificate));
            for mark in own.filter_map(Certificate::mark).filter(|mark| needed.contains(&mark.identity)) {
                let verdict = faults
                    .entry((plan.is_ca(mark.identity), mark.identity))
                    .or_insert(fault(&mark).map(|fault| (fault, value)));
                verdict.take_if(|_| fault(&mark).is_none());
            }
        }
        if let Some((fault, value)) = faults.into_values().flatten().next() {
            return Code::SeedChanged
                .says(format!("the certificate in {} {fault}", value.object))
                .at(value.place())
                .fix(FIX)
                .fail();
        }
    }
    Ok(())
}
