//! Makes cluster-wide names unique to the install. A wrong rename fails silently, so in doubt a name is kept.
//! Where the cluster shows who holds a name, there is no doubt.

mod keep;
mod live;
mod settle;
mod taken;
mod text;
mod webhooks;

use std::collections::{HashMap, HashSet};

use sha2::{Digest, Sha256};

use self::keep::RoleUse;
pub use self::settle::is_admission_policy;
use crate::config::Feature;
use crate::context::Context;
use crate::finding::{Code, Finding, Reason, Result};
use crate::kube::{Binding, Kind, Object, Ref, Rule};
use crate::plan::Plan;

const LONGEST_NAME: usize = 253;
const SHARED_NAMESPACE: &str = "kube-system";
/// OLM's label for the namespace of the OperatorGroup that a role belongs to.
const OWNER_NAMESPACE: &str = "olm.owner.namespace";

/// The new names, by object.
type Names<'a> = HashMap<Object<'a>, String>;

pub fn add<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>) -> Result<()> {
    let mut names = Names::new();
    if cx.config.is_on(Feature::Rbac) {
        rename_roles(cx, plan, &mut names)?;
    }
    if cx.config.is_on(Feature::WebhookNames) {
        webhooks::rename(cx, plan, &mut names)?;
    }
    settle::webhook_configurations(cx, plan, &mut names)?;
    webhooks::warn_of_second_copies(cx, plan, &names);
    follow_resource_names(cx, plan, &names);
    text::follow(cx, plan, &names);
    live::refuse_to_orphan_bindings(cx, plan, &names);
    names.extend(settle::admission_policies(cx, plan)?);
    taken::omit_or_refuse(cx, plan, &names);
    names.into_iter().for_each(|(object, name)| plan.objects.rename(object, name));
    Ok(())
}

fn rename_roles<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>, names: &mut Names<'a>) -> Result<()> {
    let objects = cx
        .survey
        .objects
        .iter()
        .filter(|object| object.kind.is_rbac() && is_shared(object) && may_rename(cx, plan, object));
    let candidates: Vec<_> = objects.collect();
    let role_use = RoleUse::new(cx, plan, &candidates);
    let is_skipped = |binding: &&Binding| cx.skips(&binding.object) && !cx.is_hidden(&binding.object);
    let skipped = cx.survey.rbac.bindings.iter().filter(is_skipped);
    let pinned: HashSet<_> = skipped.filter_map(|binding| role_of(cx, binding)).collect();
    let (mut notes, mut unique) = (Vec::new(), HashSet::new());
    for &object in &candidates {
        // A binding that the user skips goes back to the old name, so its role has to.
        let is_settled = runs_renamed(cx, &object, None) && !pinned.contains(&object);
        match role_use.note_if_kept(&object).filter(|_| !is_settled) {
            Some(note) => notes.push((object, note)),
            None if is_unique_as_it_is(cx, &object) => drop(unique.insert(object)),
            None => drop(names.insert(object, unique_name(cx, &object)?)),
        }
    }
    unique.extend(settle::roles(cx, plan, names, &pinned)?);

    // `roleRef` is immutable, so a binding that follows its role needs a new name too.
    for binding in cx.survey.rbac.bindings.iter().filter(|binding| !cx.is_hidden(&binding.object)) {
        let Some(role) = role_of(cx, binding).filter(|_| !plan.objects.removes(&binding.object)) else { continue };
        if let Some(name) = names.get(&role) {
            plan.objects.set_name_in(binding.object.node.at(&["roleRef", "name"]), name.clone());
            names.insert(binding.object, unique_name(cx, &binding.object)?);
        } else if unique.contains(&role) && names.contains_key(&binding.object)
            || may_rename(cx, plan, &binding.object) && runs_renamed(cx, &binding.object, Some(role.name))
        {
            // Under its usual new name it may be running with a `roleRef` to the renamed role.
            names.insert(binding.object, hashed_name(cx, &binding.object, [role.name])?);
        }
    }
    settle::bindings(cx, plan, names)?;

    notes.retain(|(object, _)| cx.sight.deployer.is_none() || !names.contains_key(object));
    let mut notes: Vec<_> = notes.into_iter().map(|(_, note)| note).collect();
    notes.dedup();
    plan.findings.extend(notes);
    Ok(())
}

/// Whether other installs put their objects beside this one.
pub fn is_shared(object: &Object) -> bool {
    object.kind.is_cluster_wide() || object.namespace == SHARED_NAMESPACE
}

fn may_rename(cx: &Context, plan: &Plan, object: &Object) -> bool {
    let is_settled = object.annotation(Object::ORIGINAL_NAME).exists() || object.is_bootstrapped();
    !is_settled && !object.name.is_empty() && !cx.skips(object) && !plan.objects.removes(object)
}

/// Whether an object needs no new name, since its own holds the install's namespace. Tools look for such names.
pub fn is_unique_as_it_is(cx: &Context, object: &Object) -> bool {
    let spaced = |name: &str| format!("-{}-", name.replace(['.', ':'], "-"));
    let holds_namespace = !cx.namespace().is_empty() && spaced(object.name).contains(&spaced(cx.namespace()));
    let must_change = cx.install.instance.as_ref().is_some_and(|instance| !instance.is_empty())
        || cx.config.is_on(Feature::AllRoles)
        || object.has_built_in_name()
        || owner_namespace(object).is_some();
    holds_namespace && !must_change && !runs_renamed(cx, object, None)
}

/// Whether the cluster has an object under its [`hashed_name`]. It keeps that, whatever speaks for the old name now.
fn runs_renamed(cx: &Context, object: &Object, role: Option<&str>) -> bool {
    let running = cx.live.and_then(|live| Some((live, hashed_name(cx, object, role).ok()?)));
    running.is_some_and(|(live, name)| live.objects.find(object.kind, &Ref::new(object.namespace, &name)).is_some())
}

fn owner_namespace<'a>(object: &Object<'a>) -> Option<&'a str> {
    object.labels().get(OWNER_NAMESPACE).str().filter(|namespace| !namespace.is_empty())
}

/// Of several roles with one name, a binding means the one that belongs to its namespace.
fn role_of<'a>(cx: &Context<'_, 'a>, binding: &Binding<'a>) -> Option<Object<'a>> {
    let accounts = binding.accounts.first().map(|account| account.namespace.as_str());
    let own = Some(binding.object.namespace).filter(|namespace| !namespace.is_empty());
    let namespace = owner_namespace(&binding.object).or(own).or(accounts);
    cx.survey
        .objects
        .definitions(binding.role_kind, &binding.role)
        .max_by_key(|role| owner_namespace(role) == namespace)
}

/// `<name>-<namespace>-<8 hex>`.
pub fn unique_name(cx: &Context, object: &Object) -> Result<String> {
    hashed_name(cx, object, None)
}

/// The name for an object whose usual one is taken, which may be by a release in the same namespace.
pub fn release_name(cx: &Context, object: &Object) -> Result<String> {
    hashed_name(cx, object, settle::release(cx))
}

/// The names under which an earlier deploy may have applied an object, beside its own.
pub fn other_names(cx: &Context, object: &Object) -> Result<Vec<String>> {
    let extras = [None, settle::release(cx), object.node.at(&["roleRef", "name"]).str()];
    extras.into_iter().map(|extra| hashed_name(cx, object, extra)).collect()
}

/// A [`unique_name`] whose hash covers more: the release, or a binding's role.
fn hashed_name<'e>(cx: &Context, object: &Object, extras: impl IntoIterator<Item = &'e str>) -> Result<String> {
    let namespace = owner_namespace(object).map_or_else(|| cx.require_namespace(), Ok)?;
    let mut hash = Sha256::new();
    let mut cover = |part: &str| {
        hash.update((part.len() as u64).to_be_bytes());
        hash.update(part);
    };
    [namespace, cx.install.instance.as_deref().unwrap_or_default(), object.name].into_iter().for_each(&mut cover);
    extras.into_iter().for_each(cover);
    let suffix = format!("-{namespace}-{}", hex::encode(&hash.finalize()[..4]));
    let room = LONGEST_NAME.saturating_sub(suffix.len());
    let stem: String =
        object.name.char_indices().take_while(|(at, c)| at + c.len_utf8() <= room).map(|(_, c)| c).collect();
    Ok(stem + &suffix)
}

/// Rules that name a renamed object follow it.
fn follow_resource_names<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>, names: &Names<'a>) {
    let objects = &cx.survey.objects;
    let mut by_old_name: HashMap<&str, Vec<_>> = HashMap::new();
    names.iter().for_each(|(object, new)| by_old_name.entry(object.name).or_default().push((object, new)));
    let roles =
        objects.iter().filter(|object| matches!(object.kind, Kind::Role | Kind::ClusterRole) && !cx.skips(object));
    for rule in roles.flat_map(Rule::all_of) {
        for item in rule.0.get("resourceNames").items() {
            let renamed = item.str().and_then(|name| by_old_name.get(name)).into_iter().flatten();
            let Some((object, new)) =
                renamed.filter(|(object, _)| rule.covers(object.kind)).min_by_key(|(object, _)| object.node)
            else {
                continue;
            };
            // The rule may also mean another object of that name, which keeps it.
            let is_namesake = |kind| {
                objects.find(kind, &Ref::new(object.namespace, object.name)).is_some_and(|o| names.contains_key(&o))
            };
            let kinds = [Kind::ClusterRole, Kind::ClusterRoleBinding, Kind::Role, Kind::RoleBinding];
            let renamed_kinds = kinds
                .into_iter()
                .filter(|kind| rule.spells("resources", &kind.resource()) && is_namesake(*kind))
                .count();
            if renamed_kinds == rule.0.get("resources").items().count() {
                plan.objects.set_name_in(item, (*new).clone());
            } else {
                plan.objects.add_name_to(item.parent(), (*new).clone());
            }
        }
    }
}

fn kept(object: &Object, reason: &Reason) -> Finding {
    Code::NameKept.because("not renamed by certwire", reason).at(object.place())
}
