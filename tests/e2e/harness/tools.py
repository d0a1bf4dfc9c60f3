"""certwire and Helm, run as a user runs them."""

import os
import shutil
import tempfile
from pathlib import Path

from .cluster import Cluster
from .manifests import dump
from .process import run

ROOT = Path(__file__).resolve().parents[3]
CHARTS = ROOT / "tests/e2e/charts"
EXAMPLES = ROOT / "examples"


class Certwire:
    """The binary under test with a seed of its own. `env` gives both to any other program."""

    def __init__(self, directory: Path):
        self.binary = Path(os.environ.get("CERTWIRE", ROOT / "target/release/certwire")).resolve()
        assert self.binary.is_file(), f"no {self.binary}: run `cargo build --release`, or set CERTWIRE"
        self.dir = directory
        self.seed = directory / "cluster.seed"
        (directory / "bin").mkdir()
        (directory / "bin/certwire").symlink_to(self.binary)
        self.env = {
            "PATH": f"{directory}/bin{os.pathsep}{os.environ['PATH']}",
            "CERTWIRE_SEED_FILE": self.seed,
            "CERTWIRE_SEED": None,
        }
        self.run("seed", "new", self.seed)

    def run(self, *args, env=None, **options):
        return run(self.binary, *args, env=self.env | (env or {}), **options)

    def render(self, manifests: str, *args) -> str:
        return self.run(*args, stdin=manifests).stdout

    def export(self, manifests: str, *args) -> Path:
        """Runs `export` into a new folder."""
        out = Path(tempfile.mkdtemp(dir=self.dir)) / "out"
        self.run("export", *args, "--out", out, stdin=manifests)
        return out

    def config(self, spec: dict) -> str:
        """The option that passes this configuration."""
        head = {"apiVersion": "certwire.dev/v1alpha1", "kind": "Certwire", "metadata": {"name": "test"}}
        file = Path(tempfile.mkdtemp(dir=self.dir)) / "certwire.yaml"
        file.write_text(dump(head | {"spec": spec}))
        return f"--config={file}"


class Helm:
    """Helm 3 or 4 in a home of its own, where Helm 4 has the plugin. `env` gives it to any other program."""

    def __init__(self, major: int, directory: Path, cluster: Cluster | None = None):
        self.major = major
        self.binary = shutil.which("helm" if major == 4 else os.environ.get("HELM3", "helm3"))
        assert self.binary, "put Helm 4 on PATH as `helm`, and name Helm 3 in HELM3"
        home = Path(tempfile.mkdtemp(dir=directory))
        self.env = {f"HELM_{part.upper()}_HOME": home / part for part in ("cache", "config", "data")}
        self.env |= {"HELM_PLUGINS": home / "plugins", "KUBECACHEDIR": home / "kube"}
        self.env["KUBECONFIG"] = cluster.kubeconfig if cluster else os.devnull
        (home / "plugins").mkdir()
        if major == 4:
            (home / "plugins/certwire").symlink_to(ROOT / "functions/helm")

    def run(self, *args, through: Certwire | None = None, renderer_args=(), **options):
        """Runs Helm, with `through` as its post-renderer if one is given."""
        if through is None:
            return run(self.binary, *args, env=self.env, **options)
        renderer = ["--post-renderer=certwire", *(f"--post-renderer-args={arg}" for arg in renderer_args)]
        return run(self.binary, *args, *renderer, env=self.env | through.env, **options)
