//! Builds a kustomization, without plugins.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::renderer::Renderer;
use super::repository::{Repository, cleaned};
use crate::finding::Result;

pub const FILES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
const PLUGIN_REFUSED: &str = "external plugins disabled";

pub fn render(repository: &Repository) -> Result<Vec<u8>> {
    confine_bases(repository)?;
    Renderer::new("kustomize", repository.source())?.run(["build", "."]).map_err(|failure| {
        let fix =
            "no function runs under Argo CD; take certwire out of `transformers`, since it runs afterwards anyway";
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
