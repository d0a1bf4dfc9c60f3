//! The calls of kubectl that change a cluster. Objects go through a pipe, never through arguments or a file.

use std::io::{BufWriter, Write};
use std::process::{Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::manifest::{Manifest, stub};
use crate::finding::{Code, Finding, Result};
use crate::hosts::cluster::{Cluster, DUMP};
use crate::hosts::program::in_shares;
use crate::kube::{self, Object};

/// The API server takes five seconds where it has replicas.
const LONGEST_ESTABLISHING: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(200);
/// A dry run stores nothing, so it misses what the same deploy makes or mends.
const EXCUSES: [&[&str]; 5] = [
    &["(NotFound)", "rbac.authorization.k8s.io"],
    &["error looking up service account"],
    &["no PriorityClass with name"],
    &["failed calling webhook"],
    &["conversion webhook for"],
];
/// Hiding shorter values would garble messages.
const SHORTEST_SECRET: usize = 8;

#[derive(Clone, Copy)]
pub struct Writes<'c> {
    pub cluster: &'c Cluster,
    /// Only asks whether the API server would accept them.
    pub is_dry_run: bool,
}

impl Writes<'_> {
    /// kubectl itself hands the fields of a client-side apply to `manager`, so those that the manifests lack go.
    /// A dry run returns the objects as they would be stored, if any of them runs already.
    pub fn apply(self, manifests: &[&Manifest], manager: &str) -> Result<Vec<Value>> {
        let manager = format!("--field-manager={manager}");
        let mut arguments = vec!["apply", "--server-side", "--force-conflicts", &manager];
        if !self.is_dry_run {
            // The dry run has validated them, and kubectl would read the API's schemas again.
            arguments.push("--validate=false");
        } else if manifests.iter().any(|manifest| manifest.running.is_some()) {
            arguments.extend(["--output=json", "--show-managed-fields"]);
        }
        let printed = self.run(&arguments, &Vec::from_iter(manifests.iter().map(|manifest| &manifest.body)))?;
        let documents = serde_json::Deserializer::from_slice(&printed).into_iter::<Value>().map_while(Result::ok);
        let objects = documents.flat_map(|mut document| match document.get_mut("items").map(Value::take) {
            Some(Value::Array(items)) if document["kind"] == "List" => items,
            Some(_) => Vec::new(),
            None => vec![document],
        });
        Ok(objects.collect())
    }

    pub fn delete(self, objects: &[Object]) -> Result<()> {
        self.run_on(&["delete", "--ignore-not-found", "--wait=false"], objects)
    }

    /// Waits, since the garbage collector has to release what they own first.
    pub fn delete_sparing_dependents(self, objects: &[Object]) -> Result<()> {
        self.run_on(&["delete", "--ignore-not-found", "--cascade=orphan", "--timeout=60s"], objects)
    }

    pub fn forget_last_applied(self, objects: &[Object]) -> Result<()> {
        let patch = json!({"metadata": {"annotations": {Object::LAST_APPLIED: null}}});
        self.run_on(&["patch", "--type=merge", &format!("--patch={patch}")], objects)
    }

    /// `kubectl wait` fails on a CRD that has no conditions yet.
    pub fn await_established(self, crds: &[Object]) -> Result<()> {
        let (names, start) = (Vec::from_iter(crds.iter().map(Object::full_name)), Instant::now());
        loop {
            let dump = self.cluster.get(&names)?;
            let dump = kube::parse(&dump, DUMP)?;
            let Some(late) = kube::read(dump.roots())?.into_iter().find(|crd| !is_established(crd)) else {
                return Ok(());
            };
            if start.elapsed() > LONGEST_ESTABLISHING {
                let finding = Code::BadInput.says(format!("the API server has not established {late}"));
                return finding.fix(format!("run `kubectl describe crd {}` to see why", late.name)).fail();
            }
            std::thread::sleep(PAUSE);
        }
    }

    fn run_on(self, arguments: &[&str], objects: &[Object]) -> Result<()> {
        self.run(arguments, &Vec::from_iter(&Vec::from_iter(objects.iter().map(stub)))).map(drop)
    }

    /// What kubectl printed.
    fn run(self, arguments: &[&str], bodies: &[&Value]) -> Result<Vec<u8>> {
        let ended = match bodies {
            [] => Vec::new(),
            // A dry run stores nothing, so its order does not matter.
            _ if self.is_dry_run => in_shares(bodies, |share| self.feed(arguments, share)),
            _ => vec![self.feed(arguments, bodies)],
        };
        let ended = ended.into_iter().collect::<Result<Vec<_>>>()?;
        let failed = ended.iter().filter(|it| !it.status.success());
        let complaints = Vec::from_iter(failed.flat_map(|it| self.complaints(it, bodies)));
        if !complaints.is_empty() {
            return self.refusal(arguments, &complaints.join("\n")).fail();
        }
        Ok(ended.into_iter().flat_map(|it| it.stdout).collect())
    }

    fn feed(self, arguments: &[&str], bodies: &[&Value]) -> Result<Output> {
        let mut kubectl = self.cluster.command()?;
        kubectl.args(arguments).arg("--filename=-").args(self.is_dry_run.then_some("--dry-run=server"));
        kubectl.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = kubectl.spawn().map_err(not_run)?;
        let pipe = child.stdin.take();
        std::thread::scope(|threads| {
            // If kubectl stops reading, its own complaint says why.
            threads.spawn(|| {
                let mut pipe = BufWriter::new(pipe?);
                bodies.iter().try_for_each(|body| writeln!(pipe, "{body}")).and_then(|()| pipe.flush()).ok()
            });
            child.wait_with_output().map_err(not_run)
        })
    }

    /// Of a kubectl that has failed. There are none if all are excused.
    fn complaints(self, ended: &Output, bodies: &[&Value]) -> Vec<String> {
        let said = without_secrets(&String::from_utf8_lossy(&ended.stderr), bodies);
        let (excused, complaints): (Vec<_>, Vec<_>) = said
            .lines()
            .filter(|line| !line.is_empty() && !line.starts_with("Warning:"))
            .partition(|line| self.is_dry_run && EXCUSES.iter().any(|signs| signs.iter().all(|it| line.contains(it))));
        if complaints.is_empty() && excused.is_empty() {
            return vec![format!("kubectl ended with {}", ended.status)];
        }
        complaints.into_iter().map(Into::into).collect()
    }

    fn refusal(self, arguments: &[&str], said: &str) -> Finding {
        let verb = arguments.first().unwrap_or(&"");
        let call = if self.is_dry_run { "the dry run of " } else { "" };
        let (code, fix) = if said.contains("is forbidden: User") || said.contains("RBAC permissions not currently held")
        {
            (Code::BadCall, "ask for that right, or use a context that has it")
        } else {
            (Code::BadInput, "correct what kubectl reports, and run the same command again")
        };
        code.says(format!("{call}`kubectl {verb}` failed: {said}")).fix(fix)
    }
}

fn not_run(error: std::io::Error) -> Box<Finding> {
    Box::new(Code::BadCall.says(format!("cannot run `kubectl`: {error}")).fix("install kubectl, and put it on PATH"))
}

fn is_established(crd: &Object) -> bool {
    let mut conditions = crd.node.at(&["status", "conditions"]).items();
    conditions.any(|it| it.get("type").str() == Some("Established") && it.get("status").str() == Some("True"))
}

/// The API server and admission policies quote values that they refuse.
fn without_secrets(said: &str, bodies: &[&Value]) -> String {
    let secrets = bodies.iter().filter(|body| body["kind"] == "Secret");
    let entries = secrets.flat_map(|secret| [&secret["data"], &secret["stringData"]]).filter_map(Value::as_object);
    let values = entries.flat_map(|entries| entries.values());
    let values = values.map(|value| value.as_str().map_or_else(|| value.to_string(), Into::into));
    let forms = values.flat_map(|value| {
        let decoded = kube::decode_base64(value.as_bytes()).and_then(|bytes| String::from_utf8(bytes).ok());
        [Some(value), decoded].into_iter().flatten()
    });
    let lines = forms.flat_map(|text| Vec::from_iter(text.lines().map(String::from)));
    lines.filter(|line| line.len() >= SHORTEST_SECRET).fold(said.into(), |said, line| said.replace(&line, "<hidden>"))
}
