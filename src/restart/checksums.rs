//! The chart's own pod annotations that restart pods. certwire must neither lose a restart nor add one.

use std::collections::HashSet;

use crate::context::Context;
use crate::kube::{Object, Store, Workload};
use crate::plan::{Checksum, Plan, Restart, Source};
use crate::survey::{FileRole, is_named_for_tls};
use crate::vocabulary::{Topic, words};
use crate::yaml::Node;

/// The entries that will still differ from render to render. None are known without a second render.
pub fn random_entries(cx: &Context, plan: &Plan) -> HashSet<(Store, String)> {
    let (inventory, mut random) = (&cx.survey.inventory, HashSet::new());
    let Some(again) = cx.again else { return random };
    for store in cx.survey.objects.iter().filter_map(|object| Store::of(&object)) {
        // There is only one render of a hidden hook, so it may differ in any entry.
        let is_hidden = cx.survey.objects.find(store.kind.kind(), &store.name).is_some_and(|it| cx.is_hidden(&it));
        for (name, entry) in inventory.entries(&store) {
            let is_random = match plan.stores.entry(&store, name) {
                Some(_) => inventory.at(entry.node).is_some_and(|value| again.text_differs(&store, name, value)),
                None => is_hidden || again.entry_differs(&store, name, &entry.bytes),
            };
            random.extend(is_random.then(|| (store.clone(), name.to_owned())));
        }
    }
    random
}

/// The annotations to replace, each with what its new value is to cover.
pub fn to_replace<'a>(
    cx: &Context<'_, 'a>,
    plan: &Plan<'a>,
    restart: &Restart<'a>,
    random_entries: &HashSet<(Store, String)>,
) -> Vec<(Node<'a>, Checksum)> {
    let workload = &cx.survey.workloads[restart.workload];
    let annotations = workload.template.at(&["metadata", "annotations"]);
    let own_hash = annotations.get(Object::HASH).str();
    let uses_source = |source| {
        let mut used =
            restart.uses.keys().filter_map(|store| Some((store, plan.stores.get(store)?))).flat_map(
                |(store, planned)| planned.entries().filter(move |(name, _)| restart.uses_entry(store, name)),
            );
        used.any(|(_, entry)| entry.source == source)
    };
    let uses_random_entry = random_entries.iter().any(|(store, name)| restart.uses_entry(store, name));

    let checksum = |key: &str, node: Node<'a>| {
        let (value, differs) = (node.str()?, cx.again.and_then(|again| again.differs(&workload.object, node)));
        if key == Object::HASH || reads_as_a_time(value) || cx.survey.inventory.at(node).is_some() {
            return None;
        }
        // `lookup` brings certwire's certificates into a fresh render, and a second pass brings its value back.
        let is_ours_again = uses_source(Source::Certwire) && own_hash.is_none_or(|hash| hash == value);
        let follows_the_certificate = is_ours_again || uses_source(Source::Helm) && differs != Some(false);
        if follows_the_certificate && is_tls_checksum(key, value) {
            return Some(Checksum::OwnEntries);
        }
        let is_random = differs.unwrap_or(key.starts_with("rollme"));
        // Such a pod does need a restart at every deploy, or needs the value itself.
        let has_to_stay = uses_random_entry || restart.depends_on_the_outside;
        (is_random && !has_to_stay && !is_read_by_the_pod(workload, key)).then_some(Checksum::AllStores)
    };
    annotations.entries().filter_map(|(key, node)| Some((node, checksum(key, node)?))).collect()
}

fn is_tls_checksum(key: &str, value: &str) -> bool {
    let words = words(key);
    let is_digest = value.len() >= 32 && value.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_checksum = key.starts_with("checksum/") || Topic::Checksum.is_among(&words) && is_digest;
    let is_about_tls =
        is_named_for_tls(key) || FileRole::of(key) == Some(FileRole::Authority) || Topic::BundleHolder.occurs_in(key);
    is_checksum && is_about_tls && !Topic::Settings.is_among(&words)
}

/// Through the downward API.
fn is_read_by_the_pod(workload: &Workload, key: &str) -> bool {
    let paths = workload.template.get("spec").scalars().filter(|node| node.key() == Some("fieldPath"));
    paths.filter_map(Node::str).any(|path| path == format!("metadata.annotations['{key}']"))
}

/// The forms in which templates print `now`: with a date or a time of day, or as digits alone.
fn reads_as_a_time(value: &str) -> bool {
    let shape: String = value.chars().map(|c| if c.is_ascii_digit() { '0' } else { c }).collect();
    let digits = value.replace(['T', 'Z', '-', '_', '.'], "");
    let is_number = digits.bytes().all(|byte| byte.is_ascii_digit());
    let is_compact_date = digits.starts_with("20") && digits.len() >= "YYYYMMDD".len();
    let is_unix_time = digits.starts_with(['1', '2']) && matches!(digits.len(), 10 | 13 | 16 | 19);
    ["0000-00-00", "0000/00/00", "00:00:00"].iter().any(|form| shape.contains(form))
        || is_number && (is_compact_date || is_unix_time)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_told_from_random_text() {
        let times = [
            "2027-01-02T11:30:00Z",
            "2027-01-02 11:30:00.123456 +0000 UTC m=+0.05",
            "Sat, 02 Jan 2027 11:30:00 UTC",
            "20270102113000",
            "20270102-1130",
            "1798889400",
        ];
        times.into_iter().for_each(|time| assert!(reads_as_a_time(time), "{time}"));
        let random = ["x7Kq2", "20413", "3f2b8c1e-2027-4d5e-9a10-0b1c2d3e4f50", ""];
        random.into_iter().for_each(|text| assert!(!reads_as_a_time(text), "{text}"));
    }

    #[test]
    fn only_checksums_that_are_named_for_tls_count() {
        let digest = "0123456789abcdef0123456789abcdef";
        for key in ["checksum/tls", "checksum/serving-ca", "checksum/mutatingwebhook", "hub-cert-hash"] {
            assert!(is_tls_checksum(key, digest), "{key}");
        }
        for key in ["checksum/config", "checksum/secret", "checksum/webhook-config", "example.com/tls-secret"] {
            assert!(!is_tls_checksum(key, digest), "{key}");
        }
    }
}
