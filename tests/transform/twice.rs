//! Names, where the cluster shows who holds them.

use certwire::{Code, Deployer, Finding, Options, Sight};

use crate::support::{objects, options, transform};

const RBAC: &str = "apiVersion: rbac.authorization.k8s.io/v1";
const ADMISSION: &str = "apiVersion: admissionregistration.k8s.io/v1";
const PRIORITY: &str = "---\n{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: urgent}}\n";

fn role(rule: &str) -> String {
    format!("---\n{{{RBAC}, kind: ClusterRole, metadata: {{name: reader}}, rules: [{rule}]}}\n")
}

fn binding(name: &str, namespace: &str) -> String {
    format!(
        "---\n{{{RBAC}, kind: ClusterRoleBinding, metadata: {{name: {name}}}, roleRef: {{kind: ClusterRole, name: reader}}, \
         subjects: [{{kind: ServiceAccount, name: operator, namespace: {namespace}}}]}}\n"
    )
}

fn webhook(namespace: &str, more: &str) -> String {
    format!(
        "---\n{{{ADMISSION}, kind: ValidatingWebhookConfiguration, metadata: {{name: checks}}, webhooks: [{{name: a.b.c, \
         clientConfig: {{service: {{name: operator, namespace: {namespace}}}}}, {more}}}]}}\n"
    )
}

fn pod(kind: &str, argument: &str) -> String {
    format!(
        "---\n{{apiVersion: {kind}, metadata: {{name: operator}}, spec: {{template: {{spec: \
         {{serviceAccountName: operator, containers: [{{name: main, args: [{argument}]}}]}}}}}}}}\n"
    )
}

/// As Helm applies it for the release `demo`.
fn released(manifests: &str, namespace: &str) -> String {
    let stamp = format!("meta.helm.sh/release-name: demo, meta.helm.sh/release-namespace: {namespace}");
    manifests.replace("metadata: {", &format!("metadata: {{annotations: {{{stamp}}}, "))
}

fn helm() -> Deployer {
    let (namespace, release) = ("shop".into(), Some("demo".into()));
    Deployer::Helm { namespace, release, takes_ownership: false, is_post_renderer: true }
}

/// The names in the output, and the findings.
fn deploy(deployer: Deployer, input: &str, running: &str, spec: &str) -> (Vec<String>, Vec<Finding>) {
    let (output, findings) = output_of(deployer, input, running, spec);
    let names = objects(&output).into_iter().map(|object| object["metadata"]["name"].as_str().unwrap().into());
    (names.collect(), findings)
}

fn output_of(deployer: Deployer, input: &str, running: &str, spec: &str) -> (String, Vec<Finding>) {
    let cluster = Some(certwire::parse(running, None).unwrap());
    let sight = Sight { cluster, deployer: Some(deployer), is_dump_complete: true, ..Sight::default() };
    let (output, findings) = transform(input, &Options { sight, ..options(&format!("{{namespace: shop, {spec}}}")) });
    (output.unwrap_or_default(), findings)
}

fn advice(findings: &[Finding], code: Code) -> Option<&str> {
    findings.iter().find(|finding| finding.code == code)?.fix.as_deref()
}

#[test]
fn what_runs_keeps_its_name() {
    let input = role("") + &binding("reader", "shop");
    assert_eq!(deploy(helm(), &input, &released(&input, "shop"), "").0, ["reader"; 2]);
    assert_eq!(deploy(Deployer::Kubectl, &input, &input, "").0, ["reader"; 2]);
    let blind = transform(&input, &options("{namespace: shop}")).0.unwrap();
    assert_eq!(output_of(Deployer::Kubectl, &input, &blind, "").0, blind);
}

#[test]
fn a_binding_from_outside_keeps_a_free_name() {
    let (input, outside) = (role("") + &binding("reader", "shop"), binding("auditors", "audit"));
    assert_eq!(deploy(helm(), &input, &outside, "").0[0], "reader");
    assert_ne!(deploy(helm(), &input, &(outside + &released(&role(""), "bank")), "").0[0], "reader");
}

#[test]
fn without_a_release_the_owner_shows_in_what_an_object_points_at() {
    let binds = role("{apiGroups: ['*'], resources: ['*'], verbs: ['*']}");
    let chart = |namespace| binds.clone() + &binding("reader", namespace);
    let (first, _) = output_of(Deployer::Kubectl, &chart("shop"), &chart("bank"), "");
    assert_eq!(first.matches("original-name").count(), 2);
    assert_eq!(output_of(Deployer::Kubectl, &chart("shop"), &first, "").0, first);

    let (input, running) = (chart("shop") + PRIORITY, chart("bank") + PRIORITY);
    assert!(advice(&deploy(Deployer::Kubectl, &input, &running, "").1, Code::NameTaken).is_some());
    assert_eq!(deploy(Deployer::Kubectl, &input, PRIORITY, "").0, ["reader", "reader", "urgent"]);
}

#[test]
fn omit_drops_only_what_another_install_holds() {
    let (input, omit) = (role("") + PRIORITY, "omit: ['*/*']");
    let (_, findings) = deploy(helm(), &input, &released(PRIORITY, "bank"), "");
    assert!(
        advice(&findings, Code::NameTaken).unwrap().ends_with("--post-renderer-args=--omit='PriorityClass/urgent'")
    );
    assert_eq!(deploy(helm(), &input, &released(PRIORITY, "bank"), omit).0, ["reader"]);
    assert_eq!(deploy(helm(), &input, &released(&input, "shop"), omit).0, ["reader", "urgent"]);
    assert_eq!(deploy(helm(), &input, &webhook("bank", ""), omit).0, ["reader", "urgent"]);
}

#[test]
fn a_configuration_that_its_operator_fills_is_renamed_only_if_it_is_told_the_name() {
    let fills = role("{apiGroups: [admissionregistration.k8s.io], resources: ['*'], verbs: [patch]}");
    let run = |kind, argument, spec| {
        let input = webhook("shop", "") + &fills + &binding("reader", "shop") + &pod(kind, argument);
        output_of(helm(), &input, &released(&webhook("bank", ""), "bank"), spec)
    };
    let deployment = "apps/v1, kind: Deployment";
    assert!(run(deployment, "--webhook-config=checks", "").0.contains("--webhook-config=checks-shop-"));
    assert!(advice(&run(deployment, "--verbose", "").1, Code::NameTaken).unwrap().contains("--omit"));
    let (_, findings) = run("batch/v1, kind: Job", "'patch checks'", "omit: ['*/*']");
    assert!(advice(&findings, Code::NameTaken).unwrap().contains("cannot be omitted"));
}

#[test]
fn a_job_may_not_patch_a_webhook_that_calls_another_install() {
    let job = pod("batch/v1, kind: Job", "patch, --webhook-name=checks, --secret-name=tls");
    for (namespace, is_refused) in [("bank", true), ("shop", false)] {
        let (_, findings) = deploy(helm(), &job, &released(&webhook(namespace, ""), namespace), "");
        assert_eq!(advice(&findings, Code::NameTaken).is_some(), is_refused, "{findings:?}");
    }
}

#[test]
fn a_second_webhook_needs_a_selector() {
    for (selector, warns) in [("objectSelector: {}", true), ("namespaceSelector: {matchLabels: {a: b}}", false)] {
        let (names, findings) = deploy(helm(), &webhook("shop", selector), &released(&webhook("bank", ""), "bank"), "");
        assert!(names[0].starts_with("checks-shop-"));
        assert_eq!(advice(&findings, Code::WebhookDoubled).is_some(), warns);
    }
}

#[test]
fn the_binding_of_an_admission_policy_follows_it() {
    let input = format!(
        "---\n{{{ADMISSION}, kind: ValidatingAdmissionPolicy, metadata: {{name: limits}}}}\n\
         ---\n{{{ADMISSION}, kind: ValidatingAdmissionPolicyBinding, metadata: {{name: all}}, spec: {{policyName: limits}}}}\n"
    );
    let output = objects(&output_of(helm(), &input, &released(&input, "bank"), "").0);
    assert!(output.iter().all(|object| object["metadata"]["name"].as_str().unwrap().contains("-shop-")));
    assert_eq!(output[1]["spec"]["policyName"], output[0]["metadata"]["name"]);
}
