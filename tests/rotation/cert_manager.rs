//! What a dump, or the rest of the stream, decides about a Certificate.

use certwire::pki::LONGEST_CHAIN;
use certwire::{Code, Finding, Options, Presence, Seeding, Severity, Sight};

use crate::common::{HOST, Pair};
use crate::foreign::{certificate, chart, issuer, self_signed, trusting, under_a_ca};
use crate::state::{Deploy, NOW, SEED, State, assert_no_gap};

const NEVER: &str = "commonName: root, privateKey: {rotationPolicy: Never}";
const ANNOTATION: &str = "cert-manager.io/issuer: self";

fn crd(name: &str, annotations: &str, spec: &str) -> String {
    format!(
        "---\napiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\n\
         metadata: {{name: {name}, annotations: {{{annotations}}}}}\nspec: {{{spec}}}\n"
    )
}

fn cert_manager() -> String {
    crd("issuers.cert-manager.io", "", "")
}

/// A CRD that asks for the CA of `guard-tls`.
fn asking(has_webhook: bool) -> String {
    let conversion =
        "conversion: {strategy: Webhook, webhook: {clientConfig: {service: {name: guard, namespace: shop}}}}";
    crd(
        "carts.example.com",
        "cert-manager.io/inject-ca-from: shop/guard-tls",
        if has_webhook { conversion } else { "" },
    )
}

fn ingress(name: &str, annotations: &str, secrets: &[&str]) -> String {
    let tls: String = secrets.iter().map(|secret| format!("{{hosts: [a.example], secretName: {secret}}}, ")).collect();
    format!(
        "---\napiVersion: networking.k8s.io/v1\nkind: Ingress\n\
         metadata: {{name: {name}, namespace: shop, annotations: {{{annotations}}}}}\nspec: {{tls: [{tls}]}}\n"
    )
}

fn web(name: &str, issuer: &str) -> String {
    certificate(name, issuer, "dnsNames: [a.example]")
}

/// The manifests of an install whose CA has these fields, and what cert-manager has made of it.
fn managed(fields: &str) -> (Deploy, String) {
    let ca = Pair::ca("root", None);
    let secrets = ca.secret("root", &ca) + &Pair::leaf(HOST, Some(&ca)).secret("guard-tls", &ca);
    let manifests = under_a_ca(fields).replace("privateKey: {algorithm: ECDSA}, isCA", "isCA");
    (Deploy::of(&manifests), trusting(&chart(), &ca) + &secrets)
}

impl State {
    fn has(&self, kind: &str, name: &str) -> bool {
        self.text.contains(&format!("kind: {kind}\nmetadata: {{name: {name},"))
    }

    fn fills(&self, secret: &str) -> bool {
        self.keys.contains_key(&format!("Secret/{secret}/data/tls.key")) && !self.has("Certificate", secret)
    }

    fn leaves(&self, secret: &str) -> bool {
        !self.keys.contains_key(&format!("Secret/{secret}/data/tls.key")) && self.has("Certificate", secret)
    }

    fn saying(&self, text: &str) -> &Finding {
        let found = self.findings.iter().find(|finding| finding.message.contains(text));
        found.unwrap_or_else(|| panic!("nothing says `{text}`: {:#?}", self.findings))
    }

    fn is_self_signed(&self, secret: &str) -> bool {
        let [own, ca] = ["tls.crt", "ca.crt"].map(|entry| &self.certificates[&format!("Secret/{secret}/data/{entry}")]);
        own == ca && own[0].is_signed_by(&own[0])
    }
}

fn codes_where(cert_manager: Presence, manifests: &str) -> Vec<Code> {
    let sight = Sight { cert_manager, ..Sight::default() };
    let options =
        Options { sight, seeding: Seeding::Seeds(SEED.parse().unwrap()), ..Options::at(NOW.parse().unwrap()) };
    let outcome = certwire::transform(&certwire::parse(manifests, None).unwrap(), &options);
    outcome.findings.iter().map(|finding| finding.code).collect()
}

#[test]
fn a_host_that_sees_cert_manager_leaves_certificates_and_a_dump_takes_them() {
    let (manifests, live) = self_signed();
    assert!(codes_where(Presence::Installed, &manifests).iter().all(|code| *code == Code::LeftAlone));
    assert_eq!(codes_where(Presence::Absent, &manifests), []);
    assert!(Deploy::of(&manifests).onto(&(live + &cert_manager())).fills("guard-tls"));
}

#[test]
fn api_versions_tell_whether_cert_manager_is_there() {
    let of = |versions: &[&str]| Presence::of_cert_manager(&Vec::from_iter(versions.iter().map(|it| it.to_string())));
    assert_eq!(of(&["v1", "cert-manager.io/v1"]), Presence::Installed);
    assert_eq!(of(&["v1", "trust.cert-manager.io/v1alpha1"]), Presence::Absent);
    assert_eq!(of(&[]), Presence::Unknown);
}

#[test]
fn a_ca_issuer_stays_only_in_a_cluster_that_is_known_to_hold_it() {
    let (deploy, live) = managed("commonName: root");
    for sign in [cert_manager(), issuer("other")] {
        let state = deploy.onto(&(live.clone() + &sign));
        assert!(state.has("Issuer", "root") && !state.has("Issuer", "self") && state.fills("root"));
        assert!(state.findings.iter().all(|finding| finding.code != Code::IssuerRemoved));
    }
    for state in [deploy.fresh(), deploy.onto(&live), deploy.onto(&(live + &asking(false)))] {
        let warning = state.saying("certwire removes Issuer/shop/root");
        assert_eq!((warning.code, warning.severity), (Code::IssuerRemoved, Severity::Warning));
        assert!(!state.has("Issuer", "root"));
    }
}

#[test]
fn an_ingress_whose_secrets_are_all_filled_orders_nothing_more() {
    for annotation in [ANNOTATION, "cert-manager.io/cluster-issuer: acme", "kubernetes.io/tls-acme: 'true'"] {
        let manifests =
            issuer("self") + &web("a", "self") + &web("b", "self") + &ingress("web", annotation, &["a", "b"]);
        let state = Deploy::of(&manifests).fresh();
        assert!(state.fills("a") && state.fills("b") && !state.has("Issuer", "self"), "{annotation}");
        assert!(!state.text.contains(annotation));
        assert_eq!(Deploy::of(&state.text).fresh().text, state.text);
    }
}

#[test]
fn an_ingress_with_another_secret_keeps_its_certificates_and_those_beside_them() {
    let chained = ingress("one", ANNOTATION, &["a", "acme"]) + &ingress("two", ANNOTATION, &["a", "b"]);
    let manifests = issuer("self") + &web("a", "self") + &web("b", "self") + &web("c", "self") + &chained;
    for manifests in [manifests.clone(), manifests.clone() + &web("acme", "lets-encrypt")] {
        let state = Deploy::of(&manifests).fresh();
        assert!(state.leaves("a") && state.leaves("b") && state.fills("c") && state.has("Issuer", "self"));
        assert_eq!(state.text.matches(ANNOTATION).count(), 2);
    }
    let without_cert_manager = Deploy::of(&manifests).onto(&asking(false));
    assert!(without_cert_manager.fills("a") && without_cert_manager.fills("b"));
}

#[test]
fn a_skipped_ingress_keeps_its_certificate() {
    let manifests = issuer("self") + &web("a", "self") + &ingress("web", ANNOTATION, &["a"]);
    assert_eq!(Deploy::of(&manifests).with("skip: [Ingress/web]").fresh().text, manifests);
}

#[test]
fn a_gateway_counts_only_the_listeners_that_cert_manager_serves() {
    for (kind, other, is_served) in [
        ("Gateway", "hostname: b.example, tls: {certificateRefs: [{name: b}]}", true),
        ("ListenerSet", "hostname: b.example, tls: {certificateRefs: [{name: b, namespace: shop}]}", true),
        ("Gateway", "tls: {certificateRefs: [{name: b}]}", false),
        ("Gateway", "hostname: b.example, tls: {mode: Passthrough, certificateRefs: [{name: b}]}", false),
        ("Gateway", "hostname: b.example, tls: {certificateRefs: [{name: b, namespace: mall}]}", false),
    ] {
        let gateway = format!(
            "---\napiVersion: gateway.networking.k8s.io/v1\nkind: {kind}\n\
             metadata: {{name: web, namespace: shop, annotations: {{{ANNOTATION}}}}}\n\
             spec: {{listeners: [{{hostname: a.example, tls: {{certificateRefs: [{{name: a}}]}}}}, {{{other}}}]}}\n"
        );
        let state = Deploy::of(&(issuer("self") + &web("a", "self") + &gateway)).fresh();
        assert_eq!([state.leaves("a"), state.text.contains(ANNOTATION), !state.fills("a")], [is_served; 3], "{other}");
    }
}

#[test]
fn a_crd_out_of_reach_keeps_the_certificate_and_its_running_ca() {
    let (deploy, live) = managed("commonName: root");
    let live = live + &cert_manager();
    let state = deploy.onto(&(live.clone() + &asking(true)));
    assert_eq!(state.text, deploy.manifests);
    state.saying("CustomResourceDefinition/carts.example.com asks cert-manager to inject this CA");
    state.saying("is the running CA of Certificate/shop/guard-tls");

    assert!(deploy.onto(&(live.clone() + &asking(false))).fills("guard-tls"));
    let with_the_crd = deploy.reading(&(deploy.manifests.clone() + &asking(true)));
    assert!(with_the_crd.onto(&(live + &asking(true))).fills("guard-tls"));
}

#[test]
fn a_crd_out_of_reach_is_refused_where_nobody_can_serve_it() {
    let (code, text) = Deploy::of(&self_signed().0).refusal(&asking(true));
    assert!(code == Code::BundleMissing && text.contains("--include-crds"), "{code}: {text}");
}

#[test]
fn no_reason_to_stand_back_lets_go_of_a_secret_that_certwire_has_written() {
    let (manifests, live) = self_signed();
    let deploy = Deploy::of(&manifests);
    let shared = deploy.reading(&(manifests.clone() + &ingress("web", ANNOTATION, &["guard-tls", "acme"])));
    for running in [deploy.onto(&live).text, deploy.fresh().text] {
        let next = deploy.onto(&running);
        let with_cert_manager = running.clone() + &cert_manager();
        for state in [
            deploy.onto(&(running + &asking(true))),
            deploy.onto(&(with_cert_manager.clone() + &asking(true))),
            shared.onto(&with_cert_manager),
        ] {
            assert!(state.fills("guard-tls") && state.certificates == next.certificates);
        }
    }
}

#[test]
fn what_cert_manager_signs_with_a_ca_of_ours_is_not_ours() {
    let manifests = under_a_ca("commonName: root") + &web("a", "root") + &ingress("web", ANNOTATION, &["a", "acme"]);
    let deploy = Deploy::of(&manifests);
    let first = deploy.fresh();
    assert!(first.fills("root") && first.leaves("a") && first.has("Issuer", "root"));

    let ca = &first.certificates["Secret/root/data/tls.crt"][0];
    let key = first.keys["Secret/root/data/tls.key"].der(certwire::pki::KeyEncoding::Pkcs8).to_vec();
    let mut params = rcgen::CertificateParams::default();
    params.distinguished_name = rcgen::DistinguishedName::new();
    let name = rcgen::DnValue::PrintableString("root".try_into().unwrap());
    params.distinguished_name.push(rcgen::DnType::CommonName, name);
    let signer = rcgen::Issuer::new(params, rcgen::KeyPair::try_from(&key[..]).unwrap());
    let ca = Pair { certificate: certwire::pki::pem("CERTIFICATE", ca.der(), "\n"), key: String::new(), signer };
    let ordered = Pair::leaf("a.example", Some(&ca)).secret("a", &ca);
    assert!(deploy.onto(&(first.text + &ordered)).leaves("a"));
}

/// The three deploys after `live`.
fn moved(deploy: &Deploy, live: &str) -> Vec<State> {
    let next = |state: &State| Some(deploy.onto(&state.text));
    std::iter::successors(Some(State::of(live)), next).take(4).collect()
}

#[test]
fn a_running_ca_that_never_rotates_is_in_use_until_it_is_adopted() {
    let (deploy, live) = managed(NEVER);
    let (code, text) = deploy.refusal(&live);
    assert!(code == Code::KeyInUse && text.contains("`adopt: [shop/root]`"), "{code}: {text}");
    assert_eq!(deploy.with("skip: [Certificate/shop/root]").onto(&live).text, deploy.manifests);

    let states = moved(&deploy.with("adopt: [shop/root]"), &live);
    assert!(!assert_no_gap(&states, deploy.now).is_empty());
    assert_eq!(deploy.refusal(&states[1].text).0, Code::KeyInUse);
    assert_eq!(deploy.onto(&states[2].text).text, deploy.fresh().text);

    let (ordinary, live) = managed("commonName: root");
    assert_eq!(ordinary.onto(&live).step(), 1);
}

#[test]
fn a_running_key_that_is_not_for_tls_is_in_use_until_it_is_adopted() {
    let deploy = Deploy::of(&(issuer("self") + &certificate("tokens", "self", "commonName: tokens")));
    let signer = Pair::new("tokens", None, |_| {});
    let live = signer.secret("tokens", &signer);
    assert_eq!(deploy.refusal(&live).0, Code::KeyInUse);
    let states = moved(&deploy.with("adopt: [tokens]"), &live);
    assert_eq!(states[3].text, deploy.fresh().text);
    assert_eq!(deploy.onto(&states[3].text).text, states[3].text);
    assert_eq!(deploy.with("adopt: [token]").refusal(&live).0, Code::BadConfig);

    let client =
        Pair::new("tokens", None, |it| it.extended_key_usages = vec![rcgen::ExtendedKeyUsagePurpose::ClientAuth]);
    assert_eq!(deploy.onto(&client.secret("tokens", &client)).step(), 1);
}

#[test]
fn a_self_signed_certificate_gets_a_ca_only_for_tls() {
    let with =
        |fields: &str| issuer("self") + &certificate("guard-tls", "self", &format!("commonName: guard, {fields}"));
    for (fields, beside, stays) in [
        ("", String::new(), true),
        ("usages: [digital signature]", String::new(), true),
        ("usages: [client auth]", String::new(), false),
        ("uris: ['spiffe://shop/guard']", String::new(), false),
        ("", asking(true), false),
        ("", format!("---\n{}", chart()), false),
    ] {
        let state = Deploy::of(&(with(fields) + &beside)).fresh();
        assert_eq!(state.is_self_signed("guard-tls"), stays, "{fields}{beside}");
        assert_eq!(Deploy::of(&state.text).fresh().text, state.text);
    }

    let (deploy, with_a_ca) = (Deploy::of(&with("")), Deploy::of(&with("usages: [client auth]")).fresh());
    let ca = |state: &State| state.certificates["Secret/guard-tls/data/ca.crt"].clone();
    assert_eq!(ca(&deploy.onto(&with_a_ca.text)), ca(&with_a_ca));
    assert_eq!(ca(&Deploy::of(&(with("") + "---\n" + &with_a_ca.text)).fresh()), ca(&with_a_ca));
}

#[test]
fn a_long_common_name_is_left_out_only_if_it_is_a_san() {
    let state = |name: &str, san: &str| {
        Deploy::of(&(issuer("self") + &certificate("a", "self", &format!("commonName: {name}, dnsNames: [{san}]"))))
            .fresh()
    };
    let common_name = |state: State| state.certificates["Secret/a/data/tls.crt"][0].profile().subject.common_name();
    let [longest, long] = [56, 57].map(|length| "w".repeat(length) + ".example");
    assert_eq!(common_name(state(&longest, &longest)), Some(longest.clone()));
    assert_eq!(common_name(state(&long, &long)), None);
    let refused = state(&long, &longest);
    assert!(refused.leaves("a"));
    refused.saying("over 64 bytes");
}

#[test]
fn advice_about_an_issuer_is_valid_yaml() {
    let advice = |name: &str| Deploy::of(&web("a", name)).fresh().saying("to cert-manager").fix.clone().unwrap();
    assert_eq!(advice("''"), "set `issuerRef.name`");
    assert!(advice("acme").contains("`issuers: {acme: default}`"));
    for name in ["'a: b'", "'no'", "'1'", "'a,b}'", "'#'", r#"'"'"#] {
        let deploy = Deploy::of(&web("a", name)).with(advice(name).split('`').nth(1).unwrap());
        assert!(deploy.fresh().fills("a"), "{name}");
    }
}

/// The webhook under this many CAs, each before the one that signs it. `top` signs the highest.
fn chain(cas: usize, top: &str) -> String {
    let link = |level: usize| {
        let (name, above) =
            (format!("ca-{level}"), if level == cas { top.into() } else { format!("ca-{}", level + 1) });
        issuer(&name) + &certificate(&name, &above, &format!("isCA: true, commonName: {name}"))
    };
    let leaf = certificate("guard-tls", "ca-1", &format!("dnsNames: [{HOST}]"));
    chart() + &issuer("self") + &leaf + &(1..=cas).map(link).collect::<String>()
}

#[test]
fn a_long_chain_is_issued_up_to_the_limit() {
    for cas in [20, LONGEST_CHAIN - 1] {
        let state = Deploy::of(&chain(cas, "self")).fresh();
        assert_eq!(state.certificates["Secret/guard-tls/data/tls.crt"].len(), cas);
        let bundle = &state.certificates["ValidatingWebhookConfiguration/guard/webhooks/0/clientConfig/caBundle"];
        assert_eq!(*bundle, state.certificates[&format!("Secret/ca-{cas}/data/tls.crt")]);
    }
    let state = Deploy::of(&chain(LONGEST_CHAIN, "self")).fresh();
    assert!(state.leaves("guard-tls") && state.fills("ca-1"));
    state.saying(&format!("the chain has {} certificates", LONGEST_CHAIN + 1));
}

#[test]
fn the_longest_chain_comes_back_unchanged() {
    let first = Deploy::of(&chain(LONGEST_CHAIN - 1, "self")).fresh().text;
    assert!(Deploy::of(&first).fresh().text == first);
}

#[test]
fn a_loop_of_any_length_is_called_one() {
    for cas in [1, 3, LONGEST_CHAIN + 5] {
        let manifests = chain(cas, "ca-1");
        let state = Deploy::of(&manifests).fresh();
        assert_eq!(state.text, manifests);
        assert_eq!(state.findings.iter().filter(|note| note.message.ends_with("is a loop")).count(), cas + 1);
    }
}

#[test]
fn the_warning_about_a_removed_issuer_names_each_way_to_keep_it() {
    let (deploy, _) = managed("commonName: root");
    let fix = deploy.fresh().saying("certwire removes Issuer/shop/root").fix.clone().unwrap();
    for way in ["`--disable cert-manager`", "`--from-cluster`", "`--live`", "Under Helm"] {
        assert!(fix.contains(way), "{way}: {fix}");
    }
    // `--from-cluster` and Helm tell the transform this.
    let manifests = under_a_ca("commonName: root");
    assert!(codes_where(Presence::Unknown, &manifests).contains(&Code::IssuerRemoved));
    assert!(!codes_where(Presence::Installed, &manifests).contains(&Code::IssuerRemoved));
}
