//! Tells kubectl which cluster is meant, and as whom to call it.

use std::io::Write;
use std::ops::{Deref, DerefMut};
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use serde_json::json;
use tempfile::NamedTempFile;

use super::memory::Memory;
use crate::finding::{Code, Result};
use crate::hosts::program::command;

const TOKEN_USER: &str = "certwire-helm-token";

/// What overrides the current context. By default, nothing.
#[derive(Clone, Default)]
pub struct Connection {
    pub context: Option<String>,
    pub kubeconfig: Option<String>,
    pub server: Option<String>,
    /// The user to impersonate.
    pub user: Option<String>,
    /// The groups to impersonate.
    pub groups: Vec<String>,
    pub ca_file: Option<String>,
    pub tls_server_name: Option<String>,
    pub token: Option<String>,
    pub skips_tls_verification: bool,
}

#[derive(Clone)]
pub struct Cluster {
    connection: Connection,
    pub(super) memory: Option<Arc<Memory>>,
}

/// A command that must be kept until kubectl has ended, since it holds the file with the token.
pub struct Kubectl {
    command: Command,
    _token: Option<NamedTempFile>,
}

impl Cluster {
    pub fn new(connection: Connection) -> Self {
        Self { connection, memory: None }
    }

    /// The same cluster for the reads of one deploy, which [`Self::recall`] does not repeat.
    pub fn remembering(&self) -> Self {
        Self { memory: Some(Arc::default()), ..self.clone() }
    }

    /// kubectl with this connection, and no verb yet.
    pub fn command(&self) -> Result<Kubectl> {
        let connection = &self.connection;
        let flags = [
            ("context", &connection.context),
            ("server", &connection.server),
            ("as", &connection.user),
            ("certificate-authority", &connection.ca_file),
            ("tls-server-name", &connection.tls_server_name),
        ];
        let mut kubectl = command("kubectl");
        kubectl.args(flags.iter().filter_map(|(flag, value)| Some(format!("--{flag}={}", value.as_ref()?))));
        kubectl.args(connection.groups.iter().map(|group| format!("--as-group={group}")));
        kubectl.args(connection.skips_tls_verification.then_some("--insecure-skip-tls-verify"));

        // kubectl takes a token only from its arguments, which anyone can read, or from a kubeconfig.
        let user = |token| json!({"apiVersion": "v1", "kind": "Config", "users": [{"name": TOKEN_USER, "user": {"token": token}}]});
        let token = connection.token.as_ref().map(|token| file_of(&user(token))).transpose()?;
        if let Some(token) = &token {
            let files = std::env::join_paths(self.kubeconfigs().into_iter().chain([token.path().into()]));
            let files = files.map_err(|error| {
                Code::ClusterUnreadable
                    .says(format!("cannot pass the kubeconfig to kubectl: {error}"))
                    .fix("move the kubeconfig to a path without `:`")
            })?;
            kubectl.env("KUBECONFIG", files).arg(format!("--user={TOKEN_USER}"));
        } else {
            kubectl.args(connection.kubeconfig.iter().map(|path| format!("--kubeconfig={path}")));
        }
        Ok(Kubectl { command: kubectl, _token: token })
    }

    fn kubeconfigs(&self) -> Vec<PathBuf> {
        match (&self.connection.kubeconfig, std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty())) {
            (Some(flag), _) => vec![flag.into()],
            (None, Some(list)) => std::env::split_paths(&list).collect(),
            (None, None) => Vec::from_iter(std::env::home_dir().map(|home| home.join(".kube/config"))),
        }
    }
}

impl Deref for Kubectl {
    type Target = Command;

    fn deref(&self) -> &Command {
        &self.command
    }
}

impl DerefMut for Kubectl {
    fn deref_mut(&mut self) -> &mut Command {
        &mut self.command
    }
}

/// With mode 0600, until it is dropped.
pub(super) fn file_of(content: &serde_json::Value) -> Result<NamedTempFile> {
    let written = NamedTempFile::with_suffix(".json").and_then(|mut file| {
        file.write_all(content.to_string().as_bytes())?;
        Ok(file)
    });
    written.map_err(|error| {
        let finding = Code::ClusterUnreadable.says(format!("cannot write a temporary file for kubectl: {error}"));
        Box::new(finding.fix("set TMPDIR to a folder that you may write"))
    })
}
