//! The forms in which input comes, and what of it may be shown.

use std::fs;

use serde_json::json;

use crate::support::*;

#[test]
fn a_folder_may_hold_files_that_are_no_manifests() {
    let folder = tempfile::tempdir().unwrap();
    let files = [
        ("webhook.yaml", BARE),
        ("values.yaml", "replicas: 2\nimage: {{ broken"),
        ("Chart.yaml", "apiVersion: v2\nname: guard"),
        ("kustomization.yaml", "resources: [webhook.yaml]"),
        ("package.json", "[1, 2]"),
    ];
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    let found = certwire(&["check", "--format=json", folder.path().to_str().unwrap()], "").json();
    assert_eq!(found["findings"].as_array().unwrap().len(), 1);
    assert!(found["findings"][0]["file"].as_str().unwrap().ends_with("webhook.yaml"));

    let named = certwire(&["check", folder.path().join("Chart.yaml").to_str().unwrap()], "");
    assert!(named.status == 1 && named.stderr.contains("bad-input"), "{}", named.stderr);
}

#[test]
fn a_json_dump_on_one_line_shows_no_secret() {
    let items = json!([
        {"apiVersion": "v1", "kind": "Secret", "data": {"a": "aHVudGVyMg=="}},
        {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "edit"}},
    ]);
    let text = check(&json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string());
    assert!(text.contains("builtin-overwrite") && !text.contains("aHVudGVyMg"), "{text}");
}

#[test]
fn names_cannot_steer_the_terminal() {
    let hostile = BARE.replace("name: guard.example.com", "name: \"a\\e[2J\\nerror: \\u009b\\u202e\"");
    for command in ["check", "explain"] {
        let text = certwire(&[command], &hostile).stdout;
        assert!(text.contains(r"a\u{1b}[2J\nerror:") && !text.contains(['\u{1b}', '\u{9b}', '\u{202e}']), "{text}");
    }
}

#[test]
fn an_unclear_namespace_is_asked_for() {
    let floating = working().replace("\n  namespace: shop", "");
    assert_eq!(codes(&floating), [""; 0]);
    let unclear = floating.replace("\n        namespace: shop", "");
    let run = certwire(&["check"], &unclear);
    assert!(run.status == 2 && run.stderr.contains("namespace-unclear"), "{}", run.stderr);
    assert_eq!(codes_with(&["-n", "shop"], &unclear), [""; 0]);
}
