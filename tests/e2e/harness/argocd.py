"""Argo CD's own programs, with certwire as the plugin of each repo-server."""

import base64
import ctypes
import json
import socket
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from .cluster import Cluster
from .manifests import dump, new_definition
from .process import Daemon, eventually, free_port, run
from .projects import write
from .tools import ROOT, Certwire

CLONE_NEWNET = 0x40000000
API = "argoproj.io/v1alpha1"
APPLICATIONS = f"/apis/{API}/namespaces/argocd/applications"
# Argo CD's descriptors do not resolve through gRPC reflection, so the fields in use are declared here.
PROTO = """
syntax = "proto3";
package repository;
message Repo { string repo = 1; }
message Parameter { string name = 1; optional string string = 5; }
message Plugin { string name = 1; repeated Parameter parameters = 3; }
message Setting { string name = 1; string value = 2; bool forceString = 3; }
message FileSetting { string name = 1; string path = 2; }
message Raw { bytes raw = 1; }
message Helm { repeated string valueFiles = 1; repeated Setting parameters = 2; string releaseName = 3;
  string values = 4; repeated FileSetting fileParameters = 5; string version = 6;
  bool ignoreMissingValueFiles = 8; bool skipCrds = 9; Raw valuesObject = 10; string namespace = 11;
  string kubeVersion = 12; repeated string apiVersions = 13; bool skipTests = 14;
  bool skipSchemaValidation = 15; }
message Count { int32 intVal = 2; }
message Replicas { string name = 1; Count count = 2; }
message Gvk { string kind = 3; }
message Id { Gvk gvk = 1; }
message Target { Id id = 1; }
message Patch { string path = 1; string patch = 2; Target target = 3; }
message Kustomize { string namePrefix = 1; string nameSuffix = 2; repeated string images = 3;
  map<string, string> commonLabels = 4; map<string, string> commonAnnotations = 6; bool forceCommonLabels = 7;
  bool forceCommonAnnotations = 8; string namespace = 9; bool commonAnnotationsEnvsubst = 10;
  repeated Replicas replicas = 11; repeated Patch patches = 12; repeated string components = 13;
  bool labelWithoutSelector = 14; bool ignoreMissingComponents = 17; bool labelIncludeTemplates = 18; }
message Directory { bool recurse = 1; string exclude = 3; string include = 4; }
message Source { string repoURL = 1; string path = 2; string targetRevision = 4; Helm helm = 7;
  Kustomize kustomize = 8; Directory directory = 10; Plugin plugin = 11; }
message Ask { Repo repo = 1; string revision = 2; bool noCache = 3; string appName = 5; string namespace = 8;
  Source source = 10; string kubeVersion = 14; repeated string apiVersions = 15; string projectName = 25; }
message Answer { repeated string manifests = 1; }
message DetailsAsk { Repo repo = 1; Source source = 2; }
message Announcement { string name = 1; }
message PluginDetails { repeated Announcement parameters = 1; }
message Details { PluginDetails plugin = 6; }
service RepoServerService {
  rpc GenerateManifest(Ask) returns (Answer);
  rpc GetAppDetails(DetailsAsk) returns (Details);
}
"""


def _on_the_wire(field: str, value):
    """A part of a source as `PROTO` has it, where that differs from an Application's YAML."""
    match field, value:
        case "valuesObject", _:
            return {"raw": base64.b64encode(json.dumps(value).encode()).decode()}
        case "count", _:
            return {"intVal": value}
        case "target", _:
            return {"id": {"gvk": value}}
        case _, dict():
            return {name: _on_the_wire(name, inner) for name, inner in value.items()}
        case _, list():
            return [_on_the_wire(field, item) for item in value]
    return value


def application(source: dict | None, name="shop", **spec) -> dict:
    spec |= {"project": "default"} | ({"source": source} if source else {})
    return {"apiVersion": API, "kind": "Application", "metadata": {"name": name}, "spec": spec}


def _has_only_loopback() -> bool:
    return [name for _, name in socket.if_nameindex()] == ["lo"]


@contextmanager
def only_loopback():
    """Moves this thread, and what it starts, into a network namespace of its own."""
    with ExitStack() as stack:
        if not _has_only_loopback():
            outside = stack.enter_context(Path("/proc/thread-self/ns/net").open())
            libc = ctypes.CDLL(None)
            assert libc.unshare(CLONE_NEWNET) == 0, "run as root, or under `unshare --map-root-user --net`"
            stack.callback(libc.setns, outside.fileno(), CLONE_NEWNET)
        run("ip", "link", "set", "lo", "up")
        yield


class Repository:
    def __init__(self, directory: Path):
        self.dir = directory
        self.url = f"file://{directory}"
        run("git", "init", "-q", "-b", "main", directory)

    def commit(self, files: dict) -> str:
        write(self.dir, files)
        run("git", "add", "-A", cwd=self.dir)
        author = "-c", "user.name=test", "-c", "user.email=test@example.invalid"
        run("git", *author, "commit", "-qm", "Change", cwd=self.dir)
        return run("git", "rev-parse", "HEAD", cwd=self.dir).stdout.strip()

    def source(self, path: str, **plugin) -> dict:
        plugin = {"name": "certwire"} | plugin
        return {"repoURL": self.url, "path": path, "targetRevision": "main", "plugin": plugin}


class RepoServer:
    """A repo-server with its sidecar and its Redis, which stop with `stack`."""

    def __init__(self, stack: ExitStack, certwire: Certwire):
        # Not pytest's folder: the path of a unix socket must be short.
        self.dir = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="certwire-argocd-")))
        self.address, self.redis = (f"127.0.0.1:{free_port()}" for _ in range(2))
        self._stack, self._path = stack, certwire.env["PATH"]
        write(self.dir, {"repo.proto": PROTO})
        redis = "--bind", "127.0.0.1", "--port", self.redis.split(":")[1], "--save", "", "--dir", self.dir
        stack.callback(Daemon(self.dir / "redis.log", "redis-server", *redis).stop)
        plugin = f"--config-dir-path={ROOT}/functions/argocd"
        sidecar = self.start("cmp-server", plugin, CERTWIRE_SEED_FILE=certwire.seed)
        server = self.start(
            "repo-server",
            "--address=127.0.0.1",
            f"--port={self.address.split(':')[1]}",
            "--metrics-address=127.0.0.1",
            f"--metrics-port={free_port()}",
            f"--redis={self.redis}",
            "--disable-tls",
            ARGOCD_GPG_ENABLED="false",
            ARGOCD_ASK_PASS_SOCK=self.dir / "ask.socket",
        )

        def is_up():
            sidecar.raise_if_dead()
            server.raise_if_dead()
            assert (self.dir / "certwire.sock").exists()
            assert "starting grpc server" in server.log.read_text()

        eventually(is_up)

    def start(self, program: str, *flags: str, **env) -> Daemon:
        home = self.dir / program
        home.mkdir()
        env |= {"PATH": self._path, "HOME": home, "TMPDIR": home, "ARGOCD_PLUGINSOCKFILEPATH": self.dir}
        env["ARGOCD_BINARY_NAME"] = f"argocd-{program}"
        daemon = Daemon(self.dir / f"{program}.log", "argocd", *flags, env=env)
        self._stack.callback(daemon.stop)
        return daemon

    def generate(self, source: dict, name: str, project="default", apis=(), cached=False) -> list[str]:
        """The manifests of an application for the namespace `shop`, past the cache unless `cached`."""
        ask = {"appName": name, "projectName": project, "namespace": "shop", "revision": "main"}
        cluster = {"kubeVersion": "1.34.0", "apiVersions": apis}
        return self._call("GenerateManifest", source, noCache=not cached, **ask, **cluster).get(
            "manifests", []
        )

    def announced(self, source: dict) -> list[str]:
        return [
            parameter["name"] for parameter in self._call("GetAppDetails", source)["plugin"]["parameters"]
        ]

    def _call(self, method: str, source: dict, **fields):
        request = {"repo": {"repo": source["repoURL"]}, "source": _on_the_wire("source", source)} | fields
        options = "-plaintext", "-import-path", self.dir, "-proto", "repo.proto", "-d", "@"
        call = self.address, f"repository.RepoServerService/{method}"
        return json.loads(run("grpcurl", *options, *call, stdin=json.dumps(request)).stdout)


class Controller:
    """The application controller, which syncs to `cluster`."""

    def __init__(self, cluster: Cluster, server: RepoServer):
        assert _has_only_loopback(), "the controller's metrics listener cannot be bound to loopback"
        self._cluster = cluster
        cluster.apply(dump(new_definition(API, "Application"), new_definition(API, "AppProject")))
        cluster.kubectl("wait", "--for=condition=Established", "crd", "--all")
        cluster.apply(dump(*_settings()), "-n", cluster.namespace("argocd"))
        server.start(
            "application-controller",
            "--namespace=argocd",
            f"--repo-server={server.address}",
            "--repo-server-plaintext",
            f"--redis={server.redis}",
            f"--metrics-port={free_port()}",
            f"--commit-server=127.0.0.1:{free_port()}",
            # With this, the in-cluster destination means the kubeconfig.
            ARGOCD_FAKE_IN_CLUSTER="true",
            KUBECONFIG=cluster.kubeconfig,
        )

    def add(self, name: str, source: dict, **spec) -> "Application":
        """An application whose destination is a new namespace of its own name."""
        destination = {"server": "https://kubernetes.default.svc", "namespace": self._cluster.namespace(name)}
        self._cluster.api.create(APPLICATIONS, application(source, name, destination=destination, **spec))
        return Application(self._cluster, name)


class Application:
    def __init__(self, cluster: Cluster, name: str):
        self._api, self._path = cluster.api, f"{APPLICATIONS}/{name}"

    @property
    def status(self) -> dict:
        return self._api.get(self._path).get("status", {})

    def refresh(self, how="hard") -> dict:
        """Has the source rendered and compared again, and returns the status after that."""
        before = self._until(lambda live: "reconciledAt" in live.get("status", {}))["reconciledAt"]
        time.sleep(1)  # `reconciledAt` counts whole seconds.
        self._patch({"metadata": {"annotations": {"argocd.argoproj.io/refresh": how}}})
        return self._until(
            lambda live: live["status"]["reconciledAt"] != before and not live["metadata"].get("annotations")
        )

    def start_sync(self):
        # Results that are left from the last sync would count as work already done.
        self._patch({"operation": {"sync": {"prune": True}}, "status": {"operationState": None}})

    def sync(self):
        self.start_sync()
        self.await_synced()

    def await_synced(self, source_type: str | None = None):
        def is_synced(live):
            status = live.get("status", {})
            seen = status.get("operationState", {}).get("phase"), status.get("sync", {}).get("status")
            is_current = source_type in (None, status.get("sourceType"))
            return "operation" not in live and seen == ("Succeeded", "Synced") and is_current

        self._until(is_synced)

    def _patch(self, patch: dict):
        self._api.request("PATCH", self._path, patch, {"Content-Type": "application/merge-patch+json"}).json()

    def _until(self, holds) -> dict:
        def attempt():
            live = self._api.get(self._path)
            assert holds(live), json.dumps(live.get("status"))
            return live["status"]

        return eventually(attempt, timeout=120)


def _settings() -> list[dict]:
    labels = {"app.kubernetes.io/part-of": "argocd"}
    project = {
        "sourceRepos": ["*"],
        "destinations": [{"server": "*", "namespace": "*"}],
        "clusterResourceWhitelist": [{"group": "*", "kind": "*"}],
    }
    return [
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "argocd-cm", "labels": labels}},
        {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": "argocd-secret", "labels": labels},
            "stringData": {"server.secretkey": "unused"},
        },
        {"apiVersion": API, "kind": "AppProject", "metadata": {"name": "default"}, "spec": project},
    ]
