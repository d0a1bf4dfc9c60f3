//! The transform, through the library and through the binary.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod certgen;
mod command_line;
#[path = "../common/mod.rs"]
#[allow(dead_code)]
mod common;
mod configuration;
mod fixtures;
mod generated;
mod names;
mod properties;
mod sight;
mod support;
mod twice;
