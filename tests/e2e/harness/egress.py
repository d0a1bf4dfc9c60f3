"""Stands in for the cluster's network: the API server's every outgoing connection ends here.

A connection to a ClusterIP goes to one of the running pods that the Service selects. Any other is
refused, so Services and ports stay exactly as a chart wrote them and nothing leaves loopback.
"""

import contextlib
import itertools
import json
import select
import socket
import socketserver
import threading
from pathlib import Path

from .api import Api


class Egress:
    def __init__(self, directory: Path, api: Api):
        self.pods = []
        self.configuration = directory / "egress.json"
        self._api = api
        self._turns = itertools.count()
        self._pinned = None
        path = str(directory / "egress.sock")
        connection = {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": path}}}
        selector = {
            "apiVersion": "apiserver.k8s.io/v1beta1",
            "kind": "EgressSelectorConfiguration",
            "egressSelections": [{"name": n, "connection": connection} for n in ("cluster", "controlplane")],
        }
        self.configuration.write_text(json.dumps(selector))
        self._server = socketserver.ThreadingUnixStreamServer(path, lambda near, *_: self._tunnel(near))
        self._server.daemon_threads = True
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def stop(self):
        for pod in list(self.pods):
            pod.stop()
        self._server.shutdown()
        self._server.server_close()

    @contextlib.contextmanager
    def only(self, pod):
        """Sends every connection to this pod alone. Otherwise a Service's pods take turns."""
        self._pinned = pod
        try:
            yield
        finally:
            self._pinned = None

    def _backend(self, target: str):
        address, _, port = target.rpartition(":")
        response = self._api.request("GET", "/api/v1/services")
        services = response.json()["items"] if response.ok else []
        pods = [
            pod
            for service in services
            if service["spec"].get("clusterIP") == address
            for pod in ([self._pinned] if self._pinned else list(self.pods))
            if int(port) in (served["port"] for served in pod.ports_of(service))
        ]
        return pods[next(self._turns) % len(pods)] if pods else None

    def _tunnel(self, near: socket.socket):
        with contextlib.suppress(OSError):
            pod = self._backend(_connect_target(near))
            if pod is None:
                near.sendall(b"HTTP/1.1 503 No pod behind this address\r\n\r\n")
                return
            with socket.create_connection(pod.address) as far:
                near.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                _relay(near, far)


def _connect_target(near: socket.socket) -> str:
    head = b""
    while not head.endswith(b"\r\n\r\n"):
        byte = near.recv(1)
        if not byte:
            raise ConnectionAbortedError
        head += byte
    return head.split()[1].decode()


def _relay(near: socket.socket, far: socket.socket):
    while True:
        for source in select.select([near, far], [], [])[0]:
            data = source.recv(65536)
            if not data:
                return
            (far if source is near else near).sendall(data)
