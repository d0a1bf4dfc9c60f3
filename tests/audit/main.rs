//! What `check` and `explain` tell their users.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod clients;
#[path = "../common/mod.rs"]
mod common;
mod contests;
mod docs;
mod drift;
mod explain;
mod handshakes;
mod inputs;
mod links;
mod refusals;
mod running;
mod support;
