//! Reads files and standard input.

use std::borrow::Cow;
use std::fs::File;
use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};

use zeroize::Zeroize;

use crate::finding::{Code, Place, Result};
use crate::kube;
use crate::yaml::Stream;

const LARGEST_INPUT: u64 = 512 << 20;
const BYTE_ORDER_MARK: &str = "\u{feff}";

pub struct Input {
    /// `None` for standard input.
    name: Option<String>,
    path: Option<PathBuf>,
    text: String,
    /// It lay in a folder, so it may be no manifest at all.
    is_stray: bool,
}

impl Input {
    pub fn stdin() -> Result<Self> {
        Self::read(std::io::stdin().lock(), None, 0)
    }

    pub fn file(path: &Path) -> Result<Self> {
        Self::named(path, &path.display().to_string())
    }

    /// A file that the user knows by another name than its path.
    pub fn named(path: &Path, name: &str) -> Result<Self> {
        let file = File::open(path).map_err(|error| unreadable(name, &error))?;
        Self::from_file(&file, path, name.into())
    }

    /// A file that the caller holds open.
    pub fn opened(file: &File, path: &Path) -> Result<Self> {
        Self::from_file(file, path, path.display().to_string())
    }

    fn from_file(file: &File, path: &Path, name: String) -> Result<Self> {
        let size = file.metadata().map_or(0, |metadata| metadata.len());
        Ok(Self { path: Some(path.into()), ..Self::read(file, Some(name), size)? })
    }

    /// Files, the YAML and JSON files below folders, and standard input for `-` or for no path at all.
    pub fn all(paths: &[PathBuf]) -> Result<Vec<Self>> {
        if paths.is_empty() && std::io::stdin().is_terminal() {
            return Code::BadCall.says("there is no input").fix("name files or folders, or pipe manifests in").fail();
        } else if paths.is_empty() {
            return Ok(vec![Self::stdin()?]);
        }
        let mut inputs = Vec::new();
        for path in paths {
            if path == Path::new("-") {
                inputs.push(Self::stdin()?);
                continue;
            }
            let is_visible = |entry: &walkdir::DirEntry| {
                entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
            };
            for entry in walkdir::WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_visible) {
                let entry = entry.map_err(|error| {
                    // walkdir's own message leaves the cause out.
                    let name = error.path().unwrap_or(path).display().to_string();
                    error.io_error().map_or_else(|| unreadable(&name, &error), |cause| unreadable(&name, cause))
                })?;
                let extension = entry.path().extension().unwrap_or_default().to_ascii_lowercase();
                if !entry.path().is_dir()
                    && (entry.depth() == 0 || ["yaml", "yml", "json"].iter().any(|known| extension == *known))
                {
                    inputs.push(Self { is_stray: entry.depth() > 0, ..Self::file(entry.path())? });
                }
            }
        }
        Ok(inputs)
    }

    /// What another program printed.
    pub fn of(bytes: Vec<u8>, name: Option<String>) -> Result<Self> {
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        if is_malformed {
            let line = text.split(char::REPLACEMENT_CHARACTER).next().map(|before| before.matches('\n').count() + 1);
            let finding =
                Code::BadInput.says("the text is not UTF-8").at(Place { file: name, line, ..Place::default() });
            return finding.fix("save it as UTF-8").fail();
        }
        // UTF-8 keeps its bytes, a byte-order mark included.
        let text = match text {
            Cow::Owned(text) => text,
            Cow::Borrowed(_) => String::from_utf8(bytes).unwrap_or_default(),
        };
        Ok(Self { name, path: None, text, is_stray: false })
    }

    fn read(reader: impl Read, name: Option<String>, size: u64) -> Result<Self> {
        let mut bytes = Vec::new();
        let label = name.as_deref().unwrap_or("the input");
        if size <= LARGEST_INPUT {
            reader.take(LARGEST_INPUT + 1).read_to_end(&mut bytes).map_err(|error| unreadable(label, &error))?;
        }
        if size.max(bytes.len() as u64) > LARGEST_INPUT {
            return Code::BadInput
                .says(format!("{label} is larger than 512 MiB"))
                .fix("pass one install at a time")
                .fail();
        }
        Self::of(bytes, name)
    }

    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    pub fn text(&self) -> &str {
        self.text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&self.text)
    }

    pub fn parse(&self) -> Result<Stream<'_>> {
        kube::parse(&self.text, self.name.as_deref())
    }

    /// Parses them all, but for the files of a folder that hold no object, such as `values.yaml`.
    pub fn manifests(inputs: &[Self]) -> Result<Vec<Stream<'_>>> {
        let mut streams = Vec::new();
        for input in inputs.iter().filter(|input| !input.is_stray || input.text.contains("apiVersion")) {
            let stream = input.parse()?;
            if !input.is_stray || stream.roots().any(|root| kube::Object::new(root).is_some()) {
                streams.push(stream);
            }
        }
        Ok(streams)
    }

    /// Wipes the text from memory, once a seed has been read from it.
    pub fn wipe(mut self) {
        self.text.zeroize();
    }

    /// Hands the text and its name to a parser.
    pub fn parse_with<T>(&self, parse: impl FnOnce(&str, &str) -> Result<T>) -> Result<T> {
        parse(self.text(), self.name.as_deref().unwrap_or("<stdin>"))
    }
}

pub fn unreadable(name: &str, error: &dyn std::error::Error) -> Box<crate::Finding> {
    Box::new(Code::BadCall.says(format!("cannot read {name}: {error}")).fix("check the path and its permissions"))
}
