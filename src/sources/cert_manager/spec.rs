//! `Certificate.spec`. A field that is not listed here leaves its Certificate to cert-manager.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::keystores::Keystores;
use crate::context::Context;
use crate::kube::Object;
use crate::pki::{
    self, Algorithm, AltName, Attribute, Digest, KeyEncoding, Name, NameConstraints, Password, Profile, Subtree, Usage,
};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Spec {
    secret_name: String,
    pub secret_template: SecretTemplate,
    pub additional_output_formats: Vec<OutputFormat>,
    subject: Subject,
    literal_subject: String,
    common_name: String,
    dns_names: Vec<String>,
    ip_addresses: Vec<std::net::IpAddr>,
    uris: Vec<String>,
    email_addresses: Vec<String>,
    other_names: Vec<OtherName>,
    #[serde(rename = "isCA")]
    is_ca: bool,
    usages: Vec<String>,
    private_key: PrivateKey,
    signature_algorithm: Option<SignatureAlgorithm>,
    name_constraints: Option<Constraints>,
    pub keystores: Keystores,
    // Read apart, since it matters even where the rest cannot be honoured.
    issuer_ref: Option<IgnoredAny>,
    // certwire's own lifetime and rotation take the place of these.
    duration: Option<IgnoredAny>,
    renew_before: Option<IgnoredAny>,
    renew_before_percentage: Option<IgnoredAny>,
    renewal: Option<IgnoredAny>,
    // These concern only the requests that cert-manager makes on the way.
    encode_usages_in_request: Option<IgnoredAny>,
    revision_history_limit: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SecretTemplate {
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(tag = "type", deny_unknown_fields)]
pub enum OutputFormat {
    #[serde(rename = "DER")]
    Der,
    #[serde(rename = "CombinedPEM")]
    CombinedPem,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Subject {
    countries: Vec<String>,
    provinces: Vec<String>,
    localities: Vec<String>,
    street_addresses: Vec<String>,
    postal_codes: Vec<String>,
    organizations: Vec<String>,
    organizational_units: Vec<String>,
    serial_number: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct OtherName {
    oid: String,
    utf8_value: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct PrivateKey {
    algorithm: String,
    size: u32,
    encoding: String,
    rotation_policy: String,
}

#[derive(Clone, Copy, Deserialize)]
enum SignatureAlgorithm {
    #[serde(rename = "SHA256WithRSA", alias = "ECDSAWithSHA256")]
    Sha256,
    #[serde(rename = "SHA384WithRSA", alias = "ECDSAWithSHA384")]
    Sha384,
    #[serde(rename = "SHA512WithRSA", alias = "ECDSAWithSHA512")]
    Sha512,
    PureEd25519,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Constraints {
    critical: bool,
    permitted: Subtrees,
    excluded: Subtrees,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Subtrees {
    dns_domains: Vec<String>,
    ip_ranges: Vec<String>,
    email_addresses: Vec<String>,
    uri_domains: Vec<String>,
}

/// What a spec asks for, in certwire's terms.
pub struct Order {
    pub spec: Spec,
    pub profile: Profile,
    pub algorithm: Algorithm,
    pub encoding: KeyEncoding,
    /// Present if PKCS#12 stores are asked for.
    pub store_password: Option<Password>,
}

impl Order {
    /// The error says what cannot be honoured.
    pub fn read<'a>(cx: &Context<'_, 'a>, certificate: Object<'a>) -> Result<Self, String> {
        let spec: Spec = serde_path_to_error::deserialize(without_nulls(certificate.spec().to_json()))
            .map_err(|error| format!("certwire does not support `{}`", error.path()))?;
        let store_password = spec.keystores.password(cx, certificate)?;
        if spec.secret_name.is_empty() {
            return Err("the Certificate has no `secretName`".into());
        }
        let encoding = match spec.private_key.encoding.to_uppercase().as_str() {
            "" | "PKCS1" => KeyEncoding::Pkcs1,
            "PKCS8" => KeyEncoding::Pkcs8,
            _ => return Err("certwire does not support this `privateKey.encoding`".into()),
        };
        let algorithm = spec
            .private_key
            .algorithm()
            .ok_or("certwire does not support this `privateKey.algorithm` with this size")?;
        let profile = spec.profile().map_err(|error| error.to_string())?;
        Ok(Self { spec, profile, algorithm, encoding, store_password })
    }
}

impl Spec {
    /// The fields that certwire's own rules take the place of.
    pub fn overridden(&self) -> Vec<&'static str> {
        let fields = [
            ("duration", self.duration.is_some()),
            ("renewBefore", self.renew_before.is_some()),
            ("renewBeforePercentage", self.renew_before_percentage.is_some()),
            ("renewal", self.renewal.is_some()),
            ("privateKey.rotationPolicy", self.private_key.rotation_policy == "Always"),
        ];
        fields.into_iter().filter_map(|(field, is_set)| is_set.then_some(field)).collect()
    }

    pub fn never_rotates(&self) -> bool {
        self.private_key.rotation_policy == "Never"
    }

    pub fn names_a_signature(&self) -> bool {
        self.signature_algorithm.is_some()
    }

    fn profile(&self) -> Result<Profile, pki::Error> {
        let mut usages = self.usages.iter().map(|usage| usage.parse()).collect::<Result<Vec<Usage>, _>>()?;
        if usages.is_empty() {
            usages = vec![Usage::DigitalSignature, Usage::KeyEncipherment];
        }
        usages.extend(self.is_ca.then_some(Usage::CertSign));
        let others = self
            .other_names
            .iter()
            .map(|name| Ok(AltName::Other { oid: name.oid.parse()?, utf8: name.utf8_value.clone() }));
        let texts = |list: &[String], make: fn(String) -> AltName| {
            list.iter().filter(|text| !text.is_empty()).cloned().map(make).collect::<Vec<_>>()
        };
        let names = [
            texts(&self.dns_names, AltName::Dns),
            texts(&self.uris, AltName::Uri),
            texts(&self.email_addresses, AltName::Email),
            self.ip_addresses.iter().copied().map(AltName::Ip).collect(),
            others.collect::<Result<_, pki::Error>>()?,
        ];
        let constraints = self.name_constraints.as_ref().filter(|_| self.is_ca).map(|constraints| {
            let (permitted, excluded) = (constraints.permitted.all()?, constraints.excluded.all()?);
            Ok::<_, pki::Error>(NameConstraints { critical: constraints.critical, permitted, excluded })
        });
        Ok(Profile {
            subject: self.subject()?,
            names: names.into_iter().flatten().collect(),
            usages: usages.into_iter().collect(),
            is_ca: self.is_ca,
            constraints: constraints.transpose()?.filter(|c| !c.permitted.is_empty() || !c.excluded.is_empty()),
            digest: self.signature_algorithm.and_then(SignatureAlgorithm::digest),
            ..Profile::default()
        })
    }

    fn subject(&self) -> Result<Name, pki::Error> {
        if !self.literal_subject.is_empty() {
            return self.literal_subject.parse();
        }
        let (subject, one) = (&self.subject, std::slice::from_ref);
        let common_name = if self.has_needless_long_common_name() { &[] } else { one(&self.common_name) };
        let lists = [
            (Attribute::Country, &subject.countries[..]),
            (Attribute::Province, &subject.provinces),
            (Attribute::Locality, &subject.localities),
            (Attribute::StreetAddress, &subject.street_addresses),
            (Attribute::PostalCode, &subject.postal_codes),
            (Attribute::Organization, &subject.organizations),
            (Attribute::OrganizationalUnit, &subject.organizational_units),
            (Attribute::CommonName, common_name),
            (Attribute::SerialNumber, one(&subject.serial_number)),
        ];
        let parts = lists
            .into_iter()
            .flat_map(|(attribute, values)| values.iter().map(move |value| (attribute, value.as_str())));
        let parts: Vec<_> = parts.filter(|(_, value)| !value.is_empty()).collect();
        // What a CA signs must name an issuer.
        if parts.is_empty() && self.is_ca { Ok(Name::common(&self.secret_name)) } else { Name::grouped(&parts) }
    }

    /// Charts repeat a host name as the common name, where RFC 5280 allows only 64 bytes. TLS reads the SAN. A long name
    /// that is no SAN may be what a server knows its client by, so that one is neither cut nor dropped.
    fn has_needless_long_common_name(&self) -> bool {
        let mut names = self.dns_names.iter().chain(&self.uris).chain(&self.email_addresses);
        Name::new(&[(Attribute::CommonName, &self.common_name)]).is_err()
            && names.any(|name| name.eq_ignore_ascii_case(&self.common_name))
    }
}

impl PrivateKey {
    fn algorithm(&self) -> Option<Algorithm> {
        let name = match (self.algorithm.to_uppercase().as_str(), self.size) {
            ("" | "RSA", 0) => "rsa-2048".into(),
            ("" | "RSA", bits) => format!("rsa-{bits}"),
            ("ECDSA", 0) => "ecdsa-p256".into(),
            ("ECDSA", bits) => format!("ecdsa-p{bits}"),
            (other, _) => other.to_lowercase(),
        };
        name.parse().ok()
    }
}

impl SignatureAlgorithm {
    fn digest(self) -> Option<Digest> {
        match self {
            Self::Sha256 => Some(Digest::Sha256),
            Self::Sha384 => Some(Digest::Sha384),
            Self::Sha512 => Some(Digest::Sha512),
            Self::PureEd25519 => None,
        }
    }
}

impl Subtrees {
    fn all(&self) -> Result<Vec<Subtree>, pki::Error> {
        let domains = self.dns_domains.iter().cloned().map(Subtree::Dns);
        let emails = self.email_addresses.iter().cloned().map(Subtree::Email);
        let named = domains.chain(emails).chain(self.uri_domains.iter().cloned().map(Subtree::Uri));
        named.map(Ok).chain(self.ip_ranges.iter().map(|range| Subtree::ip_range(range))).collect()
    }
}

/// The API server drops null fields, and templates often leave them.
fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(map) => {
            map.into_iter().filter(|(_, value)| !value.is_null()).map(|(k, v)| (k, without_nulls(v))).collect()
        }
        Value::Array(items) => items.into_iter().filter(|item| !item.is_null()).map(without_nulls).collect(),
        scalar => scalar,
    }
}
