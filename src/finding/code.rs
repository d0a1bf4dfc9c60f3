//! Every finding code, with its usual severity.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

use super::{Finding, Place, Reason};

/// How bad a finding is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    /// The run fails.
    Error,
    /// Probably a fault, but the manifests cannot prove it.
    Warning,
    /// Something was left alone on purpose.
    Info,
}

/// The kind of a finding. `docs/findings.md` gives each one's cause and fix.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    Display,
    EnumString,
    VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[allow(missing_docs)]
pub enum Code {
    // The handshake.
    SanMissing,
    Untrusted,
    WrongUsage,
    KeyMismatch,
    Expired,
    NotYetValid,
    BundleMissing,
    EntryMissing,
    CertificateRefused,
    SelectorTooWide,
    SecretContested,
    // Running pods.
    BackendNotReady,
    PodStale,
    // Cluster-wide names.
    RoleCollision,
    NameCollision,
    BuiltinOverwrite,
    // The transform.
    BadInput,
    KeyOutsideSecret,
    Conflict,
    HooksHidden,
    SeedChanged,
    CertManagerPresent,
    KeysOnDisk,
    BindingOrphaned,
    NameTaken,
    SecretOwned,
    DumpIncomplete,
    KeyInUse,
    KeysInConfigmaps,
    RollbackUnsafe,
    // The call.
    BadCall,
    BadConfig,
    BadSeed,
    SeedMissing,
    NamespaceUnclear,
    ConfigMissing,
    ClusterUnreadable,
    // Warnings.
    Expiring,
    BundleStale,
    SkipVerify,
    SecretMissing,
    ServiceMissing,
    NoBackend,
    VolumeUnused,
    ClientKeyMissing,
    ClientUntrusted,
    BundleContested,
    Drift,
    SvcUrl,
    AuthorizerBypassed,
    IssuerRemoved,
    NameMentioned,
    WebhookDoubled,
    // Notes.
    LeftAlone,
    NameKept,
    Overridden,
    MoveUnfinished,
}

impl Code {
    /// The severity that a finding with this code has unless it says otherwise.
    pub fn severity(self) -> Severity {
        match self {
            Self::Expiring
            | Self::BundleStale
            | Self::SkipVerify
            | Self::SecretMissing
            | Self::ServiceMissing
            | Self::NoBackend
            | Self::PodStale
            | Self::VolumeUnused
            | Self::ClientKeyMissing
            | Self::ClientUntrusted
            | Self::BundleContested
            | Self::Drift
            | Self::SvcUrl
            | Self::AuthorizerBypassed
            | Self::IssuerRemoved
            | Self::NameMentioned
            | Self::WebhookDoubled => Severity::Warning,
            Self::LeftAlone | Self::NameKept | Self::Overridden | Self::MoveUnfinished => Severity::Info,
            _ => Severity::Error,
        }
    }

    /// Whether the call is at fault (exit status 2) rather than the manifests (1).
    pub fn blames_the_call(self) -> bool {
        use Code::*;
        matches!(
            self,
            BadCall | BadConfig | BadSeed | SeedMissing | NamespaceUnclear | ConfigMissing | ClusterUnreadable
        )
    }

    pub(crate) fn says(self, message: impl Into<String>) -> Finding {
        let (severity, message) = (self.severity(), message.into());
        let place = Place::default();
        Finding {
            code: self,
            reason: None,
            severity,
            message,
            place,
            related: None,
            fix: None,
            is_settled_by_allow: false,
        }
    }

    /// `outcome` says what certwire does or leaves undone for this reason.
    pub(crate) fn because(self, outcome: impl std::fmt::Display, reason: &Reason) -> Finding {
        Finding { reason: Some(reason.id()), ..self.says(format!("{outcome}: {reason}")).fix(reason.fix()) }
    }
}
