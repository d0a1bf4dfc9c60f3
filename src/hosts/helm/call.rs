//! The arguments of `helm install` and `helm upgrade`, read as Helm reads them.

/// The flags that say which cluster and namespace Helm works in, and as whom.
const CONNECTION: [&str; 10] = [
    "namespace",
    "kubeconfig",
    "kube-apiserver",
    "kube-as-group",
    "kube-as-user",
    "kube-ca-file",
    "kube-context",
    "kube-insecure-skip-tls-verify",
    "kube-tls-server-name",
    "kube-token",
];
/// The flags of Helm 3 and 4 that take the next argument for their value.
const WITH_VALUE: &str = "burst-limit ca-file cert-file color colour content-cache description history-max key-file \
    keyring kube-apiserver kube-as-group kube-as-user kube-ca-file kube-context kube-tls-server-name kube-token \
    kubeconfig labels name-template namespace output password post-renderer post-renderer-args qps registry-config \
    repo repository-cache repository-config set set-file set-json set-literal set-string timeout username values version";
const SHORT: [(char, &str); 4] = [('f', "values"), ('l', "labels"), ('n', "namespace"), ('o', "output")];

pub struct Call {
    pub verb: String,
    /// As they were given.
    pub arguments: Vec<String>,
    /// By their long names. A flag without a value has `true`.
    flags: Vec<(String, String)>,
    operands: Vec<String>,
}

impl Call {
    pub fn new(verb: String, arguments: Vec<String>) -> Self {
        let (mut flags, mut operands) = (Vec::new(), Vec::new());
        let mut rest = arguments.iter().map(String::as_str);
        while let Some(argument) = rest.next() {
            let (name, attached) = if argument == "--" {
                operands.extend(rest.by_ref().map(String::from));
                break;
            } else if let Some(long) = argument.strip_prefix("--") {
                long.split_once('=').map_or((long, None), |(name, value)| (name, Some(value)))
            } else if let Some(letters) = argument.strip_prefix('-').filter(|letters| !letters.is_empty()) {
                let Some(flag) = short_with_value(letters) else { continue };
                flag
            } else {
                operands.push(argument.into());
                continue;
            };
            let takes_next =
                WITH_VALUE.split(' ').any(|known| known == name) || (name, &*verb) == ("server-side", "upgrade");
            let value = attached.or_else(|| if takes_next { rest.next() } else { Some("true") });
            flags.push((name.into(), value.unwrap_or_default().into()));
        }
        Self { verb, arguments, flags, operands }
    }

    /// The value that counts.
    pub fn flag(&self, name: &str) -> Option<&str> {
        self.flags.iter().rfind(|(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    /// `None` if Helm is to make up a name.
    pub fn release(&self) -> Option<&str> {
        self.operands.first().filter(|_| self.operands.len() > 1).map(String::as_str)
    }

    /// The flags that take another Helm command to the same place.
    pub fn connection(&self) -> impl Iterator<Item = String> {
        let flags = self.flags.iter().filter(|(name, _)| CONNECTION.contains(&name.as_str()));
        flags.map(|(name, value)| format!("--{name}={value}"))
    }

    /// Whatever may name a file that Helm reads for the render; `-` is standard input.
    pub fn inputs(&self) -> impl Iterator<Item = &str> {
        let lists = self.flags.iter().filter(|(name, _)| name == "values" || name == "set-file");
        let files =
            lists.flat_map(|(_, list)| list.split(',')).flat_map(|item| [item].into_iter().chain(item.split('=')));
        files.chain(self.operands.iter().map(String::as_str))
    }
}

/// Of `-in demo`, `-ndemo` or `-n=demo`: the long name, and the value if it is attached.
fn short_with_value(letters: &str) -> Option<(&'static str, Option<&str>)> {
    let mut letters = letters.char_indices().take_while(|(_, letter)| *letter != '=').map(|(at, _)| &letters[at..]);
    letters.find_map(|rest| {
        let (name, value) = SHORT.iter().find_map(|(letter, name)| Some((*name, rest.strip_prefix(*letter)?)))?;
        Some((name, Some(value.strip_prefix('=').unwrap_or(value)).filter(|_| !value.is_empty())))
    })
}

#[cfg(test)]
mod tests {
    use super::Call;

    fn upgrade(line: &str) -> Call {
        Call::new("upgrade".into(), line.split(' ').map(String::from).collect())
    }

    #[test]
    fn the_namespace_is_read_in_every_spelling() {
        for flag in ["-n shop", "-nshop", "-n=shop", "-in shop", "--namespace shop", "--namespace=shop", "-n x -n shop"]
        {
            let call = upgrade(&format!("{flag} demo ./chart"));
            assert_eq!((call.flag("namespace"), call.release()), (Some("shop"), Some("demo")), "{flag}");
        }
    }

    #[test]
    fn values_and_operands_are_not_taken_for_flags() {
        let call = upgrade("--description -n --wait --server-side false -i=true demo -- -n");
        assert_eq!((call.flag("namespace"), call.release()), (None, Some("demo")));
        assert_eq!(upgrade("./chart -g").release(), None);
    }

    #[test]
    fn only_the_connection_goes_to_other_commands() {
        let call = upgrade("demo c --kube-context prod --set a=b --kube-insecure-skip-tls-verify --kubeconfig=k");
        let expected = ["--kube-context=prod", "--kube-insecure-skip-tls-verify=true", "--kubeconfig=k"];
        assert_eq!(call.connection().collect::<Vec<_>>(), expected);
    }
}
