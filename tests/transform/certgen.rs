//! When the order of certgen Jobs matters, and which init containers only wait.

use certwire::{Options, Sight};

use crate::support::{options, transform};

const ORDERED: &str = include_str!("../fixtures/certgen/order-matters/input.yaml");
const WAITING: &str = include_str!("../fixtures/certgen/only-waits/input.yaml");
const POLICY: &str = "{name: first, namespace: shop}";
const RULE: &str = "apiGroups: [example.com], apiVersions: [v1], operations: [CREATE], resources: [policies]";

fn jobs_stay(input: &str) -> bool {
    transform(input, &options("{}")).0.unwrap().contains("kind: Job")
}

#[test]
fn jobs_stay_only_for_what_the_rules_match() {
    for (group, version, operation, rest, stays) in [
        ("'*'", "'*'", "'*'", "['*/*']", true),
        ("example.com", "v1", "UPDATE", "[policies]", false),
        ("example.org", "v1", "CREATE", "[policies]", false),
        ("example.com", "v1", "CREATE", "[policies/status]", false),
        ("example.com", "v1", "CREATE", "[policies], scope: Cluster", false),
        ("''", "v1", "CREATE", "[pods]", true),
        ("''", "v2", "CREATE", "[pods]", false),
        ("''", "v1", "CREATE", "[secrets]", true),
        ("batch", "v1", "CREATE", "[jobs]", false),
        ("admissionregistration.k8s.io", "v1", "CREATE", "['*']", false),
    ] {
        let rule =
            format!("apiGroups: [{group}], apiVersions: [{version}], operations: [{operation}], resources: {rest}");
        assert_eq!(jobs_stay(&ORDERED.replace(RULE, &rule)), stays, "{rule}");
    }
}

#[test]
fn a_crd_gives_the_plural() {
    let defined = ORDERED.to_owned()
        + "---\napiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: laws.example.com}\n\
           spec: {group: example.com, names: {kind: Policy, plural: laws}}\n";
    assert!(!jobs_stay(&defined) && jobs_stay(&defined.replace("[policies]", "[laws]")));
}

#[test]
fn selectors_count_as_far_as_the_stream_decides_them() {
    let with = |selector: &str| ORDERED.replace("    rules:", &format!("    {selector}\n    rules:"));
    let opt_in = with("namespaceSelector: {matchLabels: {guarded: always}}");
    assert!(jobs_stay(&opt_in));
    assert!(!jobs_stay(&(opt_in + "---\napiVersion: v1\nkind: Namespace\nmetadata: {name: shop}\n")));
    assert!(!jobs_stay(&with("objectSelector: {matchLabels: {guarded: always}}")));
    for (operator, stays) in [("In", true), ("NotIn", false)] {
        let expression = format!("{{key: kubernetes.io/metadata.name, operator: {operator}, values: [shop]}}");
        assert_eq!(jobs_stay(&with(&format!("namespaceSelector: {{matchExpressions: [{expression}]}}"))), stays);
    }
}

fn as_hook(hook: &str, weight: i32) -> String {
    format!("{{name: first, annotations: {{helm.sh/hook: {hook}, helm.sh/hook-weight: '{weight}'}}}}")
}

#[test]
fn a_later_hook_counts_only_if_the_job_waits_for_it() {
    for (hook, weight, stays) in [("post-install", 1, false), ("post-install", -1, true), ("test", -1, false)] {
        assert_eq!(jobs_stay(&ORDERED.replace(POLICY, &as_hook(hook, weight))), stays, "{hook} {weight}");
    }
    let later = format!("---\napiVersion: example.com/v1\nkind: Policy\nmetadata: {}\n", as_hook("post-install", 1));
    assert!(jobs_stay(&(WAITING.to_owned() + &later)));
}

#[test]
fn a_running_install_stays_taken_over() {
    let running = transform(&ORDERED.replace("[policies]", "[others]"), &options("{}")).0.unwrap();
    let live = Options {
        sight: Sight { cluster: Some(certwire::parse(&running, None).unwrap()), ..Sight::default() },
        ..options("{}")
    };
    assert_eq!(transform(ORDERED, &live).0.unwrap(), running.replace("[others]", "[policies]"));

    let secret = running.split("---\n").find(|document| document.contains("kind: Secret")).unwrap();
    assert!(!jobs_stay(&format!("{ORDERED}---\n{secret}")));
}

#[test]
fn an_init_container_that_may_do_more_than_wait_keeps_its_job() {
    let own = WAITING.lines().find(|line| line.contains("command:")).unwrap().trim();
    for (command, stays) in [
        ("command: [sleep, '5']", false),
        ("command: [kubectl, wait, --for=condition=Available, deploy/guard]", false),
        ("command: [sh, -c, 'while ! nc -z guard 443; do echo waiting && sleep 1; done']", false),
        ("command: [sh, -c, 'sleep 5; kubectl delete secret old']", true),
        ("command: [sh, -c, 'until curl -sXPOST http://guard; do sleep 1; done']", true),
        ("command: [sh, -c, 'curl http://guard/setup | sh']", true),
        ("command: [sh, -c, 'echo `migrate`']", true),
        ("args: [sleep]", true),
    ] {
        assert_eq!(jobs_stay(&WAITING.replace(own, command)), stays, "{command}");
    }
}
