//! Keeps an option that names an output from destroying an input.

use std::path::{Path, PathBuf};

use same_file::Handle;

use crate::finding::{Code, Result};
use crate::hosts::input::Input;
use crate::survey;

/// Fails if `output` is one of `inputs` or the file behind stdin, under whatever name or link.
pub fn spare_inputs(option: &str, output: &Path, inputs: &[PathBuf]) -> Result<()> {
    let Some(target) = regular_file(output) else { return Ok(()) };
    let mut inputs = inputs.iter().filter_map(|input| regular_file(input)).chain(Handle::stdin());
    if inputs.any(|input| input == target) { refuse(option, output, "is an input of this command") } else { Ok(()) }
}

/// Fails if `output` holds a certificate or key. A configuration with a fault cannot tell which such files it names.
pub fn spare_pem(option: &str, output: &Path) -> Result<()> {
    let is_pem = |text: &str| {
        text.lines().any(|line| line.starts_with("-----BEGIN")) || !survey::scan(text.as_bytes()).is_empty()
    };
    if output.is_file() && Input::file(output).is_ok_and(|file| is_pem(file.text())) {
        refuse(option, output, "holds a certificate or key")
    } else {
        Ok(())
    }
}

/// Opening a named pipe would wait for its other end, and a pipe or a terminal has nothing to lose.
fn regular_file(path: &Path) -> Option<Handle> {
    path.is_file().then(|| Handle::from_path(path).ok()).flatten()
}

fn refuse(option: &str, output: &Path, why: &str) -> Result<()> {
    let finding = Code::BadCall.says(format!("`{option}` would write over {}, which {why}", output.display()));
    finding.fix(format!("give `{option}` another path")).fail()
}
