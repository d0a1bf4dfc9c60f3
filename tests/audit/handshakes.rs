//! Certificates that the API server would refuse, and odd ones that it takes.

use rcgen::{ExtendedKeyUsagePurpose, date_time_ymd};

use crate::support::*;

fn serving(host: &str, adjust: impl FnOnce(&mut rcgen::CertificateParams)) -> String {
    let ca = Pair::ca("shop CA", None);
    webhook(&ca.certificate, &ca.server(host, adjust).entries())
}

#[test]
fn a_working_webhook_has_no_finding() {
    assert_eq!(check(&working()), "No fault found.\nChecked 4 objects, with 1 endpoint, 1 certificate and no pod.\n");
    assert_eq!(codes(&serving("*.shop.svc", |_| {})), [""; 0]);
    assert_eq!(codes(&certwire(&["--one-off"], BARE).stdout), [""; 0]);
}

#[test]
fn san_missing() {
    let manifests = serving("guard.default.svc", |_| {});
    assert_snapshot("san_missing", check(&manifests));
    assert_snapshot("san_missing_as_json", certwire(&["check", "--format=json"], &manifests).stdout);
    assert_eq!(codes_with(&["--allow=san-missing"], &manifests), ["warning san-missing"]);
}

#[test]
fn a_guess_at_the_served_secret_is_no_error() {
    let leaf = Pair::ca("other", None).server("elsewhere", |_| {});
    let manifests = webhook(&Pair::ca("shop CA", None).certificate, &leaf.entries());
    assert_eq!(codes(&manifests), ["error san-missing", "error untrusted"]);
    let elsewhere = manifests.replace("/tmp/k8s-webhook-server/serving-certs", "/certs");
    assert_eq!(codes(&elsewhere), ["warning san-missing", "warning untrusted"]);
}

#[test]
fn a_ca_that_was_made_again() {
    let leaf = Pair::ca("shop CA", None).server(HOST, |_| {});
    assert_snapshot(
        "a_ca_that_was_made_again",
        check(&webhook(&Pair::ca("shop CA", None).certificate, &leaf.entries())),
    );
}

#[test]
fn the_chain_comes_from_the_entry_that_the_program_opens() {
    let root = Pair::ca("root", None);
    let middle = Pair::ca("middle", Some(&root));
    let leaf = middle.server(HOST, |_| {});
    let chain = leaf.certificate.clone() + &middle.certificate;
    let manifests = |served, spare| {
        webhook(&root.certificate, &[("tls.crt", served), ("tls.key", &leaf.key), ("chain.pem", spare)])
    };
    assert_eq!(codes(&manifests(&chain, &leaf.certificate)), [""; 0]);
    assert_snapshot(
        "the_chain_comes_from_the_entry_that_the_program_opens",
        check(&manifests(&leaf.certificate, &chain)),
    );
}

#[test]
fn pem_counts_only_where_go_reads_it() {
    let ca = Pair::ca("shop CA", None);
    let leaf = ca.server(HOST, |_| {});
    let with = |save: fn(&str) -> String| {
        let served = webhook(&ca.certificate, &[("tls.crt", &save(&leaf.certificate)), ("tls.key", &leaf.key)]);
        [codes(&webhook(&save(&ca.certificate), &leaf.entries())), codes(&served)].concat()
    };
    assert_eq!(with(|pem| format!("subject=shop\n{}the end", pem.replace('\n', " \r\n"))), [""; 0]);
    for save in [
        |pem: &str| base64(pem),
        |pem: &str| format!("\u{feff}{pem}"),
        |pem: &str| pem.trim_end().repeat(2),
        |pem: &str| format!("  {}", pem.replace('\n', "\n  ")),
        |pem: &str| pem.replace('\n', " "),
        |pem: &str| pem.replace('\n', "\\n"),
    ] {
        assert_eq!(with(save), ["error bundle-missing", "error entry-missing"]);
    }
}

#[test]
fn dates_and_usage() {
    let faults = [
        serving(HOST, |leaf| leaf.not_after = date_time_ymd(2029, 6, 1)),
        serving(HOST, |leaf| leaf.not_before = date_time_ymd(2030, 6, 1)),
        serving(HOST, |leaf| leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth]),
    ];
    assert_snapshot("dates_and_usage", faults.map(|manifests| check(&manifests)).join("\n"));
}

#[test]
fn expiring() {
    let soon = serving(HOST, |leaf| leaf.not_after = date_time_ymd(2030, 1, 11));
    assert_snapshot("expiring", check(&soon));
    assert_eq!(codes_with(&["--expires-within=9d"], &soon), [""; 0]);
    assert_eq!(codes_with(&["--expires-within=10d", "--deny=expiring"], &soon), ["error expiring"]);
    // The leaf and its CA.
    assert_eq!(codes_with(&["--expires-within=2y"], &working()), ["warning expiring"; 2]);
}

#[test]
fn a_short_lived_certificate_is_not_expiring_all_its_life() {
    let fresh = serving(HOST, |leaf| {
        (leaf.not_before, leaf.not_after) = (date_time_ymd(2029, 12, 31), date_time_ymd(2030, 1, 7))
    });
    assert_eq!(codes(&fresh), [""; 0]);
}

#[test]
fn an_expired_certificate_that_no_endpoint_meets_is_a_warning() {
    let old = Pair::new("old", None, |leaf| leaf.not_after = date_time_ymd(2029, 6, 1));
    let manifests = secret("spare", &old.entries());
    assert_eq!(codes(&manifests), ["warning expired"]);
    assert_eq!(codes_with(&["--deny=expiring"], &manifests), ["error expired"]);
}

#[test]
fn an_old_ca_beside_its_successor_is_no_finding() {
    let old = Pair::new("shop CA", None, |ca| ca.not_after = date_time_ymd(2030, 1, 2));
    let ca = Pair::ca("shop CA", None);
    assert_eq!(codes(&webhook(&(old.certificate + &ca.certificate), &ca.server(HOST, |_| {}).entries())), [""; 0]);
}

#[test]
fn files_that_the_backend_cannot_load() {
    let ca = Pair::ca("shop CA", None);
    let Pair { certificate, key, .. } = &ca.server(HOST, |_| {});
    let faults: [&[(&str, &str)]; 4] = [
        &[("tls.crt", certificate), ("tls.key", &ca.key)],
        &[("tls.crt", certificate)],
        &[("cert", certificate), ("key", key)],
        &[("tls.crt", "your certificate here"), ("tls.key", key)],
    ];
    assert_snapshot(
        "files_that_the_backend_cannot_load",
        faults.map(|entries| check(&webhook(&ca.certificate, entries))).join("\n"),
    );
}

#[test]
fn a_certificate_that_cert_manager_will_make() {
    let asking = |spec: &str| {
        let head = "apiVersion: cert-manager.io/v1\nkind: Certificate\nmetadata: {name: guard, namespace: shop}";
        let webhook = injected(&mounting(""), "cert-manager.io/inject-ca-from: shop/guard");
        format!("{webhook}---\n{head}\nspec:\n  secretName: guard-tls\n  {spec}\n")
    };
    assert_eq!(codes(&asking("dnsNames: [guard.shop.svc]")), [""; 0]);
    assert_eq!(codes(&asking("dnsNames: [guard.shop.svc]\n  usages: [client auth]")), ["error wrong-usage"]);
    assert_snapshot(
        "a_certificate_that_cert_manager_will_make",
        check(&asking("dnsNames: [guard.shop.svc.cluster.local]")),
    );
}

#[test]
fn an_endpoint_that_bypasses_the_service_of_olm() {
    let operator = "---
apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata: {name: operator.v1, namespace: shop}
spec:
  install:
    spec:
      deployments:
        - {name: operator, spec: {template: {metadata: {labels: {app: guard}}}}}
  webhookdefinitions:
    - deploymentName: operator
";
    let without_pods: Vec<_> = BARE.split("---\n").filter(|document| !document.contains("kind: Deployment")).collect();
    let manifests = without_pods.join("---\n") + operator;
    assert_snapshot("an_endpoint_that_bypasses_the_service_of_olm", check(&manifests));
    assert_eq!(codes(&manifests.replace("name: guard\n", "name: operator-service\n")), [""; 0]);
}

#[test]
fn each_of_many_routes_is_checked() {
    let install = |index| {
        let host = if index % 10 == 0 { "wrong".into() } else { format!("guard.shop{index}.svc") };
        let renamed = serving(&host, |_| {}).replace("guard\nwebhooks:", &format!("guard{index}\nwebhooks:"));
        renamed.replace("namespace: shop", &format!("namespace: shop{index}")) + "---\n"
    };
    // The larger dump is read and checked on all cores.
    for installs in [40, 600] {
        assert_eq!(codes(&(0..installs).map(install).collect::<String>()), vec!["error san-missing"; installs / 10]);
    }
}
