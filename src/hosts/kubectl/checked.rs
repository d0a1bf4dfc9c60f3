//! The dry run of a step, which also shows the objects that a real apply would leave as they are.

use std::collections::HashMap;

use serde_json::Value;

use super::manifest::Manifest;
use crate::kube::Object;

/// What the API server would store, by UID.
#[derive(Default)]
pub struct Checked(HashMap<String, Value>);

impl Checked {
    pub fn add(&mut self, answers: Vec<Value>) {
        self.0.extend(answers.into_iter().filter_map(|it| Some((it["metadata"]["uid"].as_str()?.into(), it))));
    }

    /// Field managers count too. A dry run leaves out how kubectl takes over from a client-side apply.
    pub fn changes_nothing(&self, manifest: &Manifest) -> bool {
        manifest.running.filter(|running| !running.annotation(Object::LAST_APPLIED).exists()).is_some_and(|running| {
            let answer = running.node.at(&["metadata", "uid"]).str().and_then(|uid| self.0.get(uid));
            answer.is_some_and(|answer| *answer == running.node.to_json())
        })
    }
}
