//! What a cluster has said of single objects, so that one deploy does not ask twice.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

use crate::finding::ObjectName;

#[derive(Default)]
pub struct Memory(Mutex<Answers>);

#[derive(Default)]
struct Answers {
    /// Those of them that the dump lacks do not exist.
    asked: HashSet<ObjectName>,
    dump: String,
}

impl Memory {
    pub fn add<'n>(&self, asked: impl Iterator<Item = &'n ObjectName>, dump: &str) {
        let mut answers = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        answers.asked.extend(asked.cloned());
        answers.dump += dump;
    }

    /// All that was read, and the names of which it does not tell.
    pub fn recall(&self, names: &[ObjectName]) -> (String, Vec<ObjectName>) {
        let answers = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        (answers.dump.clone(), names.iter().filter(|name| !answers.asked.contains(name)).cloned().collect())
    }
}
