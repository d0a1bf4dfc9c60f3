"""Stands in for the kubelet and a container: serves TLS from the files that the container would get."""

import http.client
import socket
import ssl
import tempfile
from pathlib import Path, PurePosixPath

from . import pki
from .backend import Backend, Call
from .cluster import Cluster
from .volumes import container_files

SERVING_CERTS = "/tmp/k8s-webhook-server/serving-certs"


class Pod:
    """One pod of a live workload such as `Deployment/NAME`, started at once and stopped by `with` or `stop`.

    `cert`, `key` and `client_ca` are the paths that its program reads; `client_ca`, a file or a folder,
    turns on mutual TLS. A program that is `self_signing` makes up a certificate if it finds none, as
    aggregated API servers do. The pod keeps its template and files, so old and new ones can run side by side.
    """

    def __init__(
        self,
        cluster: Cluster,
        namespace: str,
        workload: str,
        *,
        container: str | None = None,
        cert=f"{SERVING_CERTS}/tls.crt",
        key=f"{SERVING_CERTS}/tls.key",
        client_ca: str | None = None,
        self_signing=False,
    ):
        kind, name = workload.split("/")
        live = cluster.api.get(f"/apis/apps/v1/namespaces/{namespace}/{kind.lower()}s/{name}")
        self.namespace = namespace
        self.template = live["spec"]["template"]
        containers = self.template["spec"]["containers"]
        self.container = next(c for c in containers if container in (None, c["name"]))
        self.files = container_files(cluster.api, namespace, self.template["spec"], self.container)
        self._cluster = cluster
        self._paths = cert, key
        self._client_ca = client_ca
        self._own = pki.leaf("CN=self-signed", None, f"*.{namespace}.svc") if self_signing else None
        self._backend = self._serve()
        self.address = self._backend.server_address
        cluster.egress.pods.append(self)
        self.announce()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        if self in self._cluster.egress.pods:
            self._cluster.egress.pods.remove(self)
            self._backend.stop()

    @property
    def calls(self) -> list[Call]:
        """The requests that got through the handshake."""
        return self._backend.calls

    def read(self, path: str) -> bytes:
        assert PurePosixPath(path) in self.files, f"no {path} among {sorted(map(str, self.files))}"
        return self.files[PurePosixPath(path)]

    def sync_volumes(self):
        """Updates the files as the kubelet does after a while. The program reloads them."""
        spec = self.template["spec"]
        self.files = container_files(self._cluster.api, self.namespace, spec, self.container, self.files)

    def ports_of(self, service) -> list[dict]:
        """The ports of a Service that lead to this container."""
        selector, labels = service["spec"].get("selector"), self.template["metadata"].get("labels", {})
        if service["metadata"]["namespace"] != self.namespace or not selector:
            return []
        selected = selector.items() <= labels.items()
        return [
            port for port in service["spec"].get("ports", []) if selected and self._owns(port["targetPort"])
        ]

    def announce(self):
        """Lists the pod as ready in its Services, without which an APIService stays unavailable."""
        api = self._cluster.api
        for service in api.get(f"/api/v1/namespaces/{self.namespace}/services")["items"]:
            if ports := self.ports_of(service):
                metadata = {
                    "generateName": "pod-",
                    "labels": {"kubernetes.io/service-name": service["metadata"]["name"]},
                }
                # An IP endpoint may not be loopback. This name is only counted, never dialled.
                endpoints = {
                    "addressType": "FQDN",
                    "ports": [{"name": port.get("name", ""), "port": self.address[1]} for port in ports],
                    "endpoints": [{"addresses": ["pod.localhost"], "conditions": {"ready": True}}],
                }
                slices = f"/apis/discovery.k8s.io/v1/namespaces/{self.namespace}/endpointslices"
                api.create(slices, {"metadata": metadata} | endpoints)

    def dial(self, name: str, ca: bytes, client: tuple[Path, Path] | None = None):
        """One request with OpenSSL, verifying `name` against `ca`. Raises OSError if a side refuses."""
        context = ssl.create_default_context(cadata=ca.decode())
        context.hostname_checks_common_name = False
        if client:
            context.load_cert_chain(*client)
        connection = http.client.HTTPConnection(*self.address)
        with context.wrap_socket(socket.create_connection(self.address, 30), server_hostname=name) as tls:
            connection.sock = tls
            connection.request("GET", "/healthz")
            assert connection.getresponse().status == 200

    def _serve(self):
        self._context()  # A program that cannot load its files ends at once.
        return Backend(self._context)

    def _owns(self, target: int | str) -> bool:
        owners = [
            container["name"]
            for container in self.template["spec"]["containers"]
            for port in container.get("ports", [])
            if target in (port["containerPort"], port.get("name"))
        ]
        return self.container["name"] in owners or (not owners and isinstance(target, int))

    def _context(self) -> ssl.SSLContext:
        cert, key = self._paths
        if self._own and PurePosixPath(cert) not in self.files:
            pair = self._own.cert_pem.encode(), self._own.key_pem.encode()
        else:
            pair = self.read(cert), self.read(key)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.set_ciphers(
            "DEFAULT:@SECLEVEL=0"
        )  # Whether a certificate is too weak is the caller's to say.
        with tempfile.TemporaryDirectory() as directory:
            files = Path(directory, "cert"), Path(directory, "key")
            for file, content in zip(files, pair, strict=True):
                file.write_bytes(content)
            context.load_cert_chain(*files)
        if self._client_ca:
            anchors = [data for path, data in self.files.items() if path.is_relative_to(self._client_ca)]
            assert anchors, f"no client CA at {self._client_ca}"
            context.load_verify_locations(cadata=b"\n".join(anchors).decode())
            context.verify_mode = ssl.CERT_REQUIRED
        return context
