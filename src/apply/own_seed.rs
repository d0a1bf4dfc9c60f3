//! The Secret in which a Helm release keeps its own seed.

use crate::pki::Seeds;

/// A seed that one install has to itself.
#[derive(Clone)]
pub struct OwnSeed {
    /// The seeds in force.
    pub seeds: Seeds,
}
