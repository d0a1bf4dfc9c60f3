//! The status for a terminal: one row for each thing, and below it whatever is too long for a column.

use anstyle::Style;
use jiff::Timestamp;
use textwrap::WordSplitter;

use super::Status;
use super::certificates::CertificateView;
use super::installs::InstallView;
use crate::finding::printable;

const WIDTH: usize = 80;
const GAP: &str = "  ";
/// Further names are only counted. The JSON has them all.
const MOST_NAMES: usize = 4;

struct Row {
    cells: [String; 4],
    details: Vec<(&'static str, String)>,
}

impl Status {
    /// With ANSI styles, which the caller strips where they are not wanted. `none` stands in for an empty list.
    pub fn text(&self, now: Timestamp, none: &str) -> String {
        let certificates: Vec<_> = self.certificates.iter().map(|certificate| certificate.row(now)).collect();
        let installs: Vec<_> = self.installs.iter().map(InstallView::row).collect();
        let certificates = table(["EXPIRES", "LEFT", "MADE BY", "SECRET"], &certificates);
        let installs = table(["SIGNING SEED", "TRUSTED SEEDS", "STEP DUE", "INSTALL"], &installs);
        let tables = [certificates.or_else(|| Some(format!("{none}\n"))), installs];
        tables.into_iter().flatten().collect::<Vec<_>>().join("\n")
    }
}

impl CertificateView {
    fn row(&self, now: Timestamp) -> Row {
        let left = match self.not_after.duration_since(now).as_hours() {
            _ if self.not_after < now => "expired".into(),
            hours @ ..48 => format!("{hours}h"),
            hours if hours < 2 * 365 * 24 => format!("{}d", hours / 24),
            hours => format!("{}y", hours / 24 / 365),
        };
        let entry = if self.entry == "tls.crt" { String::new() } else { format!(" ({})", self.entry) };
        let secret = format!("{}/{}{entry}", self.namespace, self.secret);
        let subject = Some(&self.subject).filter(|subject| !subject.is_empty()).or(self.names.first());
        let issuer = if self.issuer == self.subject { "itself" } else { &self.issuer };
        Row {
            cells: [self.not_after.strftime("%F").to_string(), left, or_dash(self.maker.as_ref()), secret],
            details: vec![
                ("subject", subject.cloned().unwrap_or_default()),
                ("issuer", issuer.into()),
                ("used by", some_of(self.endpoints.iter().chain(&self.workloads))),
            ],
        }
    }
}

impl InstallView {
    fn row(&self) -> Row {
        let step = match self.next_step {
            Some(step) => format!("{step} of 3"),
            None if self.step_due => "2 or 3".into(),
            None => "none".into(),
        };
        let name = self.release.iter().fold(self.namespace.clone(), |namespace, name| format!("{namespace}/{name}"));
        let is_waiting = !self.old_pods.is_empty() || !self.unsettled_workloads.is_empty();
        let advice = match (self.step_due, is_waiting) {
            (false, _) => "",
            (true, true) => "wait until those pods have restarted, then deploy the next step",
            (true, false) => "deploy the next step: certwire sees no old pod",
        };
        Row {
            cells: [or_dash(self.seed.as_ref()), self.trusts.join(","), step, name],
            details: vec![
                ("secrets", some_of(self.secrets.iter())),
                ("old pods", some_of(self.old_pods.iter())),
                ("unsettled", some_of(self.unsettled_workloads.iter())),
                ("next", advice.into()),
            ],
        }
    }
}

/// The last column has the names, which are never cut, so that they can be copied.
fn table(heading: [&str; 4], rows: &[Row]) -> Option<String> {
    let width = |column: usize| rows.iter().map(|row| row.cells[column].len()).chain([heading[column].len()]).max();
    let [first, second, third] = [0, 1, 2].map(|column| width(column).unwrap_or_default());
    let line = |[a, b, c, name]: [&str; 4]| printable(&format!("{a:first$}{GAP}{b:second$}{GAP}{c:third$}{GAP}{name}"));
    let (bold, dim) = (Style::new().bold(), Style::new().dimmed());
    let mut text = format!("{bold}{}{bold:#}\n", line(heading));
    for Row { cells, details } in rows {
        text += &(line(cells.each_ref().map(String::as_str)) + "\n");
        for (label, value) in details.iter().filter(|(_, value)| !value.is_empty()) {
            let label = format!("{GAP}{label:10}");
            let indent = " ".repeat(label.len());
            let options = textwrap::Options::new(WIDTH).break_words(false).word_splitter(WordSplitter::NoHyphenation);
            let wrapped = textwrap::fill(&printable(value), options.initial_indent(&label).subsequent_indent(&indent));
            text += &format!("{dim}{label}{dim:#}{}\n", wrapped.strip_prefix(&label).unwrap_or(&wrapped));
        }
    }
    (!rows.is_empty()).then_some(text)
}

fn or_dash(value: Option<&String>) -> String {
    value.map_or("-", String::as_str).into()
}

fn some_of<'n>(mut names: impl Iterator<Item = &'n String>) -> String {
    let first = names.by_ref().take(MOST_NAMES).map(String::as_str).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}
