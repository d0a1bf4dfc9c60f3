//! Helm's command line, read as its library pflag reads it.

use std::ops::Range;
use std::path::Path;

use super::flags;
use crate::hosts::program::quoted;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Verb {
    Install,
    Upgrade,
    Template,
    Rollback,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DryRun {
    No,
    Client,
    Server,
}

/// An option of `certwire helm` itself.
pub struct OwnOption {
    pub long: String,
    pub short: Option<char>,
    pub takes_value: bool,
}

#[derive(Clone)]
pub struct Call {
    words: Vec<String>,
    verb_at: Option<usize>,
    flags: Vec<Flag>,
    operands: Vec<String>,
}

#[derive(Clone)]
struct Flag {
    /// The long name, or the letter if Helm has no such flag.
    name: String,
    value: Option<String>,
    /// The words that hold it. The flags of `-in demo` share theirs.
    words: Range<usize>,
}

impl Call {
    /// `words` are all that follow the program.
    pub fn parse(words: Vec<String>) -> Self {
        let (mut verb_at, mut flags, mut operands) = (None, Vec::new(), Vec::new());
        let mut at = 0;
        while let Some(word) = words.get(at) {
            if word == "--" {
                operands.extend_from_slice(&words[at + 1..]);
                break;
            }
            let found = flags_at(&words, at, verb_at.map(|at: usize| words[at].as_str()));
            match (found.last(), verb_at) {
                (Some(_), _) => {}
                (None, None) => verb_at = Some(at),
                (None, Some(_)) => operands.push(word.clone()),
            }
            at = found.last().map_or(at + 1, |flag| flag.words.end);
            flags.extend(found);
        }
        Self { words, verb_at, flags, operands }
    }

    /// Takes certwire's own options, with their values, out of the words before the verb.
    pub fn parse_with_own(words: Vec<String>, own: &[OwnOption]) -> (Vec<String>, Self) {
        let (mut ours, mut helms) = (Vec::new(), Vec::new());
        let mut at = 0;
        while let Some(word) = words.get(at) {
            let (owner, end) = if let Some(length) = own.iter().find_map(|option| option.length_at(word)) {
                (&mut ours, words.len().min(at + length))
            } else if word == "--" {
                // Only ends certwire's options: Helm would find no verb behind it.
                at += 1;
                break;
            } else if let Some(flag) = flags_at(&words, at, None).last() {
                (&mut helms, flag.words.end)
            } else {
                break;
            };
            owner.extend_from_slice(&words[at..end]);
            at = end;
        }
        helms.extend_from_slice(&words[at..]);
        (ours, Self::parse(helms))
    }

    pub fn verb(&self) -> Verb {
        self.verb_at.and_then(|at| self.words[at].parse().ok()).unwrap_or(Verb::Other)
    }

    pub fn words(&self) -> &[String] {
        &self.words
    }

    /// Those after the verb.
    pub fn operands(&self) -> &[String] {
        &self.operands
    }

    /// The value that counts. A flag without a value has `true`.
    pub fn flag(&self, name: &str) -> Option<&str> {
        self.values(name).pop()
    }

    pub fn values(&self, name: &str) -> Vec<&str> {
        let named = self.flags.iter().filter(|flag| flag.name == name);
        named.map(|flag| flag.value.as_deref().unwrap_or("true")).collect()
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.flag(name).is_some_and(flags::is_true)
    }

    pub fn asks_for_help(&self) -> bool {
        self.is_on("help")
    }

    /// `None` if Helm is to make up a name.
    pub fn release(&self) -> Option<&str> {
        let has_name_template = self.flag("name-template").is_some_and(|template| !template.is_empty());
        match (self.verb(), &self.operands[..]) {
            (Verb::Other, _) => None,
            (Verb::Rollback, [name, ..]) | (_, [name, _, ..]) => Some(name),
            // `template` has its name already when it looks at `--generate-name`.
            (Verb::Template, [_]) if !has_name_template => Some("release-name"),
            _ => None,
        }
    }

    /// The flags that take another Helm command to the same place. They may hold a token.
    pub fn connection(&self) -> Vec<String> {
        self.flags.iter().filter(|flag| flags::CONNECTION.contains(&flag.name.as_str())).map(Flag::word).collect()
    }

    /// `template` is always a dry run, and one on the server if it contacts the cluster.
    pub fn dry_run(&self) -> DryRun {
        let is_template = self.verb() == Verb::Template;
        match self.flag("dry-run").unwrap_or_default() {
            "server" => DryRun::Server,
            _ if is_template && self.is_on("validate") => DryRun::Server,
            "client" | "unset" => DryRun::Client,
            value if is_template || flags::is_true(value) => DryRun::Client,
            _ => DryRun::No,
        }
    }

    /// Whether Helm reads something that a second Helm would not find there again.
    pub fn reads_a_pipe(&self) -> bool {
        self.reads_a_pipe_in(Path::new(""))
    }

    pub(super) fn reads_a_pipe_in(&self, directory: &Path) -> bool {
        let items = |name| self.values(name).into_iter().flat_map(|list| list.split(','));
        let set_files = items("set-file").map(|item| item.split_once('=').map_or(item, |(_, file)| file));
        let mut files = items("values").chain(set_files).chain(self.operands.last().map(String::as_str));
        files.any(|file| is_read_once(file.trim_matches([' ', '"', '{', '}']), directory))
    }

    /// Drops these flags and their values.
    pub fn without(&self, names: &[&str]) -> Self {
        self.rewriting(names, |_| None)
    }

    /// Puts `--flag=value` words right after the verb, so that those which follow it win.
    pub fn with(&self, flags: impl IntoIterator<Item = String>) -> Self {
        let (before, after) = self.words.split_at(self.verb_at.map_or(0, |at| at + 1));
        Self::parse(before.iter().cloned().chain(flags).chain(after.iter().cloned()).collect())
    }

    pub(super) fn with_verb(&self, verb: Verb) -> Self {
        let word =
            |(at, word): (usize, &String)| if Some(at) == self.verb_at { verb.to_string() } else { word.clone() };
        Self::parse(self.words.iter().enumerate().map(word).collect())
    }

    /// For a POSIX shell, without credentials.
    pub fn shown(&self) -> String {
        let masked = self.rewriting(&flags::CREDENTIALS, |flag| Some(format!("--{}=REDACTED", flag.name)));
        masked.words.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ")
    }

    /// The flags, each as one word, and then the operands. So no value can be taken for a flag.
    pub(super) fn spelled_out(&self) -> Vec<String> {
        self.flags.iter().map(Flag::word).chain(["--".into()]).chain(self.operands.iter().cloned()).collect()
    }

    fn rewriting(&self, names: &[&str], rewrite: impl Fn(&Flag) -> Option<String>) -> Self {
        let is_named = |flag: &Flag| names.contains(&flag.name.as_str());
        let (mut words, mut at) = (Vec::new(), 0);
        for group in self.flags.chunk_by(|a, b| a.words == b.words).filter(|group| group.iter().any(is_named)) {
            words.extend_from_slice(&self.words[at..group[0].words.start]);
            words
                .extend(group.iter().filter_map(|flag| if is_named(flag) { rewrite(flag) } else { Some(flag.word()) }));
            at = group[0].words.end;
        }
        words.extend_from_slice(&self.words[at..]);
        Self::parse(words)
    }
}

impl Flag {
    fn word(&self) -> String {
        self.value.as_ref().map_or_else(|| format!("--{}", self.name), |value| format!("--{}={value}", self.name))
    }
}

impl OwnOption {
    /// How many words it takes, if this one names it.
    fn length_at(&self, word: &str) -> Option<usize> {
        let long = word.strip_prefix("--").and_then(|rest| rest.strip_prefix(&self.long));
        let long = long.filter(|rest| rest.is_empty() || rest.starts_with('='));
        let short = || word.strip_prefix('-')?.strip_prefix(self.short?);
        let attached = long.or_else(|| short().filter(|rest| self.takes_value || rest.is_empty()))?;
        Some(if self.takes_value && attached.is_empty() { 2 } else { 1 })
    }
}

/// The flags in one word: none if it is an operand.
fn flags_at(words: &[String], at: usize, verb: Option<&str>) -> Vec<Flag> {
    let mut named = match words[at].strip_prefix("--") {
        Some(long) => vec![long.split_once('=').map_or((long, None), |(name, value)| (name, Some(value)))],
        None => short_flags(words[at].strip_prefix('-').unwrap_or_default()),
    };
    let mut end = at + 1;
    if let (Some((name, value @ None)), Some(next)) = (named.last_mut(), words.get(end))
        && flags::takes_value(name, verb)
    {
        *value = Some(next);
        end += 1;
    }
    let flag =
        |(name, value): (&str, Option<&str>)| Flag { name: name.into(), value: value.map(Into::into), words: at..end };
    named.into_iter().map(flag).collect()
}

/// Of `-in`, `-ndemo` or `-n=demo`: the long names, and the last one's value if it is attached.
fn short_flags(letters: &str) -> Vec<(&str, Option<&str>)> {
    let mut named = Vec::new();
    for (at, letter) in letters.char_indices() {
        let (own, rest) = letters[at..].split_at(letter.len_utf8());
        let name = flags::long_name(letter).unwrap_or(own);
        let attached = rest.strip_prefix('=').filter(|value| !value.is_empty());
        let value = attached.or((flags::takes_value(name, None) && !rest.is_empty()).then_some(rest));
        named.push((name, value));
        if value.is_some() {
            break;
        }
    }
    named
}

fn is_read_once(file: &str, directory: &Path) -> bool {
    let path = directory.join(file);
    let is_descriptor = ["/dev/stdin", "/dev/fd", "/proc"].iter().any(|place| path.starts_with(place));
    let is_special = || path.metadata().is_ok_and(|file| !file.is_file() && !file.is_dir());
    file == "-" || is_descriptor || (file != "/dev/null" && is_special())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<String> {
        line.split(' ').map(String::from).collect()
    }

    fn call(line: &str) -> Call {
        Call::parse(words(line))
    }

    #[test]
    fn the_namespace_is_read_in_every_spelling_and_place() {
        for flag in
            ["-n shop", "-nshop", "-n=shop", "-in shop", "--namespace shop", "--namespace=shop", "-n x -v 2 -n shop"]
        {
            for line in
                [format!("{flag} upgrade demo c"), format!("upgrade {flag} demo c"), format!("upgrade demo c {flag}")]
            {
                let call = call(&line);
                assert_eq!(
                    (call.verb(), call.flag("namespace"), call.release()),
                    (Verb::Upgrade, Some("shop"), Some("demo")),
                    "{line}"
                );
            }
        }
    }

    #[test]
    fn values_and_operands_are_not_taken_for_flags() {
        let call = call("upgrade --description -n --wait --server-side false -i=true demo -- -n");
        assert_eq!((call.flag("namespace"), call.is_on("install")), (None, true));
        assert_eq!(call.operands(), ["demo", "-n"]);
    }

    #[test]
    fn the_release_is_known_unless_helm_makes_it_up() {
        for (line, release) in [
            ("install --server-side demo c", Some("demo")),
            ("install c -g", None),
            ("template c --name-template x", None),
            ("template c", Some("release-name")),
            ("rollback demo", Some("demo")),
            ("get values demo", None),
        ] {
            assert_eq!(call(line).release(), release, "{line}");
        }
    }

    #[test]
    fn dry_runs_are_read_in_every_spelling() {
        for (line, expected) in [
            ("install --dry-run server c", DryRun::Client),
            ("install a c --dry-run=1", DryRun::Client),
            ("install a c --dry-run=client", DryRun::Client),
            ("install a c --dry-run=server", DryRun::Server),
            ("install a c --dry-run --dry-run=none", DryRun::No),
            ("install a c --dry-run=false", DryRun::No),
            ("install a c --description --dry-run=server", DryRun::No),
            ("template c", DryRun::Client),
            ("template c --validate", DryRun::Server),
        ] {
            assert_eq!(call(line).dry_run(), expected, "{line}");
        }
    }

    #[test]
    fn pipes_are_seen_wherever_helm_reads_a_file() {
        for input in ["c -f -", "c -f a,/dev/fd/63", "c --set-file a=b,c=/dev/stdin", "/proc/self/fd/3"] {
            assert!(call(&format!("install a {input}")).reads_a_pipe(), "{input}");
        }
        assert!(!call("install a c -f /dev/null -f /dev/shm/values.yaml --set a=-").reads_a_pipe());
    }

    #[test]
    fn only_the_connection_goes_to_other_commands() {
        let call = call("--kube-context prod upgrade demo c --set a=b --kube-as-group CN=ops,OU=eng");
        assert_eq!(call.connection(), ["--kube-context=prod", "--kube-as-group=CN=ops,OU=eng"]);
    }

    #[test]
    fn flags_are_dropped_added_and_masked_without_harm_to_others() {
        let call = call("--debug upgrade -io json a c --password p --kube-token=t --set it's");
        let changed = call.without(&["output", "debug"]).with(["--x=1".into()]);
        assert_eq!(
            changed.shown(),
            r#"upgrade --x=1 --install a c --password=REDACTED --kube-token=REDACTED --set "it's""#
        );
    }

    #[test]
    fn own_options_end_at_the_verb() {
        let option = |long: &str, short, takes_value| OwnOption { long: long.into(), short, takes_value };
        let own = [option("config", Some('c'), true), option("rotate", None, false)];
        let line = "--config upgrade -v 2 --rotate --kubeconfig --rotate -cx upgrade a c --rotate";
        let (ours, call) = Call::parse_with_own(words(line), &own);
        assert_eq!(ours, words("--config upgrade --rotate -cx"));
        assert_eq!(call.words(), words("-v 2 --kubeconfig --rotate upgrade a c --rotate"));
    }
}
