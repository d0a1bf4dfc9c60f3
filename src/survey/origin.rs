//! Who made a certificate that lies in a Secret.

use std::fmt;

use super::has_helm_shape;
use crate::kube::Object;
use crate::pki::Certificate;

const CERT_MANAGER: &str = "cert-manager.io/certificate-name";
const OPENSHIFT: [&str; 2] =
    ["service.beta.openshift.io/originating-service-name", "service.alpha.openshift.io/originating-service-name"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin<'a> {
    Certwire,
    CertManager,
    Openshift,
    /// The controller of this kind, which owns the Secret.
    Owner(&'a str),
    Helm,
}

impl<'a> Origin<'a> {
    /// The mark comes first, since a Secret keeps the annotations of an earlier maker.
    pub fn of(certificate: &Certificate, secret: &Object<'a>) -> Option<Self> {
        let owner = || secret.node.at(&["metadata", "ownerReferences"]).items().find_map(|it| it.get("kind").str());
        if certificate.mark().is_some() {
            Some(Self::Certwire)
        } else if secret.annotation(CERT_MANAGER).exists() {
            Some(Self::CertManager)
        } else if OPENSHIFT.iter().any(|key| secret.annotation(key).exists()) {
            Some(Self::Openshift)
        } else {
            owner().map(Self::Owner).or_else(|| has_helm_shape(certificate).then_some(Self::Helm))
        }
    }

    pub fn renews_unattended(self) -> bool {
        matches!(self, Self::CertManager | Self::Openshift | Self::Owner(_))
    }
}

impl fmt::Display for Origin<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Certwire => "certwire",
            Self::CertManager => "cert-manager",
            Self::Openshift => "openshift",
            Self::Owner(kind) => kind,
            Self::Helm => "helm",
        })
    }
}
