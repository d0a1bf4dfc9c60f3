"""Judges a stream of manifests as a cluster would, without one."""

import base64
from pathlib import PurePosixPath

from cryptography import x509
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from . import pki
from .api import entries
from .manifests import parse
from .pod import SERVING_CERTS
from .volumes import container_files


class Applied:
    """The objects that would reach the cluster, with `namespace` for those that name none."""

    def __init__(self, stream: str, namespace="default"):
        self.objects = [item for item in parse(stream) if not _is_local(item)]
        self._namespace = namespace

    def of(self, kind: str) -> list[dict]:
        return [item for item in self.objects if item["kind"] == kind]

    def find(self, kind: str, namespace: str, name: str) -> dict | None:
        found = [item for item in self._within(kind, namespace) if item["metadata"]["name"] == name]
        assert len(found) < 2, f"{kind} {namespace}/{name} is there twice"
        return found[0] if found else None

    def entries(self, kind: str, namespace: str, name: str) -> dict[str, bytes] | None:
        holder = self.find(kind, namespace, name)
        return holder and entries(holder)

    def dialled(self, cert="tls.crt", key="tls.key") -> set[str]:
        """Checks every endpoint's handshake, and returns the names that are dialled."""
        names = set()
        for config in self._client_configs():
            namespace, name = config["service"]["namespace"], config["service"]["name"]
            files = self._files_behind(namespace, name)
            cert_pem, key_pem = (files[PurePosixPath(SERVING_CERTS, file)] for file in (cert, key))
            leaf = x509.load_pem_x509_certificate(cert_pem)
            assert leaf.public_key() == load_pem_private_key(key_pem, None).public_key()
            assert f"{name}.{namespace}.svc" in pki.names_in(cert_pem)
            (ca,) = x509.load_pem_x509_certificates(base64.b64decode(config["caBundle"]))
            leaf.verify_directly_issued_by(ca)
            names.add(f"{name}.{namespace}.svc")
        return names

    def assert_bindings_resolve(self):
        roles = {role["metadata"]["name"] for role in self.of("ClusterRole")}
        for binding in self.of("ClusterRoleBinding"):
            assert binding["roleRef"]["name"] in roles
            assert all(self.find(s["kind"], s["namespace"], s["name"]) for s in binding["subjects"])

    def _within(self, kind: str, namespace: str) -> list[dict]:
        return [o for o in self.of(kind) if o["metadata"].get("namespace", self._namespace) == namespace]

    def _files_behind(self, namespace: str, name: str):
        service = self.find("Service", namespace, name)
        assert service, f"no Service {namespace}/{name}"
        templates = (deployment["spec"]["template"] for deployment in self._within("Deployment", namespace))
        selector = service["spec"]["selector"].items()
        (pod,) = (
            template["spec"] for template in templates if selector <= template["metadata"]["labels"].items()
        )
        return container_files(self, namespace, pod, pod["containers"][0])

    def _client_configs(self):
        for item in self.objects:
            yield from (webhook["clientConfig"] for webhook in item.get("webhooks", []))
            if item["kind"] == "APIService":
                yield item["spec"]
            elif webhook := item.get("spec", {}).get("conversion", {}).get("webhook"):
                yield webhook["clientConfig"]


def _is_local(item: dict) -> bool:
    return (item["metadata"].get("annotations") or {}).get("config.kubernetes.io/local-config") == "true"
