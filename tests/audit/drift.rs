//! What differs between two renders.

use crate::support::*;

fn twice(arguments: &[&str], render: impl Fn(&str) -> String) -> Run {
    let again = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&again, render("lemon")).unwrap();
    let run = certwire(&[arguments, &["--again", again.path().to_str().unwrap()]].concat(), &render("mango"));
    assert_eq!(run.status, 0, "{}{}", run.stdout, run.stderr);
    run
}

fn settings(name: &str, notes: &str, data: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}, namespace: shop, annotations: {{{notes}}}}}\ndata: {{{data}}}\n"
    )
}

#[test]
fn the_field_is_named_and_never_the_value() {
    let render = |word: &str| {
        secret("login", &[("user", "admin"), ("password", word)]) + &settings("ids", "", &format!("id: {word}"))
    };
    let report = twice(&["check"], render).stdout;
    assert_snapshot("drift", &report);
    let (log, json) = (twice(&[], render).stderr, twice(&["check", "--format=json"], render).stdout);
    for said in [report, log, json] {
        assert!(said.contains("data.password") && said.contains("data.id"), "{said}");
        assert!(!said.contains("mango") && !said.contains(&base64("mango")), "{said}");
    }
    assert_eq!(twice(&["--allow=drift"], render).stderr, "");
}

#[test]
fn what_the_transform_replaces_is_left_out() {
    // Every render has new keys.
    assert_eq!(twice(&["--one-off"], |_| working()).stderr.matches("= in: ").count(), 3);
    let config = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&config, "apiVersion: certwire.dev/v1alpha1\nkind: Certwire\nspec: {adopt: [guard-tls]}").unwrap();
    let rolled = |word: &str| {
        working().replace("      labels:", &format!("      annotations: {{rollme: {word}}}\n      labels:"))
    };
    assert_eq!(twice(&["--one-off", "-c", config.path().to_str().unwrap()], rolled).stderr, "");
}

#[test]
fn a_random_name_counts_unless_it_is_a_hooks() {
    let said =
        |notes: &str| twice(&[], |word| format!("{}{}", settings("same", "", ""), settings(word, notes, ""))).stderr;
    assert!(said("").contains("metadata.name"));
    assert_eq!(said("helm.sh/hook: pre-install"), "");
    assert_eq!(said("argocd.argoproj.io/hook: PreSync"), "");
}

#[test]
fn two_definitions_are_no_drift() {
    assert_eq!(twice(&[], |_| settings("mode", "", "a: b") + &settings("mode", "", "a: c")).stderr, "");
}

#[test]
fn many_fields_are_counted_and_few_named() {
    let render =
        |word: &str| settings("ids", "", &String::from_iter((0..500).map(|index| format!("id{index}: {word}, "))));
    for (said, named) in [(twice(&[], render).stderr, 10), (twice(&["check"], render).stdout, 100)] {
        assert!(said.contains("500 fields differ"), "{said}");
        assert_eq!(said.matches("data.id").count(), named);
    }
}
