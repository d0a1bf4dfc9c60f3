//! Where a container looks for its serving certificate, and how to put a Secret there.

use crate::config::is_entry_name;
use crate::context::Context;
use crate::kube::{Container, Endpoint, Kind, Ref, Route, WorkloadId};
use crate::plan::{Layout, Plan};
use crate::survey::{FileRole, ServingPaths, is_only_for_tls};

/// What programs built on Kubernetes' API server library look for in their `--cert-dir`.
const API_SERVER_FILES: [(FileRole, &str); 2] =
    [(FileRole::Certificate, "apiserver.crt"), (FileRole::Key, "apiserver.key")];

/// The files that a container opens to serve a route.
fn serving_files(container: &Container, route: &Route) -> Vec<(FileRole, String)> {
    let paths = ServingPaths::of(container);
    let mut files: Vec<_> = [FileRole::Certificate, FileRole::Key].map(|role| (role, paths.path(role))).into();
    let is_api = route.endpoints.iter().any(|endpoint| endpoint.object.kind == Kind::ApiService);
    if let Some(directory) = paths.directory.filter(|_| is_api && paths.certificate.is_none()) {
        files.extend(
            API_SERVER_FILES.map(|(role, file)| (role, format!("{}/{file}", directory.value.trim_end_matches('/')))),
        );
    }
    files
}

/// An APIService on this route whose program is not told where its certificate lies.
///
/// The default directory is that of webhook servers. Kubernetes' API server library never looks there: without
/// `--cert-dir` or `--tls-cert-file` it makes a certificate of its own.
pub fn api_without_a_path<'r, 'a>(route: &'r Route<'a>, container: &Container) -> Option<&'r Endpoint<'a>> {
    let is_api = |endpoint: &&Endpoint| endpoint.object.kind == Kind::ApiService;
    // One port serves one certificate, so a webhook beside it makes the default a fair guess, unless that risks an API that works.
    let is_alone = route.endpoints.iter().all(|endpoint| is_api(&endpoint));
    let mut apis = route.endpoints.iter().filter(is_api);
    apis.find(|api| is_alone || api.skips_verification()).filter(|_| ServingPaths::of(container).is_empty())
}

fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// Entries named after the files that a container opens, where that can be done.
pub fn entries_opened_by(container: &Container, route: &Route) -> Layout {
    let files = serving_files(container, route);
    let are_neighbours = files.windows(2).all(|pair| split(&pair[0].1).0 == split(&pair[1].1).0);
    let named = files.iter().filter(|(_, path)| are_neighbours && is_entry_name(split(path).1));
    named.fold(Layout::default(), |layout, (role, path)| layout.with(*role, split(path).1)).completed()
}

/// Puts a Secret where a container looks for its serving certificate, hiding nothing else that lies there.
pub fn mount_for_serving<'a>(
    cx: &Context<'_, 'a>,
    plan: &mut Plan<'a>,
    at: (WorkloadId, usize),
    route: &Route,
    secret: &Ref,
    layout: &Layout,
) {
    let container = &cx.survey.workloads[at.0].containers[at.1];
    let files = serving_files(container, route);
    let directory = files.first().map_or("", |(_, path)| split(path).0);
    let has_entry = |role: &FileRole, name: &str| layout.0.get(name).is_some_and(|roles| roles.contains(role));
    let is_below = |path: &str| path.strip_prefix(directory).is_some_and(|rest| rest.starts_with('/'));
    let is_provided = |path: &str| split(path).0 == directory && layout.0.contains_key(split(path).1);
    let is_whole = is_only_for_tls(directory)
        && files.iter().all(|(role, path)| split(path).0 == directory && has_entry(role, split(path).1))
        && !container.mounts.iter().any(|mount| is_below(mount.path))
        && container
            .settings
            .iter()
            .all(|setting| !is_below(setting.value.trim_end_matches('/')) || is_provided(&setting.value));
    if is_whole {
        return plan.pods.mount(&cx.survey.workloads, at, secret, directory, None);
    }
    for (role, path) in &files {
        let entry = Some(split(path).1).filter(|name| has_entry(role, name)).or(layout.entry(*role));
        plan.pods.mount(&cx.survey.workloads, at, secret, path, entry);
    }
}
