//! The binary, and a webhook to break.

use std::io::Write;
use std::process::{Command, Stdio};

use rcgen::CertificateParams;
use serde_json::Value;

pub use crate::common::*;

pub const BARE: &str = include_str!("../../examples/webhook/manifests.yaml");

pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn certwire(arguments: &[&str], input: &str) -> Run {
    let mut child = Command::new(env!("CARGO_BIN_EXE_certwire"))
        .args(arguments)
        .arg("--now=2030-01-01T00:00:00Z")
        .env_clear()
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    for text in
        [&stdout, &stderr].into_iter().filter(|_| matches!(arguments.first(), Some(&"check" | &"explain" | &"status")))
    {
        assert!(!text.contains("-----BEGIN") && !text.contains("LS0tLS1CRUdJT"), "{text}");
    }
    Run { status: output.status.code().unwrap(), stdout, stderr }
}

impl Run {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {}", self.stderr))
    }
}

/// `UPDATE_EXPECT=1 cargo test` rewrites the file.
pub fn assert_snapshot(name: &str, text: impl AsRef<str>) {
    expect_test::expect_file![format!("snapshots/{name}.txt")].assert_eq(&format!("{}\n", text.as_ref().trim_end()));
}

pub fn check(input: &str) -> String {
    certwire(&["check"], input).stdout
}

/// As in `error expired`.
pub fn codes_with(arguments: &[&str], input: &str) -> Vec<String> {
    let run = certwire(&[&["check", "--format=json"], arguments].concat(), input);
    let code = |finding: &Value| ["severity", "code"].map(|field| finding[field].as_str().unwrap()).join(" ");
    let codes: Vec<_> = run.json()["findings"].as_array().unwrap().iter().map(code).collect();
    assert_eq!(run.status, i32::from(codes.iter().any(|code| code.starts_with("error"))), "{codes:?}");
    codes
}

pub fn codes(input: &str) -> Vec<String> {
    codes_with(&[], input)
}

impl Pair {
    pub fn server(&self, host: &str, adjust: impl FnOnce(&mut CertificateParams)) -> Self {
        Self::new("guard", Some(self), |params| {
            add_name(params, host);
            adjust(params);
        })
    }

    pub fn entries(&self) -> [(&str, &str); 2] {
        [("tls.crt", &self.certificate), ("tls.key", &self.key)]
    }
}

/// The example webhook, which mounts `guard-tls` and has this bundle.
pub fn mounting(bundle: &str) -> String {
    let port = "            - containerPort: 9443\n";
    let mount = "          volumeMounts:
            - {name: tls, mountPath: /tmp/k8s-webhook-server/serving-certs}
      volumes:
        - name: tls
          secret:
            secretName: guard-tls\n";
    format!("{}      caBundle: \"{}\"\n", BARE.replace(port, &format!("{port}{mount}")), base64(bundle))
}

pub fn webhook(bundle: &str, entries: &[(&str, &str)]) -> String {
    mounting(bundle) + &secret("guard-tls", entries)
}

pub fn working() -> String {
    let ca = Pair::ca("shop CA", None);
    webhook(&ca.certificate, &ca.server(HOST, |_| {}).entries())
}

/// A cert-manager Certificate under the Issuer `own`. `spec` has more fields, in flow style.
pub fn order(name: &str, secret: &str, spec: &str) -> String {
    let head = "---\napiVersion: cert-manager.io/v1\nkind: Certificate";
    format!(
        "{head}\nmetadata:\n  name: {name}\n  namespace: shop\nspec: {{secretName: {secret}, issuerRef: {{name: own}}, {spec}}}\n"
    )
}

/// The Deployment of `mounting`, under another name and with another Secret.
pub fn workload(name: &str, labels: &str, secret: &str) -> String {
    let deployment = format!("---\n{}", mounting("").split("---\n").nth(1).unwrap());
    deployment
        .replace("name: guard", &format!("name: {name}"))
        .replace("app: guard", labels)
        .replace("guard-tls", secret)
}

/// As it comes back from a cluster.
pub fn dumped(manifests: &str) -> String {
    manifests.replace("\nmetadata:\n", "\nmetadata:\n  resourceVersion: \"7\"\n")
}

pub fn injected(manifests: &str, annotation: &str) -> String {
    manifests.replace("\nwebhooks:\n", &format!("\n  annotations: {{{annotation}}}\nwebhooks:\n"))
}
