//! Reads the cluster that Helm works in, with kubectl. What it reads stays in memory.

use std::collections::{HashMap, HashSet};
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::json;
use tempfile::NamedTempFile;

use crate::finding::ObjectName;
use crate::hosts::program::{capture, command};

/// Helm's settings, and the flags that tell kubectl the same.
const SETTINGS: [(&str, &str); 7] = [
    ("HELM_KUBECONTEXT", "context"),
    ("HELM_KUBEAPISERVER", "server"),
    ("HELM_KUBEASUSER", "as"),
    ("HELM_KUBEASGROUPS", "as-group"),
    ("HELM_KUBECAFILE", "certificate-authority"),
    ("HELM_KUBETLS_SERVER_NAME", "tls-server-name"),
    ("HELM_KUBEINSECURE_SKIP_TLS_VERIFY", "insecure-skip-tls-verify"),
];
const TOKEN_USER: &str = "certwire-helm-token";

/// Helm's own answer to where its flags, its variables and the kubeconfig lead.
pub struct Cluster(HashMap<String, String>);

impl Cluster {
    /// From the output of `helm env`.
    pub fn new(settings: &str) -> Self {
        let pairs = settings.lines().filter_map(|line| line.strip_suffix('"')?.split_once("=\""));
        let given = pairs.filter(|(_, value)| !value.is_empty());
        Self(given.map(|(name, value)| (name.into(), value.into())).collect())
    }

    pub fn setting(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// Those of the objects that exist, as a YAML document.
    pub fn get(&self, names: &[ObjectName]) -> Result<String> {
        let mut seen = HashSet::new();
        let stubs = names.iter().filter(|name| !name.name.is_empty() && seen.insert(*name)).map(|name| {
            let metadata = json!({"namespace": name.namespace, "name": name.name});
            json!({"apiVersion": name.api_version, "kind": name.kind, "metadata": metadata})
        });
        let stubs: Vec<_> = stubs.collect();
        if stubs.is_empty() {
            return Ok(String::new());
        }
        let list = file_of(&json!({"apiVersion": "v1", "kind": "List", "items": stubs}))?;
        self.kubectl_get(&[
            &format!("--filename={}", list.path().display()),
            "--ignore-not-found",
            "--show-managed-fields",
        ])
    }

    pub fn bindings(&self) -> Result<String> {
        self.kubectl_get(&["clusterrolebindings,rolebindings", "--all-namespaces"])
    }

    fn kubectl_get(&self, arguments: &[&str]) -> Result<String> {
        let mut kubectl = command("kubectl");
        kubectl.arg("get").args(arguments).arg("--output=yaml");
        for (setting, flag) in SETTINGS {
            let value = self.setting(setting).filter(|value| *value != "false" || !flag.starts_with("insecure"));
            let values = value.into_iter().flat_map(|value| value.split(|c| c == ',' && flag == "as-group"));
            kubectl.args(values.map(|value| format!("--{flag}={value}")));
        }
        // kubectl takes a token only from its arguments, which anyone can read, or from a kubeconfig.
        let user = |token| json!({"apiVersion": "v1", "kind": "Config", "users": [{"name": TOKEN_USER, "user": {"token": token}}]});
        let token = self.setting("HELM_KUBETOKEN").map(|token| file_of(&user(token))).transpose()?;
        if let Some(token) = &token {
            let files = self.kubeconfigs().into_iter().chain([token.path().into()]);
            kubectl.env("KUBECONFIG", std::env::join_paths(files)?).arg(format!("--user={TOKEN_USER}"));
        } else {
            kubectl.args(self.setting("KUBECONFIG").map(|path| format!("--kubeconfig={path}")));
        }
        Ok(format!("---\n{}\n", capture(&mut kubectl).context("cannot read the running install")?))
    }

    fn kubeconfigs(&self) -> Vec<PathBuf> {
        match (self.setting("KUBECONFIG"), std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty())) {
            (Some(flag), _) => vec![flag.into()],
            (None, Some(list)) => std::env::split_paths(&list).collect(),
            (None, None) => Vec::from_iter(std::env::home_dir().map(|home| home.join(".kube/config"))),
        }
    }
}

/// With mode 0600, until it is dropped.
fn file_of(content: &serde_json::Value) -> Result<NamedTempFile> {
    let mut file = NamedTempFile::with_suffix(".json").context("cannot make a temporary file")?;
    file.write_all(content.to_string().as_bytes()).context("cannot write a temporary file")?;
    Ok(file)
}
