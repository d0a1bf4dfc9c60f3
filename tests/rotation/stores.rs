//! PKCS#12 stores hold what the PEM beside them does, at each step of a move and of a rotation.

use certwire::Code;

use crate::common::{HOST, Pair, secret};
use crate::foreign::{certificate, chart, issuer, trusting};
use crate::state::{Deploy, OTHER_SEED, SEED, State, WEBHOOK, assert_no_gap, assert_revoked};

const SPEC: &str = "instance: '', servers: [{service: guard, keystore: {}}], \
    clients: [{name: till, secret: till, keystore: {password: sesame}}], \
    bundles: [{authority: default, to: ConfigMap/trust, format: pkcs12}]";
const TRUST: &str = "ConfigMap/trust/binaryData/truststore.p12";

/// A client that is given one entry of a Secret or ConfigMap, and no PEM.
fn reader(name: &str, source: &str, entry: &str) -> String {
    format!(
        "---\napiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: {name}\n  namespace: shop\nspec:\n  template:\n    spec:\n      \
         containers: [{{name: java, image: java, volumeMounts: [{{name: store, mountPath: /store}}]}}]\n      \
         volumes: [{{name: store, {source}, items: [{{key: {entry}, path: store}}]}}}}]\n"
    )
}

fn java() -> Deploy {
    let keys = reader("keys", "secret: {secretName: till", "keystore.p12");
    Deploy::of(&[WEBHOOK, &keys, &reader("trust", "configMap: {name: trust", "truststore.p12")].concat()).with(SPEC)
}

fn managed(pkcs12: &str) -> String {
    let spec = format!("dnsNames: [{HOST}], keystores: {{pkcs12: {{create: true, {pkcs12}}}}}");
    chart() + &issuer("self") + &certificate("guard-tls", "self", &spec)
}

fn restart_hash<'s>(state: &'s State, deployment: &str) -> &'s str {
    let start = state.text.find(&format!("kind: Deployment\nmetadata:\n  name: {deployment}\n")).unwrap();
    let object = state.text[start..].split("\n---").next().unwrap();
    object.lines().find(|line| line.contains("certwire.dev/hash")).unwrap()
}

fn assert_follow_the_pem(states: &[State], deploy: &Deploy) {
    let links = assert_no_gap(states, deploy.now);
    assert!(links.contains(&("Secret/till/data/keystore.p12".into(), TRUST.into(), true)));
    assert!(links.contains(&("Secret/guard-certwire/data/keystore.p12".into(), TRUST.into(), false)));
    assert_revoked(&states[0], &states[3], &links, deploy.now);
    for State { certificates, .. } in states {
        assert_eq!(certificates["Secret/till/data/keystore.p12"], certificates["Secret/till/data/tls.crt"]);
        assert_eq!(certificates[TRUST], certificates["Secret/till/data/ca.crt"]);
    }
}

#[test]
fn stores_follow_a_rotation_and_restart_their_readers() {
    let seeds = [SEED.into(), format!("{SEED}\nnext {OTHER_SEED}"), format!("previous {SEED}\n{OTHER_SEED}")];
    let deploys = Vec::from_iter(seeds.iter().map(String::as_str).chain([OTHER_SEED]).map(|it| java().seeded(it)));
    let states = Vec::from_iter(deploys.iter().map(Deploy::fresh));
    assert_follow_the_pem(&states, &java());
    for (step, pair) in states.windows(2).enumerate() {
        assert_eq!(deploys[step + 1].onto(&pair[0].text).text, pair[1].text);
        assert_eq!(deploys[step + 1].reading(&pair[0].text).fresh().text, pair[1].text);
        assert_ne!(restart_hash(&pair[0], "trust"), restart_hash(&pair[1], "trust"));
        assert_eq!(restart_hash(&pair[0], "keys") != restart_hash(&pair[1], "keys"), step == 1);
    }
}

#[test]
fn stores_follow_a_move() {
    for spec in ["generations: [2]", "authorities: [{name: default, scope: seed}]"] {
        let moved = java().with(&format!("{SPEC}, {spec}"));
        let mut states = vec![java().fresh()];
        (0..3).for_each(|step| states.push(moved.onto(&states[step].text)));
        assert_eq!(Vec::from_iter(states[1..].iter().map(State::step)), [1, 2, 3]);
        assert_follow_the_pem(&states, &moved);
        assert_eq!(states[3].text, moved.fresh().text);
    }
}

#[test]
fn another_password_restarts_the_readers_of_a_key_store() {
    let [old, new] = [java(), java().with(&SPEC.replace("sesame", "barley"))].map(|deploy| deploy.fresh());
    assert_ne!(restart_hash(&old, "keys"), restart_hash(&new, "keys"));
    assert_eq!(restart_hash(&old, "trust"), restart_hash(&new, "trust"));
}

#[test]
fn a_move_from_cert_manager_keeps_its_pair_in_the_key_store_until_the_new_ca_is_trusted() {
    let (deploy, ca) = (Deploy::of(&managed("password: sesame")), Pair::ca("root", None));
    let mut states =
        vec![State::of(&(trusting(&chart(), &ca) + &Pair::leaf(HOST, Some(&ca)).secret("guard-tls", &ca)))];
    (0..3).for_each(|step| states.push(deploy.onto(&states[step].text)));
    assert_no_gap(&states, deploy.now);
    let held = |step: usize, entry: &str| &states[step].certificates[&format!("Secret/guard-tls/data/{entry}")];
    assert_eq!(held(1, "keystore.p12")[0], held(0, "tls.crt")[0]);
    for step in 1..=3 {
        assert_eq!(held(step, "keystore.p12")[0], held(step, "tls.crt")[0]);
        assert_eq!(held(step, "truststore.p12"), held(step, "ca.crt"));
    }
    assert_eq!(states[3].text, deploy.fresh().text);
}

#[test]
fn stores_stay_stores_under_another_authority() {
    let spec = "servers: [{service: guard, authority: default}]";
    let state = Deploy::of(&managed("password: sesame")).with(spec).fresh();
    let held = |entry: &str| &state.certificates[&format!("Secret/guard-tls/data/{entry}")];
    assert_eq!(held("keystore.p12")[0], held("tls.crt")[0]);
    assert_eq!(held("truststore.p12"), held("ca.crt"));
    assert!(state.text.contains("keystore.p12: MII") && state.text.contains("truststore.p12: MII"));
}

#[test]
fn a_second_pass_keeps_a_store_or_says_that_it_cannot_renew_it() {
    let first = Deploy::of(&managed("password: sesame")).fresh();
    let again = Deploy::of(&first.text);
    assert_eq!(again.fresh().text, first.text);
    let error = again.seeded(&format!("{SEED}\nnext {OTHER_SEED}")).attempt(None).err().unwrap().remove(0);
    assert!(error.code == Code::BadInput && error.message.contains("cannot update the certificates in"), "{error:?}");
}

#[test]
fn a_second_pass_renews_the_stores_whose_password_it_can_find() {
    let by_reference = managed("passwordSecretRef: {name: store, key: it}") + &secret("store", &[("it", "sesame")]);
    for deploy in [Deploy::of(&by_reference), java().with(&SPEC.replace("password: sesame", ""))] {
        let next = deploy.seeded(&format!("previous {SEED}\n{OTHER_SEED}"));
        assert_eq!(next.with("").reading(&deploy.fresh().text).fresh().text, next.fresh().text);
    }
}

#[test]
fn a_key_store_that_was_copied_to_another_secret_gets_no_new_key() {
    let first = Deploy::of(&managed("password: changeit")).fresh().text;
    let entry = first.lines().find(|line| line.contains("keystore.p12")).unwrap();
    let copy =
        format!("---\napiVersion: v1\nkind: Secret\nmetadata: {{name: copy, namespace: shop}}\ndata:\n{entry}\n");
    let again = Deploy::of(&(first + &copy)).seeded(&format!("previous {SEED}\n{OTHER_SEED}"));
    assert!(again.attempt(None).err().unwrap()[0].message.contains("of Secret/shop/copy, since"));
}

#[test]
fn a_certificate_stays_with_cert_manager_unless_its_stores_will_open() {
    let by_reference = "passwordSecretRef: {name: store, key: password}";
    let holding = |password: &str| secret("store", &[("password", password)]);
    let hook = holding("sesame").replace("metadata:\n", "metadata:\n  annotations: {helm.sh/hook: pre-install}\n");
    for (manifests, why) in [
        (managed(by_reference), "is not in the manifests"),
        (managed(by_reference) + &holding("${PASSWORD}"), "is filled in later"),
        (managed(by_reference) + &holding("sesame\n"), "printable ASCII"),
        (managed(by_reference) + &hook, "may differ"),
        (managed("password: sesame, profile: LegacyDES"), "other than Modern2023"),
        (managed(""), "needs one of"),
    ] {
        let state = Deploy::of(&manifests).fresh();
        assert!(state.keys.is_empty() && state.findings.iter().any(|note| note.message.contains(why)), "{why}");
    }
    assert!(!Deploy::of(&(managed(by_reference) + &holding("sesame"))).fresh().text.contains("kind: Certificate"));
}

#[test]
fn a_store_that_the_pod_mounts_by_name_gets_no_pem() {
    let items =
        ["tls.crt", "tls.key", "key.p12", "ca.p12"].map(|key| format!("{{key: {key}, path: {key}}}")).join(", ");
    let manifests = chart().replace("secretName: guard-tls", &format!("secretName: guard-tls, items: [{items}]"));
    let spec = "servers: [{service: guard, keystore: {key: key.p12}}], \
        bundles: [{server: guard, to: Secret/guard-tls, key: ca.p12}]";
    let text = Deploy::of(&manifests).with(spec).fresh().text;
    assert!(text.contains("key.p12: MII") && text.contains("ca.p12: MII"), "{text}");
}
