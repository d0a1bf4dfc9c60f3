//! Builds a kustomization, without plugins.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::renderer::Renderer;
use super::repository::{Repository, cleaned, unreadable};
use super::settings::Kustomize;
use super::variables::Variables;
use crate::finding::{Code, Result};
use crate::hosts::input::Input;
use crate::yaml::{self, Node};

pub const FILES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
const PLUGIN_REFUSED: &str = "external plugins disabled";

/// Like Argo CD, this writes the settings into the kustomization. It puts the file back, for a run by hand in a checkout.
pub fn render(repository: &Repository, settings: &Kustomize, variables: &Variables) -> Result<Vec<u8>> {
    let kustomize = Renderer::new("kustomize", repository.source())?;
    let Some(file) = kustomizations(repository.source()).next().filter(|_| *settings != Kustomize::default()) else {
        return build(&kustomize, repository);
    };
    let original = fs::read(&file).map_err(|error| unreadable(&file, &error))?;
    let edit_and_build = || {
        add_patches(&file, &repository.name_of(&file), &settings.patches)?;
        for edit in edits(repository, settings, variables)? {
            kustomize.run(edit)?;
        }
        build(&kustomize, repository)
    };
    let built = edit_and_build();
    write(&file, &original)?;
    built
}

/// The arguments of the `kustomize edit` commands that Argo CD runs.
fn edits(repository: &Repository, settings: &Kustomize, variables: &Variables) -> Result<Vec<Vec<String>>> {
    let mut edits = Vec::new();
    let mut edit = |command: [&str; 2], flags: &[(&str, bool)], operands: Vec<String>| {
        if operands.iter().any(|operand| !operand.is_empty()) {
            let flags = flags.iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| *flag);
            let words = ["edit"].into_iter().chain(command).chain(flags).chain(["--"]);
            edits.push(words.map(String::from).chain(operands).collect());
        }
    };
    let pairs = |map: &BTreeMap<String, String>, is_expanded: bool| -> Vec<String> {
        let value = |text: &String| if is_expanded { variables.expand(text) } else { text.clone() };
        map.iter().map(|(name, text)| format!("{name}:{}", value(text))).collect()
    };
    edit(["set", "nameprefix"], &[], vec![settings.name_prefix.clone()]);
    edit(["set", "namesuffix"], &[], vec![settings.name_suffix.clone()]);
    edit(["set", "namespace"], &[], vec![settings.namespace.clone()]);
    edit(["set", "image"], &[], settings.images.iter().map(|image| variables.expand(image)).collect());
    let count = |count: &Value| count.as_str().map_or_else(|| count.to_string(), String::from);
    edit(
        ["set", "replicas"],
        &[],
        settings.replicas.iter().map(|it| format!("{}={}", it.name, count(&it.count))).collect(),
    );
    let label_flags = [
        ("--force", settings.force_common_labels),
        ("--without-selector", settings.label_without_selector),
        ("--include-templates", settings.label_include_templates),
    ];
    edit(["add", "label"], &label_flags, pairs(&settings.common_labels, true));
    let annotations = pairs(&settings.common_annotations, settings.common_annotations_envsubst);
    edit(["add", "annotation"], &[("--force", settings.force_common_annotations)], annotations);
    let mut components = Vec::new();
    for name in &settings.components {
        let path = repository.confine(&repository.source().join(name), &format!("the component {name}"))?;
        components.extend((path.exists() || !settings.ignore_missing_components).then(|| name.clone()));
    }
    edit(["add", "component"], &[], components);
    Ok(edits)
}

fn add_patches(file: &Path, name: &str, patches: &[Value]) -> Result<()> {
    if patches.is_empty() {
        return Ok(());
    }
    let input = Input::named(file, name)?;
    let Some(Value::Object(mut kustomization)) = input.parse()?.roots().next().map(Node::to_json) else {
        return Code::BadInput.says(format!("{name} is not a mapping")).fix("correct the kustomization").fail();
    };
    match kustomization.entry("patches").or_insert(Value::Null) {
        Value::Array(own) => own.extend_from_slice(patches),
        absent @ Value::Null => *absent = patches.into(),
        _ => {
            return Code::BadInput
                .says(format!("`patches` in {name} is not a list"))
                .fix("write `patches` as a YAML list")
                .fail();
        }
    }
    write(file, yaml::to_string(&kustomization.into()).as_bytes())
}

fn write(file: &Path, content: &[u8]) -> Result<()> {
    Ok(fs::write(file, content)
        .map_err(|error| Code::BadCall.says(format!("cannot write {}: {error}", file.display())))?)
}

fn build(kustomize: &Renderer, repository: &Repository) -> Result<Vec<u8>> {
    confine_bases(repository)?;
    kustomize.run(["build", "."]).map_err(|failure| {
        let fix = "the plugin runs no kustomize function; remove certwire from `transformers`, since the plugin runs \
                   it after kustomize anyway";
        if failure.message.contains(PLUGIN_REFUSED) { Box::new(failure.fix(fix)) } else { failure }
    })
}

/// kustomize keeps the files of a kustomization within its folder, but lets a base lie anywhere.
fn confine_bases(repository: &Repository) -> Result<()> {
    let mut waiting = vec![repository.source().to_owned()];
    let mut seen: HashSet<_> = waiting.iter().cloned().collect();
    while let Some(folder) = waiting.pop() {
        for file in kustomizations(&folder) {
            for text in repository.texts_in(&file)? {
                let base = cleaned(&folder.join(&text));
                if kustomizations(&base).next().is_some() {
                    let base =
                        repository.confine(&base, &format!("the base {text} in {}", repository.name_of(&file)))?;
                    waiting.extend(seen.insert(base.clone()).then_some(base));
                }
            }
        }
    }
    Ok(())
}

fn kustomizations(folder: &Path) -> impl Iterator<Item = PathBuf> {
    FILES.into_iter().map(|name| folder.join(name)).filter(|file| file.is_file())
}
