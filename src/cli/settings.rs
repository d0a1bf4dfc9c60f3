//! The options that commands share, and how they become the library's.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Arg, Args};
use jiff::Timestamp;
use strum::VariantNames;

use super::seed_source::SeedSource;
use crate::config::{Config, Feature, KindReference, Label};
use crate::finding::{Code, Result};
use crate::hosts::cache;
use crate::hosts::cluster::{self, Cluster, Connection, DUMP};
use crate::hosts::input::Input;
use crate::kube::{self, Objects};
use crate::{Options, Seeding, Sight, Stream};

/// For hosts that pass no arguments.
const CONFIG_VARIABLE: &str = "CERTWIRE_CONFIG";
const NAMESPACE_VARIABLE: &str = "CERTWIRE_NAMESPACE";

#[derive(Args, Clone, Default)]
pub struct Settings {
    /// The install's namespace [default: $CERTWIRE_NAMESPACE, or from the manifests]
    #[arg(short, long, value_name = "NAME")]
    pub namespace: Option<Label>,
    /// A name that gives this install other keys and role names than a second one in its namespace
    #[arg(long, value_name = "ID")]
    pub instance: Option<String>,
    /// A name for the cluster, so that one seed gives different keys on each cluster
    #[arg(long, value_name = "NAME")]
    pub cluster: Option<String>,
    #[command(flatten)]
    pub seed: SeedSource,
    /// Use a random seed if one is needed, and discard it: for trying things out
    #[arg(long)]
    pub one_off: bool,
    /// A configuration file; flags override it [default: $CERTWIRE_CONFIG]
    #[arg(short, long, value_name = "FILE")]
    // A list, since clap would let a second one drop the first in silence, and its `seedFingerprint` with it.
    pub config: Vec<PathBuf>,
    /// Turn features on; old-helm, openshift, all-roles and webhook-names are off by default. `certwire schema`
    /// describes each
    #[arg(long, value_name = "FEATURE", value_delimiter = ',', value_parser = one_of::<Feature>())]
    pub enable: Vec<Feature>,
    /// Turn features off; takes the same names as --enable
    #[arg(long, value_name = "FEATURE", value_delimiter = ',', value_parser = one_of::<Feature>(), hide_possible_values = true)]
    pub disable: Vec<Feature>,
    /// Leave out these objects if another install already has them; `*` stands for any text
    #[arg(long, value_name = "KIND/NAME", value_delimiter = ',')]
    pub omit: Vec<KindReference>,
    /// `kubectl get -o yaml` output of the running install, to change its CA without downtime
    #[arg(long, value_name = "FILE")]
    pub live: Option<PathBuf>,
    /// Read the running install with kubectl
    #[arg(long, conflicts_with = "live")]
    pub from_cluster: bool,
    /// The kubeconfig context to use [default: the current one]
    #[arg(long, value_name = "NAME", requires = "from_cluster")]
    pub context: Option<String>,
    /// The kubeconfig file to use [default: kubectl's]
    #[arg(long, value_name = "FILE", requires = "from_cluster")]
    pub kubeconfig: Option<String>,
    /// A second render of the same chart, which shows certwire which values are random
    #[arg(long, value_name = "FILE")]
    pub again: Option<PathBuf>,
    /// Derive the same keys as the plugin does for this Argo CD application
    #[arg(long, value_name = "PROJECT/NAME", value_parser = application)]
    pub argocd_app: Option<(String, String)>,
    /// Do not fail on errors with this code, such as seed-changed
    #[arg(long, value_name = "CODE", value_delimiter = ',', value_parser = one_of::<Code>(), hide_possible_values = true)]
    pub allow: Vec<Code>,
    /// Use this as the current time, such as 2030-01-01T00:00:00Z
    #[arg(long, value_name = "TIME")]
    pub now: Option<Timestamp>,
}

/// The files that tell what the manifests alone do not.
pub struct SightFiles {
    pub live: Option<Input>,
    again: Option<Input>,
}

impl SightFiles {
    pub const NONE: &Self = &Self { live: None, again: None };
}

/// Takes the options that do nothing for a command out of its help.
pub fn hiding(options: &'static [&str]) -> impl Fn(Arg) -> Arg {
    |option| if options.contains(&option.get_id().as_str()) { option.hide(true) } else { option }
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
    pub fn read_sight(&self) -> Result<SightFiles> {
        Ok(SightFiles { live: self.live.as_deref().map(Input::file).transpose()?, ..self.read_second_render()? })
    }

    pub fn read_second_render(&self) -> Result<SightFiles> {
        Ok(SightFiles { live: None, again: self.again.as_deref().map(Input::file).transpose()? })
    }

    /// Whether the user says what to look at, so that certwire does not ask its host.
    pub fn gives_sight(&self) -> bool {
        self.live.is_some() || self.again.is_some() || self.from_cluster
    }

    /// The cluster that `--from-cluster` means.
    pub fn connection(&self) -> Option<Cluster> {
        self.from_cluster.then(|| self.cluster())
    }

    /// The one that `--context` and `--kubeconfig` lead to.
    pub fn cluster(&self) -> Cluster {
        let (context, kubeconfig) = (self.context.clone(), self.kubeconfig.clone());
        Cluster::new(Connection { context, kubeconfig, ..Connection::default() })
    }

    /// With `--from-cluster`, puts what is running into the options' sight. `dump` keeps its text.
    pub fn see_cluster<'t>(&self, inputs: &[Stream], options: &mut Options<'t>, dump: &'t mut String) -> Result<()> {
        self.connection().map_or(Ok(()), |cluster| see(&cluster, inputs, options, dump))
    }

    /// Every file that an option or a variable names for reading.
    pub fn files(&self) -> Vec<PathBuf> {
        let by_flag = [&self.live, &self.again].into_iter().flatten().chain(&self.config).cloned();
        let by_variable = variable(CONFIG_VARIABLE).map(Into::into);
        by_flag.chain(self.kubeconfig.iter().map(Into::into)).chain(by_variable).chain(self.seed.files()).collect()
    }

    /// The files that the configuration names.
    pub fn pem_files(&self, config: &Config) -> Vec<PathBuf> {
        let authorities = config.authorities.iter().filter_map(|authority| authority.from.as_ref());
        let bundles = config.bundles.iter().filter_map(|bundle| bundle.from.as_ref()).map(|from| &from.file);
        let files = authorities.flat_map(|from| [&from.cert_file, &from.key_file]).chain(bundles);
        files.flatten().map(|file| beside(self.config_file().as_deref(), &file.path)).collect()
    }

    /// The one that the flag names, else the variable.
    pub fn config_file(&self) -> Option<PathBuf> {
        self.config.first().cloned().or_else(|| variable(CONFIG_VARIABLE).map(Into::into))
    }

    /// `given` is a configuration that the host passed. The seed is not read here, since not every command needs it.
    pub fn options<'t>(&self, given: Option<Config>, sight: &'t SightFiles) -> Result<Options<'t>> {
        let file = self.config_file().filter(|_| given.is_none());
        let is_namespace_given = given.as_ref().is_some_and(|given| given.namespace.is_some());
        let mut config = match (&self.config[..], given) {
            ([_, _, ..], _) => {
                let finding = Code::BadCall.says("`--config` is given more than once");
                return finding.fix("merge the configurations into one file").fail();
            }
            ([_], Some(_)) => {
                return Code::BadCall
                    .says("both `--config` and the functionConfig hold a configuration")
                    .fix("keep one")
                    .fail();
            }
            (_, Some(given)) => given,
            (_, None) => file.as_deref().map(|path| self.read_config(path)).transpose()?.unwrap_or_default(),
        };
        config.load_files(|path| Ok(Input::file(&beside(file.as_deref(), path))?.text().into()))?;
        let Self { mut namespace, instance, cluster, one_off, enable, disable, allow, omit, .. } = self.clone();
        if let Some(name) = variable(NAMESPACE_VARIABLE).filter(|_| namespace.is_none() && !is_namespace_given) {
            namespace = Some(namespace_from(NAMESPACE_VARIABLE, &name.to_string_lossy())?);
        }
        config.overlay(Config {
            namespace,
            instance,
            cluster,
            one_off,
            enable,
            disable,
            allow,
            omit,
            ..Config::default()
        })?;
        Ok(Options {
            config,
            application: self.argocd_app.clone(),
            sight: Sight {
                cluster: sight.live.as_ref().map(Input::parse).transpose()?,
                second_render: sight.again.as_ref().map(Input::parse).transpose()?,
                shows_hooks: self.argocd_app.is_some(),
                ..Sight::default()
            },
            hints: cache::hints(),
            ..Options::at(self.now.unwrap_or_else(Timestamp::now))
        })
    }

    fn read_config(&self, path: &Path) -> Result<Config> {
        let input = Input::file(path).map_err(|mut finding| {
            if self.config.is_empty() {
                finding.message = format!("{CONFIG_VARIABLE}: {}", finding.message);
            }
            finding
        })?;
        input.parse_with(Config::parse)
    }

    /// The same with the seed.
    pub fn seeded_options<'t>(&self, given: Option<Config>, sight: &'t SightFiles) -> Result<Options<'t>> {
        let options = self.options(given, sight)?;
        Ok(Options { seeding: self.seed.read(None)?.map_or(Seeding::None, Seeding::Seeds), ..options })
    }
}

/// Puts what is running into the options' sight. `dump` keeps its text.
pub fn see<'t>(cluster: &Cluster, inputs: &[Stream], options: &mut Options<'t>, dump: &'t mut String) -> Result<()> {
    let objects = Objects::new(kube::read(inputs.iter().flat_map(Stream::roots))?, options.config.namespace());
    if objects.namespace.is_err_and(|candidates| candidates.is_empty()) {
        options.config.namespace = Some(namespace_from("the context", &cluster.default_namespace()?)?);
    }
    let look = cluster::look_at_all(cluster, inputs, options, None, &[])?;
    *dump = look.dump;
    options.sight.cluster = Some(kube::parse(dump, DUMP)?);
    options.sight.is_dump_complete = true;
    options.sight.cert_manager = look.cert_manager;
    options.sight.findings.extend(look.findings);
    Ok(())
}

/// One that is empty counts as unset.
pub fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

fn beside(config: Option<&Path>, path: &Path) -> PathBuf {
    config.and_then(Path::parent).unwrap_or(Path::new("")).join(path)
}

fn namespace_from(origin: &str, name: &str) -> Result<Label> {
    let fault = |error| Code::BadCall.says(format!("{origin} names no usable namespace: {error}"));
    Ok(name.parse().map_err(|error| fault(error).fix("correct it, or pass `--namespace NAME`"))?)
}
