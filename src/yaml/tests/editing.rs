use serde_json::json;

use super::parse;
use crate::yaml::{Edits, Node, to_string};

/// `edit` is given the first root.
fn edited(text: &str, edit: impl for<'a> Fn(&mut Edits<'a>, Node<'a>)) -> String {
    let stream = parse(text);
    let mut edits = Edits::default();
    edit(&mut edits, stream.roots().next().unwrap());
    stream.edited(&edits).map_or_else(|error| error.to_string(), |stream| stream.to_string())
}

fn item<'a>(node: Node<'a>, index: usize) -> Node<'a> {
    node.items().nth(index).unwrap()
}

#[test]
fn a_lone_carriage_return_stays_a_line_of_its_own() {
    for text in ["a: |+\n\r\rb: 1\n", "a: |+\n\r\rb: 1"] {
        let text = edited(text, |edits, root| edits.remove(root.get("b")));
        assert_eq!(parse(&text).roots().next().unwrap().to_json(), json!({"a": "\n\n"}));
    }
}

#[test]
fn a_document_that_ends_in_a_carriage_return_gains_no_line() {
    let text = edited("a: |+\r\n\r", |edits, root| edits.insert_after(root, json!({"b": 1})));
    assert_eq!(text, "a: |+\r\n\r\n---\r\nb: 1\r\n");
}

#[test]
fn a_line_with_only_a_tab_goes_with_the_entry_above() {
    assert_eq!(edited("a: |\nb: 1\n\t\nc: 2\n", |edits, root| edits.remove(root.get("b"))), "a: |\nc: 2\n");
}

#[test]
fn a_comment_right_after_a_bracket_stays_a_comment() {
    assert_eq!(edited("{a: []#c\n}", |edits, root| edits.set(root, &["b"], json!(1))), "{a: [], \"b\": 1 #c\n}");
    assert_eq!(edited("{a: x, b: []#c\n}", |edits, root| edits.remove(root.get("b"))), "{a: x #c\n}");
}

#[test]
fn a_replaced_value_keeps_its_comment() {
    for (text, expected) in [
        ("a:   old # c\n", "a:   new # c\n"),
        ("a:\t\"old\"#c\n", "a:\tnew #c\n"),
        ("a: # c\nb: 1\n", "a: new # c\nb: 1\n"),
        ("a: | # c\n  old\n\nb: 1\n", "a: new # c\n\nb: 1\n"),
        ("a: # c\n- old\n# d\n", "a: new # c\n# d\n"),
        ("a: # c\n  old # d\n", "a: # c\n  new # d\n"),
        ("{a: old, b: 1}", "{a: \"new\", b: 1}"),
    ] {
        assert_eq!(edited(text, |edits, root| edits.set(root, &["a"], json!("new"))), expected);
    }
}

#[test]
fn lines_become_a_literal_only_where_that_is_exact() {
    let set = |text, value: &'static str| edited(text, |edits, root| edits.set(root, &["a"], json!(value)));
    assert_eq!(set("a: 1 # c\r\nb: 2\r\n", "x\n\ny\n"), "a: | # c\r\n  x\r\n\r\n  y\r\nb: 2\r\n");
    assert_eq!(set("a: 1", "x\n"), "a: |\n  x\n");
    assert_eq!(set("a: 1\n   # deeper\n", "x\n"), "a: \"x\\n\"\n   # deeper\n");
    assert_eq!(set("a: 1\n", " x\n\n"), "a: \" x\\n\\n\"\n");
}

#[test]
fn an_equal_value_is_no_edit_and_undoes_earlier_ones() {
    let stream = parse("a: {b: 0400, c: ['x']}\n");
    let root = stream.roots().next().unwrap();
    let mut edits = Edits::default();
    edits.set(root, &["a", "b"], json!(1));
    assert!(!edits.is_empty());
    edits.set(root, &["a"], json!({"c": ["x"], "b": 256}));
    edits.remove(root.get("absent"));
    assert!(edits.is_empty());
}

#[test]
fn parents_are_made_once_with_the_documents_indentation() {
    let edit = |text: &str| {
        edited(text, |edits, root| {
            edits.set(root, &["m", "a", "one"], json!(0));
            edits.push(root, &["m", "list"], json!({"k": 1, "l": 2}));
            edits.set(root, &["m", "a", "two"], json!(2));
            edits.set(root, &["m", "a", "one"], json!(1));
        })
    };
    let head = "x:\n    y:\n    - z\n";
    let made = "\n    a:\n        one: 1\n        two: 2\n    list:\n    - k: 1\n      l: 2\n";
    for (tail, key_line) in
        [("", "m:"), ("m:\n", "m:"), ("m: null\n", "m:"), ("m: {} # c\n", "m: # c"), ("m: []\n", "m:")]
    {
        assert_eq!(edit(&format!("{head}{tail}")), format!("{head}{key_line}{made}"));
    }
}

#[test]
fn removing_the_first_key_of_an_item_keeps_the_dash() {
    let remove = |text| edited(text, |edits, root| edits.remove(item(root, 0).get("a")));
    assert_eq!(remove("- a: 1\n  b: 2\n"), "- b: 2\n");
    assert_eq!(remove("- a: 1\n  # on b\n  b: 2\n"), "-\n  # on b\n  b: 2\n");
    assert_eq!(remove("- a: 1\n- b: 2\n"), "- {}\n- b: 2\n");
}

#[test]
fn pruning_takes_the_parent_only_if_it_ends_up_empty() {
    let text = "notes:\n  a: 1\n  b: 2\nz: 1\n";
    let prune = |keys: &'static [&str], added: bool| {
        edited(text, |edits, root| {
            keys.iter().for_each(|key| edits.prune(root.at(&["notes", key])));
            if added {
                edits.set(root, &["notes", "c"], json!(3));
            }
        })
    };
    assert_eq!(prune(&["a"], false), "notes:\n  b: 2\nz: 1\n");
    assert_eq!(prune(&["a", "b"], false), "z: 1\n");
    assert_eq!(prune(&["a", "b"], true), "notes:\n  c: 3\nz: 1\n");
}

#[test]
fn edits_inside_a_removed_node_are_dropped() {
    let output = edited("a:\n  b: 1\nc: 2\n", |edits, root| {
        edits.remove(root.get("a"));
        edits.set(root, &["a", "b"], json!(2));
        edits.remove(root.get("c"));
        edits.set(root, &["c"], json!(3));
    });
    assert_eq!(output, "c: 3\n");
}

#[test]
fn a_hidden_duplicate_does_not_resurface() {
    assert_eq!(edited("a: 1\nb: 2\na: 3\n", |edits, root| edits.remove(root.get("a"))), "b: 2\n");
}

#[test]
fn json_stays_json() {
    let edit = |text| {
        edited(text, |edits, root| {
            edits.remove(item(root.get("l"), 1));
            edits.push(root, &["l"], json!({"k": "v\n"}));
            edits.remove(root.get("z"));
        })
    };
    assert_eq!(edit(r#"{"l": [1, 2], "z": 0}"#), r#"{"l": [1, {"k": "v\n"}]}"#);
    assert_eq!(
        edit("{\n   \"l\": [\n      1,\n      2\n   ],\n   \"z\": 0\n}\n"),
        "{\n   \"l\": [\n      1,\n      {\n         \"k\": \"v\\n\"\n      }\n   ]\n}\n"
    );
}

#[test]
fn an_alias_and_its_anchor_are_edited_apart() {
    let text = "a: &x\n  - 1\nb: *x # c\nc: *x\n";
    let push = |key: &'static str| edited(text, |edits, root| edits.push(root, &[key], json!(2)));
    assert_eq!(push("b"), "a: &x\n  - 1\nb: # c\n  - 1\n  - 2\nc: *x\n");
    assert_eq!(push("a"), "a: &x\n  - 1\n  - 2\nb: # c\n  - 1\nc:\n  - 1\n");
    assert_eq!(edited(text, |edits, root| edits.remove(root.get("a"))), "b: # c\n  - 1\nc:\n  - 1\n");
}

#[test]
fn a_merged_key_is_overridden_or_written_out() {
    let text = "a: &x {p: 1, q: 2}\nb:\n  <<: *x\n  r: 3\n";
    let set = edited(text, |edits, root| edits.set(root, &["b", "p"], json!(0)));
    assert_eq!(set, "a: &x {p: 1, q: 2}\nb:\n  <<: *x\n  p: 0\n  r: 3\n");
    let removed = edited(text, |edits, root| edits.remove(root.at(&["b", "p"])));
    assert_eq!(removed, "a: &x {p: 1, q: 2}\nb:\n  q: 2\n  r: 3\n");
}

#[test]
fn an_alias_that_is_written_out_keeps_its_opaque_entries() {
    let output = edited("a: &x {schema: {p: 1}}\nb: *x\n", |edits, root| edits.set(root, &["b", "q"], json!(2)));
    assert_eq!(output, "a: &x {schema: {p: 1}}\nb:\n  schema:\n    p: 1\n  q: 2\n");
}

#[test]
fn new_documents_get_the_markers_that_they_need() {
    let before = |text| edited(text, |edits, root| edits.insert_before(root, json!({"k": 1})));
    assert_eq!(before("\u{feff}# on a\r\na: 1\r\n"), "\u{feff}---\r\nk: 1\r\n---\r\n# on a\r\na: 1\r\n");
    assert_eq!(before("--- # on a\na: 1\n"), "---\nk: 1\n--- # on a\na: 1\n");
    assert_eq!(before("%YAML 1.1\n---\na: 1\n"), "---\nk: 1\n...\n%YAML 1.1\n---\na: 1\n");
    let after = |text| edited(text, |edits, root| edits.insert_after(root, json!({"k": 1})));
    assert_eq!(after("a: 1"), "a: 1\n---\nk: 1\n");
    assert_eq!(after("a: |+\n  x\n\n---\n# on b\nb: 1\n"), "a: |+\n  x\n\n---\nk: 1\n---\n# on b\nb: 1\n");
    assert_eq!(after("{\"a\": 1}\n"), "---\n{\"a\": 1}\n---\nk: 1\n");
    assert_eq!(after("{}\n{}\n"), "{}\n{\n  \"k\": 1\n}\n{}\n");
}

#[test]
fn a_removed_document_takes_its_marker_and_comments() {
    let output = edited("---\n# on a\na: 1\n---\n# on b\nb: 1\n", |edits, root| {
        edits.insert_after(root, json!({"k": 2}));
        edits.remove(root);
        edits.insert_before(root, json!({"k": 1}));
    });
    assert_eq!(output, "---\nk: 1\n---\nk: 2\n---\n# on b\nb: 1\n");
}

#[test]
fn an_edit_that_does_not_fit_is_an_error() {
    let text = "a: 1\nb: text\n";
    let set = edited(text, |edits, root| edits.set(root, &["b", "c"], json!(1)));
    assert_eq!(set, "in.yaml: line 2, column 1: expected a mapping here");
    assert!(edited(text, |edits, root| edits.push(root, &["b"], json!(1))).ends_with("expected a list here"));
    assert!(edited(text, |edits, root| edits.set(root.get("c"), &[], json!(1))).ends_with("is missing here"));

    let (one, other) = (parse(text), parse(text));
    let mut edits = Edits::default();
    edits.remove(one.roots().next().unwrap());
    assert_eq!(other.edited(&edits).unwrap_err().message, "this edit belongs to another input");
}

#[test]
fn what_yaml_1_1_would_retype_is_quoted() {
    for text in
        ["no", "y", "Off", "null", "", "0400", "1e3", "12:30", "2020-01-01", "=", "<<", ".inf", "0b1", "-", "a:"]
    {
        assert_eq!(to_string(&json!({text: text})), format!("\"{text}\": \"{text}\"\n"));
    }
    let value = json!({"args": ["--dir=/tls", "/a b", {}], "k": {"port": 443, "nel": "\u{85}"}});
    assert_eq!(to_string(&value), "args:\n  - --dir=/tls\n  - /a b\n  - {}\nk:\n  port: 443\n  nel: \"\\u0085\"\n");
}
