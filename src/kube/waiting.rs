//! Init containers that do nothing but wait.

use super::{Container, command_line};
use crate::yaml::Node;

/// Words of the shell that may stand before a command.
const SHELL_KEYWORDS: [&str; 9] = ["until", "while", "do", "done", "if", "then", "else", "fi", "!"];
/// Commands that change nothing outside the container, whatever their arguments.
const HARMLESS_COMMANDS: [&str; 14] =
    ["sleep", "echo", "printf", "set", "true", ":", "exit", "break", "test", "[", "grep", "nslookup", "dig", "getent"];
/// The starts of the options with which curl and wget send something, or take options from elsewhere.
const SENDING_OPTIONS: [&str; 9] = ["request", "data", "form", "upload", "json", "config", "post", "method", "execute"];

impl Container<'_> {
    /// Whether it is an init container whose whole command line only looks and sleeps, and that can leave no file behind.
    pub fn only_waits(&self) -> bool {
        let words: Vec<_> = command_line(self.node).filter_map(Node::str).collect();
        let is_harmless = match words[..] {
            [_, _, script] if self.runs_a_script() => is_harmless_script(script),
            // Without `command`, the words go to a program that only the image knows.
            _ => self.node.get("command").items().next().is_some() && is_harmless(&words),
        };
        !self.is_long_running && self.mounts.is_empty() && is_harmless
    }
}

fn is_harmless_script(script: &str) -> bool {
    let script = script.replace("\\\n", " ").replace(">&", ">").replace("&>", ">");
    let runs_more = ["$(", "`", "<(", ">("].iter().any(|sign| script.contains(sign));
    let lines = script.lines().filter(|line| !line.trim_start().starts_with('#'));
    !runs_more
        && lines.flat_map(|line| line.split([';', '&', '|'])).all(|command| {
            let words: Vec<_> = command.split_whitespace().skip_while(|word| SHELL_KEYWORDS.contains(word)).collect();
            words.is_empty() || is_harmless(&words)
        })
}

fn is_harmless(command: &[&str]) -> bool {
    let Some((program, arguments)) = command.split_first() else { return false };
    let sends = |argument: &&str| match argument.strip_prefix("--") {
        Some(option) => SENDING_OPTIONS.iter().any(|start| option.starts_with(start)),
        None => argument.starts_with('-') && argument.contains(['X', 'd', 'F', 'K', 'e']),
    };
    match program.rsplit('/').next().unwrap_or_default() {
        // To curl `-T` is an upload, and to wget a timeout.
        "curl" => !arguments.iter().any(|it| sends(it) || it.starts_with('-') && it.contains('T')),
        "wget" => !arguments.iter().any(sends),
        "nc" => arguments.iter().any(|argument| argument.starts_with('-') && argument.contains('z')),
        "kubectl" => matches!(arguments, ["wait" | "get", ..] | ["rollout", "status", ..]),
        program => HARMLESS_COMMANDS.contains(&program),
    }
}
