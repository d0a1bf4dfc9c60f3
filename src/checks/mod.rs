//! Checks on manifests as they stand, one family to a file. They know nothing of the plan.
//!
//! `check` runs every family on everything. The transform runs some of them on what it wired, in `verify`.

mod audit;
mod authorizers;
mod bundles;
mod clients;
mod copies;
mod entries;
mod expiry;
mod handshake;
mod keys;
mod links;
mod olm;
mod promises;
mod roles;
mod urls;
mod verify;

use jiff::SignedDuration;
use rayon::prelude::*;

use self::audit::Audit;
use crate::finding::Finding;
use crate::kube::Kind;
use crate::pki::Certificate;
use crate::plan::Envelope;
use crate::run::{self, Findings};
use crate::survey::Survey;
use crate::{Options, Outcome, Stream};

pub use verify::{Wired, verify};

const FAMILIES: &[fn(&Audit) -> Vec<Finding>] = &[
    keys::check,
    entries::check,
    handshake::check,
    promises::check,
    olm::check,
    bundles::check,
    roles::check,
    expiry::check,
    copies::check,
    links::check,
    clients::check,
    urls::check,
    authorizers::check,
];

/// Audits manifests or a dump. `expires_within` replaces the usual meaning of "near its end".
pub fn check(inputs: &[Stream], options: &Options, expires_within: Option<SignedDuration>) -> Outcome<()> {
    Findings::of(options, |findings| {
        let survey = Survey::new(run::read(inputs)?, options.config.namespace());
        // With the wrong namespace, every link from an endpoint would look broken.
        if !survey.routes.is_empty() && survey.objects.of(Kind::Service).any(|service| service.namespace.is_empty()) {
            options.context(Envelope::Stream, &survey, None)?.require_namespace()?;
        }
        let audit = Audit::new(&survey, &options.config, options.now, expires_within);
        findings.extend(FAMILIES.iter().flat_map(|family| family(&audit)));
        Ok(())
    })
}

/// A `flat_map` for work that checks signatures: on all cores, unless there is too little to be worth a thread.
fn spread<'i, T: Sync, R: Send>(items: &'i [T], work: impl Fn(&'i T) -> Vec<R> + Sync + Send) -> Vec<R> {
    const SMALLEST_BATCH: usize = 16;
    if items.len() < SMALLEST_BATCH {
        items.iter().flat_map(work).collect()
    } else {
        items.par_iter().flat_map_iter(work).collect()
    }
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
