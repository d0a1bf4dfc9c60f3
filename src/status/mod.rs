//! A cluster's certificates, and how far each install is with a rotation. `docs/status.md` describes the JSON.

mod certificates;
mod holdings;
mod installs;
mod steps;
mod text;

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use self::certificates::CertificateView;
use self::holdings::Holdings;
use self::installs::InstallView;
use crate::kube::Pods;
use crate::pki::Seeds;
use crate::survey::Survey;

pub use steps::refuse_to_rotate;

/// It holds no key and no seed.
#[derive(Serialize)]
pub struct Status {
    installs: Vec<InstallView>,
    certificates: Vec<CertificateView>,
    /// The resources that are out of sight.
    pub unseen: Vec<String>,
}

impl Status {
    /// `seeds` tell which of two trusted seeds is the newer, in the installs that use them.
    pub fn of(survey: &Survey, seeds: Option<&Seeds>, now: Timestamp) -> Self {
        let pods = Pods::new(&survey.objects);
        let view = |holdings| InstallView::of(survey, &pods, holdings, seeds, now);
        let mut installs: Vec<_> = Holdings::all(survey).iter().map(view).collect();
        installs.sort();
        Self { installs, certificates: certificates::all(survey), unseen: Vec::new() }
    }

    /// An install stays if it has a Secret there.
    pub fn keep_namespace(&mut self, namespace: &str) {
        self.installs.retain(|install| install.is_in(namespace));
        self.certificates.retain(|certificate| certificate.namespace == namespace);
    }

    pub fn keep_ending_within(&mut self, notice: SignedDuration, now: Timestamp) {
        self.certificates.retain(|certificate| certificate.not_after.duration_since(now) <= notice);
    }
}
