//! Keeps the manual in step with the program.

use certwire::{Code, Reason};
use serde_json::Value;
use strum::VariantNames;

use crate::explain::EVERYTHING;
use crate::support::*;

const FINDINGS: &str = include_str!("../../docs/findings.md");

#[test]
fn every_code_is_documented_with_its_severity() {
    let rows = FINDINGS.lines().map(|line| line.split('|').map(str::trim).collect::<Vec<_>>());
    let rows = rows.filter(|cells| cells.len() == 6 && cells[1].starts_with('`'));
    let mut documented: Vec<_> = rows.map(|cells| format!("{} {}", cells[1], cells[2])).collect();
    let row = |name: &&str| format!("`{name}` {}", name.parse::<Code>().unwrap().severity());
    let mut known: Vec<_> = Code::VARIANTS.iter().map(row).collect();
    documented.sort();
    known.sort();
    assert_eq!(documented, known);
}

#[test]
fn the_dump_by_hand_has_the_kinds_that_check_lists() {
    let source = include_str!("../../src/hosts/cluster/overview.rs");
    let listed = source.split("_KINDS: &str").skip(1).map(|rest| rest.split('"').nth(1).unwrap());
    let listed = listed.flat_map(|list| list.split(',')).map(|kind| kind.trim_start_matches('\\').trim());
    let (optional, everywhere): (Vec<_>, Vec<_>) = listed.partition(|kind| kind.contains('.'));
    let (_, after) = FINDINGS.split_once("kubectl get -A -o yaml ").unwrap();
    let (kinds, advice) = after.split_once(' ').unwrap();
    assert_eq!(kinds, everywhere.join(","));
    for kind in optional {
        assert!(advice.split("\n## ").next().unwrap().contains(kind.split('.').next().unwrap()), "{kind}");
    }
}

#[test]
fn every_field_of_the_explanation_is_documented() {
    fn assert_documented(value: &Value) {
        for (field, inner) in value.as_object().into_iter().flatten() {
            let is_there = include_str!("../../docs/explain.md").contains(&format!("`{field}`"));
            assert!(is_there, "{field}");
            Some(inner).filter(|_| field != "findings").into_iter().for_each(assert_documented);
        }
        value.as_array().into_iter().flatten().for_each(assert_documented);
    }
    assert_documented(&certwire(&["explain", "--format=json"], EVERYTHING).json());
}

#[test]
fn the_manual_lists_every_reason_in_order() {
    let rows =
        include_str!("../../docs/reasons.md").lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next());
    assert_eq!(Vec::from_iter(rows), Reason::VARIANTS);
}

#[test]
fn the_manual_quotes_each_reason_as_certwire_prints_it() {
    let messages = include_str!("../../src/finding/reason.rs").split("#[error(").skip(1);
    for message in messages.map(|rest| rest.split('"').nth(1).unwrap()).filter(|message| *message != "{0}") {
        let message = message.split("\\\n").map(str::trim_start).collect::<String>();
        // Every other piece is the name of a placeholder.
        let quoted: String =
            message.split(['{', '}']).step_by(2).zip(["", "X", "Y"]).flat_map(|(text, name)| [name, text]).collect();
        assert!(include_str!("../../docs/reasons.md").contains(&format!("| {quoted} |")), "{quoted}");
    }
}
