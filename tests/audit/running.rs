//! What `check` and `status` say of running pods, rotations and moves.

use std::io::Write;

use rcgen::date_time_ymd;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::support::*;

const OLD: &str = "5b1f0c9e7a3d48e2b6c41f8a09d7e35c2a94f6b08e1d7c35a9b24e6f0d83c71a";
const NEW: &str = "c83e5a0f19b7d24c6e8f3a51b09d7e42f6a18c35d90b4e7a2c5f81d63e0a9b47";
const BEFORE: &str = "2025-06-01T00:00:00Z";
const AFTER: &str = "2029-06-01T00:00:00Z";
const NONE: [&str; 0] = [];

fn file(text: &str) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(text.as_bytes()).unwrap();
    file
}

fn option(name: &str, file: &NamedTempFile) -> String {
    format!("--{name}={}", file.path().display())
}

/// The seed file before a rotation, and after each step.
fn seeds() -> [String; 4] {
    [OLD.into(), format!("{OLD}\nnext {NEW}"), format!("previous {OLD}\n{NEW}"), NEW.into()]
}

fn objects(manifests: &str) -> Vec<Value> {
    let documents = manifests.split("\n---\n").map(|text| serde_yaml::from_str::<Value>(text).unwrap());
    let mut objects: Vec<_> = documents.filter(Value::is_object).collect();
    objects.iter_mut().for_each(|object| object["metadata"]["resourceVersion"] = json!("7"));
    objects
}

fn deployed(manifests: &str, seeds: &str, options: &[&str]) -> Vec<Value> {
    let run = certwire(&[&[&*option("seed-file", &file(seeds))], options].concat(), manifests);
    assert_eq!(run.status, 0, "{}", run.stderr);
    objects(&run.stdout)
}

fn of_kind<'o>(objects: &'o mut [Value], kind: &str) -> &'o mut Value {
    objects.iter_mut().find(|object| object["kind"] == kind).unwrap()
}

/// A ready pod of the Deployment among these.
fn pod(objects: &[Value], name: &str, started: &str) -> Value {
    let mut pod = of_kind(&mut objects.to_vec(), "Deployment")["spec"]["template"].take();
    let owners = json!([{"kind": "ReplicaSet", "name": "guard-5d4"}]);
    for (field, value) in
        [("name", json!(name)), ("namespace", json!("shop")), ("uid", json!(name)), ("ownerReferences", owners)]
    {
        pod["metadata"][field] = value;
    }
    (pod["apiVersion"], pod["kind"]) = (json!("v1"), json!("Pod"));
    pod["status"] = json!({
        "phase": "Running",
        "startTime": BEFORE,
        "conditions": [{"type": "Ready", "status": "True"}],
        "containerStatuses": [{"name": "server", "state": {"running": {"startedAt": started}}}],
    });
    pod
}

fn dump(objects: &[Value], pods: &[Value]) -> String {
    format!("{:#}", json!({"apiVersion": "v1", "kind": "List", "items": ([objects, pods].concat())}))
}

fn settled(objects: &[Value]) -> String {
    dump(objects, &[pod(objects, "guard-a", AFTER)])
}

fn status(dump: &str, options: &[&str]) -> Value {
    certwire(&[&["status", "-", "--format=json"], options].concat(), dump).json()
}

/// How many seeds the only install trusts, whether a step is due, and which.
fn progress(dump: &str, options: &[&str]) -> (usize, bool, Option<u64>) {
    let installs = status(dump, options)["installs"].take();
    let [install] = &installs.as_array().unwrap()[..] else { panic!("{installs:#}") };
    (install["trusts"].as_array().unwrap().len(), install["stepDue"] == true, install["nextStep"].as_u64())
}

#[test]
fn a_healthy_install_is_quiet_at_every_step() {
    for seeds in seeds() {
        let running = settled(&deployed(BARE, &seeds, &[]));
        assert_eq!(check(&running), "No fault found.\nChecked 5 objects, with 1 endpoint, 1 certificate and 1 pod.\n");
        let install = &status(&running, &[])["installs"][0];
        assert_eq!([&install["oldPods"], &install["unsettledWorkloads"]], [&json!([]); 2]);
    }
}

#[test]
fn the_step_of_a_rotation_is_exact_with_the_seed_file() {
    let dumps = seeds().map(|seeds| settled(&deployed(BARE, &seeds, &[])));
    let with = |dump: usize, seed: usize| progress(&dumps[dump], &[&option("seed-file", &file(&seeds()[seed]))]);
    let blind = [(1, false, None), (2, true, None), (2, true, None), (1, false, None)];
    assert_eq!(dumps.each_ref().map(|dump| progress(dump, &[])), blind);
    assert_eq!([0, 1, 2, 3].map(|step| with(step, step).2), [None, Some(2), Some(3), None]);
    assert_eq!([0, 1, 2].map(|step| with(step, step + 1).2), [Some(1), Some(2), Some(3)]);
}

#[test]
fn generations_and_moves_have_steps_too() {
    let of_generations = ["[1, 2]", "[2, 1]", "[2]"].map(|list| {
        let head = "apiVersion: certwire.dev/v1alpha1\nkind: Certwire\nmetadata: {name: shop}";
        let config = file(&format!("{head}\nspec: {{generations: {list}}}"));
        progress(&settled(&deployed(BARE, OLD, &[&option("config", &config)])), &[])
    });
    let expected = [(1, true, Some(2)), (1, true, Some(3)), (1, false, None)];
    assert_eq!(of_generations, expected);

    let mut by_hand = objects(&working());
    let mut running = settled(&by_hand);
    let old_secret = vec![of_kind(&mut by_hand, "Secret").take()];
    assert_eq!(status(&running, &[])["installs"], json!([]));
    for expected in expected {
        let next = deployed(&mounting(""), OLD, &[&option("live", &file(&running))]);
        running = settled(&[next, old_secret.clone()].concat());
        assert_eq!((progress(&running, &[]), codes(&running)), (expected, Vec::new()));
    }
}

#[test]
fn a_pod_of_an_earlier_step_is_stale() {
    let [before, after] = [1, 2].map(|step| deployed(BARE, &seeds()[step], &[]));
    let mut old = pod(&before, "guard-old", AFTER);
    let stuck = dump(&after, &[old.clone(), pod(&after, "guard-new", AFTER)]);
    assert_snapshot("a_stuck_rollout", check(&stuck) + "\n" + &certwire(&["status", "-"], &stuck).stdout);
    old["metadata"]["deletionTimestamp"] = json!(AFTER);
    let leaving = dump(&after, &[old, pod(&after, "guard-new", AFTER)]);
    assert_eq!(codes(&leaving), NONE);
    assert_eq!(status(&leaving, &[])["installs"][0]["oldPods"], json!(["Pod/shop/guard-old"]));
}

#[test]
fn a_deploy_that_stopped_after_the_secret_leaves_stale_pods() {
    let [mut torn, mut after] = [1, 2].map(|step| deployed(BARE, &seeds()[step], &[]));
    *of_kind(&mut torn, "Secret") = of_kind(&mut after, "Secret").take();
    assert_eq!(codes(&settled(&torn)), ["warning pod-stale"]);
    assert_eq!(status(&settled(&torn), &[])["installs"][0]["unsettledWorkloads"], json!(["Deployment/shop/guard"]));
}

#[test]
fn only_a_certificate_that_began_after_the_container_makes_it_stale() {
    let mut running = objects(&working());
    let old = [pod(&running, "guard-a", BEFORE)];
    assert_snapshot("a_pod_older_than_its_certificate", check(&dump(&running, &old)));

    let metadata = &mut of_kind(&mut running, "Secret")["metadata"];
    metadata["creationTimestamp"] = json!("2029-12-01T00:00:00Z");
    metadata["managedFields"] = json!([{"time": "2029-12-01T00:00:00Z", "fieldsV1": {"f:data": {"f:tls.crt": {}}}}]);
    metadata["annotations"] = json!({"cert-manager.io/certificate-name": "guard"});
    assert_eq!(codes(&settled(&running)), NONE);
    assert_eq!(codes(&dump(&running, &old)), ["info pod-stale"]);
}

#[test]
fn an_endpoint_that_fails_closed_needs_a_ready_pod() {
    let mut running = objects(&working());
    let mut crashing = pod(&running, "guard-a", AFTER);
    crashing["status"]["conditions"][0]["status"] = json!("False");
    crashing["status"]["containerStatuses"][0]["state"] = json!({"waiting": {"reason": "CrashLoopBackOff"}});
    let crashing = [crashing];
    assert_snapshot("no_ready_pod", check(&dump(&running, &crashing)));
    assert_eq!(codes(&dump(&running, &[crashing[0].clone(), pod(&running, "guard-b", AFTER)])), NONE);

    let without_pods =
        [json!({}), json!({"observedGeneration": 1, "readyReplicas": 1}), json!({"observedGeneration": 1})];
    let found = without_pods.map(|status| {
        of_kind(&mut running, "Deployment")["status"] = status;
        codes(&dump(&running, &[])).concat()
    });
    assert_eq!(found, ["", "", "error backend-not-ready"]);
    of_kind(&mut running, "ValidatingWebhookConfiguration")["webhooks"][0]["failurePolicy"] = json!("Ignore");
    assert_eq!(codes(&dump(&running, &crashing)), NONE);
}

#[test]
fn every_certificate_with_a_key_is_listed() {
    let ca = Pair::ca("shop CA", None);
    let ending = |name, year, month| Pair::new(name, Some(&ca), |it| it.not_after = date_time_ymd(year, month, 20));
    let [gone, soon, client, split] =
        [("gone", 2029, 1), ("soon\u{1b}[2J", 2030, 1), ("client", 2030, 6), ("split", 2030, 9)]
            .map(|(name, year, month)| ending(name, year, month));
    let kubeconfig = [&ca.certificate, &client.certificate, &client.key].map(|pem| format!("data: {}\n", base64(pem)));
    let secrets = [
        secret("soon", &soon.entries())
            .replace("data:\n  tls", "  annotations: {cert-manager.io/certificate-name: a}\ndata:\n  tls"),
        secret("locked", &[("tls.crt", &*gone.certificate), ("tls.key", "encrypted")]),
        secret("client", &[("kubeconfig", kubeconfig.concat())]),
        secret("split-key", &[("key.pem", &split.key)]),
        secret("split-certificate", &[("cert.pem", &split.certificate)]),
        secret("trust", &[("ca.crt", &ca.certificate)]),
    ];
    let all = settled(&[deployed(BARE, OLD, &[]), objects(&secrets.concat())].concat());
    let run = certwire(&["status", "-"], &all);
    assert!(run.stderr.is_empty() && run.stdout.lines().all(|line| line.len() <= 80));
    assert_snapshot("status", run.stdout);
    assert_eq!(status(&all, &["--expires-within=30d"])["certificates"].as_array().unwrap().len(), 2);
    assert_eq!(status(&all, &["-n", "other"]), json!({"installs": [], "certificates": [], "unseen": []}));
}

#[test]
fn the_json_of_status_is_documented() {
    let report = status(&settled(&deployed(BARE, OLD, &[])), &[]);
    assert_snapshot("status_as_json", format!("{report:#}"));
    for field in [&report, &report["installs"][0], &report["certificates"][0]].map(|it| it.as_object().unwrap().keys())
    {
        field
            .for_each(|field| assert!(include_str!("../../docs/status.md").contains(&format!("`{field}`")), "{field}"));
    }
}

#[test]
fn status_says_what_a_dump_lacks() {
    let run = certwire(&["status", "-"], BARE);
    assert_eq!((run.status, &*run.stdout), (0, "No Secret in the dump holds the key of a certificate.\n"));
    assert!(run.stderr.contains("pods, secrets"), "{}", run.stderr);
    let empty = certwire(&["status", "-"], "");
    assert_eq!((empty.status, &*empty.stdout), (1, ""));
}
