//! The configuration, as `--config`, a KRM `functionConfig` and Argo CD all give it.

mod pattern;
mod read;
mod requests;
mod values;

use std::collections::{BTreeMap, HashMap};

use schemars::JsonSchema;
use serde::Deserialize;
use strum::{Display, EnumString, VariantNames};

pub use read::schema;
pub(crate) use requests::*;
pub(crate) use values::*;
pub use values::{KindReference, Label, Reference};

use crate::finding::{Code, Finding, Place, Result};
use crate::pki::{Algorithm, Lifetime};

/// The `spec` of a `Certwire` object. Every field is optional.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Config {
    /// The install's namespace. When absent it is taken from the manifests.
    pub namespace: Option<Label>,
    /// Gives this install other keys and role names than a second one in its namespace.
    /// `clients` needs it; it may be empty.
    pub instance: Option<String>,
    /// A name for the cluster, so that one seed gives different keys on each cluster.
    pub cluster: Option<String>,
    /// Use a random seed if one is needed, and discard it.
    pub one_off: bool,
    /// Features to turn on.
    pub enable: Vec<Feature>,
    /// Features to turn off.
    pub disable: Vec<Feature>,
    /// Finding codes that do not fail the run.
    pub allow: Vec<Code>,
    /// Refuses any seed file without the seed that has this fingerprint.
    pub(crate) seed_fingerprint: Option<SeedFingerprint>,
    /// The cluster's DNS domain; `cluster.local` by default.
    pub(crate) cluster_domain: Option<Domain>,
    /// How long serving and client certificates last, such as `10y` (the default), `90d` or `2160h`.
    pub(crate) lifetime: Lifetime,
    /// Numbers that give new keys from the same seed, such as `[2, 1]`. The first signs, and all are trusted.
    pub(crate) generations: Generations,
    /// The algorithm of every key that is written out, whatever the manifests imply.
    pub(crate) key_algorithm: Option<Algorithm>,
    /// Objects to leave alone.
    pub(crate) skip: Vec<KindReference>,
    /// Objects to leave out if another install already has them. `*` stands for any text.
    pub omit: Vec<KindReference>,
    /// Secrets whose certificates certwire replaces although they were supplied, not generated.
    pub(crate) adopt: Vec<Reference>,
    /// Which authority signs in place of each cert-manager issuer.
    pub(crate) issuers: BTreeMap<String, String>,
    /// CAs. The one called `default` always exists.
    pub(crate) authorities: Vec<Authority>,
    /// Serving certificates.
    pub(crate) servers: Vec<Server>,
    /// Client certificates.
    pub(crate) clients: Vec<Client>,
    /// Copies of a CA in Secrets or ConfigMaps.
    pub(crate) bundles: Vec<Bundle>,
    /// Webhooks that the API server reads from files.
    pub(crate) api_server_webhooks: Vec<ApiServerWebhook>,
    /// Whether it was read from a file or a host. Flags alone are no configuration.
    #[serde(skip)]
    pub is_given: bool,
    /// Where each field was written, by its path.
    #[serde(skip)]
    pub(crate) places: HashMap<String, Place>,
}

/// Something that can be turned on or off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, Display, EnumString, VariantNames)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Feature {
    /// Replace the random certificates that Helm generated in this render.
    Helm,
    /// Issue the certificates that cert-manager Certificates ask for.
    CertManager,
    /// Replace kube-webhook-certgen Jobs.
    Certgen,
    /// Make a serving Secret that a pod requires and the manifests lack.
    Missing,
    /// Give a certificate to a webhook that has none.
    Bare,
    /// Make cluster-wide RBAC names unique to the install.
    Rbac,
    /// Read the cluster that Helm deploys to.
    Cluster,
    /// Replace the certificates that Helm generated, whatever their age. Off by default.
    OldHelm,
    /// Issue the certificates that OpenShift's service-ca annotations ask for. Off by default.
    Openshift,
    /// Rename roles that others may know by name, too. Off by default.
    AllRoles,
    /// Rename webhook configurations too. Off by default.
    WebhookNames,
}

impl Config {
    /// Lays command-line flags over the configuration.
    pub fn overlay(&mut self, flags: Config) -> Result<()> {
        for layer in [&*self, &flags] {
            if let Some(feature) = layer.enable.iter().find(|feature| layer.disable.contains(feature)) {
                let finding = Code::BadConfig.says(format!("`{feature}` is both enabled and disabled"));
                return finding.at(layer.place("disable")).fix("name it in only one of the two").fail();
            }
        }
        self.enable.retain(|feature| !flags.disable.contains(feature));
        self.disable.retain(|feature| !flags.enable.contains(feature));
        self.enable.extend(flags.enable);
        self.disable.extend(flags.disable);
        self.allow.extend(flags.allow);
        self.omit.extend(flags.omit);
        self.one_off |= flags.one_off;
        self.namespace = flags.namespace.or(self.namespace.take());
        // An unset shell variable must not give other keys than a flag that was left out.
        let given = |text: &String| !text.is_empty();
        self.instance = flags.instance.filter(given).or(self.instance.take());
        self.cluster = flags.cluster.filter(given).or(self.cluster.take()).filter(given);
        Ok(())
    }

    pub(crate) fn is_on(&self, feature: Feature) -> bool {
        use Feature::*;
        let by_default = !matches!(feature, OldHelm | Openshift | AllRoles | WebhookNames);
        self.enable.contains(&feature) || by_default && !self.disable.contains(&feature)
    }

    /// Whether the user chose, one way or the other.
    pub(crate) fn names(&self, feature: Feature) -> bool {
        self.enable.contains(&feature) || self.disable.contains(&feature)
    }

    pub(crate) fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    pub(crate) fn cluster_domain(&self) -> &str {
        self.cluster_domain.as_deref().unwrap_or("cluster.local")
    }

    /// The names of the authorities with `scope: seed`.
    pub(crate) fn seed_wide_authorities(&self) -> impl Iterator<Item = &str> {
        let shared = self.authorities.iter().filter(|authority| authority.scope == AuthorityScope::Seed);
        shared.map(|authority| authority.name.as_str())
    }

    /// Where a field such as `servers[0].service` was written, or the nearest field around it.
    pub(crate) fn place(&self, path: &str) -> Place {
        read::place(&self.places, &format!("spec.{path}"))
    }

    /// A fault in one field.
    pub(crate) fn fault(&self, path: &str, message: impl Into<String>) -> Finding {
        Code::BadConfig.says(message).at(self.place(path))
    }
}
