//! The seed, its file, and rotation.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use hkdf::Hkdf;
use sha2::Sha256;

use super::{Error, guessable, hash};

const SEED_BYTES: usize = 32;
const NEXT: &str = "next";
const PREVIOUS: &str = "previous";
/// The columns at which `openssl` and `base64` wrap their output.
const WRAP_COLUMNS: [usize; 2] = [64, 76];
const MAKE_ONE: &str = "make a seed with `certwire seed new FILE`";
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// The secret from which every key is derived.
#[derive(Clone)]
pub struct Seed(Vec<u8>);

impl Seed {
    pub fn random() -> Result<Seed, Error> {
        let mut bytes = vec![0; SEED_BYTES];
        getrandom::fill(&mut bytes).map_err(|error| Error::new(format!("the system gave no random bytes: {error}")))?;
        Ok(Seed(bytes))
    }

    /// Its hex starts with a letter: YAML would read `13342e14` as a number wherever it stood without quotes.
    pub fn fingerprint(&self) -> Fingerprint {
        let [first, second, third, fourth] = self.expand("fingerprint", &[]);
        Fingerprint([first | 0xc0, second, third, fourth])
    }

    /// The text of a new seed file.
    pub fn to_file(&self) -> String {
        format!("# certwire seed. Every key derives from it: keep it secret, and keep a copy.\n{}\n", self.to_hex())
    }

    pub(super) fn expand<const N: usize>(&self, purpose: &str, parts: &[&[u8]]) -> [u8; N] {
        const { assert!(N <= 32) };
        let mut output = [0; N];
        // HKDF fails only when it is asked for more than 255 blocks.
        let _ = Hkdf::<Sha256>::new(None, &self.0).expand(&hash::frame(purpose, parts), &mut output);
        output
    }

    fn to_hex(&self) -> String {
        hex::encode(&self.0)
    }

    fn decode(text: &str) -> Result<Seed, &'static str> {
        let bytes = if is_hex(text) {
            hex::decode(text).map_err(|_| "has an odd number of hex digits")?
        } else {
            BASE64.decode(text).map_err(|_| "is neither hex nor base64 (a passphrase cannot be a seed)")?
        };
        if bytes.len() < SEED_BYTES {
            Err("is too short: a seed has at least 32 bytes, which are 64 hex digits or 44 characters of base64")
        } else if guessable::is_text(&bytes) {
            Err("decodes to text, so it is a passphrase or was encoded twice")
        } else if guessable::is_pattern(&bytes) {
            Err("is not random, so it could be guessed")
        } else if !is_hex(text) && guessable::reads_as_words(text) {
            Err("reads as a passphrase, which could be guessed")
        } else {
            Ok(Seed(bytes))
        }
    }
}

impl fmt::Debug for Seed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Seed(fingerprint {})", self.fingerprint())
    }
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Names a seed in public.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fingerprint(pub(super) [u8; 4]);

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&hex::encode(self.0))
    }
}

impl FromStr for Fingerprint {
    type Err = Error;

    // The text is not quoted, since it may be the seed itself, put in the wrong place.
    fn from_str(text: &str) -> Result<Self, Error> {
        hex::FromHex::from_hex(text)
            .map(Fingerprint)
            .map_err(|_| Error::new("a seed fingerprint is 8 hex digits, as `certwire seed new` prints it"))
    }
}

/// The seed that signs and, during rotation, one more that is trusted.
#[derive(Clone, Debug)]
pub struct Seeds {
    signer: Seed,
    trusted: Option<Seed>,
}

impl Seeds {
    pub fn signer(&self) -> &Seed {
        &self.signer
    }

    /// The signer comes first.
    pub fn all(&self) -> impl Iterator<Item = &Seed> {
        std::iter::once(&self.signer).chain(&self.trusted)
    }

    /// Whether either seed has this fingerprint.
    pub fn has(&self, fingerprint: Fingerprint) -> bool {
        self.all().any(|seed| seed.fingerprint() == fingerprint)
    }
}

impl From<Seed> for Seeds {
    fn from(signer: Seed) -> Self {
        Seeds { signer, trusted: None }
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
pub fn rotate(seed_file: &str, fresh: Seed) -> Result<(String, RotationStep), Error> {
    let SeedFile { signer, trusted, .. } = SeedFile::parse(seed_file)?;
    let mut text = seed_file.to_owned();
    let step = match trusted {
        None => {
            let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
            let unfinished = if text.ends_with('\n') { "" } else { line_end };
            text += &format!("{unfinished}{NEXT} {}{line_end}", fresh.to_hex());
            RotationStep::NextTrusted
        }
        Some(next) if next.keyword == Some(NEXT) => {
            let mut edits = [(signer.prefix, format!("{PREVIOUS} ")), (next.prefix, String::new())];
            edits.sort_by_key(|(range, _)| std::cmp::Reverse(range.start));
            for (range, prefix) in edits {
                text.replace_range(range, &prefix);
            }
            RotationStep::NextSigns
        }
        Some(previous) => {
            // An install that missed a step still runs on this seed, so it must not be lost.
            let lines = &seed_file[previous.lines.clone()];
            let line_end = &lines[lines.trim_end_matches(['\r', '\n']).len()..];
            text.replace_range(previous.lines, &format!("# retired {}{line_end}", previous.value));
            RotationStep::PreviousDropped
        }
    };
    Ok((text, step))
}

struct SeedFile {
    seeds: Seeds,
    signer: Entry,
    trusted: Option<Entry>,
}

impl SeedFile {
    fn parse(text: &str) -> Result<Self, Error> {
        let (mut signer, mut trusted) = (None, None);
        for entry in Entry::all(text) {
            let seed = Seed::decode(&entry.value).map_err(|fault| entry.error(fault, MAKE_ONE))?;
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
            (None, None) => Err(Error::new(format!("there is no seed in it; {MAKE_ONE}"))),
            (None, Some((entry, _))) => {
                Err(entry.error("is only trusted, and no seed signs", "put back the line with the seed alone"))
            }
            (Some((_, signer)), Some((entry, other))) if signer.0 == other.0 => {
                Err(entry.error("repeats the seed that signs", "remove it and run `certwire seed rotate FILE`"))
            }
            (Some((signer, seed)), trusted) => {
                let (trusted, other) = trusted.unzip();
                Ok(SeedFile { seeds: Seeds { signer: seed, trusted: other }, signer, trusted })
            }
        }
    }
}

/// One seed as the file has it.
struct Entry {
    line_number: usize,
    lines: Range<usize>,
    /// The keyword and the blanks after it.
    prefix: Range<usize>,
    keyword: Option<&'static str>,
    value: String,
}

impl Entry {
    fn all(text: &str) -> Vec<Entry> {
        // Of the same length, so that the ranges hold for the file.
        let text = text.replace("\r\n", " \n").replace('\r', "\n");
        let body = text.trim_start_matches('\u{feff}');
        let mut end = text.len() - body.len();
        let mut entries: Vec<Entry> = Vec::new();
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
            let entry = Entry { line_number, lines, prefix, keyword, value: value.trim_end().to_owned() };
            match entries.last_mut() {
                Some(last) if last.wraps_into(&entry) => {
                    last.value += &entry.value;
                    last.lines.end = end;
                }
                _ => entries.push(entry),
            }
        }
        entries
    }

    /// A line that could be a seed by itself is never joined: that would change every key in silence.
    fn wraps_into(&self, next: &Entry) -> bool {
        let is_full = WRAP_COLUMNS.contains(&self.value.len()) && !is_hex(&self.value);
        let is_rest = next.keyword.is_none() && BASE64.decode(&next.value).is_ok_and(|rest| rest.len() < SEED_BYTES);
        is_full && is_rest && self.lines.end == next.lines.start
    }

    fn error(&self, fault: &str, fix: &str) -> Error {
        Error::new(format!("line {} {fault}; {fix}", self.line_number))
    }
}
