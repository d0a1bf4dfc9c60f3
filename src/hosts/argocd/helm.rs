//! Renders a chart as Argo CD's own Helm support does.

use std::collections::BTreeSet;
use std::path::Path;

use super::application::Application;
use super::renderer::Renderer;
use super::repository::{Repository, unreadable};
use super::settings::Helm;
use super::values;
use crate::finding::Result;
use crate::hosts::program::side_by_side;
use crate::yaml::{self, Node};

pub const CHART_FILE: &str = "Chart.yaml";
const DEPENDENCY_FILES: [&str; 4] = [CHART_FILE, "Chart.lock", "requirements.yaml", "requirements.lock"];
/// Argo CD knows the failure by the same words.
const MISSING_DEPENDENCY: &str = "but missing in charts";

/// Two renders, which differ in what the chart makes at random.
pub fn render(
    application: &Application,
    repository: &Repository,
    settings: &Helm,
    namespace: Option<&str>,
) -> Result<[Vec<u8>; 2]> {
    let helm = Renderer::new("helm", repository.source())?;
    let mut arguments = options(application, settings, namespace);
    // Helm gets copies: it would split a name at a comma, and fetch one that is a URL.
    let mut copies = Vec::new();
    for (index, GivenFile { option, name, content }) in
        files(application, repository, settings)?.into_iter().enumerate()
    {
        let copy = helm.file(&format!("values-{index}.yaml"), &content)?.display().to_string();
        arguments.push(format!("{option}={copy}"));
        copies.push((copy, name));
    }
    let release = given(&settings.release_name).unwrap_or(application.short_name());
    arguments.extend(["--", release, "."].map(String::from));

    let run_twice = || -> Result<_> {
        let (second, first) = side_by_side(|| helm.run(&arguments), || helm.run(&arguments));
        Ok([first?, second?])
    };
    let rendered = match run_twice() {
        Err(failure) if failure.message.contains(MISSING_DEPENDENCY) => {
            fetch_dependencies(&helm, repository)?;
            run_twice()
        }
        rendered => rendered,
    };
    rendered.map_err(|mut failure| {
        copies.iter().for_each(|(copy, name)| failure.message = failure.message.replace(copy, name));
        failure
    })
}

fn given(setting: &str) -> Option<&str> {
    Some(setting).filter(|text| !text.is_empty())
}

/// All that name no file.
fn options(application: &Application, settings: &Helm, namespace: Option<&str>) -> Vec<String> {
    // A schema's `$ref` would have Helm read any file.
    let mut options = vec!["template".into(), "--skip-schema-validation".into()];
    options.extend((!settings.skip_crds).then(|| "--include-crds".into()));
    options.extend(settings.skip_tests.then(|| "--skip-tests".into()));
    options.extend(given(&settings.namespace).or(namespace).map(|namespace| format!("--namespace={namespace}")));
    // Argo CD drops a vendor's suffix, which a chart's version range would take for a pre-release.
    let own_version = given(&settings.kube_version).and_then(|version| version.split(['-', '+']).next());
    let version = own_version.or(application.kube_version.as_deref());
    options.extend(version.map(|version| format!("--kube-version={version}")));
    let apis = if settings.api_versions.is_empty() { &application.api_versions } else { &settings.api_versions };
    options.extend(apis.iter().map(|version| format!("--api-versions={version}")));
    options.extend(settings.parameters.iter().map(|parameter| {
        let option = if parameter.force_string { "--set-string" } else { "--set" };
        format!("{option}={}={}", parameter.name, one_value(&application.variables.expand(&parameter.value)))
    }));
    options
}

/// Escapes the commas at which Helm would split a value, unless it is a list in braces.
fn one_value(text: &str) -> String {
    let is_list = text.starts_with('{') && text.ends_with('}');
    if is_list { text.into() } else { text.replace(r"\,", ",").replace(',', r"\,") }
}

struct GivenFile {
    /// What stands before `=PATH`.
    option: String,
    /// As the user knows it.
    name: String,
    content: Vec<u8>,
}

/// The sets of values, the strongest last, and the files whose content is one value.
fn files(application: &Application, repository: &Repository, settings: &Helm) -> Result<Vec<GivenFile>> {
    let read = |option: String, name: String, path: &Path| -> Result<_> {
        let content = std::fs::read(path).map_err(|error| unreadable(Path::new(&name), &error))?;
        Ok(GivenFile { option, name, content })
    };
    let mut files = Vec::new();
    for (name, path) in values::files(settings, &application.variables, repository)? {
        files.push(read("--values".into(), name, &path)?);
    }
    let inline = settings.values_object.as_ref().map_or_else(|| settings.values.clone(), yaml::to_string);
    files.push(GivenFile { option: "--values".into(), name: "the parameter `values`".into(), content: inline.into() });
    for parameter in &settings.file_parameters {
        let name = application.variables.expand(&parameter.path);
        let path = repository.locate(Path::new(&name))?;
        files.push(read(format!("--set-file={}", parameter.name), name, &path)?);
    }
    Ok(files)
}

fn fetch_dependencies(helm: &Renderer, repository: &Repository) -> Result<()> {
    let chart = repository.source();
    let mut urls = BTreeSet::new();
    for file in DEPENDENCY_FILES.into_iter().filter(|file| repository.has(file)) {
        for text in repository.texts_in(&chart.join(file))? {
            // A dependency without a repository is looked for by its name.
            let by_name = || Some(chart.join(format!("charts/{text}"))).filter(|_| text.contains("../"));
            if let Some(path) = text.trim().strip_prefix("file://").map(|path| chart.join(path)).or_else(by_name) {
                repository.confine(&path, &format!("the dependency {text} in {file}"))?;
            }
        }
        let input = repository.read(Path::new(file))?;
        let stream = input.parse()?;
        let named = stream.roots().flat_map(|root| root.get("dependencies").items()).map(|item| item.get("repository"));
        let is_indexed = |url: &&str| url.starts_with("https://") || url.starts_with("http://");
        urls.extend(named.filter_map(Node::str).filter(is_indexed).map(String::from));
    }
    let fetch = |arguments: &[&str]| {
        let fix = "Argo CD gives a plugin no repository credentials or aliases: commit a private dependency to charts/";
        helm.run(arguments).map_err(|failure| Box::new(failure.fix(fix)))
    };
    // With a lock file, Helm fetches only from repositories that it has been told of.
    for (index, url) in urls.iter().enumerate() {
        fetch(&["repo", "add", &format!("dependency-{index}"), url])?;
    }
    fetch(&["dependency", "build", "--skip-refresh"])?;
    Ok(())
}
