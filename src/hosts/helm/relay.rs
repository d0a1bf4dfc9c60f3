//! The post-renderer that Helm runs only hands the manifests to the certwire that started Helm, through a socket in a
//! private folder. So the seed and the dump stay in that one process, and its messages do not pass through Helm.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result};
use serde_json::json;
use tempfile::TempDir;

use super::{Call, Helm, Settings, flags};
use crate::hosts::program::{self, Signals};

/// The first argument of the post-renderer; the second is the socket.
pub const RELAY_FLAG: &str = "--helm-relay";
const SOCKET: &str = "socket";
const PLUGINS: &str = "plugins";
/// Not the name of the plugin that `certwire setup helm` installs.
const PLUGIN: &str = "certwire-relay";
/// Ends an answer, since Helm would delete whatever a truncated one lacks. No manifest holds this byte.
const END: u8 = 0;

pub struct Relay {
    folder: TempDir,
    listener: UnixListener,
    signals: Signals,
    is_helm_4: bool,
}

/// What becomes of a render.
pub enum Answer {
    Manifests(String),
    /// Helm fails, and says that its post-renderer did.
    Refuse,
    /// Kills Helm, which has recorded nothing yet and would report a failure that is none.
    StopQuietly,
}

impl Relay {
    /// Runs Helm with the relay in place of the call's post-renderer. The status is Helm's, or that of a signal which
    /// came before Helm had its manifests.
    pub fn run(
        helm: &Helm,
        settings: &Settings,
        call: &Call,
        stdout: Stdio,
        answer: impl FnMut(Vec<u8>) -> Answer,
    ) -> Result<u8> {
        let relay = Self::new(helm, settings)?;
        if let Some(status) = program::interrupted() {
            return Ok(status);
        }
        let (mut command, call) = helm.command_for(call);
        let call = call.without(&flags::POST_RENDERER).with(relay.attach_to(&mut command, settings)?);
        relay.serve(program::spawn(command.args(call.words()).stdout(stdout))?, answer)
    }

    pub(super) fn new(helm: &Helm, settings: &Settings) -> Result<Self> {
        let signals = Signals::catch().context("cannot catch signals")?;
        let private = fs::Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("certwire-").permissions(private).tempdir();
        let folder = folder.context("cannot make a temporary folder")?;
        let listener = UnixListener::bind(folder.path().join(SOCKET));
        let listener = listener.context("cannot make a socket in the temporary folder; try a shorter TMPDIR")?;
        listener.set_nonblocking(true)?;
        if helm.is_4() {
            let written = write_plugins(&folder.path().join(PLUGINS), &settings.plugins);
            written.context("cannot make a temporary Helm plugin")?;
        }
        Ok(Self { folder, listener, signals, is_helm_4: helm.is_4() })
    }

    /// Sets Helm's variables, and returns the flags that it needs.
    pub(super) fn attach_to(&self, helm: &mut Command, settings: &Settings) -> Result<Vec<String>> {
        let renderer = if self.is_helm_4 {
            helm.env("HELM_PLUGINS", self.folder.path().join(PLUGINS));
            PLUGIN.into()
        } else {
            env::current_exe()?
        };
        // In a variable, the namespace yields to the call's own flag wherever that stands.
        helm.env("HELM_NAMESPACE", &settings.namespace);
        Ok(vec![
            format!("--post-renderer={}", renderer.display()),
            format!("--post-renderer-args={RELAY_FLAG}"),
            format!("--post-renderer-args={}", self.folder.path().join(SOCKET).display()),
        ])
    }

    /// Answers Helm's renders until it ends.
    pub(super) fn serve(self, mut helm: Child, mut answer: impl FnMut(Vec<u8>) -> Answer) -> Result<u8> {
        let (mut has_manifests, mut is_stopping) = (false, false);
        loop {
            if let Some(status) = helm.try_wait()? {
                return Ok(program::interrupted().filter(|_| !has_manifests).unwrap_or(program::status_of(status)));
            } else if program::interrupted().is_some() && !std::mem::replace(&mut is_stopping, true) {
                program::terminate(&helm);
            }
            let Some((mut stream, manifests)) = self.request()? else {
                self.signals.wait_or_read(&self.listener)?;
                continue;
            };
            let answer = if is_stopping { Answer::Refuse } else { answer(manifests) };
            match answer {
                Answer::Manifests(manifests) if program::interrupted().is_none() => {
                    // If the post-renderer has gone, Helm fails and says so.
                    let _ = stream.write_all(manifests.as_bytes()).and_then(|()| stream.write_all(&[END]));
                    has_manifests = true;
                }
                Answer::StopQuietly => helm.kill()?,
                Answer::Manifests(_) | Answer::Refuse => {}
            }
        }
    }

    /// The render that is waiting, if there is one. Dropping its stream fails it.
    fn request(&self) -> io::Result<Option<(UnixStream, Vec<u8>)>> {
        let mut stream = match self.listener.accept() {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(None),
            accepted => accepted?.0,
        };
        stream.set_nonblocking(false)?;
        let mut manifests = Vec::new();
        stream.read_to_end(&mut manifests)?;
        Ok(Some((stream, manifests)))
    }
}

/// Helm looks for downloaders in a single folder, so the user's plugins are linked into this one.
fn write_plugins(folder: &Path, users: &str) -> io::Result<()> {
    let own = folder.join(PLUGIN);
    fs::create_dir_all(&own)?;
    symlink(env::current_exe()?, own.join("certwire"))?;
    let manifest = json!({
        "apiVersion": "v1",
        "name": PLUGIN,
        "version": env!("CARGO_PKG_VERSION"),
        "type": "postrenderer/v1",
        "runtime": "subprocess",
        "runtimeConfig": {"platformCommand": [{"command": "${HELM_PLUGIN_DIR}/certwire"}]},
    });
    fs::write(own.join("plugin.yaml"), manifest.to_string())?;
    for plugin in env::split_paths(users).flat_map(fs::read_dir).flatten().flatten() {
        let link = folder.join(plugin.file_name());
        if !link.is_symlink() && link != own {
            symlink(std::path::absolute(plugin.path())?, link)?;
        }
    }
    Ok(())
}

/// The post-renderer's side: hands stdin over. There is no answer if the manifests were refused.
pub fn exchange(socket: &Path) -> Result<Option<Vec<u8>>> {
    let exchange = || -> io::Result<Vec<u8>> {
        let mut stream = UnixStream::connect(socket)?;
        io::copy(&mut io::stdin().lock(), &mut stream)?;
        stream.shutdown(Shutdown::Write)?;
        let mut answer = Vec::new();
        stream.read_to_end(&mut answer)?;
        Ok(answer)
    };
    let mut answer = exchange().context("cannot reach the certwire that started Helm")?;
    Ok((answer.pop() == Some(END)).then_some(answer))
}
