//! The options that commands share, and how they become the library's.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use jiff::Timestamp;
use strum::VariantNames;

use crate::config::{Config, Feature, Label};
use crate::finding::{Code, Result};
use crate::hosts::input::Input;
use crate::{Host, Options, Seeding, Seeds};

pub const SEED_FILE_VARIABLE: &str = "CERTWIRE_SEED_FILE";
pub const SEED_VARIABLE: &str = "CERTWIRE_SEED";

#[derive(Args, Clone, Default)]
pub struct Settings {
    /// The install's namespace [default: from the manifests]
    #[arg(short, long, value_name = "NAME")]
    pub namespace: Option<Label>,
    /// Tells apart two installs in one namespace; enters keys and RBAC names
    #[arg(long, value_name = "ID")]
    pub instance: Option<String>,
    /// Enters keys, so that one seed gives unrelated keys on each cluster
    #[arg(long, value_name = "NAME")]
    pub cluster: Option<String>,
    /// The seed [default: $CERTWIRE_SEED_FILE, or the text in $CERTWIRE_SEED]
    #[arg(long, value_name = "FILE")]
    pub seed_file: Option<PathBuf>,
    /// Draw a seed where one is needed, and discard it: for trying things out
    #[arg(long)]
    pub one_off: bool,
    /// A configuration file; flags win over it
    #[arg(short, long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Turn features on; old-helm, openshift, all-roles and webhook-names are off by default
    #[arg(long, value_name = "FEATURE", value_delimiter = ',', value_parser = one_of::<Feature>())]
    pub enable: Vec<Feature>,
    /// Turn features off
    #[arg(long, value_name = "FEATURE", value_delimiter = ',', value_parser = one_of::<Feature>(), hide_possible_values = true)]
    pub disable: Vec<Feature>,
    /// A dump of the running install, for moving it to certwire with no failed call
    #[arg(long, value_name = "FILE")]
    pub live: Option<PathBuf>,
    /// Derive keys as this Argo CD application does
    #[arg(long, value_name = "PROJECT/NAME", value_parser = application)]
    pub argocd_app: Option<(String, String)>,
    /// Let a finding through
    #[arg(long, value_name = "CODE", value_delimiter = ',', value_parser = one_of::<Code>(), hide_possible_values = true)]
    pub allow: Vec<Code>,
    /// Replaces the clock, in RFC 3339
    #[arg(long, value_name = "TIME")]
    pub now: Option<Timestamp>,
}

pub fn one_of<T>() -> impl TypedValueParser<Value = T>
where
    T: VariantNames + FromStr<Err = strum::ParseError> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(T::VARIANTS).try_map(|name| name.parse::<T>())
}

fn application(text: &str) -> Result<(String, String), &'static str> {
    let parts =
        text.split_once('/').filter(|(project, name)| !project.is_empty() && !name.is_empty() && !name.contains('/'));
    parts.map(|(project, name)| (project.into(), name.into())).ok_or("expected PROJECT/NAME")
}

impl Settings {
    pub fn read_live(&self) -> Result<Option<Input>> {
        self.live.as_deref().map(Input::file).transpose()
    }

    /// `given` is a configuration that the host passed. The seed is not read here, since not every command needs it.
    pub fn options<'t>(&self, given: Option<Config>, live: Option<&'t Input>) -> Result<Options<'t>> {
        let (mut config, folder) = match (&self.config, given) {
            (Some(_), Some(_)) => {
                return Code::BadCall
                    .says("both `--config` and the functionConfig hold a configuration")
                    .fix("keep one")
                    .fail();
            }
            (Some(path), None) => (Input::file(path)?.parse_with(Config::parse)?, path.parent()),
            (None, given) => (given.unwrap_or_default(), None),
        };
        config.load_files(|path| Ok(Input::file(&folder.unwrap_or(Path::new("")).join(path))?.text().into()))?;
        let Self { namespace, instance, cluster, one_off, enable, disable, allow, .. } = self.clone();
        config.overlay(Config {
            namespace,
            instance,
            cluster,
            one_off,
            enable,
            disable,
            allow,
            ..Config::default()
        })?;
        Ok(Options {
            config,
            live: live.map(Input::parse).transpose()?,
            host: Host {
                application: self.argocd_app.clone(),
                sees_hooks: self.argocd_app.is_some(),
                ..Host::default()
            },
            ..Options::at(self.now.unwrap_or_else(Timestamp::now))
        })
    }

    /// The same with the seed.
    pub fn seeded_options<'t>(&self, given: Option<Config>, live: Option<&'t Input>) -> Result<Options<'t>> {
        let options = self.options(given, live)?;
        let unseeded = if options.config.one_off { Seeding::OneOff } else { Seeding::None };
        Ok(Options { seeding: self.seeds()?.map_or(unseeded, Seeding::Seeds), ..options })
    }

    pub fn seeds(&self) -> Result<Option<Seeds>> {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        match (&self.seed_file, variable(SEED_FILE_VARIABLE), variable(SEED_VARIABLE)) {
            (Some(path), ..) => read_seeds(path).map(Some),
            (None, Some(path), None) => read_seeds(Path::new(&path)).map(Some),
            (None, None, Some(path)) if Path::new(&path).is_file() => Code::BadSeed
                .says(format!("{SEED_VARIABLE} takes the seed itself, and holds the path of a file"))
                .fix(format!("set {SEED_FILE_VARIABLE} instead"))
                .fail(),
            (None, None, Some(text)) => parse_seeds(&text.to_string_lossy(), SEED_VARIABLE).map(Some),
            (None, None, None) => Ok(None),
            (None, Some(_), Some(_)) => Code::BadSeed
                .says(format!("both {SEED_FILE_VARIABLE} and {SEED_VARIABLE} are set"))
                .fix("unset one")
                .fail(),
        }
    }
}

fn read_seeds(path: &Path) -> Result<Seeds> {
    if !path.exists() && path.to_str().is_some_and(|text| text.parse::<Seeds>().is_ok()) {
        let fix = format!("give the path of a seed file, or put the seed itself into {SEED_VARIABLE}");
        return Code::BadSeed.says("the seed file does not exist, and its name looks like a seed").fix(fix).fail();
    }
    let input = Input::file(path).map_err(|error| {
        Code::BadSeed
            .says(format!("the seed file: {}", error.message))
            .fix("check the path; a running install needs its existing seed")
    })?;
    input.parse_with(parse_seeds)
}

pub fn parse_seeds(text: &str, origin: &str) -> Result<Seeds> {
    let fault = |error| Code::BadSeed.says(format!("{origin} holds no usable seed: {error}"));
    Ok(text.parse().map_err(fault)?)
}
