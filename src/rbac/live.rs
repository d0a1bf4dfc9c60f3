//! With `--live`: bindings outside the install that a rename would leave pointing at nothing.

use super::Names;
use crate::finding::Code;
use crate::kube::Object;
use crate::plan::{Context, Plan};

pub fn refuse_to_orphan_bindings<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>, names: &Names<'a>) {
    let Some(live) = cx.live else { return };
    let objects = &cx.survey.objects;
    for binding in &live.rbac.bindings {
        let renamed = objects.find(binding.role_kind, &binding.role).filter(|role| !role.has_built_in_name());
        let Some((role, new)) =
            renamed.and_then(|role| Some((live.objects.find(role.kind, &binding.role)?, names.get(&role)?)))
        else {
            continue;
        };
        let release = |object: &Object<'a>| object.helm_release();
        let is_the_installs = objects.find(binding.object.kind, &binding.object.reference()).is_some()
            || release(&role).is_some() && release(&role) == release(&binding.object);
        if !is_the_installs {
            let message = format!(
                "{} is not part of this install, and would lose {role} when that becomes `{new}`",
                binding.object
            );
            let fix = format!(
                "keep the name with `skip: [{role}]`, or first bind the new name too and then `--allow binding-orphaned`"
            );
            plan.findings.push(Code::BindingOrphaned.says(message).at(binding.object.place()).fix(fix));
        }
    }
}
