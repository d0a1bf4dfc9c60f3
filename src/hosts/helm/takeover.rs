//! What Helm will refuse to overwrite. Its flags for that apply to the whole release, so each object is judged.

use std::collections::{BTreeSet, HashMap};
use std::fmt;

use serde_json::{Map, Value};
use strum::IntoStaticStr;

use super::Target;
use crate::finding::{Code, ObjectName, Result};
use crate::hosts::cluster::{Interest, Maker, Release};
use crate::kube::{self, Object, Objects, Store};
use crate::survey::Survey;
use crate::yaml::{Node, Stream};

/// The field by which Helm's own entry in `managedFields` is known, whatever its binary is called.
const HELMS_FIELD: [&str; 4] = ["fieldsV1", "f:metadata", "f:annotations", "f:meta.helm.sh/release-name"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Flag {
    TakeOwnership,
    ForceConflicts,
}

impl Flag {
    pub fn list(flags: &[Self]) -> String {
        flags.iter().map(Self::to_string).collect::<Vec<_>>().join(" ")
    }
}

impl fmt::Display for Flag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "--{}", <&str>::from(self))
    }
}

/// Something that Helm overwrites only with a flag.
struct Obstacle {
    flag: Flag,
    /// Whether it stands in the way of something that certwire writes.
    is_certwires: bool,
    /// Whether the flag would take over only what is the install's.
    is_harmless: bool,
    what: String,
}

pub struct Takeover<'t> {
    pub target: &'t Target,
    pub output: &'t Stream<'t>,
    pub interest: &'t Interest,
    /// The flags that certwire has added to the call. `None` if it cannot add any.
    pub added: Option<&'t [Flag]>,
}

impl Takeover<'_> {
    /// The flags with which Helm has to start again. It is an error if certwire may not or cannot pass them.
    pub fn missing_flags(&self, dump: &Stream) -> Result<Vec<Flag>> {
        let Self { target, output, interest, added } = *self;
        let mut ours = obstacles(output, dump, interest, &target.release)?;
        ours.retain(|obstacle| obstacle.is_certwires && target.call.flag(obstacle.flag.into()).is_none());
        if ours.iter().any(|obstacle| obstacle.flag == Flag::ForceConflicts) && !self.applies_server_side() {
            ours.retain(|obstacle| obstacle.flag != Flag::ForceConflicts);
        }
        let Some(first) = ours.first() else { return Ok(Vec::new()) };
        let flags = Vec::from_iter(ours.iter().map(|obstacle| obstacle.flag).collect::<BTreeSet<_>>());
        let refuse = |obstacle: &Obstacle, advice: String| {
            Code::SecretOwned
                .says(&obstacle.what)
                .fix(format!("this deploy needs `{}`{advice}", Flag::list(&flags)))
                .fail()
        };
        let not_passed = |why: &str| {
            format!(
                ", which certwire does not pass, since {why}.\nIf Helm may take over that object, add `{}` to the command yourself",
                Flag::list(&flags)
            )
        };

        // The flags apply to the whole release, so all of it has to be read.
        let whole = match target.cluster.get(&names(output, interest, &target.release)?) {
            Ok(whole) => whole,
            Err(unreadable) => {
                return refuse(
                    first,
                    not_passed(&format!("it cannot read the release's other objects: {}", unreadable.message)),
                );
            }
        };
        let all = obstacles(output, &kube::parse(&whole, None)?, interest, &target.release)?;
        if let Some(harmful) = all.iter().find(|obstacle| !obstacle.is_harmless && flags.contains(&obstacle.flag)) {
            return refuse(
                harmful,
                not_passed("Helm would then take over an object or field that may be someone else's"),
            );
        } else if flags.contains(&Flag::TakeOwnership) && !target.helm.can_take_ownership().unwrap_or(true) {
            return refuse(first, ", which Helm has only since 3.17. Use a newer Helm for this one deploy".into());
        }
        match added {
            None => refuse(
                first,
                format!(
                    ", which a post-renderer cannot add. Run this instead:\n    certwire helm {}",
                    target.call.shown()
                ),
            ),
            Some(added) if flags.iter().all(|flag| added.contains(flag)) => Ok(Vec::new()),
            Some([]) if !target.call.reads_a_pipe() => Ok(flags),
            Some([]) => refuse(first, not_passed("Helm would have to start again, and cannot read a pipe twice")),
            Some(_) => refuse(first, not_passed("the cluster changed while Helm started again")),
        }
    }

    /// Only then are there conflicts, and Helm refuses `--force-conflicts` otherwise.
    fn applies_server_side(&self) -> bool {
        let Target { helm, call, release, .. } = self.target;
        let last_time = || helm.apply_method(call, &release.namespace, release.name.as_ref()?);
        helm.is_4()
            && !["force", "force-replace"].iter().any(|flag| call.is_on(flag))
            && match call.flag("server-side") {
                None | Some("auto") => last_time().unwrap_or(true),
                Some(_) => call.is_on("server-side"),
            }
    }
}

/// Everything that Helm will apply, and the objects that vouch for Secrets outside the release.
fn names(output: &Stream, interest: &Interest, release: &Release) -> Result<Vec<ObjectName>> {
    let makers = interest.stores.values().filter_map(|maker| match maker {
        Some(Maker::For(object)) => Some(object.clone()),
        _ => None,
    });
    Ok(applied(output, release)?.iter().map(Object::full_name).chain(makers).collect())
}

fn obstacles(output: &Stream, dump: &Stream, interest: &Interest, release: &Release) -> Result<Vec<Obstacle>> {
    let live = Survey::new(kube::read(dump.roots())?, Some(&release.namespace));
    let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
    live.objects.iter().for_each(|object| by_name.entry((object.kind_name, object.name)).or_default().push(object));
    let find = |name: &ObjectName| {
        let mut namesakes = by_name.get(&(name.kind.as_str(), name.name.as_str()))?.iter().copied();
        namesakes.find(|object| object.own_namespace().is_none_or(|namespace| namespace == name.namespace))
    };

    let mut obstacles = Vec::new();
    for object in applied(output, release)? {
        let Some(running) = find(&object.full_name()) else { continue };
        let written = Store::of(&object).and_then(|store| interest.stores.get_key_value(&store));
        if !release.owns(&running) {
            let is_made_for_it = written.is_some_and(|(store, maker)| match maker {
                Some(Maker::Certgen) => live.workloads.users(store).any(|user| release.owns(&user.object)),
                Some(Maker::For(origin)) => find(origin).is_some_and(|origin| release.owns(&origin)),
                None => false,
            });
            let what = running.helm_release().map_or_else(
                || format!("{object} exists, and is not part of this release"),
                |(namespace, name)| format!("{object} belongs to the release {namespace}/{name}"),
            );
            let is_harmless = is_made_for_it && running.helm_release().is_none();
            obstacles.push(Obstacle { flag: Flag::TakeOwnership, is_certwires: written.is_some(), is_harmless, what });
        }
        let entries = running.node.at(&["metadata", "managedFields"]).items();
        for entry in entries.filter(|entry| !is_helms(*entry) && entry.get("subresource").str() != Some("status")) {
            for field in conflicts(entry.get("fieldsV1"), object.node, running.node) {
                let is_certwires =
                    field.key() == Some("caBundle") || written.is_some() && field.parent().key() == Some("data");
                let (path, manager) = (field.path_from(object.node), entry.get("manager").str().unwrap_or_default());
                let what = format!("the field manager `{manager}` has set {path} of {object} to another value");
                obstacles.push(Obstacle { flag: Flag::ForceConflicts, is_certwires, is_harmless: is_certwires, what });
            }
        }
    }
    Ok(obstacles)
}

/// Of an entry in `managedFields`. kubectl has Helm's field too once it has applied a copy of the object.
fn is_helms(entry: Node) -> bool {
    entry.at(&HELMS_FIELD).exists() && !entry.get("manager").str().is_some_and(|name| name.starts_with("kubectl"))
}

/// Hooks are no part of the release.
fn applied<'a>(output: &'a Stream, release: &'a Release) -> Result<Vec<Object<'a>>> {
    let objects = Objects::new(kube::read(output.roots())?, Some(&release.namespace));
    Ok(objects.iter().filter(|object| !object.annotation("helm.sh/hook").exists()).collect())
}

/// The fields among those that a manager owns to which `wanted` gives another value.
fn conflicts<'a>(owned: Node, wanted: Node<'a>, running: Node) -> Vec<Node<'a>> {
    if wanted.is_null() {
        return Vec::new();
    } else if owned.entries().next().is_none() {
        return Vec::from_iter((wanted.to_json() != running.to_json()).then_some(wanted));
    }
    let below = |(key, owned)| Some(conflicts(owned, member(wanted, key)?, member(running, key)?));
    owned.entries().filter_map(below).flatten().collect()
}

/// Follows one key of `fieldsV1`: `f:NAME` for a field, `k:{…}` for the list item with those fields.
fn member<'a>(node: Node<'a>, key: &str) -> Option<Node<'a>> {
    if let Some(name) = key.strip_prefix("f:") {
        return Some(node.get(name));
    }
    let fields: Map<String, Value> = serde_json::from_str(key.strip_prefix("k:")?).ok()?;
    // The API server fills in some keys, such as a port's protocol.
    node.items()
        .find(|item| fields.iter().all(|(name, value)| item.get(name).is_null() || item.get(name).to_json() == *value))
}
