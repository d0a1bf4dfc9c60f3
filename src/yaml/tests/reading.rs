use serde_json::{Value, json};

use super::parse;
use crate::yaml::{Error, Node, Stream, skim};

fn read(text: &str) -> Value {
    let stream = parse(text);
    assert_eq!(stream.to_string(), text);
    stream.roots().map(Node::to_json).collect()
}

fn refusal(text: &str) -> Error {
    Stream::parse(text, Some("in.yaml"), &["schema"]).unwrap_err()
}

#[test]
fn scalars_are_typed_as_yaml_1_1() {
    assert_eq!(
        read("[0400, 0x1F, 0b11, -1_000, 1e3, .5, 08, no, Y, ~, '1', !!str 2, !!int '3', 12:30, 2020-01-01, 0x, +-1]"),
        json!([[256, 31, 3, -1000, 1000, 0.5, 8, false, true, null, "1", "2", 3, "12:30", "2020-01-01", "0x", "+-1"]])
    );
    let stream = parse("{a: 0400, b: '1', c: off, d: }");
    let root = stream.roots().next().unwrap();
    assert_eq!((root.get("a").int(), root.get("a").str(), root.get("b").int()), (Some(256), Some("0400"), None));
    assert_eq!((root.get("c").bool(), root.get("d").str(), root.get("d").exists()), (Some(false), None, true));
}

#[test]
fn a_block_scalar_may_start_in_its_keys_column_and_no_further_left() {
    assert_eq!(read("a:\n - b:\n   |\n     x\n - -\n   |\n     y\n"), json!([{"a": [{"b": "x\n"}, ["y\n"]]}]));
    for text in ["a:\n b:\n|\n   x\n", "a:\n - b:\n |\n     x\n", "a:\n - -\n |\n     x\n"] {
        assert!(refusal(text).line >= 3, "{text}");
    }
}

#[test]
fn forms_that_go_accepts_are_read() {
    for (text, value) in [
        ("a:\t\"x\"#one\nb: [y1]#two\nc: |#three\n  z\n", json!({"a": "x", "b": ["y1"], "c": "z\n"})),
        ("a:\n  b: [\n    c,\n  ]\n", json!({"a": {"b": ["c"]}})),
        ("a:\n  b: [c,\nd]\n", json!({"a": {"b": ["c", "d"]}})),
        ("a:\n  b: \"c\n d\"\n  e: 'f\n'\n", json!({"a": {"b": "c d", "e": "f "}})),
        ("schema:\n  x: 1\na:\n  b: [\n\tc,\n\t]\n", json!({"a": {"b": ["c"]}})),
        ("a:\n  b:\n  |-\n    c\n  d: 1\n", json!({"a": {"b": "c", "d": 1}})),
        ("---\n\u{feff}a: 1\nb: 2\n", json!({"a": 1, "b": 2})),
        ("# c\r---\ra: |+\n  b\n  ", json!({"a": "b\n\n"})),
        ("a: {b: 1}\na: {c: 2}\n", json!({"a": {"c": 2}})),
        ("{\n\t\"a\": \"\\ud83d\\ude00\\/\"\n}", json!({"a": "😀/"})),
    ] {
        assert_eq!(read(text), json!([value]), "{text}");
    }
}

#[test]
fn merges_override_the_keys_above_and_yield_to_those_below() {
    let text = "- &p {a: p, b: p, c: p}\n- &q {c: q, d: q}\n- {a: own, <<: [*p, *q], b: own, '<<': text}\n";
    assert_eq!(read(text)[0][2], json!({"a": "p", "b": "own", "c": "p", "d": "q", "<<": "text"}));
}

#[test]
fn the_last_of_equal_keys_wins_in_a_large_mapping_too() {
    let text: String = (0..40).map(|index| format!("k{}: {index}\n", index % 20)).collect();
    let stream = parse(&text);
    let root = stream.roots().next().unwrap();
    assert_eq!((root.entries().count(), root.get("k3").int()), (20, Some(23)));
}

#[test]
fn empty_documents_have_no_root_and_json_needs_no_markers() {
    assert_eq!(read("---\n# nothing\n--- null\n---\na: 1\n...\n---"), json!([{"a": 1}]));
    assert_eq!(read(""), json!([]));
    assert_eq!(read("{\"a\": 1}\n{\"b\": 2}{}\n"), json!([{"a": 1}, {"b": 2}, {}]));
}

#[test]
fn nodes_know_their_place() {
    let stream = parse("a: 1\n--- # one\n# Source: x\nschema:\n  b: 1\nspec:\r\n  list:\r\n  - name: é\r\n");
    let roots: Vec<_> = stream.roots().collect();
    let list = roots[1].at(&["spec", "list"]);
    let name = list.items().next().unwrap().get("name");
    assert_eq!((name.path(), name.path_from(list)), ("spec.list[0].name".into(), "[0].name".into()));
    assert_eq!((name.line(), name.source_line(), name.file()), (8, "  - name: é", Some("in.yaml")));
    assert_eq!((name.key(), name.parent().key(), name.parent().parent()), (Some("name"), None, list));
    assert_eq!(name.leading_comments().collect::<Vec<_>>(), ["one", "Source: x"]);
    assert!(roots[0] < roots[1] && roots[1] < list && list < name);

    let absent = list.at(&["no", "such"]);
    assert!(!absent.exists() && absent.is_null() && absent != list && !roots[0].parent().exists());
    assert_eq!((absent.path(), absent.line(), absent.items().count()), ("spec.list".into(), 7, 0));
}

#[test]
fn scalars_are_the_values_that_take_effect() {
    let stream = parse("a: old\na: &x [one, ~]\nschema: {b: hidden}\nc: {<<: {d: *x}}\n");
    let scalars = stream.roots().flat_map(Node::scalars).map(|node| (node.path(), node.str().unwrap()));
    assert_eq!(scalars.collect::<Vec<_>>(), [("a[0]".into(), "one"), ("c.d[0]".into(), "one")]);
}

#[test]
fn opaque_values_are_skimmed() {
    let value = "\n  a: |\n    it's \"\n  b:\n  - 'c': [d, \"]\"] # e\n  f: g\n    'h";
    let text = format!("schema:{value}\n\n# next\nz: {{\"schema\": {{\"i\": \"}}\"}}}}\n");
    let found = skim::opaque_values(&text, 0..text.len(), &["schema"]);
    assert_eq!(found.into_iter().map(|range| &text[range]).collect::<Vec<_>>(), [value, " {\"i\": \"}\"}"]);
    assert_eq!(read(&text), json!([{"z": {}}]));
}

#[test]
fn skimming_is_not_fooled() {
    for (text, value) in [
        ("schema:\n  a: \"b\nc: d\"\ne: 1\n", json!({"e": 1})),
        ("schema:\n  a: [b,\nc: d]\ne: 1\n", json!({"e": 1})),
        ("schema:\n  a: &x b\nc: *x\n", json!({"c": "b"})),
        ("a: &x 1\nschema:\n  b: &x 2\nc: *x\n", json!({"a": 1, "c": 2})),
        ("schema:\n- a\nb: 1\n", json!({"b": 1})),
        ("a: |\n  schema:\n    b: c\n", json!({"a": "schema:\n  b: c\n"})),
        ("a: '\n  schema:\n    b: c'\n", json!({"a": " schema: b: c"})),
        ("a: {\n  schema:\n    b, c: d,\n  e: f}\n", json!({"a": {"c": "d", "e": "f"}})),
    ] {
        assert_eq!(read(text), json!([value]), "{text}");
    }
}

#[test]
fn errors_name_the_place_and_quote_nothing() {
    let error = refusal("a: 1\n---\nschema:\n  b: 1\né: @secret\n");
    assert_eq!(
        error.to_string(),
        "in.yaml: line 5, column 4: this character cannot stand here; put the value in double quotes"
    );
    for text in ["a: *secret", "a: {{ secret }}", "a: &secret [*secret]", "<<: secret", "a: !secret!x b", "a: \"secret"]
    {
        assert!(!refusal(text).message.contains("secret"), "{text}");
    }
}

#[test]
fn a_tab_may_not_indent_a_block() {
    for text in ["- \tb: 1\n", "a:\n\tb: 1\n", "a:\n  b:\n\t- [c]\n", "a:\n\t[b]\n", "a:\n  b: 1\n\tc: 2\n"] {
        assert!(refusal(text).message.contains("tab"), "{text}");
    }
}

#[test]
fn nesting_is_limited() {
    let nested = |depth: usize, inner: &str| format!("{}{inner}{}", "[".repeat(depth), "]".repeat(depth));
    assert_eq!(parse(&nested(256, "")).roots().count(), 1);
    let through_alias = format!("a: &a {}\nb: {}", nested(200, ""), nested(200, "*a"));
    for text in [nested(257, ""), "[".repeat(100_000), "- ".repeat(200) + &nested(200, ""), through_alias] {
        assert_eq!(refusal(&text).message, "nested more than 256 levels deep");
    }
}

#[test]
fn alias_expansion_is_limited_across_the_stream() {
    let laughs = |levels: usize| -> String {
        let level = |n: usize| format!("l{n}: &l{n} [{}]\n", format!("*l{},", n - 1).repeat(9));
        "---\nl0: &l0 ha\n".to_owned() + &(1..=levels).map(level).collect::<String>()
    };
    assert_eq!(parse(&laughs(5)).roots().count(), 1);
    let long_text = format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a,".repeat(1000));
    for text in [laughs(30), laughs(5).repeat(100), long_text] {
        assert_eq!(refusal(&text).message, "aliases expand to too much data; write the values out");
    }
}

#[test]
fn a_large_list_is_not_split_within_quotes_or_between_anchor_and_alias() {
    let filler = "- filler\n".repeat(40_000);
    let quoted = format!("items:\n- \"a\n{filler}\"\n- b\n");
    assert_eq!(read(&quoted)[0]["items"].as_array().unwrap().len(), 2);
    assert_eq!(read(&format!("items:\n- &a b\n{filler}- *a\n"))[0]["items"][40_001], "b");
    assert_eq!(refusal(&format!("items:\n{filler}- @\n")).line, 40_002);
}
