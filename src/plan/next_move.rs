//! The deploy that a running install needs next.

use serde::Serialize;

/// The three deploys that replace a CA.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum MoveStep {
    /// Bundles gain the new CA; pods keep their certificates.
    Trust,
    /// Pods get their new certificates; bundles keep the old CA.
    Switch,
    /// Nothing old is left in this render.
    Finish,
}

/// How a running install gets to this render.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Move {
    /// The deploy that this render is.
    pub step: MoveStep,
    /// A Secret or ConfigMap that is running is not the release's: Helm needs `--take-ownership`.
    pub takes_ownership: bool,
    /// Something else has written a field that certwire sets: Helm 4 needs `--force-conflicts`.
    pub forces_conflicts: bool,
}

impl Move {
    /// What `helm upgrade` needs for this deploy. Helm 3 overwrites other writers' fields unasked.
    pub fn helm_flags(self, is_helm_4: bool) -> Vec<&'static str> {
        let flags =
            [("--take-ownership", self.takes_ownership), ("--force-conflicts", self.forces_conflicts && is_helm_4)];
        flags.into_iter().filter_map(|(flag, is_needed)| is_needed.then_some(flag)).collect()
    }
}
