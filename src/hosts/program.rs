//! Runs Helm and kubectl, which never get the seed.

use std::ffi::OsStr;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

pub const SEED_FILE_VARIABLE: &str = "CERTWIRE_SEED_FILE";
pub const SEED_VARIABLE: &str = "CERTWIRE_SEED";

/// Shells report a death by signal as this plus its number.
const SIGNALLED: i32 = 128;

pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_remove(SEED_VARIABLE).env_remove(SEED_FILE_VARIABLE);
    command
}

pub fn helm() -> Command {
    command(std::env::var_os("HELM_BIN").filter(|path| !path.is_empty()).unwrap_or("helm".into()))
}

pub fn spawn(command: &mut Command) -> Result<Child> {
    let program = command.get_program().display().to_string();
    command.spawn().with_context(|| format!("cannot run `{program}`, which `certwire helm` needs on PATH"))
}

/// What a program prints. Standard input is left for Helm's values.
pub fn capture(command: &mut Command) -> Result<String> {
    let output =
        spawn(command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()))?.wait_with_output()?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "`{}` failed: {}", command.get_program().display(), said.trim());
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

pub fn status_of(status: ExitStatus) -> u8 {
    status
        .code()
        .or(status.signal().map(|signal| SIGNALLED + signal))
        .and_then(|code| code.try_into().ok())
        .unwrap_or(1)
}

/// Catches the signals that would end certwire before Helm has wound up and the temporary files are gone.
pub struct Interruption(Arc<AtomicUsize>);

impl Interruption {
    pub fn catch() -> Result<Self> {
        let status = Arc::new(AtomicUsize::new(0));
        for signal in [SIGHUP, SIGINT, SIGTERM] {
            signal_hook::flag::register_usize(signal, status.clone(), (SIGNALLED + signal).try_into()?)?;
        }
        Ok(Self(status))
    }

    /// The exit status that tells of the signal, once one has come.
    pub fn status(&self) -> Option<u8> {
        self.0.load(Ordering::SeqCst).try_into().ok().filter(|status| *status != 0)
    }
}

/// Asks Helm to stop, which lets it mark the release as failed. It may have ended already.
pub fn terminate(helm: &Child) {
    let _ = kill_process(Pid::from_child(helm), Signal::TERM);
}
