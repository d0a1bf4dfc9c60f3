//! Flux and other tools that apply a folder from git: what has to change in that folder.

mod folder;
mod sops;

use std::path::{Path, PathBuf};

use self::folder::{Exported, Folder};
use crate::Seeds;
use crate::export::{Manifest, Manifests};
use crate::finding::{Code, Result};
use crate::pki::Seed;

#[derive(Default)]
pub struct Changes {
    pub written: Vec<(PathBuf, String)>,
    pub unchanged: usize,
    pub removed: Vec<PathBuf>,
}

/// Writes nothing, so that an export which fails leaves the folder as it was.
pub fn changes(path: &Path, manifests: &Manifests, seeds: Option<&Seeds>) -> Result<Changes> {
    let mut folder = Folder::read(path)?;
    folder.refuse_other_export(manifests)?;
    let mut changes = Changes::default();
    for (name, manifest) in &manifests.files {
        let (file, old) = (path.join(name), folder.take(name)?);
        let install = manifests.install.clone();
        let new = if manifest.is_secret {
            let (digest, body) = seal(&file, manifest, old.as_ref(), seeds)?;
            Exported { install, digest, body }
        } else {
            Exported { install, digest: None, body: manifest.text.clone() }
        };
        if old.as_ref() == Some(&new) {
            changes.unchanged += 1;
        } else {
            changes.written.push((file, new.to_text(name)));
        }
    }
    changes.removed = folder.into_rest();
    Ok(changes)
}

/// A digest and the encrypted text. sops never gives the same text twice, and whoever exports need not be able to
/// decrypt, so the digest is what shows that the old text still holds this Secret.
fn seal(
    file: &Path,
    secret: &Manifest,
    old: Option<&Exported>,
    seeds: Option<&Seeds>,
) -> Result<(Option<String>, String)> {
    let fresh = sops::encrypt(file, secret)?;
    let Some(seeds) = seeds else { return Ok((None, fresh)) };
    let digest = |seed: &Seed, body: &str| seed.content_digest(&[secret.text.as_bytes(), body.as_bytes()]);
    let is_current = |old: &&Exported| {
        seeds.all().flat_map(|seed| digest(seed, &old.body)).any(|digest| Some(digest) == old.digest)
            && sops::have_same_recipients(&old.body, &fresh)
    };
    let body = old.filter(is_current).map(|old| old.body.clone()).unwrap_or(fresh);
    let digest = digest(seeds.signer(), &body).map_err(|error| Code::BadSeed.says(error.to_string()))?;
    Ok((Some(digest), body))
}
