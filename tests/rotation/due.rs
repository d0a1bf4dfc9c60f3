//! What holds up the next step of a move, and who is told about it.

use certwire::{Due, MoveStep, Need, Party};

use crate::common::{HOST, Pair};
use crate::foreign::{chart, self_signed, trusting};
use crate::state::Deploy;

const ALL_LISTED: &str =
    "---\n{apiVersion: certwire.dev/v1alpha1, kind: AllWorkloadsListed, metadata: {namespace: shop}}\n";

fn parties(due: Option<Due>) -> Vec<String> {
    let name = |party| match party {
        Party::Client(name) | Party::Unknown(name) => name,
        Party::Entrance(object) | Party::Callers(object) | Party::Workload(object, _) => object.kind,
    };
    due.unwrap().outsiders.into_iter().map(|outsider| name(outsider.party)).collect()
}

#[test]
fn only_a_live_pod_of_the_workload_holds_up_a_step() {
    let (manifests, live) = self_signed();
    let deploy = Deploy::of(&manifests);
    let first = deploy.onto(&live).text;
    let pod = |owner: &str, phase: &str| {
        let metadata = format!("name: old, namespace: shop, labels: {{app: guard}}, ownerReferences: [{{{owner}}}]");
        format!("{first}---\n{{apiVersion: v1, kind: Pod, metadata: {{{metadata}}}, status: {{phase: {phase}}}}}\n")
    };
    assert_eq!(deploy.onto(&pod("kind: ReplicaSet, name: guard-5d8f", "Running")).step(), 1);
    assert_eq!(deploy.onto(&pod("kind: ReplicaSet, name: guard-5d8f", "Failed")).step(), 2);
    assert_eq!(deploy.onto(&pod("kind: Job, name: guard", "Running")).step(), 2);
}

#[test]
fn a_hash_of_another_form_costs_one_deploy() {
    let (manifests, live) = self_signed();
    let deploy = Deploy::of(&manifests);
    let hashes = regex::Regex::new("certwire.dev/hash: .*").unwrap();
    let mut state = deploy.onto(&hashes.replace_all(&deploy.onto(&live).text, "certwire.dev/hash: other"));
    for step in 1..=3 {
        assert_eq!(state.step(), step);
        state = deploy.onto(&state.text);
    }
    assert_eq!(state.text, deploy.fresh().text);
    assert_eq!(state.due, None);
}

#[test]
fn outsiders_are_named() {
    let (manifests, live) = self_signed();
    let (deploy, listed) = (Deploy::of(&manifests), live.clone() + ALL_LISTED);
    let due = deploy.onto(&listed).due.unwrap();
    assert_eq!((due.step, due.workloads.len(), due.needs_hooks), (MoveStep::Trust, 1, false));
    assert_eq!(due.outsiders, []);
    assert_eq!(parties(deploy.onto(&live).due), ["shop"]);

    let other =
        chart().split("---\n").nth(1).unwrap().replace(": guard\n", ": other\n").replace("app: guard", "app: other");
    assert_eq!(parties(deploy.onto(&format!("{listed}---\n{other}")).due), ["Deployment"]);

    let with = |kind: &str, spec: &str| {
        let more =
            format!("---\n{{apiVersion: {kind}, metadata: {{name: door, namespace: shop}}, spec: {{{spec}}}}}\n");
        parties(deploy.reading(&(manifests.clone() + &more)).onto(&listed).due)
    };
    assert_eq!(with("networking.k8s.io/v1, kind: Ingress", "defaultBackend: {service: {name: guard}}"), ["Ingress"]);
    assert_eq!(with("v1, kind: Service", "type: LoadBalancer, selector: {app: guard}"), ["Service"]);
    assert!(with("v1, kind: Service", "selector: {app: guard}").is_empty());
}

#[test]
fn an_exported_client_needs_the_ca_and_then_its_key() {
    let deploy = Deploy::of(&chart());
    let spec =
        |generation| format!("generations: [{generation}], instance: '', clients: [{{name: player, server: guard}}]");
    let mut state = deploy.with(&spec(1)).fresh();
    for need in [Need::NewCa, Need::NewKeys] {
        state = deploy.with(&spec(2)).onto(&(state.text + ALL_LISTED));
        assert_eq!(state.due.as_ref().unwrap().outsiders[0].need, need);
        assert_eq!(parties(state.due.clone()), ["player"]);
    }
}

#[test]
fn only_what_certwire_leaves_counts_as_random() {
    let render = |password: &str| {
        let ca = Pair::of_helm("ca", None);
        let password = crate::common::secret("login", &[("password", password)]);
        trusting(&chart(), &ca) + &Pair::of_helm(HOST, Some(&ca)).secret("guard-tls", &ca) + &password
    };
    for (again, is_random) in [("a", false), ("b", true)] {
        let deploy = Deploy { second_render: Some(render(again)), ..Deploy::of(&render("a")) };
        assert_eq!(deploy.onto(&render("a")).due.unwrap().has_random_values, is_random);
    }
}
