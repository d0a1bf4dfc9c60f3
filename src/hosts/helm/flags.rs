//! What certwire must know of the flags of Helm 3 and 4 to read a command line as they do.

/// The flags that say which cluster and namespace Helm works in, and as whom.
pub const CONNECTION: [&str; 10] = [
    "namespace",
    "kubeconfig",
    "kube-apiserver",
    "kube-as-group",
    "kube-as-user",
    "kube-ca-file",
    "kube-context",
    "kube-insecure-skip-tls-verify",
    "kube-tls-server-name",
    TOKEN,
];
pub const TOKEN: &str = "kube-token";
pub const CREDENTIALS: [&str; 2] = [TOKEN, "password"];
pub const POST_RENDERER: [&str; 2] = ["post-renderer", "post-renderer-args"];
pub const VALUES: [&str; 8] =
    ["values", "set", "set-file", "set-json", "set-literal", "set-string", "reset-values", "reset-then-reuse-values"];
/// What the first step of a command has done already, or only `install` takes.
pub const FIRST_STEP_ONLY: [&str; 5] = ["dependency-update", "create-namespace", "install", "replace", "name-template"];

const WITH_VALUE: &str = "api-versions burst-limit ca-file cert-file color colour content-cache description \
    history-max key-file keyring kube-apiserver kube-as-group kube-as-user kube-ca-file kube-context \
    kube-tls-server-name kube-token kube-version kubeconfig labels name-template namespace output output-dir password \
    post-renderer post-renderer-args qps registry-config repo repository-cache repository-config set set-file \
    set-json set-literal set-string show-only timeout username values version";
/// Helm takes klog's flags too, and leaves them out of its help.
const KLOG_WITH_VALUE: &str =
    "alsologtostderrthreshold log-backtrace-at log-dir log-file log-file-max-size stderrthreshold v vmodule";
const SHORT: [(char, &str); 10] = [
    ('a', "api-versions"),
    ('f', "values"),
    ('g', "generate-name"),
    ('h', "help"),
    ('i', "install"),
    ('l', "labels"),
    ('n', "namespace"),
    ('o', "output"),
    ('s', "show-only"),
    ('v', "v"),
];

/// Whether the flag takes the next word for its value. The verb is `None` for a flag that stands before it.
pub fn takes_value(name: &str, verb: Option<&str>) -> bool {
    if name == "server-side" {
        return !matches!(verb, Some("install" | "template"));
    }
    WITH_VALUE.split(' ').chain(KLOG_WITH_VALUE.split(' ')).any(|known| known == name)
}

pub fn long_name(letter: char) -> Option<&'static str> {
    SHORT.iter().find(|(known, _)| *known == letter).map(|(_, name)| *name)
}

/// What Go's `strconv.ParseBool` reads as true.
pub fn is_true(value: &str) -> bool {
    matches!(value, "1" | "t" | "T" | "true" | "TRUE" | "True")
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use regex::Regex;

    use super::*;

    #[test]
    #[ignore = "needs `helm` and $HELM3"]
    fn the_table_agrees_with_real_helms() {
        let listed = Regex::new(r"(?m)^  (?:-(\w),|   ) --([\w-]+)( \S+)?  ").unwrap();
        for helm in ["helm".into(), std::env::var("HELM3").unwrap()] {
            for verb in ["install", "upgrade", "template", "rollback"] {
                let help =
                    String::from_utf8(Command::new(&helm).args([verb, "--help"]).output().unwrap().stdout).unwrap();
                assert!(listed.captures_iter(&help).count() > 20, "{helm} {verb}");
                for flag in listed.captures_iter(&help) {
                    let needs_value = flag.get(3).is_some_and(|kind| !kind.as_str().contains("[="));
                    assert_eq!(takes_value(&flag[2], Some(verb)), needs_value, "{helm} {verb} --{}", &flag[2]);
                    if let Some(letter) = flag.get(1) {
                        assert_eq!(long_name(letter.as_str().parse().unwrap()), Some(&flag[2]));
                    }
                }
            }
            let switches = "add-dir-header alsologtostderr logtostderr one-output skip-headers skip-log-headers";
            for name in KLOG_WITH_VALUE.split(' ').chain(switches.split(' ')) {
                let said = Command::new(&helm).args(["env", &format!("--{name}")]).output().unwrap().stderr;
                let said = String::from_utf8(said).unwrap();
                // Only newer Helms have this one.
                let is_absent = name == "alsologtostderrthreshold" && said.contains("unknown flag");
                assert!(
                    is_absent || said.contains("needs an argument") == takes_value(name, None),
                    "{helm} --{name}: {said}"
                );
            }
        }
    }
}
