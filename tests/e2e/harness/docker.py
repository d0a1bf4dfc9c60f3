"""Images and containers on this machine's Docker engine. No image is pulled, and none has a route out."""

import re
import shutil
import tarfile
import tempfile
import uuid
from contextlib import ExitStack
from pathlib import Path

from .process import run
from .tools import ROOT


def obstacle() -> str | None:
    """Why no image can be built here."""
    if not shutil.which("docker") or run("docker", "version", check=False).returncode != 0:
        return "there is no Docker engine"
    return None


def docker(*args, **options):
    return run("docker", *args, **options)


class Engine:
    """Whatever it makes is removed with `stack`."""

    def __init__(self, stack: ExitStack):
        self._stack = stack

    def folder(self) -> Path:
        made = tempfile.TemporaryDirectory(prefix="certwire-docker-", ignore_cleanup_errors=True)
        return Path(self._stack.enter_context(made))

    def base(self, libraries_of: list, **programs) -> str:
        """An image with these programs in /bin, their libraries and those of `libraries_of`, and no users."""
        root = self.folder()
        files = {f"bin/{name}": program for name, program in programs.items()}
        linked = run("ldd", *libraries_of, *programs.values(), check=False).stdout
        files |= {f"lib/{name}": file for name, file in re.findall(r"\t([^/\s]+) => (/\S+)", linked)}
        files |= {loader: f"/{loader}" for loader in re.findall(r"\t/(\S+)", linked)}
        for name, file in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, root / name)
        archive, image = self.folder() / "base.tar", _new_image_name()
        with tarfile.open(archive, "w") as tar:
            tar.add(root, ".", filter=lambda entry: entry.replace(mode=0o755, uid=0, gid=0, deep=False))
        docker("import", archive, image)
        self._stack.callback(docker, "rmi", image)
        return image

    def build(self, dockerfile: str, binary: Path, base: str) -> str:
        """Builds in a copy of the repository's files, so that `.dockerignore` counts."""
        context, built, image = self.folder(), "target/release/certwire", _new_image_name()
        shutil.copytree(ROOT / "functions", context / "functions")
        shutil.copy(ROOT / ".dockerignore", context)
        (context / built).parent.mkdir(parents=True)
        shutil.copy(binary, context / built)
        arguments = f"--build-arg=BINARY={built}", f"--build-arg=BASE={base}"
        docker(
            "build",
            "--force-rm",
            "--network=none",
            *arguments,
            "-f",
            dockerfile,
            "-t",
            image,
            ".",
            cwd=context,
        )
        self._stack.callback(docker, "rmi", image)
        return image

    def create(self, *args) -> str:
        container = docker("create", "--pull=never", *args).stdout.strip()
        self._stack.callback(docker, "rm", "--force", "--volumes", container)
        return container


def _new_image_name() -> str:
    # kpt puts its own registry before a name that has no slash.
    return f"localhost/certwire-test:{uuid.uuid4().hex}"
