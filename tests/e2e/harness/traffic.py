"""Requests through a release's webhook that never pause while it is upgraded."""

import threading
from collections.abc import Callable

from . import probes
from .backend import ADMITTED
from .process import eventually
from .release import Release

MOST_REQUESTS = 20_000
PAUSE_SECONDS = 0.02
# How many requests are sent while an old and a new pod take turns.
SIDE_BY_SIDE = 30


class Traffic:
    """Starts a pod and the requests, as a context manager. `first` is that pod, which `deploy` retires."""

    def __init__(self, release: Release):
        self.sent = 0
        self.failures: list[str] = []
        self._release = release
        self._pods = release.cluster.egress.pods
        self._retired = []
        self._done = threading.Event()
        self._loop = threading.Thread(target=self._send)
        self._sending = threading.Lock()

    def __enter__(self):
        self.first = self._pod = self._release.pod()
        eventually(lambda: probes.admission(self._release.cluster, self._release.namespace).json())
        self._loop.start()
        return self

    def __exit__(self, *_):
        self._finish()
        self._pods.extend(self._retired)
        for pod in [*self._retired, self._pod]:
            pod.stop()

    def __str__(self):
        return f"{len(self.failures)} of {self.sent} requests failed"

    def deploy(self, command: Callable, both_answer=True):
        """Runs the command and then a rolling update, whose old pod keeps the files that it started with."""
        result = command()
        old, new = self._pod, self._release.pod()
        self._pod = new
        self._retired.append(old)
        sent, answered = self.sent, len(old.calls)

        def assert_overlapped():
            assert self.sent >= sent + SIDE_BY_SIDE, "too few requests were sent"
            assert new.calls, self.failures[-1:]
            assert len(old.calls) > answered + 1 if both_answer else self.failures, self.failures[-1:]

        eventually(assert_overlapped)
        with self._sending:
            self._pods.remove(old)
        return result

    def assert_no_failure_and_first_key_refused(self):
        self._finish()
        assert self.failures == []
        assert self.sent < MOST_REQUESTS, "the requests ended before the deploys did"
        cluster = self._release.cluster
        with cluster.egress.only(self.first):
            probes.assert_fails(
                probes.admission, cluster, self._release.namespace, "x509: certificate signed by unknown"
            )

    def _finish(self):
        self._done.set()
        self._loop.join()

    def _send(self):
        path = f"/api/v1/namespaces/{self._release.namespace}/configmaps?dryRun=All"
        while self.sent < MOST_REQUESTS and not self._done.wait(PAUSE_SECONDS):
            with self._sending:
                response = self._release.cluster.api.request("POST", path, {"metadata": {"name": "probe"}})
            self.sent += 1
            if not response.ok or ADMITTED not in response.warnings:
                self.failures.append(response.text)
