//! Manifests and charts of any size.

const WEBHOOK: &str = include_str!("../../examples/webhook/manifests.yaml");

/// `genCA` and three RSA-2048 leaves.
pub const GEN_CA_TEMPLATE: &str = r#"{{- $ca := genCA "ca" 3650 }}
{{- range $index := until 3 }}
{{- $leaf := genSignedCert (print "s" $index) nil (list (print "s" $index ".shop.svc")) 3650 $ca }}
---
apiVersion: v1
kind: Secret
metadata: {name: s{{ $index }}, namespace: shop}
data: {ca.crt: {{ b64enc $ca.Cert }}, tls.crt: {{ b64enc $leaf.Cert }}, tls.key: {{ b64enc $leaf.Key }}}
{{- end }}
"#;

/// Each with its Service and Deployment. The first is called `guard0`.
pub fn webhooks(count: usize) -> String {
    (0..count).map(|index| WEBHOOK.replace("guard", &format!("guard{index}")) + "---\n").collect()
}

/// An operator as real charts have it: one webhook, and CRD schemas for nearly all of the bytes.
pub fn operator(megabytes: usize) -> String {
    let property = |index| {
        format!(
            "          field{index}:\n            description: |-\n              What field {index} means, over more than\n              \
             one line.\n            items:\n              type: string\n            type: array\n"
        )
    };
    let properties: String = (0..1500).map(property).collect();
    let definition = |index| {
        format!(
            "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata:\n  name: k{index}s.example.com\n\
             spec:\n  group: example.com\n  versions:\n  - name: v1\n    schema:\n      openAPIV3Schema:\n        \
             properties:\n{properties}---\n"
        )
    };
    (0..megabytes * 1_000_000 / properties.len()).map(definition).collect::<String>() + &webhooks(1)
}

/// One webhook, with a CA and a leaf from cert-manager. Both have its default RSA-2048 key.
pub fn with_cert_manager() -> String {
    let object = |kind, name, spec| {
        format!(
            "{{apiVersion: cert-manager.io/v1, kind: {kind}, metadata: {{name: {name}, namespace: shop}}, spec: {{{spec}}}}}\n---\n"
        )
    };
    let annotated = "Configuration\nmetadata:\n  annotations: {cert-manager.io/inject-ca-from: shop/leaf}\n";
    [
        webhooks(1).replace("Configuration\nmetadata:\n", annotated),
        object("Issuer", "root", "selfSigned: {}"),
        object("Certificate", "ca", "secretName: ca, isCA: true, commonName: ca, issuerRef: {name: root}"),
        object("Issuer", "ca", "ca: {secretName: ca}"),
        object("Certificate", "leaf", "secretName: leaf, dnsNames: [guard0.shop.svc], issuerRef: {name: ca}"),
    ]
    .concat()
}

/// A configuration. The first client is called `client0`.
pub fn clients(count: usize) -> String {
    let client = |index| format!("  - {{name: client{index}, secret: client{index}-tls, server: guard0}}\n");
    "apiVersion: certwire.dev/v1alpha1\nkind: Certwire\nspec:\n  instance: bench\n  clients:\n".to_owned()
        + &(0..count).map(client).collect::<String>()
}

/// The documents of a stream as the items of one list.
pub fn list(api_version: &str, kind: &str, stream: &str) -> String {
    let documents = stream.split("\n---\n").filter(|document| document.contains("apiVersion"));
    let items: String = documents
        .flat_map(|document| {
            let lines = document.lines().skip_while(|line| line.is_empty() || line.starts_with(['#', '-']));
            lines.enumerate().flat_map(|(index, line)| [if index == 0 { "- " } else { "  " }, line, "\n"])
        })
        .collect();
    format!("apiVersion: {api_version}\nitems:\n{items}kind: {kind}\n")
}

/// A cluster as `kubectl get -o yaml` prints it: `installed`, and for the rest half schemas and half small objects.
pub fn dump(installed: &str, megabytes: usize) -> String {
    let workload = WEBHOOK.split("---\n").take(2).collect::<Vec<_>>().join("---\n") + "---\n";
    let others =
        (0..megabytes * 450_000 / workload.len()).map(|index| workload.replace("guard", &format!("app{index}")));
    let schemas = operator(megabytes / 2).replace("guard", "other");
    list("v1", "List", &[installed, "---\n", &schemas, &others.collect::<String>()].concat())
}
