//! Why certwire cannot stand in for the certgen Jobs of one Secret.

use super::Call;
use crate::context::Context;
use crate::finding::{Named, Reason};
use crate::kube::{Kind, Ref};
use crate::plan::Plan;
use crate::policy;

/// In order: the first that objects gives the reason. `order` adds those that depend on which other Jobs go.
const GUARDS: &[fn(&Jobs) -> Option<Reason>] = &[
    nothing_creates_the_secret,
    secret_is_unwritable,
    secret_is_supplied,
    certificate_makes_it_too,
    job_is_skipped,
    job_does_other_work,
    flag_is_unknown,
    target_is_out_of_reach,
];

/// The flags whose meaning certwire knows, in the original and its forks.
const FLAGS: [&str; 16] = [
    "host",
    "namespace",
    "secret-name",
    "secret-type",
    "ca-name",
    "cert-name",
    "key-name",
    "webhook-name",
    "apiservice-name",
    "crds",
    "patch-validating",
    "patch-mutating",
    "patch-failure-policy",
    "patch-mode",
    "log-level",
    "log-format",
];

pub struct Jobs<'c, 'a> {
    pub cx: &'c Context<'c, 'a>,
    pub plan: &'c Plan<'a>,
    pub secret: &'c Ref,
    pub calls: &'c [Call<'c, 'a>],
}

impl Jobs<'_, '_> {
    pub fn reason_to_leave(&self) -> Option<Reason> {
        GUARDS.iter().find_map(|guard| guard(self))
    }
}

fn nothing_creates_the_secret(it: &Jobs) -> Option<Reason> {
    (!it.calls.iter().any(|call| call.is("create"))).then_some(Reason::NoCreateJob)
}

fn secret_is_unwritable(it: &Jobs) -> Option<Reason> {
    policy::unwritable(it.cx, it.secret)
}

fn secret_is_supplied(it: &Jobs) -> Option<Reason> {
    policy::supplied(it.cx, it.plan, it.secret)
}

fn certificate_makes_it_too(it: &Jobs) -> Option<Reason> {
    (it.cx.survey.maker(it.secret)?.kind == Kind::Certificate).then_some(Reason::CertificateMakesIt)
}

fn job_is_skipped(it: &Jobs) -> Option<Reason> {
    it.calls.iter().find_map(|call| it.cx.skipped(&call.job.object))
}

fn job_does_other_work(it: &Jobs) -> Option<Reason> {
    let job = it.calls.iter().map(|call| call.job).find(|&job| {
        let mut working = job.containers.iter().filter(|container| !container.only_waits());
        working.any(|container| Call { job, container }.secret().as_ref() != Some(it.secret))
    })?;
    Some(Reason::JobDoesMore(Named::of(job.object)))
}

fn flag_is_unknown(it: &Jobs) -> Option<Reason> {
    let mut flags = it.calls.iter().flat_map(|call| &call.container.settings).filter(|setting| setting.is_flag);
    let flag = flags.find(|flag| !FLAGS.contains(&flag.name.as_str()) || flag.value.contains("$("))?;
    Some(Reason::UnknownFlag(Named::of(&flag.name)))
}

fn target_is_out_of_reach(it: &Jobs) -> Option<Reason> {
    it.calls.iter().find_map(|call| {
        let (kind, name) = call.targets().find(|&(kind, name)| call.find_target(it.cx, kind, name).is_none())?;
        Some(Reason::PatchTargetAbsent(Named::of(format_args!("{kind}/{name}"))))
    })
}
