//! Certificates that a chart makes: how they are told from supplied ones, and what follows for pods' annotations.

use std::time::Duration;

use certwire::pki::{Certificate, pem};
use certwire::{Code, Finding, Options, Seeding, Severity, Sight};
use rcgen::{
    BasicConstraints, CertificateParams, CustomExtension, ExtendedKeyUsagePurpose, IsCa, KeyUsagePurpose, date_time_ymd,
};
use sha2::{Digest, Sha256};
use yaml_rust2::Yaml;

use crate::common::{HOST, Pair, add_name, base64, secret};
use crate::support::{WEBHOOK, certificates, objects, options, transform};

const FRESH: u32 = 0;
const OLD: u32 = 30;
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// As Helm's functions make it, this many days before the tests' time.
fn helm_made(name: &str, hosts: &[&str], issuer: Option<&Pair>, is_ca: bool, days: u32) -> Pair {
    Pair::new(name, issuer, |params| {
        params.not_before = date_time_ymd(2027, 1, 1) + DAY / 2 - DAY * days;
        params.not_after = params.not_before + DAY * 365;
        params.serial_number = Some([&[0x41], &fastrand::u128(..).to_be_bytes()[1..]].concat().into());
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature, KeyUsagePurpose::KeyEncipherment];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
        hosts.iter().for_each(|host| add_name(params, host));
        if is_ca {
            params.key_usages.push(KeyUsagePurpose::KeyCertSign);
            params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        } else {
            let mut no_ca = CustomExtension::from_oid_content(&[2, 5, 29, 19], vec![0x30, 0]);
            no_ca.set_criticality(true);
            params.custom_extensions.push(no_ca);
        }
    })
}

/// The webhook, whose pod mounts `guard-tls` and has these annotations.
pub fn guard(annotations: &str) -> String {
    let mount =
        "          volumeMounts: [{name: tls, mountPath: /tmp/k8s-webhook-server/serving-certs}]\n          ports:";
    let volume = "      volumes: [{name: tls, secret: {secretName: guard-tls}}]\n      containers:";
    let template = format!("  template:\n    metadata:\n      annotations: {{{annotations}}}\n");
    WEBHOOK
        .replace("          ports:", mount)
        .replace("      containers:", volume)
        .replace("  template:\n    metadata:\n", &template)
}

/// One render of a chart that calls `genCA` and `genSignedCert`. `beside` has more entries for its Secret.
pub fn render(annotations: &str, beside: &[(&str, String)], days: u32) -> String {
    let ca = helm_made("guard-ca", &[], None, true, days);
    let leaf = helm_made(HOST, &[HOST], Some(&ca), false, days);
    let own = [("tls.crt", leaf.certificate), ("tls.key", leaf.key), ("ca.crt", ca.certificate.clone())];
    let bundle = format!("    clientConfig:\n      caBundle: {}\n", base64(&ca.certificate));
    guard(annotations).replace("    clientConfig:\n", &bundle) + &secret("guard-tls", &[&own, beside].concat())
}

fn noise() -> String {
    hex::encode(Sha256::digest(fastrand::u128(..).to_be_bytes()))
}

fn random(annotation: &str) -> String {
    format!("{annotation}: x{}", noise())
}

fn settings(text: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: settings, namespace: shop}}\ndata: {{text: {text:?}}}\n"
    )
}

fn login() -> String {
    secret("login", &[("password", noise())])
}

fn reading_login(manifests: &str) -> String {
    manifests.replace("          ports:", "          envFrom: [{secretRef: {name: login}}]\n          ports:")
}

fn seeing(input: &str, again: Option<&str>, live: Option<&str>) -> (String, Vec<Finding>) {
    let [again, live] = [again, live].map(|text| text.map(|text| certwire::parse(text, None).unwrap()));
    let (output, findings) = transform(
        input,
        &Options { sight: Sight { second_render: again, cluster: live, ..Sight::default() }, ..options("{}") },
    );
    (output.unwrap_or_else(|| panic!("{findings:#?}")), findings)
}

fn once(input: &str) -> String {
    seeing(input, None, None).0
}

fn twice(render: impl Fn() -> String) -> String {
    seeing(&render(), Some(&render()), None).0
}

fn find(output: &str, kind: &str, name: &str) -> Yaml {
    let is_meant =
        |object: &Yaml| object["kind"].as_str() == Some(kind) && object["metadata"]["name"].as_str() == Some(name);
    objects(output).into_iter().find(is_meant).unwrap()
}

fn pod_annotations(output: &str) -> Yaml {
    find(output, "Deployment", "guard")["spec"]["template"]["metadata"]["annotations"].clone()
}

fn entry(output: &str, secret: &str, name: &str) -> Vec<Certificate> {
    certificates(find(output, "Secret", secret)["data"][name].as_str().unwrap())
}

#[test]
fn the_hashes_leave_out_what_lies_beside_the_certificate() {
    let beside = || [("password", noise()), ("session.pem", helm_made("session", &[], None, false, FRESH).key)];
    let [one, two] = [(); 2].map(|()| once(&render("", &beside(), FRESH)));
    assert!(pod_annotations(&one)["certwire.dev/hash"].as_str().is_some());
    assert_eq!(pod_annotations(&one), pod_annotations(&two));
    assert_eq!(find(&one, "Secret", "guard-tls")["metadata"], find(&two, "Secret", "guard-tls")["metadata"]);
}

#[test]
fn output_of_the_first_release_keeps_its_keys_without_a_seed() {
    let stored = include_str!("stored-by-0.1.yaml");
    let (output, findings) = transform(stored, &Options { seeding: Seeding::None, ..options("{}") });
    let output = output.unwrap_or_else(|| panic!("{findings:#?}"));
    let key = |text: &str| find(text, "Secret", "guard-tls")["stringData"]["tls.key"].as_str().unwrap().to_owned();
    assert_eq!(key(&output), key(stored));
}

#[test]
fn a_tls_checksum_follows_the_certificate_and_nothing_else() {
    let chart = || reading_login(&render(&random("checksum/tls"), &[], FRESH)) + &login();
    assert_eq!(pod_annotations(&once(&chart())), pod_annotations(&once(&chart())));
    let elsewhere = transform(&chart(), &options("{cluster: west}")).0.unwrap();
    assert_ne!(pod_annotations(&once(&chart()))["checksum/tls"], pod_annotations(&elsewhere)["checksum/tls"]);
}

#[test]
fn a_tls_checksum_stays_where_the_chart_made_no_certificate() {
    let output = once(&guard("checksum/tls: steady"));
    assert_eq!(pod_annotations(&output)["checksum/tls"].as_str(), Some("steady"));
    assert_eq!(once(&output), output);
}

#[test]
fn rollme_follows_every_store_and_nothing_else() {
    let pod = |mode, token| {
        pod_annotations(&once(
            &(render(&random("rollme"), &[], FRESH) + &settings(mode) + &secret("api", &[("t", token)])),
        ))
    };
    assert_eq!(pod("audit", "a"), pod("audit", "a"));
    assert_ne!(pod("audit", "a"), pod("enforce", "a"));
    assert_ne!(pod("audit", "a"), pod("audit", "b"));
}

#[test]
fn other_annotations_stay_unless_a_second_render_shows_them_to_be_random() {
    let steady = || reading_login(&render("checksum/config: steady, rollme: fixed", &[], FRESH)) + &login();
    assert_eq!(pod_annotations(&once(&steady()))["checksum/config"].as_str(), Some("steady"));
    assert!(twice(steady).contains("checksum/config: steady, rollme: fixed"));

    let pod = |mode| pod_annotations(&twice(|| render(&random("rollout"), &[], FRESH) + &settings(mode) + &login()));
    assert_eq!(pod("audit"), pod("audit"));
    assert_ne!(pod("audit"), pod("enforce"));
}

#[test]
fn a_random_annotation_stays_if_the_pod_needs_it() {
    let downward = "          env: [{name: ID, valueFrom: {fieldRef: {fieldPath: \"metadata.annotations['id']\"}}}]\n          ports:";
    let charts: [&dyn Fn() -> String; 3] = [
        &|| reading_login(&render(&random("id"), &[], FRESH)) + &login(),
        &|| render(&random("id"), &[], FRESH).replace("          ports:", downward),
        &|| render(&format!("id: '2027-01-01 12:00:00.{}'", fastrand::u64(..)), &[], FRESH),
    ];
    for chart in charts {
        let input = chart();
        assert_eq!(pod_annotations(&seeing(&input, Some(&chart()), None).0)["id"], pod_annotations(&input)["id"]);
    }
}

#[test]
fn a_second_render_decides_whatever_the_age() {
    assert_eq!(twice(|| render("", &[], OLD)), once(&render("", &[], FRESH)));
    let supplied = render("", &[], FRESH);
    let (output, findings) = seeing(&supplied, Some(&supplied), None);
    assert_eq!(output, supplied);
    assert!(findings.iter().all(|finding| finding.severity == Severity::Info));
}

#[test]
fn a_certificate_that_is_left_for_its_age_is_a_warning() {
    let old = render("", &[], OLD);
    let (output, findings) = seeing(&old, None, None);
    assert_eq!((output, findings[0].code, findings[0].severity), (old, Code::LeftAlone, Severity::Warning));
}

#[test]
fn a_running_secret_of_certwires_stays_certwires() {
    let supplied = render("", &[], FRESH);
    let running = once(&supplied);
    assert_eq!(seeing(&supplied, Some(&supplied), Some(&running)).0, running);
    assert_eq!(seeing(&render("", &[], OLD), None, Some(&running)).0, running);
}

#[test]
fn a_render_of_something_else_is_refused() {
    let other = settings("audit");
    let again = Some(certwire::parse(&other, None).unwrap());
    let (output, findings) = transform(
        &render("", &[], OLD),
        &Options { sight: Sight { second_render: again, ..Sight::default() }, ..options("{}") },
    );
    assert_eq!((output, findings[0].code), (None, Code::BadCall));
}

#[test]
fn a_self_signed_signer_stays_self_signed_and_its_copy_has_its_key() {
    let signer = helm_made("tokens", &[], None, false, FRESH);
    let input = secret("signer", &[("sign.crt", &signer.certificate), ("sign.key", &signer.key)])
        + &secret("verifier", &[("verify.crt", &signer.certificate)]);
    let output = once(&input);
    let own = entry(&output, "signer", "sign.crt");
    assert!(own.len() == 1 && own[0].mark().is_some() && own[0].is_signed_by(&own[0]));
    assert_eq!(entry(&output, "verifier", "verify.crt"), own);
    assert_eq!(once(&output), output);

    let as_a_client = once(&input.replace("name: verifier", "name: client-ca"));
    assert!(entry(&as_a_client, "client-ca", "verify.crt")[0].profile().is_ca);
}

#[test]
fn a_certificate_with_a_copy_that_is_no_pem_stays() {
    let chart = render("", &[], FRESH);
    let der = entry(&chart, "guard-tls", "tls.crt")[0].der().to_vec();
    let with_colons: Vec<_> = sha1::Sha1::digest(&der).iter().map(|byte| format!("{byte:02X}")).collect();
    for copy in [format!("<X509>{}</X509>", base64(&der)), hex::encode(Sha256::digest(&der)), with_colons.join(":")] {
        for holder in [settings(&copy), secret("pins", &[("pin", &copy)])] {
            let input = chart.clone() + &holder;
            let (output, findings) = seeing(&input, None, None);
            assert_eq!(output, input);
            assert!(findings[0].message.contains("not PEM"), "{findings:#?}");
        }
    }
}

#[test]
fn a_key_stays_if_another_certificate_is_for_it_too() {
    let ca = helm_made("guard-ca", &[], None, true, FRESH);
    let reissued = CertificateParams::default().self_signed(ca.signer.key()).unwrap();
    let input = secret("ca", &[("tls.crt", ca.certificate), ("tls.key", ca.key)])
        + &secret("trust", &[("ca.crt", pem("CERTIFICATE", reissued.der(), "\n"))]);
    let (output, findings) = seeing(&input, None, None);
    assert_eq!(output, input);
    assert_eq!(findings[0].reason.unwrap().to_string(), "shared-key");
}

#[test]
fn the_ca_that_signs_comes_first_in_each_step_of_a_move() {
    let (chart, mut running) = (render("", &[], FRESH), render("", &[], OLD));
    for step in 1..=2 {
        running = seeing(&chart, None, Some(&running)).0;
        let webhook = find(&running, "ValidatingWebhookConfiguration", "guard");
        let bundle = certificates(webhook["webhooks"][0]["clientConfig"]["caBundle"].as_str().unwrap());
        for cas in [bundle, entry(&running, "guard-tls", "ca.crt")] {
            assert!(cas.len() == 2 && entry(&running, "guard-tls", "tls.crt")[0].is_signed_by(&cas[0]), "step {step}");
        }
    }
}

#[test]
fn only_a_hook_of_helms_shows_that_hooks_are_in_the_stream() {
    let with_hook = |annotation| {
        let account =
            format!("apiVersion: v1\nkind: ServiceAccount\nmetadata: {{name: a, annotations: {{{annotation}}}}}\n");
        transform(&format!("{}---\n# Source: chart/a.yaml\n{account}", guard("")), &options("{}"))
    };
    assert_eq!(with_hook("argocd.argoproj.io/hook: Skip").1[0].code, Code::HooksHidden);
    assert!(with_hook("helm.sh/hook: pre-delete").0.is_some());
}

#[test]
fn clients_need_an_instance_and_an_empty_one_is_none() {
    let clients = "clients: [{name: admin, secret: admin}]";
    let output = |instance: &str| transform(WEBHOOK, &options(&format!("{{{instance}{clients}}}")));
    assert_eq!(output("").1[0].code, Code::BadConfig);
    let key = |instance| entry(&output(instance).0.unwrap(), "admin", "tls.crt")[0].public_key().clone();
    assert_ne!(key("instance: one, "), key("instance: two, "));
    let server = |output: &str| entry(output, "guard-certwire", "tls.crt");
    assert_eq!(server(&output("instance: '', ").0.unwrap()), server(&once(WEBHOOK)));
}
