//! Where the seed comes from: a flag or, failing that, one of three variables.

use std::path::{Path, PathBuf};

use clap::Args;

use super::settings::variable;
use crate::Seeds;
use crate::finding::{Code, Result};
use crate::hosts::input::Input;
use crate::hosts::program::{SEED_COMMAND_VARIABLE, SEED_FILE_VARIABLE, SEED_VARIABLE, SEED_VARIABLES, SeedCommand};

#[derive(Args, Clone, Default)]
#[group(skip)]
pub struct SeedSource {
    /// The file with the secret that all keys derive from [default: $CERTWIRE_SEED_FILE, or the text in $CERTWIRE_SEED]
    #[arg(long, value_name = "FILE")]
    seed_file: Option<PathBuf>,
    /// A command that prints the seed; no shell runs it [default: $CERTWIRE_SEED_COMMAND]
    #[arg(long, value_name = "COMMAND", conflicts_with = "seed_file")]
    seed_command: Option<String>,
}

impl SeedSource {
    /// A command runs in `folder`, or else in the current one.
    pub fn read(&self, folder: Option<&Path>) -> Result<Option<Seeds>> {
        let run = |line: &str| parse_seeds(&SeedCommand::parse(line)?.run(folder)?, "the seed command's output");
        let set = Vec::from_iter(SEED_VARIABLES.into_iter().filter_map(|name| Some((name, variable(name)?))));
        let seeds = match (&self.seed_file, &self.seed_command, &set[..]) {
            (Some(path), ..) => read_seeds(path),
            (_, Some(line), _) => run(line),
            (.., []) => return Ok(None),
            (.., [(SEED_FILE_VARIABLE, path)]) => read_seeds(Path::new(path)),
            (.., [(SEED_COMMAND_VARIABLE, line)]) => run(&line.to_string_lossy()),
            (.., [(_, path)]) if Path::new(path).is_file() => Code::BadSeed
                .says(format!("{SEED_VARIABLE} holds the path of a file, but must hold the seed itself"))
                .fix(format!("set {SEED_FILE_VARIABLE} instead"))
                .fail(),
            (.., [(name, text)]) => parse_seeds(&text.to_string_lossy(), name),
            (.., [(first, _), (second, _), ..]) => {
                Code::BadSeed.says(format!("both {first} and {second} are set")).fix("unset one").fail()
            }
        };
        seeds.map(Some)
    }

    /// Every file that may hold the seed. CERTWIRE_SEED may hold a path by mistake.
    pub fn files(&self) -> Vec<PathBuf> {
        let by_variable = variable(SEED_COMMAND_VARIABLE).map(|line| line.to_string_lossy().into_owned());
        let commands = self.seed_command.iter().chain(&by_variable).flat_map(|line| SeedCommand::parse(line));
        let arguments = commands.flat_map(|command| Vec::from_iter(command.arguments().iter().map(PathBuf::from)));
        let named = [SEED_FILE_VARIABLE, SEED_VARIABLE].into_iter().filter_map(variable).map(PathBuf::from);
        self.seed_file.iter().cloned().chain(named).chain(arguments).collect()
    }
}

pub fn read_seeds(path: &Path) -> Result<Seeds> {
    if !path.exists() && path.to_str().is_some_and(|text| text.parse::<Seeds>().is_ok()) {
        let fix = format!("give the path of a seed file, or put the seed itself into {SEED_VARIABLE}");
        return Code::BadSeed
            .says("the seed file does not exist, and its path looks like the seed itself")
            .fix(fix)
            .fail();
    }
    let input = Input::file(path).map_err(|error| {
        Code::BadSeed
            .says(format!("the seed file: {}", error.message))
            .fix("check the path; a running install needs its existing seed")
    })?;
    let seeds = input.parse_with(parse_seeds);
    input.wipe();
    seeds
}

pub fn parse_seeds(text: &str, origin: &str) -> Result<Seeds> {
    let fault = |error| Code::BadSeed.says(format!("{origin} holds no usable seed: {error}"));
    Ok(text.parse().map_err(fault)?)
}
