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
