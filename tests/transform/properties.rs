//! What holds for every fixture, in any order of documents, and for random RBAC.

use std::collections::{BTreeMap, BTreeSet};

use certwire::{Options, Seeding};
use rayon::prelude::*;
use yaml_rust2::Yaml;

use crate::support::{Fixture, SEED, described, objects, options, transform};

/// Runs `check` on each fixture's output. A fixture may give none only if its `expected.txt` has an error.
fn for_each_output(check: impl Fn(&Fixture, &str) + Sync) {
    Fixture::all().par_iter().for_each(|fixture| {
        let (output, findings) = transform(&fixture.input, &fixture.options());
        assert_eq!(output.is_none(), expects_error(fixture), "{}: {findings:#?}", fixture.folder.display());
        if let Some(output) = output {
            check(fixture, &output);
        }
    });
}

fn expects_error(fixture: &Fixture) -> bool {
    let expected = std::fs::read_to_string(fixture.folder.join("expected.txt")).unwrap();
    expected.lines().any(|line| line.starts_with("error["))
}

#[test]
fn a_second_pass_changes_nothing_with_or_without_the_seed() {
    for_each_output(|fixture, output| {
        for options in [fixture.options(), Options { seeding: Seeding::None, ..fixture.options() }] {
            let (again, findings) = transform(output, &options);
            let again = again.unwrap_or_else(|| panic!("{}: {findings:#?}", fixture.folder.display()));
            assert!(
                again == output,
                "{}:\n{}",
                fixture.folder.display(),
                similar::TextDiff::from_lines(described(output), described(&again)).unified_diff()
            );
        }
    });
}

#[test]
fn the_order_of_documents_changes_no_object() {
    for_each_output(|fixture, output| {
        let sorted = |text: &str| objects(text).into_iter().collect::<BTreeSet<_>>();
        // Only a whole line is a marker: PEM's lines end in dashes too.
        let mut documents: Vec<_> = fixture.input.split("\n---\n").map(|text| text.to_owned() + "\n").collect();
        documents.last_mut().unwrap().pop();
        fastrand::Rng::with_seed(fixture.input.len() as u64).shuffle(&mut documents);
        let shuffled = transform(&documents.join("---\n"), &fixture.options()).0.unwrap();
        assert!(sorted(&shuffled) == sorted(output), "{}", fixture.folder.display());
    });
}

#[test]
fn only_secrets_hold_private_keys_and_nothing_holds_the_seed() {
    Fixture::all().par_iter().for_each(|fixture| {
        let (output, findings) = transform(&fixture.input, &fixture.options());
        let (output, messages) = (output.unwrap_or_default(), format!("{findings:?}"));
        let has_key = |text: &str| described(text).contains(" KEY ");
        assert!(!has_key(&messages) && !messages.contains(SEED) && !output.contains(SEED));
        let given = objects(&fixture.input);
        for object in objects(&output)
            .iter()
            .filter(|object| object["kind"].as_str() != Some("Secret") && !given.contains(object))
        {
            assert!(!has_key(&format!("{object:?}")), "{}: {object:?}", fixture.folder.display());
        }
    });
}

#[test]
fn every_subject_keeps_its_permissions() {
    let mut renamed = 0;
    for seed in 0..300 {
        let input = random_rbac(&mut fastrand::Rng::with_seed(seed));
        let options =
            options(if seed % 3 == 0 { "{namespace: shop, enable: [all-roles]}" } else { "{namespace: shop}" });
        let output = transform(&input, &options).0.unwrap();
        assert_eq!(permissions(&output), permissions(&input), "{output}");
        assert_eq!(transform(&output, &options).0.unwrap(), output);
        let (before, after) = (bindings(&input), bindings(&output));
        assert!(
            after.iter().all(|(name, role)| before.get(name).is_none_or(|old| old == role)),
            "roleRef is immutable:\n{output}"
        );
        renamed += usize::from(output != input);
    }
    assert!(renamed > 100);
}

/// Roles and bindings that share a few names, so that each kind meets namesakes of the others.
fn random_rbac(rng: &mut fastrand::Rng) -> String {
    const NAMES: [&str; 4] = ["a", "b", "c", "view"];
    const PLACES: [(&str, &str); 3] = [("Cluster", "~"), ("", "shop"), ("", "kube-system")];
    let mut documents = vec!["{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}}".to_owned()];
    for (name, (scope, namespace)) in NAMES.into_iter().flat_map(|name| PLACES.map(|place| (name, place))) {
        let skip = ["false", "true"][usize::from(rng.u8(..8) == 0 && name != "view")];
        let head = format!(
            "apiVersion: rbac.authorization.k8s.io/v1, metadata: {{name: {name}, namespace: {namespace}, annotations: {{certwire.dev/skip: '{skip}'}}}}"
        );
        if rng.bool() && (name, scope) != ("view", "Cluster") {
            documents.push(format!(
                "{{{head}, kind: {scope}Role, rules: [{{apiGroups: [''], resources: [r{}], verbs: [get]}}]}}",
                rng.u32(..)
            ));
        }
        if rng.bool() {
            let kind = if scope == "Cluster" || rng.bool() { "ClusterRole" } else { "Role" };
            let (role, account) = (NAMES[rng.usize(..4)], NAMES[rng.usize(..4)]);
            let subjects = format!("[{{kind: ServiceAccount, name: {account}, namespace: shop}}]");
            documents.push(format!(
                "{{{head}, kind: {scope}RoleBinding, roleRef: {{kind: {kind}, name: {role}}}, subjects: {subjects}}}"
            ));
        }
    }
    rng.shuffle(&mut documents);
    documents.join("\n---\n") + "\n"
}

fn bindings(text: &str) -> BTreeMap<[Yaml; 3], Yaml> {
    let bindings = objects(text).into_iter().filter(|object| !object["roleRef"].is_badvalue());
    let name = |object: &Yaml| {
        [&object["kind"], &object["metadata"]["namespace"], &object["metadata"]["name"]].map(Yaml::clone)
    };
    bindings.map(|binding| (name(&binding), binding["roleRef"].clone())).collect()
}

/// Who gets which rules where. A role outside the stream stands for itself.
fn permissions(text: &str) -> BTreeSet<[Yaml; 3]> {
    let all = objects(text);
    let grant = |binding: &Yaml| {
        let (reference, namespace) = (&binding["roleRef"], &binding["metadata"]["namespace"]);
        let role = all.iter().find(|role| {
            let is_in_reach = role["metadata"]["namespace"].is_null() || role["metadata"]["namespace"] == *namespace;
            role["kind"] == reference["kind"] && role["metadata"]["name"] == reference["name"] && is_in_reach
        });
        [&binding["subjects"], namespace, role.map_or(reference, |role| &role["rules"])].map(Yaml::clone)
    };
    all.iter().filter(|object| !object["roleRef"].is_badvalue()).map(grant).collect()
}
