"""A release of `charts/rolling` on a real node, and requests through its webhook that never pause."""

import base64
import hashlib
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime

from cryptography import x509

from .api import Response
from .cluster import Cluster
from .process import eventually
from .tools import CHARTS, Certwire, Helm
from .traffic import MOST_REQUESTS

REPLICAS = 3
PAUSE_SECONDS = 0.04
# Only a fault takes this long, however busy the machine is.
PATIENCE_SECONDS = 300


@dataclass
class Calls:
    """`answers` holds the pod, and the fingerprint of its certificate, for each call that succeeded."""

    answers: list[tuple[str, str]] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def __len__(self):
        return len(self.answers) + len(self.failures)

    def __str__(self):
        return f"{len(self.failures)} of {len(self)} requests failed, and {len(self.pods)} pods answered"

    @property
    def pods(self) -> set[str]:
        return {pod for pod, _ in self.answers}

    def record(self, response: Response):
        answer = re.search(r"pod=(\S+) certificate=(\w+)", response.warnings)
        if response.ok and answer:
            self.answers.append(answer.groups())
        else:
            said = "no webhook was called" if response.ok else response.text
            self.failures.append(f"{datetime.now(UTC):%T.%f} {said}")


class RollingRelease:
    """As a context manager, installs the chart without certwire, and removes it in the end."""

    def __init__(self, cluster: Cluster, namespace: str, helm: Helm, certwire: Certwire, reloads: bool):
        self.cluster, self.namespace, self.helm, self.certwire = cluster, namespace, helm, certwire
        self.upgrade = "upgrade", "demo", CHARTS / "rolling", f"--set=reload={str(reloads).lower()}"

    def __enter__(self):
        self.plain_helm(*self.upgrade, "--install")

        def assert_every_pod_answers():
            # Until kube-proxy knows a pod, and the API server the webhook, calls fail or pass unseen.
            calls.record(self._request())
            assert len(calls.pods) == REPLICAS, self.kubectl("describe", "pods").stdout

        calls = Calls()
        self.kubectl("rollout", "status", "deployment/guard", f"--timeout={PATIENCE_SECONDS - 10}s")
        eventually(assert_every_pod_answers)
        return self

    def __exit__(self, *_):
        self.plain_helm("uninstall", "demo")

    def kubectl(self, *args):
        return self.cluster.kubectl("-n", self.namespace, *args)

    def plain_helm(self, *args):
        return self.helm.run(*args, "-n", self.namespace)

    def certwire_helm(self, *args, **options):
        """No seed is given."""
        env = self.helm.env | {"HELM_BIN": self.helm.binary, "CERTWIRE_SEED_FILE": None}
        words = "helm", *args, "-n", self.namespace
        return self.certwire.run(*words, env=env, timeout=3 * PATIENCE_SECONDS, **options)

    def key(self) -> bytes:
        return self._secret()["tls.key"]

    def authorities(self) -> set[x509.Certificate]:
        """What the API server trusts."""
        path = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
        (webhook,) = self.cluster.api.get(f"{path}/{self.namespace}-guard")["webhooks"]
        return set(x509.load_pem_x509_certificates(base64.b64decode(webhook["clientConfig"]["caBundle"])))

    def pods(self) -> set[str]:
        """Those that are starting or draining too."""
        pods = self.cluster.api.get(f"/api/v1/namespaces/{self.namespace}/pods")["items"]
        return {pod["metadata"]["name"] for pod in pods}

    @contextmanager
    def under_requests(self) -> Iterator[Calls]:
        """Sends requests during the block, and then until the rollout is over and each pod has answered."""
        calls, done = Calls(), threading.Event()

        def send():
            while len(calls) < MOST_REQUESTS and not done.wait(PAUSE_SECONDS):
                calls.record(self._request())

        sender = threading.Thread(target=send)
        sender.start()
        try:
            yield calls
            since = len(calls.answers)
            eventually(lambda: self._assert_settled(calls, since), timeout=PATIENCE_SECONDS)
            assert sender.is_alive(), "the requests ended before the deploy did"
        finally:
            done.set()
            sender.join()

    def _assert_settled(self, calls: Calls, since: int):
        deployment = self.cluster.api.get(f"/apis/apps/v1/namespaces/{self.namespace}/deployments/guard")
        status = deployment["status"]
        assert status["observedGeneration"] == deployment["metadata"]["generation"]
        assert status.get("updatedReplicas") == status["replicas"] == REPLICAS, status
        certificate = hashlib.sha256(self._secret()["tls.crt"]).hexdigest()
        expected = {(pod, certificate) for pod in self.pods()}
        assert len(expected) == REPLICAS
        assert expected <= set(calls.answers[since:]), calls.failures[-1:]

    def _secret(self) -> dict[str, bytes]:
        return self.cluster.api.entries("Secret", self.namespace, "guard-tls")

    def _request(self) -> Response:
        path = f"/api/v1/namespaces/{self.namespace}/configmaps?dryRun=All"
        return self.cluster.api.request("POST", path, {"metadata": {"name": "probe"}})
