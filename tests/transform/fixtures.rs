//! Each folder under `tests/fixtures` holds an input and, in `expected.txt`, its findings and the diff of its output.
//! `UPDATE_EXPECT=1 cargo test` rewrites those files.

use certwire::Finding;
use rayon::prelude::*;
use similar::TextDiff;

use crate::support::{Fixture, described, transform};

#[test]
fn every_fixture_gives_what_is_expected() {
    let fixtures = Fixture::all();
    assert!(fixtures.len() > 40);
    fixtures.par_iter().for_each(|fixture| {
        let (output, findings) = transform(&fixture.input, &fixture.options());
        let mut report: String = findings.iter().map(line).collect();
        if let Some(output) = output {
            let (before, after) = (described(&fixture.input), described(&output));
            report += &TextDiff::from_lines(&before, &after).unified_diff().context_radius(2).to_string();
        }
        expect_test::expect_file![fixture.folder.join("expected.txt")].assert_eq(&report);
    });
}

fn line(finding: &Finding) -> String {
    let Finding { severity, code, reason, message, place, fix, .. } = finding;
    let fix = fix.as_ref().unwrap_or_else(|| panic!("{message}: every finding names a fix")).replace('\n', " ");
    let line = place.line.map(|line| format!(" line {line}")).unwrap_or_default();
    let reason = reason.map(|id| format!(" {id}")).unwrap_or_default();
    format!("{severity}[{code}{reason}]{line}: {message}\n  fix: {fix}\n")
}
