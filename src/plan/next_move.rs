//! The deploy that a running install needs next.

use std::fmt;

use serde::Serialize;

use crate::finding::{Code, Finding, ObjectName};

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

impl MoveStep {
    /// Of three.
    pub fn number(self) -> u8 {
        self as u8 + 1
    }

    /// What the step does, for a message.
    pub fn effect(self) -> &'static str {
        match self {
            Self::Trust => "caBundles gain the new CA, and pods keep their certificates",
            Self::Switch => "pods get their new certificates, and caBundles keep the old CA",
            Self::Finish => "only the new CA is trusted",
        }
    }

    /// Tells that another step is due after this one, if one is.
    pub(crate) fn note(self) -> Option<Finding> {
        let note = Code::MoveUnfinished.says(format!(
            "this deploy is step {} of 3 in a change of CA: {}",
            self.number(),
            self.effect()
        ));
        (self != Self::Finish).then(|| note.fix("when every pod has restarted, deploy again"))
    }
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

/// What has to happen between this deploy and the next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Due {
    /// The step that this deploy is. `Finish` means that only the rotation of the seeds is unfinished.
    pub step: MoveStep,
    /// The workloads whose pods must have restarted.
    pub workloads: Vec<ObjectName>,
    /// Who else may trust a CA that moves.
    pub outsiders: Vec<Outsider>,
    /// Whether a second render differs in more than certwire replaces, so that a further deploy would change passwords.
    pub has_random_values: bool,
    /// Whether a later step changes an object that is a Helm hook.
    pub needs_hooks: bool,
}

/// Something that may trust a CA that moves, and that no deploy of this install updates.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outsider {
    /// Who it is.
    pub party: Party,
    /// What it needs before the next step.
    pub need: Need,
}

/// The kinds of outsider.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Party {
    /// A client, by its name, whose key is exported or is used by no pod of the install.
    Client(String),
    /// An Ingress, Gateway or Route.
    Entrance(ObjectName),
    /// Whoever calls a Service that no endpoint dials.
    Callers(ObjectName),
    /// A workload that uses this Secret or ConfigMap, and that certwire does not restart.
    Workload(ObjectName, ObjectName),
    /// The workloads of this namespace, which may not be listed.
    Unknown(String),
}

/// What an outsider must have before the next step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// After step 1.
    NewCa,
    /// After step 2, if it has a key.
    NewKeys,
}

impl fmt::Display for Outsider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let need = match self.need {
            Need::NewCa => "the new CA",
            Need::NewKeys => "its new key and certificate",
        };
        match &self.party {
            Party::Client(name) => write!(f, "the client `{name}` is outside this install, and needs {need}"),
            Party::Entrance(object) => write!(f, "{object} and its callers may trust the old CA, and need {need}"),
            Party::Callers(service) => write!(f, "whatever calls {service} may trust the old CA, and needs {need}"),
            Party::Workload(workload, store) => write!(f, "{workload} uses {store}, and needs a restart to get {need}"),
            Party::Unknown(namespace) => write!(
                f,
                "certwire may not list the workloads in the namespace {namespace}, and any that mounts these certificates needs {need}"
            ),
        }?;
        f.write_str(" before the next step")
    }
}
