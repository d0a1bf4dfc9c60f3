//! New volumes and mounts.

use super::{Context, Layout, Plan};
use crate::config::is_entry_name;
use crate::kube::{Container, Endpoint, Kind, OWN_VOLUME, Ref, Route, Store, Workload, WorkloadId};
use crate::survey::{FileRole, ServingPaths, is_only_for_tls};

/// What programs built on Kubernetes' API server library look for in their `--cert-dir`.
const API_SERVER_FILES: [(FileRole, &str); 2] =
    [(FileRole::Certificate, "apiserver.crt"), (FileRole::Key, "apiserver.key")];

pub struct NewMount {
    pub container: usize,
    pub secret: Ref,
    pub volume: String,
    pub path: String,
    /// For one file instead of a directory.
    pub entry: Option<String>,
}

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

impl Route<'_> {
    /// An APIService on this route whose program is not told where its certificate lies.
    ///
    /// The default directory is that of webhook servers. Kubernetes' API server library never looks there: without
    /// `--cert-dir` or `--tls-cert-file` it makes a certificate of its own.
    pub fn api_without_a_path(&self, container: &Container) -> Option<&Endpoint<'_>> {
        let is_api = |endpoint: &&Endpoint| endpoint.object.kind == Kind::ApiService;
        // One port serves one certificate, so a webhook beside it makes the default a fair guess, unless that risks an API that works.
        let is_alone = self.endpoints.iter().all(|endpoint| is_api(&endpoint));
        let mut apis = self.endpoints.iter().filter(is_api);
        apis.find(|api| is_alone || api.skips_verification()).filter(|_| ServingPaths::of(container).is_empty())
    }
}

fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

impl Layout {
    /// Entries named after the files that a container opens, where that can be done.
    pub fn opened_by(container: &Container, route: &Route) -> Self {
        let files = serving_files(container, route);
        let are_neighbours = files.windows(2).all(|pair| split(&pair[0].1).0 == split(&pair[1].1).0);
        let named = files.iter().filter(|(_, path)| are_neighbours && is_entry_name(split(path).1));
        named.fold(Self::default(), |layout, (role, path)| layout.with(*role, split(path).1)).completed()
    }
}

impl<'a> Plan<'a> {
    /// Puts a Secret where a container looks for its serving certificate, hiding nothing else that lies there.
    pub fn mount_for_serving(
        &mut self,
        cx: &Context<'_, 'a>,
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
            return self.mount(cx, at, secret, directory, None);
        }
        for (role, path) in &files {
            let entry = Some(split(path).1).filter(|name| has_entry(role, name)).or(layout.entry(*role));
            self.mount(cx, at, secret, path, entry);
        }
    }

    /// Mounts a Secret, or one entry of it, unless it is there already.
    pub fn mount(
        &mut self,
        cx: &Context<'_, 'a>,
        (id, container): (WorkloadId, usize),
        secret: &Ref,
        path: &str,
        entry: Option<&str>,
    ) {
        let (workload, path) = (&cx.survey.workloads[id], path.trim_end_matches('/'));
        let store = Store::secret(secret);
        let is_there = workload.containers[container].mounts.iter().any(|mount| {
            mount.path == path
                && workload.volume(mount).is_some_and(|volume| volume.sources.iter().any(|s| s.store == store))
        });
        if is_there {
            return;
        }
        let planned = self.mounts.entry(id).or_default();
        planned.retain(|mount| (mount.container, mount.path.as_str()) != (container, path));
        let volume = volume_name(workload, planned, &store);
        planned.push(NewMount {
            container,
            secret: secret.clone(),
            volume,
            path: path.into(),
            entry: entry.map(Into::into),
        });
    }

    pub fn mounts_in(&self, workload: WorkloadId) -> &[NewMount] {
        self.mounts.get(&workload).map_or(&[], Vec::as_slice)
    }

    /// Whether a new mount takes the place of the one on this path.
    pub fn covers(&self, workload: WorkloadId, container: usize, path: &str) -> bool {
        self.mounts_in(workload).iter().any(|mount| mount.container == container && mount.path == path)
    }
}

/// A volume that shows the whole Secret, else a free name.
fn volume_name(workload: &Workload, planned: &[NewMount], store: &Store) -> String {
    let mut existing = workload.volumes.iter().filter(|volume| volume.node.get("secret").is_map());
    let existing =
        existing.find(|volume| volume.sources.iter().all(|source| source.store == *store && source.items.is_empty()));
    let added = planned.iter().find(|mount| mount.secret == store.name);
    let known = added.map(|mount| mount.volume.as_str()).or(existing.map(|volume| volume.name));
    let is_free = |name: &String| {
        !workload.volumes.iter().any(|volume| volume.name == name) && !planned.iter().any(|mount| mount.volume == *name)
    };
    let numbered = (2..).map(|number: u32| format!("{OWN_VOLUME}-{number}"));
    known.map(Into::into).or_else(|| [OWN_VOLUME.into()].into_iter().chain(numbered).find(is_free)).unwrap_or_default()
}
