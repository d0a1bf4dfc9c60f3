//! Random edits to many forms of YAML, read back by an independent parser.
#![cfg(test)]

#[path = "yaml_edits/random.rs"]
mod random;

use certwire::yaml::{Node, Stream};
use serde_json::{Map, Value};
use yaml_rust2::{Yaml, YamlLoader};

const OPAQUE: &[&str] = &["openAPIV3Schema"];

fn to_json(yaml: &Yaml) -> Value {
    match yaml {
        Yaml::Hash(entries) => {
            let mut map = Map::new();
            for (key, value) in entries {
                match (key.as_str().unwrap(), to_json(value)) {
                    ("<<", Value::Object(source)) => map.extend(source),
                    ("<<", Value::Array(sources)) => {
                        map.extend(sources.iter().rev().flat_map(|source| source.as_object().unwrap().clone()));
                    }
                    (key, value) => drop(map.insert(key.into(), value)),
                }
            }
            map.into()
        }
        Yaml::Array(items) => items.iter().map(to_json).collect(),
        Yaml::String(text) => text.as_str().into(),
        Yaml::Integer(int) => (*int).into(),
        Yaml::Real(_) => yaml.as_f64().into(),
        Yaml::Boolean(bool) => (*bool).into(),
        _ => Value::Null,
    }
}

fn read_independently(text: &str) -> Vec<Value> {
    let documents = YamlLoader::load_from_str(text.trim_start_matches('\u{feff}'));
    let documents = documents.unwrap_or_else(|error| panic!("{error}\n{text}"));
    documents.iter().map(to_json).filter(|value| !value.is_null()).collect()
}

fn values(stream: &Stream) -> Vec<Value> {
    stream.roots().map(Node::to_json).collect()
}

/// With opaque keys, `set` cannot replace what it does not see, so those entries are compared only where expected.
fn without_surplus_opaque(mut actual: Value, expected: &Value) -> Value {
    if let Some(entries) = actual.as_object_mut() {
        entries.retain(|key, _| !OPAQUE.contains(&key.as_str()) || expected.get(key).is_some());
        entries.iter_mut().for_each(|(key, value)| *value = without_surplus_opaque(value.take(), &expected[key]));
    }
    for (index, item) in actual.as_array_mut().into_iter().flatten().enumerate() {
        *item = without_surplus_opaque(item.take(), &expected[index]);
    }
    actual
}

fn check(text: &str, seeds: std::ops::Range<u64>) {
    let before = read_independently(text);
    assert_eq!(values(&Stream::parse(text, None, &[]).unwrap()), before, "{text}");
    let stream = Stream::parse(text, None, OPAQUE).unwrap();
    assert_eq!(stream.to_string(), text);
    for seed in seeds {
        let (edits, expected) = random::edit(&stream, &before, seed);
        let edited = stream.edited(&edits).unwrap_or_else(|error| panic!("seed {seed}: {error}\n{text}"));
        let output = edited.to_string();
        let expected = Value::from(expected);
        let actual = without_surplus_opaque(read_independently(&output).into(), &expected);
        assert!(actual == expected, "seed {seed}:\n{text}\n=====\n{output}\n{actual}\n{expected}");

        let afresh = Stream::parse(&output, None, OPAQUE).unwrap();
        let places = |stream: &Stream| -> Vec<_> {
            stream.roots().flat_map(Node::scalars).map(|node| (node.line(), node.str().map(str::to_owned))).collect()
        };
        assert_eq!((values(&edited), places(&edited)), (values(&afresh), places(&afresh)), "seed {seed}:\n{output}");
        if serde_json::from_str::<Value>(text).is_ok() && output.starts_with('{') {
            assert_eq!(serde_json::from_str::<Value>(&output).unwrap(), expected[0], "seed {seed}:\n{output}");
        }
    }
}

fn forms() -> impl Iterator<Item = &'static str> {
    include_str!("yaml_edits/forms.yaml").split("=====\n")
}

#[test]
fn edits_change_what_they_mean_and_nothing_else() {
    forms().for_each(|form| check(form, 0..300));
}

#[test]
fn so_they_do_with_crlf_and_a_byte_order_mark() {
    forms().for_each(|form| check(&format!("\u{feff}{}", form.replace('\n', "\r\n")), 300..400));
}

#[test]
fn so_they_do_without_a_final_newline() {
    forms().for_each(|form| check(form.trim_end(), 400..500));
}

#[test]
fn so_they_do_in_a_list_large_enough_to_be_read_in_parallel() {
    let item =
        format!("- name: \"a\\tb\"\n  openAPIV3Schema:\n    a: b\n  text: |\n    {}\n# next\n", "x".repeat(2000));
    check(&format!("kind: List\nitems:\n{}last: 1\n", item.repeat(150)), 0..12);
}
