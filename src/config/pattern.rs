//! Names of objects with wildcards.

use super::KindReference;
use crate::finding::ObjectName;

impl KindReference {
    /// Whether this names the object, where `*` stands for any text. Without a namespace it means every one.
    pub(crate) fn matches(&self, object: &ObjectName) -> bool {
        fits(&self.kind, &object.kind)
            && fits(&self.name, &object.name)
            && self.namespace.as_ref().is_none_or(|namespace| fits(namespace, &object.namespace))
    }
}

fn fits(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text.strip_prefix(start).and_then(|text| text.strip_suffix(end));
    between.and_then(|text| middle.split('*').try_fold(text, |text, part| Some(text.split_once(part)?.1))).is_some()
}

#[cfg(test)]
mod tests {
    use super::fits;

    #[test]
    fn a_star_stands_for_any_text() {
        for pattern in ["a.b.c", "*", "a*", "*.c", "a*b*c", "a.b.c*", "**"] {
            assert!(fits(pattern, "a.b.c"), "{pattern}");
        }
        for pattern in ["", "a", "b*", "*b", "a*c*c", "a.b*b.c"] {
            assert!(!fits(pattern, "a.b.c"), "{pattern}");
        }
    }
}
