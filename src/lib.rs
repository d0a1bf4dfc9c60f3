//! Finishes the TLS of rendered Kubernetes manifests: CAs, certificates, volumes, caBundles and RBAC names.
//!
//! certwire is a command-line program. This library's API is unstable: any release may change it.
//!
//! ```
//! # let manifests = include_str!("../examples/webhook/manifests.yaml");
//! let mut options = certwire::Options::at(jiff::Timestamp::now());
//! options.config.one_off = true;
//! let outcome = certwire::transform(&certwire::parse(manifests, None)?, &options);
//! assert!(outcome.output.is_some_and(|output| output.to_string().contains("caBundle")));
//! # Ok::<(), Box<certwire::Finding>>(())
//! ```

// In the order in which data flows: a module imports only from those above it.
mod parallel;

#[doc(hidden)]
pub mod pki;
mod vocabulary;
#[doc(hidden)]
pub mod yaml;

mod finding;

mod kube;

mod survey;

mod config;
mod ownership;
mod sight;

mod plan;

mod context;

mod policy;

mod handover;
mod rbac;
mod restart;
mod sources;
mod wire;

mod apply;
mod checks;
mod drift;
mod explain;
mod rollback;
mod status;

mod run;

mod inspect;

mod export;

mod hosts;

#[doc(hidden)]
pub mod cli;

pub use apply::{OwnSeed, Seeding};
pub use config::{Config, Feature};
use context::{Context, Envelope};
pub use explain::Explanation;
pub use finding::{Code, Finding, Reason, ReasonId, Severity};
use finding::{Findings, Result};
use kube::Object;
pub use kube::{Pending, parse};
pub use ownership::Deployer;
pub use pki::{Hints, Seeds};
use plan::Plan;
pub use plan::{Due, MoveStep, Need, Outsider, Party};
pub use run::{Options, Outcome};
pub use sight::{Presence, Sight};
use survey::Survey;
use yaml::Edits;
pub use yaml::Stream;

/// Transforms a stream of manifests. There is no output if any finding is an error.
pub fn transform<'t>(input: &Stream<'t>, options: &Options) -> Outcome<Stream<'t>> {
    transform_in(Envelope::Stream, input, options, |_, _| {})
}

/// `answer` adds the host's own edits, given the findings so far.
fn transform_in<'t: 'a, 'a>(
    envelope: Envelope,
    input: &'a Stream<'t>,
    options: &'a Options,
    answer: impl FnOnce(&[Finding], &mut Edits<'a>),
) -> Outcome<Stream<'t>> {
    with_plan(envelope, std::slice::from_ref(input), options, |cx, plan, findings| {
        findings.stop_at_errors()?;
        let issued = apply::issue(cx, plan, &options.seeding, &[], findings)?;
        let mut edits = apply::edits(cx, plan, &options.seeding, &apply::Rendered::new(plan, &issued));
        answer(findings.list(), &mut edits);
        let output = input.edited(&edits)?;
        findings.extend(verify(cx, plan, &output)?);
        Ok(output)
    })
}

/// Reads, surveys and plans, then hands over to `finish`.
fn with_plan<'a, T>(
    envelope: Envelope,
    inputs: &'a [Stream],
    options: &'a Options,
    finish: impl FnOnce(&Context<'_, 'a>, &Plan<'a>, &mut Findings) -> Result<T>,
) -> Outcome<T> {
    let (mut explanation, mut due) = (None, None);
    let outcome = Outcome::of(options, |findings| {
        let survey = Survey::new(run::read(inputs)?, options.config.namespace());
        let again = options.sight.survey_second_render(&survey)?;
        let survey = sight::with_hidden_hooks(survey, again.as_ref());
        let live = options.sight.survey_cluster(&survey, &options.config)?;
        let cx = options.context(envelope, &survey, live.as_ref(), again.as_ref())?;

        let mut plan = Plan::default();
        sources::add(&cx, &mut plan)?;
        wire::connect(&cx, &mut plan);
        handover::take_next_step(&cx, &mut plan, options.has_previous_seed());
        restart::add(&cx, &mut plan);
        rbac::add(&cx, &mut plan)?;
        findings.extend(policy::refuse_to_forget_configuration(&cx, &plan)?);
        findings.extend(policy::refuse_keys_on_disk(&cx, &plan));
        findings.extend(plan.findings.drain(..));
        let drift = drift::Drift::of(&cx, &plan);
        findings.extend(drift.findings(drift::Drift::IN_A_LOG));
        explanation = options.explains.then(|| Explanation::of(&cx, &plan));
        due = plan.due.take().map(|due| Due { has_random_values: !drift.is_empty(), ..due });
        finish(&cx, &plan, findings)
    });
    Outcome { explanation, due, ..outcome }
}

/// Reads the output again, and checks what was wired as the API server will.
fn verify(cx: &Context, plan: &Plan, output: &Stream) -> Result<Vec<Finding>> {
    let mut objects = kube::read(output.roots())?;
    objects.retain(|object| !object.is_marked(Object::REPLACED));
    if cx.survey.routes.is_empty() && plan.stores.names().next().is_none() {
        // There is no TLS to check, so nothing reads the workloads and certificates.
        objects.retain(|object| object.kind.is_rbac());
    }
    let wired = plan.endpoints.wirings().map(|wiring| (&cx.survey.routes[wiring.route], &wiring.secret));
    let scope = checks::Wired {
        routes: wired.collect(),
        stores: plan.stores.names().collect(),
        skips: &|object| cx.skips(object),
    };
    Ok(checks::verify(&Survey::new(objects, Some(cx.namespace())), &scope, cx.now))
}
