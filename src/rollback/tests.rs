//! What the tests on a real API server do not reach: peers, cleanups, and what is broken already.

use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use serde_json::json;

use super::*;
use crate::kube::{self, Ref, Store, encode_base64};
use crate::pki::pem;

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

/// A CA, and one pair under it.
struct Pki {
    ca: String,
    certificate: String,
    key: String,
}

fn pki(name: &str) -> Pki {
    let (mut ca, ca_key, key) =
        (CertificateParams::default(), KeyPair::generate().unwrap(), KeyPair::generate().unwrap());
    ca.distinguished_name.push(DnType::CommonName, name);
    ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let anchor = ca.self_signed(&ca_key).unwrap();
    let leaf = CertificateParams::new(["guard.shop.svc".into()]).unwrap();
    let leaf = leaf.signed_by(&key, &Issuer::new(ca, ca_key)).unwrap();
    Pki {
        ca: pem("CERTIFICATE", anchor.der(), "\n") + "\n",
        certificate: pem("CERTIFICATE", leaf.der(), "\n"),
        key: pem("PRIVATE KEY", key.serialized_der(), "\n"),
    }
}

fn cas(trusted: &[&Pki]) -> String {
    trusted.iter().map(|pki| pki.ca.as_str()).collect()
}

/// Pods that hold a pair in a Secret of certwire's, and take the CAs of their peers from a ConfigMap.
fn pods(secret: &str, held: &Pki, trusted: &[&Pki]) -> String {
    let (pair, cas) = (json!({"tls.crt": held.certificate, "tls.key": held.key}), json!(cas(trusted)));
    format!(
        "---
{{apiVersion: v1, kind: Secret, metadata: {{name: {secret}, annotations: {{certwire.dev/hash: a}}}}, stringData: {pair}}}
---
{{apiVersion: v1, kind: ConfigMap, metadata: {{name: peers}}, data: {{ca.crt: {cas}}}}}
---
{{apiVersion: v1, kind: Service, metadata: {{name: guard}}, spec: {{selector: {{app: guard}}, ports: [{{port: 443}}]}}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{name: guard}}
spec:
  template:
    metadata: {{labels: {{app: guard}}}}
    spec:
      containers: [{{name: a, volumeMounts: [{{name: tls, mountPath: /certs}}, {{name: peers, mountPath: /peers}}]}}]
      volumes: [{{name: tls, secret: {{secretName: {secret}}}}}, {{name: peers, configMap: {{name: peers}}}}]
"
    )
}

fn webhook(trusted: &[&Pki]) -> String {
    let mut config = json!({"service": {"name": "guard", "namespace": "shop"}});
    if !trusted.is_empty() {
        config["caBundle"] = json!(encode_base64(cas(trusted).as_bytes()));
    }
    format!(
        "---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {{name: guard}}
webhooks: [{{name: a, clientConfig: {config}}}]
"
    )
}

fn judge<T>(
    running: &str,
    revisions: &[&str],
    ask: impl for<'m> Fn(Position<'m>, &'m [Manifests<'m>]) -> Result<T>,
) -> T {
    let streams: Vec<_> = revisions.iter().map(|text| kube::parse(text, None).unwrap()).collect();
    let revisions: Vec<_> = streams.iter().map(|stream| Manifests::new(stream, "shop").unwrap()).collect();
    let running = State::of(&kube::parse(running, None).unwrap(), "shop").unwrap();
    ask(Position { running, current: &revisions[0] }, &revisions).unwrap()
}

fn harm(running: &str, current: &str, target: &str) -> Option<Harm> {
    judge(running, &[current, target], |at, revisions| at.harm_of_rollback(&revisions[1], NOW))
}

#[test]
fn peers_go_back_one_step_at_a_time() {
    let (old, new) = (&pki("old"), &pki("new"));
    let [start, trust, switch, finish] = [(old, &[old][..]), (old, &[old, new]), (new, &[new, old]), (new, &[new])]
        .map(|(held, cas)| pods("tls", held, cas));
    let (peers, secret) =
        (Store { kind: kube::StoreKind::ConfigMap, name: Ref::new("shop", "peers") }, Ref::new("shop", "tls"));
    assert_eq!(harm(&switch, &switch, &start), Some(Harm::RunningUntrusted(peers.clone().into_name(), secret.clone())));
    assert_eq!(harm(&finish, &finish, &trust), Some(Harm::RestoredUntrusted(peers.into_name(), secret)));

    let way = |history: &[&str]| judge(&finish, history, |at, revisions| way_back(at.running, revisions, NOW));
    assert_eq!(way(&[&finish, &finish, &switch, &switch, &trust, &start]), Some(vec![3, 4, 5]));
    assert_eq!(way(&[&finish, &switch, &start]), None);
}

#[test]
fn a_bundle_is_emptied_only_if_the_current_revision_sets_it() {
    let ca = &pki("ca");
    let [filled, bare] = [&[ca][..], &[]].map(|trusted| pods("tls", ca, &[]) + &webhook(trusted));
    assert!(matches!(harm(&filled, &filled, &bare), Some(Harm::BundleEmptied(_))));
    assert_eq!(harm(&filled, &bare, &bare), None);
}

#[test]
fn what_is_broken_may_be_rolled_back() {
    let (old, new) = (&pki("old"), &pki("new"));
    let [target, broken, working] =
        [(old, old), (new, old), (new, new)].map(|(held, ca)| pods("tls", held, &[]) + &webhook(&[ca]));
    assert_eq!(harm(&broken, &working, &target), None);
    assert!(matches!(harm(&working, &working, &target), Some(Harm::RunningUntrusted(..))));
}

#[test]
fn a_cleanup_may_not_delete_the_secret_that_a_key_has_moved_to() {
    let ca = &pki("ca");
    let [before, renamed] = ["tls", "other-tls"].map(|secret| pods(secret, ca, &[]) + &webhook(&[ca]));
    let undo = |rolls_back: bool| {
        judge(&before, &[&before, &renamed], |at, revisions| {
            let undo = Undo { cleans_up: true, rolls_back_to: rolls_back.then(|| &revisions[0]) };
            at.harm_of_undoing(&revisions[1], &undo, NOW)
        })
    };
    assert_eq!(undo(false), Some(Harm::SecretMissing(Ref::new("shop", "other-tls"))));
    assert_eq!(undo(true), None);
}
