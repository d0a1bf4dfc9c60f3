"""Container images made of this machine's files, since a node without a network pulls none."""

import hashlib
import io
import json
import os
import re
import shutil
import sys
import tarfile
from pathlib import Path

from ..process import run

WEBHOOK = Path(__file__).with_name("webhook.py")
PYTHON = [str(Path(sys.executable).resolve()), "-I", "-S", "-X", "utf8"]
LIST_MODULES = """
import runpy, sys
runpy.run_path(sys.argv[1])
for module in list(sys.modules.values()):
    for name in ("__file__", "__cached__"):
        print(getattr(module, name, None) or "")
"""


def write_images(archive: Path):
    """Writes `localhost/pause:1`, `webhook:1` and `webhook:never-ready`, in the format of `docker save`."""
    sleep = shutil.which("sleep")
    entrypoints = {
        "pause:1": [sleep, "infinity"],
        "webhook:1": [*PYTHON, str(WEBHOOK)],
        "webhook:never-ready": [*PYTHON, str(WEBHOOK), "--never-ready"],
    }
    modules = run(*PYTHON, "-c", LIST_MODULES, WEBHOOK).stdout.splitlines()
    modules = [file for file in modules if Path(file).is_file()]
    programs = [sleep, PYTHON[0], *(file for file in modules if file.endswith(".so"))]
    libraries = re.findall(r"(/\S+) \(0x", run("ldd", *programs).stdout)
    layer = _tar({file: Path(file).read_bytes() for file in {str(WEBHOOK), *modules, *programs, *libraries}})
    rootfs = {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]}
    platform = {"os": "linux", "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[os.uname().machine]}
    files, manifest = {"layer.tar": layer}, []
    for number, (name, entrypoint) in enumerate(entrypoints.items()):
        config = platform | {"rootfs": rootfs, "config": {"Entrypoint": entrypoint, "User": "65532"}}
        files[f"{number}.json"] = json.dumps(config).encode()
        manifest.append(
            {"Config": f"{number}.json", "RepoTags": [f"localhost/{name}"], "Layers": ["layer.tar"]}
        )
    archive.write_bytes(_tar(files | {"manifest.json": json.dumps(manifest).encode()}))


def _tar(files: dict[str, bytes]) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, content in files.items():
            entry = tarfile.TarInfo(os.path.normpath(name).lstrip("/"))
            entry.size, entry.mode = len(content), 0o755
            if name.startswith("/"):
                # Python compiles a module again if its time is not the one in the cached file.
                entry.mtime = int(Path(name).stat().st_mtime)
            tar.addfile(entry, io.BytesIO(content))
    return packed.getvalue()
