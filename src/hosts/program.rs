//! Runs Helm, kubectl and other programs, which never get the seed.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};

pub use self::seed_command::SeedCommand;
#[cfg(unix)]
pub use self::signals::{Signals, interrupted, status_of, terminate};

mod seed_command;
#[cfg(unix)]
mod signals;

pub const SEED_FILE_VARIABLE: &str = "CERTWIRE_SEED_FILE";
pub const SEED_VARIABLE: &str = "CERTWIRE_SEED";
pub const SEED_COMMAND_VARIABLE: &str = "CERTWIRE_SEED_COMMAND";
pub const SEED_VARIABLES: [&str; 3] = [SEED_FILE_VARIABLE, SEED_VARIABLE, SEED_COMMAND_VARIABLE];

pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    for name in SEED_VARIABLES {
        command.env_remove(name);
    }
    command
}

/// Every program of this name, in the order of PATH.
pub fn on_path(name: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    let folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let file = format!("{}{}", name.as_ref().display(), env::consts::EXE_SUFFIX);
    let programs = folders.into_iter().flat_map(move |folder| std::path::absolute(folder.join(&file)));
    programs.filter(|program| is_executable(program))
}

fn is_executable(program: &Path) -> bool {
    #[cfg(unix)]
    if rustix::fs::access(program, rustix::fs::Access::EXEC_OK).is_err() {
        return false;
    }
    program.is_file()
}

pub fn spawn(command: &mut Command) -> Result<Child> {
    let program = command.get_program().display().to_string();
    command.spawn().with_context(|| format!("cannot run `{program}`, which certwire needs on PATH"))
}

/// What a program prints. Standard input is left for Helm's values.
pub fn capture(command: &mut Command) -> Result<String> {
    let output =
        spawn(command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()))?.wait_with_output()?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "`{}` failed: {}", command.get_program().display(), said.trim());
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

/// Runs both at once, since each only waits for another program. The second stays on this thread.
pub fn side_by_side<A: Send, B>(first: impl FnOnce() -> A + Send, second: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|scope| {
        let (first, second) = (scope.spawn(first), second());
        (first.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), second)
    })
}

/// kubectl sends one request after the other, so a few of them share a long list. The results are in its order.
pub fn in_shares<T: Sync, R: Send>(items: &[T], run: impl Fn(&[T]) -> R + Sync) -> Vec<R> {
    // Starting kubectl costs about as much as this many requests.
    const LEAST_SHARE: usize = 24;
    const MOST_PROGRAMS: usize = 4;
    let programs = (items.len() / LEAST_SHARE).clamp(1, MOST_PROGRAMS);
    std::thread::scope(|scope| {
        let shares = items.chunks(items.len().div_ceil(programs).max(1));
        let threads = Vec::from_iter(shares.map(|share| scope.spawn(|| run(share))));
        threads.into_iter().map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
    })
}

/// One word for a POSIX shell, to be shown to the user.
pub fn quoted(word: &str) -> String {
    // shlex would quote every `--flag=value` for its `=`. It fails only on a NUL, which no argument or path holds.
    let parts = word.split('=').map(|part| shlex::try_quote(part).unwrap_or(part.into()));
    Vec::from_iter(parts).join("=")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_cover_the_list_once_and_in_order() {
        for (length, programs) in [(0, 0), (1, 1), (47, 1), (49, 2), (1001, 4)] {
            let items = Vec::from_iter(0..length);
            let shares = in_shares(&items, <[_]>::to_vec);
            assert_eq!((shares.len(), shares.concat()), (programs, items));
        }
    }

    #[test]
    fn a_shell_reads_a_quoted_word_as_it_was() {
        assert_eq!(quoted("--set=a=b"), "--set=a=b");
        for word in ["", "=", "--set=a=", "--set=a={b,c}", "it's $HOME", "~/a b"] {
            assert_eq!(shlex::split(&quoted(word)), Some(vec![word.into()]));
        }
    }
}
