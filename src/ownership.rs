//! Whose the running objects are that have the names of the manifests' own.

use std::collections::{HashMap, HashSet};

use crate::finding::ObjectName;
use crate::kube::{Endpoint, Kind, Object, Objects, Ref, Store};
use crate::survey::Survey;

const ARGO_CD_TRACKING: &str = "argocd.argoproj.io/tracking-id";

/// What applies the output, where certwire has read the cluster on its behalf.
#[derive(Clone)]
pub enum Deployer {
    /// Helm, which writes the release into each object but its hooks, and fails on any other that exists.
    Helm {
        /// The release's namespace.
        namespace: String,
        /// `None` if Helm is to make one up.
        release: Option<String>,
        /// Whether the user has passed `--take-ownership`.
        takes_ownership: bool,
        /// Whether certwire gets its options through `--post-renderer-args`.
        is_post_renderer: bool,
    },
    /// `certwire apply`, which would overwrite whatever exists.
    Kubectl,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    ThisInstall,
    Another,
    Unknown,
}

/// What Helm or Argo CD has written into an object that it manages.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Stamp<'a> {
    Release(&'a str, &'a str),
    Application(&'a str),
}

/// A running object that has the name of a rendered one, or had it before certwire renamed it.
#[derive(Clone, Copy)]
pub struct Namesake<'a> {
    pub running: Object<'a>,
    pub owner: Owner,
    rendered: Object<'a>,
}

/// The namesakes of each rendered object.
#[derive(Clone, Default)]
pub struct Namesakes<'a>(HashMap<Object<'a>, Vec<Namesake<'a>>>);

/// What tells this install from others.
pub struct Claimant<'c, 'a> {
    pub rendered: &'c Objects<'a>,
    pub deployer: Option<&'c Deployer>,
    /// Whether the user says that other installs share the namespace.
    pub has_instance: bool,
    /// The objects of the release's latest revision.
    pub stored: HashSet<ObjectName>,
}

impl Deployer {
    pub(crate) fn release(&self) -> Option<&str> {
        match self {
            Self::Helm { release, .. } => release.as_deref(),
            Self::Kubectl => None,
        }
    }
}

impl<'a> Namesakes<'a> {
    pub fn of(&self, rendered: &Object<'a>) -> &[Namesake<'a>] {
        self.0.get(rendered).map_or(&[], Vec::as_slice)
    }

    pub fn called(&self, rendered: &Object<'a>, name: &str) -> Option<&Namesake<'a>> {
        self.of(rendered).iter().find(|namesake| namesake.running.name == name)
    }

    /// The object of another install that has this name.
    pub fn holder_of(&self, rendered: &Object<'a>, name: &str) -> Option<Object<'a>> {
        self.called(rendered, name).filter(|it| it.owner == Owner::Another).map(|it| it.running)
    }

    /// The dump without the namesakes that are another install's. A renamed webhook configuration has its rendered name,
    /// by which a move looks for it.
    pub fn survey_own(&self, dump: Vec<Object<'a>>, namespace: &'a str) -> Survey<'a> {
        let by_running: HashMap<_, _> = self.0.values().flatten().map(|it| (it.running, it)).collect();
        let own = dump.into_iter().filter_map(|object| match by_running.get(&object) {
            Some(Namesake { owner: Owner::Another, .. }) => None,
            Some(Namesake { owner: Owner::ThisInstall, rendered, .. }) if object.kind.is_webhook_configuration() => {
                Some(object.called(rendered.name))
            }
            _ => Some(object),
        });
        Survey::new(own.collect(), Some(namespace))
    }
}

impl<'a> Claimant<'_, 'a> {
    pub fn namesakes_in(&self, dump: &[Object<'a>]) -> Namesakes<'a> {
        let mut all = self.pair_up(dump);
        let local = all.iter().filter(|it| self.is_local(&it.running));
        let own_stamps = local.filter_map(|it| Stamp::of(&it.running)).collect();
        all.iter_mut().for_each(|it| it.owner = self.owner_by_itself(it, &own_stamps));

        // A role says nothing of its owner, and the install's binding of it does.
        let known = all.iter().filter(|it| it.owner != Owner::Unknown);
        let mut by_binding = HashMap::new();
        for binding in known.clone() {
            let owner = by_binding.entry(role_of(&binding.running)).or_insert(binding.owner);
            *owner = if *owner == binding.owner { *owner } else { Owner::Unknown };
        }
        let is_running = !self.stored.is_empty() || known.clone().any(|it| it.owner == Owner::ThisInstall);
        let shared = known.filter(|it| !self.is_local(&it.running) && it.running.name == it.rendered.name);
        let sharers: Vec<_> = shared.map(|it| it.owner).collect();
        let came_second = sharers.contains(&Owner::Another) && !sharers.contains(&Owner::ThisInstall);

        let mut namesakes = Namesakes::default();
        for mut namesake in all {
            let Namesake { running, rendered, owner } = namesake;
            if let (Owner::Unknown, Some(deployer)) = (owner, self.deployer) {
                let helm_would_fail = matches!(deployer, Deployer::Helm { .. }) && !rendered.is_helm_hook();
                // People apply CRDs ahead of the rest, but a new install has no roles yet.
                let is_likely = came_second && running.kind != Kind::Namespace || !is_running && running.kind.is_rbac();
                namesake.owner = match by_binding.get(&Some((running.kind, running.reference()))) {
                    Some(owner) if *owner != Owner::Unknown => *owner,
                    _ if helm_would_fail || is_likely && running.name == rendered.name => Owner::Another,
                    _ => Owner::Unknown,
                };
            }
            namesakes.0.entry(rendered).or_default().push(namesake);
        }
        namesakes
    }

    fn pair_up(&self, dump: &[Object<'a>]) -> Vec<Namesake<'a>> {
        // A cluster-wide object of a kind that certwire does not know is rendered with a namespace, and runs with none.
        let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
        for object in self.rendered.iter() {
            for namespace in [None, Some(object.namespace)] {
                by_name.entry((object.group(), object.kind_name, namespace, object.name)).or_default().push(object);
            }
        }
        let pairs = dump.iter().flat_map(|&running| {
            let called = |name| by_name.get(&(running.group(), running.kind_name, running.own_namespace(), name));
            let rendered = called(running.name).or_else(|| called(running.annotation(Object::ORIGINAL_NAME).str()?));
            rendered.into_iter().flatten().map(move |&rendered| Namesake { running, rendered, owner: Owner::Unknown })
        });
        pairs.collect()
    }

    fn is_local(&self, running: &Object) -> bool {
        running.own_namespace() == Some(self.rendered.default_namespace())
    }

    /// `own_stamps` are those in the install's namespace.
    fn owner_by_itself(&self, namesake: &Namesake<'a>, own_stamps: &HashSet<Stamp>) -> Owner {
        let (running, stamp) = (&namesake.running, Stamp::of(&namesake.running));
        let own_if = |is_own| if is_own { Owner::ThisInstall } else { Owner::Another };
        match (self.deployer, stamp) {
            (Some(Deployer::Helm { namespace, release, takes_ownership, .. }), Some(Stamp::Release(place, name))) => {
                // A role can be renamed at no cost, so no flag takes one from another release.
                let is_taken_over = *takes_ownership && !running.kind.is_rbac();
                own_if(is_taken_over || place == namespace && release.as_deref() == Some(name))
            }
            (Some(Deployer::Helm { takes_ownership: true, .. }), _) if !running.has_built_in_name() => {
                Owner::ThisInstall
            }
            // A hook or an operator may have made it anew, without Helm's annotations.
            (_, None)
                if self.stored.contains(&ObjectName { name: running.name.into(), ..namesake.rendered.full_name() }) =>
            {
                Owner::ThisInstall
            }
            // Jobs and controllers make Secrets for an install, and leave no sign of it.
            _ if self.is_local(running) || stamp.is_none() && Store::of(running).is_some() => Owner::ThisInstall,
            (Some(Deployer::Kubectl), Some(stamp)) => own_if(own_stamps.contains(&stamp)),
            _ => self.owner_by_parties(namesake),
        }
    }

    /// By the accounts that a binding grants to, or the Services that an endpoint dials.
    fn owner_by_parties(&self, Namesake { running, rendered, .. }: &Namesake<'a>) -> Owner {
        let (found, expected) = (self.parties(running), self.parties(rendered));
        let namespaces: HashSet<_> = expected.iter().map(|party| &party.namespace).collect();
        // Otherwise another name in the same namespace is that of an earlier version.
        let may_have_neighbours = self.has_instance || self.deployer.is_some() && rendered.is_helm_hook();
        // An account that both name, such as one of Kubernetes' own, shows nothing.
        let strangers: Vec<_> = found.difference(&expected).collect();
        let is_at_home = |party: &Ref| party.namespace == self.rendered.default_namespace();
        if found.is_empty() || expected.is_empty() {
            Owner::Unknown
        } else if found.intersection(&expected).any(is_at_home) {
            Owner::ThisInstall
        } else if strangers.is_empty() {
            Owner::Unknown
        } else if may_have_neighbours || strangers.iter().all(|party| !namespaces.contains(&party.namespace)) {
            Owner::Another
        } else {
            Owner::ThisInstall
        }
    }

    fn parties(&self, object: &Object<'a>) -> HashSet<Ref> {
        let subjects = object.node.get("subjects").items();
        let accounts = subjects.filter(|it| it.get("kind").str() == Some("ServiceAccount")).filter_map(|account| {
            let places = [account.get("namespace").str()?, object.namespace, self.rendered.default_namespace()];
            Some(Ref::new(places.into_iter().find(|place| !place.is_empty())?, account.get("name").str()?))
        });
        accounts.chain(Endpoint::all_of(*object).filter_map(|it| it.written_service(self.rendered))).collect()
    }
}

impl<'a> Stamp<'a> {
    fn of(running: &Object<'a>) -> Option<Self> {
        let application = || running.annotation(ARGO_CD_TRACKING).str()?.split(':').next().map(Self::Application);
        running.helm_release().map(|(namespace, name)| Self::Release(namespace, name)).or_else(application)
    }
}

fn role_of(binding: &Object) -> Option<(Kind, Ref)> {
    let reference = binding.node.get("roleRef");
    let kind: Kind = reference.get("kind").str()?.parse().ok()?;
    Some((kind, Ref::new(if kind.is_cluster_wide() { "" } else { binding.namespace }, reference.get("name").str()?)))
}
