//! The binary: its inputs, exit statuses and files.

mod safety;

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

use crate::support::{NOW, SEED, WEBHOOK, config, described};

const SEEDED: [&str; 4] = ["--seed-file", "seed", "--now", NOW];

/// A folder to run in, with a seed file.
pub struct Shell {
    folder: TempDir,
    variables: Vec<(&'static str, &'static str)>,
}

impl Shell {
    pub fn new() -> Self {
        let shell = Self { folder: TempDir::new().unwrap(), variables: Vec::new() };
        shell.write("seed", SEED);
        shell
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.folder.path().join(name), bytes).unwrap();
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap()
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_certwire"));
        command.args(arguments).current_dir(&self.folder).env_remove("CERTWIRE_SEED").env_remove("CERTWIRE_SEED_FILE");
        command
            .env("XDG_CACHE_HOME", self.path("cache"))
            .envs(self.variables.iter().copied())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    fn run(&self, arguments: &[&str], stdin: impl AsRef<[u8]>) -> Output {
        let mut child = self.command(arguments).spawn().unwrap();
        // A call that is refused never reads its input.
        let _ = child.stdin.take().unwrap().write_all(stdin.as_ref());
        child.wait_with_output().unwrap()
    }

    pub fn succeeds(&self, arguments: &[&str], stdin: impl AsRef<[u8]>) -> String {
        let output = self.run(arguments, stdin);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// The status and the message of a call that must print nothing.
    pub fn fails(&self, arguments: &[&str], stdin: impl AsRef<[u8]>) -> String {
        let output = self.run(arguments, stdin);
        assert!(!output.status.success() && output.stdout.is_empty(), "{arguments:?}");
        format!("{}status {}\n\n", String::from_utf8(output.stderr).unwrap(), output.status.code().unwrap())
    }
}

fn certificates(count: usize, key: &str) -> String {
    let object = |kind: &str, name: &str, spec: &str| {
        let metadata = format!("{{name: {name}, namespace: shop}}");
        format!("---\napiVersion: cert-manager.io/v1\nkind: {kind}\nmetadata: {metadata}\nspec: {spec}\n")
    };
    let certificate = |n| {
        let spec = format!("{{secretName: c{n}, dnsNames: [c{n}.test], privateKey: {key}, issuerRef: {{name: own}}}}");
        object("Certificate", &format!("c{n}"), &spec)
    };
    object("Issuer", "own", "{selfSigned: {}}") + &(0..count).map(certificate).collect::<String>()
}

#[test]
fn bad_input_is_refused_with_the_place_and_the_fix() {
    let shell = Shell::new();
    shell.write("weak", "correct horse battery staple, and then some more\n");
    let aliases: String = (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1)).collect();
    let report = [
        shell.fails(&SEEDED, ""),
        shell.fails(&SEEDED, "# only a comment\n---\n"),
        shell.fails(&SEEDED, "Error: chart not found\n"),
        shell.fails(&SEEDED, "apiVersion: v1\nkind: Secret\ndata: {a: [}\n"),
        shell.fails(&SEEDED, format!("```yaml\n{WEBHOOK}```\n")),
        shell.fails(&SEEDED, WEBHOOK.replace("name: guard", "name:\u{a0}guard")),
        shell.fails(&SEEDED, b"apiVersion: v1\nkind: Secret\n# caf\xe9\n"),
        shell.fails(&SEEDED, format!("apiVersion: v1\nkind: Secret\ndata: {}", "[".repeat(300))),
        shell.fails(&SEEDED, format!("apiVersion: v1\nkind: Secret\na0: &a0 x\n{aliases}")),
        shell.fails(&SEEDED, WEBHOOK.replace("namespace: shop", "x: y")),
        shell.fails(&SEEDED, format!("{WEBHOOK}---\n{}", WEBHOOK.replace("shop", "mall"))),
        shell.fails(&[], WEBHOOK),
        shell.fails(&["--seed-file", "weak"], WEBHOOK),
        shell.fails(&["--seed-file", SEED], WEBHOOK),
        shell.fails(&["--enable", "rbac", "--disable", "rbac"], WEBHOOK),
        shell.fails(&["seed", "new", "seed"], ""),
        shell.fails(&["-n", "shop", "explain"], WEBHOOK),
        shell.fails(&["weak"], ""),
        shell.fails(&["--one-off", "weak"], ""),
        Shell { variables: vec![("CERTWIRE_SEED", "seed")], ..Shell::new() }.fails(&[], WEBHOOK),
        shell.fails(&["-c", "one", "--config", "two"], WEBHOOK),
        shell.fails(&["--seed-file", "seed", "--report", "seed"], WEBHOOK),
        shell.fails(&["seed", "rotate", SEED], ""),
        shell.fails(&SEEDED, certificates(21, "{size: 8192}")),
    ];
    expect_test::expect_file!["bad_input.txt"]
        .assert_eq(&report.concat().replace("The system cannot find the file specified.", "No such file or directory"));
}

#[test]
fn files_as_people_save_them_give_the_clean_result() {
    let shell = Shell::new();
    let utf16 = |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let arguments = [&SEEDED[..], &["--config", "config"]].concat();
    let settings = config("\n  cluster: zürich");
    shell.write("config", &settings);
    let clean = shell.succeeds(&arguments, WEBHOOK);

    assert_eq!(shell.succeeds(&arguments, utf16(WEBHOOK)), clean);
    assert_eq!(shell.succeeds(&arguments, WEBHOOK.replace('\n', "\r\n")), clean.replace('\n', "\r\n"));
    for prefix in ["\u{feff}", "Pulled: example.com/guard:1\nDigest: sha256:0123\n---\n"] {
        assert_eq!(shell.succeeds(&arguments, format!("{prefix}{WEBHOOK}")).replace(prefix, ""), clean);
    }
    for save in [|text: &str| format!("\u{feff}{}", text.replace('\n', "  \r\n")).into_bytes(), utf16] {
        shell.write("config", save(&settings));
        shell.write("seed", save(&format!("# staging\n{SEED}\n")));
        assert_eq!(shell.succeeds(&arguments, WEBHOOK), clean);
    }
}

#[test]
fn the_seed_comes_from_a_flag_a_file_variable_or_a_variable() {
    let expected = Shell::new().succeeds(&SEEDED, WEBHOOK);
    for variable in [("CERTWIRE_SEED_FILE", "seed"), ("CERTWIRE_SEED", SEED)] {
        assert_eq!(Shell { variables: vec![variable], ..Shell::new() }.succeeds(&["--now", NOW], WEBHOOK), expected);
    }
}

#[test]
fn flags_win_over_the_configuration() {
    let shell = Shell::new();
    shell.write("config", config("{cluster: one, disable: [bare]}"));
    let overridden =
        shell.succeeds(&[&SEEDED[..], &["-c", "config", "--cluster", "two", "--enable", "bare"]].concat(), WEBHOOK);
    shell.write("empty", config("{}"));
    assert_eq!(overridden, shell.succeeds(&[&SEEDED[..], &["-c", "empty", "--cluster", "two"]].concat(), WEBHOOK));
}

#[test]
fn one_off_draws_a_seed_only_for_what_needs_one() {
    let shell = Shell::new();
    let first = shell.succeeds(&["--one-off"], WEBHOOK);
    assert_ne!(shell.succeeds(&["--one-off"], WEBHOOK), first);
    let grown = shell.succeeds(&["--one-off"], format!("{first}---\n{}", WEBHOOK.replace("guard", "sentry")));
    assert!(first.lines().all(|line| grown.contains(line)) && grown.contains("sentry-certwire"));
}

#[test]
fn without_a_seed_a_secret_that_was_touched_or_is_due_is_refused() {
    let shell = Shell::new();
    let output = shell.succeeds(&SEEDED, WEBHOOK);
    let with_a_note = output.replace("\ndata:\n", "\ndata:\n  note: eA==\n");
    assert_eq!(shell.succeeds(&["--now", NOW], &with_a_note), with_a_note);
    let touched = output.replace("\n  tls.crt: ", "\n  other.crt: ");
    assert!(shell.fails(&["--now", NOW], touched).contains("has changed since it was issued"));
    assert!(shell.fails(&["--now", "2035-01-01T00:00:00Z"], &output).contains("is due for renewal"));
    assert!(shell.fails(&["--now", NOW, "--cluster", "other"], &output).contains("another generation or cluster"));
}

#[test]
fn a_secret_that_was_not_committed_is_made_again() {
    let shell = Shell::new();
    let output = shell.succeeds(&SEEDED, WEBHOOK);
    let without: Vec<_> = output.split("---\n").filter(|document| !document.contains("kind: Secret")).collect();
    assert_eq!(shell.succeeds(&SEEDED, without.join("---\n")), output);
}

#[test]
fn helm_4_gets_failures_as_a_value_that_it_quotes() {
    let shell = Shell::new();
    for arguments in [&["--helm-4"][..], &["--helm-4", "--no-such-flag"]] {
        let output = shell.succeeds(arguments, WEBHOOK);
        assert!(output.starts_with("error: !!int \"certwire failed:") && output.lines().count() == 1, "{output}");
    }
}

#[test]
fn a_closed_pipe_is_a_failure() {
    let shell = Shell::new();
    let mut child = shell.command(&SEEDED).spawn().unwrap();
    drop(child.stdout.take());
    child.stdin.take().unwrap().write_all(WEBHOOK.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write the output"));
}

#[test]
fn the_fix_for_too_much_rsa_works() {
    let (shell, source) = (Shell::new(), certificates(400, "{size: 4096}"));
    assert!(shell.fails(&SEEDED, &source).contains("`keyAlgorithm: ecdsa-p256`"));
    shell.write("config", config("{keyAlgorithm: ecdsa-p256}"));
    assert_eq!(shell.succeeds(&[&SEEDED[..], &["-c", "config"]].concat(), source).matches("tls.key:").count(), 400);
}

#[test]
fn a_missing_file_is_told_with_its_cause() {
    let shell = Shell::new();
    let cause = fs::File::open(shell.path("absent")).unwrap_err();
    for call in ["check", "explain", "seed rotate", "--seed-file", "-c", "--live", "--again", "explain --again"] {
        let said = shell.fails(&Vec::from_iter(call.split(' ').chain(["absent"])), WEBHOOK);
        assert!(said.contains(&format!("cannot read absent: {cause}")), "{said}");
    }
}

#[test]
fn a_second_render_is_read_by_all_but_helm() {
    let shell = Shell::new();
    shell.write("again", "a: [}");
    for command in [&[][..], &["explain"], &["export", "--secret", "guard-certwire", "--out", "keys"]] {
        assert!(shell.fails(&[command, &SEEDED, &["--again", "again"]].concat(), WEBHOOK).contains("again:1"));
    }
    #[cfg(unix)]
    assert!(shell.fails(&["helm", "--again", "again", "install"], "").contains("leave out `--live`, `--again`"));
}

#[test]
fn help_wraps_and_lists_only_what_does_something() {
    let shell = Shell::new();
    for command in ["help", "check", "explain", "export", "seed", "argocd"] {
        let help = shell.succeeds(&[command, "--help"][usize::from(command == "help")..], "");
        assert!(help.lines().all(|line| line.len() <= 100), "{help}");
    }
    let help = shell.succeeds(&["check", "-h"], "");
    let options = help.lines().filter(|line| line.trim_start().starts_with('-'));
    let options: Vec<_> = options.filter_map(|line| line.split(' ').find(|word| word.starts_with("--"))).collect();
    assert_eq!(
        options.join(" "),
        "--format --expires-within --deny --all-namespaces --namespace --config --from-cluster --context --kubeconfig --again --allow --now --help"
    );
    shell.write("again", WEBHOOK);
    let output = shell.succeeds(&SEEDED, WEBHOOK);
    shell.succeeds(&[&["check", "--again", "again"], &SEEDED[..]].concat(), output);
}

#[test]
fn what_is_said_of_many_places_is_said_once() {
    let shell = Shell::new();
    let entry = |n| format!("  - {{name: w{n}.test, clientConfig: {{url: 'https://guard.shop.svc/'}}}}\n");
    let head = "apiVersion: admissionregistration.k8s.io/v1\nkind: ValidatingWebhookConfiguration\nmetadata: {name: w}";
    let source = format!("{head}\nwebhooks:\n{}", (0..16).map(entry).collect::<String>());
    let said = String::from_utf8(shell.run(&["check"], source).stdout).unwrap();
    assert_eq!((said.matches("[svc-url]").count(), said.matches("clientConfig.url").count()), (1, 16), "{said}");
}

#[test]
fn the_step_of_a_move_is_told_without_a_terminal() {
    let shell = Shell::new();
    let chart = include_str!("../fixtures/helm/gen-ca/input.yaml");
    shell.write("live", chart);
    let output = shell.run(&[&SEEDED[..], &["--live", "live"]].concat(), chart);
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success() && said.contains("info[move-unfinished]"), "{said}");
}

#[test]
fn thousands_of_mounts_and_flags_hide_no_serving_secret() {
    let list = |item: &dyn Fn(usize) -> String| (0..2000).map(item).collect::<Vec<_>>().join(", ");
    let mounts = list(&|n| format!("{{name: v{n}, mountPath: /m{n}}}"));
    let volumes = list(&|n| format!("{{name: v{n}, secret: {{secretName: s{n}}}}}"));
    let flags =
        list(&|n| format!("--input-{n}=/m{n}/data{n}").replace("input-12=/m12/data12", "webhook-cert-dir=$(DIR)"));
    let container =
        format!("{{name: c, env: [{{name: DIR, value: /m12}}], args: [{flags}], volumeMounts: [{mounts}]}}");
    let source = format!(
        "apiVersion: v1\nkind: Pod\nmetadata: {{name: p, labels: {{app: p}}}}\n\
         spec: {{containers: [{container}], volumes: [{volumes}]}}\n---\n\
         apiVersion: v1\nkind: Service\nmetadata: {{name: p}}\nspec: {{selector: {{app: p}}, ports: [{{port: 443}}]}}\n---\n\
         apiVersion: admissionregistration.k8s.io/v1\nkind: ValidatingWebhookConfiguration\nmetadata: {{name: p}}\n\
         webhooks: [{{name: p.test, clientConfig: {{service: {{name: p, namespace: shop}}}}}}]\n"
    );
    let output = Shell::new().succeeds(&[&SEEDED[..], &["-n", "shop"]].concat(), source);
    assert!(output.matches("s12-certwire").count() == 2 && output.matches("kind: Secret").count() == 1);
}

#[test]
fn export_writes_the_same_keys_as_the_transform() {
    let shell = Shell::new();
    shell.write("config", config("{instance: a, clients: [{name: tester, secret: tester-tls, server: guard}]}"));
    let arguments = [&SEEDED[..], &["-c", "config"]].concat();
    let output = described(&shell.succeeds(&arguments, WEBHOOK));
    for wanted in [["--client", "tester"], ["--secret", "shop/guard-certwire"]] {
        shell.succeeds(&[&["export", "--out", "keys"], &wanted[..], &arguments].concat(), WEBHOOK);
        for file in ["tls.crt", "tls.key", "ca.crt"] {
            assert!(
                output.contains(&format!(
                    "{file}: base64({})",
                    described(&shell.read(&format!("keys/{file}"))).trim_end()
                ))
            );
        }
    }
    assert!(
        shell
            .fails(&[&["export", "--out", "keys", "--client", "tetser"], &arguments[..]].concat(), WEBHOOK)
            .contains("`tester`")
    );
}

#[test]
fn export_stays_inside_its_folder() {
    let shell = Shell::new();
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s, namespace: n}\nstringData: {NAME: text}\n";
    let export = ["export", "--secret", "s", "--out", "keys"];
    for name in ["../seed", "/tmp/x", "..", "'a\\b'"] {
        assert!(shell.fails(&export, secret.replace("NAME", name)).contains("not an entry name"));
    }
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        let file = shell.folder.path().join("keys/NAME");
        fs::create_dir(file.parent().unwrap()).unwrap();
        std::os::unix::fs::symlink("../seed", &file).unwrap();
        shell.succeeds(&export, secret);
        assert_eq!(fs::symlink_metadata(file).unwrap().permissions().mode() & 0o777, 0o600);
    }
    assert_eq!(shell.read("seed"), SEED);
}

#[test]
fn no_state_of_the_cache_changes_a_byte() {
    let shell = Shell::new();
    let input = "
{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: root, namespace: shop}, spec: {selfSigned: {}}}
---
{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: ca, namespace: shop},
 spec: {secretName: ca, isCA: true, commonName: ca, privateKey: {algorithm: RSA}, issuerRef: {name: root}}}
---
{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: ca, namespace: shop}, spec: {ca: {secretName: ca}}}
---
{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: leaf, namespace: shop},
 spec: {secretName: leaf, dnsNames: [leaf.test], privateKey: {algorithm: RSA}, issuerRef: {name: ca}}}
";
    let hints = || Vec::from_iter(fs::read_dir(shell.path("cache/certwire/rsa")).unwrap().map(|it| it.unwrap().path()));
    let render = || shell.succeeds(&SEEDED, input);
    let [expected, beside_it] =
        std::thread::scope(|threads| [threads.spawn(render), threads.spawn(render)].map(|run| run.join().unwrap()));
    assert_eq!(beside_it, expected);

    let files = hints();
    let written = || Vec::from_iter(files.iter().map(|file| fs::metadata(file).unwrap().modified().unwrap()));
    let first_written = written();
    assert_eq!(files.len(), 4, "two keys have their primes, and two certificates their signatures");
    assert_eq!(render(), expected);
    assert_eq!(written(), first_written, "doing the work again would have written its hint again");

    let contents = || Vec::from_iter(files.iter().map(|file| fs::read(file).unwrap()));
    let right = contents();
    let damages: [fn(&mut Vec<u8>); 3] =
        [|hint| *hint.last_mut().unwrap() ^= 1, |hint| hint.truncate(40), |hint| hint.clear()];
    let damaged = damages.map(|damage| {
        let mut hints = right.clone();
        hints.iter_mut().for_each(damage);
        hints
    });
    // Every hint is planted in the place of every other.
    let planted = (1..right.len()).map(|by| [&right[by..], &right[..by]].concat());
    for wrong in damaged.into_iter().chain(planted) {
        files.iter().zip(wrong).for_each(|(file, hint)| fs::write(file, hint).unwrap());
        assert_eq!((render(), contents()), (expected.clone(), right.clone()));
    }

    fs::remove_dir_all(shell.path("cache")).unwrap();
    shell.write("cache", "no folder can be made here");
    assert_eq!(render(), expected);
}
