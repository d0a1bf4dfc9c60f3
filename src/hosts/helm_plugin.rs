//! The Helm 4 plugin's way to report a failure.

/// The first argument under the Helm 4 plugin.
pub const PLUGIN_FLAG: &str = "--helm-4";

/// Helm 4 discards a post-renderer's stderr, even when it fails. It does quote a value that it cannot parse, and
/// then fails itself, so a message goes to stdout in this form with a status of 0.
pub fn error_document(message: &str) -> String {
    format!("error: !!int {}\n", serde_json::Value::from(format!("certwire failed:\n{message}\n")))
}
