//! With `--live`: who owns the running Secrets, and what Helm must be told in order to take them over.

use crate::finding::{Code, Finding};
use crate::kube::{Kind, Object, Store};
use crate::plan::{Context, Move, MoveStep, Plan};
use crate::survey::Survey;

pub fn check<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>, live: &Survey<'a>, step: MoveStep) -> Move {
    let running: Vec<_> = plan
        .stores
        .keys()
        .filter_map(|store| Some((store, live.objects.find(store.kind.kind(), &store.name)?)))
        .collect();
    let mut findings: Vec<_> = running
        .iter()
        .filter(|(store, _)| store.is_secret())
        .flat_map(|(store, secret)| {
            [changed_type(cx, plan, store, secret), doomed_owner(cx, plan, secret)].into_iter().flatten()
        })
        .collect();
    findings.extend(
        match step {
            MoveStep::Trust => Some("this is step 1 of 3: bundles gain the new CA, and pods keep their certificates"),
            MoveStep::Switch => {
                Some("this is step 2 of 3: pods get their new certificates, and bundles keep the old CA")
            }
            MoveStep::Finish => None,
        }
        .map(|message| {
            Code::MoveUnfinished.says(message).fix("when every pod has restarted, deploy again with a fresh dump")
        }),
    );

    let is_hook = |store: &Store| {
        cx.survey.objects.find(store.kind.kind(), &store.name).is_some_and(|object| object.hooks().next().is_some())
    };
    let takes_ownership = running.iter().any(|(store, object)| object.helm_release().is_none() && !is_hook(store));
    // Whatever the chart leaves for a controller to fill, a controller has filled, unless certwire has.
    let is_anothers = |endpoint| {
        let running = live.twin_of(endpoint).map_or(&[][..], |twin| live.material.bundle(&twin));
        cx.survey.material.bundle(endpoint).is_empty() && running.iter().any(|known| !cx.is_own(known))
    };
    let forces_conflicts = takes_ownership || plan.bundles.values().any(|(endpoint, _)| is_anothers(endpoint));
    plan.findings.extend(findings);
    Move { step, takes_ownership, forces_conflicts }
}

fn changed_type(cx: &Context, plan: &Plan, store: &Store, running: &Object) -> Option<Finding> {
    let type_of = |secret: &Object| secret.node.get("type").str().unwrap_or("Opaque").to_owned();
    let rendered = cx.survey.objects.find(Kind::Secret, &store.name);
    if rendered.is_some_and(|secret| secret.hooks().next().is_some()) {
        return None;
    }
    let (old, new) =
        (type_of(running), rendered.as_ref().map(type_of).or(Some(plan.stores.get(store)?.type_if_new().into()))?);
    let fix =
        format!("a Secret's type cannot change: recreate it with the same data and the type `{new}`, then deploy");
    (old != new).then(|| {
        Code::SecretOwned
            .says(format!("the running {store} has the type `{old}`, not `{new}`"))
            .at(running.place())
            .fix(fix)
    })
}

/// The garbage collector deletes a Secret whose owner the deploy removes.
fn doomed_owner(cx: &Context, plan: &Plan, running: &Object) -> Option<Finding> {
    let owners = running.node.at(&["metadata", "ownerReferences"]);
    let (kind, name) = owners.items().filter_map(|owner| owner.get("kind").str().zip(owner.get("name").str())).find(
        |(kind, name)| {
            let mut namesakes =
                cx.survey.objects.iter().filter(|object| (object.kind_name, object.name) == (*kind, *name));
            !namesakes.any(|object| !plan.removes(&object))
        },
    )?;
    let message = format!("the running {running} is owned by {kind}/{name}, and would be deleted with it");
    let fix = format!(
        "stop whatever sets that owner, then: kubectl -n {} patch secret {} --type json -p '[{{\"op\":\"remove\",\"path\":\"/metadata/ownerReferences\"}}]'",
        running.namespace, running.name
    );
    Some(Code::SecretOwned.says(message).at(running.place_of(owners)).fix(fix))
}
