//! The programs that run certwire, and what each needs of it.

pub mod argocd;
pub mod helm;
pub mod input;
pub mod krm;
