//! Two things that want one name, one Secret or one Service.

use crate::support::*;

#[test]
fn two_products_with_one_webhook_configuration() {
    let first = working();
    let configuration = format!("---\n{}", first.split("---\n").nth(2).unwrap());
    let twice = |second: &str| first.clone() + second;
    assert_snapshot("name_collision", check(&twice(&configuration.replace("guard.example.com", "audit.example.com"))));
    assert_eq!(codes(&twice(&configuration.replace("metadata:\n", "metadata:\n  labels: {a: b}\n"))), [""; 0]);
}

#[test]
fn only_objects_that_are_applied_under_one_name_collide() {
    let (one, other) = (secret("login", &[("password", "one")]), secret("login", &[("password", "other")]));
    assert_eq!(codes(&(one.clone() + &other)), ["error name-collision"]);
    let hook = other.replace("metadata:\n", "metadata:\n  annotations: {helm.sh/hook: pre-install}\n");
    for apart in [hook, dumped(&other), other.replace("shop", "mall"), other.replace("v1", "example.com/v1")] {
        assert_eq!(codes(&(one.clone() + &apart)), [""; 0], "{apart}");
    }
}

#[test]
fn two_makers_of_one_secret() {
    let first = order("one", "web-tls", "dnsNames: [a]");
    assert_snapshot("secret_contested", check(&(first.clone() + &order("two", "web-tls", "dnsNames: [b]"))));
    let maker = |version: &str, kind: &str, spec: &str| {
        format!(
            "{first}---\napiVersion: {version}\nkind: {kind}\nmetadata: {{name: web-tls, namespace: shop}}\nspec: {spec}\n"
        )
    };
    let external = |spec| maker("external-secrets.io/v1", "ExternalSecret", spec);
    let job = |verb| {
        maker(
            "batch/v1",
            "Job",
            &format!("{{template: {{spec: {{containers: [{{args: [{verb}, --secret-name=web-tls]}}]}}}}}}"),
        )
    };
    for contested in [maker("bitnami.com/v1alpha1", "SealedSecret", "{}"), external("{}"), job("create")] {
        assert_eq!(codes(&contested), ["error secret-contested"], "{contested}");
    }
    let elsewhere = external("{target: {name: other}}");
    for peaceful in
        [external("{target: {creationPolicy: Merge}}"), elsewhere, job("patch"), first.clone() + &dumped(&first)]
    {
        assert_eq!(codes(&peaceful), [""; 0], "{peaceful}");
    }
}

#[test]
fn a_service_that_also_selects_another_operator() {
    let guard = working().replace("      labels: {app: guard}", "      labels: {app: guard, product: guard}");
    let beside = |secret| guard.clone() + &workload("audit", "app: guard, product: audit", secret);
    let theirs = secret("audit-tls", &Pair::ca("audit CA", None).server("audit.shop.svc", |_| {}).entries());
    assert_snapshot("selector_too_wide", check(&(beside("audit-tls") + &theirs)));
    let promised = beside("audit-tls") + &order("audit", "audit-tls", "dnsNames: [audit.shop.svc]");
    assert_eq!(codes(&promised), ["error selector-too-wide"]);
    let with_no_certificate =
        format!("{guard}---\n{}", BARE.split("---\n").nth(1).unwrap().replace("name: guard", "name: audit"));
    assert_eq!(codes(&with_no_certificate), ["warning selector-too-wide"]);

    assert_eq!(codes(&beside("guard-tls")), [""; 0], "a canary");
    assert_eq!(codes(&promised.replacen("{app: guard}", "{app: guard, product: guard}", 1)), [""; 0]);
    assert_eq!(codes(&promised.replace("spec:\n  selector:\n", "spec:\n  replicas: 0\n  selector:\n")), [""; 0]);
}

#[test]
fn the_transform_advises_a_narrower_selector_and_no_new_certificate_for_the_wrong_pods() {
    let guard = working().replace("      labels: {app: guard}", "      labels: {app: guard, product: guard}");
    let theirs = Pair::ca("audit CA", None).server("audit.shop.svc", |_| {});
    let both = guard + &workload("audit", "app: guard, product: audit", "audit-tls");
    let both = both + &secret("audit-tls", &theirs.entries());
    let checked = certwire(&["check", "--format=json"], &both).json();
    let run = certwire(&["--one-off"], &both);
    assert_eq!(run.status, 0, "{}", run.stderr);
    assert!(run.stderr.contains(checked["findings"][0]["fix"].as_str().unwrap()), "{}", run.stderr);
    assert!(run.stderr.contains("product=guard") && !run.stderr.contains("adopt"), "{}", run.stderr);

    // With no other pods behind the Service, the certificate is what is wrong.
    let alone = certwire(&["--one-off"], &webhook(&theirs.certificate, &theirs.entries()));
    assert!(alone.stderr.contains("`adopt: [shop/guard-tls]`"), "{}", alone.stderr);
}
