//! Reads a running cluster with kubectl.

mod answer;
mod failure;
mod interest;
mod kubectl;
mod look;
mod memory;
mod namesakes;
mod overview;
mod pods;
mod precautions;
mod reads;

pub use failure::is_forbidden;
pub use interest::{Interest, Maker, Release};
pub use kubectl::{Cluster, Connection};
pub use look::{DUMP, ENDPOINTS, Look, look, look_at_all};
pub use overview::Scope;
