//! Runs Helm or kustomize with nothing of the sidecar's but its way to the network.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::finding::{Code, Finding, Result};

/// Each also in lower case, as proxies are often named.
const INHERITED: [&str; 6] = ["PATH", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR"];

pub struct Renderer<'r> {
    program: &'static str,
    source: &'r Path,
    /// Empty, so that there is no plugin, no credential and nothing that another application left.
    home: TempDir,
}

impl<'r> Renderer<'r> {
    pub fn new(program: &'static str, source: &'r Path) -> Result<Self> {
        Ok(Self { program, source, home: TempDir::new().map_err(no_scratch_space)? })
    }

    /// Makes a file for the renderer to read.
    pub fn file(&self, name: &str, content: &[u8]) -> Result<PathBuf> {
        let path = self.home.path().join(name);
        std::fs::write(&path, content).map_err(no_scratch_space)?;
        Ok(path)
    }

    /// Its output, or its complaint.
    pub fn run(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Vec<u8>> {
        let program = self.program;
        let is_inherited = |name: &OsStr| INHERITED.iter().any(|inherited| name.eq_ignore_ascii_case(inherited));
        let output = Command::new(program)
            .args(arguments)
            .current_dir(self.source)
            .env_clear()
            .envs(std::env::vars_os().filter(|(name, _)| is_inherited(name)))
            .envs(["HOME", "TMPDIR"].map(|name| (name, self.home.path())))
            // kustomize would clone a `file://` base from the sidecar's disk.
            .env("GIT_ALLOW_PROTOCOL", "https")
            .stdin(Stdio::null())
            .output()
            .map_err(|error| {
                Code::BadCall.says(format!("cannot run {program}: {error}")).fix("add it to the sidecar's image")
            })?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let complaint = String::from_utf8_lossy(&output.stderr);
        Code::BadInput.says(format!("{program} failed ({}): {}", output.status, complaint.trim())).fail()
    }
}

fn no_scratch_space(error: std::io::Error) -> Finding {
    Code::BadCall.says(format!("cannot write temporary files: {error}")).fix("give the sidecar a writable /tmp")
}
