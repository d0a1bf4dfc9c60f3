//! Makes random edits, and the same changes to plain values for comparison. The fuzzer uses it too.

use certwire::yaml::{Edits, Node, Stream};
use fastrand::Rng;
use serde_json::{Map, Value, json};

#[rustfmt::skip]
const STRINGS: &[&str] = &[
    "word", "two words", "", " ", "no", "y", "null", "~", "0400", "1e3", "12:30", "2020-01-01", "=", "<<", "-", "---",
    "--flag=a,b", "a: b", "a #b", "a:", "[x]", "*x", "'\"\\", "é☃😀", "\u{85}\u{7f}\u{2028}\0", "line\n", "a\n\n  b\n# c",
    "a\n---\nb\n", " lead\nx", "keep\n\n", "tab\n\tx\n", "cr\r\nlf", "\n",
];

pub struct Editor<'a> {
    rng: Rng,
    /// Each kind of edit happens to one node in this many.
    rarity: u32,
    /// Starts at the seed, so that the fuzzer cannot put a fresh key into its input.
    fresh_keys: u64,
    edits: Edits<'a>,
}

/// `documents` are the stream's values. Gives the edits, and what the values should become.
pub fn edit<'a>(stream: &'a Stream, documents: &[Value], seed: u64) -> (Edits<'a>, Vec<Value>) {
    let mut rng = Rng::with_seed(seed);
    let mut editor = Editor { rarity: 4 << rng.u32(..7), rng, fresh_keys: seed / 2, edits: Edits::default() };
    let expected = editor.siblings(stream.roots(), documents, |editor| json!({"new": editor.value(2)}));
    (editor.edits, expected)
}

impl<'a> Editor<'a> {
    fn chance(&mut self) -> bool {
        self.rng.u32(..self.rarity) == 0
    }

    fn string(&mut self) -> &'static str {
        STRINGS[self.rng.usize(..STRINGS.len())]
    }

    fn fresh_key(&mut self) -> String {
        self.fresh_keys += 1;
        format!("{}+{}", self.string(), self.fresh_keys)
    }

    fn value(&mut self, depth: u32) -> Value {
        match self.rng.u32(..if depth == 0 { 6 } else { 10 }) {
            0 => [Value::Null, json!(true), json!(-7), json!(0.5)][self.rng.usize(..4)].clone(),
            1..6 => self.string().into(),
            6..8 => (0..self.rng.u32(..3)).map(|_| self.value(depth - 1)).collect(),
            _ => (0..self.rng.u32(..3)).map(|_| (self.fresh_key(), self.value(depth - 1))).collect(),
        }
    }

    fn siblings(
        &mut self,
        nodes: impl Iterator<Item = Node<'a>>,
        values: &[Value],
        make: fn(&mut Self) -> Value,
    ) -> Vec<Value> {
        let mut expected = Vec::new();
        for (node, value) in nodes.zip(values) {
            while self.chance() {
                let value = make(self);
                self.edits.insert_before(node, value.clone());
                expected.push(value);
            }
            expected.extend(self.node(node, value));
            while self.chance() {
                let value = make(self);
                self.edits.insert_after(node, value.clone());
                expected.push(value);
            }
        }
        expected
    }

    /// None if it is removed.
    fn node(&mut self, node: Node<'a>, value: &Value) -> Option<Value> {
        let mut expected = self.within(node, value);
        if self.chance() && node.parent().exists() {
            expected = self.value(2);
            self.edits.set(node, &[], expected.clone());
        }
        if self.chance() {
            self.edits.remove(node);
            return None;
        }
        Some(expected)
    }

    fn within(&mut self, node: Node<'a>, value: &Value) -> Value {
        match value {
            Value::Object(entries) => {
                let mut expected: Map<_, _> = entries
                    .iter()
                    .filter_map(|(key, value)| Some((key.clone(), self.entry(node, key, value)?)))
                    .collect();
                while self.chance() {
                    let (key, one, two) = (self.fresh_key(), self.value(2), self.value(1));
                    self.edits.set(node, &[&key, "one"], one.clone());
                    self.edits.push(node, &[&key, "list"], two.clone());
                    expected.insert(key, json!({"one": one, "list": [two]}));
                }
                expected.into()
            }
            Value::Array(items) => {
                let mut expected = self.siblings(node.items(), items, |editor| editor.value(2));
                while self.chance() {
                    let item = self.value(2);
                    self.edits.push(node, &[], item.clone());
                    expected.push(item);
                }
                expected.into()
            }
            Value::Null if self.chance() => {
                let item = self.value(1);
                self.edits.push(node, &["list"], item.clone());
                json!({"list": [item]})
            }
            scalar => scalar.clone(),
        }
    }

    fn entry(&mut self, mapping: Node<'a>, key: &str, value: &Value) -> Option<Value> {
        let entry = mapping.get(key);
        if entry.exists() { self.node(entry, value) } else { Some(value.clone()) }
    }
}
