//! The files of an earlier export. Each says so in its first line, and no other file is certwire's to change.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::export::Manifests;
use crate::finding::{Code, Result};
use crate::hosts::input::unreadable;

const DIGEST: &str = "# digest: ";

#[derive(PartialEq, Eq)]
pub struct Exported {
    pub install: String,
    /// Of a Secret's content and its encrypted text.
    pub digest: Option<String>,
    pub body: String,
}

impl Exported {
    pub fn to_text(&self, name: &str) -> String {
        let digest = self.digest.as_ref().map(|digest| format!("{DIGEST}{digest}\n")).unwrap_or_default();
        format!("{}{}\n{digest}{}", mark(name), serde_json::Value::from(self.install.as_str()), self.body)
    }

    fn parse(name: &str, text: &str) -> Option<Self> {
        // git may check files out with other line ends.
        let text = text.replace("\r\n", "\n");
        let (install, rest) = text.strip_prefix(&mark(name))?.split_once('\n')?;
        let (digest, body) = rest.strip_prefix(DIGEST).and_then(|rest| rest.split_once('\n')).unzip();
        let install = serde_json::from_str(install).ok()?;
        Some(Self { install, digest: digest.map(Into::into), body: body.unwrap_or(rest).into() })
    }
}

/// It has the file's name, so that a copy which someone made belongs to them.
fn mark(name: &str) -> String {
    format!("# certwire export writes and removes {name}, for the install ")
}

pub struct Folder<'p> {
    path: &'p Path,
    exported: BTreeMap<String, Exported>,
}

impl<'p> Folder<'p> {
    pub fn read(path: &'p Path) -> Result<Self> {
        let fault = |path: &Path, error| unreadable(&path.display().to_string(), &error);
        let mut exported = BTreeMap::new();
        let entries = match fs::read_dir(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Self { path, exported }),
            entries => entries.and_then(Iterator::collect::<Result<Vec<_>, _>>).map_err(|error| fault(path, error))?,
        };
        for entry in entries {
            let name = entry.file_name().to_string_lossy().into_owned();
            if name.ends_with(".yaml") && entry.file_type().is_ok_and(|kind| kind.is_file()) {
                let bytes = fs::read(entry.path()).map_err(|error| fault(&entry.path(), error))?;
                exported.extend(Exported::parse(&name, &String::from_utf8_lossy(&bytes)).map(|file| (name, file)));
            }
        }
        Ok(Self { path, exported })
    }

    /// Two exports into one folder would remove each other's files, and Flux would then delete those objects.
    pub fn refuse_other_export(&self, new: &Manifests) -> Result<()> {
        let other = self.exported.values().find(|old| old.install != new.install);
        let shares_nothing = !self.exported.keys().any(|name| new.files.contains_key(name));
        let what = match other {
            Some(old) => format!("the export of the install `{}`, and this is `{}`", old.install, new.install),
            None if shares_nothing && !self.exported.is_empty() => "an export with none of these objects".into(),
            None => return Ok(()),
        };
        let fix = "give each install a folder of its own. To replace that export, delete its files first";
        Code::BadCall.says(format!("{} holds {what}", self.path.display())).fix(fix).fail()
    }

    /// What was exported under this name, if anything. Fails if the name is someone else's.
    pub fn take(&mut self, name: &str) -> Result<Option<Exported>> {
        let (file, old) = (self.path.join(name), self.exported.remove(name));
        if old.is_none() && file.symlink_metadata().is_ok() {
            let finding = Code::BadCall.says(format!("{} exists, and certwire did not write it", file.display()));
            return finding.fix("move it away, or give `--out` another folder").fail();
        }
        Ok(old)
    }

    /// The exported files that were not taken.
    pub fn into_rest(self) -> Vec<PathBuf> {
        self.exported.into_keys().map(|name| self.path.join(name)).collect()
    }
}
