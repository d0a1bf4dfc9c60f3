//! Issues the plan and turns it into edits. Knows nothing of which source asked.

mod derive;
mod guard;
mod hashes;
mod keep;
mod objects;
mod own_seed;
mod placement;
mod render;
mod stores;
mod workloads;

use std::collections::{BTreeSet, HashMap};

pub use own_seed::OwnSeed;
pub use render::Rendered;

use crate::context::Context;
use crate::finding::{Code, Findings, Result};
use crate::pki::{Certificate, Identity, PrivateKey, Role, Seed, Seeds};
use crate::plan::{Content, Plan};
use crate::yaml::Edits;

/// Where keys come from.
#[derive(Clone)]
pub enum Seeding {
    /// Derive every key from these.
    Seeds(Seeds),
    /// The same with a seed that this install has to itself, and that is written into its manifests.
    Own(OwnSeed),
    /// Keep what is in order. For the rest fail or, under `one_off`, draw a seed.
    None,
}

/// One planned certificate, made or kept.
pub struct Issued {
    /// A leaf, or every trusted version of a CA with the signer first.
    certificates: Vec<Certificate>,
    /// Absent for a CA that was kept and whose key is not in the stream.
    key: Option<PrivateKey>,
}

pub type Issuances = HashMap<Identity, Issued>;

/// Makes or keeps every certificate that the manifests and `exports` hold.
pub fn issue(
    cx: &Context,
    plan: &Plan,
    seeding: &Seeding,
    exports: &[&Content],
    findings: &mut Findings,
) -> Result<Issuances> {
    let written = plan.certificates.identities().filter(|identity| identity.role() == Role::Written);
    let held = plan.contents().chain(exports.iter().copied()).flat_map(Content::identities);
    let mut needed: BTreeSet<_> = written
        .chain(held)
        .flat_map(|identity| plan.certificates.lineage(identity))
        .map(|(identity, _)| identity)
        .collect();
    if !needed.is_empty() {
        cx.require_namespace()?;
    }

    let mut issued = Issuances::new();
    let drawn;
    let seeds = match seeding {
        Seeding::Seeds(seeds) | Seeding::Own(OwnSeed { seeds, .. }) => seeds,
        Seeding::None => {
            let reason;
            (issued, reason) = keep::reusable_certificates(cx, plan, &needed, exports);
            needed.retain(|identity| !issued.contains_key(identity));
            match reason {
                None => return Ok(issued),
                Some(reason) if !cx.config.one_off => return reason.fail(),
                Some(_) => drawn = Seeds::from(Seed::random().map_err(|error| Code::BadSeed.says(error.to_string()))?),
            }
            &drawn
        }
    };
    guard::against_an_unpinned_seed(cx, seeds)?;
    let another_seed = guard::against_another_seed(cx, plan, seeds, &needed);
    findings.extend(match seeding {
        Seeding::Own(own) if own.is_new => guard::against_a_new_seed(cx, another_seed),
        _ => another_seed,
    });
    findings.stop_at_errors()?;
    issued.extend(derive::all(cx, plan, seeds, &needed)?);
    guard::against_a_stale_store(cx, plan, &issued)?;
    Ok(issued)
}

pub fn edits<'a>(cx: &Context<'_, 'a>, plan: &Plan<'a>, seeding: &Seeding, rendered: &Rendered) -> Edits<'a> {
    let mut edits = Edits::default();
    if let Seeding::Own(own) = seeding
        && (!own.is_new || !plan.certificates.is_empty())
    {
        own.write(cx, &mut edits);
    }
    stores::edit(cx, plan, rendered, &mut edits);
    workloads::edit(cx, plan, rendered, &mut edits);
    objects::edit(cx, plan, rendered, &mut edits);
    edits
}
