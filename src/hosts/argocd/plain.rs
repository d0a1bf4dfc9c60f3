//! Joins a folder of manifests, choosing the files as Argo CD does. Argo CD may prune whatever is left out, so in
//! doubt this fails.

use std::ffi::OsStr;
use std::path::Path;

use globset::{GlobBuilder, GlobMatcher};
use serde_json::Value;
use walkdir::WalkDir;

use super::CONFIG_FILE;
use super::repository::{Repository, unreadable};
use super::settings::Directory;
use crate::finding::{Code, Result};
use crate::hosts::input::Input;
use crate::{kube, yaml};

const SKIP_MARK: &str = "+argocd:skip-file-rendering";
const FIELDS: [&str; 3] = ["apiVersion", "kind", "metadata"];

/// `is_depth_chosen` tells a `recurse` that is false from one that nobody has thought about.
pub fn render(repository: &Repository, settings: &Directory, is_depth_chosen: bool) -> Result<Vec<u8>> {
    let source = repository.source();
    let (include, exclude) = (pattern("include", &settings.include)?, pattern("exclude", &settings.exclude)?);
    let depth = if is_depth_chosen && !settings.recurse { 1 } else { usize::MAX };
    let mut manifests = String::new();
    for entry in WalkDir::new(source).max_depth(depth).sort_by_file_name() {
        let entry = entry.map_err(|error| unreadable(source, &error.into()))?;
        let (path, name) = (entry.path(), repository.name_of(entry.path()));
        let below = path.strip_prefix(source).unwrap_or(path);
        let matches = |pattern: &GlobMatcher| pattern.is_match(below);
        if !path.is_file() || !include.iter().all(matches) || exclude.iter().any(matches) {
            continue;
        }
        let is_read = entry.depth() == 1 || settings.recurse;
        let text = match path.extension().and_then(OsStr::to_str) {
            Some("yaml" | "yml" | "json") => manifests_in(path, &name)?,
            Some("jsonnet") if is_read => {
                let finding = Code::BadInput.says(format!("{name} is Jsonnet, which certwire does not render"));
                return finding.fix("commit the rendered manifests").fail();
            }
            _ => None,
        };
        let Some(text) = text else { continue };
        if !is_read {
            let finding =
                Code::BadCall.says(format!("{name} is in a subfolder, and certwire cannot tell whether to include it"));
            return finding.fix("set the parameter `recurse` to \"true\" or \"false\"").fail();
        }
        manifests.extend(["---\n", &text, if text.ends_with('\n') { "" } else { "\n" }]);
    }
    Ok(manifests.into_bytes())
}

/// In Argo CD's patterns `*` crosses folders, and `**` means no more than that.
fn pattern(field: &str, text: &str) -> Result<Option<GlobMatcher>> {
    let mut characters: Vec<_> = text.chars().collect();
    characters.dedup_by(|next, last| (*last, *next) == ('*', '*'));
    let glob = GlobBuilder::new(&String::from_iter(characters)).empty_alternates(true).build();
    let glob = glob.map_err(|error| {
        Code::BadCall.says(format!("`directory.{field}` is not a valid glob pattern: {}", error.kind()))
    })?;
    Ok((!text.is_empty()).then(|| glob.compile_matcher()))
}

/// The file as YAML, unless it is something else than manifests.
fn manifests_in(path: &Path, name: &str) -> Result<Option<String>> {
    let bytes = std::fs::read(path).map_err(|error| unreadable(Path::new(name), &error))?;
    let (written, ..) = encoding_rs::UTF_8.decode(&bytes);
    if written.contains(SKIP_MARK) || !FIELDS.iter().all(|field| written.contains(field)) {
        return Ok(None);
    }
    let looks_like_a_manifest = FIELDS.iter().all(|field| written.contains(&format!("{field}:")));
    let input = Input::of(bytes, Some(name.into()))?;
    let text = json_as_yaml(input.text()).unwrap_or_else(|| input.text().into());
    // Read alone first, so that a fault is shown in its own file.
    let stream = kube::parse(&text, Some(name))?;
    let is_config =
        path.ends_with(CONFIG_FILE) && stream.roots().all(|root| root.get("kind").str() == Some("Certwire"));
    if is_config || !looks_like_a_manifest && stream.roots().all(|root| !root.get("kind").exists()) {
        return Ok(None);
    }
    kube::read(stream.roots())?;
    drop(stream);
    Ok(Some(text))
}

/// Argo CD reads the output as YAML 1.1, which lacks JSON's `\/` and surrogate pairs.
fn json_as_yaml(text: &str) -> Option<String> {
    let values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let documents: Option<Vec<_>> = values.map(|value| Some(yaml::to_string(&value.ok()?))).collect();
    Some(documents?.join("---\n"))
}
