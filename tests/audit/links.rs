//! Findings about everything around the handshake.

use crate::support::*;

const UPDATER: &str = "---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: guard}
rules: [{apiGroups: [admissionregistration.k8s.io], resources: ['*'], verbs: [update]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: guard}
roleRef: {kind: ClusterRole, name: guard}
subjects: [{kind: ServiceAccount, name: default, namespace: shop}]
";

#[test]
fn bundle_missing() {
    assert_snapshot("bundle_missing", check(BARE));
    assert_eq!(codes(&dumped(BARE)), ["error bundle-missing"]);
}

#[test]
fn a_bundle_that_someone_will_fill_is_a_finding_only_in_a_dump() {
    for manifests in [injected(BARE, "cert-manager.io/inject-ca-from: shop/guard"), format!("{BARE}{UPDATER}")] {
        assert_eq!(codes(&manifests), [""; 0]);
        assert_eq!(codes(&dumped(&manifests)), ["warning bundle-missing"]);
    }
    let with_outside_roles = BARE.replace("      containers:", "      serviceAccountName: mine\n      containers:");
    assert_eq!(codes(&with_outside_roles), [""; 0]);
}

#[test]
fn an_unexpanded_variable_is_pointed_at() {
    let asking = |value: &str| injected(BARE, &format!("cert-manager.io/inject-ca-from: '{value}'"));
    assert_snapshot("an_unexpanded_variable", check(&asking("$(NAMESPACE)/$(NAME)")));
    assert!(check(&asking("guard")).contains("is not NAMESPACE/NAME"));
    let with_outside_roles =
        asking("${NS}/guard").replace("      containers:", "      serviceAccountName: mine\n      containers:");
    assert_eq!(codes(&with_outside_roles), ["warning bundle-missing"]);
}

#[test]
fn a_service_that_leads_outside_needs_a_bundle_too() {
    for spec in ["type: ExternalName\n  externalName: guard.example.com", "type: ClusterIP"] {
        let outside = |manifests: &str| manifests.replacen("selector: {app: guard}", spec, 1);
        assert_eq!(codes(&outside(BARE)), ["warning bundle-missing"]);
        assert_eq!(codes(&outside(&working())), [""; 0]);
        assert_eq!(codes(&outside(&injected(BARE, "cert-manager.io/inject-ca-from: shop/guard"))), [""; 0]);
    }
}

#[test]
fn an_empty_secret_needs_someone_to_fill_it() {
    let empty = |bundle: &str| webhook(bundle, &[("tls.crt", ""), ("tls.key", "")]);
    let ca = Pair::ca("shop CA", None);
    assert_snapshot("an_empty_secret", check(&empty(&ca.certificate)));
    assert_eq!(codes(&(empty("") + &filler())), [""; 0]);
}

fn filler() -> String {
    UPDATER.replace("verbs: [update]}", "verbs: [update]}, {apiGroups: [''], resources: [secrets], verbs: [update]}")
}

#[test]
fn a_bundle_that_the_operator_will_overwrite() {
    let stale = webhook(&Pair::ca("shop CA", None).certificate, &[("tls.crt", ""), ("tls.key", "")]) + &filler();
    assert_eq!(codes(&stale), ["warning bundle-contested"]);
    assert_snapshot("bundle_contested", check(&format!("{BARE}      caBundle: Cg==\n{UPDATER}")));
    assert_eq!(codes(&(working() + &filler())), [""; 0], "it signs what is served");
}

#[test]
fn an_encrypted_secret_is_taken_on_trust() {
    let sealed = "ENC[AES256_GCM,data:AAAA,iv:AAAA,tag:AAAA,type:str]";
    let manifests = mounting(&Pair::ca("shop CA", None).certificate) + &secret("guard-tls", &[] as &[(&str, &str)]);
    let with = |entries: &[&str]| {
        manifests.clone() + &String::from_iter(entries.iter().map(|it| format!("  {it}: {sealed}\n")))
    };
    assert_eq!(codes(&with(&["tls.crt", "tls.key"])), [""; 0]);
    assert_eq!(codes(&with(&["tls.crt"])), ["error entry-missing"], "names are not encrypted");
}

#[test]
fn a_secret_that_is_made_for_one_route_is_there_for_the_others() {
    let maker = UPDATER
        .replace("verbs: [update]}", "verbs: [update]}, {apiGroups: [''], resources: [secrets], verbs: [create]}");
    let other = "---
apiVersion: v1
kind: Service
metadata: {name: api, namespace: shop}
spec: {selector: {app: guard}, ports: [{port: 443, targetPort: 9443}]}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.example.com}
spec: {service: {name: api, namespace: shop}, insecureSkipTLSVerify: true}
";
    assert_eq!(codes(&(mounting("") + &maker + other)), ["warning skip-verify"]);
}

#[test]
fn broken_links() {
    let ca = Pair::ca("shop CA", None);
    let faults = [
        working().replacen("name: guard", "name: sentry", 1),
        working().replacen("{app: guard}", "{app: sentry}", 1),
        working().replace("port: 443", "port: 8443"),
        mounting(&ca.certificate),
        working().replace("      volumes:\n", "      volumes:\n        - {name: cert, secret: {secretName: old}}\n"),
    ];
    assert_snapshot("broken_links", faults.map(|manifests| check(&manifests)).join("\n"));
}

#[test]
fn a_kind_that_a_dump_lacks_is_a_note() {
    for kind in ["Service", "Deployment", "Secret"] {
        let dump = dumped(&working());
        let others: Vec<_> =
            dump.split("---\n").filter(|object| !object.contains(&format!("kind: {kind}\n"))).collect();
        assert_eq!(codes(&others.join("---\n")), ["info left-alone"], "{kind}");
    }
}

#[test]
fn stale_copies() {
    let (old, new) = (Pair::ca("shop CA", None), Pair::ca("shop CA", None));
    let leaf = new.server(HOST, |_| {});
    let holding =
        |ca: &Pair| secret("guard-tls", &[leaf.entries().as_slice(), &[("ca.crt", &ca.certificate)]].concat());
    assert_eq!(codes(&holding(&new)), [""; 0]);
    assert_snapshot("stale_copies", check(&holding(&old)));

    let copy = injected(&mounting(&old.certificate), "cert-manager.io/inject-ca-from-secret: shop/guard-tls");
    let manifests = copy + &holding(&new);
    assert_eq!(codes(&manifests), [""; 0], "the injector will replace it");
    assert_eq!(codes(&dumped(&manifests)), ["error untrusted", "warning bundle-stale"]);

    let config = tempfile::NamedTempFile::new().unwrap();
    let spec = "spec: {bundles: [{from: {secret: guard-tls}, to: Secret/copy}]}";
    std::fs::write(&config, format!("apiVersion: certwire.dev/v1alpha1\nkind: Certwire\n{spec}")).unwrap();
    let manifests = holding(&new) + &secret("copy", &[("ca.crt", &old.certificate)]);
    assert_eq!(codes_with(&["-c", config.path().to_str().unwrap()], &manifests), ["warning bundle-stale"]);
}

#[test]
fn client_key_missing() {
    let ca = Pair::ca("shop CA", None);
    let leaf = ca.server(HOST, |_| {});
    let manifests =
        webhook(&ca.certificate, &[leaf.entries().as_slice(), &[("client-ca.crt", &ca.certificate)]].concat());
    assert_snapshot("client_key_missing", check(&manifests));
    assert_eq!(codes(&(manifests + &secret("lobby", &Pair::new("lobby", Some(&ca), |_| {}).entries()))), [""; 0]);
}

#[test]
fn roles() {
    assert_snapshot("roles", check(include_str!("../../examples/operator-groups/manifests.yaml")));
    assert_eq!(codes(&UPDATER.repeat(2)), [""; 0], "equal definitions do no harm");
}

#[test]
fn operator_groups() {
    let group = |(name, namespace)| {
        format!(
            "---\napiVersion: operators.coreos.com/v1\nkind: OperatorGroup\nmetadata: {{name: {name}, namespace: {namespace}}}\n"
        )
    };
    let groups = [("team", "blue"), ("team", "green"), ("cluster", "red"), ("alone", "grey")].map(group).concat();
    assert_snapshot("operator_groups", check(&groups));
    assert_eq!(codes(&(groups + &UPDATER.replace("guard", "olm.og.team.admin-1"))), [""; 0], "a newer OLM");
}

#[test]
fn what_the_api_server_is_told() {
    let files = "\
apiVersion: v1
kind: Config
clusters:
  - cluster: {server: 'https://user:hunter2@opa.opa.svc:8443/authorize'}
  - cluster: {server: 'https://kubernetes.default.svc'}
---
apiVersion: apiserver.config.k8s.io/v1
kind: AuthorizationConfiguration
authorizers:
  - type: RBAC
  - type: Webhook
---
apiVersion: v1
kind: Pod
metadata: {name: kube-apiserver, namespace: kube-system}
spec:
  containers:
    - command:
        - --authorization-mode=Node,RBAC,Webhook
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.example.com}
spec:
  service: {name: kubernetes, namespace: default}
  insecureSkipTLSVerify: true
";
    assert_snapshot("what_the_api_server_is_told", check(files));
}
