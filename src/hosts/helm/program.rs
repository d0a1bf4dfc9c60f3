//! The Helm that certwire runs, and what it can be asked.

use std::collections::HashMap;
use std::env;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use memchr::memmem;
use serde::Deserialize;

use super::{Call, flags};
use crate::hosts::cluster::Connection;
use crate::hosts::program::{self, capture, on_path};

/// The name under which certwire stands in for Helm.
pub const STAND_IN: &str = "certwire-helm";
/// Set while a script is asked which Helm it is, so that one which starts certwire does not do so for ever.
const ASKING_VARIABLE: &str = "CERTWIRE_ASKS_HELM";
const TOKEN_VARIABLE: &str = "HELM_KUBETOKEN";

/// Major and minor.
pub(super) type Version = (u32, u32);
const FIRST_TO_TAKE_OWNERSHIP: Version = (3, 17);

pub struct Helm {
    program: PathBuf,
    major: u32,
    version: OnceLock<Version>,
    pub(super) parent: Option<Parent>,
}

/// The Helm process whose post-renderer certwire is.
pub(super) struct Parent {
    pub id: u32,
    pub directory: PathBuf,
}

/// Helm's own answer to where its flags, its variables and the kubeconfig lead.
#[derive(Clone)]
pub struct Settings {
    pub namespace: String,
    /// A list of folders, like PATH.
    pub plugins: String,
    pub connection: Connection,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Revision {
    pub number: u32,
    pub is_deployed: bool,
    /// Whether it is deployed or superseded. Helm rolls a failed upgrade back to the newest such.
    pub has_succeeded: bool,
}

impl Helm {
    /// `$HELM_BIN`, or else `helm` on PATH. Either may be certwire standing in, which is passed over.
    pub fn installed() -> Result<Self> {
        ensure!(env::var_os(ASKING_VARIABLE).is_none(), "`helm` starts certwire again: name the real Helm in HELM_BIN");
        let named = env::var_os("HELM_BIN").filter(|name| !name.is_empty()).map_or("helm".into(), PathBuf::from);
        let is_path = named.components().count() > 1;
        let places: Vec<_> = if is_path { vec![named.clone()] } else { on_path(&named).collect() };
        let missing =
            |name: &Path| format!("cannot run `{}`: put Helm on PATH, or name it in HELM_BIN", name.display());
        ensure!(!places.is_empty(), missing(&named));
        let program = places.into_iter().chain(on_path("helm")).find(|program| !is_certwire(program));
        let program = program.with_context(|| missing("helm".as_ref()))?;
        let major = built_major(&program);
        let mut helm = Self::new(program, major.unwrap_or_default(), None);
        if major.is_none() {
            helm.major = helm.version()?.0;
        }
        Ok(helm)
    }

    pub(super) fn new(program: PathBuf, major: u32, parent: Option<Parent>) -> Self {
        Self { program, major, version: OnceLock::new(), parent }
    }

    pub fn command(&self) -> Command {
        let mut command = program::command(&self.program);
        if let Some(parent) = &self.parent {
            command.current_dir(&parent.directory);
        }
        command.env_remove("HELM_PLUGIN_NAME").env_remove("HELM_PLUGIN_DIR");
        command
    }

    /// With the call's token in a variable, since anyone can read a list of arguments. The rest of the call is returned.
    pub(super) fn command_for(&self, call: &Call) -> (Command, Call) {
        let mut command = self.command();
        command.envs(call.flag(flags::TOKEN).map(|token| (TOKEN_VARIABLE, token)));
        (command, call.without(&[flags::TOKEN]))
    }

    /// Where Helm's relative paths start. It is empty for certwire's own directory.
    pub(super) fn directory(&self) -> &Path {
        self.parent.as_ref().map_or(Path::new(""), |parent| &parent.directory)
    }

    pub fn is_4(&self) -> bool {
        self.major >= 4
    }

    pub fn can_take_ownership(&self) -> Result<bool> {
        Ok(self.is_4() || self.version()? >= FIRST_TO_TAKE_OWNERSHIP)
    }

    pub(super) fn version(&self) -> Result<Version> {
        if let Some(version) = self.version.get() {
            return Ok(*version);
        }
        let said = capture(self.command().env(ASKING_VARIABLE, "1").args(["version", "--template={{.Version}}"]))?;
        let mut numbers = said.trim().trim_start_matches('v').split(['.', '+', '-']).map(|number| number.parse().ok());
        let version = numbers.next().flatten().zip(numbers.next().flatten());
        let version =
            version.with_context(|| format!("`{}` does not tell a version of Helm", self.program.display()))?;
        Ok(*self.version.get_or_init(|| version))
    }

    pub fn settings(&self, call: &Call) -> Result<Settings> {
        let said = self.ask(call, &["env"], &[])?;
        let pairs: HashMap<_, _> = said.lines().filter_map(|line| line.strip_suffix('"')?.split_once("=\"")).collect();
        let setting = |name| pairs.get(name).filter(|value| !value.is_empty()).map(|value| value.to_string());
        let path = |name| setting(name).map(|path| self.directory().join(path).display().to_string());
        // Helm joins groups with commas, and a group from a flag may hold one.
        let mut groups = call.values("kube-as-group");
        if groups.is_empty() {
            groups.extend(pairs.get("HELM_KUBEASGROUPS").into_iter().flat_map(|list| list.split_terminator(',')));
        }
        let connection = Connection {
            context: setting("HELM_KUBECONTEXT"),
            kubeconfig: path("KUBECONFIG"),
            server: setting("HELM_KUBEAPISERVER"),
            user: setting("HELM_KUBEASUSER"),
            ca_file: path("HELM_KUBECAFILE"),
            tls_server_name: setting("HELM_KUBETLS_SERVER_NAME"),
            token: setting(TOKEN_VARIABLE),
            groups: groups.into_iter().map(Into::into).collect(),
            skips_tls_verification: pairs.get("HELM_KUBEINSECURE_SKIP_TLS_VERIFY") == Some(&"true"),
        };
        let namespace = setting("HELM_NAMESPACE").context("`helm env` names no namespace")?;
        Ok(Settings { namespace, plugins: setting("HELM_PLUGINS").unwrap_or_default(), connection })
    }

    /// What a revision applied, by default the last one. `None` if there is no such release or revision.
    pub fn manifest(
        &self,
        call: &Call,
        namespace: &str,
        release: &str,
        revision: Option<u32>,
    ) -> Result<Option<String>> {
        let revision = format!("--revision={}", revision.unwrap_or(0));
        self.ask_about(call, &["get", "manifest", &revision], namespace, release)
    }

    /// Newest first.
    pub fn history(&self, call: &Call, namespace: &str, release: &str) -> Result<Vec<Revision>> {
        #[derive(Deserialize)]
        struct Row {
            revision: u32,
            status: String,
        }
        let said = self.ask_about(call, &["history", "--output=json"], namespace, release)?;
        let mut rows: Vec<Row> =
            serde_json::from_str(said.as_deref().unwrap_or("[]")).context("cannot read `helm history`")?;
        rows.sort_by_key(|row| std::cmp::Reverse(row.revision));
        Ok(rows
            .iter()
            .map(|row| Revision {
                number: row.revision,
                is_deployed: row.status == "deployed",
                has_succeeded: matches!(row.status.as_str(), "deployed" | "superseded"),
            })
            .collect())
    }

    /// Whether the release was last applied server-side. `None` if Helm cannot tell, as before the first install.
    pub fn apply_method(&self, call: &Call, namespace: &str, release: &str) -> Option<bool> {
        Some(self.metadata(call, namespace, release)?["applyMethod"] == "ssa")
    }

    pub(super) fn chart_version(&self, call: &Call, namespace: &str, release: &str) -> Option<String> {
        self.metadata(call, namespace, release)?["version"].as_str().map(Into::into)
    }

    fn metadata(&self, call: &Call, namespace: &str, release: &str) -> Option<serde_json::Value> {
        serde_json::from_str(&self.ask_about(call, &["get", "metadata", "--output=json"], namespace, release).ok()??)
            .ok()
    }

    fn ask_about(&self, call: &Call, question: &[&str], namespace: &str, release: &str) -> Result<Option<String>> {
        match self.ask(call, question, &["--namespace", namespace, "--", release]) {
            Err(error) if error.to_string().ends_with("release: not found") => Ok(None),
            said => said.map(Some),
        }
    }

    fn ask(&self, call: &Call, question: &[&str], subject: &[&str]) -> Result<String> {
        let (mut command, call) = self.command_for(call);
        capture(command.env_remove("HELM_DEBUG").args(question).args(call.connection()).args(subject))
    }
}

fn is_certwire(program: &Path) -> bool {
    let has_its_name = |path: &Path| path.file_name().is_some_and(|name| name == "certwire" || name == STAND_IN);
    let is_this_file = env::current_exe().and_then(|own| same_file::is_same_file(own, program)).unwrap_or(false);
    is_this_file || has_its_name(program) || program.canonicalize().is_ok_and(|target| has_its_name(&target))
}

/// The major version of Helm's CLI, by the main package in Go's build information. That lies near the end of the file.
pub(super) fn built_major(program: &Path) -> Option<u32> {
    const BEFORE: &[u8] = b"path\thelm.sh/helm/v";
    const AFTER: &[u8] = b"/cmd/helm\n";
    const STEP: usize = 1 << 17;
    let file = File::open(program).ok()?;
    let length = usize::try_from(file.metadata().ok()?.len()).ok()?;
    let mut buffer = vec![0; length.min(STEP + BEFORE.len() + AFTER.len())];
    (0..length).step_by(STEP).rev().find_map(|start| {
        let size = buffer.len().min(length - start);
        let chunk = &mut buffer[..size];
        file.read_exact_at(chunk, start.try_into().ok()?).ok()?;
        memmem::find_iter(chunk, BEFORE).find_map(|at| {
            let (digit, rest) = chunk[at + BEFORE.len()..].split_first()?;
            char::from(*digit).to_digit(10).filter(|_| rest.starts_with(AFTER))
        })
    })
}
