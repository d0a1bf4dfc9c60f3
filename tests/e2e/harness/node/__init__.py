"""A cluster with one real node, in a network namespace that has no way out."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from string import Template

from ..argocd import only_loopback
from ..cluster import CONTROLLERS, Cluster
from ..process import Daemon, eventually, run
from .images import write_images

HERE = Path(__file__).parent
PROGRAMS = "kubelet", "kube-proxy", "kube-scheduler", "containerd", "ctr", "runc", "host-local", "nft", "ip"
# Ranges that RFC 5737 keeps off every real network.
NODE_ADDRESS, POD_RANGE, SERVICE_RANGE = "192.0.2.1", "192.0.2.0/24", "198.51.100.0/24"


def obstacle() -> str | None:
    """Why this machine cannot run a node, if it cannot."""
    if missing := [program for program in PROGRAMS if not shutil.which(program)]:
        return f"PATH lacks {', '.join(missing)}"
    if run("unshare", "--net", "--mount", "--cgroup", "--pid", "--fork", "true", check=False).returncode:
        return "it takes root, with the right to make namespaces"
    if not os.access("/sys/fs/cgroup/memory/tasks", os.W_OK):
        return "it takes cgroup v1, mounted for writing"
    return None


@contextmanager
def cluster_with_node() -> Iterator[Cluster]:
    """The calling thread and all that it starts are in the node's network until the end."""
    # The API server dials ClusterIPs itself, and kube-proxy's rules lead to the pods.
    flags = f"--service-cluster-ip-range={SERVICE_RANGE}", "--egress-selector-config-file="
    with only_loopback(), Cluster(*flags) as cluster, ExitStack() as stack:
        _make_bridge()
        common = f"--kubeconfig={cluster.kubeconfig}", "--secure-port=0", "--leader-elect=false"
        controllers = f"--controllers={CONTROLLERS},deployment,replicaset,endpointslice,nodelifecycle"
        for program, *own in (["kube-controller-manager", controllers], ["kube-scheduler"]):
            stack.callback(Daemon(cluster.dir / f"{program}.log", program, *common, *own).stop)
        boot = stack.enter_context(_boot(cluster.dir))
        try:
            eventually(lambda: _assert_ready(cluster, boot), timeout=180)
        except Exception as error:
            error.add_note(logs(cluster))
            raise
        yield cluster


def logs(cluster: Cluster) -> str:
    """The last lines that each program wrote."""
    return run("tail", "--lines=15", *sorted(cluster.dir.glob("*.log"))).stdout


def _make_bridge():
    # With no address of its own, a bridge changes it as pods come and go, and those that stay lose packets.
    run("ip", "link", "add", "pods", "address", "02:00:00:00:00:01", "up", "type", "bridge")
    run("ip", "address", "add", f"{NODE_ADDRESS}/24", "dev", "pods")
    run("ip", "route", "add", SERVICE_RANGE, "dev", "pods")


def _boot(folder: Path) -> subprocess.Popen:
    """Leaving the result's context closes its stdin, and waits until the node is gone."""
    values = {"plugins": Path(shutil.which("host-local")).parent, "pod_range": POD_RANGE}
    for name in ("containerd.toml", "kubelet.yaml", "kube-proxy.yaml", "pods.conflist"):
        (folder / name).write_text(Template((HERE / name).read_text()).substitute(values))
    write_images(folder / "images.tar")
    with (folder / "boot.log").open("wb") as log:
        return subprocess.Popen(
            ["bash", HERE / "boot.sh", folder],
            env={"PATH": os.environ["PATH"], "NODE_ADDRESS": NODE_ADDRESS},
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            # Ctrl-C must not interrupt its cleaning up.
            start_new_session=True,
        )


def _assert_ready(cluster: Cluster, boot: subprocess.Popen):
    if boot.poll() is not None:
        raise RuntimeError("the node did not boot")
    node = cluster.api.get("/api/v1/nodes/node")
    assert not node["spec"].get("taints"), node["status"]["conditions"]
