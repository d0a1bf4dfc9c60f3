//! Catches the signals that would end certwire before Helm has wound up and the temporary files are gone.

use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ExitStatus};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};
use signal_hook::{SigId, flag, low_level};

/// Shells report a death by signal as this plus its number.
const SIGNALLED: i32 = 128;
const INTERRUPTIONS: [i32; 3] = [SIGHUP, SIGINT, SIGTERM];
/// No signal tells of a child's end if certwire was started with SIGCHLD blocked.
const LONGEST_WAIT: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };

static INTERRUPTED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

/// The exit status that tells of a signal, once one has been caught.
pub fn interrupted() -> Option<u8> {
    INTERRUPTED.load(Ordering::SeqCst).try_into().ok().filter(|status| *status != 0)
}

/// Wakes a thread when certwire is interrupted or a child ends.
pub struct Signals {
    bell: UnixStream,
    handlers: Vec<SigId>,
}

impl Signals {
    /// From here on, for the life of the process, an interruption shows only in [`interrupted`].
    pub fn catch() -> Result<Self> {
        for signal in INTERRUPTIONS {
            flag::register_usize(signal, INTERRUPTED.clone(), (SIGNALLED + signal).try_into()?)?;
        }
        let (bell, ringer) = UnixStream::pair()?;
        bell.set_nonblocking(true)?;
        let ring_on = |signal| low_level::pipe::register(signal, ringer.try_clone()?);
        let handlers = INTERRUPTIONS.into_iter().chain([SIGCHLD]).map(ring_on).collect::<io::Result<_>>()?;
        Ok(Self { bell, handlers })
    }

    /// Sleeps until a signal has come since the last call, or `source` can be read.
    pub fn wait_or_read(&self, source: &impl AsFd) -> io::Result<()> {
        let mut sources = [PollFd::new(&self.bell, PollFlags::IN), PollFd::new(source, PollFlags::IN)];
        retry_on_intr(|| poll(&mut sources, Some(&LONGEST_WAIT)))?;
        // It is empty if `source` ended the wait.
        let _ = (&self.bell).read(&mut [0; 64]);
        Ok(())
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        for handler in &self.handlers {
            low_level::unregister(*handler);
        }
    }
}

pub fn status_of(status: ExitStatus) -> u8 {
    let code = status.code().or(status.signal().map(|signal| SIGNALLED + signal));
    code.and_then(|code| code.try_into().ok()).unwrap_or(1)
}

/// Asks Helm to stop, which lets it mark the release as failed. It may have ended already.
pub fn terminate(helm: &Child) {
    let _ = kill_process(Pid::from_child(helm), Signal::TERM);
}
