//! Finds a chart's value files as Argo CD does.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use globset::GlobBuilder;
use walkdir::WalkDir;

use super::repository::Repository;
use super::settings::Helm;
use super::variables::Variables;
use crate::finding::{Code, Result};

const WILDCARDS: [char; 3] = ['*', '?', '['];

/// The name and path of each, the strongest last. A file counts once: where it is named, or else where it first matches.
pub fn files(settings: &Helm, variables: &Variables, repository: &Repository) -> Result<Vec<(String, PathBuf)>> {
    let mut entries = Vec::new();
    for name in &settings.value_files {
        let name = variables.expand(name);
        entries.push((repository.locate(Path::new(&name))?, name));
    }
    let named: HashSet<_> = entries.iter().map(|(path, _)| path).collect();
    let mut files = Vec::new();
    for (path, name) in &entries {
        if name.contains(WILDCARDS) && !path.exists() {
            let found = matches(path, name, repository)?;
            if found.is_empty() && !settings.ignore_missing_value_files {
                let finding = Code::BadCall.says(format!("no value file matches {name}"));
                return finding.fix("correct the pattern, or set `ignoreMissingValueFiles`").fail();
            }
            let unnamed = found.into_iter().filter(|file| !named.contains(file));
            files.extend(unnamed.map(|file| (repository.name_of(&file), file)));
        } else if path.exists() || !settings.ignore_missing_value_files {
            files.push((name.clone(), path.clone()));
        }
    }
    let mut seen = HashSet::new();
    files.retain(|(_, path)| seen.insert(path.clone()));
    Ok(files)
}

/// In the order of Argo CD's library doublestar: by name, a folder's files before its subfolders.
fn matches(pattern: &Path, name: &str, repository: &Repository) -> Result<Vec<PathBuf>> {
    let is_literal = |folder: &&Path| !repository.name_of(folder).contains(['*', '?', '[', '{']);
    let folder = pattern.ancestors().find(is_literal).unwrap_or(pattern);
    let below = pattern.strip_prefix(folder).unwrap_or(pattern);
    let glob = GlobBuilder::new(&below.to_string_lossy()).literal_separator(true).empty_alternates(true).build();
    let fault =
        |error: globset::Error| Code::BadCall.says(format!("{name} is not a valid glob pattern: {}", error.kind()));
    let glob = glob.map_err(fault)?.compile_matcher();
    let depth = if name.contains("**") { usize::MAX } else { below.components().count() };
    // No link leads out of the repository. What cannot be walked is absent, or a loop.
    let walk = WalkDir::new(folder).follow_links(true).max_depth(depth).into_iter().flatten();
    let files = walk.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path);
    let mut found: Vec<_> = files.filter(|file| file.strip_prefix(folder).is_ok_and(|it| glob.is_match(it))).collect();
    found.sort_by(|one, other| (one.parent(), one).cmp(&(other.parent(), other)));
    Ok(found)
}
