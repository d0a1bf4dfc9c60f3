//! Who owns the running Secrets, and what Helm must be told in order to take them over.

use std::collections::HashSet;

use crate::context::Context;
use crate::finding::{Code, Finding};
use crate::kube::{Object, Store};
use crate::plan::{Move, MoveStep, Plan, StorePlan};
use crate::survey::Survey;

pub fn check<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>, live: &Survey<'a>, step: MoveStep) -> Move {
    let staying = cx.survey.objects.iter().filter(|object| !plan.objects.removes(object));
    let staying: HashSet<_> = staying.map(|object| (object.kind_name, object.name)).collect();
    let mut takes_ownership = false;
    for (store, planned) in plan.stores.iter() {
        let rendered = cx.survey.objects.find(store.kind.kind(), &store.name);
        // A hook is deleted and made again, whoever had it.
        let is_hook = rendered.is_some_and(|object| object.hooks().next().is_some());
        let Some(running) = live.objects.find(store.kind.kind(), &store.name).filter(|_| !is_hook) else { continue };
        takes_ownership |= running.helm_release().is_none();
        let faults =
            [changed_type(store, planned, rendered, &running), immutable(&running, step), doomed(&running, &staying)];
        plan.findings.extend(faults.into_iter().flatten());
    }

    // Whatever the chart leaves for a controller to fill, a controller has filled, unless certwire has.
    let mut unfilled = plan.endpoints.bundles().filter(|(endpoint, _)| cx.survey.inventory.bundle(endpoint).is_empty());
    let forces_conflicts = takes_ownership
        || unfilled.any(|(endpoint, _)| {
            let running = live.matching_endpoint(endpoint).map_or(&[][..], |twin| live.inventory.bundle(&twin));
            running.iter().any(|known| !cx.is_own(known))
        });
    Move { step, takes_ownership, forces_conflicts }
}

fn changed_type(store: &Store, planned: &StorePlan, rendered: Option<Object>, running: &Object) -> Option<Finding> {
    let [old, new] = [Some(*running), rendered].map(|secret| {
        let stated = secret.map(|secret| secret.node.get("type").str().filter(|name| !name.is_empty()));
        stated.map_or(planned.type_if_new(), |stated| stated.unwrap_or("Opaque")).to_owned()
    });
    let message = format!("the running {store} has the type `{old}`, not `{new}`");
    let fix =
        format!("a Secret's type cannot change: recreate it with the same data and the type `{new}`, then deploy");
    (store.is_secret() && old != new).then(|| Code::SecretOwned.says(message).at(running.place()).fix(fix))
}

fn immutable(running: &Object, step: MoveStep) -> Option<Finding> {
    let field = running.node.get("immutable");
    (field.bool() == Some(true) && step != MoveStep::Finish).then(|| {
        let finding = Code::SecretOwned
            .says(format!("the running {running} is immutable, and the move to a new CA has to change it"));
        finding.at(running.place_of(field)).fix("recreate it with the same data and without `immutable`, then deploy")
    })
}

/// The garbage collector deletes an object once none of its owners is left.
fn doomed(running: &Object, staying: &HashSet<(&str, &str)>) -> Option<Finding> {
    let field = running.node.at(&["metadata", "ownerReferences"]);
    let owners: Vec<_> =
        field.items().filter_map(|owner| owner.get("kind").str().zip(owner.get("name").str())).collect();
    let (kind, name) = owners.first().filter(|_| !owners.iter().any(|owner| staying.contains(owner)))?;
    let message = format!("the running {running} is owned by {kind}/{name}, and would be deleted with it");
    let fix = format!(
        "stop the controller that sets this ownerReference, then run: kubectl -n {} patch {} {} --type json -p '{}'",
        running.namespace,
        running.kind_name.to_lowercase(),
        running.name,
        r#"[{"op":"remove","path":"/metadata/ownerReferences"}]"#
    );
    Some(Code::SecretOwned.says(message).at(running.place_of(field)).fix(fix))
}
