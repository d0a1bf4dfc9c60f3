//! Finishes the TLS of rendered Kubernetes manifests.

pub mod pki;
