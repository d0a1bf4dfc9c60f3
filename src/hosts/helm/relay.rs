//! The post-renderer that Helm runs only hands the manifests to `certwire helm`, through a socket in a private
//! folder. So the seed and the dump stay in that one process, and its messages do not pass through Helm.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use serde_json::json;
use tempfile::TempDir;

/// The first argument of the post-renderer; the second is the socket.
pub const RELAY_FLAG: &str = "--helm-relay";
const SOCKET: &str = "socket";
/// Not the name of the plugin that `certwire setup helm` installs.
const PLUGIN: &str = "certwire-relay";
/// Ends an answer, since Helm would delete whatever a truncated one lacks. No manifest holds this byte.
const END: u8 = 0;

pub struct Relay {
    folder: TempDir,
    listener: UnixListener,
    is_helm_4: bool,
}

/// The manifests of one render. Dropping it fails that render.
pub struct PendingRender {
    pub manifests: Vec<u8>,
    stream: UnixStream,
}

impl Relay {
    /// `plugins` is Helm's list of plugin folders.
    pub fn new(is_helm_4: bool, plugins: &str) -> Result<Self> {
        let private = fs::Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("certwire-").permissions(private).tempdir();
        let folder = folder.context("cannot make a temporary folder")?;
        let listener = UnixListener::bind(folder.path().join(SOCKET));
        let listener = listener.context("cannot make a socket in the temporary folder; try a shorter TMPDIR")?;
        listener.set_nonblocking(true)?;
        if is_helm_4 {
            write_plugins(&folder.path().join("plugins"), plugins).context("cannot make a temporary Helm plugin")?;
        }
        Ok(Self { folder, listener, is_helm_4 })
    }

    pub fn attach_to(&self, helm: &mut Command) -> Result<()> {
        helm.arg("--post-renderer");
        if self.is_helm_4 {
            helm.arg(PLUGIN).env("HELM_PLUGINS", self.folder.path().join("plugins"));
        } else {
            helm.arg(env::current_exe()?);
        }
        helm.args(["--post-renderer-args", RELAY_FLAG, "--post-renderer-args"]).arg(self.folder.path().join(SOCKET));
        Ok(())
    }

    /// The render that is waiting, if there is one.
    pub fn request(&self) -> io::Result<Option<PendingRender>> {
        let mut stream = match self.listener.accept() {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(None),
            accepted => accepted?.0,
        };
        stream.set_nonblocking(false)?;
        let mut manifests = Vec::new();
        stream.read_to_end(&mut manifests)?;
        Ok(Some(PendingRender { manifests, stream }))
    }
}

impl PendingRender {
    /// If the post-renderer has gone, Helm fails and says so.
    pub fn answer(mut self, manifests: &str) {
        let _ = self.stream.write_all(manifests.as_bytes()).and_then(|()| self.stream.write_all(&[END]));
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
