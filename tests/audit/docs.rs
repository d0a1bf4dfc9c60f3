//! Keeps the manual in step with the program.

use certwire::Code;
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
fn the_help_shows_the_documented_dump() {
    let line = FINDINGS.lines().find(|line| line.starts_with("kubectl get")).unwrap();
    assert!(certwire(&["check", "--help"], "").stdout.replace("\\\n", "").contains(line));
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
