//! What asks for certificates. Each source only reads the survey and adds to the plan.

mod adopt;
mod bare;
mod cert_manager;
mod certgen;
mod configured;
mod missing;
mod openshift;
mod signers;

pub use cert_manager::secret_of;
pub use certgen::patched_outside;

use crate::config::Feature;
use crate::context::Context;
use crate::finding::Result;
use crate::kube::Ref;
use crate::pki::{Profile, Usage};
use crate::plan::Plan;

type AddToPlan = for<'a> fn(&Context<'_, 'a>, &mut Plan<'a>) -> Result<()>;

/// In order: a later source sees what earlier ones planned. One without a feature always runs.
const SOURCES: [(Option<Feature>, AddToPlan); 8] = [
    (None, adopt::add),
    (Some(Feature::CertManager), cert_manager::add),
    (Some(Feature::Certgen), certgen::add),
    (Some(Feature::Openshift), openshift::add),
    (None, configured::add_servers),
    (Some(Feature::Missing), missing::add),
    (Some(Feature::Bare), bare::add),
    (None, configured::add_trust),
];

pub fn add<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>) -> Result<()> {
    let enabled = SOURCES.iter().filter(|(feature, _)| feature.is_none_or(|feature| cx.config.is_on(feature)));
    enabled.into_iter().try_for_each(|(_, add)| add(cx, plan))
}

/// The Secret that certwire makes for a Service, or in place of a missing one.
pub fn own_secret(after: &Ref) -> Ref {
    const LONGEST_NAME: usize = 253;
    const SUFFIX: &str = "-certwire";
    let stem: String = after.name.trim_end_matches(SUFFIX).chars().take(LONGEST_NAME - SUFFIX.len()).collect();
    Ref::new(&after.namespace, &format!("{}{SUFFIX}", stem.trim_end_matches('.')))
}

/// For a Secret that the chart's pods already mount. Those that share one often call each other with it.
fn shared_profile(cx: &Context, secret: &Ref, common_name: &str) -> Profile {
    let mut profile = Profile::server(common_name);
    profile.usages.insert(Usage::ClientAuth);
    profile.names.extend(cx.survey.services_using(secret).flat_map(|service| cx.names_of(&service.0.reference())));
    profile
}
