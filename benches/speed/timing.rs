//! Times whole processes.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fmt, iter};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

const RUNS: std::ops::Range<usize> = 3..101;
/// Beyond the fewest runs, a row gets this long.
const BUDGET: Duration = Duration::from_secs(2);

/// A folder with a seed, in which commands run with the certwire of this build first on `PATH`.
pub struct Bench(TempDir);

/// The medians for one command.
#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    pub megabytes: f64,
}

/// The value that this share of all values lies below.
pub fn quantile(mut values: Vec<f64>, share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() as f64 * share) as usize]
}

impl Bench {
    pub fn new() -> Result<Self> {
        let bench = Self(TempDir::new()?);
        bench.output("certwire seed new seed")?;
        Ok(bench)
    }

    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().context("a file has a folder")?)?;
        Ok(fs::write(path, text)?)
    }

    pub fn output(&self, line: &str) -> Result<String> {
        Ok(String::from_utf8(self.run(line, Stdio::piped())?.stdout)?)
    }

    /// The commands take turns. `{run}` stands for a word that differs in each run.
    pub fn time<const N: usize>(&self, lines: [&str; N]) -> Result<[Cost; N]> {
        let (mut samples, start) = ([const { Vec::new() }; N], Instant::now());
        for run in (0..RUNS.end).take_while(|run| *run < RUNS.start || start.elapsed() < BUDGET) {
            for (line, samples) in lines.iter().zip(&mut samples) {
                samples.push(self.measure(line, run)?);
            }
        }
        let median = |samples: &[Cost], of: fn(&Cost) -> f64| quantile(samples.iter().map(of).collect(), 0.5);
        Ok(samples.map(|all| Cost { seconds: median(&all, |c| c.seconds), megabytes: median(&all, |c| c.megabytes) }))
    }

    /// Memory takes a run of its own, under GNU time.
    fn measure(&self, line: &str, run: usize) -> Result<Cost> {
        let [weighed, timed] = ["memory", "time"].map(|purpose| line.replace("{run}", &format!("{purpose}{run}")));
        let said = String::from_utf8(self.run(&format!("time -f %M {weighed}"), Stdio::null())?.stderr)?;
        let kibibytes: f64 = said.split_whitespace().last().context("GNU time printed nothing")?.parse()?;
        let start = Instant::now();
        self.run(&timed, Stdio::null())?;
        Ok(Cost { seconds: start.elapsed().as_secs_f64(), megabytes: kibibytes * 1024.0 / 1e6 })
    }

    /// `line` is words, and then perhaps `< FILE`. No shell runs it, since that would take as long as certwire.
    fn run(&self, line: &str, stdout: Stdio) -> Result<std::process::Output> {
        let folder = self.0.path();
        let (words, stdin) = match line.split_once(" < ") {
            Some((words, file)) => (words, File::open(folder.join(file))?.into()),
            None => (line, Stdio::null()),
        };
        let own = Path::new(env!("CARGO_BIN_EXE_certwire")).with_file_name("");
        let others = env::var_os("PATH").unwrap_or_default();
        let path: Vec<PathBuf> = iter::once(own).chain(env::split_paths(&others)).collect();
        let mut words = words.split(' ');
        // With the program's full path, starting it needs no fork of this large process.
        let name = words.next().unwrap_or_default();
        let program = path.iter().map(|folder| folder.join(name)).find(|program| program.is_file());
        let output = Command::new(program.with_context(|| format!("{name} is not on PATH"))?)
            .args(words)
            .current_dir(folder)
            .env("PATH", env::join_paths(path)?)
            .env("CERTWIRE_SEED_FILE", folder.join("seed"))
            .env("XDG_CACHE_HOME", folder.join("cache"))
            .env("HELM_PLUGINS", folder.join("plugins"))
            .envs(["ARGOCD_APP_NAME", "ARGOCD_APP_PROJECT_NAME", "ARGOCD_APP_NAMESPACE"].map(|name| (name, "shop")))
            .env("KUBE_VERSION", "1.34.0")
            .stdin(stdin)
            .stdout(stdout)
            .output()?;
        ensure!(output.status.success(), "`{line}` failed: {}", String::from_utf8_lossy(&output.stderr));
        Ok(output)
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimals = usize::from(self.seconds < 0.01);
        write!(f, "{:.decimals$} ms, {:.0} MB", self.seconds * 1e3, self.megabytes)
    }
}
