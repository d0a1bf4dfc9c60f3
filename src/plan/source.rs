//! The ways in which manifests ask for a certificate.

use serde::Serialize;
use strum::Display;

/// Who asked for something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Source {
    /// certwire's own certificates, which return in a second pass or through Helm's `lookup`.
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
    /// Whether the source only reissues existing certificates, and so yields to an explicit request for the same key.
    pub fn adopts(self) -> bool {
        matches!(self, Self::Certwire | Self::Helm)
    }
}
