//! The fixtures on disk, and ways to run and read them.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use certwire::pki::{Certificate, PrivateKey, PublicKey};
use certwire::{Config, Finding, Options, Seeding};
use jiff::Timestamp;
use regex::{Captures, Regex};
use sha2::{Digest, Sha256};
use yaml_rust2::{Yaml, YamlLoader};

/// Guards nothing.
pub const SEED: &str = "3f9c1e7a5b2d8046c7e1f39a04b86d52e9a7c3105f4b8d26a1c09e73b5d4f862";
/// Within the hour after Helm rendered the fixtures that hold its certificates.
pub const NOW: &str = "2027-01-01T12:02:00Z";
pub const WEBHOOK: &str = include_str!("../../examples/webhook/manifests.yaml");

static PEM: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s)-----BEGIN ([A-Z ]+)-----(.*?)-----END [A-Z ]+-----").unwrap());
static ENCODED: LazyLock<Regex> = LazyLock::new(|| Regex::new("[A-Za-z0-9+/]{100,}=*").unwrap());

/// A folder with `input.yaml` and, if it needs one, `certwire.yaml`.
pub struct Fixture {
    pub folder: PathBuf,
    pub input: String,
}

impl Fixture {
    pub fn all() -> Vec<Self> {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
        let inputs = walkdir::WalkDir::new(root).sort_by_file_name().into_iter().map(Result::unwrap);
        let inputs = inputs.filter(|entry| entry.file_name() == "input.yaml");
        let fixture = |input: walkdir::DirEntry| Self {
            folder: input.path().parent().unwrap().into(),
            input: fs::read_to_string(input.path()).unwrap(),
        };
        inputs.map(fixture).collect()
    }

    pub fn options(&self) -> Options<'static> {
        let file = self.folder.join("certwire.yaml");
        let text = if file.exists() { fs::read_to_string(file).unwrap() } else { config("{}") };
        let mut config = Config::parse(&text, "certwire.yaml").unwrap();
        config.load_files(|path| Ok(fs::read_to_string(self.folder.join(path)).unwrap())).unwrap();
        config.is_given = self.folder.join("certwire.yaml").exists();
        Options { config, ..options("{}") }
    }
}

pub fn config(spec: &str) -> String {
    format!("apiVersion: certwire.dev/v1alpha1\nkind: Certwire\nspec: {spec}\n")
}

pub fn options(spec: &str) -> Options<'static> {
    Options {
        config: if spec == "{}" { Config::default() } else { Config::parse(&config(spec), "certwire.yaml").unwrap() },
        seeding: Seeding::Seeds(SEED.parse().unwrap()),
        ..Options::at(NOW.parse::<Timestamp>().unwrap())
    }
}

pub fn transform(input: &str, options: &Options) -> (Option<String>, Vec<Finding>) {
    let outcome = certwire::transform(&certwire::parse(input, None).unwrap(), options);
    (outcome.output.map(|output| output.to_string()), outcome.findings)
}

/// The objects of a stream, as an independent parser reads them.
pub fn objects(text: &str) -> Vec<Yaml> {
    YamlLoader::load_from_str(text)
        .unwrap()
        .into_iter()
        .filter(|document| document["kind"].as_str().is_some())
        .collect()
}

/// The certificates in a value that is PEM in base64.
pub fn certificates(encoded: &str) -> Vec<Certificate> {
    let text = String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap()).unwrap();
    let der = |block: Captures| BASE64_STANDARD.decode(block[2].split_whitespace().collect::<String>()).unwrap();
    PEM.captures_iter(&text).map(|block| Certificate::from_der(&der(block)).unwrap()).collect()
}

/// The text with each certificate and key replaced by one line that describes it.
pub fn described(text: &str) -> String {
    let text = PEM.replace_all(text, |block: &Captures| {
        let body = block[2].replace("\\n", "").split_whitespace().collect::<String>();
        BASE64_STANDARD.decode(body).ok().and_then(|der| describe(&block[1], &der)).unwrap_or_else(|| block[0].into())
    });
    let decode = |encoded: &Captures| {
        let bytes = BASE64_STANDARD.decode(&encoded[0]).unwrap_or_default();
        let inner =
            String::from_utf8(bytes.clone()).ok().map(|text| described(&text)).or_else(|| describe("DER KEY", &bytes));
        inner.map_or_else(|| encoded[0].into(), |inner| format!("base64({})", inner.trim_end().replace('\n', " ")))
    };
    ENCODED.replace_all(&text, decode).into()
}

fn describe(label: &str, der: &[u8]) -> Option<String> {
    let key = |key: &PublicKey| Some(format!("{} {}", key.algorithm()?, hex::encode(&Sha256::digest(key.der())[..2])));
    if label != "CERTIFICATE" {
        return Some(format!("<{label} {}>", key(PrivateKey::from_der(der).ok()?.0.public())?));
    }
    let certificate = Certificate::from_der(der).ok()?;
    let (profile, key) = (certificate.profile(), key(certificate.public_key())?);
    let signer =
        if certificate.issuer() == &profile.subject { String::new() } else { format!(" by {}", certificate.issuer()) };
    if profile.is_ca {
        return Some(format!("<CA {}{signer}, {key}>", profile.subject));
    }
    let names: Vec<_> = profile.names.iter().map(ToString::to_string).collect();
    let end = certificate.validity().not_after.strftime("%F");
    Some(format!("<leaf {}{signer}, {key}, [{}], {:?}, to {end}>", profile.subject, names.join(" "), profile.usages))
}
