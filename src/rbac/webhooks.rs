//! `webhook-names`: renames the webhook configurations that no role or text refers to by name.

use super::{Names, is_unique_as_it_is, kept, may_rename, unique_name};
use crate::context::Context;
use crate::finding::{Named, Reason, Result};
use crate::kube::{Mentions, Object, Rule};
use crate::plan::Plan;
use crate::vocabulary::Topic;

pub fn rename<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>, names: &mut Names<'a>) -> Result<()> {
    let staying: Vec<_> = cx.survey.objects.iter().filter(|object| !plan.objects.removes(object)).collect();
    let configurations =
        staying.iter().filter(|object| object.kind.is_webhook_configuration() && may_rename(cx, plan, object));
    let configurations: Vec<_> = configurations.copied().filter(|object| !is_unique_as_it_is(cx, object)).collect();
    let mentions = Mentions::find(configurations.iter().map(|object| object.name), staying.iter().copied());
    let roles = staying.iter().filter(|object| object.kind.is_rbac());
    let rules: Vec<_> = roles.flat_map(|role| Rule::all_of(*role).map(move |rule| (*role, rule))).collect();
    for configuration in configurations {
        let reaches = |rule: &Rule| {
            let is_listed = rule.names().any(|name| name == configuration.name) && rule.covers(configuration.kind);
            is_listed
                || rule.names().next().is_none()
                    && rule.allows(&["get", "update", "patch", "delete"], configuration.kind)
        };
        let by_role = rules.iter().find(|(_, rule)| reaches(rule)).map(|(role, _)| *role);
        let is_name_of_another_kind = || {
            staying
                .iter()
                .any(|other: &Object| other.name == configuration.name && !other.kind.is_webhook_configuration())
        };
        let mut by_text = mentions.of(configuration.name).iter();
        let by_text = by_text.find(|(_, node)| {
            Topic::WebhookConfiguration.occurs_in(&node.source_line().replace(configuration.name, ""))
                || !is_name_of_another_kind()
        });
        match by_role.or(by_text.map(|(object, _)| *object)) {
            Some(referrer) => plan.findings.push(kept(&configuration, &Reason::KnownByName(Named::of(referrer)))),
            None => drop(names.insert(configuration, unique_name(cx, &configuration)?)),
        }
    }
    Ok(())
}
