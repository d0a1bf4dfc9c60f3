//! `--live` takes each kind of running install to certwire in three deploys.

use certwire::pki::{Seeds, rotate};

use crate::common::{HOST, Pair, secret};
use crate::foreign::{certificate, chart, issuer, self_signed, tls_secret, trusting, under_a_ca};
use crate::state::{Deploy, OTHER_SEED, SEED, State, WEBHOOK, assert_no_gap, assert_revoked};

const BUNDLE: &str = "ValidatingWebhookConfiguration/guard/webhooks/0/clientConfig/caBundle";

/// Takes the three steps, and returns the four states. `render` gives each deploy's input from what is running.
fn assert_moves_with(deploy: &Deploy, live: &str, render: impl Fn(&State) -> String) -> Vec<State> {
    let mut states = vec![State::of(live)];
    for step in 1..=3 {
        let live = &states[states.len() - 1];
        let deploy = deploy.reading(&render(live));
        let next = deploy.onto(&live.text);
        assert_eq!(next.step(), step);
        assert_eq!(deploy.reading(&next.text).onto(&live.text).text, next.text, "a second pass changes step {step}");
        states.push(next);
    }
    let links = assert_no_gap(&states, deploy.now);
    assert!(!links.is_empty());
    assert_revoked(&states[0], &states[3], &links, deploy.now);
    assert!(!states[3].text.contains("retiring"));
    states
}

fn assert_moves(deploy: &Deploy, live: &str) -> Vec<State> {
    let states = assert_moves_with(deploy, live, |_| deploy.manifests.clone());
    assert_eq!(states[3].text, deploy.fresh().text);
    assert_eq!(deploy.onto(&states[3].text).text, states[3].text);
    states
}

fn helm_fixtures() -> [&'static str; 3] {
    // Its leaf lacks the name that its webhooks dial, so no install with them could be running.
    let with_copies_in_text = include_str!("../fixtures/helm/gen-ca/input.yaml");
    [
        with_copies_in_text.split("---\napiVersion: admissionregistration").next().unwrap(),
        include_str!("../fixtures/helm/self-signed/input.yaml"),
        include_str!("../fixtures/helm/two-cas/input.yaml"),
    ]
}

#[test]
fn from_helms_own_certificates() {
    helm_fixtures().into_iter().for_each(|render| drop(assert_moves(&Deploy::of(render), render)));
}

#[test]
fn from_a_chart_that_looks_up_everything_that_is_running() {
    for render in helm_fixtures() {
        let mut deploy = Deploy::of(render).with("enable: [old-helm]");
        deploy.now += jiff::SignedDuration::from_hours(48);
        assert_moves_with(&deploy, render, |live| live.text.clone());
    }
}

#[test]
fn from_a_self_signed_certificate_of_cert_managers() {
    let (manifests, live) = self_signed();
    assert_moves(&Deploy::of(&manifests), &live);
}

#[test]
fn from_a_chain_of_cert_managers_with_every_output_format() {
    let formats = "additionalOutputFormats: [{type: DER}, {type: CombinedPEM}]";
    let manifests = [
        chart() + &issuer("self") + &issuer("root") + &issuer("middle"),
        certificate("root", "self", "isCA: true, commonName: root"),
        certificate("middle", "root", "isCA: true, commonName: middle"),
        certificate("guard-tls", "middle", &format!("dnsNames: [{HOST}], {formats}")),
        certificate("caller", "root", "commonName: caller, usages: [client auth]"),
    ];
    let root = Pair::ca("root", None);
    let middle = Pair::ca("middle", Some(&root));
    let leaf = Pair::leaf(HOST, Some(&middle));
    let chain = leaf.certificate.clone() + &middle.certificate;
    let combined = leaf.key.clone() + &chain;
    let entries =
        [("tls.crt", &chain), ("tls.key", &leaf.key), ("ca.crt", &root.certificate), ("tls-combined.pem", &combined)];
    let entries = entries.map(|(name, text)| (name, text.as_bytes()));
    let live = [
        trusting(&chart(), &root) + &root.secret("root", &root) + &middle.secret("middle", &root),
        tls_secret("guard-tls", &[&entries[..], &[("key.der", leaf.signer.key().serialized_der())]].concat()),
        Pair::leaf("caller.example", Some(&root)).secret("caller", &root),
    ];
    let states = assert_moves(&Deploy::of(&manifests.concat()), &live.concat());
    let served = |state: &State| state.certificates["Secret/guard-tls/data/tls.crt"].clone();
    assert!(served(&states[0]) == served(&states[1]));
    assert_eq!(states[1].keys["Secret/guard-tls/data/key.der"].public(), served(&states[0])[0].public_key());
}

#[test]
fn from_certgen() {
    let manifests = include_str!("../fixtures/certgen/replaced/input.yaml");
    let ca = Pair::ca("certgen", None);
    let leaf = Pair::leaf(HOST, Some(&ca));
    let entries = [("ca", &ca.certificate), ("cert", &leaf.certificate), ("key", &leaf.key)];
    assert_moves(&Deploy::of(manifests), &(trusting(manifests, &ca) + &secret("guard-tls", &entries)));
}

#[test]
fn from_a_secret_that_a_person_made_under_another_name() {
    let ca = Pair::ca("hand-made", None);
    let theirs = Pair::leaf(HOST, Some(&ca)).secret("guard-tls", &ca);
    let deploy = Deploy::of(&chart());
    let mut states = vec![State::of(&(trusting(&chart(), &ca) + &theirs))];
    for step in 1..=3 {
        let next = deploy.onto(&states[step - 1].text);
        assert_eq!(usize::from(next.step()), step);
        assert!(next.keys.values().all(|key| states[0].keys.values().all(|old| old.public() != key.public())));
        states.push(State::of(&(next.text + &theirs)));
    }
    let accepts = |bundle: usize, pods: usize| {
        let name =
            if states[pods].text.contains("secretName: guard-tls}") { "guard-tls" } else { "guard-tls-certwire" };
        let link = (format!("Secret/{name}/data/tls.crt"), BUNDLE.into(), false);
        states[bundle].accepts(&states[pods], &link, deploy.now)
    };
    assert!((0..3).all(|step| accepts(step, step + 1) && accepts(step + 1, step)));
    assert!(!accepts(3, 0));
}

#[test]
fn from_a_seed_that_is_lost_with_a_kubeconfig_and_clients() {
    let spec = "allow: [seed-changed], instance: '', clients: [{name: caller, secret: caller, server: guard, authority: callers}], \
                authorities: [{name: callers, secret: callers}], \
                apiServerWebhooks: [{type: audit, service: guard, url: 'https://10.96.0.50/', secret: audit}]";
    let deploy = Deploy::of(WEBHOOK).with(spec);
    assert_moves(&deploy, &deploy.seeded(OTHER_SEED).fresh().text);
}

#[test]
fn from_a_ca_that_gets_another_algorithm() {
    let stored = "authorities: [{name: own, secret: own, storeKey: true}], servers: [{service: guard, authority: own}]";
    for old in [Deploy::of(&under_a_ca("commonName: root")).with("cluster: a"), Deploy::of(WEBHOOK).with(stored)] {
        assert_moves(&old.with(&format!("{}, keyAlgorithm: ecdsa-p384", old.spec)), &old.fresh().text);
    }
}

#[test]
fn from_a_ca_that_gets_another_subject() {
    let deploy = Deploy::of(&under_a_ca("commonName: new"));
    let mut states = vec![Deploy::of(&under_a_ca("commonName: old")).fresh()];
    for step in 0..3 {
        states.push(deploy.onto(&states[step].text));
    }
    assert!(!assert_no_gap(&states, deploy.now).is_empty());
    assert_eq!((states[1].step(), states[2].step(), &states[3].text), (1, 2, &deploy.fresh().text));
}

#[test]
fn a_leaf_that_gets_another_algorithm_needs_no_steps() {
    let deploy = Deploy::of(WEBHOOK).with("keyAlgorithm: ecdsa-p384");
    assert_eq!(deploy.onto(&Deploy::of(WEBHOOK).fresh().text).text, deploy.fresh().text);
}

#[test]
fn pods_do_not_stay_on_a_secret_that_the_deploy_deletes() {
    let (ca, release) =
        (Pair::ca("chart", None), "{meta.helm.sh/release-name: a, meta.helm.sh/release-namespace: shop}");
    let helms = trusting(&chart(), &ca) + &Pair::leaf(HOST, Some(&ca)).secret("guard-tls", &ca);
    let helms = helms.replace("\nmetadata:\n", &format!("\nmetadata:\n  annotations: {release}\n"));
    for running in [State::of(&helms), Deploy::of(&chart()).with("servers: [{service: guard}]").fresh()] {
        let first = Deploy::of(&chart()).onto(&running.text);
        assert!(first.step() == 1 && !first.text.contains("secretName: guard-tls}"));
        let held = &first.certificates["Secret/guard-tls-certwire/data/tls.crt"];
        assert!(*held == running.certificates["Secret/guard-tls/data/tls.crt"]);
    }
}

#[test]
fn a_rotation_that_skips_its_first_step_gets_it_back() {
    let next = OTHER_SEED.parse::<Seeds>().unwrap().signer().clone();
    let second = rotate(&rotate(SEED, next.clone()).unwrap().0, next).unwrap().0;
    let (old, new) = (Deploy::of(WEBHOOK), Deploy::of(WEBHOOK).seeded(&second));
    let made_up = new.onto(&old.fresh().text);
    assert_eq!((made_up.step(), new.onto(&made_up.text).text), (1, new.fresh().text));
    assert_no_gap(&[old.fresh(), made_up, new.fresh()], new.now);
}

#[test]
fn a_rotation_needs_no_further_step_for_a_leaf_that_stands_beside_its_ca() {
    let deploy = Deploy::of(&self_signed().0);
    let second = deploy.with("generations: [2, 1]");
    assert_eq!(second.onto(&deploy.with("generations: [1, 2]").fresh().text).text, second.fresh().text);
}

#[test]
fn a_secret_that_changes_its_name_holds_the_running_pair_for_one_step() {
    let deploy = Deploy::of(&chart()).with("servers: [{service: guard, secret: other}]");
    let running = Deploy::of(&chart()).fresh();
    let first = deploy.onto(&running.text);
    let second = deploy.onto(&first.text);
    assert_eq!((first.step(), second.step()), (1, 2));
    assert_eq!(deploy.onto(&second.text).text, deploy.fresh().text);
    let link = |secret: &str| (format!("Secret/{secret}/data/tls.crt"), BUNDLE.into(), false);
    assert!(running.accepts(&first, &link("other"), deploy.now));
    assert!(first.accepts(&running, &link("guard-tls-certwire"), deploy.now));
    assert!(first.accepts(&second, &link("other"), deploy.now) && second.accepts(&first, &link("other"), deploy.now));
}

#[test]
fn a_step_is_repeated_while_pods_from_before_it_are_running() {
    let (manifests, live) = self_signed();
    let deploy = Deploy::of(&manifests);
    let with_status = |state: &State, updated: u8| {
        state.text.replace(
            "kind: Deployment\n",
            &format!("kind: Deployment\nstatus: {{replicas: 2, updatedReplicas: {updated}}}\n"),
        )
    };
    for pair in assert_moves(&deploy, &live)[1..].windows(2) {
        let repeated = deploy.onto(&with_status(&pair[0], 1));
        assert_eq!(repeated.text, pair[0].text);
        assert!(repeated.findings.iter().any(|note| note.message.contains("Deployment/shop/guard still has pods")));
        assert_eq!(deploy.onto(&with_status(&pair[0], 2)).text, pair[1].text);
    }
}

#[test]
fn a_certificate_that_does_not_work_is_replaced_at_once() {
    let (manifests, _) = self_signed();
    let leaf = Pair::leaf("elsewhere.example", None);
    let next = Deploy::of(&manifests).onto(&(trusting(&chart(), &leaf) + &leaf.secret("guard-tls", &leaf)));
    assert_eq!(next.step(), 2);
}

#[test]
fn a_bundle_keeps_only_the_cas_that_are_in_use() {
    let (manifests, _) = self_signed();
    let (leaf, mut both) = (Pair::leaf(HOST, None), Pair::ca("unused", None));
    both.certificate += &leaf.certificate;
    let next = Deploy::of(&manifests).onto(&(trusting(&chart(), &both) + &leaf.secret("guard-tls", &leaf)));
    let subjects: Vec<_> = next.certificates[BUNDLE].iter().map(|ca| ca.profile().subject.to_string()).collect();
    assert!(subjects.len() == 2 && !subjects.concat().contains("unused"), "{subjects:?}");
}

#[test]
fn an_api_service_verifies_only_once_its_pods_have_a_certificate() {
    let service = "---\napiVersion: apiregistration.k8s.io/v1\nkind: APIService\nmetadata: {name: v1.example.com}\n\
                   spec:\n  insecureSkipTLSVerify: true\n  service: {name: guard, namespace: shop}\n";
    let manifests = WEBHOOK[..WEBHOOK.rfind("---").unwrap()].to_owned() + service;
    let deploy = Deploy::of(&manifests).with("servers: [{service: guard, mount: {path: /tls}}]");
    let first = deploy.onto(&manifests);
    assert!(first.step() == 2 && first.text.contains("insecureSkipTLSVerify") && !first.keys.is_empty());
    assert_eq!(deploy.onto(&first.text).text, deploy.fresh().text);
}

#[test]
fn an_empty_cluster_needs_no_steps() {
    let deploy = Deploy::of(WEBHOOK);
    assert_eq!(deploy.onto("apiVersion: v1\nkind: List\nitems: []\n").text, deploy.fresh().text);
}

#[test]
fn a_chart_gains_a_secret_that_sorts_first() {
    let render = include_str!("../fixtures/helm/two-cas/input.yaml");
    let mut changed_cas = 0;
    let name = regex::Regex::new(r"\bname: ").unwrap();
    for document in render.split("---\n").filter(|document| document.contains("kind: Secret")) {
        let gained = Deploy::of(&format!("{render}---\n{}", name.replace(document, "name: a-")));
        let mut states = vec![Deploy::of(render).fresh()];
        for _ in 1..=3 {
            states.push(gained.onto(&states[states.len() - 1].text));
        }
        assert!(!assert_no_gap(&states, gained.now).is_empty());
        assert_eq!(states[3].text, gained.fresh().text);
        changed_cas += usize::from(states[1].step() == 1);
    }
    assert!(changed_cas > 0);
}

#[test]
fn a_bare_backend_gains_a_service_that_sorts_first() {
    let documents: Vec<_> = WEBHOOK.split("---\n").collect();
    let first = [documents[0], documents[2]].map(|document| document.replace("name: guard", "name: alpha"));
    let gained = Deploy::of(&format!("{WEBHOOK}---\n{}", first.join("---\n")));
    assert!(gained.fresh().text.contains("alpha-certwire"));
    let before = Deploy::of(WEBHOOK).fresh();
    let after = gained.onto(&before.text);
    assert!(after.step() == 3 && !after.text.contains("alpha-certwire"));
    assert_eq!(gained.onto(&after.text).text, after.text);
    assert!(!assert_no_gap(&[before, after], gained.now).is_empty());
}
