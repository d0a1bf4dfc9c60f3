//! The KRM function interface of kustomize and kpt: a ResourceList in, a ResourceList out.

use serde_json::{Value, json};

use crate::config::Config;
use crate::context::Envelope;
use crate::finding::{Code, Finding, Result};
use crate::kube::Object;
use crate::yaml::{Edits, Node, Stream};
use crate::{Options, Outcome};

#[derive(Clone, Copy)]
pub struct ResourceList<'a, 't> {
    stream: &'a Stream<'t>,
    root: Node<'a>,
}

impl<'a, 't> ResourceList<'a, 't> {
    pub fn of(stream: &'a Stream<'t>) -> Option<Self> {
        let mut roots = stream.roots();
        let object = Object::new(roots.next()?).filter(|_| roots.next().is_none())?;
        (object.kind_name == "ResourceList" && object.group() == "config.kubernetes.io")
            .then_some(Self { stream, root: object.node })
    }

    /// The `functionConfig`, unless it is absent or only there to name the function.
    pub fn config(&self) -> Result<Option<Config>> {
        let node = self.root.get("functionConfig");
        let is_blank = node
            .entries()
            .all(|(key, value)| matches!(key, "apiVersion" | "kind" | "metadata") || value.scalars().next().is_none());
        (!is_blank).then(|| Config::from_node(node)).transpose()
    }

    pub fn transform(&self, options: &Options) -> Outcome<Stream<'t>> {
        if self.root.get("items").items().next().is_none() {
            return Outcome {
                output: self.stream.edited(&Edits::default()).ok(),
                findings: Vec::new(),
                explanation: None,
                due: None,
            };
        }
        let root = self.root;
        crate::transform_in(self.envelope(), self.stream, options, |findings, edits| set_results(root, findings, edits))
    }

    /// The items as they came, with the reasons for the failure. kpt deletes the files of items that are left out.
    pub fn refusal(&self, findings: &[Finding]) -> Result<Stream<'t>> {
        let mut edits = Edits::default();
        set_results(self.root, findings, &mut edits);
        Ok(self.stream.edited(&edits)?)
    }

    /// kpt says which file each item is from, since it writes them back. kustomize gives each an identifier instead.
    fn envelope(&self) -> Envelope {
        let is_from_a_file = |item: Object| {
            item.annotation(Object::KRM_PATH).exists() && !item.annotation("kustomize.config.k8s.io/id").exists()
        };
        if self.root.get("items").items().filter_map(Object::new).any(is_from_a_file) {
            Envelope::Package
        } else {
            Envelope::ResourceList
        }
    }
}

fn set_results<'a>(root: Node<'a>, findings: &[Finding], edits: &mut Edits<'a>) {
    if findings.is_empty() {
        edits.remove(root.get("results"));
    } else {
        edits.set(root, &["results"], findings.iter().map(result).collect());
    }
}

fn result(finding: &Finding) -> Value {
    let related = finding.related.as_ref().map(|related| format!("; {}", related.message)).unwrap_or_default();
    let fix = finding.fix.as_ref().map(|fix| format!(" ({fix})")).unwrap_or_default();
    let mut result = json!({
        "message": format!("{}: {}{related}{fix}", finding.code, finding.message),
        "severity": finding.severity,
        "tags": {"code": finding.code},
    });
    if let Some(reason) = finding.reason {
        result["tags"]["reason"] = json!(reason);
    }
    let place = &finding.place;
    if let Some(object) = &place.object {
        result["resourceRef"] = json!(object);
    }
    if let Some(path) = &place.field {
        result["field"] = json!({"path": path});
    }
    if let Some(path) = place.source.as_ref().filter(|_| finding.code != Code::BadConfig) {
        result["file"] = json!({"path": path});
    }
    result
}
