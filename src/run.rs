//! What goes into a run, and what comes out.

use std::collections::HashSet;
use std::sync::Arc;

use jiff::Timestamp;

use crate::apply::{OwnSeed, Seeding};
use crate::config::Config;
use crate::context::{Context, Envelope};
use crate::explain::Explanation;
use crate::finding::{Code, Finding, Findings, Result};
use crate::kube::{self, Object};
use crate::pki::{Hints, Install, RotationStep, Scope, Seed};
use crate::plan::Due;
use crate::sight::{Running, Sight};
use crate::survey::{SecondRender, Survey};
use crate::yaml::Stream;

/// Everything but the manifests on which the output depends.
pub struct Options<'t> {
    /// The configuration, with any flags laid over it.
    pub config: Config,
    /// Where keys come from.
    pub seeding: Seeding,
    /// The Argo CD project and application, which enter every key.
    pub application: Option<(String, String)>,
    /// What the host knows beyond the manifests.
    pub sight: Sight<'t>,
    /// The time, which matters only for renewal and for telling fresh Helm certificates from old ones.
    pub now: Timestamp,
    /// Whether the outcome is to have an explanation.
    pub explains: bool,
    /// Spares repeating slow RSA work. It changes no output.
    pub hints: Option<Arc<dyn Hints>>,
}

/// The result of a run.
pub struct Outcome<T> {
    /// `None` if any finding is an error.
    pub output: Option<T>,
    /// Errors first, then warnings and notes.
    pub findings: Vec<Finding>,
    /// If the options ask for one, and the run got as far as a plan.
    pub explanation: Option<Explanation>,
    /// With the cluster in sight: if this deploy leaves a step due, or the seeds are in rotation.
    pub due: Option<Due>,
}

impl<'t> Options<'t> {
    /// The default configuration, and no seed.
    pub fn at(now: Timestamp) -> Self {
        Self {
            config: Config::default(),
            seeding: Seeding::None,
            application: None,
            sight: Sight::default(),
            now,
            explains: false,
            hints: None,
        }
    }

    /// The same options with another sight.
    pub fn with_sight<'u>(&self, sight: Sight<'u>) -> Options<'u> {
        let Self { config, seeding, application, now, explains, hints, sight: _ } = self;
        let (config, seeding, application) = (config.clone(), seeding.clone(), application.clone());
        Options { config, seeding, application, sight, now: *now, explains: *explains, hints: hints.clone() }
    }

    /// Whether the seeds are in the second step of a rotation.
    pub(crate) fn has_previous_seed(&self) -> bool {
        matches!(&self.seeding, Seeding::Seeds(seeds) | Seeding::Own(OwnSeed { seeds, .. }) if seeds.rotation() == Some(RotationStep::NextSigns))
    }

    pub(crate) fn install_in(&self, namespace: &str) -> Install {
        Install {
            namespace: namespace.into(),
            instance: self.config.instance.clone().filter(|instance| !instance.is_empty()),
            scope: self.application.clone().map(|(group, name)| Scope { group, name }),
            cluster: self.config.cluster.clone(),
        }
    }

    pub(crate) fn context<'s, 'a>(
        &'s self,
        envelope: Envelope,
        survey: &'s Survey<'a>,
        running: Option<&'s Running<'a>>,
        again: Option<&'s SecondRender<'a>>,
    ) -> Result<Context<'s, 'a>>
    where
        't: 'a,
    {
        let install = self.install_in(survey.objects.default_namespace());
        let seeds = match &self.seeding {
            Seeding::Seeds(seeds) | Seeding::Own(OwnSeed { seeds, .. }) => seeds.all().map(Seed::fingerprint).collect(),
            Seeding::None => Vec::new(),
        };
        let (config, sight, now) = (&self.config, &self.sight, self.now);
        let mut cx = Context {
            survey,
            sight,
            live: running.map(|running| &running.own),
            namesakes: running.map(|running| running.namesakes.clone()).unwrap_or_default(),
            again,
            config,
            envelope,
            install,
            seeds,
            // A one-off seed never comes back.
            hints: self.hints.as_deref().filter(|_| !matches!(self.seeding, Seeding::None)),
            has_own_seed: matches!(self.seeding, Seeding::Own(_)),
            seed_wide_cas: HashSet::new(),
            now,
            skipped: HashSet::new(),
        };
        cx.read_skips()?;
        cx.read_seed_wide_cas();
        Ok(cx)
    }
}

/// The objects in the inputs, of which there must be some: hosts read empty output as "delete everything".
pub fn read<'a>(inputs: &'a [Stream]) -> Result<Vec<Object<'a>>> {
    let objects = kube::read(inputs.iter().flat_map(Stream::roots))?;
    if objects.is_empty() {
        let fix = "check that the command before certwire printed manifests (Helm 3 sends none with `--output-dir`)";
        return Code::BadInput.says("the input is empty: it holds no Kubernetes object").fix(fix).fail();
    }
    Ok(objects)
}

impl<T> Outcome<T> {
    /// Runs `work`, and keeps its output only if no error that counts was found.
    pub(crate) fn of(options: &Options, work: impl FnOnce(&mut Findings) -> Result<T>) -> Self {
        let mut findings = Findings::allowing(&options.config.allow);
        findings.extend(options.sight.findings.iter().cloned());
        let (output, fatal) = match work(&mut findings) {
            Ok(output) => (Some(output), None),
            Err(fatal) => (None, Some(*fatal)),
        };
        let findings = findings.finish(fatal);
        Self {
            output: output.filter(|_| !findings.iter().any(Finding::is_error)),
            findings,
            explanation: None,
            due: None,
        }
    }

    /// Goes on with the output, if there is one.
    pub(crate) fn and_then<U>(self, next: impl FnOnce(T) -> Result<U>) -> Outcome<U> {
        let Self { output, mut findings, explanation, due } = self;
        let output = output.and_then(|output| next(output).map_err(|fatal| findings.insert(0, *fatal)).ok());
        Outcome { output, findings, explanation, due }
    }

    /// What `--report` writes. A run that failed before it had a plan has only findings.
    pub fn report(&self) -> String {
        self.explanation.as_ref().unwrap_or(&Explanation::default()).json(&self.findings)
    }
}

impl<T> From<Box<Finding>> for Outcome<T> {
    fn from(fatal: Box<Finding>) -> Self {
        Self { output: None, findings: vec![*fatal], explanation: None, due: None }
    }
}
