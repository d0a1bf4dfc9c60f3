//! Completes the plan for all sources alike: SANs, bundles, mounts, the `--live` step and restarts.

mod checksums;
mod endpoints;
mod live;
mod on_disk;
mod ownership;
mod restarts;
mod volumes;

use crate::plan::{Context, Plan};

pub fn complete<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>) {
    endpoints::wire(cx, plan);
    volumes::drop_dead(cx, plan);
    if let Some(running) = cx.live {
        let step = live::keep_what_is_running(cx, plan, running);
        plan.live_move = Some(ownership::check(cx, plan, running, step));
    }
    restarts::add(cx, plan);
    on_disk::refuse_keys(cx, plan);
}
