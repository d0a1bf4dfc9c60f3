//! Encrypts a Secret with sops, through pipes, so that it never lies on disk in the clear.

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;
use std::process::Stdio;

use serde_json::Value;

use crate::export::Manifest;
use crate::finding::{Code, Result};
use crate::hosts::program;
use crate::kube::StoreKind;
use crate::yaml::Stream;

/// Flux must be able to read the rest, and no rule in `.sops.yaml` may leave an entry out.
const ENTRIES: &str = "--encrypted-regex=^(data|stringData)$";
const ADVICE: &str =
    "certwire needs sops 3.10 or later, and a `.sops.yaml` in or above the current folder, with a rule for \
                      that path. The rule names the recipients, and may choose fields only with `encrypted_regex`:
    creation_rules: [{age: age1…}]";

/// sops picks the rule, and so the recipients, by the path of `file`.
pub fn encrypt(file: &Path, secret: &Manifest) -> Result<String> {
    let fault = |why: &str| {
        Code::BadCall.says(format!("cannot encrypt {} for {}: {why}", secret.object, file.display())).fix(ADVICE)
    };
    let mut path = OsString::from("--filename-override=");
    path.push(file);
    let mut command = program::command("sops");
    command.args(["encrypt", ENTRIES]).arg(path).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut sops = program::spawn(&mut command).map_err(|error| fault(&format!("{error:#}")))?;
    // sops reads to the end before it writes. If it gives up earlier, its own words say more than a broken pipe.
    let fed = sops.stdin.take().map_or(Ok(()), |mut stdin| stdin.write_all(secret.text.as_bytes()));
    let output = sops.wait_with_output().map_err(|error| fault(&error.to_string()))?;
    if !output.status.success() {
        return fault(&format!("sops failed: {}", String::from_utf8_lossy(&output.stderr).trim())).fail();
    }
    fed.map_err(|error| fault(&error.to_string()))?;
    let text = String::from_utf8_lossy(&output.stdout).into_owned();
    if json(&text).as_ref().is_some_and(is_encrypted) {
        Ok(text)
    } else {
        fault("sops left some of the Secret's values unencrypted").fail()
    }
}

pub fn have_same_recipients(one: &str, other: &str) -> bool {
    let settings = |text| {
        let mut settings = json(text)?.get_mut("sops")?.take();
        settings.as_object_mut()?.remove("version");
        forget_the_run(&mut settings);
        Some(settings)
    };
    settings(one).is_some_and(|one| Some(one) == settings(other))
}

/// Drops what differs in every encryption: the wrapped data keys, the MAC and the times.
fn forget_the_run(settings: &mut Value) {
    match settings {
        Value::Object(fields) => {
            fields.retain(|name, _| !["enc", "mac", "created_at", "lastmodified"].contains(&name.as_str()));
            fields.values_mut().for_each(forget_the_run);
        }
        Value::Array(items) => items.iter_mut().for_each(forget_the_run),
        _ => {}
    }
}

/// sops leaves empty values as they are.
fn is_encrypted(secret: &Value) -> bool {
    let entries = StoreKind::Secret.fields().into_iter().filter_map(|(field, _)| secret[field].as_object());
    let is_hidden =
        |value: &Value| value.is_null() || value.as_str().is_some_and(|it| it.is_empty() || it.starts_with("ENC["));
    secret["sops"].is_object() && entries.flat_map(|entries| entries.values()).all(is_hidden)
}

fn json(text: &str) -> Option<Value> {
    Stream::parse(text, None, &[]).ok()?.roots().next().map(|root| root.to_json())
}
