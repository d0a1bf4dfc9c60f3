//! The questions that certwire asks a cluster.

use std::collections::{HashMap, HashSet};
use std::process::Stdio;

use serde_json::json;

use super::kubectl::file_of;
use super::{Cluster, failure};
use crate::Presence;
use crate::finding::{Finding, ObjectName, Result};
use crate::hosts::program::{in_shares, side_by_side};

/// Helm's release Secrets are large, and hold every value of every revision.
const NO_RELEASES: &str = "--field-selector=type!=helm.sh/release.v1";
/// kubectl prints it several times faster than YAML.
const AS_JSON: &str = "--output=json";

/// What may be listed, and a finding for each kind that may not.
#[derive(Default)]
pub struct Listing {
    pub dump: String,
    pub forbidden: Vec<Finding>,
}

impl Cluster {
    /// Those of the objects that exist, as YAML documents.
    pub fn get(&self, names: &[ObjectName]) -> Result<String> {
        self.get_with(names, &[])
    }

    /// The same, without asking again for what a [remembering](Self::remembering) cluster has read. The dump may
    /// hold other objects too.
    pub fn recall(&self, names: &[ObjectName]) -> Result<String> {
        let Some((dump, unread)) = self.memory.as_ref().map(|memory| memory.recall(names)) else {
            return self.get(names);
        };
        Ok(dump + &self.get(&unread)?)
    }

    /// As [`Self::get`], with those of the `precautions` that the user may read.
    pub(super) fn get_with(&self, needed: &[ObjectName], precautions: &[ObjectName]) -> Result<String> {
        let mut seen = HashSet::new();
        let all = needed.iter().map(|name| (name, true)).chain(precautions.iter().map(|name| (name, false)));
        let all: Vec<_> = all.filter(|(name, _)| can_exist(name) && seen.insert(*name)).collect();
        in_shares(&all, |share| self.get_at_once(share)).into_iter().collect()
    }

    /// With each name, whether it is needed.
    fn get_at_once(&self, all: &[(&ObjectName, bool)]) -> Result<String> {
        let stubs = all.iter().map(|(name, _)| {
            let metadata = json!({"namespace": name.namespace, "name": name.name});
            json!({"apiVersion": name.api_version, "kind": name.kind, "metadata": metadata})
        });
        let list = file_of(&json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(stubs)}))?;
        // Given a path, kubectl prints nothing once one object fails.
        let input = list.reopen().map_err(|error| failure::failed(&error.to_string()))?;
        let arguments = ["get", "--filename=-", "--ignore-not-found", "--show-managed-fields", AS_JSON];
        let answer = self.ask(&arguments, input.into())?;

        let mut by_name: HashMap<&str, Vec<_>> = HashMap::new();
        all.iter().for_each(|asked| by_name.entry(&asked.0.name).or_default().push(*asked));
        for said in answer.complaints.iter().filter(|said| !tells_of_an_unserved_kind(said)) {
            let denial = denial_in(said).ok_or_else(|| failure::failed(said))?;
            let namesakes = denial.split('"').nth(1).and_then(|name| by_name.get(name));
            match namesakes.into_iter().flatten().find(|(name, _)| is_about(denial, name)) {
                Some((_, false)) => {}
                Some((name, true)) => return Err(failure::forbidden(name, denial)),
                None => return Err(failure::forbidden("the cluster", denial)),
            }
        }
        let dump = document(&answer.printed);
        // A denial does not prove that an object is absent.
        if let Some(memory) =
            self.memory.as_ref().filter(|_| answer.complaints.iter().all(|it| denial_in(it).is_none()))
        {
            memory.add(all.iter().map(|(name, _)| *name), &dump);
        }
        Ok(dump)
    }

    /// Every object of these resources, in one namespace or in all, but never Helm's release Secrets.
    pub fn list(&self, kinds: &[&str], namespace: Option<&str>) -> Result<String> {
        let Listing { dump, forbidden } = self.list_allowed(kinds, namespace)?;
        forbidden.into_iter().next().map_or(Ok(dump), Finding::fail)
    }

    /// The same, going on without the kinds that are forbidden.
    pub fn list_allowed(&self, kinds: &[&str], namespace: Option<&str>) -> Result<Listing> {
        let (secrets, others) = kinds.iter().partition(|kind| **kind == "secrets");
        let (secrets, others) = side_by_side(
            || self.list_served(secrets, namespace, &[AS_JSON, NO_RELEASES]),
            || self.list_served(others, namespace, &[AS_JSON]),
        );
        let (secrets, others) = (secrets?, others?);
        Ok(Listing { dump: others.dump + &secrets.dump, forbidden: [others.forbidden, secrets.forbidden].concat() })
    }

    fn list_served(&self, mut kinds: Vec<&str>, namespace: Option<&str>, flags: &[&str]) -> Result<Listing> {
        let scope = namespace.map_or("--all-namespaces".into(), |namespace| format!("--namespace={namespace}"));
        while !kinds.is_empty() {
            let joined = kinds.join(",");
            let arguments = [&["get", &joined, &scope], flags].concat();
            let answer = self.ask(&arguments, Stdio::null())?;
            // kubectl stops at the first kind that it does not know. Those without a group are in every cluster.
            let is_unserved = |kind: &&str| {
                let complaint = |(resource, _)| format!("doesn't have a resource type \"{resource}\"");
                kind.split_once('.')
                    .map(complaint)
                    .is_some_and(|it| answer.complaints.iter().any(|said| said.contains(&it)))
            };
            if let Some(unserved) = kinds.iter().position(is_unserved) {
                kinds.remove(unserved);
                continue;
            }
            let forbidden = answer.complaints.iter().map(|said| {
                let denial = denial_in(said).ok_or_else(|| failure::failed(said))?;
                Ok(*failure::forbidden(denial.split(' ').next().unwrap_or_default(), denial))
            });
            return Ok(Listing { forbidden: forbidden.collect::<Result<_>>()?, dump: document(&answer.printed) });
        }
        Ok(Listing::default())
    }

    /// Lists those of the custom resources, given as `NAME.GROUP`, whose groups the cluster has. For each kind that it
    /// lacks, kubectl would run its discovery again and fail.
    pub(super) fn list_custom(&self, kinds: &[&str], namespace: Option<&str>) -> Result<Listing> {
        if kinds.is_empty() {
            return Ok(Listing::default());
        }
        let versions = self.api_versions()?;
        let groups: HashSet<_> = versions.lines().filter_map(|version| Some(version.split_once('/')?.0)).collect();
        let served = kinds.iter().filter(|kind| kind.split_once('.').is_some_and(|(_, group)| groups.contains(group)));
        self.list_allowed(&Vec::from_iter(served.copied()), namespace)
    }

    /// One on each line.
    fn api_versions(&self) -> Result<String> {
        self.ask(&["api-versions"], Stdio::null())?.whole()
    }

    /// Whether discovery serves cert-manager's API.
    pub fn cert_manager(&self) -> Result<Presence> {
        let is_served = self.api_versions()?.lines().any(|version| version == "cert-manager.io/v1");
        Ok(if is_served { Presence::Installed } else { Presence::Absent })
    }

    /// The namespace of the context.
    pub fn default_namespace(&self) -> Result<String> {
        let arguments = ["config", "view", "--minify", "--output=jsonpath={.contexts[0].context.namespace}"];
        let named = self.ask(&arguments, Stdio::null())?.whole();
        let named = named.map_err(|mut finding| {
            finding.fix = finding.fix.map(|fix| format!("{fix}.\nWithout a context, pass `--namespace NAME`"));
            finding
        })?;
        Ok(if named.trim().is_empty() { "default" } else { named.trim() }.into())
    }
}

fn document(printed: &str) -> String {
    format!("---\n{}\n", as_yaml(printed))
}

/// Go's JSON has characters in its strings that a YAML parser refuses, or takes for a line break, unless they are escaped.
fn as_yaml(json: &str) -> String {
    let (mut yaml, mut taken) = (String::with_capacity(json.len()), 0);
    // The first bytes of those characters in UTF-8.
    for start in memchr::memchr3_iter(0x7f, 0xc2, 0xef, json.as_bytes()) {
        if let Some(odd @ ('\u{7f}'..='\u{9f}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')) = json[start..].chars().next() {
            yaml.extend([&json[taken..start], &format!("\\u{:04x}", u32::from(odd))]);
            taken = start + odd.len_utf8();
        }
    }
    yaml + &json[taken..]
}

/// client-go refuses to ask for a name that is no path segment.
fn can_exist(object: &ObjectName) -> bool {
    !matches!(object.name.as_str(), "" | "." | "..") && !object.name.contains(['/', '%'])
}

/// Every cluster serves `v1`, so there it means that discovery failed.
fn tells_of_an_unserved_kind(said: &str) -> bool {
    said.contains("no matches for kind") && !said.contains("in version \"v1\"")
}

/// `secrets "a" is forbidden: User "b" cannot get resource "secrets" in API group "" in the namespace "c"`.
fn denial_in(said: &str) -> Option<&str> {
    said.strip_prefix("Error from server (Forbidden): ")
}

fn is_about(denial: &str, object: &ObjectName) -> bool {
    let namespace = denial.split_once("in the namespace \"").and_then(|(_, rest)| rest.split('"').next());
    let resource = denial.split([' ', '.']).next().unwrap_or_default();
    let plural_ending = resource.strip_prefix(object.kind.to_lowercase().trim_end_matches('y'));
    matches!(plural_ending, Some("" | "s" | "es" | "ys" | "ies")) && namespace.is_none_or(|it| it == object.namespace)
}
