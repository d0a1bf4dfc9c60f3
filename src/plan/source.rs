//! The ways in which manifests ask for a certificate.

use serde::Serialize;
use strum::Display;

/// Who asked for something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Source {
    /// certwire's own certificates, come back in a second pass or through `lookup`.
    Certwire,
    Helm,
    CertManager,
    Certgen,
    Openshift,
    Config,
    Missing,
    Bare,
}

impl Source {
    /// Whether it only takes over what was there, so that a source that asks for the same thing has the last word.
    pub fn adopts(self) -> bool {
        matches!(self, Self::Certwire | Self::Helm)
    }
}
