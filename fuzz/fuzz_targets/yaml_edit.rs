//! Any text is either refused, or reads the same with and without skimming and takes random edits as they are meant.
//!
//! ```sh
//! mkdir -p fuzz/corpus/yaml_edit
//! csplit --suppress-matched -f fuzz/corpus/yaml_edit/form tests/yaml_edits/forms.yaml '/^=====$/' '{*}'
//! cargo +nightly fuzz run --sanitizer none yaml_edit -- -max_len=1000
//! ```
#![no_main]

#[path = "../../tests/yaml_edits/random.rs"]
mod random;

use std::hash::{DefaultHasher, Hash, Hasher};

use certwire::yaml::{Node, Stream};
use serde_json::Value;

const OPAQUE: &[&str] = &["openAPIV3Schema", "o"];

libfuzzer_sys::fuzz_target!(|text: &str| check(text));

fn check(text: &str) {
    let (skimmed, whole) = (Stream::parse(text, None, OPAQUE), Stream::parse(text, None, &[]));
    let Ok(whole) = whole else { return };
    let stream = skimmed.expect("skimming refuses nothing that parses");
    assert_eq!(stream.to_string(), text);
    let before = values(&stream);
    assert_eq!(before, visible_values(&whole));
    for node in stream.roots().flat_map(Node::scalars) {
        assert!(node.line() > 0 && text.contains(node.source_line()), "{node:?}");
    }

    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    for round in 0..4 {
        let (edits, expected) = random::edit(&stream, &before, hasher.finish() ^ round);
        let edited = match stream.edited(&edits) {
            Err(error) if error.message.contains("levels deep") => continue,
            Err(_) if before.iter().any(has_overlong_key) => continue,
            edited => edited.expect("edits give valid YAML"),
        };
        let output = edited.to_string();
        assert_eq!(values(&edited), expected, "{output}");
        assert_eq!(visible_values(&Stream::parse(&output, None, &[]).expect(&output)), expected, "{output}");
    }
}

/// A key that is written out in quotes may have 1,024 characters (section 7.4.2), and an edit of a longer one is refused.
fn has_overlong_key(value: &Value) -> bool {
    match value {
        Value::Object(map) => {
            map.iter().any(|(key, value)| Value::from(&**key).to_string().len() > 1000 || has_overlong_key(value))
        }
        Value::Array(items) => items.iter().any(has_overlong_key),
        _ => false,
    }
}

fn values(stream: &Stream) -> Vec<Value> {
    stream.roots().map(Node::to_json).collect()
}

fn visible_values(stream: &Stream) -> Vec<Value> {
    fn visible(node: Node) -> Value {
        if node.is_map() {
            node.entries().filter(|(key, _)| !OPAQUE.contains(key)).map(|(key, entry)| (key, visible(entry))).collect()
        } else if node.is_seq() {
            node.items().map(visible).collect()
        } else {
            node.to_json()
        }
    }
    stream.roots().map(visible).collect()
}
