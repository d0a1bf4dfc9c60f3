//! What the host knows beyond the manifests. A rule uses a fact where there is one, and a careful guess where not.

use crate::config::Config;
use crate::finding::{Code, Finding, Result};
use crate::kube::{self, Kind, Objects};
use crate::ownership::{Claimant, Deployer, Namesakes};
use crate::survey::{SecondRender, Survey};
use crate::yaml::Stream;

/// What is known beyond the stream. By default, nothing.
#[derive(Default)]
pub struct Sight<'t> {
    /// A second render of the same source, which shows what is random.
    pub second_render: Option<Stream<'t>>,
    /// Whether that render holds every hook, and any `crds/` that the host prints. Those that the stream lacks are
    /// hidden objects: they will be applied, and certwire cannot edit them. A render that shows a Helm hook counts as
    /// whole in any case.
    pub is_second_render_whole: bool,
    /// Whether the stream is known to hold every hook.
    pub shows_hooks: bool,
    /// A dump of what is running.
    pub cluster: Option<Stream<'t>>,
    /// Whether certwire took that dump itself, so that whatever it lacks does not exist.
    pub is_dump_complete: bool,
    /// What applies the output. If it is known, a name changes only where the dump shows no reason against it.
    pub deployer: Option<Deployer>,
    /// What Helm has stored for the release's latest revision.
    pub last_revision: Option<Stream<'t>>,
    /// Whether the cluster has cert-manager, and so can hold Certificates and Issuers.
    pub cert_manager: Presence,
    /// What the host tried to find out and could not. `allow` applies to these as to any finding.
    pub findings: Vec<Finding>,
}

/// A dump, sorted by owner.
pub(crate) struct Running<'a> {
    pub own: Survey<'a>,
    pub namesakes: Namesakes<'a>,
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

impl Sight<'_> {
    /// A dump may be an empty list. No text at all means that the command which made it failed.
    pub(crate) fn survey_cluster<'a>(&'a self, first: &Survey<'a>, config: &Config) -> Result<Option<Running<'a>>> {
        let Some(dump) = &self.cluster else { return Ok(None) };
        if dump.roots().next().is_none() {
            return Code::BadCall.says("the `--live` dump is empty").fix("check that `kubectl get` succeeded").fail();
        }
        let namespace = first.objects.default_namespace();
        let stored = kube::read(self.last_revision.iter().flat_map(Stream::roots))?;
        let claimant = Claimant {
            rendered: &first.objects,
            deployer: self.deployer.as_ref(),
            has_instance: config.instance.as_ref().is_some_and(|instance| !instance.is_empty()),
            stored: Objects::new(stored, Some(namespace)).iter().map(|object| object.full_name()).collect(),
        };
        let dump = kube::read(dump.roots())?;
        let namesakes = claimant.namesakes_in(&dump);
        Ok(Some(Running { own: namesakes.survey_own(dump, namespace), namesakes }))
    }

    /// A render of something else would make every value look random.
    pub(crate) fn survey_second_render<'a>(&'a self, first: &Survey<'a>) -> Result<Option<SecondRender<'a>>> {
        let Some(again) = &self.second_render else { return Ok(None) };
        let again = SecondRender::new(kube::read(again.roots())?, &first.objects, self.is_second_render_whole);
        // A few names may be random, as those of hook Jobs often are.
        let (shared, unmatched): (Vec<_>, Vec<_>) = first.objects.iter().partition(|object| again.has(object));
        match unmatched.first().filter(|_| unmatched.len() > shared.len()) {
            // The host made this render itself, so the chart's names are random, and nothing can be compared.
            Some(_) if self.is_second_render_whole => Ok(None),
            Some(object) => Code::BadCall
                .says(format!(
                    "the `--again` file is not a second render of this input: it lacks {object} and other objects"
                ))
                .fix("run the command that made the input once more, and pass what it prints")
                .fail(),
            None => Ok(Some(again)),
        }
    }
}

/// The survey with the hidden hooks in it, so that every rule knows what they make, mount and trust.
pub(crate) fn with_hidden_hooks<'a>(stream: Survey<'a>, again: Option<&SecondRender<'a>>) -> Survey<'a> {
    let Some(again) = again.filter(|again| !again.hidden_hooks.is_empty()) else { return stream };
    let objects = stream.objects.iter().chain(again.hidden_hooks.iter().copied());
    let mut whole = Survey::new(objects.collect(), Some(stream.objects.default_namespace()));
    whole.objects.namespace = stream.objects.namespace;
    whole.objects.last = stream.objects.last;
    whole
}

impl Presence {
    /// Of cert-manager, in a cluster that serves these API versions. An empty list is no answer.
    pub fn of_cert_manager(api_versions: &[String]) -> Self {
        let is_its = |version: &String| version.split('/').next() == Some(Kind::Certificate.group());
        Self::from_signs(api_versions.iter().any(is_its), !api_versions.is_empty())
    }

    pub(crate) fn of_cert_manager_in(dump: &Survey) -> Self {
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
