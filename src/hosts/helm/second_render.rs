//! Has Helm render a call once more. What differs between two renders is generated, and the second one also shows
//! what Helm keeps from a post-renderer.

use std::io::{self, Read};
use std::process::Stdio;
use std::thread;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use super::program::Version;
use super::relay::{Answer, Relay};
use super::{Call, DryRun, Helm, Settings, Verb, flags};
use crate::hosts::program;

const FIRST_WITH_SERVER_DRY_RUN: Version = (3, 13);
/// The flags that write files, hide or add output, or act on a failure.
const LEFT_OUT: [&str; 12] = [
    "atomic",
    "cleanup-on-fail",
    "debug",
    "dependency-update",
    "hide-secret",
    "include-crds",
    "no-hooks",
    "output",
    "output-dir",
    "rollback-on-failure",
    "show-only",
    "skip-tests",
];
/// Helm would check real manifests against the cluster, and fail on a kind that it does not know.
const NO_MANIFESTS: &str = "# nothing\n";

impl Helm {
    /// All templates, hooks too, and for `template` also `crds/`. `None` if the call cannot be repeated.
    pub fn second_render(&self, call: &Call, settings: &Settings) -> Result<Option<String>> {
        let (mut command, call) = self.command_for(call);
        let is_garbled = call.words().iter().any(|word| word.contains(char::REPLACEMENT_CHARACTER));
        if call.release().is_none() || call.reads_a_pipe_in(self.directory()) || is_garbled {
            return Ok(None);
        }
        let relay = Relay::new(self, settings)?;
        let mut own = relay.attach_to(&mut command, settings)?;
        let is_template = call.verb() == Verb::Template;
        own.push(if is_template { "--include-crds" } else { "--output=json" }.into());
        let Some(words) = harmless_words(&call, own) else { return Ok(None) };
        command.args(words).env_remove("HELM_DEBUG");

        // Helm 4 gives a post-renderer the hooks too, so a deploy has nothing more to show and can end there.
        let ends_early = self.is_4() && !is_template;
        let mut child = program::spawn(command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()))?;
        let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
        let mut captured = None;
        let (status, printed, said) = thread::scope(|scope| {
            let (printed, said) = (scope.spawn(|| text_of(stdout)), scope.spawn(|| text_of(stderr)));
            let status = relay.serve(child, |manifests| {
                captured = Some(manifests);
                if ends_early { Answer::Refuse } else { Answer::Manifests(NO_MANIFESTS.into()) }
            });
            (status, printed.join(), said.join())
        });
        let (status, Ok(printed), Ok(said)) = (status?, printed, said) else { bail!("cannot read Helm's output") };
        ensure!(program::interrupted().is_none(), "the second render was interrupted");
        let Some(captured) = captured.filter(|_| status == 0 || ends_early) else {
            ensure!(self.version()? < FIRST_WITH_SERVER_DRY_RUN, "Helm failed to render again: {}", said?.trim());
            return Ok(None);
        };
        let hidden = match (is_template, ends_early) {
            (true, _) => from_line_with("---", &printed?).to_owned(),
            (false, false) => hooks_of(from_line_with("{", &printed?))?,
            (false, true) => String::new(),
        };
        // One more line break would change a block string that keeps its last ones.
        let captured = String::from_utf8_lossy(&captured);
        let gap = if captured.ends_with('\n') { "" } else { "\n" };
        Ok(Some(format!("{captured}{gap}{hidden}")))
    }
}

/// A command line that cannot deploy, however the call was misread. Its first word is the verb. That is `template`,
/// or the second word is the dry-run flag, where no flag can take it for a value and no `--` precedes it. Only a word
/// that begins with that flag's name could turn it off, and there is none.
fn harmless_words(call: &Call, own: Vec<String>) -> Option<Vec<String>> {
    let call = call.without(&LEFT_OUT).without(&flags::POST_RENDERER);
    let dry_run = match (call.verb(), call.dry_run()) {
        (Verb::Rollback | Verb::Other, _) => return None,
        (Verb::Template, _) => return Some([vec!["template".into()], own, call.spelled_out()].concat()),
        (_, DryRun::Client) => "--dry-run=client",
        (_, DryRun::Server | DryRun::No) => "--dry-run=server",
    };
    let rest = [own, call.without(&["dry-run"]).spelled_out()].concat();
    let stays_dry = !rest.iter().any(|word| word.starts_with("--dry"));
    stays_dry.then(|| [vec![call.verb().to_string(), dry_run.into()], rest].concat())
}

fn text_of(pipe: Option<impl Read>) -> io::Result<String> {
    let mut bytes = Vec::new();
    pipe.map(|mut pipe| pipe.read_to_end(&mut bytes)).transpose()?;
    Ok(String::from_utf8_lossy(&bytes).into())
}

/// Skips what Helm prints first, such as `Pulled:` for a chart from a registry.
fn from_line_with<'a>(start: &str, printed: &'a str) -> &'a str {
    let skipped = printed.split_inclusive('\n').take_while(|line| !line.starts_with(start));
    &printed[skipped.map(str::len).sum()..]
}

fn hooks_of(release: &str) -> Result<String> {
    #[derive(Deserialize)]
    struct Release {
        hooks: Option<Vec<Hook>>,
    }
    #[derive(Deserialize)]
    struct Hook {
        path: String,
        manifest: String,
    }
    // The parser's error could quote a key.
    let release = serde_json::Deserializer::from_str(release).into_iter::<Release>().next().and_then(Result::ok);
    let hooks = release.context("Helm's second render is not the JSON of a release")?.hooks.unwrap_or_default();
    Ok(hooks.iter().map(|hook| format!("---\n# Source: {}\n{}\n", hook.path, hook.manifest)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn repeated(line: &str) -> Option<String> {
        let call = Call::parse(line.split(' ').map(String::from).collect());
        harmless_words(&call, vec!["--own".into()]).map(|words| words.join(" "))
    }

    #[test]
    fn nothing_can_turn_the_dry_run_off() {
        for (line, expected) in [
            (
                "--debug upgrade -io yaml a c --dry-run=none --post-renderer x",
                Some("upgrade --dry-run=server --own --install -- a c"),
            ),
            (
                "install a c --description --dry-run=none",
                Some("install --dry-run=server --own --description=--dry-run=none -- a c"),
            ),
            ("install a c --dry-run", Some("install --dry-run=client --own -- a c")),
            ("install a c --dry_run=none", None),
            ("install a -- --dry-run=none", None),
            ("rollback a 1", None),
        ] {
            assert_eq!(repeated(line).as_deref(), expected, "{line}");
        }
    }

    #[test]
    fn hooks_are_found_behind_what_a_pull_prints() {
        let printed = "Pulled: x\nDigest: y\n{\"hooks\":[{\"path\":\"c/h.yaml\",\"manifest\":\"kind: Job\"}]}\n";
        assert_eq!(hooks_of(from_line_with("{", printed)).unwrap(), "---\n# Source: c/h.yaml\nkind: Job\n");
    }
}
