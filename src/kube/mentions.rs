//! Names that stand in free text, where no edit can follow them.

use std::collections::HashMap;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use super::{Kind, Object, workload};
use crate::yaml::Node;

/// For each name, where it stands in arguments, environment, a CSI volume, a ConfigMap or a custom resource.
pub struct Mentions<'a>(HashMap<&'a str, Vec<(Object<'a>, Node<'a>)>>);

impl<'a> Mentions<'a> {
    pub fn find(names: impl IntoIterator<Item = &'a str>, objects: impl Iterator<Item = Object<'a>>) -> Self {
        let mut names: Vec<_> = names.into_iter().filter(|name| !name.is_empty()).collect();
        names.sort_unstable();
        names.dedup();
        let mut found: HashMap<_, Vec<_>> = HashMap::new();
        // The default kind takes longer to build than it saves on a chart.
        let build = |_| AhoCorasick::builder().kind(Some(AhoCorasickKind::ContiguousNFA)).build(&names).ok();
        let Some(searcher) = names.first().and_then(build) else { return Self(found) };
        for object in objects {
            for node in free_text(object) {
                let text = node.str().unwrap_or_default();
                for hit in searcher.find_overlapping_iter(text) {
                    if is_whole_word(&text[..hit.start()], &text[hit.end()..]) {
                        found.entry(names[hit.pattern()]).or_default().push((object, node));
                    }
                }
            }
        }
        Self(found)
    }

    pub fn of(&self, name: &str) -> &[(Object<'a>, Node<'a>)] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }
}

fn free_text(object: Object<'_>) -> impl Iterator<Item = Node<'_>> {
    let fields: Vec<_> = match workload::template(&object) {
        _ if object.kind == Kind::ConfigMap => vec![object.node.get("data")],
        Some(template) => {
            let containers = ["containers", "initContainers"].map(|field| template.at(&["spec", field]));
            let containers = containers.into_iter().flat_map(Node::items);
            let inputs = containers.flat_map(|container| ["command", "args", "env"].map(|field| container.get(field)));
            let volumes = template.at(&["spec", "volumes"]).items();
            inputs.chain(volumes.map(|volume| volume.at(&["csi", "volumeAttributes"]))).collect()
        }
        None if object.is_custom_resource() => {
            let fields = object.node.entries().filter(|(key, _)| !matches!(*key, "apiVersion" | "kind" | "metadata"));
            fields.map(|(_, node)| node).collect()
        }
        None => Vec::new(),
    };
    fields.into_iter().flat_map(Node::scalars)
}

/// Names may hold dots, colons and dashes, but do not end in one.
fn is_whole_word(before: &str, after: &str) -> bool {
    let is_letter = |c: char| c.is_alphanumeric() || c == '_';
    let is_joiner = |c: char| matches!(c, '.' | ':' | '-');
    !before.ends_with(|c| is_letter(c) || is_joiner(c)) && !after.trim_start_matches(is_joiner).starts_with(is_letter)
}
