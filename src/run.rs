//! What goes into a run, and what comes out.

use std::collections::HashSet;

use jiff::Timestamp;

use crate::apply::Seeding;
use crate::config::Config;
use crate::explain::Explanation;
use crate::finding::{Code, Finding, Result, Severity};
use crate::kube::{self, Object};
use crate::pki::{Install, Seed};
use crate::plan::{Context, Envelope, Host};
use crate::survey::{SecondRender, Survey};
use crate::yaml::Stream;

/// Everything but the manifests on which the output depends.
pub struct Options<'t> {
    /// The configuration, with any flags laid over it.
    pub config: Config,
    /// Where keys come from.
    pub seeding: Seeding,
    /// A dump of the running install, for moving it to certwire.
    pub live: Option<Stream<'t>>,
    /// A second render of the same source, which shows what is random.
    pub again: Option<Stream<'t>>,
    /// What the host knows.
    pub host: Host,
    /// The time, which matters only for renewal and for telling fresh Helm certificates from old ones.
    pub now: Timestamp,
    /// Whether the outcome is to have an explanation.
    pub explains: bool,
}

/// The result of a run.
pub struct Outcome<T> {
    /// `None` if any finding is an error.
    pub output: Option<T>,
    /// Errors first, then warnings and notes.
    pub findings: Vec<Finding>,
    /// If the options ask for one, and the run got as far as a plan.
    pub explanation: Option<Explanation>,
}

impl Options<'_> {
    /// The default configuration, and no seed.
    pub fn at(now: Timestamp) -> Self {
        Self {
            config: Config::default(),
            seeding: Seeding::None,
            live: None,
            again: None,
            host: Host::default(),
            now,
            explains: false,
        }
    }

    pub(crate) fn context<'s, 'a>(
        &'s self,
        envelope: Envelope,
        survey: &'s Survey<'a>,
        live: Option<&'s Survey<'a>>,
        again: Option<&'s SecondRender<'a>>,
    ) -> Result<Context<'s, 'a>> {
        let install = Install {
            namespace: survey.objects.default_namespace().into(),
            instance: self.config.instance.clone().filter(|instance| !instance.is_empty()),
            application: self.host.application.clone(),
            cluster: self.config.cluster.clone(),
        };
        let seeds = match &self.seeding {
            Seeding::Seeds(seeds) => seeds.all().map(Seed::fingerprint).collect(),
            Seeding::OneOff | Seeding::None => Vec::new(),
        };
        let (config, host, now) = (&self.config, &self.host, self.now);
        let mut cx =
            Context { survey, live, again, config, host, envelope, install, seeds, now, skipped: HashSet::new() };
        cx.read_skips()?;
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

/// A dump may be an empty list. No text at all means that the command which made it failed.
pub fn read_live<'a>(dump: &'a Stream) -> Result<Vec<Object<'a>>> {
    if dump.roots().next().is_none() {
        return Code::BadCall.says("the `--live` dump is empty").fix("check that `kubectl get` succeeded").fail();
    }
    kube::read(dump.roots())
}

/// A render of something else would make every value look random.
pub fn read_again<'a>(again: &'a Stream, first: &Survey<'a>) -> Result<SecondRender<'a>> {
    let again = SecondRender::new(kube::read(again.roots())?, first.objects.default_namespace());
    // A few names may be random, as those of hook Jobs often are.
    let (shared, unmatched): (Vec<_>, Vec<_>) = first.objects.iter().partition(|object| again.has(object));
    match unmatched.first().filter(|_| unmatched.len() > shared.len()) {
        Some(object) => Code::BadCall
            .says(format!("the `--again` file is no second render of this input: it lacks {object}, and more"))
            .fix("run the command that made the input once more, and pass what it prints")
            .fail(),
        None => Ok(again),
    }
}

/// The findings of a run so far.
pub struct Findings<'o> {
    list: Vec<Finding>,
    allowed: &'o [Code],
}

impl<'o> Findings<'o> {
    /// Runs `work`, and keeps its output only if no error that counts was found.
    pub fn of<T>(options: &'o Options, work: impl FnOnce(&mut Self) -> Result<T>) -> Outcome<T> {
        let mut findings = Self { list: Vec::new(), allowed: &options.config.allow };
        let output = work(&mut findings);
        let mut findings = findings.list;
        let output = output.map_err(|fatal| findings.push(*fatal)).ok();
        let mut seen = HashSet::new();
        findings.retain(|finding| seen.insert(finding.clone()));
        findings.sort_by_key(|finding| finding.severity);
        Outcome { output: output.filter(|_| !findings.iter().any(Finding::is_error)), findings, explanation: None }
    }

    /// An error whose code is allowed becomes a warning.
    pub fn extend(&mut self, findings: impl IntoIterator<Item = Finding>) {
        let is_allowed = |finding: &Finding| finding.is_error() && self.allowed.contains(&finding.code);
        let softened = findings
            .into_iter()
            .map(|finding| if is_allowed(&finding) { finding.severity(Severity::Warning) } else { finding });
        self.list.extend(softened.collect::<Vec<_>>());
    }

    pub fn list(&self) -> &[Finding] {
        &self.list
    }

    pub fn stop_at_errors(&self) -> Result<()> {
        self.list.iter().find(|finding| finding.is_error()).map_or(Ok(()), |error| error.clone().fail())
    }
}

impl<T> Outcome<T> {
    /// What `--report` writes. A run that failed before it had a plan has only findings.
    pub fn report(&self) -> String {
        self.explanation.as_ref().unwrap_or(&Explanation::default()).json(&self.findings)
    }
}

impl<T> From<Box<Finding>> for Outcome<T> {
    fn from(fatal: Box<Finding>) -> Self {
        Self { output: None, findings: vec![*fatal], explanation: None }
    }
}
