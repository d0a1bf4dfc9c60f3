//! `certwire argocd`: the generate command of the Argo CD plugin.

use std::collections::HashSet;
use std::path::Path;

use clap::Args;
use jiff::Timestamp;

use super::output::{self, Failure};
use super::seed_source::SeedSource;
use crate::finding::{Code, Result};
use crate::hosts::argocd::{self, Application, Repository};
use crate::hosts::cache;
use crate::hosts::program::SEED_FILE_VARIABLE;
use crate::pki::{Certificate, PrivateKey};
use crate::survey::Survey;
use crate::{Options, Seeding, Sight, Stream, kube};

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    seed: SeedSource,
    /// Replaces the clock, in RFC 3339
    #[arg(long, value_name = "TIME")]
    now: Option<Timestamp>,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
    let environment = std::env::vars_os().map(|(name, value)| (text(name), text(value))).collect();
    let application = Application::from_environment(&environment)?;
    // The current folder is the application's, whose files must not become or configure the seed command.
    let Some(seeds) = arguments.seed.read(Some(Path::new("/")))? else {
        let fix = format!(
            "mount the seed's Secret in the sidecar and set {SEED_FILE_VARIABLE}, as the patch from `certwire setup \
             argocd` does"
        );
        return Err(Failure::of(&[Code::SeedMissing
            .says("certwire's sidecar in the Argo CD repo-server has no seed to derive keys from")
            .fix(fix)]));
    };
    let source_path = environment.get("ARGOCD_APP_SOURCE_PATH").cloned().unwrap_or_default();
    let repository = Repository::around(Path::new("."), Path::new(&source_path))?;
    let config = argocd::config(&application, &repository)?;
    let (rendered, again) = argocd::render(&application, &repository, config.namespace())?;

    let now = arguments.now.unwrap_or_else(Timestamp::now);
    let options = Options {
        config,
        seeding: Seeding::Seeds(seeds),
        application: Some(application.project_and_name()),
        sight: Sight {
            second_render: again.as_ref().map(|again| again.parse()).transpose()?,
            is_second_render_whole: true,
            ..application.sight()
        },
        hints: cache::hints(),
        ..Options::at(now)
    };
    let input = rendered.parse()?;
    if kube::read(input.roots())?.is_empty() {
        // The renderer succeeded, so the source is empty. Argo CD's `allowEmpty` decides whether that may prune.
        return Ok(());
    }
    let outcome = crate::transform(&input, &options);
    let manifests = outcome.output.ok_or_else(|| Failure::of(&outcome.findings))?;
    if application.kube_version.is_none() {
        refuse_own_keys(&input, &manifests, options.config.namespace())?;
    }
    output::print(manifests.chunks())?;
    output::tell_what_matters(&outcome.findings);
    Ok(())
}

/// Argo CD's source hydrator renders for no cluster, so it sends no `KUBE_VERSION`, and it commits the output to git.
fn refuse_own_keys(input: &Stream, output: &Stream, namespace: Option<&str>) -> Result<()> {
    let before = Survey::new(kube::read(input.roots())?, namespace).inventory;
    let after = Survey::new(kube::read(output.roots())?, namespace).inventory;
    let certificates = after.values.iter().flat_map(|value| &value.certificates);
    let marked: HashSet<_> = certificates.filter(|it| it.mark().is_some()).map(Certificate::public_key).collect();
    let is_own = |key: &PrivateKey| marked.contains(key.public()) || before.private_key(key.public()).is_none();
    let Some(value) = after.values.iter().find(|value| value.keys().any(is_own)) else {
        return Ok(());
    };
    let message = format!(
        "the private key in {} could be committed to git: KUBE_VERSION is not set, as under Argo CD's source hydrator",
        value.object
    );
    let fix = "name the plugin in the application's `spec.source`, not in `spec.sourceHydrator`.\n\
               To run `certwire argocd` by hand, set KUBE_VERSION to the cluster's version";
    Code::BadCall.says(message).fix(fix).fail()
}
