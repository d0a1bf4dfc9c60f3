"""Argo CD's repo-server as a pod on Docker: each container runs as the patched Deployment says."""

import json
import shutil
from pathlib import Path

from .argocd import PROTO, Repository
from .docker import Engine, docker
from .manifests import dump
from .process import eventually, run
from .projects import write

ARGOCD_IMAGE = "argocd"
ADDRESS = "127.0.0.1:8081"
HARDENED = {
    "runAsNonRoot": True,
    "readOnlyRootFilesystem": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
}


def deployment(repository: Repository) -> dict:
    """What a sidecar relies on in Argo CD's own manifests, with Redis and a git repository in the pod."""

    def container(name, command, mounts, **env):
        return {
            "name": name,
            "image": ARGOCD_IMAGE,
            "command": command,
            "env": [{"name": variable, "value": value} for variable, value in env.items()],
            "securityContext": HARDENED,
            "volumeMounts": [{"name": volume, "mountPath": path} for volume, path in mounts.items()],
        }

    copy = ["cp", "/usr/local/bin/argocd", "/var/run/argocd/argocd-cmp-server"]
    server = container(
        "argocd-repo-server",
        [
            "argocd",
            "--address=127.0.0.1",
            "--metrics-address=127.0.0.1",
            "--redis=127.0.0.1:6379",
            "--disable-tls",
        ],
        {
            "tmp": "/tmp",
            "plugins": "/home/argocd/cmp-server/plugins",
            "git": str(repository.dir),
            "test": "/test",
        },
        ARGOCD_BINARY_NAME="argocd-repo-server",
        ARGOCD_GPG_ENABLED="false",
        GIT_CONFIG_GLOBAL="/test/gitconfig",
    )
    pod = {
        "initContainers": [container("copyutil", copy, {"var-files": "/var/run/argocd"})],
        "containers": [server, container("redis", ["redis-server", "--bind", "127.0.0.1", "--save", ""], {})],
        "volumes": [
            *({"name": name, "emptyDir": {}} for name in ("tmp", "plugins", "var-files")),
            {"name": "git", "hostPath": {"path": str(repository.dir)}},
            {"name": "test", "secret": {"secretName": "test"}},
        ],
    }
    head = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "argocd-repo-server"}}
    return head | {"spec": {"template": {"spec": pod}}}


class RepoServerPod:
    """This machine's programs stand in for `ARGOCD_IMAGE`."""

    def __init__(self, engine: Engine, patch: str, binary: Path, secrets: dict, repository: Repository):
        self._engine = engine
        names = "argocd", "helm", "kustomize", "git", "redis-server", "grpcurl"
        # Mounted, since importing them takes long.
        self._programs = {name: Path(shutil.which(name)).resolve() for name in names}
        self._programs["git-upload-pack"] = self._programs["git"]
        small = {name: shutil.which(name) for name in ("sh", "cp", "sleep")}
        self._argocd_image = engine.base([binary, *self._programs.values()], **small)

        options = "--local", "--filename=-", "--output=json", f"--patch={patch}"
        patched = run(
            "kubectl", "patch", *options, stdin=dump(deployment(repository)), env={"KUBECONFIG": "/dev/null"}
        )
        self.spec = json.loads(patched.stdout)["spec"]["template"]["spec"]
        secrets = secrets | {"test": {"repo.proto": PROTO, "gitconfig": "[safe]\ndirectory = *\n"}}
        self._volumes = {volume["name"]: self._volume(volume, secrets) for volume in self.spec["volumes"]}

        self._sandbox = engine.create("--network=none", self._argocd_image, "sleep", "infinity")
        docker("start", self._sandbox)
        for container in self.spec["initContainers"]:
            docker("start", "--attach", self._create(container))
        self.containers = {each["name"]: self._create(each) for each in self.spec["containers"]}
        docker("start", *self.containers.values())
        eventually(self._assert_is_up)

    def generate(self, source: dict, name: str) -> list[dict]:
        """The objects of an application of the project `default`, for the namespace `shop`."""
        request = {"repo": {"repo": source["repoURL"]}, "source": source, "revision": "main", "noCache": True}
        request |= {"appName": name, "projectName": "default", "namespace": "shop", "kubeVersion": "1.34.0"}
        options = "-plaintext", "-import-path=/test", "-proto=repo.proto", "-d", json.dumps(request)
        method = "repository.RepoServerService/GenerateManifest"
        answer = docker("exec", self.containers["argocd-repo-server"], "grpcurl", *options, ADDRESS, method)
        return [json.loads(manifest) for manifest in json.loads(answer.stdout)["manifests"]]

    def log(self, name: str) -> str:
        printed = docker("logs", self.containers[name])
        return printed.stdout + printed.stderr

    def _assert_is_up(self):
        for name, container in self.containers.items():
            if docker("inspect", "--format={{.State.Running}}", container).stdout.strip() != "true":
                raise RuntimeError(f"{name} ended:\n{self.log(name)}")
        assert list(self._volumes["plugins"].glob("*.sock"))
        assert "starting grpc server" in self.log("argocd-repo-server")

    def _volume(self, volume: dict, secrets: dict) -> Path:
        """A folder with the modes that the kubelet gives."""
        if "hostPath" in volume:
            return Path(volume["hostPath"]["path"])
        folder = self._engine.folder() / "volume"
        folder.mkdir()
        folder.chmod(0o777 if "emptyDir" in volume else 0o755)
        if "emptyDir" not in volume:
            for file in write(folder, secrets[volume["secret"]["secretName"]]).iterdir():
                file.chmod(volume["secret"].get("defaultMode", 0o644))
        return folder

    def _create(self, container: dict) -> str:
        is_argocd = container["image"] == ARGOCD_IMAGE
        security = container["securityContext"]
        options = [f"--network=container:{self._sandbox}"]
        if "runAsUser" in security or is_argocd:
            options.append(f"--user={security.get('runAsUser', 999)}")
        if security.get("readOnlyRootFilesystem"):
            options.append("--read-only")
        if not security.get("allowPrivilegeEscalation", True):
            options.append("--security-opt=no-new-privileges")
        options += [f"--cap-drop={name}" for name in security.get("capabilities", {}).get("drop", [])]
        if is_argocd:
            options.append("--env=PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin")
            options += [_bind(file, f"/usr/local/bin/{name}", True) for name, file in self._programs.items()]
        options += [f"--env={variable['name']}={variable['value']}" for variable in container.get("env", [])]
        for mount in container.get("volumeMounts", []):
            source = self._volumes[mount["name"]] / mount.get("subPath", "")
            options.append(_bind(source, mount["mountPath"], mount.get("readOnly", False)))
        program, *arguments = container["command"] + container.get("args", [])
        image = self._argocd_image if is_argocd else container["image"]
        return self._engine.create(*options, f"--entrypoint={program}", image, *arguments)


def _bind(source: Path, target: str, is_read_only: bool) -> str:
    return f"--mount=type=bind,source={source},target={target},readonly={str(is_read_only).lower()}"
