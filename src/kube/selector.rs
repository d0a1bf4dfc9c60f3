//! Label selectors.

use crate::yaml::Node;

/// Whether a selector with `matchLabels` and `matchExpressions` selects these labels. An empty one selects all.
pub fn selects(selector: Node, labels: Node) -> bool {
    let holds = |expression: Node| {
        let label = labels.get(expression.get("key").str().unwrap_or_default()).str();
        let is_listed = label.is_some() && expression.get("values").items().any(|value| value.str() == label);
        match expression.get("operator").str() {
            Some("In") => is_listed,
            Some("NotIn") => !is_listed,
            Some("Exists") => label.is_some(),
            _ => label.is_none(),
        }
    };
    selector.get("matchLabels").entries().all(|(key, value)| labels.get(key).str() == value.str())
        && selector.get("matchExpressions").items().all(holds)
}
