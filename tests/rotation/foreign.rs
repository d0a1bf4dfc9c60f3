//! Installs that something other than certwire keeps: their manifests, and what is running.

use crate::common::{HOST, Pair, add_name, base64, secret};
use crate::state::WEBHOOK;

impl Pair {
    pub fn leaf(host: &str, issuer: Option<&Pair>) -> Self {
        Self::new(host, issuer, |params| add_name(params, host))
    }

    /// With the shape that `genCA` gives it or, under an issuer, `genSignedCert`.
    pub fn of_helm(name: &str, issuer: Option<&Pair>) -> Self {
        use rcgen::{ExtendedKeyUsagePurpose::*, KeyUsagePurpose::*};
        Self::new(name, issuer, |params| {
            params.serial_number = Some(vec![1; 16].into());
            params.key_usages = vec![DigitalSignature, KeyEncipherment];
            params.extended_key_usages = vec![ServerAuth, ClientAuth];
            params.use_authority_key_identifier_extension = issuer.is_some();
            if issuer.is_some() {
                let mut no_ca = rcgen::CustomExtension::from_oid_content(&[2, 5, 29, 19], vec![0x30, 0]);
                no_ca.set_criticality(true);
                params.custom_extensions.push(no_ca);
                add_name(params, name);
            } else {
                params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
                params.key_usages.push(KeyCertSign);
            }
        })
    }

    /// As cert-manager writes it.
    pub fn secret(&self, name: &str, ca: &Pair) -> String {
        tls_secret(name, &[("tls.crt", &self.certificate), ("tls.key", &self.key), ("ca.crt", &ca.certificate)])
    }
}

pub fn tls_secret(name: &str, entries: &[(&str, impl AsRef<[u8]>)]) -> String {
    secret(name, entries) + "type: kubernetes.io/tls\n"
}

/// The webhook, with a pod that mounts the Secret `guard-tls`.
pub fn chart() -> String {
    let mount =
        "          volumeMounts: [{name: tls, mountPath: /tmp/k8s-webhook-server/serving-certs}]\n          ports:";
    let volume = "      volumes: [{name: tls, secret: {secretName: guard-tls}}]\n      containers:";
    WEBHOOK.replace("          ports:", mount).replace("      containers:", volume)
}

/// The manifests once something has filled in the bundle.
pub fn trusting(manifests: &str, ca: &Pair) -> String {
    manifests
        .replace("    clientConfig:\n", &format!("    clientConfig:\n      caBundle: {}\n", base64(&ca.certificate)))
}

/// An Issuer that signs with the CA in the Secret of its own name, or a SelfSigned one called `self`.
pub fn issuer(name: &str) -> String {
    let spec = if name == "self" { "selfSigned: {}".into() } else { format!("ca: {{secretName: {name}}}") };
    format!(
        "---\napiVersion: cert-manager.io/v1\nkind: Issuer\nmetadata: {{name: {name}, namespace: shop}}\nspec: {{{spec}}}\n"
    )
}

pub fn certificate(name: &str, issuer: &str, spec: &str) -> String {
    format!(
        "---\napiVersion: cert-manager.io/v1\nkind: Certificate\nmetadata: {{name: {name}, namespace: shop}}\n\
         spec: {{secretName: {name}, issuerRef: {{name: {issuer}}}, privateKey: {{algorithm: ECDSA}}, {spec}}}\n"
    )
}

/// A cert-manager install with a CA of its own, whose Certificate has these fields too.
pub fn under_a_ca(fields: &str) -> String {
    let leaf = certificate("guard-tls", "root", &format!("dnsNames: [{HOST}]"));
    chart() + &issuer("self") + &issuer("root") + &certificate("root", "self", &format!("isCA: true, {fields}")) + &leaf
}

/// The Service `alias` for the webhook's pods, and a webhook that dials it.
pub fn alias() -> String {
    let documents = WEBHOOK.split("---\n").filter(|document| !document.contains("kind: Deployment"));
    documents.map(|document| format!("---\n{}", document.replace("name: guard\n", "name: alias\n"))).collect()
}

/// The manifests of a self-signed cert-manager install, and its dump.
pub fn self_signed() -> (String, String) {
    let leaf = Pair::leaf(HOST, None);
    let manifests = chart() + &issuer("self") + &certificate("guard-tls", "self", &format!("dnsNames: [{HOST}]"));
    (manifests, trusting(&chart(), &leaf) + &leaf.secret("guard-tls", &leaf))
}
