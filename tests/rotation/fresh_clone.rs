//! A kpt package keeps its bundles and volumes in git, and not its Secrets. A clone has to make the same ones again.

use crate::foreign::{alias, chart};
use crate::state::{Deploy, WEBHOOK};

fn assert_a_clone_gets_the_same_keys(first: &str, added: &str, spec: &str) {
    let deploy = Deploy::of(&(Deploy::of(first).fresh().text + added)).with(spec);
    let working_copy = deploy.fresh();
    let tracked: Vec<_> = working_copy.text.split("---\n").filter(|object| !object.contains("kind: Secret")).collect();
    assert!(tracked.len() < working_copy.text.split("---\n").count(), "the working copy has no Secret to lose");
    let clone = deploy.reading(&tracked.join("---\n")).fresh();
    assert!(clone.keys.keys().eq(working_copy.keys.keys()), "{:?}", clone.keys.keys());
    assert!(clone.keys.iter().all(|(place, key)| key.public() == working_copy.keys[place].public()));
    let mut links = working_copy.links(deploy.now);
    links.retain(|(_, _, is_client)| !is_client);
    assert!(!links.is_empty() && links.iter().all(|link| working_copy.accepts(&clone, link, deploy.now)));
}

#[test]
fn after_a_server_was_configured() {
    for first in [WEBHOOK, &chart()] {
        assert_a_clone_gets_the_same_keys(first, "", "servers: [{service: guard, names: [guard.example.com]}]");
    }
}

#[test]
fn after_a_second_service_was_added() {
    assert_a_clone_gets_the_same_keys(WEBHOOK, &alias(), "");
}
