//! What the names of files, flags and variables say about TLS.

use crate::kube::{Container, Setting};
use crate::vocabulary::{Topic, words};

/// Where controller-runtime looks for `tls.crt` and `tls.key`.
const DEFAULT_DIRECTORY: &str = "/tmp/k8s-webhook-server/serving-certs";

/// The part that a file or Secret entry plays in a TLS setup.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FileRole {
    Certificate,
    Key,
    Authority,
}

impl FileRole {
    pub const ALL: [Self; 3] = [Self::Certificate, Self::Key, Self::Authority];

    /// The role that the name of a file or flag suggests. A CA's key has none: certwire never guesses that one is wanted.
    pub fn of(name: &str) -> Option<Self> {
        let words = words(name);
        match (Topic::PrivateKey.is_among(&words), Topic::Ca.is_among(&words)) {
            (true, true) => None,
            (true, false) => Some(Self::Key),
            (false, true) => Some(Self::Authority),
            (false, false) => {
                (Topic::Certificate.is_among(&words) || Topic::Pem.is_among(&words)).then_some(Self::Certificate)
            }
        }
    }

    pub const fn default_entry(self) -> &'static str {
        match self {
            Self::Certificate => "tls.crt",
            Self::Key => "tls.key",
            Self::Authority => "ca.crt",
        }
    }
}

pub fn speaks_of_tls(name: &str) -> bool {
    let words = words(name);
    Topic::Certificate.is_among(&words) || Topic::Tls.is_among(&words)
}

/// Whether a directory can be replaced without hiding anything but a serving certificate.
pub fn is_only_for_tls(directory: &str) -> bool {
    const SYSTEM_TRUST: [&str; 5] = ["/etc/ssl", "/etc/ssl/certs", "/etc/pki", "/etc/pki/tls", "/etc/pki/tls/certs"];
    speaks_of_tls(directory.rsplit('/').next().unwrap_or_default()) && !SYSTEM_TRUST.contains(&directory)
}

/// Whether a name is for a webhook or for something else, if it says. In `webhook-client-cert` the later word decides.
pub fn is_for_webhook(name: &str) -> Option<bool> {
    let words = words(name);
    let decisive = words.iter().rfind(|word| Topic::Webhook.has(word) || Topic::NotServing.has(word));
    decisive.map(|word| Topic::Webhook.has(word))
}

/// Where a container is told to find its serving certificate.
#[derive(Default)]
pub struct ServingPaths<'s, 'a> {
    pub directory: Option<&'s Setting<'a>>,
    /// A path, or a file name within the directory.
    pub certificate: Option<&'s Setting<'a>>,
    pub key: Option<&'s Setting<'a>>,
    /// A setting whose path only the running pod can resolve: it has a variable in it, or is relative.
    pub unclear: Option<&'s Setting<'a>>,
}

impl<'s, 'a> ServingPaths<'s, 'a> {
    pub fn of(container: &'s Container<'a>) -> Self {
        let is_file = |setting: &Setting| match setting.value.strip_prefix('/') {
            Some(path) => !path.is_empty(),
            None => Topic::FileName.is_among(&words(&setting.name)) && is_tls_file_name(&setting.value),
        };
        // OpenSSL and Go read the system's trusted CAs from these two variables.
        let settings =
            container.settings.iter().filter(|s| !matches!(s.name.as_str(), "SSL_CERT_FILE" | "SSL_CERT_DIR"));
        let mut settings: Vec<_> = settings.filter(|s| is_file(s) && is_for_webhook(&s.name) != Some(false)).collect();
        if settings.iter().any(|setting| is_for_webhook(&setting.name) == Some(true) && speaks_of_tls(&setting.name)) {
            settings.retain(|setting| is_for_webhook(&setting.name) == Some(true) || !setting.value.starts_with('/'));
        }
        let with_role =
            |role| settings.iter().copied().filter(move |setting| FileRole::of(&setting.name) == Some(role));
        let key = with_role(FileRole::Key).max_by_key(|key| speaks_of_tls(&key.name) || is_tls_file_name(&key.value));
        let is_directory = |setting: &&Setting| {
            let words = words(&setting.name);
            let may_be_file = Topic::File.is_among(&words) || key.is_some_and(|key| key.value.starts_with('/'));
            let is_named_as_directory = Topic::Directory.is_among(&words);
            setting.value.starts_with('/')
                && (is_named_as_directory || !may_be_file && !is_tls_file_name(&setting.value))
        };
        let about_tls = |setting: &&Setting| {
            speaks_of_tls(&setting.name) && matches!(FileRole::of(&setting.name), None | Some(FileRole::Certificate))
        };
        let directory =
            settings.iter().copied().filter(about_tls).find(|s| is_directory(s) && !is_other_file_name(&s.value));
        let certificate = with_role(FileRole::Certificate).find(|setting| !is_directory(setting));
        let has_explicit_path = directory.or(certificate).is_some();
        let is_unclear = |setting: &&Setting| {
            let (name, value) = (&setting.name, &setting.value);
            let is_relative = !value.starts_with('/') && (value.contains('/') || is_tls_file_name(value));
            let may_be_a_path = value.contains('$') || !has_explicit_path && is_relative && !value.contains(':');
            let names_a_path = || words(name).last().is_some_and(|word| Topic::Path.has(word));
            may_be_a_path && names_a_path() && about_tls(setting) && is_for_webhook(name) != Some(false)
        };
        let unclear = container.settings.iter().find(is_unclear);
        Self { directory, certificate, key: key.filter(|_| has_explicit_path), unclear }
    }

    pub fn is_empty(&self) -> bool {
        self.directory.or(self.certificate).is_none()
    }

    /// The path that the program opens.
    pub fn path(&self, role: FileRole) -> String {
        let setting = if role == FileRole::Key { self.key } else { self.certificate };
        let file = setting.map_or(role.default_entry(), |setting| &setting.value);
        if file.starts_with('/') {
            return file.into();
        }
        let beside_certificate =
            self.certificate.and_then(|setting| setting.value.rsplit_once('/')).map(|(parent, _)| parent);
        let directory = beside_certificate.or(self.directory.map(|setting| setting.value.trim_end_matches('/')));
        format!("{}/{file}", directory.unwrap_or(DEFAULT_DIRECTORY))
    }
}

/// A URL's host, without user, password or port (RFC 3986, section 3.2).
pub fn url_host(url: &str) -> &str {
    let authority =
        url.split_once("://").map_or(url, |(_, rest)| rest).split(['/', '?', '#']).next().unwrap_or_default();
    let address = authority.rsplit('@').next().unwrap_or_default();
    address.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).map_or(address, |(host, _)| host)
}

/// Whether a URL's host is a Service's name, which the API server cannot resolve.
pub fn is_service_url(url: &str) -> bool {
    let host = url_host(url);
    host.trim_end_matches('.').ends_with(".svc") || host.contains(".svc.cluster.")
}

pub fn is_tls_file_name(path: &str) -> bool {
    Topic::TlsExtension.ends(path)
}

fn is_other_file_name(path: &str) -> bool {
    Topic::OtherExtension.ends(path)
}
