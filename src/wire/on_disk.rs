//! kpt writes what a function answers into the package's files, private keys included.

use std::collections::BTreeMap;

use crate::finding::Code;
use crate::kube::{Kind, Object};
use crate::plan::{Context, Envelope, Plan};

/// One finding for each file that would hold a key. Once that is allowed, the file that is meant for keys needs none.
pub fn refuse_keys(cx: &Context, plan: &mut Plan) {
    let mut files = BTreeMap::new();
    for (store, planned) in plan.stores.iter().filter(|_| cx.envelope == Envelope::Package) {
        if let Some(entry) = planned.entries.values().find(|entry| entry.content.keys().next().is_some()) {
            let secret = cx.survey.objects.find(Kind::Secret, &store.name);
            let file = secret.and_then(|secret| secret.annotation(Object::KRM_PATH).str());
            files.entry(file.unwrap_or(Envelope::SECRETS_FILE)).or_insert_with(|| entry.place.clone());
        }
    }
    let is_allowed = cx.config.allow.contains(&Code::KeysOnDisk);
    for (file, place) in files.into_iter().filter(|(file, _)| !(is_allowed && file.ends_with(Envelope::SECRETS_FILE))) {
        let finding = Code::KeysOnDisk.says(format!("kpt would write private keys into {file}")).at(place);
        let then = if is_allowed { "" } else { ", and then set `allow: keys-on-disk`" };
        plan.findings.push(finding.fix(format!("name that file in .gitignore{then}")));
    }
}
