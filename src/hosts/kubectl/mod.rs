//! Applies manifests with kubectl, and does what Helm would do for its users: order, hooks and deletions.

mod fields;
mod hooks;
mod intent;
mod leftovers;
mod manifest;
mod stages;
mod step;
mod writes;

pub use step::{Apply, Change};
