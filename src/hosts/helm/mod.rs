//! Helm's post-renderer interface, and what `certwire helm` must know of Helm.

mod call;
pub mod deploy;
mod flags;
#[cfg(unix)]
mod parent;
#[cfg(unix)]
mod program;
#[cfg(unix)]
pub mod relay;
#[cfg(unix)]
mod second_render;
mod takeover;

pub use call::{Call, DryRun, OwnOption, Verb};
#[cfg(unix)]
pub use program::{Helm, Revision, STAND_IN, Settings};

/// The first argument under the Helm 4 plugin.
pub const PLUGIN_FLAG: &str = "--helm-4";

/// Helm 4 discards a post-renderer's stderr, even when it fails. It does quote a value that it cannot parse, and
/// then fails itself, so a message goes to stdout in this form with a status of 0.
pub fn error_document(message: &str) -> String {
    format!("error: !!int {}\n", serde_json::Value::from(format!("certwire failed:\n{message}\n")))
}
