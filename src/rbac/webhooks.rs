//! The names of webhook configurations, which an operator may know.

use std::collections::HashSet;

use super::{Names, is_unique_as_it_is, kept, may_rename, unique_name};
use crate::context::Context;
use crate::finding::{Code, Named, Reason, Result};
use crate::kube::{Endpoint, Mentions, Object, Rule};
use crate::plan::Plan;
use crate::vocabulary::Topic;
use crate::yaml::Node;

/// `webhook-names`: renames those that no role or text refers to by name.
pub fn rename<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>, names: &mut Names<'a>) -> Result<()> {
    let staying: Vec<_> = cx.survey.objects.iter().filter(|object| !plan.objects.removes(object)).collect();
    let configurations =
        staying.iter().filter(|object| object.kind.is_webhook_configuration() && may_rename(cx, plan, object));
    let configurations: Vec<_> = configurations.copied().filter(|object| !is_unique_as_it_is(cx, object)).collect();
    let mentions = Mentions::find(configurations.iter().map(|object| object.name), staying.iter().copied());
    let usage = Usage::new(cx, plan);
    for configuration in configurations {
        let by_role = usage.role_that_may(&["get", "update", "patch", "delete"], &configuration);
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
            Some(_) if cx.sight.deployer.is_some() && !cx.namesakes.of(&configuration).is_empty() => {}
            Some(referrer) => plan.findings.push(kept(&configuration, &Reason::KnownByName(Named::of(referrer)))),
            None => drop(names.insert(configuration, unique_name(cx, &configuration)?)),
        }
    }
    Ok(())
}

/// Who reads and fills the configurations.
pub struct Usage<'a> {
    rules: Vec<(Object<'a>, Rule<'a>)>,
    filled_by_certwire: HashSet<Object<'a>>,
}

impl<'a> Usage<'a> {
    pub fn new(cx: &Context<'_, 'a>, plan: &Plan<'a>) -> Self {
        let roles = cx.survey.objects.iter().filter(|object| object.kind.is_rbac() && !plan.objects.removes(object));
        Self {
            rules: roles.flat_map(|role| Rule::all_of(role).map(move |rule| (role, rule))).collect(),
            filled_by_certwire: plan.endpoints.bundles().map(|(endpoint, _)| endpoint.object).collect(),
        }
    }

    /// Whether a role names the configuration, or nobody but the operator can give it a caBundle.
    pub fn is_looked_up(&self, configuration: &Object<'a>) -> bool {
        let annotations = configuration.node.at(&["metadata", "annotations"]);
        let asks_injector = annotations.entries().any(|(key, _)| key.contains("/inject-"));
        let has_bundle = Endpoint::all_of(*configuration).any(|it| it.bundle().str().is_some_and(is_no_placeholder));
        let is_filled = asks_injector || has_bundle || self.filled_by_certwire.contains(configuration);
        self.role_that_may(if is_filled { &[] } else { &["update", "patch"] }, configuration).is_some()
    }

    /// A role that names the configuration, or has one of the verbs on all of its kind.
    fn role_that_may(&self, verbs: &[&str], configuration: &Object) -> Option<Object<'a>> {
        let reaches = |rule: &Rule| {
            let is_listed = rule.names().any(|name| name == configuration.name) && rule.covers(configuration.kind);
            is_listed || rule.names().next().is_none() && rule.allows(verbs, configuration.kind)
        };
        self.rules.iter().find(|(_, rule)| reaches(rule)).map(|(role, _)| *role)
    }
}

/// In base64, PEM starts with this.
fn is_no_placeholder(bundle: &str) -> bool {
    bundle.starts_with("LS0tLS1CRUdJT")
}

pub fn warn_of_second_copies<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>, names: &Names<'a>) {
    let is_selective = |webhook: &Node| {
        let selectors = ["namespaceSelector", "objectSelector"].map(|field| webhook.get(field));
        selectors.iter().any(|selector| selector.scalars().any(|term| term.str().is_some()))
    };
    let renamed = cx.survey.objects.iter().filter(|it| it.kind.is_webhook_configuration() && names.contains_key(it));
    for configuration in renamed.filter(|it| cx.namesakes.holder_of(it, it.name).is_some()) {
        let Some(webhook) = configuration.node.get("webhooks").items().find(|it| !is_selective(it)) else { continue };
        let name = webhook.get("name");
        let message = format!(
            "another install has {configuration} too, and its webhook `{}` has no selector, so the API server sends \
             each request to both installs",
            name.str().unwrap_or_default()
        );
        let fix = "give each install a `namespaceSelector` or `objectSelector` of its own";
        plan.findings.push(Code::WebhookDoubled.says(message).at(configuration.place_of(name)).fix(fix));
    }
}
