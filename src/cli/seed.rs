//! `certwire seed new` and `certwire seed rotate`.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::Subcommand;
use jiff::Timestamp;
use same_file::Handle;

use super::output::{self, Failure};
use super::seed_show;
use super::seed_source::parse_seeds;
use super::settings::Settings;
use crate::config::Label;
use crate::finding::Code;
use crate::hosts::cluster::{DUMP, Scope};
use crate::hosts::input::{self, Input};
use crate::pki::{self, Fingerprint, RotationStep, Seed, Seeds};
use crate::survey::Survey;
use crate::{kube, status};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Write a new seed file, with mode 0600, or `-` for stdout; never overwrites
    New { file: PathBuf },
    /// Advance a seed file by one of the three steps of a rotation; `-` reads stdin and writes stdout
    Rotate(Rotate),
    /// Print a seed's fingerprints and the step of its rotation
    Show(seed_show::Arguments),
    /// Write out the seed that a Helm release keeps for itself; never overwrites
    #[cfg(unix)]
    Export(Export),
}

#[derive(clap::Args)]
pub struct Rotate {
    file: PathBuf,
    /// Refuse to rotate until every install in the cluster has deployed the previous step
    #[arg(long)]
    from_cluster: bool,
    /// Look at this namespace only [default: all]
    #[arg(short, long, value_name = "NAME", requires = "from_cluster")]
    namespace: Option<Label>,
    /// The kubeconfig context to use [default: the current one]
    #[arg(long, value_name = "NAME", requires = "from_cluster")]
    context: Option<String>,
    /// The kubeconfig file to use [default: kubectl's]
    #[arg(long, value_name = "FILE", requires = "from_cluster")]
    kubeconfig: Option<String>,
}

#[cfg(unix)]
#[derive(clap::Args)]
pub struct Export {
    release: String,
    file: PathBuf,
    /// The release's namespace [default: Helm's]
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,
    /// The kubeconfig context
    #[arg(long, visible_alias = "context", value_name = "NAME")]
    kube_context: Option<String>,
    /// The kubeconfig file
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<String>,
}

pub fn run(command: &Command) -> Result<(), Failure> {
    let seed = Seed::random().context("cannot generate a seed")?;
    let (file, report) = match command {
        Command::New { file } => (file, new(file, &seed.to_file(), seed.fingerprint())?),
        #[cfg(unix)]
        Command::Export(arguments) => (&arguments.file, export(arguments)?),
        Command::Rotate(arguments) => (&arguments.file, rotate(arguments, seed)?),
        Command::Show(arguments) => return seed_show::run(arguments),
    };
    if is_stream(file) {
        output::tell(&report);
        return Ok(());
    }
    // The file has changed, and whoever is not told so would rotate it again.
    output::print([&report]).inspect_err(|_| output::tell(&report))
}

/// Whether stdin and stdout take the file's place.
pub fn is_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

fn new(path: &Path, text: &str, fingerprint: Fingerprint) -> Result<String, Failure> {
    const ADVICE: &str = "Keep the seed secret and back it up: certwire derives every key from it.";
    if is_stream(path) {
        output::print([text])?;
        return Ok(format!("Printed a seed with the fingerprint {fingerprint}.\n{ADVICE}\n"));
    }
    let name = path.display();
    let written = output::private_file_beside(path, text.as_bytes()).and_then(|file| Ok(file.persist_noclobber(path)?));
    if written.as_ref().is_err_and(|error| error.kind() == ErrorKind::AlreadyExists) {
        let finding = Code::BadCall.says(format!("{name} exists, and a running install may depend on it"));
        return Err(Failure::of(&[finding.fix("choose another name, or change its seed with `certwire seed rotate`")]));
    }
    written.with_context(|| format!("cannot write {name}"))?;
    sync_folder_of(path);
    Ok(format!("Wrote {name}, with the fingerprint {fingerprint}.\n{ADVICE}\n"))
}

#[cfg(unix)]
fn export(Export { release, file, namespace, kube_context, kubeconfig }: &Export) -> Result<String, Failure> {
    use crate::hosts::helm::{Call, Helm, Target};

    let flags = [("namespace", namespace), ("kube-context", kube_context), ("kubeconfig", kubeconfig)];
    let flags = flags.into_iter().filter_map(|(flag, value)| Some(format!("--{flag}={}", value.as_ref()?)));
    let target = Target::of_release(Helm::installed()?, Call::parse(flags.collect()), release)?;
    let own = target.read_own_seed()?.ok_or_else(|| {
        let message =
            format!("no release `{release}` in the namespace {} keeps its own seed", target.release.namespace);
        Box::new(
            Code::BadCall
                .says(message)
                .fix("check the name and `--namespace`; a release that is deployed with a seed file keeps no seed"),
        )
    })?;
    new(file, &own.text, own.seeds.signer().fingerprint())
}

fn rotate(arguments: &Rotate, fresh: Seed) -> Result<String, Failure> {
    let path = &arguments.file;
    let locked = (!is_stream(path)).then(|| lock(path)).transpose()?;
    let input = locked.as_ref().map_or_else(Input::stdin, |locked| Input::opened(locked.as_file(), path))?;
    let name = path.display();
    let before = input.parse_with(parse_seeds)?;
    if arguments.from_cluster {
        require_last_step(arguments, &before)?;
    }
    let (text, step) = pki::rotate(input.text(), fresh).with_context(|| format!("cannot rotate {name}"))?;
    let seeds = parse_seeds(&text, &name.to_string())?;
    match locked {
        Some(_) => replace(path, &text).with_context(|| format!("cannot replace {name}, which is unchanged"))?,
        None => output::print([text.as_bytes()])?,
    }

    let signer = seeds.signer().fingerprint();
    let other = seeds.all().nth(1).map(|seed| seed.fingerprint().to_string()).unwrap_or_default();
    let again = "Deploy every install that uses this file, wait until all its pods have restarted, then rotate again.";
    Ok(match step {
        RotationStep::NextTrusted => {
            format!(
                "Step 1 of 3: the seed {signer} still signs, and the next seed, {other}, is trusted. Back the file \
                 up again.\n\
                 {again}\n"
            )
        }
        RotationStep::NextSigns => {
            format!(
                "Step 2 of 3: {signer} signs, and the previous seed, {other}, is still trusted.\n{again}\nAny `seedFingerprint` must now be {signer}.\n"
            )
        }
        RotationStep::PreviousDropped => {
            format!(
                "Step 3 of 3: only {signer} is trusted. The old seed stays in the file as a `# retired` comment.\nDeploy every install that uses this file. That revokes the old keys.\n"
            )
        }
    })
}

/// What cannot be seen may be behind, and a cluster with no install on these seeds is likely the wrong one.
fn require_last_step(Rotate { namespace, context, kubeconfig, .. }: &Rotate, seeds: &Seeds) -> Result<(), Failure> {
    const OR_GO_BLIND: &str = "or rotate without `--from-cluster`. The seed file is unchanged";
    let settings = Settings { context: context.clone(), kubeconfig: kubeconfig.clone(), ..Settings::default() };
    let scope = namespace.as_ref().map_or(Scope::AllNamespaces, |name| Scope::Namespace(name.to_string()));
    let overview = settings.cluster().overview(scope)?;
    let dump = kube::parse(&overview.dump, DUMP)?;
    let refusals =
        match status::refuse_to_rotate(&Survey::new(kube::read(dump.roots())?, None), seeds, Timestamp::now()) {
            Some(refusals) if !refusals.is_empty() => refusals,
            _ if !overview.unseen.is_empty() => {
                let message = format!(
                    "certwire cannot tell whether every install has deployed the last step, since it may not list: {}",
                    overview.unseen.join(", ")
                );
                vec![
                    Code::ClusterUnreadable
                        .says(message)
                        .fix(format!("use a context that may list those, {OR_GO_BLIND}")),
                ]
            }
            Some(_) => return Ok(()),
            None => {
                let message =
                    format!("no install in {} uses the seed {}", overview.scope, seeds.signer().fingerprint());
                vec![Code::BadCall.says(message).fix(format!("check the context and the file, {OR_GO_BLIND}"))]
            }
        };
    Err(Failure::of(&refusals))
}

/// Does not wait for another rotation: two steps with no deploy between them would fail calls.
fn lock(path: &Path) -> Result<Handle, Failure> {
    let name = path.display();
    // NFS locks only what is open for writing, and elsewhere a seed file may well be read-only.
    let file = File::options().read(true).write(path.is_file()).open(path).or_else(|_| File::open(path));
    let file = file.and_then(Handle::from_file).map_err(|error| input::unreadable(&name.to_string(), &error))?;
    match file.as_file().try_lock() {
        Err(TryLockError::Error(error)) => {
            Err(anyhow::Error::from(error).context(format!("cannot lock {name}")).into())
        }
        // A rotation that ended since the file was opened has put another file in its place.
        Ok(()) if Handle::from_path(path).is_ok_and(|current| current == file) => Ok(file),
        _ => {
            let finding = Code::BadCall.says(format!("another `certwire seed rotate` is changing {name}"));
            Err(Failure::of(&[finding.fix("let it finish, and deploy its step before you rotate again")]))
        }
    }
}

/// The rename is atomic, so a crash leaves the old file or the new one.
fn replace(path: &Path, text: &str) -> std::io::Result<()> {
    let path = path.canonicalize()?;
    let file = output::private_file_beside(&path, text.as_bytes())?;
    let old = fs::metadata(&path)?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        // Only root may give a file away, and anyone else's new file is readable by its maker.
        let _ = std::os::unix::fs::fchown(file.as_file(), Some(old.uid()), Some(old.gid()));
    }
    file.as_file().set_permissions(old.permissions())?;
    // Unlike `persist`, this replaces a file that is open on Windows too.
    fs::rename(file.path(), &path)?;
    sync_folder_of(&path);
    Ok(())
}

/// A crash must not undo a seed that was deployed. Some systems cannot sync a folder, and the file is in place anyway.
fn sync_folder_of(path: &Path) {
    let _ = path.canonicalize().and_then(|path| File::open(path.parent().unwrap_or(&path))?.sync_all());
}
