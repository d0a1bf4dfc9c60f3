//! kpt writes what a function answers into the package's files, private keys included.

use std::collections::BTreeMap;

use crate::context::{Context, Envelope};
use crate::finding::{Code, Finding};
use crate::kube::{Kind, Object};
use crate::plan::Plan;

/// One finding for each file that would hold a key. Once that is allowed, the file that is meant for keys needs none.
pub fn refuse_keys_on_disk(cx: &Context, plan: &Plan) -> Vec<Finding> {
    let mut files = BTreeMap::new();
    for (store, planned) in plan.stores.iter().filter(|_| cx.envelope == Envelope::Package) {
        if let Some((_, entry)) = planned.entries().find(|(_, entry)| entry.content.keys().next().is_some()) {
            let secret = cx.survey.objects.find(Kind::Secret, &store.name);
            let file = secret.and_then(|secret| secret.annotation(Object::KRM_PATH).str());
            files.entry(file.unwrap_or(Envelope::SECRETS_FILE)).or_insert_with(|| entry.place.clone());
        }
    }
    let refusal = |(file, place): (&str, _)| {
        let finding = Code::KeysOnDisk.says(format!("kpt would write private keys into {file}")).at(place);
        let finding =
            finding.fix("add that file to .gitignore, and set `allow: keys-on-disk` in the function's configuration");
        Finding { is_settled_by_allow: file.ends_with(Envelope::SECRETS_FILE), ..finding }
    };
    files.into_iter().map(refusal).collect()
}
