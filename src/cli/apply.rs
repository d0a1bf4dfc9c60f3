//! `certwire apply`.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::Resettable;
use clap::{Arg, Args};

use super::output::{self, Failure};
use super::report::Report;
use super::settings::{Settings, hiding};
use super::steps::{self, Pace, Pause};
use crate::finding::{Code, Result};
use crate::hosts::cluster::Cluster;
use crate::hosts::input::Input;
use crate::hosts::kubectl::{self, Apply, Change};
use crate::{Deployer, Due, Feature, Options, Outcome, Seeding, Sight, Stream};

/// certwire looks by itself, and keys that are thrown away would fail every call at the next deploy.
const UNUSED_OPTIONS: &[&str] = &["live", "from_cluster", "one_off"];

const EXAMPLES: &str = "\
Examples:
  certwire apply -n demo --seed-file ~/staging.seed manifests/
  kustomize build overlays/staging | certwire apply --seed-file ~/staging.seed --dry-run

Applies server-side with `kubectl`, and deletes only what certwire replaced or renamed.
Exit status: 0 success, 1 an error in the manifests, 2 an error in the command or its setup,
3 the deploy succeeded, and must run again to finish a change of CA.";

#[derive(Args)]
#[group(skip)]
#[command(after_help = EXAMPLES, mut_args = adapted)]
pub struct Arguments {
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    report: Report,
    /// Have the API server check the next step, and list it
    #[arg(long)]
    dry_run: bool,
    /// Take only the next step of a move
    #[arg(long)]
    one_step: bool,
    /// How long to wait for the pods after each step [default: 5m]
    #[arg(long, value_name = "DURATION", value_parser = steps::duration)]
    timeout: Option<Duration>,
    /// Overwrite fields that a controller has set
    #[arg(long)]
    force_conflicts: bool,
    /// Leave out the Jobs and Pods that are hooks, instead of refusing them
    #[arg(long)]
    skip_hook_jobs: bool,
    /// Manifests: files or folders [default: stdin]
    files: Vec<PathBuf>,
}

/// `--context` and `--kubeconfig` need no `--from-cluster` here.
fn adapted(option: Arg) -> Arg {
    hiding(UNUSED_OPTIONS)(option).requires(Resettable::Reset)
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let Arguments { settings, report, files, .. } = arguments;
    let give_up = |fatal| Failure::of(&report.write(Outcome::<()>::from(fatal)).findings);
    let inputs = Input::all(files);
    let read = inputs.iter().flatten().filter_map(Input::path).map(Into::into);
    report.spare_inputs_and(settings, files.iter().cloned().chain(read))?;

    let (inputs, sight) = (inputs.map_err(give_up)?, settings.read_sight().map_err(give_up)?);
    let streams = Input::manifests(&inputs).map_err(give_up)?;
    let cluster = settings.cluster();
    let mut options = settings.seeded_options(None, &sight).map_err(give_up)?;
    arguments.prepare(&mut options, &streams, &cluster).map_err(give_up)?;

    let pause = arguments.one_step.then_some(Pause::OneStep);
    let pace = Pace { pause, timeout: arguments.timeout.unwrap_or(steps::DEFAULT_TIMEOUT) };
    steps::take_all(&pace, &cluster, |last| {
        let outcome = report.write(arguments.step(&streams, &options, &cluster).unwrap_or_else(Outcome::from));
        arguments.tell_of(outcome, last.is_none())
    })
}

impl Arguments {
    fn prepare(&self, options: &mut Options, inputs: &[Stream], cluster: &Cluster) -> Result<()> {
        if self.settings.live.is_some() || !options.config.is_on(Feature::Cluster) {
            let finding = Code::BadCall.says("`certwire apply` always reads the cluster itself");
            return finding.fix("leave out `--live` and `--disable cluster`").fail();
        }
        if options.config.one_off || matches!(options.seeding, Seeding::None) {
            let fix =
                "pass `--seed-file FILE` and no `--one-off`. For a new install, `certwire seed new FILE` makes one";
            return Code::SeedMissing
                .says("`certwire apply` needs a seed file, so that every deploy derives the same keys")
                .fix(fix)
                .fail();
        }
        if options.config.namespace.is_none() {
            kubectl::refuse_unclear_namespace(cluster, inputs)?;
        }
        options.sight.is_second_render_whole = options.application.is_some();
        options.explains = self.report.is_wanted();
        Ok(())
    }

    fn step(&self, inputs: &[Stream], options: &Options, cluster: &Cluster) -> Result<Outcome<Vec<Change>>> {
        let (cluster, mut dump) = (&cluster.remembering(), String::new());
        // Under Argo CD the names must be those that its plugin chooses, which sees no cluster.
        let deployer = options.application.is_none().then_some(Deployer::Kubectl);
        let mut options =
            options.with_sight(Sight { shows_hooks: true, deployer, ..kubectl::without_cluster(&options.sight) });
        super::settings::see(cluster, inputs, &mut options, &mut dump)?;
        let Self { dry_run: is_dry_run, force_conflicts: forces_conflicts, skip_hook_jobs: skips_hook_jobs, .. } =
            *self;
        Ok(Apply { cluster, is_dry_run, forces_conflicts, skips_hook_jobs }.step(inputs, &options))
    }

    /// Later steps apply the same objects, so of them only what is new is told.
    fn tell_of(&self, outcome: Outcome<Vec<Change>>, is_first: bool) -> Result<Option<Due>, Failure> {
        let Outcome { output, findings, due, .. } = outcome;
        let changes = output.ok_or_else(|| Failure::of(&findings))?;
        let news = changes.iter().filter(|change| is_first || change.is_news());
        output::print(news.map(|change| format!("{change}{}\n", if self.dry_run { " (dry run)" } else { "" })))?;
        if self.dry_run {
            output::tell_what_matters(&findings);
            return Ok(None);
        } else if is_first {
            output::tell_warnings(&findings);
        }
        // Every step applies the same render.
        Ok(due.map(|due| Due { has_random_values: false, ..due }))
    }
}
