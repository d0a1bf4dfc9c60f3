//! The transform, through the library and through the binary.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod certgen;
mod command_line;
mod configuration;
mod fixtures;
mod names;
mod properties;
mod support;
