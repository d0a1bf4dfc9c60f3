//! Puts a server's Secret into the pods behind its Service.

use super::ServerEntry;
use crate::context::Context;
use crate::finding::Result;
use crate::kube::{Mount, Route, Store, WorkloadId};
use crate::pki::Identity;
use crate::plan::Plan;
use crate::policy;
use crate::sources::configured::container;

pub(super) fn add<'a>(
    cx: &Context<'_, 'a>,
    plan: &mut Plan<'a>,
    request: &ServerEntry,
    route: &Route<'a>,
    identity: Identity,
) -> Result<()> {
    let (store, requested) = (Store::secret(request.secret), request.entry.mount.clone().unwrap_or_default());
    if route.backends.is_empty() && request.entry.mount.is_some() {
        let fault = cx.config.fault(
            &format!("{}.mount", request.path),
            format!("no workload in the manifests is behind Service {}", route.name),
        );
        return fault.fix("check the Service's selector and target port, or leave `mount` out").fail();
    }
    for backend in &route.backends {
        let workload = &cx.survey.workloads[backend.workload];
        let is_mounted = workload.uses(&store).next().is_some();
        if is_mounted && request.entry.mount.is_none() {
            continue;
        }
        let index = container(cx, workload, requested.container.as_ref(), &backend.containers, request.path)?;
        let at = (backend.workload, index);
        match &requested.path {
            Some(path) => plan.pods.mount(&cx.survey.workloads, at, request.secret, path, None),
            None if workload.uses(&store).any(|used| used.container == index) => {}
            None => {
                policy::mount_for_serving(cx, plan, at, route, request.secret, &plan.layout_of(&store, identity));
                refuse_a_mount_that_nothing_reads(cx, plan, request, route, at)?;
            }
        }
        refuse_what_cannot_work(cx, plan, request, at)?;
        plan.pods.add_arguments(workload.containers[index].node, &requested.args);
    }
    Ok(())
}

/// An APIService would start to verify a certificate that its program does not serve.
fn refuse_a_mount_that_nothing_reads(
    cx: &Context,
    plan: &Plan,
    request: &ServerEntry,
    route: &Route,
    (id, index): (WorkloadId, usize),
) -> Result<()> {
    let workload = &cx.survey.workloads[id];
    let mut arguments = request.entry.mount.iter().flat_map(|mount| &mount.args);
    let has_path_argument =
        arguments.any(|argument| plan.pods.mounts_in(id).iter().any(|mount| argument.contains(&mount.path)));
    let api = policy::api_without_a_path(route, &workload.containers[index]);
    let Some(api) = api.filter(|api| !has_path_argument && !cx.skips(&api.object)) else { return Ok(()) };
    let message =
        format!("nothing tells {} where to find the certificate that {} would verify", workload.object, api.object);
    let fix = "set `mount.path`, and point the program there with `mount.args`, as in\n\
               `mount: {path: /tls, args: [--tls-cert-file=/tls/tls.crt, --tls-private-key-file=/tls/tls.key]}`.\n\
               If the program has a directory built in, `mount.path` is enough";
    cx.config.fault(request.path, message).fix(fix).fail()
}

fn refuse_what_cannot_work(
    cx: &Context,
    plan: &Plan,
    request: &ServerEntry,
    (id, index): (WorkloadId, usize),
) -> Result<()> {
    let (workload, has_arguments) =
        (&cx.survey.workloads[id], request.entry.mount.iter().any(|it| !it.args.is_empty()));
    let (object, container) = (workload.object, &workload.containers[index]);
    let fault = |message| cx.config.fault(&format!("{}.mount", request.path), message);
    // The kubelet writes such a volume, and no file can be mounted inside it.
    let is_in_the_way = |old: &&Mount| {
        let mut files = plan.pods.mounts_in(id).iter().filter(|new| new.container == index && new.entry.is_some());
        workload.volume(old).is_some_and(|volume| !volume.sources.is_empty())
            && files.any(|new| old.holds(&new.path) && old.path != new.path)
    };
    if let Some(old) = container.mounts.iter().find(is_in_the_way) {
        let fault = fault(format!(
            "{object} looks for its certificate inside the volume `{}`, where Kubernetes cannot mount another file",
            old.volume
        ));
        fault.fix("set `mount.path` to another directory, and point the flags there with `mount.args`").fail()
    } else if has_arguments && container.runs_a_script() {
        fault(format!("{object} runs a shell script, so `mount.args` would go to the script and not to the program"))
            .fix("remove `mount.args`, and set those flags in the chart")
            .fail()
    } else {
        Ok(())
    }
}
