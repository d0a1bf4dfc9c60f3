//! `explain`, `--report` and the summary.

use std::fs;

use certwire::Options;
use serde_json::Value;

use crate::support::*;

pub const EVERYTHING: &str = include_str!("everything.yaml");

#[test]
fn text() {
    let text = certwire(&["explain"], EVERYTHING).stdout;
    assert!(text.lines().all(|line| line.len() <= 80));
    assert_snapshot("text", text);
}

#[test]
fn json() {
    assert_snapshot("json", certwire(&["explain", "--format=json"], BARE).stdout);
}

#[test]
fn mermaid() {
    assert_snapshot("mermaid", certwire(&["explain", "--format=mermaid"], EVERYTHING).stdout);
}

#[test]
fn a_supplied_certificate() {
    assert_snapshot("a_supplied_certificate", certwire(&["explain"], &working()).stdout);
}

#[test]
fn names_stay_text_in_a_diagram() {
    let hostile = BARE.replace("name: guard\nwebhooks", "name: 'a\"] --> <b>`*x*`#35; %%{init}'\nwebhooks");
    let diagram = certwire(&["explain", "--format=mermaid"], &hostile).stdout;
    assert!(
        diagram.contains("a#34;#93; --#62; #60;b#62;#96;#42;x#42;#96;#35;35#59; #37;#37;#123;init#125;\"]"),
        "{diagram}"
    );
}

#[test]
fn the_expiry_is_that_of_the_certificate_that_is_issued() {
    let explained = certwire(&["explain", "--format=json"], BARE).json();
    let expiry = explained["certificates"][1]["notAfter"].as_str().unwrap();
    let issued = certwire(&["check", "--expires-within=20y"], &certwire(&["--one-off"], BARE).stdout).stdout;
    assert!(issued.contains(expiry), "{expiry} in {issued}");
}

#[test]
fn a_move_has_a_step_and_flags() {
    let live = tempfile::NamedTempFile::new().unwrap();
    fs::write(&live, dumped(&working())).unwrap();
    let arguments = ["explain", "--live", live.path().to_str().unwrap()];
    let manifests = EVERYTHING.replace("/certs", "/tmp/k8s-webhook-server/serving-certs");
    let run = certwire(&arguments, &manifests);
    // The running Secret is of another type, and the plan is shown all the same.
    assert!(run.status == 1 && run.stderr.contains("secret-owned"), "{}", run.stderr);
    assert_snapshot(
        "a_move_has_a_step_and_flags",
        &run.stdout[run.stdout.find("Moving the running install").unwrap()..],
    );
}

#[test]
fn the_report_is_written_on_failure_too() {
    let report = tempfile::NamedTempFile::new().unwrap();
    let reported = |option, input| {
        let run = certwire(&["--report", report.path().to_str().unwrap(), option], input);
        (run.status, serde_json::from_slice::<Value>(&fs::read(&report).unwrap()).unwrap())
    };
    assert_eq!(reported("--one-off", EVERYTHING), (0, certwire(&["explain", "--format=json"], EVERYTHING).json()));

    let (status, unseeded) = reported("--namespace=shop", BARE);
    assert!(status == 2 && unseeded["findings"][0]["code"] == "seed-missing" && unseeded["routes"][0]["host"] == HOST);
    let (status, broken) = reported("--one-off", "a: [");
    assert!(status == 1 && broken["findings"][0]["code"] == "bad-input");
}

#[test]
fn no_manifests_are_written_without_their_report() {
    let folder = tempfile::tempdir().unwrap();
    let run = certwire(&["--one-off", "--report", folder.path().to_str().unwrap()], BARE);
    assert!(run.status == 2 && run.stdout.is_empty() && run.stderr.contains("cannot write the report"));
}

#[test]
fn summary() {
    let input = certwire::parse(EVERYTHING, None).unwrap();
    let mut options = Options::at("2030-01-01T00:00:00Z".parse().unwrap());
    options.config.one_off = true;
    assert!(certwire::transform(&input, &options).explanation.is_none());
    let outcome = certwire::transform(&input, &Options { explains: true, ..options });
    assert_snapshot("summary", outcome.explanation.unwrap().summary(&outcome.findings));
}
