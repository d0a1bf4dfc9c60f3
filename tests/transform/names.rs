//! Names that hold the namespace, in an install that runs under unique ones.

use certwire::{Options, Sight};

use crate::support::{objects, options, transform};

const INPUT: &str = include_str!("../fixtures/rbac/holds-the-namespace/input.yaml");

fn rendered(options: &Options) -> String {
    transform(INPUT, options).0.unwrap()
}

#[test]
fn an_instance_or_all_roles_renames_them() {
    for (spec, renamed) in [("{}", 3), ("{instance: two}", 6), ("{enable: [all-roles]}", 6)] {
        assert_eq!(rendered(&options(spec)).matches("original-name").count(), renamed, "{spec}");
    }
}

#[test]
fn a_dump_keeps_the_names_that_are_running() {
    for running in [rendered(&options("{enable: [all-roles]}")), rendered(&options("{}"))] {
        let live = Options {
            sight: Sight { cluster: Some(certwire::parse(&running, None).unwrap()), ..Sight::default() },
            ..options("{}")
        };
        assert_eq!(rendered(&live), running);
    }
}

#[test]
fn without_a_dump_no_binding_changes_its_immutable_role() {
    let running = objects(&rendered(&options("{enable: [all-roles]}")));
    for new in objects(&rendered(&options("{}"))) {
        let old =
            running.iter().find(|old| old["kind"] == new["kind"] && old["metadata"]["name"] == new["metadata"]["name"]);
        assert!(old.is_none_or(|old| old["roleRef"] == new["roleRef"]), "{new:?}");
    }
}
