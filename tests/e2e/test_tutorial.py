"""The tutorial's commands print what it quotes, and its webhook answers from the install to the clean-up."""

import base64
import shutil
import threading
from collections import Counter
from pathlib import Path

import pytest
from cryptography import x509

from harness.cluster import Cluster
from harness.docs import Quotes, Reader, exchanges
from harness.kubelet import Kubelet
from harness.process import eventually
from harness.release import STEP_DUE
from harness.tools import Certwire, Helm
from harness.traffic import MOST_REQUESTS

PAGE = "docs/tutorial.md"
NAMESPACE = "tutorial"
WEBHOOK = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/demo-tag-check"
# The commands that the page expects not to exit with 0, by a part of their text.
STATUSES = {"diff <(helm template": 1, "--one-step": STEP_DUE}
PAUSE_SECONDS = 0.05
CALLS_AT_EACH_STAGE = 10


class Calls:
    """Calls the webhook without a pause, as a context manager. Counts the answers under each caBundle."""

    def __init__(self, cluster: Cluster):
        self.answers: Counter[tuple[x509.Certificate, ...]] = Counter()
        self.failures: list[str] = []
        self._api = cluster.api
        self._done = threading.Event()
        self._loop = threading.Thread(target=self._send)

    def __enter__(self):
        self._loop.start()
        return self

    def __exit__(self, *_):
        self._done.set()
        self._loop.join()

    def assert_answered(self):
        assert self.failures or self.answers[self._trusted()] >= CALLS_AT_EACH_STAGE

    def _trusted(self) -> tuple[x509.Certificate, ...]:
        (webhook,) = self._api.get(WEBHOOK)["webhooks"]
        return tuple(x509.load_pem_x509_certificates(base64.b64decode(webhook["clientConfig"]["caBundle"])))

    def _send(self):
        pod = {"metadata": {"name": "probe"}, "spec": {"containers": [{"name": "web", "image": "nginx"}]}}
        for _ in range(MOST_REQUESTS):
            if self._done.wait(PAUSE_SECONDS):
                return
            trusted = self._trusted()
            response = self._api.request("POST", f"/api/v1/namespaces/{NAMESPACE}/pods?dryRun=All", pod)
            if response.ok and "has no tag" in response.warnings:
                self.answers[trusted] += 1
            else:
                self.failures.append(response.text)


@pytest.fixture(scope="module")
def cluster():
    with Cluster(controllers=True, rollouts=True) as running:
        yield running


@pytest.fixture
def reader(cluster: Cluster, certwire: Certwire, helm: Helm, tmp_path: Path) -> Reader:
    """Has this Helm as `helm`, and no plugin."""
    programs = tmp_path / "bin"
    programs.mkdir()
    (programs / "helm").symlink_to(helm.binary)
    # A copy, since `certwire setup helm` makes a link beside the binary.
    shutil.copy(certwire.binary, programs / "certwire")
    env = {"PATH": f"{programs}:{certwire.env['PATH']}", "KUBECONFIG": cluster.kubeconfig}
    env |= dict.fromkeys(f"XDG_{part}_HOME" for part in ("CACHE", "CONFIG", "DATA"))
    return Reader(certwire, tmp_path, env)


def test_the_page_from_top_to_bottom(cluster, reader, helm, show):
    page, quotes = exchanges(PAGE), Quotes()

    def follow(exchange):
        commands = exchange.commands
        if helm.major == 3:
            commands = commands.replace("certwire setup helm\n", "")
        status = next((status for part, status in STATUSES.items() if part in commands), 0)
        quotes.assert_printed(exchange.quoted, reader.sees(commands, status))

    installed = 1 + next(n for n, exchange in enumerate(page) if "helm install" in exchange.commands)
    *in_use, clean_up = page[installed:]
    with Kubelet(cluster, NAMESPACE):
        for exchange in page[:installed]:
            follow(exchange)
        with Calls(cluster) as calls:
            for exchange in in_use:
                pods = pod_names(cluster)
                follow(exchange)
                eventually(calls.assert_answered)
                assert calls.failures == [], exchange.commands
                assert (pod_names(cluster) != pods) == ("step 2 of 3" in exchange.quoted)
        follow(clean_up)

    (old,), *_, (new,) = calls.answers
    assert old.public_key() != new.public_key()
    assert list(calls.answers) == [(old,), (old, new), (new, old), (new,)]
    assert cluster.api.request("GET", WEBHOOK).status == 404
    show(f"calls answered after the install and after each step: {list(calls.answers.values())}")


def pod_names(cluster: Cluster) -> set[str]:
    pods = cluster.api.get(f"/api/v1/namespaces/{NAMESPACE}/pods")["items"]
    return {pod["metadata"]["name"] for pod in pods}
