//! What the configuration can ask for.

use schemars::JsonSchema;
use serde::Deserialize;
use strum::Display;

use super::values::*;
use crate::pki::{Lifetime, Password};

/// A CA.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Authority {
    /// What servers, clients, bundles and `issuers` call it.
    pub name: String,
    /// Which installs have this CA.
    #[serde(default)]
    pub scope: AuthorityScope,
    /// Publishes its certificate in this Secret, as `ca.crt`.
    pub secret: Option<Reference>,
    /// Adds its certificate and key to that Secret, as `tls.crt` and `tls.key`.
    #[serde(default)]
    pub store_key: bool,
    /// Signs with a CA that you supply.
    pub from: Option<AuthoritySource>,
    /// Overrides the install's `generations` for this CA and the certificates that it signs.
    pub generations: Option<Generations>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum AuthorityScope {
    /// This install alone.
    #[default]
    Install,
    /// Every install with the same seed and `cluster` that lists it, and under Argo CD the same project.
    Seed,
}

/// A supplied CA: `secret`, or `certFile` and `keyFile`.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct AuthoritySource {
    /// A Secret in the manifests that holds the CA's certificate and key.
    pub secret: Option<Reference>,
    /// The CA's certificate, followed by any above it.
    pub cert_file: Option<PemFile>,
    /// The CA's key.
    pub key_file: Option<PemFile>,
}

/// A serving certificate for a Service or an Ingress.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Server {
    /// The Service whose names and addresses the certificate gets.
    pub service: Option<Reference>,
    /// An Ingress whose `spec.tls` gives hosts and Secrets. Nothing is mounted.
    pub ingress: Option<Reference>,
    /// By default the Secret that the Service's pods mount, else `<service>-certwire`.
    pub secret: Option<Reference>,
    /// By default the CA that the certificate already has, else `default`.
    pub authority: Option<String>,
    /// More DNS names and IP addresses.
    pub names: Vec<HostName>,
    /// URI names, such as a SPIFFE ID.
    pub uris: Vec<Uri>,
    /// Adds the certificate and its key to the Secret as a PKCS#12 key store.
    pub keystore: Option<Keystore>,
    /// The names of the Secret's entries.
    pub keys: EntryNames,
    /// Where to mount the Secret.
    pub mount: Option<ServerMount>,
    /// Overrides the install's `lifetime`.
    pub lifetime: Option<Lifetime>,
}

/// A PKCS#12 key store.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Keystore {
    /// The entry to write; `keystore.p12` by default.
    pub key: Option<EntryName>,
    /// Of the store and of the key in it; `changeit` by default.
    pub password: Password,
}

/// Entry names. By default those that the pod reads, else `tls.crt`, `tls.key` and `ca.crt`.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EntryNames {
    /// The certificate.
    pub cert: Option<EntryName>,
    /// The key.
    pub key: Option<EntryName>,
    /// The CA.
    pub ca: Option<EntryName>,
}

/// Where a server's Secret goes in the Service's pods.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ServerMount {
    /// By default the container that owns the Service's target port.
    pub container: Option<String>,
    /// By default where the container's flags point.
    pub path: Option<AbsolutePath>,
    /// Arguments for the container. One of the form `--flag=value` replaces that flag.
    pub args: Vec<String>,
}

/// A client certificate.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Client {
    /// The common name.
    pub name: String,
    /// The subject's organisations, which Kubernetes reads as groups.
    #[serde(default)]
    pub groups: Vec<String>,
    /// URI names, such as a SPIFFE ID.
    #[serde(default)]
    pub uris: Vec<Uri>,
    /// Adds the certificate and its key to the Secret, or to the export, as a PKCS#12 key store.
    pub keystore: Option<Keystore>,
    /// Gets `tls.crt`, `tls.key` and `ca.crt`. Leave it out for a client that is only exported.
    pub secret: Option<Reference>,
    /// The Service that `ca.crt` verifies.
    pub server: Option<Reference>,
    /// Gives the client a CA of its own, as `<name>.crt` in this Secret or ConfigMap.
    pub trusted_by: Option<StoreReference>,
    /// Without `trustedBy`, the CA that signs; `default` by default.
    pub authority: Option<String>,
    /// Where to mount the Secret.
    pub mount: Option<ClientMount>,
    /// Overrides the install's `lifetime`.
    pub lifetime: Option<Lifetime>,
    /// Overrides `generations` for this client and its own CA.
    pub generations: Option<Generations>,
}

/// Where a client's Secret goes.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ClientMount {
    /// `KIND/[NAMESPACE/]NAME`.
    pub workload: KindReference,
    /// Needed if the pod has several.
    pub container: Option<String>,
    /// The directory.
    pub path: AbsolutePath,
}

/// A copy of a CA. Takes one of `authority`, `server` and `from`.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Bundle {
    /// Copies this authority.
    pub authority: Option<String>,
    /// Copies the CA that verifies this Service.
    pub server: Option<Reference>,
    /// Copies the certificates in a Secret's entry or in a file.
    pub from: Option<BundleSource>,
    /// `Secret/[NAMESPACE/]NAME` or `ConfigMap/[NAMESPACE/]NAME`.
    pub to: StoreReference,
    /// The entry to write; `ca.crt` by default, or `truststore.p12` for `pkcs12`.
    pub key: Option<EntryName>,
    /// By default `pkcs12` if `key` ends in `.p12`, `.pfx` or `.pkcs12`, else `pem`.
    pub format: Option<Format>,
    /// `false` skips a target that is not in the manifests.
    pub create: Option<bool>,
    /// Drops the target's entries that no bundle or client asked for.
    #[serde(default)]
    pub only: bool,
}

/// How a bundle is written.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Pem,
    /// A trust store that Java reads, with the password `changeit`.
    Pkcs12,
}

/// `secret` with an optional `key`, or `file`.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BundleSource {
    /// A Secret in the manifests.
    pub secret: Option<Reference>,
    /// Its entry; `ca.crt` by default.
    pub key: Option<EntryName>,
    /// A PEM file.
    pub file: Option<PemFile>,
}

/// A webhook that the API server reads from files on the control plane.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ApiServerWebhook {
    /// What the API server asks it.
    #[serde(rename = "type")]
    pub kind: WebhookKind,
    /// The Service that serves it.
    pub service: Reference,
    /// Where the API server reaches that Service. It cannot resolve `.svc` names.
    pub url: HttpsUrl,
    /// Where the files will lie on the control plane; `/etc/kubernetes/certwire` by default.
    pub host_path: Option<AbsolutePath>,
    /// For authorization: what happens when the webhook fails; `NoOpinion` by default.
    pub failure_policy: Option<FailurePolicy>,
    /// The version of the reviews that it is sent; `v1` by default.
    pub review_version: Option<ReviewVersion>,
    /// For authorization: only requests that meet all of these are sent.
    #[serde(default)]
    pub match_conditions: Vec<MatchCondition>,
    /// Also writes `kubeconfig` and `authorization-config.yaml` into this Secret.
    pub secret: Option<Reference>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum WebhookKind {
    Authorization,
    Authentication,
    Audit,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema, Display)]
pub enum FailurePolicy {
    #[default]
    NoOpinion,
    Deny,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ReviewVersion {
    #[default]
    V1,
    V1beta1,
}

/// A CEL expression, alone or as Kubernetes writes it.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields, expecting = "expected a CEL expression, or {expression: …}")]
pub enum MatchCondition {
    Short(String),
    Full { expression: String },
}

impl MatchCondition {
    pub fn expression(&self) -> &str {
        let (Self::Short(expression) | Self::Full { expression }) = self;
        expression
    }
}
