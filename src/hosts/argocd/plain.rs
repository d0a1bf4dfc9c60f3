//! Joins a folder of manifests, choosing the files as Argo CD does. Argo CD may prune whatever is left out, so in
//! doubt this fails.

use std::ffi::OsStr;

use walkdir::WalkDir;

use super::CONFIG_FILE;
use super::repository::{Repository, unreadable};
use crate::finding::{Code, Result};
use crate::hosts::input::Input;
use crate::kube;

const SKIP_MARK: &str = "+argocd:skip-file-rendering";

pub fn render(repository: &Repository, recurse: Option<bool>) -> Result<Vec<u8>> {
    let source = repository.source();
    let depth = if recurse == Some(false) { 1 } else { usize::MAX };
    let mut manifests = String::new();
    for entry in WalkDir::new(source).max_depth(depth).sort_by_file_name() {
        let entry = entry.map_err(|error| unreadable(source, &error.into()))?;
        let (path, name) = (entry.path(), repository.name_of(entry.path()));
        let extension = path.extension().and_then(OsStr::to_str).filter(|_| path.is_file());
        let input = match extension {
            Some("yaml" | "yml" | "json") if entry.file_name() != CONFIG_FILE => Input::named(path, &name)?,
            Some("jsonnet") => {
                let finding = Code::BadInput.says(format!("{name} is Jsonnet, which certwire does not render"));
                return finding.fix("commit the rendered manifests").fail();
            }
            _ => continue,
        };
        let text = input.text();
        if text.contains(SKIP_MARK) || !["apiVersion", "kind", "metadata"].iter().all(|field| text.contains(field)) {
            continue;
        }
        if entry.depth() > 1 && recurse.is_none() {
            let finding = Code::BadCall.says(format!("{name} is in a subfolder, and may or may not be meant"));
            return finding.fix("set the parameter `recurse` to \"true\" or \"false\"").fail();
        }
        // Read alone first, so that a fault is shown in its own file.
        kube::read(input.parse()?.roots())?;
        manifests.extend(["---\n", text, if text.ends_with('\n') { "" } else { "\n" }]);
    }
    Ok(manifests.into_bytes())
}
