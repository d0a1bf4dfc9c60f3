//! Prints the tables of `docs/speed.md`. Needs GNU time, Helm 4, kustomize, kpt and yq on `PATH`.
//!
//! `cargo bench -- FILE…` times your own rendered charts instead, beside yq.
#![allow(clippy::print_stdout, reason = "the tables are the result")]

mod inputs;
mod timing;

use std::path::Path;

use anyhow::{Result, ensure};

use self::timing::{Bench, Cost, quantile};

const PIPE: &str = "certwire -n shop < in.yaml";
const FUNCTION: &str = include_str!("../../functions/kustomize/certwire.yaml");
const CHART: &str = "{apiVersion: v2, name: chart, version: 1.0.0}";

fn main() -> Result<()> {
    let files: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with("--")).collect();
    if !files.is_empty() {
        return charts(&files);
    }
    let (small, large) = (inputs::webhooks(1), inputs::operator(5));
    println!("| Input | certwire | `yq .` | `kustomize build` | `cat` | Faster | Less memory |\n{}|", "|---".repeat(7));
    beside_peers("One webhook", &small)?;
    beside_peers("An operator with 5 MB of CRDs", &large)?;
    rsa()?;
    println!("\n| Interface | One webhook | Without certwire | 5 MB | Without certwire |\n{}|", "|---".repeat(5));
    for (small, large) in interfaces(&small)?.into_iter().zip(interfaces(&large)?) {
        println!("| {} | {} | {} |", small.0, small.1, large.1);
    }
    growth()?;
    dump()
}

fn with_input(manifests: &str) -> Result<Bench> {
    let bench = Bench::new()?;
    bench.write("in.yaml", manifests)?;
    Ok(bench)
}

/// Each chart has been rendered before, so its RSA keys have their hints.
fn charts(files: &[String]) -> Result<()> {
    println!("| Chart | certwire | `yq .` | Faster |\n{}|", "|---".repeat(4));
    let mut ratios = Vec::new();
    for file in files {
        let name = Path::new(file).file_stem().unwrap_or_default().display();
        let bench = with_input(&std::fs::read_to_string(file)?)?;
        match bench.time(["certwire -n demo --enable old-helm < in.yaml", "yq . in.yaml"]) {
            Ok([own, yq]) => {
                println!("| {name} | {own} | {yq} | {:.1}× |", yq.seconds / own.seconds);
                ratios.push(yq.seconds / own.seconds);
            }
            Err(refusal) => println!("| {name} | {} | | |", refusal.to_string().lines().next().unwrap_or_default()),
        }
    }
    ensure!(!ratios.is_empty(), "no chart could be timed");
    let [median, slow] = [0.5, 0.05].map(|share| quantile(ratios.clone(), share));
    println!("\n{} charts: {median:.1}× at the median, and {slow:.1}× at the slowest twentieth", ratios.len());
    Ok(())
}

fn beside_peers(name: &str, manifests: &str) -> Result<()> {
    let bench = with_input(manifests)?;
    bench.write("kustomization.yaml", "{resources: [in.yaml], commonAnnotations: {a: b}}")?;
    let [own, yq, kustomize, cat] = bench.time([PIPE, "yq . in.yaml", "kustomize build", "cat in.yaml"])?;
    let ratio = |of: fn(Cost) -> f64| of(yq).min(of(kustomize)) / of(own);
    let (speed, memory) = (ratio(|cost| cost.seconds), ratio(|cost| cost.megabytes));
    println!("| {name} | {own} | {yq} | {kustomize} | {:.1} ms | {speed:.1}× | {memory:.1}× |", cat.seconds * 1e3);
    Ok(())
}

/// The cost of an RSA key depends on its seed, so each run derives other keys.
fn rsa() -> Result<()> {
    let bench = with_input(&inputs::with_cert_manager())?;
    bench.write("Chart.yaml", CHART)?;
    bench.write("templates/secrets.yaml", inputs::GEN_CA_TEMPLATE)?;
    bench.write("rendered.yaml", &bench.output("helm template .")?)?;
    let [own, helm] = bench.time(["certwire --cluster {run} < rendered.yaml", "helm template ."])?;
    let [again, fulfilled, fulfilled_again] =
        bench.time(["certwire < rendered.yaml", "certwire --cluster {run} < in.yaml", "certwire < in.yaml"])?;
    let ratio = helm.seconds / own.seconds;
    println!("\n| RSA-2048 | First render | Later renders | Helm | The first is faster by |\n{}|", "|---".repeat(5));
    println!("| Three leaves and their CA, from `genCA` | {own} | {again} | {helm} | {ratio:.1}× |");
    println!("| A CA and a leaf, from cert-manager Certificates | {fulfilled} | {fulfilled_again} | | |");
    Ok(())
}

/// A row's name, and its two cells for this input.
fn interfaces(manifests: &str) -> Result<Vec<(&'static str, String)>> {
    let bench = with_input(manifests)?;
    bench.write("list.yaml", &inputs::list("config.kubernetes.io/v1", "ResourceList", manifests))?;
    bench.write("Chart.yaml", CHART)?;
    bench.write(".helmignore", "/in.yaml\n/list.yaml\n/cache\n/kpt\n/plain\n/function\n")?;
    bench.write("templates/all.yaml", manifests)?;
    bench.output("certwire setup helm --plugins plugins")?;
    for (folder, transformers) in [("plain", ""), ("function", "certwire.yaml")] {
        bench.write(&format!("{folder}/in.yaml"), manifests)?;
        bench.write(&format!("{folder}/certwire.yaml"), FUNCTION)?;
        let kustomization = format!("{{resources: [in.yaml], transformers: [{transformers}]}}");
        bench.write(&format!("{folder}/kustomization.yaml"), &kustomization)?;
    }
    bench.write("kpt/in.yaml", manifests)?;

    let alone = [
        ("Pipe", PIPE),
        ("ResourceList", "certwire -n shop < list.yaml"),
        ("`check`", "certwire check --allow bundle-missing in.yaml"),
        ("`status`", "certwire status in.yaml"),
        ("`explain`", "certwire explain in.yaml"),
        ("`export`", "certwire export --secret guard0-certwire --out .keys in.yaml"),
    ];
    let hosts = [
        ("Helm 4", "helm template . --post-renderer certwire", "helm template ."),
        ("Argo CD's plugin, on a chart", "certwire argocd", "helm template ."),
        ("kustomize", "kustomize build --enable-alpha-plugins --enable-exec function", "kustomize build plain"),
        (
            "kpt",
            "kpt fn eval kpt -o stdout --exec certwire -- allow=keys-on-disk",
            "kpt fn eval kpt -o stdout --exec cat",
        ),
    ];
    let alone = alone.map(|(name, line)| Ok((name, format!("{} |", bench.time([line])?[0]))));
    let hosts = hosts.map(|(name, with, without)| {
        bench.time([with, without]).map(|[with, without]| (name, format!("{with} | {without}")))
    });
    alone.into_iter().chain(hosts).collect()
}

fn growth() -> Result<()> {
    type Generator = fn(usize) -> String;
    let export = "certwire export -c SIZED --client client0 --out keys in.yaml";
    let rows: [(&str, Generator, usize, &str); 4] = [
        ("300 webhooks", inputs::webhooks, 300, "certwire < SIZED"),
        ("5 MB of CRDs", inputs::operator, 5, "certwire < SIZED"),
        ("100 clients", inputs::clients, 100, "certwire -c SIZED < in.yaml"),
        ("100 clients, `export` of one", inputs::clients, 100, export),
    ];
    println!("\n| Input | As it is | Ten times that | Time grows by |\n{}|", "|---".repeat(4));
    for (name, generate, size, line) in rows {
        let bench = with_input(&inputs::webhooks(1))?;
        bench.write("few", &generate(size))?;
        bench.write("many", &generate(10 * size))?;
        let [few, many] = bench.time([&line.replace("SIZED", "few"), &line.replace("SIZED", "many")])?;
        println!("| {name} | {few} | {many} | {:.1}× |", many.seconds / few.seconds);
    }
    Ok(())
}

fn dump() -> Result<()> {
    let bench = with_input(&inputs::webhooks(100))?;
    let dump = inputs::dump(&bench.output(PIPE)?, 50);
    bench.write("dump.yaml", &dump)?;
    println!("\n| A dump of {:.0} MB | certwire |\n|---|---|", dump.len() as f64 / 1e6);
    for (name, line) in [
        ("Pipe", "certwire -n shop < dump.yaml"),
        ("`check`", "certwire check --allow bundle-missing dump.yaml"),
        ("`status`", "certwire status dump.yaml"),
        ("`explain`", "certwire explain -n shop dump.yaml"),
        ("`--live`, for 100 webhooks", "certwire -n shop --live dump.yaml < in.yaml"),
    ] {
        println!("| {name} | {} |", bench.time([line])?[0]);
    }
    Ok(())
}
