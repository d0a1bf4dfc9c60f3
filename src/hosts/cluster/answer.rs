//! Runs kubectl for a bounded time, and sorts out what it says. What it prints stays in memory.

use std::io::Read;
use std::process::Stdio;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::{Cluster, failure};
use crate::finding::Result;

/// How long kubectl may take before certwire asks whether the API server is there, and how long it has for that.
const PATIENCE: Duration = Duration::from_secs(8);
/// For a server that is there, and never finishes.
const LONGEST_READ: Duration = Duration::from_secs(300);

/// kubectl goes on after an object or kind that it cannot read, and prints the rest.
pub struct Answer {
    pub printed: String,
    /// Empty if it succeeded.
    pub complaints: Vec<String>,
}

impl Answer {
    pub fn whole(self) -> Result<String> {
        self.complaints.first().map_or(Ok(self.printed), |said| Err(failure::failed(said)))
    }
}

impl Cluster {
    /// `--request-timeout` is no bound: kubectl retries, and in a pod the flag makes it ignore the service account.
    pub(super) fn ask(&self, arguments: &[&str], input: Stdio) -> Result<Answer> {
        let is_there =
            || self.run(&["version"], Stdio::null(), &|_| false).is_ok_and(|it| it.printed.contains("Server Version"));
        self.run(arguments, input, &|waited| waited < LONGEST_READ && is_there())
    }

    fn run(&self, arguments: &[&str], input: Stdio, waits_on: &dyn Fn(Duration) -> bool) -> Result<Answer> {
        let (mut kubectl, start) = (self.command()?, Instant::now());
        kubectl.args(arguments).stdin(input).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = kubectl.spawn().map_err(|error| failure::not_started(&error))?;
        let (stdout, stderr) = (drain(child.stdout.take()), drain(child.stderr.take()));
        let printed = loop {
            match stdout.recv_timeout(PATIENCE) {
                Ok(printed) => break printed,
                Err(RecvTimeoutError::Timeout) if waits_on(start.elapsed()) => {}
                Err(_) => {
                    // It may have ended during the question.
                    if let Ok(printed) = stdout.try_recv() {
                        break printed;
                    }
                    let _ = child.kill().and_then(|()| child.wait());
                    return Err(failure::silent(start.elapsed()));
                }
            }
        };
        let status = child.wait().map_err(|error| failure::failed(&error.to_string()))?;
        if status.success() {
            return Ok(Answer { printed, complaints: Vec::new() });
        }
        let said = stderr.recv_timeout(PATIENCE).unwrap_or_default();
        let complaints: Vec<_> = said.lines().map(str::trim).filter(|line| !is_aside(line)).map(Into::into).collect();
        if complaints.is_empty() {
            return Err(failure::failed(&format!("it ended with {status}")));
        }
        Ok(Answer { printed, complaints })
    }
}

/// Nothing waits for the thread: a credential plugin may hold the pipe after kubectl is gone.
fn drain(pipe: Option<impl Read + Send + 'static>) -> Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut bytes = Vec::new();
        pipe?.read_to_end(&mut bytes).ok()?;
        sender.send(String::from_utf8_lossy(&bytes).into_owned()).ok()
    });
    receiver
}

/// A warning, a hint, or a line of client-go's log, which starts like `E0102`.
fn is_aside(line: &str) -> bool {
    let is_logged = matches!(line.as_bytes(), [b'I' | b'W' | b'E', b'0' | b'1', b'0'..=b'9', ..]);
    is_logged || line.is_empty() || line.starts_with("Warning:") || line.starts_with("ensure CRDs are installed")
}
