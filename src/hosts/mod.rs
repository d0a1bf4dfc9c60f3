//! The programs that run certwire, and what each needs of it.

pub mod cache;
pub mod input;
pub mod program;

pub mod cluster;

pub mod argocd;
pub mod flux;
#[cfg(unix)]
pub mod helm;
pub mod helm_plugin;
pub mod krm;
#[cfg(unix)]
pub mod kubectl;
