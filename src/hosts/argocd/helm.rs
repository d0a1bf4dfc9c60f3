//! Renders a chart as Argo CD's own Helm support does.

use std::collections::BTreeSet;
use std::path::Path;

use super::application::{Application, Parameter};
use super::renderer::Renderer;
use super::repository::Repository;
use crate::finding::{Code, Result};
use crate::yaml::Node;

pub const CHART_FILE: &str = "Chart.yaml";
const DEPENDENCY_FILES: [&str; 4] = [CHART_FILE, "Chart.lock", "requirements.yaml", "requirements.lock"];
/// Argo CD knows the failure by the same words.
const MISSING_DEPENDENCY: &str = "but missing in charts";

/// Two renders, which differ in what the chart makes at random.
pub fn render(application: &Application, repository: &Repository, namespace: Option<&str>) -> Result<[Vec<u8>; 2]> {
    let helm = Renderer::new("helm", repository.source())?;
    // A schema's `$ref` would have Helm read any file.
    let mut arguments: Vec<_> = ["template", "--include-crds", "--skip-schema-validation"].map(String::from).into();
    arguments.extend(namespace.map(|namespace| format!("--namespace={namespace}")));
    arguments.extend(application.kube_version.iter().map(|version| format!("--kube-version={version}")));
    arguments.extend(application.api_versions.iter().map(|version| format!("--api-versions={version}")));
    // Helm gets copies: it would split a name at a comma, and fetch one that is a URL.
    let mut copies = Vec::new();
    for (index, (name, text)) in values(application, repository)?.into_iter().enumerate() {
        let copy = helm.file(&format!("values-{index}.yaml"), &text)?.display().to_string();
        arguments.push(format!("--values={copy}"));
        copies.push((copy, name));
    }
    arguments.extend(["--", application.release_name(), "."].map(String::from));

    let run_twice = || -> Result<_> {
        let (first, second) = std::thread::scope(|scope| {
            let second = scope.spawn(|| helm.run(&arguments));
            (helm.run(&arguments), second.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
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

/// The name and text of each set of values, the strongest last.
fn values<'a>(application: &'a Application, repository: &Repository) -> Result<Vec<(&'a str, String)>> {
    let mut values = Vec::new();
    for name in application.list(Parameter::ValueFiles) {
        if name.starts_with('$') || name.contains("://") {
            let finding = Code::BadCall.says(format!("the value file {name} is not in the application's repository"));
            return finding.fix("a plugin gets no other source: move the file here, or use `values`").fail();
        }
        values.push((name.as_str(), repository.read(Path::new(name))?.text().into()));
    }
    values.extend(application.text(Parameter::Values).map(|text| ("the parameter `values`", text.into())));
    Ok(values)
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
        let fix = "a plugin gets no repository credentials or aliases: commit a private dependency to charts/";
        helm.run(arguments).map_err(|failure| Box::new(failure.fix(fix)))
    };
    // With a lock file, Helm fetches only from repositories that it has been told of.
    for (index, url) in urls.iter().enumerate() {
        fetch(&["repo", "add", &format!("dependency-{index}"), url])?;
    }
    fetch(&["dependency", "build", "--skip-refresh"])?;
    Ok(())
}
