//! The two ways through the pipeline that derive no key and write nothing.

use jiff::SignedDuration;

use crate::context::Envelope;
use crate::drift::Drift;
use crate::finding::Finding;
use crate::kube::Kind;
use crate::run;
use crate::survey::Survey;
use crate::{Options, Outcome, Stream, checks};

/// Audits manifests or a dump.
pub fn check(inputs: &[Stream], options: &Options, expires_within: Option<SignedDuration>) -> Outcome<()> {
    Outcome::of(options, |findings| {
        let survey = Survey::new(run::read(inputs)?, options.config.namespace());
        // With the wrong namespace, every link from an endpoint would look broken.
        if !survey.routes.is_empty() && survey.objects.of(Kind::Service).any(|service| service.namespace.is_empty()) {
            options.context(Envelope::Stream, &survey, None, None)?.require_namespace()?;
        }
        findings.extend(checks::audit(&survey, &options.config, options.now, expires_within));
        findings.extend(drift(inputs, options));
        Ok(())
    })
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

/// Plans, and stops there. The outcome has an explanation if `options` asks for one.
pub fn plan(inputs: &[Stream], options: &Options) -> Outcome<()> {
    crate::with_plan(Envelope::Stream, inputs, options, |cx, plan, _| {
        if !plan.certificates.is_empty() {
            cx.require_namespace()?;
        }
        Ok(())
    })
}
