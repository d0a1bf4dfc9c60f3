//! Mistakes in the configuration, and its documentation.

use certwire::{Config, Finding};
use serde_json::Value;

use crate::command_line::Shell;
use crate::support::{SEED, WEBHOOK, config, options, transform};

const PAGE: &str = include_str!("../../docs/configuration.md");

fn complaint(finding: &Finding) -> String {
    let (line, field) = (finding.place.line.unwrap_or_default(), finding.place.field.as_deref().unwrap_or_default());
    format!("line {line}, {field}: {}\n  {}\n", finding.message, finding.fix.as_deref().unwrap_or_default())
}

#[test]
fn mistakes_name_their_place_and_the_fix() {
    let specs = [
        "\n  namespace: shop\n  server: []",
        "\n  servers:\n    - service: guard\n      nmes: [a]",
        "{}\nadopt: [guard-tls]",
        "{enable: [cert-manger]}",
        "{namespace: Shop}",
        "{lifetime: 10 years}",
        "{lifetime: 1d}",
        "{generations: [2, 2]}",
        "{keyAlgorithm: rsa}",
        "{seedFingerprint: 3f9c1e7a5b2d8046c7e1f39a04b86d52}",
        "{skip: [guard]}",
        "{skip: [Deployment/gaurd]}",
        "{adopt: [nothing]}",
        "{issuers: {corporate: defualt}}",
        "{servers: [{service: gaurd}]}",
        "{servers: [{}]}",
        "\n  servers:\n    - service: guard\n      names:\n        - good.example.com\n        - bad name",
        "{servers: [{service: guard, names: [203.0.113.700]}]}",
        "{servers: [{service: guard, keys: {cert: ../x}}]}",
        "{keyAlgorithm: RSA}",
        "{servers: [{service: guard, mount: {container: sever}}]}",
        "{servers: [{service: guard, secret: other/tls}]}",
        "{instance: a, clients: [{name: a}, {name: a}]}",
        "{instance: a, clients: [{name: a, secret: one}, {name: b, secret: one}]}",
        "{instance: a, clients: [{name: a, trustedBy: Secret/nobody-reads-this}]}",
        "{instance: a, clients: [{name: a, mount: {workload: Deployment/guard, path: /tls}}]}",
        "{instance: a, clients: [{name: a, secret: one}], bundles: [{authority: default, to: Secret/one}]}",
        "{instance: a, clients: [{name: a, secret: a, mount: {workload: Deployment/guard, path: /tmp/k8s-webhook-server/serving-certs}}]}",
        "{bundles: [{authority: default, to: Secret/guard-certwire, key: other.crt, only: true}]}",
        "{bundles: [{to: Secret/one}]}",
        "{bundles: [{authority: default, to: one}]}",
        "{bundles: [{from: {secret: absent}, to: Secret/one}]}",
        "{authorities: [{name: a, storeKey: true}]}",
        "{authorities: [{name: a, scope: seed, secret: a, storeKey: true}]}",
        "{servers: [{service: guard, uris: [example.com/guard]}]}",
        "{servers: [{service: guard, uris: ['spiffe://example..com/guard']}]}",
        "{servers: [{service: guard, keys: {ca: truststore.p12}}]}",
        "{servers: [{service: guard, keystore: {password: sésame}}]}",
        "{servers: [{service: guard, keystore: {key: tls.key}}]}",
        "{instance: a, clients: [{name: a, keystore: {key: tls.key}}]}",
        "{bundles: [{authority: default, to: Secret/one, key: truststore.jks}]}",
        "{instance: a, apiServerWebhooks: [{type: audit, service: guard, url: 'http://10.0.0.1'}]}",
        "{instance: a, apiServerWebhooks: [{type: audit, service: guard, url: 'https://guard.shop.svc/audit'}]}",
    ];
    let report = specs.map(|spec| match Config::parse(&config(spec), "certwire.yaml") {
        Err(finding) => complaint(&finding),
        Ok(_) => {
            let (output, findings) = transform(WEBHOOK, &options(spec));
            assert!(output.is_none(), "{spec} passes");
            complaint(&findings[0])
        }
    });
    expect_test::expect_file!["mistakes.txt"].assert_eq(&report.concat());
}

#[test]
fn a_certificate_or_key_of_a_persons_is_not_overwritten() {
    let supplied = include_str!("../fixtures/supplied/left-alone/input.yaml");
    for (input, spec, complaint) in [
        (
            supplied.replace("tls.key: ", "tls.key: elsewhere # "),
            "{servers: [{service: guard}]}",
            "no readable private key",
        ),
        (
            supplied.into(),
            "{bundles: [{authority: default, to: Secret/guard-tls, key: tls.key}]}",
            "remove the private key",
        ),
        (
            supplied.into(),
            "{bundles: [{authority: default, to: Secret/guard-tls, only: true}]}",
            "remove the private key",
        ),
    ] {
        let (output, findings) = transform(&input, &options(spec));
        assert!(output.is_none() && findings[0].message.contains(complaint), "{spec}: {findings:?}");
    }
}

#[test]
fn a_key_or_seed_that_was_pasted_is_not_repeated() {
    let key = "MC4CAQAwBQYDK2VwBCIEIKq7Zk1yXw0sT3uVbN9cR8dLmE5fHjA2gP6oY4iUxQzW";
    let pem = format!("\"-----BEGIN PRIVATE KEY-----\\n{key}\\n-----END PRIVATE KEY-----\"");
    let sources = [pem.clone(), format!("{{secret: {key}}}"), format!("{{certFile: {key}, keyFile: {pem}}}")];
    let texts = sources.map(|from| config(&format!("{{authorities: [{{name: a, from: {from}}}]}}")));
    let shell = Shell::new();
    for text in texts.iter().map(String::as_str).chain([SEED, &pem]) {
        shell.write("config", text);
        let said = shell.fails(&["--config", "config"], WEBHOOK);
        assert!(said.contains("looks like a private key") && !said.contains(key) && !said.contains(SEED), "{said}");
    }
}

#[test]
fn a_config_map_gives_the_scalar_fields() {
    let text = "apiVersion: v1\nkind: ConfigMap\ndata: {cluster: '007', generations: '2, 1', disable: 'rbac,helm', oneOff: 'false'}\n";
    let from_map = certwire::Options { config: Config::parse(text, "map.yaml").unwrap(), ..options("{}") };
    let typed = options("{cluster: '007', generations: [2, 1], disable: [rbac, helm]}");
    assert_eq!(transform(WEBHOOK, &from_map), transform(WEBHOOK, &typed));
    assert_ne!(transform(WEBHOOK, &from_map), transform(WEBHOOK, &options("{}")));
}

#[test]
fn every_example_on_the_page_parses() {
    let examples: Vec<_> = PAGE.split("```yaml\n").skip(1).filter_map(|rest| rest.split("```").next()).collect();
    assert!(examples.len() > 5);
    for example in examples {
        let text = if example.contains("apiVersion:") {
            example.into()
        } else {
            config(&format!("\n  {}", example.replace('\n', "\n  ")))
        };
        Config::parse(&text, "the page").map(drop).unwrap_or_else(|finding| panic!("{example}{finding:?}"));
    }
}

#[test]
fn the_page_has_every_field_of_the_schema() {
    let schema: Value = serde_json::from_str(&Shell::new().succeeds(&["schema"], "")).unwrap();
    let types = schema["$defs"].as_object().unwrap().values();
    let fields: Vec<_> =
        types.filter_map(|definition| definition["properties"].as_object()).flat_map(|fields| fields.keys()).collect();
    assert!(fields.len() > 60);
    for field in fields {
        assert!(
            [format!("`{field}`"), format!("`{field}."), format!(".{field}`")]
                .iter()
                .any(|spelling| PAGE.contains(spelling)),
            "{field} is not on the page"
        );
    }
}
