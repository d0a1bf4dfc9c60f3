//! What the user must know about a move.

use super::holders::{Holder, Target};
use super::progress::{Acceptance, Progress};
use super::running::Running;
use super::trees::{Keeping, OldPair, TrustTree};
use crate::context::Context;
use crate::finding::{Code, Finding, Severity};
use crate::kube::{Kind, Pending, Store};
use crate::plan::MoveStep;
use crate::survey::Survey;

const DUMP_AGAIN: &str = "pass `--from-cluster`, or dump every kind that docs/findings.md lists; `kubectl get all` leaves some out.\n\
                          If the cluster really has no such object, pass `--allow dump-incomplete`";

pub fn unfinished(step: MoveStep, rollout: Option<&Pending>) -> Option<Finding> {
    let mut note = step.note()?;
    note.message.extend(rollout.map(|pending| format!("; {pending}")));
    Some(note)
}

/// Without Secrets, a dump cannot show which certificates have to stay.
pub fn lack_of_secrets(running: &Running, holders: &[Holder]) -> Option<Finding> {
    let mut in_use = holders.iter().filter(|holder| !holder.running.is_empty());
    let endpoint =
        in_use.find_map(|holder| if let Target::Bundle(endpoint) = holder.target { Some(endpoint) } else { None })?;
    let message = format!("the `--live` dump shows that {} is running, and holds no Secret", endpoint.object);
    let has_none = !running.cx.sight.is_dump_complete && running.live.objects.of(Kind::Secret).next().is_none();
    has_none.then(|| Code::DumpIncomplete.says(message).at(endpoint.object.place()).fix(DUMP_AGAIN))
}

pub fn about(running: &Running, tree: &TrustTree, progress: &Progress) -> Vec<Finding> {
    let about_one = |old: &OldPair| {
        let incomplete = lack_of_endpoints(running.live, old).filter(|_| !running.cx.sight.is_dump_complete);
        [incomplete, unapplied_hook(running.cx, old)]
    };
    let blocked = tree.old_pairs.iter().filter(|_| progress.acceptance == Acceptance::Pending).filter_map(new_service);
    tree.old_pairs
        .iter()
        .flat_map(about_one)
        .flatten()
        .chain(blocked)
        .chain(lost_key(running, tree, progress))
        .collect()
}

/// Without its running key a Secret has to get its new certificate at once, and other pods may not trust that yet.
fn lost_key(running: &Running, tree: &TrustTree, progress: &Progress) -> Option<Finding> {
    let is_too_early = match progress.step {
        MoveStep::Trust => true,
        // With no Secret left, nothing shows what the pods trust.
        MoveStep::Switch => !tree.is_in_the_dump,
        MoveStep::Finish => false,
    };
    let lost = tree.lost.iter().filter(|_| is_too_early && tree.secrets.len() > 1);
    let (pod, gone) =
        lost.filter_map(|secret| running.users.predecessors.lost(&Store::secret(secret))?.reader()).next()?;
    let message = format!(
        "{pod} has its key from {gone}, which certwire cannot find in the cluster. \
         Other pods may not trust the CA of a new certificate yet"
    );
    let fix = "restore that Secret, from a backup or from `helm get manifest RELEASE --revision N`, and deploy again.\n\
               To issue a new certificate now, with failed calls until all pods have restarted, pass `--allow move-unfinished`";
    Some(Code::MoveUnfinished.says(message).severity(Severity::Error).fix(fix))
}

/// The running certificate would fail the new endpoint for a whole step, and a new one would fail the old endpoints.
fn new_service(old: &OldPair) -> Option<Finding> {
    let Keeping::LacksNewName(service) = &old.keeping else { return None };
    let route = old.routes.iter().find(|route| route.name == *service)?;
    let message =
        format!("this deploy changes the CA of {}, and also starts to dial {}", old.pair.value.object, service.host());
    let fix = "leave that webhook or APIService out until the move to the new CA is finished.\n\
               To do both at once, with failed calls until the pods have restarted, pass `--allow move-unfinished`";
    Some(Code::MoveUnfinished.says(message).severity(Severity::Error).at(route.place()).fix(fix))
}

/// Without the endpoints, it cannot show which CAs have to stay.
fn lack_of_endpoints(live: &Survey, old: &OldPair) -> Option<Finding> {
    let is_unseen = old.routes.iter().all(|route| live.routes_to(&route.name).is_empty());
    let mut endpoints = old.routes.iter().flat_map(|route| &route.endpoints).filter(|_| is_unseen);
    let object = endpoints.find(|endpoint| !endpoint.skips_verification())?.object;
    let message =
        format!("the `--live` dump shows a running certificate in {}, and lacks {object}", old.pair.value.object);
    Some(Code::DumpIncomplete.says(message).at(object.place()).fix(DUMP_AGAIN))
}

fn unapplied_hook(cx: &Context, old: &OldPair) -> Option<Finding> {
    let secret = cx.survey.objects.find(Kind::Secret, &old.secret).filter(|_| cx.install.scope.is_none())?;
    let hooks = secret.annotation("helm.sh/hook").str().filter(|hooks| !hooks.contains("upgrade"))?;
    let message = format!("{secret} is only a `{hooks}` hook, so no Helm upgrade gives it its new certificate");
    let fix = format!("make it a `pre-upgrade` hook too, or leave it as it is with `skip: [{secret}]`");
    Some(Code::MoveUnfinished.says(message).severity(Severity::Warning).at(secret.place()).fix(fix))
}
