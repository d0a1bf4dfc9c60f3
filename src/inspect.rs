//! The ways through the pipeline that derive no key and write nothing.

use std::collections::HashSet;
use std::fmt;

use jiff::SignedDuration;

use crate::context::Envelope;
use crate::drift::Drift;
use crate::finding::{Finding, Place, Result, counted};
use crate::kube::{self, Kind, Object, Route};
use crate::status::Status;
use crate::survey::Survey;
use crate::{Options, Outcome, Seeding, Stream, checks, run};

/// How much an audit had to go by.
pub struct Checked {
    objects: usize,
    endpoints: usize,
    /// Those behind which no certificate is in sight.
    blind_endpoints: usize,
    certificates: usize,
    pods: usize,
}

/// Audits manifests or a dump.
pub fn check(inputs: &[Stream], options: &Options, expires_within: Option<SignedDuration>) -> Outcome<Checked> {
    Outcome::of(options, |findings| {
        // A namespace may well be empty.
        let objects = match options.sight.is_dump_complete {
            true => kube::read(inputs.iter().flat_map(Stream::roots))?,
            false => run::read(inputs)?,
        };
        let survey = Survey::new(objects, options.config.namespace());
        // With the wrong namespace, every link from an endpoint would look broken.
        if !survey.routes.is_empty() && survey.objects.of(Kind::Service).any(|service| service.namespace.is_empty()) {
            options.context(Envelope::Stream, &survey, None, None)?.require_namespace()?;
        }
        let mut found = checks::audit(&survey, &options.config, options.now, expires_within);
        drop_lines_of_unsaved_dumps(&mut found, &survey, options.sight.is_dump_complete);
        findings.extend(found);
        findings.extend(drift(inputs, options));
        Ok(Checked::of(&survey))
    })
}

/// Nobody can open a dump that went through a pipe, so there only the object's name leads to the fault.
fn drop_lines_of_unsaved_dumps(findings: &mut [Finding], survey: &Survey, is_own_dump: bool) {
    let is_piped = |object: &Object| object.is_live() && object.node.file().is_none();
    let piped: HashSet<_> = survey.objects.iter().filter(is_piped).map(|object| object.full_name()).collect();
    for Finding { place, related, .. } in findings {
        for Place { object, file, line, excerpt, .. } in related.iter_mut().map(|it| &mut it.place).chain([place]) {
            if is_own_dump || file.is_none() && object.as_ref().is_some_and(|object| piped.contains(object)) {
                (*file, *line, *excerpt) = (None, None, None);
            }
        }
    }
}

/// Lists what a dump holds. Its `unseen` are the resources that matter most, if the dump has none of them.
pub fn status(inputs: &[Stream], options: &Options) -> Result<Status> {
    let survey = Survey::new(kube::read(inputs.iter().flat_map(Stream::roots))?, options.config.namespace());
    let seeds = if let Seeding::Seeds(seeds) = &options.seeding { Some(seeds) } else { None };
    let mut status = Status::of(&survey, seeds, options.now);
    let absent = [Kind::Pod, Kind::Secret].into_iter().filter(|kind| survey.objects.of(*kind).next().is_none());
    status.unseen = absent.map(Kind::resource).collect();
    Ok(status)
}

/// With a second render: what would still differ after the transform, or why that cannot be told.
fn drift(inputs: &[Stream], options: &Options) -> Vec<Finding> {
    if options.sight.second_render.is_none() {
        return Vec::new();
    }
    let mut found = None;
    let planned = crate::with_plan(Envelope::Stream, inputs, options, |cx, plan, _| {
        found = Some(Drift::of(cx, plan).findings(Drift::IN_AN_AUDIT));
        Ok(())
    });
    found.unwrap_or(planned.findings)
}

/// Hands several files to `transform` as one stream.
pub fn as_one_stream<T>(
    inputs: &[Stream],
    options: &Options,
    transform: impl FnOnce(&Stream) -> Outcome<T>,
) -> Outcome<T> {
    if let [input] = inputs {
        return transform(input);
    }
    // Planned from the files themselves first, so that a fault is shown in its own.
    if let Outcome { output: None, findings, explanation, due } = plan(inputs, options) {
        return Outcome { output: None, findings, explanation, due };
    }
    let documents = inputs.iter().flat_map(|input| input.chunks().skip(1));
    let joined = String::from_iter(documents.flat_map(|document| ["---\n", document, "\n"]));
    kube::parse(&joined, Some("<all files>")).map_or_else(Outcome::from, |input| transform(&input))
}

/// Plans, and stops there. The outcome has an explanation if `options` asks for one.
pub fn plan(inputs: &[Stream], options: &Options) -> Outcome<()> {
    crate::with_plan(Envelope::Stream, inputs, options, |cx, plan, _| {
        if !plan.certificates.is_empty() {
            cx.require_namespace()?;
        }
        Ok(())
    })
}

impl Checked {
    fn of(survey: &Survey) -> Self {
        let has_certificate = |route: &&Route| {
            let mut uses = route.backends.iter().flat_map(|backend| &survey.workloads[backend.workload].uses);
            uses.any(|used| used.store.is_secret() && !survey.inventory.pairs(&used.store.name).is_empty())
        };
        let endpoints = survey.objects.iter().flat_map(kube::Endpoint::all_of).count();
        let seen: usize = survey.routes.iter().filter(has_certificate).map(|route| route.endpoints.len()).sum();
        let secrets = survey.objects.of(Kind::Secret);
        Self {
            objects: survey.objects.iter().count(),
            endpoints,
            blind_endpoints: endpoints.saturating_sub(seen),
            certificates: secrets.map(|secret| survey.inventory.pairs(&secret.reference()).len()).sum(),
            pods: survey.objects.of(Kind::Pod).filter(|pod| pod.is_live() && !kube::has_ended(pod)).count(),
        }
    }

    /// A sentence, if there is anything to say.
    pub fn caveat(&self) -> Option<String> {
        counted(self.blind_endpoints, "endpoint")
            .map(|some| format!("certwire could not find the serving certificate of {some}."))
    }
}

impl fmt::Display for Checked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts = [
            (self.objects, "object"),
            (self.endpoints, "endpoint"),
            (self.certificates, "certificate"),
            (self.pods, "pod"),
        ];
        let [objects, endpoints, certificates, pods] =
            counts.map(|(number, noun)| counted(number, noun).unwrap_or_else(|| format!("no {noun}")));
        write!(f, "{objects}, with {endpoints}, {certificates} and {pods}")
    }
}
