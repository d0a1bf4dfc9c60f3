//! Label selectors.

use crate::yaml::Node;

/// Whether a selector with `matchLabels` and `matchExpressions` selects these labels. An empty one selects all.
pub fn selects(selector: Node, labels: Node) -> bool {
    may_select(selector, |key| Some(labels.get(key).str()))
}

/// Like `selects`, for partly known labels: `known` gives `None` if unknown, and `Some(None)` if absent.
pub(super) fn may_select<'l>(selector: Node, known: impl Fn(&str) -> Option<Option<&'l str>>) -> bool {
    let holds = |expression: Node| {
        let Some(label) = known(expression.get("key").str().unwrap_or_default()) else { return true };
        let is_listed = label.is_some() && expression.get("values").items().any(|value| value.str() == label);
        match expression.get("operator").str() {
            Some("In") => is_listed,
            Some("NotIn") => !is_listed,
            Some("Exists") => label.is_some(),
            _ => label.is_none(),
        }
    };
    selector.get("matchLabels").entries().all(|(key, value)| known(key).is_none_or(|label| label == value.str()))
        && selector.get("matchExpressions").items().all(holds)
}
