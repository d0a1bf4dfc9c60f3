//! Renewal, rotation and moves: whichever two neighbouring states meet, they verify each other.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod cert_manager;
#[path = "../common/mod.rs"]
mod common;
mod due;
mod foreign;
mod fresh_clone;
mod lives;
mod moves;
mod refusals;
mod seed_file;
mod seed_wide;
mod state;
mod steps;
mod stores;
