//! Imports go one way: a module uses only the modules that are declared above it.
#![cfg(test)]

use std::fs;
use std::path::Path;

use regex::Regex;
use walkdir::WalkDir;

/// The files, below `src`, whose `mod` lines give an order.
const ORDERED: &[&str] = &["lib.rs", "pki/mod.rs", "plan/mod.rs", "rollback/mod.rs", "yaml/mod.rs"];

#[test]
fn a_module_imports_only_from_those_above_it() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let wrong: Vec<_> = ORDERED.iter().flat_map(|file| imports_from_below(&src, Path::new(file))).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn an_import_from_below_is_found_however_it_is_spelled() {
    for import in ["use super::b::B;", "use crate::{x::{Y, Z}, b};", "use crate::B;", "fn f() { crate::b::f() }"] {
        let src = tempfile::tempdir().unwrap();
        for (file, text) in [("lib.rs", "mod a;\nmod b;\npub use b::B;"), ("a.rs", import), ("b.rs", "use crate::a;")] {
            fs::write(src.path().join(file), text).unwrap();
        }
        assert_eq!(imports_from_below(src.path(), Path::new("lib.rs")), ["a.rs imports `b`"], "{import}");
    }
}

fn imports_from_below(src: &Path, declaring_file: &Path) -> Vec<String> {
    let declarations = code(&src.join(declaring_file));
    let order = captures(r"\bmod (\w+);", &declarations);
    assert!(order.len() > 1, "{} declares no modules", declaring_file.display());
    let reexports: Vec<_> = captures(r"\buse ([^;]+);", &declarations).into_iter().flat_map(expand).collect();
    let rank = |name: &str| {
        let home = reexports.iter().find(|path| path.last() == Some(&name)).map(|path| path[0]);
        [Some(name), home].into_iter().find_map(|name| order.iter().position(|&module| Some(module) == name))
    };
    let parent = module_path(declaring_file);
    let child_rank = |path: &[&str]| rank(path.strip_prefix(&parent[..])?.first()?);

    let mut wrong = Vec::new();
    for entry in WalkDir::new(src).sort_by_file_name().into_iter().map(Result::unwrap) {
        let file = entry.path().strip_prefix(src).unwrap();
        let module = module_path(file);
        let is_product = file.extension() == Some("rs".as_ref()) && !module.contains(&"tests");
        let Some(own) = child_rank(&module).filter(|_| is_product) else { continue };
        let code = code(entry.path());
        for path in captures(r"\b((?:crate|super)::(?:\w+::)*(?:\{[^;]*|\w+))", &code).into_iter().flat_map(expand) {
            let steps_up = path.iter().take_while(|&&name| name == "super").count();
            let base = if steps_up == 0 { &[] } else { &module[..module.len().saturating_sub(steps_up)] };
            let used = child_rank(&[base, &path[steps_up.max(1)..]].concat()).filter(|&used| used > own);
            wrong.extend(used.map(|used| format!("{} imports `{}`", file.display(), order[used])));
        }
    }
    wrong.dedup();
    wrong
}

/// A file without its comments, and without the unit tests at its end, which may use anything.
fn code(file: &Path) -> String {
    let ignored = Regex::new(r"(?m)^\s*//.*|(?s)#\[cfg\(test\)\]\s*mod \w+ \{.*").unwrap();
    ignored.replace_all(&fs::read_to_string(file).unwrap(), "").into()
}

fn module_path(file: &Path) -> Vec<&str> {
    let names = file.iter().map(|name| name.to_str().unwrap().trim_end_matches(".rs"));
    names.filter(|name| !["lib", "mod"].contains(name)).collect()
}

fn captures<'t>(pattern: &str, text: &'t str) -> Vec<&'t str> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found.get(1).unwrap().as_str()).collect()
}

/// `a::{b, c::d}` gives `[a, b]` and `[a, c, d]`.
fn expand(tree: &str) -> Vec<Vec<&str>> {
    let (mut paths, mut path, mut prefix_lengths) = (Vec::new(), Vec::new(), Vec::new());
    for token in captures(r"(\w+|[{},])", tree) {
        match token {
            "{" => prefix_lengths.push(path.len()),
            "," | "}" => {
                paths.push(path.clone());
                path.truncate(prefix_lengths.last().copied().unwrap_or(0));
                prefix_lengths.pop_if(|_| token == "}");
            }
            name => path.push(name),
        }
    }
    paths.push(path);
    paths
}
