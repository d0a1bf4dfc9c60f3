//! The seed file, and its rotation. Every copy of its text that is made here is zeroized when it is dropped.

use std::ops::Range;
use std::str::FromStr;

use zeroize::Zeroizing;

use super::error::Error;
use super::seed::{Fingerprint, SEED_BYTES, Seed, from_base64, is_hex};

const NEXT: &str = "next";
const PREVIOUS: &str = "previous";
/// The columns at which `openssl` and `base64` wrap their output.
const WRAP_COLUMNS: [usize; 2] = [64, 76];
const NEW_SEED_HINT: &str = "make a seed with `certwire seed new FILE`";

/// The seed that signs and, during rotation, one more that is trusted.
#[derive(Clone, Debug)]
pub struct Seeds {
    signer: Seed,
    trusted: Option<Seed>,
    rotation: Option<RotationStep>,
}

impl Seeds {
    pub fn signer(&self) -> &Seed {
        &self.signer
    }

    /// The signer comes first.
    pub fn all(&self) -> impl Iterator<Item = &Seed> {
        std::iter::once(&self.signer).chain(&self.trusted)
    }

    /// The state of an unfinished rotation.
    pub fn rotation(&self) -> Option<RotationStep> {
        self.rotation
    }

    /// Whether either seed has this fingerprint.
    pub fn has(&self, fingerprint: Fingerprint) -> bool {
        self.all().any(|seed| seed.fingerprint() == fingerprint)
    }
}

impl From<Seed> for Seeds {
    fn from(signer: Seed) -> Self {
        Seeds { signer, trusted: None, rotation: None }
    }
}

impl FromStr for Seeds {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Ok(SeedFile::parse(text)?.seeds)
    }
}

/// The state in which [`rotate`] left the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RotationStep {
    NextTrusted,
    NextSigns,
    PreviousDropped,
}

/// Advances a seed file by one step, keeping its comments and line ends. Only the first step uses `fresh`.
pub fn rotate(seed_file: &str, fresh: Seed) -> Result<(Zeroizing<String>, RotationStep), Error> {
    let SeedFile { signer, trusted, .. } = SeedFile::parse(seed_file)?;
    Ok(match trusted {
        None => {
            let line_end = if seed_file.contains("\r\n") { "\r\n" } else { "\n" };
            let unfinished = if seed_file.ends_with('\n') { "" } else { line_end };
            (join(&[seed_file, unfinished, NEXT, " ", &fresh.to_hex(), line_end]), RotationStep::NextTrusted)
        }
        Some(next) if next.keyword == Some(NEXT) => {
            let mut edits = [(signer.prefix, format!("{PREVIOUS} ")), (next.prefix, String::new())];
            edits.sort_by_key(|(range, _)| std::cmp::Reverse(range.start));
            let mut text = join(&[seed_file]);
            for (range, prefix) in edits {
                text = join(&[&text[..range.start], &prefix, &text[range.end..]]);
            }
            (text, RotationStep::NextSigns)
        }
        Some(previous) => {
            // An install that missed a step still runs on this seed, so it must not be lost.
            let lines = &seed_file[previous.lines.clone()];
            let line_end = &lines[lines.trim_end_matches(['\r', '\n']).len()..];
            let (before, after) = (&seed_file[..previous.lines.start], &seed_file[previous.lines.end..]);
            (join(&[before, "# retired ", &previous.value, line_end, after]), RotationStep::PreviousDropped)
        }
    })
}

/// Joins secret text in one allocation. A string that grows leaves copies in freed memory.
fn join(parts: &[&str]) -> Zeroizing<String> {
    Zeroizing::new(parts.concat())
}

struct SeedFile {
    seeds: Seeds,
    signer: SeedLine,
    trusted: Option<SeedLine>,
}

impl SeedFile {
    fn parse(text: &str) -> Result<Self, Error> {
        let (mut signer, mut trusted) = (None, None);
        for entry in SeedLine::all(text) {
            let seed = Seed::decode(&entry.value).map_err(|fault| entry.error(fault, NEW_SEED_HINT))?;
            match entry.keyword {
                None if signer.is_some() => {
                    let fix = "join the lines of one seed, or start a second seed with `next` or `previous`";
                    return Err(entry.error("is a second seed", fix));
                }
                Some(_) if trusted.is_some() => {
                    return Err(entry.error("is a second `next` or `previous` seed", "keep only one of them"));
                }
                None => signer = Some((entry, seed)),
                Some(_) => trusted = Some((entry, seed)),
            }
        }
        match (signer, trusted) {
            (None, None) => Err(Error::new(format!("there is no seed in it; {NEW_SEED_HINT}"))),
            (None, Some((entry, _))) => {
                Err(entry.error("is only trusted, and no seed signs", "put back the line with the seed alone"))
            }
            (Some((_, signer)), Some((entry, other))) if signer.is_same_as(&other) => {
                Err(entry.error("repeats the seed that signs", "remove it and run `certwire seed rotate FILE`"))
            }
            (Some((signer, seed)), trusted) => {
                let (trusted, other) = trusted.unzip();
                let rotation = trusted.as_ref().map(|line| match line.keyword {
                    Some(NEXT) => RotationStep::NextTrusted,
                    _ => RotationStep::NextSigns,
                });
                Ok(SeedFile { seeds: Seeds { signer: seed, trusted: other, rotation }, signer, trusted })
            }
        }
    }
}

/// One seed in the file: a line, or two if its base64 is wrapped.
struct SeedLine {
    line_number: usize,
    lines: Range<usize>,
    /// The keyword and the blanks after it.
    prefix: Range<usize>,
    keyword: Option<&'static str>,
    value: Zeroizing<String>,
}

impl SeedLine {
    fn all(text: &str) -> Vec<SeedLine> {
        // Every line end becomes LF. The length stays the same, so that the ranges also apply to the original.
        let replace = |text: &str, from, to| Zeroizing::new(Vec::from_iter(text.split(from)).join(to));
        let text = replace(&replace(text, "\r\n", " \n"), "\r", "\n");
        let body = text.trim_start_matches('\u{feff}');
        let mut end = text.len() - body.len();
        let mut entries: Vec<SeedLine> = Vec::new();
        for (line, line_number) in body.split_inclusive('\n').zip(1..) {
            let lines = end..end + line.len();
            end = lines.end;
            let line = line.trim_start();
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let keyword = [NEXT, PREVIOUS].into_iter().find(|word| line.split_whitespace().next() == Some(word));
            let value = line[keyword.map_or(0, str::len)..].trim_start();
            let prefix = end - line.len()..end - value.len();
            let entry = SeedLine { line_number, lines, prefix, keyword, value: join(&[value.trim_end()]) };
            match entries.last_mut() {
                Some(last) if last.wraps_into(&entry) => {
                    last.value = join(&[&last.value, &entry.value]);
                    last.lines.end = end;
                }
                _ => entries.push(entry),
            }
        }
        entries
    }

    /// A line that could be a seed by itself is never joined: that would silently change every key.
    fn wraps_into(&self, next: &SeedLine) -> bool {
        let is_full = WRAP_COLUMNS.contains(&self.value.len()) && !is_hex(&self.value);
        let is_rest = next.keyword.is_none() && from_base64(&next.value).is_some_and(|rest| rest.len() < SEED_BYTES);
        is_full && is_rest && self.lines.end == next.lines.start
    }

    fn error(&self, fault: &str, fix: &str) -> Error {
        Error::new(format!("line {} {fault}; {fix}", self.line_number))
    }
}
