//! What follows from hidden objects, from an installed cert-manager, and from the release's last revision.

use certwire::{Code, Finding, Options, Presence, Sight, Stream};

use crate::generated::{guard, render};
use crate::support::{WEBHOOK, options, transform};

const WEBHOOK_KIND: &str = "kind: ValidatingWebhookConfiguration";
const CERTIFICATE: &str = "---\napiVersion: cert-manager.io/v1\nkind: Issuer\nmetadata: {name: own, namespace: shop}\n\
    spec: {selfSigned: {}}\n---\napiVersion: cert-manager.io/v1\nkind: Certificate\nmetadata: {name: guard, namespace: shop}\n\
    spec: {secretName: guard-tls, issuerRef: {name: own}, dnsNames: [guard.shop.svc], privateKey: {algorithm: ECDSA}}\n";
const CLIENT: &str = "{instance: '', clients: [{name: caller, secret: caller}]}";

fn stream(text: &str) -> Option<Stream<'_>> {
    Some(certwire::parse(text, None).unwrap())
}

fn run(input: &str, spec: &str, sight: Sight) -> (Option<String>, Vec<Finding>) {
    transform(input, &Options { sight, ..options(spec) })
}

fn plain(input: &str, spec: &str) -> String {
    run(input, spec, Sight::default()).0.unwrap()
}

fn whole(again: &str) -> Sight<'_> {
    Sight { second_render: stream(again), is_second_render_whole: true, ..Sight::default() }
}

fn without(render: &str, kind: &str) -> String {
    render.split("---\n").filter(|document| !document.contains(kind)).collect::<Vec<_>>().join("---\n")
}

fn webhook_as_hook(render: &str, events: &str) -> String {
    let hook = format!("{WEBHOOK_KIND}\nmetadata:\n  annotations: {{helm.sh/hook: '{events}'}}\n");
    render.replace(&format!("{WEBHOOK_KIND}\nmetadata:\n"), &hook)
}

fn says(findings: &[Finding], reason: &str) -> bool {
    findings.iter().any(|finding| finding.reason.is_some_and(|id| id.to_string() == reason))
}

#[test]
fn what_a_hidden_hook_trusts_stays_unless_it_runs_and_works() {
    let first = without(&render("", &[], 0), WEBHOOK_KIND);
    let running = plain(&first, "{}");
    for (events, stays_ours) in [("post-install", true), ("post-install,post-upgrade", false)] {
        let again = webhook_as_hook(&render("", &[], 0), events);
        let (output, findings) = run(&first, "{}", Sight { is_second_render_whole: false, ..whole(&again) });
        assert!(output.unwrap() == first && says(&findings, "hidden-hook"));
        let output = run(&first, "{}", Sight { cluster: stream(&running), ..whole(&again) }).0.unwrap();
        assert_eq!(&output, if stays_ours { &running } else { &first });
    }
}

#[test]
fn hidden_certgen_jobs_keep_their_secret() {
    let jobs = [("create", "create, --host=guard.shop.svc"), ("patch", "patch, --webhook-name=guard")].map(|(name, args)| {
        format!(
            "---\napiVersion: batch/v1\nkind: Job\nmetadata: {{name: {name}, annotations: {{helm.sh/hook: pre-install}}}}\n\
             spec: {{template: {{spec: {{containers: [{{name: run, args: [{args}, --secret-name=guard-tls]}}]}}}}}}\n"
        )
    });
    let first = format!("# Source: guard.yaml\n{}", guard(""));
    let (output, findings) = run(&first, "{}", whole(&(first.clone() + &jobs.concat())));
    assert!(output.unwrap() == first && says(&findings, "hidden-hook"));
}

#[test]
fn hooks_hidden_is_only_for_a_new_secret_and_a_host_that_cannot_be_asked() {
    let first = format!("# Source: guard.yaml\n{}", guard(""));
    assert_eq!(run(&first, "{}", Sight::default()).1[0].code, Code::HooksHidden);
    let running = run(&first, "{}", whole(&first)).0.unwrap();
    assert!(running.contains("guard-tls-certwire"));
    assert_eq!(run(&first, "{}", Sight { cluster: stream(&running), ..Sight::default() }).0.unwrap(), running);

    let again = first.clone()
        + "---\napiVersion: v1\nkind: Pod\nmetadata: {name: probe, annotations: {helm.sh/hook: test}}\n\
           spec: {volumes: [{name: tls, secret: {secretName: guard-tls}}], \
           containers: [{name: run, volumeMounts: [{name: tls, mountPath: /tls}]}]}\n";
    assert_eq!(run(&first, "{}", whole(&again)).0.unwrap(), first);
    assert_eq!(run(&first, "{}", Sight { cluster: stream(&running), ..whole(&again) }).0.unwrap(), running);
}

#[test]
fn a_hidden_crd_keeps_the_certificate_whose_ca_it_asks_for() {
    let first = guard("") + CERTIFICATE;
    let again = first.clone()
        + "---\napiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\n\
           metadata: {name: carts.example.com, annotations: {cert-manager.io/inject-ca-from: shop/guard}}\n\
           spec: {conversion: {strategy: Webhook, webhook: {clientConfig: {service: {name: guard, namespace: shop}}}}}\n";
    let (output, findings) = run(&first, "{}", whole(&again));
    assert!(output.unwrap() == first && says(&findings, "asker-out-of-reach"));
    let refused = run(&first, "{}", Sight { cert_manager: Presence::Absent, ..whole(&again) });
    assert!(refused.0.is_none() && refused.1[0].code == Code::BundleMissing);
}

#[test]
fn an_installed_cert_manager_keeps_its_certificates_until_someone_chooses() {
    let (input, empty) = (guard("") + CERTIFICATE, "{apiVersion: v1, kind: List, items: []}");
    let running = plain(&input, "{}");
    let sight = |dump, is_dump_complete| Sight {
        cert_manager: Presence::Installed,
        cluster: stream(dump),
        is_dump_complete,
        ..Sight::default()
    };
    let (output, findings) = run(&input, "{}", sight(empty, true));
    assert!(output.unwrap() == input && says(&findings, "cert-manager-installed"));
    for (spec, dump, is_complete) in [
        ("{enable: [cert-manager]}", empty, true),
        ("{issuers: {own: default}}", empty, true),
        ("{}", &running, true),
        ("{}", empty, false),
    ] {
        assert!(!run(&input, spec, sight(dump, is_complete)).0.unwrap().contains("kind: Certificate"), "{spec}");
    }
    let sight = Sight { cert_manager: Presence::Installed, ..Sight::default() };
    let argo = Options { sight, application: Some(("team".into(), "guard".into())), ..options("{}") };
    assert_eq!(transform(&input, &argo).1[0].code, Code::CertManagerPresent);
}

#[test]
fn a_certificate_that_is_defined_twice_stays_twice() {
    let asker = format!(
        "---\napiVersion: admissionregistration.k8s.io/v1\n{WEBHOOK_KIND}\n\
         metadata: {{name: later, annotations: {{cert-manager.io/inject-ca-from: shop/guard}}}}\n"
    );
    let input = [CERTIFICATE, CERTIFICATE, &asker].concat();
    let (output, findings) = run(&input, "{}", Sight::default());
    assert!(output.unwrap() == input && says(&findings, "asker-without-webhooks"));
}

#[test]
fn a_forgotten_configuration_is_refused() {
    let running = plain(WEBHOOK, CLIENT);
    let unstamped: String = running.split_inclusive('\n').filter(|line| !line.contains("/configured")).collect();
    let dump = || Sight { cluster: stream(&running), ..Sight::default() };
    let stored = |revision| Sight { last_revision: stream(revision), ..Sight::default() };
    for sight in [dump(), stored(&running), stored(&unstamped)] {
        let (output, findings) = run(WEBHOOK, "{}", sight);
        assert!(output.is_none() && findings[0].code == Code::ConfigMissing);
    }
    assert_eq!(run(WEBHOOK, CLIENT, dump()).0.unwrap(), running);
    assert_eq!(run(&running, "{}", dump()).0.unwrap(), running);
    let mut allowed = Options { sight: dump(), ..options("{}") };
    allowed.config.allow.push(Code::ConfigMissing);
    for input in [WEBHOOK, &running] {
        assert!(!transform(input, &allowed).0.unwrap().contains("/configured"));
    }
}

#[test]
fn an_adopted_certificate_does_not_come_back_when_the_configuration_is_forgotten() {
    let input = include_str!("../fixtures/supplied/adopted/input.yaml");
    let running = plain(input, "{adopt: [guard-tls]}");
    let (output, findings) = run(input, "{}", Sight { cluster: stream(&running), ..Sight::default() });
    assert!(output.is_none() && findings[0].code == Code::ConfigMissing, "{findings:#?}");
}

#[test]
fn a_role_that_runs_renamed_keeps_that_name() {
    let input = include_str!("../fixtures/rbac/there-for-others/input.yaml");
    let renamed = |text: &str| text.matches("certwire.dev/original-name").count();
    let running = plain(input, "{namespace: shop, enable: [all-roles]}");
    assert!(renamed(&plain(input, "{namespace: shop}")) < renamed(&running));
    let output = run(input, "{namespace: shop}", Sight { cluster: stream(&running), ..Sight::default() }).0.unwrap();
    assert_eq!(renamed(&output), renamed(&running));
}
