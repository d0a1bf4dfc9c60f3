//! Without a seed: keeps the certificates of an earlier pass, if content hashes show that they still fit the plan.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::{Issuances, Issued, Rendered, hashes};
use crate::context::Context;
use crate::finding::{Code, Finding};
use crate::kube::{Kind, Object};
use crate::pki::{Certificate, Identity, Profile, Role, Usage};
use crate::plan::{Content, Issuer, Plan};

const ADVICE: &str = "certwire derives every key from one random secret, the seed. For a new install, make one for \
                      each cluster:\n    \
                      certwire seed new staging.seed\n\
                      then pass `--seed-file staging.seed` or set CERTWIRE_SEED_FILE. To try things out, pass \
                      `--one-off`.\n\
                      A running install needs the seed that it was deployed with.\n\
                      If it was deployed without certwire, use `certwire helm upgrade` or `certwire apply`";

/// What can be kept, and the missing-seed error if that is not everything. A CA and its leaves are kept together.
pub fn reusable_certificates(
    cx: &Context,
    plan: &Plan,
    needed: &BTreeSet<Identity>,
    exports: &[&Content],
) -> (Issuances, Option<Finding>) {
    let mut found: HashMap<Identity, Vec<Certificate>> = HashMap::new();
    for certificate in cx.survey.inventory.values.iter().flat_map(|field| &field.certificates).filter(|c| cx.is_own(c))
    {
        let Some(versions) = certificate.mark().map(|mark| found.entry(mark.identity).or_default()) else { continue };
        if !versions.contains(certificate) {
            versions.push(certificate.clone());
        }
    }
    let exported: HashSet<_> = exports.iter().flat_map(|content| content.keys()).collect();
    let held: HashSet<_> = plan.contents().chain(exports.iter().copied()).flat_map(Content::identities).collect();
    let mut kept = Issuances::new();
    let mut faults = BTreeMap::new();
    for &identity in needed {
        let certificates = found.remove(&identity).unwrap_or_default();
        let key = certificates.first().and_then(|first| cx.survey.inventory.private_key(first.public_key())).cloned();
        let lacks_key = key.is_none() && (identity.role() == Role::Written || exported.contains(&identity));
        // A hidden CA that is written nowhere matters only through its leaves.
        if identity.role() != Role::Hidden || held.contains(&identity) {
            let fault = fault(cx, plan, identity, &certificates).or(lacks_key.then_some("has no key yet"));
            faults.extend(fault.map(|fault| (identity, fault)));
        }
        kept.insert(identity, Issued { certificates, key });
    }
    if faults.is_empty() || cx.config.one_off {
        let rendered = Rendered::new(plan, &kept);
        for (store, planned) in plan.stores.iter().filter(|(store, _)| store.is_secret()) {
            let stored_hash = cx
                .survey
                .objects
                .find(Kind::Secret, &store.name)
                .and_then(|secret| secret.annotation(Object::HASH).str());
            let hash_functions = [hashes::of_secret, hashes::of_whole_secret];
            if !hash_functions.iter().any(|hash| stored_hash == Some(&hash(cx, plan, &rendered, store))) {
                for identity in planned.identities() {
                    faults.entry(identity).or_insert("has changed since it was issued");
                }
            }
        }
    }

    let broken: HashSet<_> = faults.keys().map(|identity| plan.certificates.root(*identity)).collect();
    kept.retain(|identity, _| !broken.contains(&plan.certificates.root(*identity)));
    let first = faults.iter().filter_map(|(identity, fault)| Some((plan.certificates.get(*identity)?, fault)));
    let reason =
        first.min_by_key(|(issuance, _)| (issuance.profile.is_ca, issuance.place.line)).map(|(issuance, fault)| {
            Code::SeedMissing
                .says(format!("no seed was given, and a certificate {fault}"))
                .at(issuance.place.clone())
                .fix(ADVICE)
        });
    (kept, reason)
}

/// Why the versions in the stream are not what the plan asks for.
fn fault(cx: &Context, plan: &Plan, identity: Identity, versions: &[Certificate]) -> Option<&'static str> {
    let issuance = plan.certificates.get(identity)?;
    let Some((first, mark)) = versions.first().and_then(|first| Some((first, first.mark()?))) else {
        return Some("has to be issued");
    };
    let listed = cx.generations(plan, identity);
    let present: BTreeSet<_> = versions.iter().filter_map(|version| Some(version.mark()?.generation)).collect();
    let is_same_set =
        if issuance.profile.is_ca { present == listed.iter().copied().collect() } else { versions.len() == 1 };
    let has_same_issuer = match &issuance.issuer {
        Issuer::Itself => mark.issuer == Some(identity),
        Issuer::Ours(parent) => mark.issuer == Some(*parent),
        Issuer::Supplied(ca) => first.is_signed_by(&ca.certificate),
    };
    let ends_with_its_ca = plan.certificates.lineage(identity).any(|(_, above)| match &above.issuer {
        Issuer::Supplied(ca) => ca.chain().any(|ca| ca.validity().not_after == first.validity().not_after),
        _ => false,
    });
    let validity = first.validity();

    if !is_same_set || listed.first() != Some(&mark.generation) || !mark.is_for_cluster(&cx.install) {
        Some("is from another generation or cluster")
    } else if !issuance.profile.names.is_subset(&first.profile().names) {
        Some("lacks a name that is now needed")
    } else if !has_same_issuer
        || !satisfies_profile(&issuance.profile, first.profile())
        || first.public_key().algorithm() != Some(cx.algorithm(identity, issuance))
    {
        Some("no longer matches what the manifests or the configuration ask for")
    } else if !validity.contains(cx.now)
        || !validity.has_quarter_left(cx.now) && !ends_with_its_ca && !issuance.profile.is_ca
    {
        Some("is due for renewal")
    } else {
        None
    }
}

fn satisfies_profile(asked: &Profile, issued: &Profile) -> bool {
    // Only RSA keys are given key encipherment.
    let has_usages = asked.usages.iter().all(|usage| *usage == Usage::KeyEncipherment || issued.usages.contains(usage));
    asked.subject == issued.subject && asked.is_ca == issued.is_ca && has_usages
}
