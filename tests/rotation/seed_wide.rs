//! An authority with `scope: seed`, in two installs that take their steps one after the other.

use certwire::Code;

use crate::common::{base64, secret};
use crate::state::{Deploy, Link, OTHER_SEED, SEED, WEBHOOK};

const MESH: &str = "instance: '', authorities: [{name: mesh, scope: seed}], \
    servers: [{service: guard, authority: mesh}], clients: [{name: till, secret: till, authority: mesh}]";

fn install(namespace: &str) -> Deploy {
    Deploy::of(&WEBHOOK.replace("shop", namespace)).with(MESH)
}

fn call() -> Link {
    ("Secret/till/data/tls.crt".into(), "Secret/guard-certwire/data/ca.crt".into(), true)
}

#[test]
fn installs_one_step_apart_accept_each_other() {
    let (next, previous) = (format!("{SEED}\nnext {OTHER_SEED}"), format!("previous {SEED}\n{OTHER_SEED}"));
    let (installs, now) = ([install("shop"), install("mall")], install("shop").now);
    let mut running = installs.each_ref().map(Deploy::fresh);
    let first = running[0].clone();
    for seeds in [&next, &previous, OTHER_SEED] {
        for (index, install) in installs.iter().enumerate() {
            running[index] = install.seeded(seeds).onto(&running[index].text);
            assert_eq!(running[index].text, install.seeded(seeds).fresh().text);
            assert!(running[0].accepts(&running[1], &call(), now) && running[1].accepts(&running[0], &call(), now));
        }
    }
    assert!(!running[1].accepts(&first, &call(), now));
}

#[test]
fn another_cluster_has_another_ca() {
    let (here, there) = (install("shop"), install("shop").with(&format!("{MESH}, cluster: east")));
    assert!(!here.fresh().accepts(&there.fresh(), &call(), here.now));
}

#[test]
fn the_shared_ca_alone_guards_against_another_seed() {
    let spec = "authorities: [{name: mesh, scope: seed, secret: mesh}], disable: [bare]";
    let deploy = Deploy::of(WEBHOOK).with(spec);
    assert_eq!(deploy.seeded(OTHER_SEED).refusal(&deploy.fresh().text).0, Code::SeedChanged);
}

#[test]
fn a_copy_is_someone_elses_in_an_install_that_does_not_share_it() {
    let ca = &install("mall").seeded(OTHER_SEED).fresh().certificates["Secret/till/data/ca.crt"][0];
    let pem = certwire::pki::pem("CERTIFICATE", ca.der(), "\n");
    let state = Deploy::of(&(WEBHOOK.to_owned() + &secret("partner", &[("ca.crt", &pem)]))).fresh();
    assert!(state.text.contains(&base64(pem)));
}

#[test]
fn output_that_comes_back_rotates_without_the_configuration() {
    let next = install("shop").seeded(&format!("{SEED}\nnext {OTHER_SEED}"));
    let again = next.with("").reading(&install("shop").fresh().text).fresh();
    assert_eq!(again.certificates, next.fresh().certificates);
}
