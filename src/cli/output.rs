//! Writes to stdout, stderr and files, and turns failures into exit statuses.

use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Context;

use super::redact;
use crate::finding::{self, Code, Finding, Severity};
use crate::hosts::helm_plugin;

/// Why a command failed.
pub struct Failure {
    /// With colours.
    text: String,
    status: u8,
}

impl Failure {
    pub fn of_the_call(text: String) -> Self {
        Self { text, status: 2 }
    }

    /// Passes on the status of a program that has spoken for itself.
    #[cfg(unix)]
    pub fn of_a_program(status: u8) -> Self {
        Self { text: String::new(), status }
    }

    /// Shows the errors among the findings; notes would only bury them.
    pub fn of(findings: &[Finding]) -> Self {
        let errors = || findings.iter().filter(|finding| finding.is_error());
        Self { text: render(errors()), status: if errors().any(|error| error.code.blames_the_call()) { 2 } else { 1 } }
    }

    pub fn report(self) -> ExitCode {
        tell(&self.text);
        ExitCode::from(self.status)
    }

    pub fn report_to_helm_4(self) -> ExitCode {
        let plain = anstream::adapter::strip_str(&redact::text(&self.text)).to_string();
        print([helm_plugin::error_document(plain.trim_end())]).map_or_else(Self::report, |()| ExitCode::SUCCESS)
    }
}

impl From<Box<Finding>> for Failure {
    fn from(finding: Box<Finding>) -> Self {
        Self::of(&[*finding])
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self::of(&[Code::BadCall.says(format!("{error:#}"))])
    }
}

pub fn render<'f>(findings: impl IntoIterator<Item = &'f Finding>) -> String {
    finding::grouped(findings).iter().map(|group| finding::render(group) + "\n").collect::<Vec<_>>().join("\n")
}

/// Writes to stdout. A reader that has gone is a failure: it has only a part of the manifests.
pub fn print(chunks: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Result<(), Failure> {
    let mut stdout = BufWriter::with_capacity(16 << 10, io::stdout().lock());
    let written = chunks.into_iter().try_for_each(|chunk| stdout.write_all(chunk.as_ref()));
    Ok(written.and_then(|()| stdout.flush()).context("cannot write the output")?)
}

/// The same for text with ANSI styles, which only a terminal gets.
pub fn print_styled(text: &str) -> Result<(), Failure> {
    match anstream::AutoStream::choice(&io::stdout()) {
        anstream::ColorChoice::Never => print(anstream::adapter::strip_str(text)),
        _ => print([text]),
    }
}

/// Writes to stderr, in colour only on a terminal. There is nowhere to report a failure to.
pub fn tell(text: &str) {
    if !text.is_empty() {
        let _ = anstream::stderr().write_all(redact::text(text).as_bytes());
    }
}

pub fn tell_warnings(findings: &[Finding]) {
    tell(&render(findings.iter().filter(|finding| finding.severity == Severity::Warning)));
}

/// What every command that transforms must say, terminal or not: the warnings, and last the step of a move.
pub fn what_matters(findings: &[Finding]) -> String {
    render(findings.iter().filter(|finding| finding.severity == Severity::Warning || finding.is_step_of_a_move()))
}

pub fn tell_what_matters(findings: &[Finding]) {
    tell(&what_matters(findings));
}

/// Helm discards a post-renderer's stderr, so this goes to Helm's own.
#[cfg(unix)]
pub fn tell_helm(helm: &crate::hosts::helm::Helm, text: &str) {
    if !text.is_empty() && !helm.tell(&anstream::adapter::strip_str(&redact::text(text)).to_string()) {
        tell(text);
    }
}

/// A file with mode 0600 and these bytes, safely on disk beside `path`, for the caller to move into place.
pub fn private_file_beside(path: &Path, bytes: &[u8]) -> io::Result<tempfile::NamedTempFile> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    Ok(file)
}
