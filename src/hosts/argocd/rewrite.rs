//! Rewrites Applications for the plugin, with every setting that they had.

use serde_json::{Value, json};
use strum::VariantArray;

use super::application::Parameter;
use super::settings::{Settings, Tool};
use crate::finding::{Code, Finding, Place, Result};
use crate::yaml::{self, Edits, Node, Stream};

const PLUGIN: &str = "certwire";
/// Linux starts no program with a longer variable, and Argo CD passes all parameters in one.
const LONGEST_VARIABLE: usize = 128 << 10;

/// The same text, but for the sources of its Applications. Fails with everything that cannot be carried over.
pub fn for_the_plugin(text: &str, file: &str) -> std::result::Result<String, Vec<Finding>> {
    let stream = Stream::parse(text, Some(file), &[]).map_err(unreadable)?;
    let objects = stream.roots().flat_map(|root| root.get("items").items().chain([root]));
    let applications: Vec<_> = objects.filter(|object| is_application(*object)).collect();
    if applications.is_empty() {
        let finding = Code::BadInput.says(format!("{file} holds no Argo CD Application"));
        return Err(vec![
            finding.fix("pass the Application's manifest, as `kubectl get application -o yaml` prints it"),
        ]);
    }
    let (mut edits, mut refusals) = (Edits::default(), Vec::new());
    for application in applications {
        let spec = application.get("spec");
        let mut refuse = |node: Node, finding: Finding| {
            let field = Some(node.path_from(application));
            refusals.push(finding.at(Place {
                file: Some(file.into()),
                line: Some(node.line()),
                field,
                ..Place::default()
            }));
        };
        let sources: Vec<_> =
            spec.get("sources").items().chain([spec.get("source")]).filter(|it| it.is_map()).collect();
        if spec.get("sourceHydrator").is_map() {
            let finding = Code::BadCall.says("`sourceHydrator` would commit private keys to git");
            refuse(spec.get("sourceHydrator"), finding.fix("give the application a `source` in its place"));
        } else if sources.is_empty() {
            refuse(application, Code::BadInput.says("the Application has no `spec.source`").fix("add one"));
        }
        for source in sources {
            if let Err(refusal) = rewrite(source, &mut edits) {
                refuse(source, *refusal);
            }
        }
    }
    if !refusals.is_empty() {
        return Err(refusals);
    }
    Ok(stream.edited(&edits).map_err(unreadable)?.chunks().collect())
}

fn unreadable(error: yaml::Error) -> Vec<Finding> {
    vec![*Box::<Finding>::from(error)]
}

fn is_application(object: Node) -> bool {
    object.get("kind").str() == Some("Application")
        && object.get("apiVersion").str().is_some_and(|version| version.starts_with("argoproj.io/"))
}

fn rewrite<'a>(source: Node<'a>, edits: &mut Edits<'a>) -> Result<()> {
    let has = |field| source.get(field).str().is_some_and(|text| !text.is_empty());
    if has("ref") && !has("path") && !has("chart") {
        return Ok(());
    }
    let plugin = source.get("plugin");
    let names_a_plugin = plugin.entries().next().is_some();
    if names_a_plugin && plugin.get("name").str() != Some(PLUGIN) {
        let finding = Code::BadCall.says("the source already uses another plugin, and Argo CD allows only one");
        return finding.fix("have that plugin pipe its output to `certwire --argocd-app PROJECT/NAME`").fail();
    }
    let mut parameters = Vec::new();
    for &tool in Tool::VARIANTS {
        let block = source.get(&tool.to_string());
        // Argo CD drops a block that sets nothing, and then goes by the source's files.
        if block.exists() && !block.is_null() && Settings::read(tool, &block.to_json())? != Settings::default_of(tool) {
            parameters.push(json!({"name": tool.to_string(), "string": yaml::to_string(&block.to_json())}));
        }
        if block.exists() {
            edits.remove(block);
        }
    }
    if parameters.len() + usize::from(names_a_plugin) > 1 {
        let finding =
            Code::BadInput.says("the source has more than one of `helm`, `kustomize`, `directory` and `plugin`");
        return finding.fix("keep one, as Argo CD requires").fail();
    }
    if parameters.is_empty() && !has("chart") {
        // The source may be a folder of manifests, whose subfolders Argo CD did not read.
        parameters.push(json!({"name": Parameter::Recurse.to_string(), "string": "false"}));
    }
    let mut plugin = json!({"name": PLUGIN});
    if !parameters.is_empty() {
        plugin["parameters"] = Value::Array(parameters);
    }
    if plugin.to_string().len() >= LONGEST_VARIABLE {
        let finding = Code::BadCall.says("the settings are longer than the 128 KiB that Argo CD can pass to a plugin");
        return finding.fix("move `values`, `valuesObject` or `patches` into files of the repository").fail();
    }
    if !names_a_plugin {
        edits.set(source, &["plugin"], plugin);
    }
    Ok(())
}
