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

pub fn is_named_for_tls(name: &str) -> bool {
    let words = words(name);
    Topic::Certificate.is_among(&words) || Topic::Tls.is_among(&words)
}

/// Whether a directory can be replaced without hiding anything but a serving certificate.
pub fn is_only_for_tls(directory: &str) -> bool {
    const SYSTEM_TRUST: [&str; 5] = ["/etc/ssl", "/etc/ssl/certs", "/etc/pki", "/etc/pki/tls", "/etc/pki/tls/certs"];
    is_named_for_tls(directory.rsplit('/').next().unwrap_or_default()) && !SYSTEM_TRUST.contains(&directory)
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
        let settings = path_settings(container);
        let with_role =
            |role| settings.iter().copied().filter(move |setting| FileRole::of(&setting.name) == Some(role));
        let key =
            with_role(FileRole::Key).max_by_key(|key| is_named_for_tls(&key.name) || is_tls_file_name(&key.value));
        let has_absolute_key = key.is_some_and(|key| key.value.starts_with('/'));
        let is_directory = |setting: &Setting| names_a_directory(setting, has_absolute_key);
        let directory = settings.iter().copied().find(|setting| {
            is_about_certificate(setting) && is_directory(setting) && !is_other_file_name(&setting.value)
        });
        let certificate = with_role(FileRole::Certificate).find(|setting| !is_directory(setting));
        let has_explicit_path = directory.or(certificate).is_some();
        let unclear = container.settings.iter().find(|setting| is_unresolvable(setting, has_explicit_path));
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

/// The settings that may give a path to the serving certificate or key. Those named for a webhook displace the rest.
fn path_settings<'s, 'a>(container: &'s Container<'a>) -> Vec<&'s Setting<'a>> {
    // OpenSSL and Go read the system's trusted CAs from these two variables.
    let settings = container.settings.iter().filter(|s| !matches!(s.name.as_str(), "SSL_CERT_FILE" | "SSL_CERT_DIR"));
    let mut settings: Vec<_> =
        settings.filter(|s| is_path_or_file_name(s) && is_for_webhook(&s.name) != Some(false)).collect();
    if settings.iter().any(|setting| is_for_webhook(&setting.name) == Some(true) && is_named_for_tls(&setting.name)) {
        settings.retain(|setting| is_for_webhook(&setting.name) == Some(true) || !setting.value.starts_with('/'));
    }
    settings
}

fn is_path_or_file_name(setting: &Setting) -> bool {
    match setting.value.strip_prefix('/') {
        Some(path) => !path.is_empty(),
        None => Topic::FileName.is_among(&words(&setting.name)) && is_tls_file_name(&setting.value),
    }
}

/// Beside a key with a full path, a path is taken for a file, unless the setting is named for a directory.
fn names_a_directory(setting: &Setting, has_absolute_key: bool) -> bool {
    let words = words(&setting.name);
    let may_be_file = Topic::File.is_among(&words) || has_absolute_key || is_tls_file_name(&setting.value);
    setting.value.starts_with('/') && (Topic::Directory.is_among(&words) || !may_be_file)
}

fn is_about_certificate(setting: &Setting) -> bool {
    is_named_for_tls(&setting.name) && matches!(FileRole::of(&setting.name), None | Some(FileRole::Certificate))
}

/// Whether a setting locates the certificate through a variable, or relative to the image's working directory.
fn is_unresolvable(setting: &Setting, has_explicit_path: bool) -> bool {
    let (name, value) = (&setting.name, &setting.value);
    let is_relative = !value.starts_with('/') && (value.contains('/') || is_tls_file_name(value));
    let may_be_a_path = value.contains('$') || !has_explicit_path && is_relative && !value.contains(':');
    may_be_a_path
        && words(name).last().is_some_and(|word| Topic::Path.has(word))
        && is_about_certificate(setting)
        && is_for_webhook(name) != Some(false)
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
