//! Decides what one render of Helm's becomes: renders again, reads the cluster, and transforms with both in sight.
//!
//! The post-renderer and `certwire helm` both come here. They differ only in that the latter can add flags to Helm.

use std::sync::OnceLock;

use super::takeover::{Flag, Takeover};
use super::{DryRun, Target, Verb, dry_run};
use crate::apply::Seeding;
use crate::config::Feature;
use crate::finding::{Code, Finding, Result, Severity};
use crate::hosts::cluster::{DUMP, Interest, Look, look};
use crate::hosts::input::Input;
use crate::hosts::program::side_by_side;
use crate::kube::{self, Kind, Object, Store};
use crate::sight::Sight;
use crate::yaml::{Edits, Stream};
use crate::{Deployer, Options, Outcome};

pub struct Deploy<'d> {
    pub target: &'d Target,
    pub options: &'d Options<'d>,
    /// The flags that certwire has added to Helm's call. `None` for a post-renderer, which cannot add any.
    pub added_flags: Option<&'d [Flag]>,
    /// Whether to begin a rotation of the release's own seed.
    pub rotates: bool,
    /// Made once for all the steps of a command.
    pub second_render: &'d SecondRender,
}

pub type SecondRender = OnceLock<anyhow::Result<Option<String>>>;

pub enum Decision {
    Apply(String),
    /// Helm has to start again with these.
    AddFlags(Vec<Flag>),
}

/// What is known of the running release.
struct Running {
    look: Look,
    last_revision: Option<Input>,
}

impl Target {
    /// certwire reads the cluster exactly where Helm does, unless it is told not to.
    pub fn reads_cluster(&self, options: &Options) -> bool {
        let helm_does = match (self.call.verb(), self.call.dry_run()) {
            (Verb::Template, dry_run) => dry_run == DryRun::Server,
            (Verb::Install, DryRun::Client) => !self.helm.is_4(),
            _ => true,
        };
        helm_does && options.config.is_on(Feature::Cluster)
    }

    /// `template` is asked for the real output. The dry runs of `install` and `upgrade` are not.
    pub fn is_dry_run(&self) -> bool {
        self.call.verb() != Verb::Template && self.call.dry_run() != DryRun::No
    }

    pub fn changes_cluster(&self) -> bool {
        self.call.verb() != Verb::Template && !self.is_dry_run()
    }
}

impl Deploy<'_> {
    pub fn decide(&self, manifests: &Input) -> Outcome<Decision> {
        self.try_to_decide(manifests).unwrap_or_else(Outcome::from)
    }

    fn try_to_decide(&self, manifests: &Input) -> Result<Outcome<Decision>> {
        let target = self.target;
        let input = manifests.parse()?;
        let mut options = self.options.with_sight(Sight { deployer: self.deployer(), ..Sight::default() });
        options.config.namespace = Some(target.install_namespace(&input, &options)?);

        let (again, running) = side_by_side(
            || self.second_render.get_or_init(|| target.helm.second_render(&target.call, &target.settings)),
            || target.reads_cluster(&options).then(|| self.read_running(&input, &options)).transpose(),
        );
        let (mut running, mut findings) = (running.map_err(with_the_way_to_go_on_blind)?, Vec::new());
        let again =
            again.as_ref().inspect_err(|error| findings.push(no_second_render(error))).ok().and_then(Option::as_deref);
        let second_render = again.map(|text| kube::parse(text, Some("<second render>"))).transpose()?;
        if is_empty_chart(&input, second_render.as_ref())? {
            return Ok(Outcome::of(&options, |_| Ok(Decision::Apply("# The chart has no objects.\n".into()))));
        }

        if let Some(Running { look, last_revision }) = &mut running {
            let stored = last_revision.as_ref().map(Input::parse).transpose()?;
            let namespace = &target.release.namespace;
            look.add_namesakes(&target.cluster, &input, second_render.as_ref(), stored.as_ref(), namespace)?;
        }

        let mut options = options.with_sight(Sight {
            deployer: self.deployer(),
            is_second_render_whole: second_render.is_some(),
            second_render,
            shows_hooks: self.options.sight.shows_hooks || target.helm.is_4(),
            findings,
            ..Sight::default()
        });
        match &running {
            Some(running) => self.add_to_sight(running, &mut options)?,
            // Helm contacts no cluster, and the keys are not shown.
            None if target.is_dry_run() && matches!(options.seeding, Seeding::None) => options.config.one_off = true,
            None => {}
        }
        let mut interest = Interest::of(&input, &options);
        options.sight.findings.extend(self.keys_in_config_maps(&interest));
        interest.stores.extend(target.seed_secret().map(|secret| (Store::secret(&secret), None)));
        let outcome = target.transform(&input, &mut options, self.rotates)?;
        Ok(target.judge_undoing(outcome, &options).and_then(|output| self.finish(&output, &options, &interest)))
    }

    fn deployer(&self) -> Option<Deployer> {
        let Target { call, release, .. } = self.target;
        self.target.reads_cluster(self.options).then(|| Deployer::Helm {
            namespace: release.namespace.clone(),
            release: release.name.clone(),
            takes_ownership: call.is_on(Flag::TakeOwnership.into()),
            is_post_renderer: self.added_flags.is_none(),
        })
    }

    fn read_running(&self, input: &Stream, options: &Options) -> Result<Running> {
        let target = self.target;
        let (last_revision, look) = side_by_side(
            || target.stored(None),
            || look(&target.cluster, input, options, Some(&target.release), &target.seed_object()),
        );
        let mut look = look?;
        if self.rotates {
            look.add_neighbours(&target.cluster)?;
        }
        let last_revision = last_revision?;
        if let Some(stored) = &last_revision {
            look.add_earlier_output(&target.cluster, &stored.parse()?, &target.release.namespace)?;
        }
        Ok(Running { look, last_revision })
    }

    fn add_to_sight<'t>(&self, running: &'t Running, options: &mut Options<'t>) -> Result<()> {
        let last_revision = running.last_revision.as_ref().map(Input::parse).transpose()?;
        let mut dump = kube::parse(&running.look.dump, DUMP)?;
        if last_revision.is_none() {
            dump = self.without_leftovers(&dump)?;
        }
        self.target.choose_seed(options, self.target.own_seed(&dump, last_revision.as_ref())?)?;
        let sight = &mut options.sight;
        sight.findings.extend(running.look.findings.iter().cloned());
        (sight.cluster, sight.is_dump_complete) = (Some(dump), true);
        (sight.last_revision, sight.cert_manager) = (last_revision, running.look.cert_manager);
        Ok(())
    }

    /// An uninstall leaves hooks, and the Secrets that Helm is told to keep. Nothing runs on them, and a new install
    /// replaces them.
    fn without_leftovers<'t>(&self, dump: &Stream<'t>) -> Result<Stream<'t>> {
        let mut edits = Edits::default();
        let hooks = self.target.hooks_on_own_seed(dump)?;
        for object in kube::read(dump.roots())? {
            if object.annotation(Object::SEED).exists() && self.target.release.owns(&object) || hooks.contains(&object)
            {
                edits.remove(object.node);
            }
        }
        Ok(dump.edited(&edits)?)
    }

    fn keys_in_config_maps(&self, interest: &Interest) -> Option<Finding> {
        let driver = std::env::var("HELM_DRIVER").ok()?;
        let secret = interest.stores.keys().filter(|store| store.is_secret()).min()?;
        (driver.starts_with("configmap") && self.target.changes_cluster()).then(|| {
            let message = format!("with HELM_DRIVER={driver}, Helm would store the key of {secret} in a ConfigMap");
            let fix =
                "unset HELM_DRIVER, or pass `--allow keys-in-configmaps` if those ConfigMaps are guarded like Secrets";
            Code::KeysInConfigmaps.says(message).fix(fix)
        })
    }

    fn finish(&self, output: &Stream, options: &Options, interest: &Interest) -> Result<Decision> {
        let target = self.target;
        if let Some(dump) = options.sight.cluster.as_ref().filter(|_| target.call.verb() != Verb::Template) {
            let flags = Takeover { target, output, interest, added: self.added_flags }.missing_flags(dump)?;
            if !flags.is_empty() {
                return Ok(Decision::AddFlags(flags));
            }
        }
        Ok(Decision::Apply(match target.is_dry_run() {
            true => dry_run::without_secrets(output, target.seed_secret().as_ref())?,
            false => output.to_string(),
        }))
    }
}

/// No input is usually a failure upstream, and answering it would delete the release. Here Helm itself has said so twice.
fn is_empty_chart(input: &Stream, again: Option<&Stream>) -> Result<bool> {
    let Some(again) = again.filter(|_| input.roots().all(|root| root.is_null())) else { return Ok(false) };
    let is_hidden = |object: &Object| object.is_helm_hook() || object.kind == Kind::CustomResourceDefinition;
    Ok(kube::read(again.roots())?.iter().all(is_hidden))
}

fn with_the_way_to_go_on_blind(mut finding: Box<Finding>) -> Box<Finding> {
    if let Some(fix) = finding.fix.as_mut().filter(|_| finding.code == Code::ClusterUnreadable) {
        fix.push_str(".\nTo deploy without reading the cluster, give certwire `--disable cluster` and a seed file. That is safe only for a new install");
    }
    finding
}

fn no_second_render(error: &anyhow::Error) -> Finding {
    let message = format!(
        "certwire cannot render the chart again, so it has to guess which certificates and values the chart generates: {error:#}"
    );
    Code::BadCall
        .says(message)
        .severity(Severity::Warning)
        .fix("check that the same Helm command works with `--dry-run=server`")
}
