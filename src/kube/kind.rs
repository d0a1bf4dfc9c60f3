//! The kinds that certwire tells apart, each matched with its API group.

use strum::{Display, EnumString};

/// A kind that certwire treats specially, or `Other`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Display, EnumString)]
pub enum Kind {
    Namespace,
    Secret,
    ConfigMap,
    Service,
    ServiceAccount,
    Pod,
    Job,
    CronJob,
    Ingress,
    Gateway,
    ListenerSet,
    NetworkPolicy,
    Role,
    RoleBinding,
    ClusterRole,
    ClusterRoleBinding,
    ValidatingWebhookConfiguration,
    MutatingWebhookConfiguration,
    #[strum(serialize = "APIService")]
    ApiService,
    CustomResourceDefinition,
    Certificate,
    Issuer,
    ClusterIssuer,
    SealedSecret,
    ExternalSecret,
    ClusterServiceVersion,
    OperatorGroup,
    #[strum(serialize = "Config")]
    Kubeconfig,
    AuthorizationConfiguration,
    #[strum(serialize = "")]
    Other,
}

impl Kind {
    pub fn of(group: &str, kind: &str) -> Self {
        kind.parse().ok().filter(|kind: &Self| kind.group() == group).unwrap_or(Self::Other)
    }

    pub fn group(self) -> &'static str {
        use Kind::*;
        match self {
            Namespace | Secret | ConfigMap | Service | ServiceAccount | Pod | Kubeconfig | Other => "",
            Job | CronJob => "batch",
            Ingress | NetworkPolicy => "networking.k8s.io",
            Gateway | ListenerSet => "gateway.networking.k8s.io",
            Role | RoleBinding | ClusterRole | ClusterRoleBinding => "rbac.authorization.k8s.io",
            ValidatingWebhookConfiguration | MutatingWebhookConfiguration => "admissionregistration.k8s.io",
            ApiService => "apiregistration.k8s.io",
            CustomResourceDefinition => "apiextensions.k8s.io",
            Certificate | Issuer | ClusterIssuer => "cert-manager.io",
            SealedSecret => "bitnami.com",
            ExternalSecret => "external-secrets.io",
            ClusterServiceVersion | OperatorGroup => "operators.coreos.com",
            AuthorizationConfiguration => "apiserver.config.k8s.io",
        }
    }

    /// The name of this kind in RBAC rules. Right for the kinds whose rules certwire reads.
    pub fn resource(self) -> String {
        format!("{self}s").to_lowercase()
    }

    pub fn is_cluster_wide(self) -> bool {
        use Kind::*;
        self.holds_endpoints()
            || matches!(
                self,
                Namespace | ClusterRole | ClusterRoleBinding | ClusterIssuer | Kubeconfig | AuthorizationConfiguration
            )
    }

    pub fn is_rbac(self) -> bool {
        matches!(self, Self::Role | Self::RoleBinding | Self::ClusterRole | Self::ClusterRoleBinding)
    }

    pub fn is_webhook_configuration(self) -> bool {
        matches!(self, Self::ValidatingWebhookConfiguration | Self::MutatingWebhookConfiguration)
    }

    pub fn holds_endpoints(self) -> bool {
        self.is_webhook_configuration() || matches!(self, Self::ApiService | Self::CustomResourceDefinition)
    }
}
