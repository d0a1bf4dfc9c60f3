//! The Helm that started certwire as its post-renderer. It tells a post-renderer nothing, so its call is read from
//! Linux's `/proc`. Where there is none, no Helm is found.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::parent_id;
use std::path::PathBuf;

use rustix::fs::{Mode, OFlags};

use super::program::{Parent, built_major};
use super::{Call, Helm, Verb};

const SHELLS: [&str; 8] = ["sh", "ash", "bash", "busybox", "dash", "fish", "ksh", "zsh"];
/// A script around certwire is one shell, and a pipeline or subshell in it another.
const MOST_SHELLS: usize = 2;

impl Helm {
    /// `None` in a plain pipe, and under a host that embeds Helm.
    pub fn parent() -> Option<(Self, Call)> {
        let process = Process(parent_id()).past_shells(MOST_SHELLS)?;
        let call = Call::parse(process.arguments()?);
        let renders = matches!(call.verb(), Verb::Install | Verb::Upgrade | Verb::Template);
        call.flag("post-renderer").filter(|renderer| renders && !renderer.is_empty())?;
        let link = process.file("exe");
        let major = built_major(&link)?;
        // The link still runs when the file has been replaced, but says nothing in a message.
        let program = fs::read_link(&link).ok().filter(|path| same_file::is_same_file(path, &link).unwrap_or(false));
        let directory = fs::read_link(process.file("cwd")).ok().filter(|path| path.is_dir());
        let parent = Parent { id: process.0, directory: directory.unwrap_or(".".into()) };
        Some((Self::new(program.unwrap_or(link), major, Some(parent)), call))
    }

    /// Writes to the stderr of the parent, which discards certwire's own, or else to the terminal.
    pub fn tell(&self, text: &str) -> bool {
        let write = |file: Option<File>| file.is_some_and(|mut file| file.write_all(text.as_bytes()).is_ok());
        let process = self.parent.as_ref().map(|parent| Process(parent.id));
        write(process.and_then(|process| process.shared_stderr().or_else(|| process.reopened_stderr())))
            || write(File::options().write(true).open("/dev/tty").ok())
    }
}

struct Process(u32);

impl Process {
    fn file(&self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.0).into()
    }

    fn field(&self, file: &str, label: &str) -> Option<String> {
        let text = fs::read_to_string(self.file(file)).ok()?;
        text.lines().find_map(|line| line.strip_prefix(label)).map(|value| value.trim().into())
    }

    fn parent(&self) -> Option<Self> {
        self.field("status", "PPid:")?.parse().ok().map(Self)
    }

    /// Itself or its nearest ancestor that is no shell, with at most so many shells before it.
    fn past_shells(self, most: usize) -> Option<Self> {
        if self.is_shell() { self.parent()?.past_shells(most.checked_sub(1)?) } else { Some(self) }
    }

    fn is_shell(&self) -> bool {
        fs::read_link(self.file("exe")).is_ok_and(|program| SHELLS.iter().any(|shell| program.ends_with(shell)))
    }

    fn arguments(&self) -> Option<Vec<String>> {
        let line = fs::read(self.file("cmdline")).ok()?;
        Some(String::from_utf8_lossy(&line).split_terminator('\0').skip(1).map(Into::into).collect())
    }

    /// The very descriptor, with its position in a file. Most systems allow this only to root.
    #[cfg(target_os = "linux")]
    fn shared_stderr(&self) -> Option<File> {
        use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};
        let process = pidfd_open(Pid::from_raw(self.0.try_into().ok()?)?, PidfdFlags::empty()).ok()?;
        pidfd_getfd(process, 2, PidfdGetfdFlags::empty()).ok().map(File::from)
    }

    #[cfg(not(target_os = "linux"))]
    fn shared_stderr(&self) -> Option<File> {
        None
    }

    /// Not a file that Helm writes at a position of its own, since it would write over what was added.
    fn reopened_stderr(&self) -> Option<File> {
        // A named pipe that nobody reads would block the opening.
        let flags = OFlags::WRONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(self.file("fd/2"), flags, Mode::empty()).ok()?);
        rustix::fs::fcntl_setfl(&file, OFlags::APPEND).ok()?;
        let helms = OFlags::from_bits_retain(u32::from_str_radix(&self.field("fdinfo/2", "flags:")?, 8).ok()?);
        (helms.contains(OFlags::APPEND) || !file.metadata().ok()?.is_file()).then_some(file)
    }
}
