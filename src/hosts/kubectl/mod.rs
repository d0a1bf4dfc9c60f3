//! Applies manifests with kubectl, and does what Helm would do for its users: order, hooks and deletions.

mod change;
mod checked;
mod fields;
mod hooks;
mod intent;
mod leftovers;
mod manifest;
mod namespace;
mod stages;
mod step;
mod writes;

pub use change::Change;
pub use namespace::refuse_unclear_namespace;
pub use step::{Apply, without_cluster};
