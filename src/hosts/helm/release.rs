//! A Helm release, and what Helm has stored of it.

use super::{Call, Helm, Revision, Settings, Verb, flags};
use crate::finding::{Code, Finding, Result};
use crate::hosts::cluster::{Cluster, Release};
use crate::hosts::input::Input;

/// Helm, and the cluster and release that one call of it is about.
pub struct Target {
    pub helm: Helm,
    pub call: Call,
    pub settings: Settings,
    pub cluster: Cluster,
    pub release: Release,
}

impl Target {
    pub fn of(helm: Helm, call: Call) -> Result<Self> {
        let settings = helm.settings(&call).map_err(|error| Code::BadCall.says(format!("{error:#}")))?;
        let release = Release { namespace: settings.namespace.clone(), name: call.release().map(Into::into) };
        Ok(Self { cluster: Cluster::new(settings.connection.clone()), helm, call, settings, release })
    }

    /// For a call that gives only the connection.
    pub fn of_release(helm: Helm, call: Call, name: &str) -> Result<Self> {
        let mut target = Self::of(helm, call)?;
        target.release.name = Some(name.into());
        Ok(target)
    }

    /// The manifests of a revision, by default the latest. `None` before the first install.
    pub fn stored(&self, revision: Option<u32>) -> Result<Option<Input>> {
        let Some(name) = &self.release.name else { return Ok(None) };
        let text = self.helm.manifest(&self.call, &self.release.namespace, name, revision).map_err(unreadable)?;
        text.map(|text| Input::of(text.into_bytes(), Some("<stored revision>".into()))).transpose()
    }

    /// The call for a later step: the chart and values of the latest revision, and hooks only if the step needs them.
    pub fn call_for_next_step(&self, needs_hooks: bool) -> Call {
        // A repository may have gained a version meanwhile. A tag or digest pins one already.
        let chart = self.call.operands().last().and_then(|chart| chart.rsplit('/').next()).unwrap_or_default();
        let name = self.release.name.as_ref().filter(|_| !chart.contains([':', '@']));
        let version = name.and_then(|name| self.helm.chart_version(&self.call, &self.release.namespace, name));
        let call = self.call.with_verb(Verb::Upgrade).without(&flags::VALUES).without(&flags::FIRST_STEP_ONLY);
        let call = call.without(&["reuse-values"]).with(["--reuse-values".into()]);
        let call = if needs_hooks { call } else { call.without(&["no-hooks"]).with(["--no-hooks".into()]) };
        version.map_or(call.clone(), |version| call.without(&["version"]).with([format!("--version={version}")]))
    }

    /// Newest first.
    pub fn history(&self) -> Result<Vec<Revision>> {
        let Some(name) = &self.release.name else { return Ok(Vec::new()) };
        self.helm.history(&self.call, &self.release.namespace, name).map_err(unreadable)
    }
}

fn unreadable(error: anyhow::Error) -> Box<Finding> {
    let finding = Code::ClusterUnreadable.says(format!("cannot read what Helm has stored of the release: {error:#}"));
    Box::new(finding.fix("check that `helm history RELEASE -n NAMESPACE` works"))
}
