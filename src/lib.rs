//! Finishes the TLS of rendered Kubernetes manifests.
