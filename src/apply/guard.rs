//! Refuses a seed, flag or generation that would silently replace the CAs of a running install, or leave a store behind.

use std::collections::{BTreeMap, BTreeSet};

use super::Issuances;
use crate::context::Context;
use crate::finding::{Code, Finding, Result};
use crate::kube::{self, Object};
use crate::pki::{Certificate, Identity, Mark, Role, Seeds};
use crate::plan::Plan;
use crate::survey::{Location, Survey};

const FIX: &str = "use the seed file and the flags that the install was deployed with.\n\
                   If its seed is lost, pass `--allow seed-changed`, and certwire replaces the install's CAs";
const FIX_ROTATION: &str = "this install missed a step of the seed's rotation: first deploy it with the seed file of \
                            the step before.\n\
                            Without that file, `certwire helm --allow seed-changed upgrade` makes up for the step";

/// No `allow` turns this off: the pin is what keeps a move to another seed from ending at the wrong one.
pub fn against_an_unpinned_seed(cx: &Context, seeds: &Seeds) -> Result<()> {
    let Some(pinned) = cx.config.seed_fingerprint.filter(|pinned| !seeds.has(pinned.0)) else { return Ok(()) };
    let signer = seeds.signer().fingerprint();
    let message = format!(
        "the given seed has the fingerprint {signer}, but `seedFingerprint` in the configuration is {}",
        pinned.0
    );
    let fix = "use the seed file that the install was deployed with. To move the install to another seed, change \
               `seedFingerprint`";
    Code::SeedChanged.says(message).at(cx.config.place("seedFingerprint")).fix(fix).fail()
}

pub fn against_another_seed(cx: &Context, plan: &Plan, seeds: &Seeds, needed: &BTreeSet<Identity>) -> Option<Finding> {
    let signer = seeds.signer().fingerprint();
    let fault = |mark: &Mark| {
        let is_newer = cx.generations(plan, mark.identity).iter().all(|listed| *listed < mark.generation);
        if !mark.is_from(&cx.install) {
            Some("was made with another `--namespace`, `--instance` or `--argocd-app`".into())
        } else if !seeds.has(mark.seed) {
            Some(format!("was made with the seed {}, but the given seed is {signer}", mark.seed))
        } else if !mark.is_for_cluster(&cx.install) {
            Some("was made with another `--cluster`".into())
        } else {
            is_newer.then(|| {
                format!(
                    "is of generation {}, which is higher than any under `generations` in the configuration",
                    mark.generation.0
                )
            })
        }
    };
    for (survey, is_live) in [(Some(cx.survey), false), (cx.live, true)] {
        let Some(survey) = survey else { continue };
        // Installs share the identities of hidden CAs, but a running Secret is only one install's.
        let is_meant = |mark: &Mark| {
            let is_its_secret = is_live && mark.identity.role() == Role::Written;
            needed.contains(&mark.identity) && (mark.is_from(&cx.install) || is_its_secret)
        };
        // A CA may stand beside an older one of its own name, so one good version is enough.
        let mut faults = BTreeMap::new();
        for value in &survey.inventory.values {
            for mark in value.certificates.iter().filter_map(Certificate::mark).filter(is_meant) {
                let found = fault(&mark).map(|fault| (fault, mark, value));
                let is_good = found.is_none();
                faults
                    .entry((plan.certificates.is_ca(mark.identity), mark.identity))
                    .or_insert(found)
                    .take_if(|_| is_good);
            }
        }
        if let Some((fault, mark, value)) = faults.into_values().flatten().next() {
            let skips_a_step = !seeds.has(mark.seed) && marks(survey).any(|ca| is_meant(&ca) && ca.seed == signer);
            let finding = Code::SeedChanged.says(format!("the certificate in {} {fault}", value.object));
            return Some(finding.at(value.place()).fix(if skips_a_step { FIX_ROTATION } else { FIX }));
        }
    }
    None
}

/// An install that runs on a seed file never gets a seed of its own unasked. `mismatch` is what the new seed would cause.
pub fn against_a_new_seed(cx: &Context, mismatch: Option<Finding>) -> Option<Finding> {
    let stored = cx.sight.last_revision.iter().flat_map(|revision| kube::read(revision.roots()).unwrap_or_default());
    let stamped = stored.into_iter().find_map(|object| object.annotation(Object::SEED).str());
    let message = match stamped {
        Some(seed) => format!("this release was deployed with the seed {seed}, and no seed is given"),
        None => mismatch
            .as_ref()
            .map(|_| "this install's certificates come from a seed that you keep, and no seed is given".into())?,
    };
    let fix = "pass that seed with `--seed-file`, CERTWIRE_SEED_FILE or CERTWIRE_SEED.\n\
               If the seed is lost, pass `--allow seed-missing`, and the release gets a new seed that it keeps in a \
               Secret";
    Some(Code::SeedMissing.says(message).at(mismatch.map(|found| found.place).unwrap_or_default()).fix(fix))
}

/// Output that comes back as input has its PKCS#12 stores, and may lack their password.
pub fn against_a_stale_store(cx: &Context, plan: &Plan, issued: &Issuances) -> Result<()> {
    for value in cx.survey.inventory.values.iter().filter(|value| value.is_pkcs12() && !cx.skips(&value.object)) {
        let Location::Entry(store, name) = &value.location else { continue };
        let is_outdated = |held: &Certificate| {
            let new = held.mark().and_then(|mark| issued.get(&mark.identity)).map(|new| &new.certificates);
            new.is_some_and(|new| !new.contains(held) || new.iter().any(|it| !value.certificates.contains(it)))
        };
        let is_replaced = plan.stores.get(store).is_some_and(|planned| planned.is_exclusive)
            || plan.stores.entry(store, name).is_some();
        if !is_replaced && value.certificates.iter().filter(|held| cx.is_own(held)).any(is_outdated) {
            let message = format!(
                "certwire cannot update the certificates in `{name}` of {store}, since it does not know that PKCS#12 \
                 file's password"
            );
            let fix = "give certwire the Certificate or the configuration that asked for the file, or delete the entry";
            return Code::BadInput.says(message).at(value.place()).fix(fix).fail();
        }
    }
    Ok(())
}

fn marks(survey: &Survey) -> impl Iterator<Item = Mark> {
    survey.inventory.values.iter().flat_map(|value| &value.certificates).filter_map(Certificate::mark)
}
