//! Reads the configuration from text, or from a KRM `functionConfig`.

use std::collections::HashMap;
use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Config, PemFile};
use crate::finding::{Code, Finding, Place, Result};
use crate::yaml::{self, Node, Stream};
use crate::{kube, survey};

/// The fields that a ConfigMap spells as comma-separated text.
const LISTS: [&str; 7] = ["enable", "disable", "allow", "skip", "omit", "adopt", "generations"];

const OUTLINE: &str = "start the file with these lines, and indent the settings below `spec`:\n    \
                       apiVersion: certwire.dev/v1alpha1\n    kind: Certwire\n    spec:";

/// certwire's configuration.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "Certwire")]
#[allow(dead_code, reason = "the envelope is checked, not used")]
struct Document {
    api_version: ApiVersion,
    kind: DocumentKind,
    metadata: Option<Value>,
    spec: Option<Config>,
}

#[derive(Deserialize, JsonSchema)]
enum ApiVersion {
    #[serde(rename = "certwire.dev/v1alpha1")]
    V1alpha1,
}

#[derive(Deserialize, JsonSchema)]
enum DocumentKind {
    Certwire,
}

/// The JSON Schema of the configuration, for editors.
pub fn schema() -> Value {
    schemars::schema_for!(Document).into()
}

impl Config {
    /// Reads a `Certwire` object, or a ConfigMap with the scalar fields. `file` names it in messages.
    pub fn parse(text: &str, file: &str) -> Result<Self> {
        let as_config = |finding: Box<Finding>| Box::new(Finding { code: Code::BadConfig, ..*finding });
        let stream: Stream = kube::parse(text, Some(file)).map_err(as_config)?;
        match stream.roots().collect::<Vec<_>>()[..] {
            [root] if root.get("kind").str() == Some("ConfigMap") => Self::from_node(root),
            [root] => deserialize(text, root),
            _ => {
                let finding = Code::BadConfig.says(format!("{file} must hold exactly one object, of kind Certwire"));
                finding.fix(OUTLINE).fail()
            }
        }
    }

    /// Reads the same from inside a ResourceList.
    pub(crate) fn from_node(node: Node) -> Result<Self> {
        if node.get("kind").str() != Some("ConfigMap") {
            return deserialize(&yaml::to_string(&spelled(node)), node);
        }
        let field = |(key, value): (&str, Node)| {
            let text = value.str().unwrap_or_default();
            let items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
            (key.to_owned(), if LISTS.contains(&key) { items.map(scalar).collect() } else { scalar(text) })
        };
        let spec: Value = node.get("data").entries().map(field).collect();
        let document = json!({"apiVersion": "certwire.dev/v1alpha1", "kind": "Certwire", "spec": spec});
        deserialize(&yaml::to_string(&document), node)
    }

    /// Loads the PEM files that the configuration names.
    pub fn load_files(&mut self, read: impl Fn(&Path) -> Result<String>) -> Result<()> {
        let mut files: Vec<(String, &mut Option<PemFile>)> = Vec::new();
        for (index, from) in self.authorities.iter_mut().enumerate().filter_map(|(i, a)| Some((i, a.from.as_mut()?))) {
            files.push((format!("spec.authorities[{index}].from.certFile"), &mut from.cert_file));
            files.push((format!("spec.authorities[{index}].from.keyFile"), &mut from.key_file));
        }
        for (index, from) in self.bundles.iter_mut().enumerate().filter_map(|(i, b)| Some((i, b.from.as_mut()?))) {
            files.push((format!("spec.bundles[{index}].from.file"), &mut from.file));
        }
        for (path, file) in files.into_iter().filter_map(|(path, file)| Some((path, file.as_mut()?))) {
            let (place, name) = (place(&self.places, &path), file.path.display().to_string());
            let text = match read(&file.path) {
                Ok(text) => text,
                Err(_) if may_hold_a_secret(&name) => return pasted_secret().at(place).fail(),
                // Only a file that is no text has a fault in a line.
                Err(binary) if binary.place.line.is_some() => String::new(),
                Err(error) => return Finding { code: Code::BadConfig, place, ..*error }.fail(),
            };
            file.parts = survey::scan(text.as_bytes());
            if file.parts.is_empty() {
                let finding = Code::BadConfig.says(format!("{name} holds no PEM certificate or key")).at(place);
                return finding.fix("give a PEM file; a key must not be encrypted").fail();
            }
        }
        Ok(())
    }
}

fn deserialize(text: &str, root: Node) -> Result<Config> {
    let mut places = HashMap::new();
    collect_places(root, root, &mut places);
    match serde_path_to_error::deserialize::<_, Document>(serde_yaml::Deserializer::from_str(text)) {
        Ok(document) => Ok(Config { places, is_given: true, ..document.spec.unwrap_or_default() }),
        Err(error) => {
            let path = error.path().to_string();
            let complaint = complaint(&error.inner().to_string()).at(place(&places, &path));
            if path.starts_with("spec") { complaint.fail() } else { complaint.fix(OUTLINE).fail() }
        }
    }
}

/// serde's message without its own idea of the place, and with the nearest name instead of all names.
fn complaint(message: &str) -> Finding {
    if may_hold_a_secret(message) {
        return pasted_secret();
    }
    let message = message.rsplit_once(" at line ").map_or(message, |(message, _)| message);
    let message = message.split_once(": ").filter(|(path, _)| !path.contains(' ')).map_or(message, |(_, rest)| rest);
    match message.split_once(", expected").filter(|_| message.starts_with("unknown ")) {
        Some((unknown, expected)) => {
            let typed = unknown.split('`').nth(1).unwrap_or_default();
            Code::BadConfig
                .says(unknown.replace("variant", "value"))
                .suggest(typed, expected.split('`').skip(1).step_by(2))
        }
        None => Code::BadConfig.says(message).fix("`certwire schema` describes every field"),
    }
}

/// Whether text has PEM in it, or a long run of hex or base64.
fn may_hold_a_secret(text: &str) -> bool {
    const SHORTEST_SEED: usize = 43;
    let is_random = |run: &str| {
        let capitals = run.chars().filter(char::is_ascii_uppercase).count();
        run.len() >= SHORTEST_SEED && (capitals * 6 > run.len() || run.chars().all(|c| c.is_ascii_hexdigit()))
    };
    text.contains("-----BEGIN") || text.split(|c: char| !c.is_ascii_alphanumeric() && !"+/".contains(c)).any(is_random)
}

fn pasted_secret() -> Finding {
    let finding =
        Code::BadConfig.says("this value looks like a private key or a seed, which must not be in the configuration");
    finding.fix("give a CA as `certFile` and `keyFile`, by their paths, and the seed with `--seed-file`")
}

/// Lines are not quoted: someone may have pasted a seed or a key into one.
fn collect_places(node: Node, root: Node, places: &mut HashMap<String, Place>) {
    let path = node.path_from(root);
    let path = path.strip_prefix("data.").map_or(path.clone(), |field| format!("spec.{field}"));
    let field = Some(path.clone()).filter(|path| !path.is_empty());
    places
        .insert(path, Place { field, file: node.file().map(Into::into), line: Some(node.line()), ..Place::default() });
    node.items().chain(node.entries().map(|(_, value)| value)).for_each(|child| collect_places(child, root, places));
}

pub(super) fn place(places: &HashMap<String, Place>, mut path: &str) -> Place {
    while !path.is_empty() && !places.contains_key(path) {
        path = &path[..path.rfind(['.', '[']).unwrap_or_default()];
    }
    places.get(path).cloned().unwrap_or_default()
}

/// A tree as JSON, with each scalar spelled as it was, so that `no` and `0123` stay text.
fn spelled(node: Node) -> Value {
    match node.str() {
        Some(text) => scalar(text),
        None if node.is_seq() => node.items().map(spelled).collect(),
        None if node.is_map() => node.entries().map(|(key, value)| (key, spelled(value))).collect(),
        None => Value::Null,
    }
}

fn scalar(text: &str) -> Value {
    let number = text.parse::<u64>().ok().filter(|number| number.to_string() == text);
    text.parse().map(Value::Bool).ok().or(number.map(Value::from)).unwrap_or_else(|| text.into())
}
