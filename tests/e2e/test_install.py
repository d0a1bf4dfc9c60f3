"""Getting certwire and connecting it to Helm, as the documentation says."""

import os
import re
import shlex
import shutil
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import yaml

from harness.docs import Reader, manifests_in
from harness.manifests import secret
from harness.process import run
from harness.projects import gen_ca_chart, write
from harness.tools import EXAMPLES, ROOT, Certwire, Helm
from harness.wiring import Applied

PAGE = "docs/helm.md"
WEBHOOK = (EXAMPLES / "webhook/manifests.yaml").read_text()
LEGACY_PLUGIN = {"hello/plugin.yaml": {"name": "hello", "version": "1.0.0", "command": "echo hello"}}


def machine(folder: Path, **programs) -> dict:
    """The environment of a new user, who has only these programs."""
    (folder / "bin").mkdir()
    for name, program in programs.items():
        (folder / "bin" / name).symlink_to(program)
    unset = {name: None for name in os.environ if name.startswith(("HELM_", "XDG_", "CERTWIRE_"))}
    return unset | {"HOME": folder, "PATH": folder / "bin", "KUBECONFIG": os.devnull}


def assert_post_renders(helm: Helm, folder: Path, env: dict):
    chart = write(folder, gen_ca_chart("guard")) / "guard"
    renderer = "--post-renderer=certwire", "--post-renderer-args=--one-off"
    output = run(helm.binary, "template", chart, "-n", "shop", *renderer, env=env).stdout
    assert "certwire.dev/hash" in output
    assert Applied(output, "shop").dialled() == {"guard.shop.svc"}


@pytest.fixture
def helm3(tmp_path):
    return Helm(3, tmp_path)


@pytest.fixture
def helm4(tmp_path):
    return Helm(4, tmp_path)


@pytest.mark.parametrize("is_on_path", [True, False])
def test_setup_installs_the_plugin_for_helm_4(certwire, helm4, tmp_path, is_on_path):
    env = machine(tmp_path, helm=helm4.binary, **({"certwire": certwire.binary} if is_on_path else {}))
    for _ in range(2):
        run(certwire.binary, "setup", "helm", env=env)
        assert_post_renders(helm4, tmp_path, env)


def test_setup_installs_nothing_for_helm_3(certwire, helm3, tmp_path):
    env = machine(tmp_path, helm=helm3.binary, certwire=certwire.binary)
    assert "needs no plugin" in run(certwire.binary, "setup", "helm", env=env).stdout
    assert not (tmp_path / ".local").exists()
    assert_post_renders(helm3, tmp_path, env)


@pytest.mark.parametrize("sign", ["plugin", "program"])
def test_setup_leaves_helm_3_its_plugins(certwire, helm3, helm4, tmp_path, sign):
    others = {"helm3": helm3.binary} if sign == "program" else {}
    env = machine(tmp_path, helm=helm4.binary, echo=shutil.which("echo"), **others)
    shared = Path(run(helm3.binary, "env", "HELM_PLUGINS", env=env).stdout.strip())
    write(shared, LEGACY_PLUGIN if sign == "plugin" else {})
    said = run(certwire.binary, "setup", "helm", env=env).stdout

    write(shared, LEGACY_PLUGIN)
    hello = run(helm3.binary, "hello", env=env)
    assert (hello.stdout, hello.stderr) == ("hello\n", "")
    advised = env | {"HELM_PLUGINS": shlex.split(re.search(r"HELM_PLUGINS=(.*)", said)[1])[0]}
    assert_post_renders(helm4, tmp_path, advised)
    assert run(helm4.binary, "hello", env=advised).stdout == "hello\n"

    run(certwire.binary, "setup", "helm", "--plugins", shared, env=env)
    assert_post_renders(helm4, tmp_path, env)


def test_setup_without_helm_says_so(certwire, tmp_path):
    failed = run(certwire.binary, "setup", "helm", env=machine(tmp_path), check=False)
    assert failed.returncode == 2
    assert "put Helm on PATH" in failed.stderr


@pytest.fixture(scope="module")
def plugin_archive(tmp_path_factory):
    """Made by the release workflow's own step, from what its build leaves."""
    folder, target = tmp_path_factory.mktemp("archive"), "x86_64-unknown-linux-musl"
    with tarfile.open(folder / f"certwire-{target}.tar.gz", "w:gz", compresslevel=0) as built:
        built.add(Certwire(folder).binary, "certwire")
    (folder / "functions").symlink_to(ROOT / "functions")
    steps = yaml.safe_load((ROOT / ".github/workflows/release.yaml").read_text())["jobs"]["publish"]["steps"]
    (packing,) = (step["run"] for step in steps if step.get("name") == "Pack the Helm plugins")
    (archive,) = run("bash", "-ec", packing, cwd=folder).stdout.split()
    assert f"{archive}: OK" in run("sha256sum", "--check", "SHA256SUMS", cwd=folder).stdout
    return folder / archive


@pytest.mark.parametrize("origin", ["file", "url"])
def test_the_plugin_archive_needs_no_other_certwire(plugin_archive, helm4, tmp_path, origin):
    home = tmp_path / "a home"
    home.mkdir()
    env = machine(home)
    files = partial(SimpleHTTPRequestHandler, directory=plugin_archive.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), files) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/{plugin_archive.name}"
        source = url if origin == "url" else plugin_archive
        run(helm4.binary, "plugin", "install", "--verify=false", source, env=env)
        server.shutdown()
    assert_post_renders(helm4, tmp_path, env)
    run(helm4.binary, "plugin", "uninstall", "certwire", env=env)
    assert "certwire" not in run(helm4.binary, "plugin", "list", env=env).stdout


def test_the_plugin_archive_deploys_and_keeps_the_keys(plugin_archive, cluster, namespace, helm4, tmp_path):
    env = machine(tmp_path, kubectl=shutil.which("kubectl")) | {"KUBECONFIG": cluster.kubeconfig}
    run(helm4.binary, "plugin", "install", "--verify=false", plugin_archive, env=env)
    chart = write(tmp_path, gen_ca_chart("guard")) / "guard"

    def deployed_keys():
        run(
            helm4.binary,
            "upgrade",
            "--install",
            "guard",
            chart,
            "-n",
            namespace,
            "--post-renderer=certwire",
            env=env,
        )
        return cluster.api.entries("Secret", namespace, "guard-tls")

    try:
        assert deployed_keys() == deployed_keys()
    finally:
        run(helm4.binary, "uninstall", "guard", "-n", namespace, "--ignore-not-found", env=env)


@pytest.mark.parametrize("shell", ["bash", "elvish", "fish", "powershell", "zsh"])
def test_completions_know_the_commands(certwire, shell):
    script = certwire.run("completions", shell).stdout
    assert all(word in script for word in ("argocd", "setup", "seed-file"))


def test_the_documented_helm_commands(cluster, certwire, helm, tmp_path):
    (certwire.dir / "bin/helm").symlink_to(helm.binary)
    reader = Reader(certwire, tmp_path, helm.env)
    try:
        reader.follows(PAGE, "Install and upgrade")
        reader.follows(PAGE, "The release's own seed")
        assert Applied(manifests_in(reader.follows(PAGE, "A seed file")), "games").of("Secret")
        example = EXAMPLES / "client-keys"
        rendered = helm.run("template", "games", example / "chart", "-n", "games").stdout
        own = "-n", "games", f"--seed-file={tmp_path}/games.seed", f"--config={example}/certwire.yaml"
        piped = Applied(certwire.run(*own, stdin=rendered).stdout, "games")
        assert piped.of("Secret")
        for name in (item["metadata"]["name"] for item in piped.of("Secret")):
            assert cluster.api.entries("Secret", "games", name) == piped.entries("Secret", "games", name)
    finally:
        helm.run("uninstall", "games", "-n", "games", "--ignore-not-found")


def test_the_documented_seed_under_sops(certwire, tmp_path):
    shutil.copy(certwire.seed, tmp_path / "staging.seed")
    run("age-keygen", "-o", tmp_path / "age.key")
    recipient = run("age-keygen", "-y", tmp_path / "age.key").stdout.strip()
    env = {"SOPS_AGE_RECIPIENTS": recipient, "SOPS_AGE_KEY_FILE": tmp_path / "age.key"}
    output = manifests_in(Reader(certwire, tmp_path, env).follows(PAGE, "Keeping the seed"))
    assert secret(output, "guard-certwire") == secret(certwire.render(WEBHOOK), "guard-certwire")


def test_the_dockerfiles_and_workflows_pass_their_linters():
    run("hadolint", *ROOT.glob("functions/*/Dockerfile"))
    run("actionlint", *ROOT.glob(".github/workflows/*"))


@pytest.fixture(scope="module")
def cargo(tmp_path_factory):
    """Runs cargo outside the checkout. All builds share one folder, since each takes minutes."""
    outside = tmp_path_factory.mktemp("cargo")
    env = {"CARGO_TARGET_DIR": os.environ.get("CERTWIRE_INSTALL_TARGET", outside / "target")}

    def running(*args):
        run("cargo", *args, "--locked", env=env, cwd=outside, timeout=3600)
        return Path(env["CARGO_TARGET_DIR"])

    return running


@pytest.mark.parametrize("origin", ["git", "crate"])
def test_cargo_install_gives_a_binary_that_works(cargo, helm4, tmp_path, origin):
    if origin == "git":
        # A repository of its own, since the checkout may be shallow or have changes.
        copy = shutil.copytree(ROOT, tmp_path / "copy", ignore=shutil.ignore_patterns(".git", "target"))
        author = "-c", "user.name=test", "-c", "user.email=test@example.com"
        for step in (["init"], ["add", "."], [*author, "commit", "--message=All"]):
            run("git", *step, cwd=copy)
        source = "--git", f"file://{copy}"
    else:
        target = cargo("package", "--manifest-path", ROOT / "Cargo.toml", "--no-verify", "--allow-dirty")
        with tarfile.open(next(target.glob("package/certwire-*.crate"))) as crate:
            crate.extractall(tmp_path, filter="data")
        source = "--path", next(tmp_path.glob("certwire-*"))
    quickly = "--debug", "--config=profile.dev.package.certwire.opt-level=0"
    cargo("install", *quickly, "--root", tmp_path / "installed", *source, "certwire")

    binary = tmp_path / "installed/bin/certwire"
    env = machine(tmp_path, helm=helm4.binary, certwire=binary)
    output = run(binary, "--one-off", stdin=WEBHOOK, env=env, cwd=tmp_path).stdout
    assert Applied(output).dialled() == {"guard.shop.svc"}
    run(binary, "setup", "helm", env=env, cwd=tmp_path)
    assert_post_renders(helm4, tmp_path, env)
