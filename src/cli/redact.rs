//! Keeps a seed that was typed in the place of a path or another value out of messages, which end up in CI logs.

use std::path::Path;
use std::sync::LazyLock;

use crate::finding::Finding;
use crate::hosts::program::{SEED_COMMAND_VARIABLE, SEED_FILE_VARIABLE};
use crate::{Outcome, Seeds};

const STAND_IN: &str = "<hidden: looks like a seed>";
/// Most of a seed's 64, so that one which was pasted badly counts too, and more than a git commit's 40.
const FEWEST_HEX_DIGITS: usize = 48;

static TYPED_SEEDS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let variables = [SEED_FILE_VARIABLE, SEED_COMMAND_VARIABLE].into_iter().filter_map(std::env::var_os);
    let words = std::env::args_os().skip(1).chain(variables);
    words.flat_map(|word| seeds_in(&word.to_string_lossy())).collect()
});

pub fn text(text: &str) -> String {
    TYPED_SEEDS.iter().fold(text.into(), |text, seed| text.replace(seed, STAND_IN))
}

/// For findings that are written as data. The rest of an outcome stays: a digest looks just like a seed.
pub fn findings<T>(mut outcome: Outcome<T>) -> Outcome<T> {
    for Finding { message, related, fix, .. } in &mut outcome.findings {
        let related = related.as_mut().map(|related| &mut related.message);
        [Some(message), related, fix.as_mut()].into_iter().flatten().for_each(|words| *words = text(words));
    }
    outcome
}

fn seeds_in(word: &str) -> Vec<String> {
    // As in `-cVALUE`.
    let is_short_flag = word.starts_with('-') && !word.starts_with("--");
    let value = word.get(2..).filter(|_| is_short_flag).unwrap_or(word);
    let hex = value.split(|c: char| !c.is_ascii_hexdigit()).filter(|run| run.len() >= FEWEST_HEX_DIGITS);
    let base64 = value.split(|c: char| !c.is_ascii_alphanumeric() && !"+/".contains(c)).filter_map(|run| {
        let after_slashes = run.match_indices('/').map(|(slash, _)| &run[slash + 1..]);
        [run].into_iter().chain(after_slashes).find(|rest| rest.parse::<Seeds>().is_ok())
    });
    // Build tools name their folders by digests.
    let is_in_a_real_path = |run: &str| run != value.trim_end_matches('=') && Path::new(value).exists();
    hex.chain(base64).filter(|run| !is_in_a_real_path(run)).map(Into::into).collect()
}
