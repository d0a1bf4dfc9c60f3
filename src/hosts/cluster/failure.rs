//! Why the cluster cannot be read, and what to do about it.

use std::fmt::Display;
use std::io;
use std::time::Duration;

use crate::finding::{Code, Finding};

const CHECK_THE_NETWORK: &str = "check the network and the context's server: `kubectl version` tests the connection";
const ASK_FOR_THE_RIGHT: &str = "ask for the RBAC permission that the message names, or use a context that has it";

/// Whether the API server knew the user, and denied the read.
pub fn is_forbidden(finding: &Finding) -> bool {
    finding.fix.as_deref() == Some(ASK_FOR_THE_RIGHT)
}

pub fn forbidden(what: impl Display, said: &str) -> Box<Finding> {
    unreadable(format!("certwire may not read {what}: {said}"), ASK_FOR_THE_RIGHT)
}

pub fn not_started(error: &io::Error) -> Box<Finding> {
    let message = format!("cannot run `kubectl`, with which certwire reads the cluster: {error}");
    unreadable(message, "install kubectl, and put it on PATH")
}

pub fn silent(waited: Duration) -> Box<Finding> {
    let message = format!("the API server did not answer kubectl within {} seconds", waited.as_secs());
    unreadable(message, CHECK_THE_NETWORK)
}

pub fn failed(said: &str) -> Box<Finding> {
    if ["handshake timeout", "i/o timeout", "deadline exceeded"].iter().any(|sign| said.contains(sign)) {
        return unreadable(format!("the API server did not answer kubectl: {said}"), CHECK_THE_NETWORK);
    }
    let fix = if ["Unauthorized", "logged in", "credentials"].iter().any(|sign| said.contains(sign)) {
        "log in again, or use a context whose credentials the API server accepts"
    } else {
        "check the kubeconfig, the context and that its API server runs: `kubectl version` tests the connection"
    };
    unreadable(format!("kubectl cannot read the cluster: {said}"), fix)
}

fn unreadable(message: String, fix: &str) -> Box<Finding> {
    Box::new(Code::ClusterUnreadable.says(message).fix(fix))
}
