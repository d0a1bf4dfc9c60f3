//! Finishes the TLS of rendered Kubernetes manifests.

pub mod pki;

pub mod yaml;
