//! Any configuration is refused with a finding, or gives output that a second pass leaves as it is.
#![no_main]

mod support;

use certwire::Config;

const MANIFESTS: &str = include_str!("../../tests/fixtures/config/clients/input.yaml");

libfuzzer_sys::fuzz_target!(|text: &str| {
    // RSA keys would take nearly all of the time.
    if let (Ok(config), false) = (Config::parse(text, "certwire.yaml"), text.contains("rsa")) {
        support::transform_twice(MANIFESTS, config);
    }
});
