//! Checks on manifests as they stand, one to a file. They know nothing of the plan.
//!
//! `check` runs every check on everything. The transform runs some of them on what it wired, in `verify`.

mod audit;
mod authorizers;
mod bundles;
mod clients;
mod collisions;
mod contested;
mod copies;
mod empty;
mod entries;
mod expiry;
mod handshake;
mod keys;
mod links;
mod olm;
mod orders;
mod overwritten;
mod peers;
mod promises;
mod readiness;
mod refused;
mod roles;
mod selectors;
mod stale_pods;
mod urls;
mod verify;

use jiff::{SignedDuration, Timestamp};

use self::audit::Audit;
use crate::config::Config;
use crate::finding::Finding;
use crate::parallel;
use crate::pki::Certificate;
use crate::survey::Survey;

pub use verify::{Wired, verify};

const CHECKS: &[fn(&Audit) -> Vec<Finding>] = &[
    keys::check,
    entries::check,
    empty::check,
    selectors::check,
    handshake::check,
    refused::check,
    orders::check,
    contested::check,
    promises::check,
    olm::check,
    bundles::check,
    overwritten::check,
    roles::check,
    collisions::check,
    expiry::check,
    copies::check,
    links::check,
    readiness::check,
    stale_pods::check,
    clients::check,
    peers::check,
    urls::check,
    authorizers::check,
];

/// Runs every check. `expires_within` replaces the usual meaning of "near its end".
pub fn audit(survey: &Survey, config: &Config, now: Timestamp, expires_within: Option<SignedDuration>) -> Vec<Finding> {
    let audit = Audit::new(survey, config, now, expires_within);
    parallel::map(survey.objects.are_many(), CHECKS, |check| check(&audit)).into_iter().flatten().collect()
}

/// A `flat_map` for work that checks signatures: on all cores, unless there is too little to be worth a thread.
fn spread<'i, T: Sync, R: Send>(items: &'i [T], work: impl Fn(&'i T) -> Vec<R> + Sync + Send) -> Vec<R> {
    const SMALLEST_BATCH: usize = 16;
    parallel::map(items.len() >= SMALLEST_BATCH, items, work).into_iter().flatten().collect()
}

/// A certificate's name in a message. Its subject may be empty.
fn called(certificate: &Certificate) -> String {
    let profile = certificate.profile();
    let subject = (!profile.subject.is_empty()).then(|| profile.subject.to_string());
    let name = subject.or_else(|| profile.names.first().map(ToString::to_string));
    name.map_or_else(|| "a certificate with no name".into(), |name| format!("`{name}`"))
}

/// A list for a message.
fn listed(items: impl IntoIterator<Item = impl ToString>) -> String {
    const LONGEST: usize = 12;
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    match items.len() {
        0 => "none".into(),
        1..=LONGEST => items.join(", "),
        all => format!("{} and {} more", items[..LONGEST].join(", "), all - LONGEST),
    }
}
