//! What is shown of one install.

use std::collections::{BTreeSet, HashSet};

use jiff::Timestamp;
use serde::Serialize;

use super::holdings::Holdings;
use super::steps::NextStep;
use crate::kube::{Pending, Pods};
use crate::pki::{Install, Seeds};
use crate::survey::Survey;

/// The order of the fields is that of the list.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct InstallView {
    pub namespace: String,
    pub release: Option<String>,
    pub secrets: BTreeSet<String>,
    pub seed: Option<String>,
    pub trusts: Vec<String>,
    pub step_due: bool,
    pub next_step: Option<u8>,
    pub old_pods: BTreeSet<String>,
    pub unsettled_workloads: BTreeSet<String>,
}

impl InstallView {
    pub fn of<'a>(
        survey: &Survey<'a>,
        pods: &Pods<'a>,
        install: &Holdings<'_, 'a>,
        seeds: Option<&Seeds>,
        now: Timestamp,
    ) -> Self {
        let (signer, step) = (install.signer(), install.next_step(survey, seeds));
        let others = install.seeds.iter().filter(|seed| Some(**seed) != signer);
        let (mut old_pods, mut unsettled_workloads) = (BTreeSet::new(), BTreeSet::new());
        for pending in waits_for(survey, pods, install, now) {
            match pending {
                Pending::Pod(pod) => old_pods.insert(pod.to_string()),
                Pending::Rollout(it) | Pending::Template(it) => unsettled_workloads.insert(it.to_string()),
            };
        }
        Self {
            namespace: namespace_of(install).into(),
            release: install.release.map(|(_, name)| name.into()),
            secrets: install.secrets.iter().map(|secret| secret.object.reference().to_string()).collect(),
            seed: signer.map(|seed| seed.to_string()),
            trusts: signer.iter().chain(others).map(ToString::to_string).collect(),
            step_due: step.is_some(),
            next_step: if let Some(NextStep::Known(step)) = step { Some(step.number()) } else { None },
            old_pods,
            unsettled_workloads,
        }
    }

    pub fn is_in(&self, namespace: &str) -> bool {
        self.namespace == namespace
            || self.secrets.iter().any(|secret| secret.split_once('/').is_some_and(|(own, _)| own == namespace))
    }
}

/// An install may have Secrets in other namespaces too, and its mark holds only a hash of its own.
pub fn namespace_of<'a>(install: &Holdings<'_, 'a>) -> &'a str {
    let at_home = install.secrets.iter().find(|secret| {
        let plain = Install { namespace: secret.object.namespace.into(), ..Install::default() };
        secret.mark.is_some_and(|mark| mark.is_from(&plain))
    });
    let of_a_secret = at_home.or(install.secrets.first()).map(|secret| secret.object.namespace);
    install.release.map(|(namespace, _)| namespace).or(of_a_secret).unwrap_or_default()
}

/// The pods and workloads that may hold something other than what the install's Secrets and ConfigMaps do.
pub fn waits_for<'a>(survey: &Survey<'a>, pods: &Pods<'a>, install: &Holdings<'_, 'a>, now: Timestamp) -> Vec<Pending> {
    let stores = install.stores();
    let secrets: HashSet<_> = install.secrets.iter().map(|secret| secret.object).collect();
    let users: BTreeSet<_> = stores.iter().flat_map(|store| survey.workloads.user_ids(store)).collect();
    let users = users.into_iter().map(|&id| &survey.workloads[id]);
    let pending = users.filter(|user| user.is_long_running()).flat_map(|user| {
        let outlived = survey.outlived(pods, user, now).into_iter();
        let outlived = outlived.filter(|it| !it.likely_reloads && secrets.contains(&it.secret));
        survey.pending(pods, user).into_iter().chain(outlived.map(|it| Pending::Pod(it.pod.full_name())))
    });
    pending.collect()
}
