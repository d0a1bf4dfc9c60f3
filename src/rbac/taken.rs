//! The objects whose names another install holds, and that cannot be renamed: they are omitted, or stop the deploy.

use std::collections::BTreeMap;

use super::Names;
use crate::context::Context;
use crate::finding::{Code, Finding, ObjectName, counted};
use crate::kube::{Kind, Mentions, Object, Store};
use crate::ownership::{Deployer, Owner};
use crate::plan::Plan;

struct Collision<'a> {
    object: Object<'a>,
    holder: Object<'a>,
    /// Why `omit` is no way out.
    obstacle: Option<String>,
}

pub fn omit_or_refuse<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>, names: &Names<'a>) {
    let Some(deployer) = &cx.sight.deployer else { return };
    let staying: Vec<_> = cx.survey.objects.iter().filter(|object| !plan.objects.removes(object)).collect();
    let jobs = staying.iter().copied().filter(|object| object.kind == Kind::Job);
    let patched = Mentions::find(staying.iter().filter(|it| it.kind.holds_endpoints()).map(|it| it.name), jobs);
    let mut collisions = Vec::new();
    for object in staying {
        let name = names.get(&object).map_or(object.name, String::as_str);
        let Some(namesake) = cx.namesakes.called(&object, name) else { continue };
        // Each install's hooks make their roles anew before they use them.
        if namesake.owner == Owner::ThisInstall || cx.is_hidden(&object) && object.kind.is_rbac() {
            continue;
        }
        let obstacle = obstacle(cx, plan, names, &object, &patched);
        let full_name = name_of(&object, &namesake.running);
        if obstacle.is_none() && cx.config.omit.iter().any(|pattern| pattern.matches(&full_name)) {
            plan.objects.omit(object);
        } else if namesake.owner == Owner::Another {
            collisions.push(Collision { object, holder: namesake.running, obstacle });
        }
    }
    plan.findings.extend(refusal(&collisions, deployer));
}

fn obstacle<'a>(
    cx: &Context<'_, 'a>,
    plan: &Plan<'a>,
    names: &Names<'a>,
    object: &Object<'a>,
    patched: &Mentions<'a>,
) -> Option<String> {
    let is_webhook_or_api = object.kind.is_webhook_configuration() || object.kind == Kind::ApiService;
    if cx.is_hidden(object) {
        Some("it is a hook, which only Helm 4 lets a post-renderer edit".into())
    } else if let Some(store) = Store::of(object).filter(|store| plan.stores.contains(store)) {
        let users = cx.survey.workloads.users(&store).map(|user| user.object);
        let mut needy = users.chain(plan.endpoints.bundles().map(|(endpoint, _)| endpoint.object));
        let own = needy.find(|it| names.contains_key(it) || cx.namesakes.holder_of(it, it.name).is_none())?;
        Some(format!("{own} may need this install's certificate in it"))
    } else {
        let (job, _) = patched.of(object.name).first().filter(|_| is_webhook_or_api)?;
        Some(format!("{job} may write this install's CA into it"))
    }
}

/// Only the running object shows whether the kind has namespaces.
fn name_of(object: &Object, running: &Object) -> ObjectName {
    ObjectName { namespace: running.own_namespace().unwrap_or_default().into(), ..object.full_name() }
}

fn refusal(collisions: &[Collision], deployer: &Deployer) -> Option<Finding> {
    let message =
        format!("another install already uses {} that certwire cannot change", counted(collisions.len(), "name")?);
    let mut lines = vec!["choose other names in the chart's values for these:".to_owned()];
    let mut by_kind: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for Collision { object, holder, obstacle } in collisions {
        let name = name_of(object, holder);
        let whose = holder.helm_release().map_or_else(
            || "exists, and is not part of this install".into(),
            |(namespace, release)| format!("belongs to the release {namespace}/{release}"),
        );
        let obstacle = obstacle.as_ref().map(|obstacle| format!("; it cannot be omitted, since {obstacle}"));
        lines.push(format!("    {name} {whose}{}", obstacle.unwrap_or_default()));
        by_kind.entry(object.kind_name).or_default().push(name);
    }
    if collisions.iter().all(|collision| collision.obstacle.is_none()) {
        lines.push(
            "Or share the other install's objects, which that install may change or delete. Add to this and each \
             later deploy:"
                .into(),
        );
        lines.push(format!("    {}", omit_option(&by_kind, deployer)));
    }
    Some(Code::NameTaken.says(message).fix(lines.join("\n")))
}

/// As a shell takes it.
fn omit_option(by_kind: &BTreeMap<&str, Vec<ObjectName>>, deployer: &Deployer) -> String {
    let patterns = by_kind.iter().map(|(kind, names)| match &names[..] {
        [only] => only.to_string().replace(['\'', ','], "*"),
        _ => format!("{kind}/*"),
    });
    let is_post_renderer = matches!(deployer, Deployer::Helm { is_post_renderer: true, .. });
    let lead = if is_post_renderer { "--post-renderer-args=" } else { "" };
    format!("{lead}--omit='{}'", Vec::from_iter(patterns).join(","))
}
