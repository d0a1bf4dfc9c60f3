//! Reads a running cluster with kubectl.

mod interest;
mod kubectl;

pub use interest::{Interest, Maker, Release};
pub use kubectl::Cluster;
