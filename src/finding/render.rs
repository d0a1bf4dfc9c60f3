//! Findings as text, in the manner of rustc.

use annotate_snippets::{AnnotationKind, Element, Group, Level, Origin, Renderer, Snippet};

use super::{Place, Repeated, Severity};

/// The finding with ANSI colours, which the caller strips where they are not wanted.
pub fn render(Repeated { finding, places }: &Repeated) -> String {
    let level = match finding.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Info => Level::INFO,
    };
    let title = level.primary_title(printable(&finding.message)).id(finding.code.to_string());
    let places = places.iter().flat_map(|place| elements(place, AnnotationKind::Primary));
    let mut groups = vec![Group::with_title(title).elements(places)];
    if let Some(related) = &finding.related {
        let title = Level::NOTE.primary_title(printable(&related.message));
        groups.push(Group::with_title(title).elements(elements(&related.place, AnnotationKind::Context)));
    }
    let fix = finding.fix.as_ref().map(|fix| fix.lines().map(printable).collect::<Vec<_>>().join("\n"));
    groups.extend(fix.map(|fix| Group::with_title(Level::HELP.primary_title(fix))));
    Renderer::styled().render(&groups)
}

/// Spells out the characters that would steer a terminal or reorder a line.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    safe
}

/// As in `2 notes`; `None` for none.
pub fn counted(number: usize, noun: &str) -> Option<String> {
    (number > 0).then(|| format!("{number} {noun}{}", if number == 1 { "" } else { "s" }))
}

fn elements(place: &Place, kind: AnnotationKind) -> Vec<Element<'_>> {
    let file = printable(place.file.as_deref().unwrap_or("<stdin>"));
    let mut elements = Vec::new();
    match (place.line, place.excerpt.as_deref().map(printable)) {
        (Some(line), Some(text)) => {
            let mark = kind.span(text.len() - text.trim_start().len()..text.len());
            elements.push(Snippet::source(text).path(file).line_start(line).annotation(mark).into());
        }
        (Some(line), None) => elements.push(Origin::path(file).line(line).into()),
        (None, _) => elements.extend(place.file.is_some().then(|| Origin::path(file).into())),
    }
    let source = place.source.as_ref().map(|source| format!("from {source}"));
    let parts = [place.object.as_ref().map(ToString::to_string), place.field.clone(), source];
    let description = printable(&parts.into_iter().flatten().collect::<Vec<_>>().join(", "));
    if !description.is_empty() {
        elements.push(Level::NOTE.with_name("in").message(description).into());
    }
    elements
}
