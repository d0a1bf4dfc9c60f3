//! Connects what the sources planned, for all of them alike: SANs, bundles and volumes.

mod endpoints;
mod volumes;

use crate::context::Context;
use crate::plan::Plan;

pub fn connect<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>) {
    endpoints::wire(cx, plan);
    volumes::drop_dead(cx, plan);
}
