"""Stands in for a kubelet, so that rollouts end: runs each pod's own Python script as a local process."""

import re
import socket
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

from .cluster import Cluster
from .pod import Pod
from .process import Daemon, eventually, free_port

PAUSE_SECONDS = 0.1
DRAIN_SECONDS = 1


class Script:
    """A container's `python3` command, with its files in a folder and its port on loopback."""

    def __init__(self, pod: Pod):
        self.server_address = "127.0.0.1", free_port()
        self._root = tempfile.TemporaryDirectory()
        for path, content in pod.files.items():
            file = Path(self._root.name, path.relative_to("/"))
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
        program, *words = pod.container["command"] + pod.container["args"]
        assert program == "python3", program
        words = [re.sub(r"(^|=)/", rf"\1{self._root.name}/", word) for word in words]
        listen = "--bind-address={} --port={}".format(*self.server_address).split()
        self._daemon = Daemon(Path(self._root.name, "log"), sys.executable, *words, *listen)
        eventually(self._assert_listens)

    def stop(self):
        # The API server may have chosen this pod just before it left its Service.
        time.sleep(DRAIN_SECONDS)
        self._daemon.stop()
        self._root.cleanup()

    def _assert_listens(self):
        self._daemon.raise_if_dead()
        with socket.socket() as probe:
            assert probe.connect_ex(self.server_address) == 0


class ScriptPod(Pod):
    def _serve(self):
        return Script(self)


class Kubelet:
    """Runs a namespace's pods, as a context manager. The cluster must have `rollouts`."""

    def __init__(self, cluster: Cluster, namespace: str):
        self._cluster, self._namespace = cluster, namespace
        self._path = f"/api/v1/namespaces/{namespace}/pods"
        self._started: dict[str, Pod] = {}
        self._done = threading.Event()
        self._thread = ThreadPoolExecutor(1)

    def __enter__(self):
        self._loop = self._thread.submit(self._follow)
        return self

    def __exit__(self, *_):
        self._done.set()
        self._thread.shutdown()
        for pod in self._started.values():
            pod.stop()
        self._loop.result()

    def _follow(self):
        while not self._done.wait(PAUSE_SECONDS):
            for pod in self._cluster.api.get(self._path)["items"]:
                metadata = pod["metadata"]
                if "deletionTimestamp" in metadata:
                    self._end(metadata["name"])
                elif metadata["name"] not in self._started:
                    self._start(metadata["name"], *metadata["ownerReferences"])

    def _start(self, name: str, owner: dict):
        api, path = self._cluster.api, f"{self._path}/{name}"
        # Only a pod that has a node stays, as terminating, until its kubelet has ended it.
        api.request("POST", f"{path}/binding", {"metadata": {"name": name}, "target": {"name": "node"}})
        self._started[name] = ScriptPod(self._cluster, self._namespace, f"{owner['kind']}/{owner['name']}")
        ready = {"type": "Ready", "status": "True", "lastTransitionTime": f"{datetime.now(UTC):%FT%TZ}"}
        status = {"status": {"phase": "Running", "conditions": [ready]}}
        api.request("PATCH", f"{path}/status", status, {"Content-Type": "application/merge-patch+json"})

    def _end(self, name: str):
        if name in self._started:
            self._started.pop(name).stop()
        self._cluster.api.request("DELETE", f"{self._path}/{name}?gracePeriodSeconds=0")
