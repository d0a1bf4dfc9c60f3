//! A `patch` Job writes its CA into whatever has the name that it is given. If the manifests lack that object, it may be
//! another install's, whose calls would then fail.

use super::{Call, calls};
use crate::context::Context;
use crate::finding::{Code, Finding, ObjectName};
use crate::kube::{Endpoint, Kind, Ref};
use crate::survey::Survey;

/// What Jobs patch, and the manifests do not hold.
pub fn patched_outside(survey: &Survey) -> Vec<ObjectName> {
    let targets = calls(survey).filter(|call| call.secret().is_some()).flat_map(|call| targets_outside(survey, call));
    let name = |(kind, name): (Kind, &str)| {
        let api_version = format!("{}/v1", kind.group());
        ObjectName { api_version, kind: kind.to_string(), namespace: String::new(), name: name.into() }
    };
    targets.map(name).collect()
}

fn targets_outside<'s>(survey: &Survey, call: Call<'s, '_>) -> Vec<(Kind, &'s str)> {
    call.targets().filter(|(kind, name)| survey.objects.find(*kind, &Ref::new("", name)).is_none()).collect()
}

/// `calls` are those about `secret`, and stay in the manifests.
pub(super) fn refuse_to_patch(cx: &Context, secret: &Ref, calls: &[Call]) -> Option<Finding> {
    let live = cx.live.filter(|_| cx.sight.deployer.is_some())?;
    let is_served = |service: &Ref| {
        let mut hosts = calls.iter().flat_map(|call| call.list("host"));
        service.namespace == secret.namespace || hosts.any(|host| host == service.host())
    };
    let targets = calls.iter().flat_map(|call| targets_outside(cx.survey, *call).into_iter().map(move |it| (call, it)));
    targets.into_iter().find_map(|(call, (kind, name))| {
        let running = live.objects.find(kind, &Ref::new("", name))?;
        let dialled = Vec::from_iter(Endpoint::all_of(running).filter_map(|it| it.written_service(&live.objects)));
        let service = dialled.first().filter(|_| !dialled.iter().any(is_served))?;
        let job = call.job.object;
        let message = format!("{job} would write this install's CA into {running}, which calls {}", service.host());
        let fix = "that object belongs to another install: choose another name for it in the chart's values, or \
                   another release name";
        Some(Code::NameTaken.says(message).at(job.place()).fix(fix))
    })
}
