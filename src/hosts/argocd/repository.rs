//! The copy of a repository that Argo CD unpacked, and the rule that no path leads out of it.

use std::fs;
use std::path::{Component, Path, PathBuf};

use walkdir::WalkDir;

use crate::finding::{Code, Finding, Result};
use crate::hosts::input::Input;
use crate::kube::decode_base64;
use crate::yaml::Node;

/// The cmp-server unpacks each request into a folder of its own below one with this name.
const WORK_FOLDER: &str = "_cmp_server";

pub struct Repository {
    root: PathBuf,
    /// The path of `root` within the whole repository: empty, unless only a part was unpacked.
    part: PathBuf,
    source: PathBuf,
}

impl Repository {
    /// `source` is the application's folder, and `source_path` its path within the repository.
    pub fn around(source: &Path, source_path: &Path) -> Result<Self> {
        let source = source.canonicalize().map_err(|error| unreadable(source, &error))?;
        // Under `manifest-generate-paths` only a part of the repository is unpacked, so the path would lead too far up.
        let unpacked =
            source.ancestors().filter(|folder| folder.parent().is_some_and(|up| up.ends_with(WORK_FOLDER))).last();
        let source_path = cleaned(source_path);
        let by_path = source.ancestors().find(|folder| folder.join(&source_path) == source);
        let root: PathBuf = unpacked.or(by_path).unwrap_or(&source).into();
        let depth = source.components().count() - root.components().count();
        let is_whole = root.join(&source_path).canonicalize().is_ok_and(|found| found == source);
        let part = source_path.ancestors().nth(depth).filter(|_| unpacked.is_some() && !is_whole);
        let repository = Self { part: part.unwrap_or(Path::new("")).into(), root, source };
        repository.refuse_links_out()?;
        Ok(repository)
    }

    /// The application's folder.
    pub fn source(&self) -> &Path {
        &self.source
    }

    pub fn has(&self, file: &str) -> bool {
        self.source.join(file).exists()
    }

    /// Finds a file that is named from the application's folder or, as Argo CD has it, with `/` from the root.
    pub fn locate(&self, named: &Path) -> Result<PathBuf> {
        let path = match named.strip_prefix("/") {
            Ok(below) => self.root.join(below.strip_prefix(&self.part).unwrap_or(Path::new(".."))),
            Err(_) => self.source.join(named),
        };
        self.confine(&path, &named.display().to_string())
    }

    pub fn read(&self, named: &Path) -> Result<Input> {
        Input::named(&self.locate(named)?, &named.display().to_string())
    }

    /// Every text in a YAML file, as a renderer could come to read it. Looking at all of them leaves no field to be
    /// missed because Go matches keys in any case and decodes `!!binary`.
    pub fn texts_in(&self, file: &Path) -> Result<Vec<String>> {
        let input = Input::named(file, &self.name_of(file))?;
        let stream = input.parse()?;
        let written = stream.roots().flat_map(Node::scalars).filter_map(Node::str);
        let decoded = |text: &str| String::from_utf8(decode_base64(text.as_bytes())?).ok();
        Ok(written.flat_map(|text| [Some(text.into()), decoded(text)]).flatten().collect())
    }

    /// Where a path leads, if that is inside. `what` names it in the error.
    pub fn confine(&self, path: &Path, what: &str) -> Result<PathBuf> {
        let path = cleaned(path);
        let path = path.canonicalize().unwrap_or(path);
        if path.starts_with(&self.root) {
            return Ok(path);
        }
        let fix = "keep it in the repository, and within the application's `manifest-generate-paths` if it has any";
        Code::BadInput.says(format!("{what} leads outside the repository")).fix(fix).fail()
    }

    /// A path as the repository's owner knows it.
    pub fn name_of(&self, path: &Path) -> String {
        path.strip_prefix(&self.root).unwrap_or(path).display().to_string()
    }

    /// Helm follows every link in a chart.
    fn refuse_links_out(&self) -> Result<()> {
        for entry in WalkDir::new(&self.root) {
            let entry = entry.map_err(|error| unreadable(&self.root, &error.into()))?;
            let link = entry.path();
            if entry.path_is_symlink() {
                let dangling = |_| fs::read_link(link).map(|target| link.with_file_name("").join(target));
                let target = link.canonicalize().or_else(dangling).map_err(|error| unreadable(link, &error))?;
                self.confine(&target, &format!("the link {}", self.name_of(link)))?;
            }
        }
        Ok(())
    }
}

/// Takes out `.` and `..` without looking at the disk, as Helm and kustomize do before they open a path.
pub fn cleaned(path: &Path) -> PathBuf {
    let mut clean = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(clean.pop()),
            other => clean.push(other),
        }
    }
    clean
}

pub fn unreadable(path: &Path, error: &std::io::Error) -> Finding {
    Code::BadCall.says(format!("cannot read {}: {error}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A file called `name` in each folder on the way to `source` says which folder that is.
    fn folders(source: &str) -> tempfile::TempDir {
        let disk = tempfile::tempdir().unwrap();
        fs::create_dir_all(disk.path().join(source)).unwrap();
        for folder in Path::new(source).ancestors() {
            fs::write(disk.path().join(folder).join("name"), folder.display().to_string()).unwrap();
        }
        disk
    }

    #[test]
    fn paths_reach_the_root_and_no_further() {
        for (source, source_path, root, top) in [
            ("checkout/apps/shop", "./apps/shop/", "checkout", "/name"),
            ("checkout/apps/shop", ".", "checkout/apps/shop", "/name"),
            ("checkout/apps/shop", "elsewhere", "checkout/apps/shop", "/name"),
            ("_cmp_server/request/shop", "request/shop", "_cmp_server/request", "/request/name"),
            ("_cmp_server/request/_cmp_server/shop", "_cmp_server/shop", "_cmp_server/request", "/name"),
        ] {
            let disk = folders(source);
            let repository = Repository::around(&disk.path().join(source), Path::new(source_path)).unwrap();
            assert_eq!(repository.read(Path::new("name")).unwrap().text(), source);
            assert_eq!(repository.read(Path::new(top)).unwrap().text(), root);
            assert_eq!(repository.read(Path::new("/name")).is_ok(), top == "/name");
            let refusal = repository.read(Path::new("/../name")).err().unwrap();
            assert_eq!(refusal.message, "/../name leads outside the repository");
        }
    }

    #[cfg(unix)]
    #[test]
    fn a_source_behind_a_link_keeps_the_root() {
        let disk = folders("_cmp_server/request/shop");
        let root = disk.path().join("_cmp_server/request");
        std::os::unix::fs::symlink(".", root.join("apps")).unwrap();
        let repository = Repository::around(&root.join("apps/shop"), Path::new("apps/shop")).unwrap();
        assert_eq!(repository.read(Path::new("/name")).unwrap().text(), "_cmp_server/request");
    }

    #[cfg(unix)]
    #[test]
    fn a_link_is_judged_by_where_it_really_leads() {
        let disk = folders("checkout/a/b");
        let root = disk.path().join("checkout");
        std::os::unix::fs::symlink("../..", root.join("a/b/top")).unwrap();
        assert!(Repository::around(&root, Path::new(".")).is_ok());
        std::os::unix::fs::symlink("a/b/top/../name", root.join("link")).unwrap();
        let refusal = Repository::around(&root, Path::new(".")).err().unwrap();
        assert_eq!(refusal.message, "the link link leads outside the repository");
    }
}
