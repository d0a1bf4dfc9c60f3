//! Any manifests are refused with a finding, or give output that a second pass leaves as it is.
#![no_main]

mod support;

use certwire::Config;

const CONFIG: &str = "
apiVersion: certwire.dev/v1alpha1
kind: Certwire
spec: {namespace: shop, keyAlgorithm: ed25519, enable: [old-helm, openshift, webhook-names]}";

libfuzzer_sys::fuzz_target!(|text: &str| support::transform_twice(
    text,
    Config::parse(CONFIG, "certwire.yaml").unwrap()
));
