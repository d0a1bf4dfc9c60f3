//! Which seed a release is deployed with: one that is given, its own, or a new one.

use std::collections::HashSet;

use zeroize::Zeroizing;

use super::Target;
use crate::Options;
use crate::apply::{OwnSeed, Seeding};
use crate::finding::{Code, Finding, ObjectName, Result};
use crate::hosts::input::Input;
use crate::kube::{self, Kind, Object, Objects, Ref, Store, StoreKind};
use crate::pki::{Seed, Seeds};
use crate::survey::{PemField, Survey};
use crate::yaml::Stream;

type SeedText = Zeroizing<Vec<u8>>;

impl Target {
    /// `None` if Helm is to make up the release's name.
    pub fn seed_secret(&self) -> Option<Ref> {
        Some(OwnSeed::secret_of(&self.release.namespace, self.release.name.as_ref()?))
    }

    /// The release's own seed, if it has one. `dump` must hold the seed's Secret if that exists.
    ///
    /// Anyone who may create a Secret could plant a seed, so one counts only if a stored revision holds it.
    pub fn own_seed(&self, dump: &Stream, last_revision: Option<&Stream>) -> Result<Option<OwnSeed>> {
        let (Some(secret), Some(last)) = (self.seed_secret(), last_revision) else { return Ok(None) };
        let text = match (seed_in(dump, &secret)?, seed_in(last, &secret)?) {
            (None, stored) => stored,
            (running, stored) if running == stored => stored,
            // The Secret outlives a change to a seed file.
            (Some(_), None) if has_certwires_secrets(last)? => None,
            // After a deploy that failed early, or one without certwire.
            (Some(running), _) if self.has_ever_held(&secret, &running)? => Some(running),
            (Some(_), Some(_)) => return damaged(&secret).fail(),
            (Some(_), None) => None,
        };
        let read = |text: SeedText| {
            let text = Zeroizing::new(String::from_utf8_lossy(&text).into_owned());
            let seeds = text.parse().map_err(|_| damaged(&secret))?;
            Ok(OwnSeed { secret: secret.clone(), text, seeds, is_new: false })
        };
        text.map(read).transpose()
    }

    /// The same outside a deploy.
    pub fn read_own_seed(&self) -> Result<Option<OwnSeed>> {
        let dump = self.cluster.get(&self.seed_object())?;
        let stored = self.stored(None)?;
        self.own_seed(&kube::parse(&dump, None)?, stored.as_ref().map(Input::parse).transpose()?.as_ref())
    }

    /// The seed's Secret as a list of objects to read.
    pub fn seed_object(&self) -> Vec<ObjectName> {
        Vec::from_iter(self.seed_secret().map(|secret| Store::secret(&secret).into_name()))
    }

    /// Helm does not write the release into a hook. A certificate from the seed in the release's Secret shows it.
    pub fn hooks_on_own_seed<'a>(&'a self, dump: &'a Stream) -> Result<HashSet<Object<'a>>> {
        let text = self.seed_secret().map(|secret| seed_in(dump, &secret)).transpose()?.flatten();
        let seeds = text.and_then(|text| str::from_utf8(&text).ok()?.parse::<Seeds>().ok());
        let Some(seeds) = seeds else { return Ok(HashSet::new()) };
        let is_on_it =
            |value: &&PemField| value.certificates.iter().filter_map(|it| it.mark()).any(|it| seeds.has(it.seed));
        let live = Survey::new(kube::read(dump.roots())?, Some(&self.release.namespace));
        Ok(live
            .inventory
            .values
            .iter()
            .filter(is_on_it)
            .map(|value| value.object)
            .filter(Object::is_helm_hook)
            .collect())
    }

    fn has_ever_held(&self, secret: &Ref, seed: &SeedText) -> Result<bool> {
        for revision in self.history()?.iter().skip(1) {
            let Some(stored) = self.stored(Some(revision.number))? else { continue };
            if seed_in(&stored.parse()?, secret)?.as_ref() == Some(seed) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Sets the seed for a deploy that has the cluster in sight. An install keeps its kind of seed.
    pub fn choose_seed(&self, options: &mut Options, own: Option<OwnSeed>) -> Result<()> {
        let config = &options.config;
        // Releases that share a CA share its seed, so none of them may draw one, or go on to rotate its own.
        let shares_its_seed = config.seed_wide_authorities().next().is_some();
        match (&options.seeding, own) {
            (Seeding::Seeds(given), Some(own)) if !is_copy_of(given, &own.seeds) => {
                options.sight.findings.push(another_seed(given, &own));
            }
            (Seeding::Seeds(_), _) | (_, None) if shares_its_seed => {}
            (_, Some(own)) => options.seeding = Seeding::Own(own),
            (Seeding::None, None) if !config.one_off && config.seed_fingerprint.is_none() => {
                options.seeding = self.draw_seed()?.map_or(Seeding::None, Seeding::Own);
            }
            (_, None) => {}
        }
        Ok(())
    }

    fn draw_seed(&self) -> Result<Option<OwnSeed>> {
        let seed = Seed::random().map_err(|error| Code::BadSeed.says(error.to_string()))?;
        Ok(self.seed_secret().map(|secret| OwnSeed { secret, text: seed.to_file(), seeds: seed.into(), is_new: true }))
    }
}

/// The seed in this Secret, if the manifests have the Secret. It is empty if the entry is gone.
fn seed_in(manifests: &Stream, secret: &Ref) -> Result<Option<SeedText>> {
    let objects = Objects::new(kube::read(manifests.roots())?, Some(&secret.namespace));
    let seed = |object| StoreKind::Secret.entries(object).find(|(name, ..)| *name == OwnSeed::ENTRY);
    let bytes = |object| seed(object).map(|(.., bytes)| bytes.into_owned()).unwrap_or_default();
    Ok(objects.find(Kind::Secret, secret).map(bytes).map(Zeroizing::new))
}

fn has_certwires_secrets(manifests: &Stream) -> Result<bool> {
    Ok(kube::read(manifests.roots())?.iter().any(|object| object.annotation(Object::SEED).exists()))
}

/// As `certwire seed export` makes one.
fn is_copy_of(given: &Seeds, own: &Seeds) -> bool {
    given.all().all(|seed| own.has(seed.fingerprint()))
}

fn another_seed(given: &Seeds, own: &OwnSeed) -> Finding {
    let (given, kept) = (given.signer().fingerprint(), own.seeds.signer().fingerprint());
    let message = format!("this release keeps its own seed, {kept}, in Secret {}, and is given {given}", own.secret);
    let fix = "to keep the release's seed, leave out `--seed-file`, `--seed-command` and the CERTWIRE_SEED variables.\n\
               To move the release to the given seed, pass `--allow seed-changed` until no step is due";
    Code::SeedChanged.says(message).fix(fix)
}

fn damaged(Ref { namespace, name }: &Ref) -> Finding {
    let message =
        format!("Secret {namespace}/{name} is damaged: it does not hold the seed that Helm stored for the release");
    let fix = format!(
        "delete it, and the next deploy writes it again from the stored revision:\n    kubectl -n {namespace} delete secret {name}"
    );
    Code::BadSeed.says(message).fix(fix)
}
