//! With `--live`: bindings outside the install that a rename would leave pointing at nothing.

use super::Names;
use crate::context::Context;
use crate::finding::Code;
use crate::kube::Object;
use crate::plan::Plan;

pub fn refuse_to_orphan_bindings<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>, names: &Names<'a>) {
    // Under a deployer, a role that runs keeps its name.
    let Some(live) = cx.live.filter(|_| cx.sight.deployer.is_none()) else { return };
    let objects = &cx.survey.objects;
    for binding in &live.rbac.bindings {
        let rendered = objects.find(binding.role_kind, &binding.role).filter(|role| !role.has_built_in_name());
        let Some(new) = rendered.and_then(|role| names.get(&role)) else { continue };
        let running = live.objects.find(binding.role_kind, &binding.role);
        let Some(role) = running.filter(|role| !outlives_the_deploy(cx, role)) else { continue };
        let is_the_installs = objects.find(binding.object.kind, &binding.object.reference()).is_some()
            || role.helm_release().is_some_and(|release| binding.object.helm_release() == Some(release));
        if !is_the_installs {
            let message = format!(
                "{} is not part of this install, and would stop working when certwire renames {role} to `{new}`",
                binding.object
            );
            let fix = format!(
                "to keep the name, add `skip: [{role}]` to certwire's configuration.\n\
                 Or bind the new name too, and then pass `--allow binding-orphaned`"
            );
            plan.findings.push(Code::BindingOrphaned.says(message).at(binding.object.place()).fix(fix));
        }
    }
}

/// Helm leaves a role that it is told to keep, and one that is another install's.
fn outlives_the_deploy(cx: &Context, role: &Object) -> bool {
    let is_kept = role.annotation(Object::RESOURCE_POLICY).str() == Some("keep");
    role.helm_release().is_some_and(|(namespace, _)| is_kept || namespace != cx.namespace())
}
