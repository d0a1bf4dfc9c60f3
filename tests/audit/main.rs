//! What `check` and `explain` tell their users.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../common/mod.rs"]
mod common;
mod docs;
mod explain;
mod handshakes;
mod inputs;
mod links;
mod running;
mod support;
