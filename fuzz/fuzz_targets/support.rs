use certwire::{Config, Options, Seeding};

const SEED: &str = "3f9c1e7a5b2d8046c7e1f39a04b86d52e9a7c3105f4b8d26a1c09e73b5d4f862";

pub fn transform_twice(manifests: &str, config: Config) {
    let Ok(input) = certwire::parse(manifests, None) else { return };
    let seeding = Seeding::Seeds(SEED.parse().unwrap());
    let options = Options { config, seeding, ..Options::at("2027-02-01T00:00:00Z".parse().unwrap()) };
    let Some(output) = certwire::transform(&input, &options).output.map(|output| output.to_string()) else { return };
    let again = certwire::transform(&certwire::parse(&output, None).unwrap(), &options);
    assert!(again.output.is_some_and(|again| again.to_string() == output), "{:#?}", again.findings);
}
