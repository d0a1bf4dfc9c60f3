//! Installs that something other than certwire keeps: their manifests, and what is running.

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};

use crate::state::WEBHOOK;

pub const HOST: &str = "guard.shop.svc";

pub struct Pair {
    params: CertificateParams,
    signer: KeyPair,
    pub cert: String,
    pub key: String,
}

impl Pair {
    /// A name with a dot makes a leaf.
    pub fn new(name: &str, issuer: Option<&Pair>) -> Self {
        let mut params = CertificateParams::new(Vec::from_iter(name.contains('.').then(|| name.into()))).unwrap();
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = if name.contains('.') { IsCa::NoCa } else { IsCa::Ca(BasicConstraints::Unconstrained) };
        let signer = KeyPair::generate().unwrap();
        let certificate = match issuer {
            Some(issuer) => params.signed_by(&signer, &Issuer::from_params(&issuer.params, &issuer.signer)),
            None => params.self_signed(&signer),
        };
        let pem = |label, der| certwire::pki::pem(label, der, "\n") + "\n";
        let certificate = certificate.unwrap();
        let (cert, key) = (pem("CERTIFICATE", certificate.der()), pem("PRIVATE KEY", signer.serialized_der()));
        Self { params, signer, cert, key }
    }

    pub fn key_der(&self) -> &[u8] {
        self.signer.serialized_der()
    }

    /// As cert-manager writes it.
    pub fn secret(&self, name: &str, ca: &Pair) -> String {
        tls_secret(
            name,
            &[("tls.crt", self.cert.as_bytes()), ("tls.key", self.key.as_bytes()), ("ca.crt", ca.cert.as_bytes())],
        )
    }
}

pub fn secret(name: &str, entries: &[(&str, &[u8])]) -> String {
    let data: String =
        entries.iter().map(|(entry, bytes)| format!("  {entry}: {}\n", BASE64_STANDARD.encode(bytes))).collect();
    format!("---\napiVersion: v1\nkind: Secret\nmetadata:\n  name: {name}\n  namespace: shop\ndata:\n{data}")
}

pub fn tls_secret(name: &str, entries: &[(&str, &[u8])]) -> String {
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
    manifests.replace(
        "    clientConfig:\n",
        &format!("    clientConfig:\n      caBundle: {}\n", BASE64_STANDARD.encode(&ca.cert)),
    )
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

/// The manifests of a self-signed cert-manager install, and its dump.
pub fn self_signed() -> (String, String) {
    let leaf = Pair::new(HOST, None);
    let manifests = chart() + &issuer("self") + &certificate("guard-tls", "self", &format!("dnsNames: [{HOST}]"));
    (manifests, trusting(&chart(), &leaf) + &leaf.secret("guard-tls", &leaf))
}
