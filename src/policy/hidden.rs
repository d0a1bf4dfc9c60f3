//! A hidden hook is no reason to let go of a Secret that runs with certwire's certificate.

use crate::context::Context;
use crate::finding::{Named, Reason};
use crate::kube::{Object, Ref};

pub fn runs_at_upgrades(hook: &Object) -> bool {
    hook.is_hook(&["pre-upgrade", "post-upgrade"])
}

/// The first of these reasons to leave a Secret alone that holds for the running install.
pub fn first_that_counts(cx: &Context, secret: &Ref, mut reasons: impl Iterator<Item = Reason>) -> Option<Reason> {
    let hooks = cx.again.filter(|_| cx.runs_own(secret)).map_or(&[][..], |again| &again.hidden_hooks);
    reasons.find(|reason| {
        let hook = reason.obstacle().and_then(|obstacle| hooks.iter().find(|hook| Named::of(hook) == *obstacle));
        // Such a hook brings its own CA at every upgrade, so certwire's certificate would not be trusted anyway.
        let brings_a_ca = matches!(reason, Reason::MakesSecret(_) | Reason::HasBundle(_));
        hook.is_none_or(|hook| brings_a_ca && runs_at_upgrades(hook))
    })
}
