//! Entries that a pod reads and its Secret or ConfigMap lacks.

use memchr::memmem;

use super::audit::{Audit, ServingBackend};
use super::listed;
use crate::finding::{Code, Finding, Place};
use crate::kube::{Kind, Object, Store};
use crate::survey::{FileRole, Purpose, Survey};

/// How a value starts that SOPS has encrypted. It is decrypted on its way to the cluster.
const SOPS_VALUE: &[u8] = b"ENC[";

pub fn check(audit: &Audit) -> Vec<Finding> {
    let survey = audit.survey;
    let mut findings = Vec::new();
    for (object, store) in survey.objects.iter().filter_map(|object| Some((object, Store::of(&object)?))) {
        let is_tls = |entry: &str| {
            let has_material = || survey.inventory.pem_fields_in(&store).next().is_some();
            matches!(FileRole::of(entry), Some(FileRole::Certificate | FileRole::Authority)) || has_material()
        };
        let faults = awaited(survey, &store, is_tls);
        if !faults.is_empty() && !audit.will_be_filled(&object) {
            findings.extend(faults);
        }
    }
    findings.extend(audit.servers.iter().filter_map(|server| unloadable(audit, server)));
    findings
}

/// The entries without which the kubelet does not start a pod.
pub fn awaited(survey: &Survey, store: &Store, matters: impl Fn(&str) -> bool) -> Vec<Finding> {
    let Some(object) = survey.objects.find(store.kind.kind(), &store.name) else { return Vec::new() };
    let mut findings = Vec::new();
    for workload in survey.workloads.users(store) {
        for used in workload.uses(store).filter(|used| used.is_required) {
            // A `subPath` that names no entry gives an empty directory, and the pod starts.
            let is_listed = !used.is_mount() || used.node.parent().get("items").items().next().is_some();
            let absent =
                used.entries.iter().filter(|entry| is_listed && survey.inventory.entry(store, entry).is_none());
            for entry in absent.filter(|entry| matters(entry)) {
                let message = format!(
                    "the pods of {} cannot start without the entry `{entry}`, which {store} lacks",
                    workload.object
                );
                findings.push(lacking(survey, &object, store, message, workload.object.place_of(used.node)));
            }
        }
    }
    findings
}

/// The first of its certificate and key that a server cannot load.
fn unloadable<'a>(audit: &Audit<'_, 'a>, server: &ServingBackend<'_, 'a>) -> Option<Finding> {
    let (survey, store, workload) = (audit.survey, Store::secret(&server.secret), server.workload.object);
    let object = survey.objects.find(Kind::Secret, &server.secret)?;
    let mounted = server.mounted.as_ref().filter(|mounted| mounted.purpose == Purpose::Serving)?;
    // Given only a directory, a program may have file names of its own.
    if mounted.guesses_file_names && survey.inventory.pem_fields_in(&store).nth(1).is_some() {
        return None;
    }
    let fault = mounted.opens.iter().find_map(|(role, entry)| {
        let place = workload.place_of(mounted.reads.get(entry).map_or(mounted.node, |read| read.node));
        let Some(found) = survey.inventory.entry(&store, entry) else {
            let is_awaited = mounted.is_required && mounted.node.parent().get("items").items().next().is_some();
            let message = format!("{workload} reads the entry `{entry}`, which {store} lacks");
            return (!is_awaited).then(|| lacking(survey, &object, &store, message, place));
        };
        let (what, is_there) = match role {
            // A key of a kind that certwire cannot read may still be good.
            FileRole::Key => ("key", memmem::find(&found.bytes, b"PRIVATE KEY-----").is_some()),
            _ => ("certificate", survey.inventory.at(found.node).is_some_and(|field| !field.loadable.is_empty())),
        };
        (!is_there && !found.bytes.starts_with(SOPS_VALUE)).then(|| {
            let finding = Code::EntryMissing
                .says(format!("{workload} reads `{entry}` of {store}, which holds no readable {what}"));
            let finding = finding.at(place).related("the entry is here", object.place_of(found.node));
            finding.fix(format!(
                "put a PEM {what} into that entry; certwire fills a Secret only if it holds nothing but placeholders"
            ))
        })
    });
    fault.filter(|_| !audit.will_be_filled(&object))
}

fn lacking(survey: &Survey, object: &Object, store: &Store, message: String, place: Place) -> Finding {
    let present = listed(survey.inventory.entries(store).map(|(name, _)| name));
    let finding =
        Code::EntryMissing.says(message).at(place).related(format!("its entries are: {present}"), object.place());
    finding.fix("add the entry, or have the pod read one that is there")
}
