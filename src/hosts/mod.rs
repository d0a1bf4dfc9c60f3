//! The programs that run certwire, and what each needs of it.

pub mod helm;
pub mod krm;
