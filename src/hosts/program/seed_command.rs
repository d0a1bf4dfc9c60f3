//! The user's command that prints the seed, such as a secret manager's client.

use std::path::Path;
use std::process::Stdio;

use zeroize::Zeroizing;

use crate::finding::{Code, Result};

/// A program and its arguments. Messages name only the program, since an argument may be a token.
pub struct SeedCommand {
    program: String,
    arguments: Vec<String>,
}

impl SeedCommand {
    /// Splits the line into words by a POSIX shell's quoting, and expands nothing.
    pub fn parse(line: &str) -> Result<Self> {
        let fault = |why, fix| Code::BadSeed.says(format!("the seed command {why}")).fix(fix).fail();
        match shlex::split(line).as_deref() {
            None => fault("ends inside quotes or with a backslash", "quote its words as in a shell"),
            Some([]) => fault("is empty", "name a program that prints the seed"),
            Some([first, ..]) if first.contains('=') && !Path::new(first).is_file() => {
                fault("starts by setting a variable, and no shell runs it", "put `env` before it")
            }
            Some([program, arguments @ ..]) => Ok(Self { program: program.clone(), arguments: arguments.into() }),
        }
    }

    pub fn arguments(&self) -> &[String] {
        &self.arguments
    }

    /// What it prints. Its stderr is certwire's, so that it can ask for a login; stdin is left for the manifests.
    pub fn run(&self, folder: Option<&Path>) -> Result<Zeroizing<String>> {
        let program = &self.program;
        let mut command = super::command(program);
        command.args(&self.arguments).stdin(Stdio::null()).stderr(Stdio::inherit());
        if let Some(folder) = folder {
            command.current_dir(folder);
        }
        let output = command.output().map_err(|error| {
            Code::BadSeed
                .says(format!("cannot run the seed command `{program}`: {error}"))
                .fix("name a program on PATH, or give its whole path. No shell runs it, so `~` and `$NAME` stay text")
        })?;
        let printed = Zeroizing::new(output.stdout);
        if !output.status.success() {
            let finding = Code::BadSeed.says(format!("the seed command `{program}` failed ({})", output.status));
            return finding.fix("run it by hand to see why. No shell runs it: for a pipe, use `sh -c '…'`").fail();
        }
        Ok(Zeroizing::new(String::from_utf8_lossy(&printed).into_owned()))
    }
}
