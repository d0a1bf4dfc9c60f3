//! A slip on the command line neither loses a seed or an input, nor shows one.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{SEEDED, Shell};
use crate::support::{SEED, WEBHOOK, config};

const CA_CERTIFICATE: &str = include_str!("../../fixtures/supplied/files/ca.crt");
const CA_KEY: &str = include_str!("../../fixtures/supplied/files/ca.key");

fn words(call: &str) -> Vec<&str> {
    call.split(' ').collect()
}

fn with_every_input() -> Shell {
    let shell = Shell { variables: vec![("CERTWIRE_SEED_FILE", "seed")], ..Shell::new() };
    shell.write("config", config("{authorities: [{name: own, from: {certFile: ca.pem, keyFile: key.pem}}]}"));
    shell.write("ca.pem", CA_CERTIFICATE);
    shell.write("key.pem", CA_KEY);
    ["live", "again", "manifests"].iter().for_each(|name| shell.write(name, WEBHOOK));
    shell
}

#[test]
fn no_output_replaces_an_input_under_any_name() {
    for input in ["seed", "config", "ca.pem", "key.pem", "live", "again", "manifests"] {
        let shell = with_every_input();
        let before = shell.read(input);
        fs::hard_link(shell.path(input), shell.path("tls.key")).unwrap();
        let mut calls = vec![format!("--report {input}"), "--report ./tls.key".into()];
        calls.push("export --secret guard-certwire --out .".into());
        #[cfg(unix)]
        {
            std::os::unix::fs::symlink(input, shell.path("link")).unwrap();
            calls.push("--report link".into());
        }
        for call in calls {
            let mut command = shell.command(&words(&format!("{call} -c config --live live --again again")));
            let output = command.stdin(fs::File::open(shell.path("manifests")).unwrap()).output().unwrap();
            let said = String::from_utf8(output.stderr).unwrap();
            assert!(output.status.code() == Some(2) && said.contains("would write over"), "{input}, {call}: {said}");
            assert!(shell.read("tls.key") == before && !shell.path("tls.crt").exists());
        }
    }
}

#[test]
fn export_spares_manifests_that_are_named() {
    let shell = Shell::new();
    shell.write("tls.crt", WEBHOOK);
    let said = shell.fails(&words("export --seed-file seed --secret guard-certwire --out . tls.crt"), "");
    assert!(said.contains("would write over") && shell.read("tls.crt") == WEBHOOK);
}

#[test]
fn the_report_of_a_failure_replaces_an_earlier_report_and_no_key() {
    let shell = with_every_input();
    shell.write("config", "not: [a configuration");
    shell.write("report", "{}");
    for target in ["key.pem", "report", "report"] {
        shell.fails(&["-c", "config", "--report", target], WEBHOOK);
    }
    assert!(shell.read("key.pem") == CA_KEY && shell.read("report").contains("bad-config"));
}

#[test]
fn a_seed_typed_as_an_argument_is_never_echoed() {
    let shell = Shell::new();
    let list = "apiVersion: config.kubernetes.io/v1\nkind: ResourceList\nitems: []\n";
    let calls = "@;--seed=@;--@;-c@;-n @!;--now @;--enable rbac,@;seed @;seed rotate @;seed new a @;check @;check dir/@;\
                 check --format json @;explain --format json @;--helm-4 @;--helm-4 --live @;--report report --again @;\
                 --report @/absent;export --out keys --client @";
    for seed in [SEED, &SEED[..60], &BASE64_STANDARD.encode(hex::decode(SEED).unwrap())] {
        for (call, stdin) in calls.split(';').flat_map(|call| [(call, WEBHOOK), (call, list)]) {
            let output = shell.run(&words(&call.replace('@', seed)), stdin);
            let report = fs::read(shell.path("report")).unwrap_or_default();
            let said = String::from_utf8([output.stdout, output.stderr, report].concat()).unwrap();
            assert!(!said.is_empty() && !said.contains(&seed[..16]), "{call}: {said}");
        }
    }
}

#[test]
fn a_digest_in_an_argument_stays_in_the_manifests_and_in_a_real_path() {
    let shell = Shell::new();
    let source = format!("# {SEED}\n{WEBHOOK}");
    assert!(shell.succeeds(&[&SEEDED[..], &["--cluster", SEED]].concat(), source).contains(SEED));
    let file = format!("{SEED}.yaml");
    shell.write(&file, "a: [}");
    assert!(shell.fails(&["check", &file], "").contains(&file));
}

#[test]
fn allowing_another_seed_keeps_the_pin() {
    let shell = Shell::new();
    let call = words("--seed-file seed -c config --allow seed-changed");
    shell.write("config", config("{seedFingerprint: c0ffee00}"));
    let said = shell.fails(&call, WEBHOOK);
    assert!(said.contains("in the configuration is c0ffee00") && !said.contains("--allow"), "{said}");
    let own = SEED.parse::<certwire::Seeds>().unwrap().signer().fingerprint();
    shell.write("config", config(&format!("{{seedFingerprint: {own}}}")));
    shell.succeeds(&call, WEBHOOK);
}
