//! The words by which certwire tells what a flag, file, annotation or object is for. All of its word lists are here.

/// What a name can be about.
#[derive(Clone, Copy)]
pub enum Topic {
    Certificate,
    /// A file in PEM, which is taken for a certificate unless its name says more.
    Pem,
    PrivateKey,
    Ca,
    Tls,
    Webhook,
    Client,
    /// Certificates that a program presents to others, or on another port.
    NotServing,
    /// Keys that sign something other than a handshake.
    Tokens,
    /// The words with which a flag for a certificate's file or directory ends.
    Path,
    Directory,
    File,
    FileName,
    Checksum,
    /// Kinds whose templates often make the certificate for their own caBundle.
    BundleHolder,
    Settings,
    Inject,
    CaBundle,
    /// An annotation that asks a controller to copy or generate a Secret's data.
    FillSecret,
    Issuer,
    Role,
    WebhookConfiguration,
    /// Objects that often have the same name as a role.
    NotRbac,
    /// The endings of a flag whose value is the name of a role, binding or webhook configuration.
    RenamedKind,
    /// Run-together spellings that leave no doubt about the kind.
    ClearlyRbacRole,
    ClearlyWebhookConfiguration,
    /// Fields of a custom resource under which `name` is that of the Secret it creates.
    SecretTarget,
    /// The extensions of certificate and key files.
    TlsExtension,
    /// The extensions of other files that TLS flags point to.
    OtherExtension,
}

impl Topic {
    #[rustfmt::skip]
    fn words(self) -> &'static [&'static str] {
        match self {
            Self::Certificate => &[
                "cert", "certs", "crt", "certificate", "certificates", "certfile", "certdir", "certpath", "tlscert",
                "fullchain",
            ],
            Self::Pem => &["pem"],
            Self::PrivateKey => &["key", "keyfile", "privkey", "privatekey", "tlskey", "keypath"],
            Self::Ca => &[
                "ca", "cas", "cacert", "cacerts", "cafile", "cabundle", "rootca", "root", "roots", "authority", "trust",
                "trusted",
            ],
            Self::Tls => &["tls", "ssl", "pki", "https"],
            Self::Webhook => &["webhook", "webhooks", "admission"],
            Self::Client => &["client", "clients"],
            Self::NotServing => &[
                "client", "clients", "metrics", "monitoring", "db", "database", "sql", "mysql", "postgres", "postgresql",
                "redis", "etcd", "kubelet", "ldap", "smtp", "upstream", "peer", "registry", "signing", "signer", "issuer",
            ],
            Self::Tokens => &["token", "jwt", "signing", "signer", "saml", "oidc"],
            Self::Path => &["dir", "directory", "folder", "path", "file", "cert", "crt", "certdir", "certfile", "certpath"],
            Self::Directory => &["dir", "directory", "folder", "certdir"],
            Self::File => &["file", "certfile"],
            Self::FileName => &["name", "filename"],
            Self::Checksum => &["checksum", "hash"],
            Self::BundleHolder => &["webhook", "apiservice", "apiregistration"],
            Self::Settings => &["config", "configmap", "cm", "settings"],
            Self::Inject => &["inject"],
            Self::CaBundle => &["ca", "cabundle"],
            Self::FillSecret => &["from", "source", "replicate", "reflects", "inject", "generate", "autogenerate"],
            Self::RenamedKind => &["role", "binding", "webhook", "config", "configuration"],
            Self::ClearlyRbacRole => &["clusterrole", "rbacrole"],
            Self::ClearlyWebhookConfiguration => &["webhookconfig", "mutating", "validating"],
            Self::SecretTarget => &["target", "destination", "metadata"],
            Self::TlsExtension => &[".crt", ".pem", ".key", ".cert", ".cer"],
            Self::OtherExtension => &[".yaml", ".yml", ".json", ".conf", ".toml", ".p12", ".jks"],
            Self::Issuer => &["issuer"],
            Self::Role => &["role", "roles", "rolename"],
            Self::WebhookConfiguration => &["webhook", "mutating", "validating"],
            Self::NotRbac => &[
                "service", "svc", "secret", "account", "serviceaccount", "namespace", "deployment", "configmap", "map",
            ],
        }
    }

    pub fn has(self, word: &str) -> bool {
        self.words().contains(&word)
    }

    pub fn is_among(self, words: &[String]) -> bool {
        words.iter().any(|word| self.has(word))
    }

    /// Whether the text ends with one of the topic's words. Case matters.
    pub fn ends(self, text: &str) -> bool {
        self.words().iter().any(|word| text.ends_with(word))
    }

    /// Whether one of the topic's words stands anywhere in the text, even inside a longer one.
    pub fn occurs_in(self, text: &str) -> bool {
        let text = text.to_lowercase();
        self.words().iter().any(|word| text.contains(word))
    }
}

/// The lower-case words of a flag, variable, path or name, in any of the usual spellings.
pub fn words(text: &str) -> Vec<String> {
    let mut spaced = String::with_capacity(text.len());
    let mut previous = ' ';
    for c in text.chars() {
        if c.is_ascii_uppercase() && previous.is_ascii_lowercase() {
            spaced.push(' ');
        }
        spaced.push(if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { ' ' });
        previous = c;
    }
    spaced.split_whitespace().map(Into::into).collect()
}
