//! What is known of the host and its cluster, beyond the manifests.

use super::Context;
use crate::kube::{Kind, Object};
use crate::survey::Survey;

/// What the host knows and the manifests do not say.
#[derive(Clone, Debug, Default)]
pub struct Host {
    /// The Argo CD project and application, which enter every key.
    pub application: Option<(String, String)>,
    /// Whether the stream is known to hold every hook.
    pub sees_hooks: bool,
    /// Whether the cluster has cert-manager, and so can hold Certificates and Issuers.
    pub cert_manager: Presence,
}

/// Whether a cluster has something.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Presence {
    /// The cluster serves its API.
    Installed,
    /// The cluster would refuse its objects.
    Absent,
    /// Nothing shows either.
    #[default]
    Unknown,
}

impl Presence {
    /// Of cert-manager, in a cluster that serves these API versions. An empty list is no answer.
    pub fn of_cert_manager(api_versions: &[String]) -> Self {
        let is_its = |version: &String| version.split('/').next() == Some(Kind::Certificate.group());
        Self::from_signs(api_versions.iter().any(is_its), !api_versions.is_empty())
    }

    fn of_cert_manager_in(dump: &Survey) -> Self {
        let group = Kind::Certificate.group();
        let mut crds = dump.objects.of(Kind::CustomResourceDefinition).peekable();
        let lists_crds = crds.peek().is_some();
        let has_crd = crds.any(|crd| crd.name.split_once('.').is_some_and(|(_, own)| own == group));
        Self::from_signs(has_crd || dump.objects.iter().any(|object| object.group() == group), lists_crds)
    }

    fn from_signs(is_seen: bool, would_be_seen: bool) -> Self {
        match (is_seen, would_be_seen) {
            (true, _) => Self::Installed,
            (false, true) => Self::Absent,
            (false, false) => Self::Unknown,
        }
    }
}

impl<'a> Context<'_, 'a> {
    /// What the host says, else what the dump shows.
    pub fn cert_manager(&self) -> Presence {
        match (self.host.cert_manager, self.live) {
            (Presence::Unknown, Some(dump)) => Presence::of_cert_manager_in(dump),
            (known, _) => known,
        }
    }

    /// The webhook configurations, APIServices and CRDs that are known, and that certwire cannot edit.
    pub fn endpoints_out_of_reach(&self) -> impl Iterator<Item = Object<'a>> {
        let known = self.live.into_iter().flat_map(|dump| dump.objects.iter());
        let is_in_the_stream = |object: &Object| self.survey.objects.find(object.kind, &object.reference()).is_some();
        known.filter(move |object| object.kind.holds_endpoints() && !is_in_the_stream(object))
    }
}
