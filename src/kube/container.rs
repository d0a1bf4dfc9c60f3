//! A container: its mounts, ports, flags and variables.

use std::collections::HashMap;

use crate::yaml::Node;

/// A container or init container of a pod template.
pub struct Container<'a> {
    pub node: Node<'a>,
    pub name: &'a str,
    /// True for regular containers and sidecars (init containers with `restartPolicy: Always`), which can serve.
    pub is_long_running: bool,
    pub mounts: Vec<Mount<'a>>,
    /// Flags and variables, with `$(VAR)` filled in.
    pub settings: Vec<Setting<'a>>,
    /// The words of the command line that are neither a flag nor its value.
    pub operands: Vec<String>,
    /// Where in `settings` each variable was last set.
    variables: HashMap<&'a str, usize>,
}

/// One entry of a container's `volumeMounts`.
pub struct Mount<'a> {
    pub node: Node<'a>,
    pub volume: &'a str,
    /// Without a trailing slash.
    pub path: &'a str,
    pub sub_path: Option<&'a str>,
}

impl Mount<'_> {
    /// Whether a path is this one, or lies below it.
    pub fn holds(&self, path: &str) -> bool {
        path.strip_prefix(self.path).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }
}

/// A flag, without its dashes, or an environment variable.
pub struct Setting<'a> {
    pub node: Node<'a>,
    pub name: String,
    /// Empty for a flag that stands alone.
    pub value: String,
    pub is_flag: bool,
}

/// The items of a container's `command`, then of its `args`.
pub fn command_line(container: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    ["command", "args"].into_iter().flat_map(move |field| container.get(field).items())
}

impl<'a> Container<'a> {
    pub fn new(node: Node<'a>, namespace: &str, is_init: bool) -> Self {
        let mount = |node: Node<'a>| {
            Some(Mount {
                node,
                volume: node.get("name").str()?,
                path: node.get("mountPath").str()?.trim_end_matches('/'),
                sub_path: ["subPath", "subPathExpr"]
                    .iter()
                    .filter_map(|key| node.get(key).str())
                    .find(|path| !path.is_empty()),
            })
        };
        let mut container = Self {
            node,
            name: node.get("name").str().unwrap_or_default(),
            is_long_running: !is_init || node.get("restartPolicy").str() == Some("Always"),
            mounts: node.get("volumeMounts").items().filter_map(mount).collect(),
            settings: Vec::new(),
            operands: Vec::new(),
            variables: HashMap::new(),
        };
        container.read_environment(namespace);
        container.read_command_line();
        container
    }

    /// Whether it hands a script to a shell, so that further arguments go to the script and not to the program.
    pub fn runs_a_script(&self) -> bool {
        let mut words = command_line(self.node).filter_map(Node::str);
        let is_shell = |program: &str| matches!(program.rsplit('/').next(), Some("sh" | "bash" | "ash" | "dash"));
        words.next().is_some_and(is_shell) && words.any(|word| word.starts_with('-') && word.ends_with('c'))
    }

    /// Whether it declares a port of this name or number.
    pub fn declares(&self, port: &str) -> bool {
        self.node
            .get("ports")
            .items()
            .any(|own| ["name", "containerPort"].iter().any(|key| own.get(key).str() == Some(port)))
    }

    /// Whether a flag or variable gives this port number, alone or in an address.
    pub fn is_told_port(&self, port: &str) -> bool {
        self.settings.iter().any(|setting| setting.value.rsplit(':').next() == Some(port))
    }

    fn read_environment(&mut self, namespace: &str) {
        for node in self.node.get("env").items() {
            let is_namespace = node.at(&["valueFrom", "fieldRef", "fieldPath"]).str() == Some("metadata.namespace");
            let value = if is_namespace { Some(namespace) } else { node.get("value").str() };
            if let (Some(name), Some(value)) = (node.get("name").str(), value) {
                self.settings.push(Setting { node, name: name.into(), value: self.expand(value), is_flag: false });
                self.variables.insert(name, self.settings.len() - 1);
            }
        }
    }

    /// Splits on white space too, since flags often stand in a shell script.
    fn read_command_line(&mut self) {
        let mut awaits_value = false;
        for node in command_line(self.node) {
            let text = self.expand(node.str().unwrap_or_default());
            for word in text.split_whitespace().filter(|word| *word != "\\") {
                let unquote = |text: &str| text.trim_matches(['"', '\'']).to_owned();
                let is_value = std::mem::take(&mut awaits_value);
                if let Some(flag) = word.strip_prefix('-').map(|flag| flag.trim_start_matches('-')) {
                    awaits_value = !flag.is_empty() && !flag.contains('=');
                    let (name, value) = flag.split_once('=').unwrap_or((flag, ""));
                    self.settings.push(Setting { node, name: name.into(), value: unquote(value), is_flag: true });
                } else if let Some(flag) = self.settings.last_mut().filter(|_| is_value) {
                    flag.value = unquote(word);
                } else {
                    self.operands.push(unquote(word));
                }
            }
        }
    }

    /// Fills in `$(VAR)` as the kubelet does: from earlier variables, leaving unknown ones as they are. `$$` is one `$`.
    fn expand(&self, text: &str) -> String {
        if !text.contains('$') {
            return text.into();
        }
        text.split("$$").map(|part| self.substitute(part)).collect::<Vec<_>>().join("$")
    }

    fn substitute(&self, text: &str) -> String {
        // Variables that double each other would otherwise grow without bound.
        const LONGEST_VALUE: usize = 4096;
        let mut parts = text.split("$(");
        let mut expanded = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let known = part.split_once(')').and_then(|(name, rest)| {
                let variable = &self.settings[*self.variables.get(name)?];
                (variable.value.len() <= LONGEST_VALUE).then_some([variable.value.as_str(), rest])
            });
            expanded.extend(known.unwrap_or(["$(", part]));
        }
        expanded
    }
}
