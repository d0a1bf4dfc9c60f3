//! Completes the plan for all sources alike: SANs, bundles, mounts, the `--live` step and restarts.

mod endpoints;
mod live;
mod ownership;
mod restarts;
mod volumes;

use crate::finding::Code;
use crate::plan::{Context, Envelope, Plan};

pub fn complete<'a>(cx: &Context<'_, 'a>, plan: &mut Plan<'a>) {
    endpoints::wire(cx, plan);
    volumes::drop_dead(cx, plan);
    if let Some(running) = cx.live {
        let step = live::keep_what_is_running(cx, plan, running);
        plan.live_move = Some(ownership::check(cx, plan, running, step));
    }
    restarts::add(cx, plan);
    refuse_keys_on_disk(cx, plan);
}

fn refuse_keys_on_disk(cx: &Context, plan: &mut Plan) {
    let mut entries = plan.stores.values().flat_map(|store| store.entries.values());
    if let Some(entry) = entries.find(|entry| cx.envelope == Envelope::Package && entry.content.keys().next().is_some())
    {
        let finding = Code::KeysOnDisk.says("kpt would write private keys into the package").at(entry.place.clone());
        let fix =
            "add `certwire-secrets.yaml`, where new Secrets go, to .gitignore, and then set `allow: keys-on-disk`";
        plan.findings.push(finding.fix(fix));
    }
}
