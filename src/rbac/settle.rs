//! Under Helm and `certwire apply` the cluster shows which names are in use, and that outranks every guess.

use std::collections::{HashMap, HashSet};

use super::{Names, hashed_name, may_rename, release_name, role_of, text, webhooks};
use crate::config::Feature;
use crate::context::Context;
use crate::finding::Result;
use crate::kube::{Binding, Endpoint, Kind, Object};
use crate::ownership::{Namesake, Owner};
use crate::plan::Plan;

/// Returns the roles that keep their names after all. `pinned` are those whose bindings the user skips.
pub fn roles<'a>(
    cx: &Context<'_, 'a>,
    plan: &Plan<'a>,
    names: &mut Names<'a>,
    pinned: &HashSet<Object<'a>>,
) -> Result<Vec<Object<'a>>> {
    let (Some(live), Some(_)) = (cx.live, &cx.sight.deployer) else { return Ok(Vec::new()) };
    let rendered = cx.survey.rbac.bindings.iter().flat_map(|binding| cx.namesakes.of(&binding.object));
    let rendered: HashSet<_> = rendered.map(|namesake| namesake.running).collect();
    let outside = live.rbac.bindings.iter().filter(|binding| !rendered.contains(&binding.object));
    let bound_from_outside: HashSet<_> = outside.map(|binding| (binding.role_kind, &binding.role)).collect();

    let roles = cx.survey.objects.iter().filter(|object| matches!(object.kind, Kind::Role | Kind::ClusterRole));
    let mut kept = Vec::new();
    for role in roles.filter(|role| may_rename(cx, plan, role) && !pinned.contains(role)) {
        let is_awaited = bound_from_outside.contains(&(role.kind, &role.reference()))
            && cx.namesakes.called(&role, role.name).is_none()
            && !role.has_built_in_name()
            && !role.is_helm_hook();
        let name = match running_name(cx, &role, |_| true)? {
            Some(running) => running,
            None if is_awaited => role.name.into(),
            None => free_name(cx, &role, names)?,
        };
        kept.extend((name == role.name && names.contains_key(&role)).then_some(role));
        give(names, role, name);
    }
    Ok(kept)
}

/// `roleRef` is immutable, so a binding keeps its running name only while its role does.
pub fn bindings<'a>(cx: &Context<'_, 'a>, plan: &Plan<'a>, names: &mut Names<'a>) -> Result<()> {
    let bindings = cx.survey.rbac.bindings.iter().filter(|_| cx.sight.deployer.is_some());
    for binding @ Binding { object, .. } in bindings.filter(|binding| may_rename(cx, plan, &binding.object)) {
        let role = role_of(cx, binding).and_then(|role| names.get(&role)).unwrap_or(&binding.role.name).clone();
        let has_this_role = |running: &Object| running.node.at(&["roleRef", "name"]).str() == Some(&role);
        let mut name = running_name(cx, object, has_this_role)?.map_or_else(|| free_name(cx, object, names), Ok)?;
        if !object.is_helm_hook() && cx.namesakes.called(object, &name).is_some_and(|it| !has_this_role(&it.running)) {
            name = hashed_name(cx, object, release(cx).into_iter().chain([role.as_str()]))?;
        }
        give(names, *object, name);
    }
    Ok(())
}

/// A configuration that is looked up by a name which certwire cannot edit keeps that, even if it is taken.
pub fn webhook_configurations<'a>(cx: &Context<'_, 'a>, plan: &Plan<'a>, names: &mut Names<'a>) -> Result<()> {
    if cx.sight.deployer.is_none() || cx.config.disable.contains(&Feature::WebhookNames) {
        return Ok(());
    }
    let mut forced = Names::new();
    let configurations = cx.survey.objects.iter().filter(|object| object.kind.is_webhook_configuration());
    for configuration in configurations.filter(|object| may_rename(cx, plan, object)) {
        let running = running_name(cx, &configuration, |_| true)?;
        let is_new = running.is_none() && !names.contains_key(&configuration);
        let name = running.map_or_else(|| free_name(cx, &configuration, names), Ok)?;
        give(if is_new { &mut forced } else { &mut *names }, configuration, name);
    }
    if !forced.is_empty() {
        let (usage, texts) = (webhooks::Usage::new(cx, plan), text::Texts::find(cx, plan, &forced));
        let can_follow = |it: &Object<'a>| texts.passes(it.name) || !usage.is_looked_up(it);
        forced.retain(|it, _| can_follow(it) && !texts.is_stuck(it.name) && !dials_another_install(cx, it));
        names.extend(forced);
    }
    Ok(())
}

/// A copy would call the same pods again, and trust a CA that is not theirs.
fn dials_another_install<'a>(cx: &Context<'_, 'a>, configuration: &Object<'a>) -> bool {
    let objects = &cx.survey.objects;
    let mut services =
        Endpoint::all_of(*configuration).filter_map(|it| objects.find(Kind::Service, &it.service(objects)?));
    services.any(|service| cx.namesakes.holder_of(&service, service.name).is_some())
}

/// Admission policies and their bindings, which are renamed only on a collision.
pub fn admission_policies<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>) -> Result<Names<'a>> {
    let mut names = Names::new();
    let policies = cx.survey.objects.iter().filter(|it| cx.sight.deployer.is_some() && is_admission_policy(it));
    for policy in policies.clone().filter(|policy| may_rename(cx, plan, policy)) {
        let name = running_name(cx, &policy, |_| true)?.map_or_else(|| free_name(cx, &policy, &names), Ok)?;
        give(&mut names, policy, name);
    }
    let by_old_name: HashMap<_, _> = names.iter().map(|(policy, new)| ((policy.kind_name, policy.name), new)).collect();
    for binding in policies.filter(|binding| !cx.skips(binding)) {
        let field = binding.spec().get("policyName");
        let policy = binding.kind_name.strip_suffix("Binding").zip(field.str());
        if let Some(&new) = policy.and_then(|policy| by_old_name.get(&policy)) {
            plan.objects.set_name_in(field, new.clone());
        }
    }
    Ok(names)
}

pub fn is_admission_policy(object: &Object) -> bool {
    object.group() == Kind::ValidatingWebhookConfiguration.group() && object.kind_name.contains("AdmissionPolicy")
}

pub fn release<'c>(cx: &'c Context) -> Option<&'c str> {
    cx.sight.deployer.as_ref()?.release()
}

/// The name under which this install has the object. If it has both, the old one is a leftover.
fn running_name<'a>(
    cx: &Context<'_, 'a>,
    object: &Object<'a>,
    fits: impl Fn(&Object) -> bool,
) -> Result<Option<String>> {
    let mut own = Vec::new();
    for Namesake { running, owner, .. } in cx.namesakes.of(object).iter().filter(|it| fits(&it.running)) {
        let is_own = match (owner, running.name == object.name) {
            (Owner::Another, _) => false,
            // Helm makes a hook anew each time, so nobody relies on its old name.
            (_, true) => *owner == Owner::ThisInstall && !object.has_built_in_name() && !is_hook_role(object),
            (Owner::ThisInstall, false) if running.helm_release().is_some() => true,
            // Without a release, only the hash shows for which namespace and instance it was renamed.
            (_, false) => super::other_names(cx, object)?.iter().any(|name| name == running.name),
        };
        own.extend(is_own.then_some(running.name));
    }
    Ok(own.into_iter().max_by_key(|name| (*name != object.name, *name)).map(Into::into))
}

fn is_hook_role(object: &Object) -> bool {
    object.is_helm_hook() && object.kind.is_rbac()
}

/// The name that is planned, unless another install holds it.
fn free_name<'a>(cx: &Context<'_, 'a>, object: &Object<'a>, names: &Names<'a>) -> Result<String> {
    let planned = names.get(object).map_or(object.name, String::as_str);
    cx.namesakes.holder_of(object, planned).map_or_else(|| Ok(planned.into()), |_| release_name(cx, object))
}

fn give<'a>(names: &mut Names<'a>, object: Object<'a>, name: String) {
    if name == object.name {
        names.remove(&object);
    } else {
        names.insert(object, name);
    }
}
