"""helmfile syncs new and running releases through certwire, with no seed to set up."""

import base64

import pytest

from harness import probes
from harness.api import entries
from harness.cluster import Cluster
from harness.docs import shown_yaml
from harness.manifests import dump
from harness.pod import Pod
from harness.process import run
from harness.release import CHART

HOSTS = {
    "postRenderer": shown_yaml("docs/helmfile.md", "As a post-renderer"),
    "helmBinary": shown_yaml("docs/helmfile.md", "Sync"),
}
STEPS_OF_A_MOVE = 3


@pytest.fixture(scope="module")
def cluster():
    """certwire waits for rollouts between steps, and leaves Certificates to a cert-manager that it finds."""
    with Cluster(controllers=True, rollouts=True) as running:
        yield running


class Guard:
    """A release of `charts/moving`, alone in a namespace of its name."""

    def __init__(self, cluster: Cluster, name: str, tls: str):
        self.cluster, self.name = cluster, cluster.namespace(name)
        self.entry = {
            "name": name,
            "namespace": name,
            "chart": str(CHART),
            "values": [{"tls": tls, "idle": True}],
        }

    def secrets(self) -> dict[str, dict[str, bytes]]:
        path = f"/api/v1/namespaces/{self.name}/secrets?fieldSelector=type!=helm.sh/release.v1"
        items = self.cluster.api.get(path)["items"]
        return {item["metadata"]["name"]: entries(item | {"kind": "Secret"}) for item in items}

    def bundle(self) -> bytes:
        path = f"/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/{self.name}-guard"
        return base64.b64decode(self.cluster.api.get(path)["webhooks"][0]["clientConfig"]["caBundle"])

    def state(self):
        """Every certificate and key, and the template whose change would restart the pods."""
        deployment = self.cluster.api.get(f"/apis/apps/v1/namespaces/{self.name}/deployments/guard")
        return self.secrets(), self.bundle(), deployment["spec"]["template"]

    def pod(self) -> Pod:
        return Pod(self.cluster, self.name, "Deployment/guard")

    def dial(self, pod: Pod):
        """Unlike the API server, this cannot still hold an earlier bundle."""
        pod.dial(f"guard.{self.name}.svc", self.bundle())

    def assert_answers(self):
        with self.pod() as pod, self.cluster.egress.only(pod):
            self.dial(pod)
            probes.assert_succeeds(probes.admission, self.cluster, self.name)

    def wait_for_rollout(self):
        self.cluster.kubectl("rollout", "status", "deployment/guard", "-n", self.name, "--timeout=60s")


@pytest.fixture
def sync(helm, certwire, tmp_path):
    """Runs `helmfile sync` with these top-level settings, where `helm` is the Helm under test."""
    programs = tmp_path / "bin"
    programs.mkdir()
    (programs / "helm").symlink_to(helm.binary)
    (programs / "certwire-helm").symlink_to(certwire.binary)
    env = helm.env | certwire.env | {"CERTWIRE_SEED_FILE": None, "HELM_BIN": None}
    env |= {"PATH": f"{programs}:{env['PATH']}", "HELMFILE_CACHE_HOME": tmp_path / "cache"}
    env["HELMFILE_UPGRADE_NOTICE_DISABLED"] = "1"

    def once(settings: dict, guards: list[Guard]) -> bool:
        """Whether the sync failed because a step is due. No other failure passes."""
        file = tmp_path / "helmfile.yaml"
        file.write_text(dump(settings | {"releases": [guard.entry for guard in guards]}))
        result = run("helmfile", "--file", file, "sync", "--skip-deps", env=env, cwd=tmp_path, check=False)
        is_step_due = result.returncode != 0
        assert not is_step_due or "another step is due" in result.stderr, result.stderr
        for guard in guards:
            guard.wait_for_rollout()
        return is_step_due

    return once


def test_without_certwire_each_sync_changes_the_certificate(cluster, namespace, sync):
    guard = Guard(cluster, namespace, "gen-ca")
    sync({}, [guard])
    guard.assert_answers()
    with guard.pod() as first:
        sync({}, [guard])
        with pytest.raises(OSError, match="CERTIFICATE_VERIFY_FAILED"):
            guard.dial(first)
    guard.assert_answers()


@pytest.mark.parametrize("host", HOSTS)
def test_new_and_running_releases_settle(cluster, namespace, helm, sync, host):
    running = Guard(cluster, namespace, "gen-ca")
    new = [Guard(cluster, f"{namespace}-{tls}", tls) for tls in ("gen-ca", "cert-manager")]
    guards = [running, *new]
    helm.run("install", running.name, CHART, "-n", running.name, "--set=tls=gen-ca,idle=true")
    running.assert_answers()

    with running.pod() as original:
        states = [running.state()]
        installed, stops = None, []
        for _ in range(STEPS_OF_A_MOVE + 1):
            with running.pod() as previous:
                stops.append(sync(HOSTS[host], guards))
                # `certwire-helm` may take several steps in one sync, having seen that no earlier pod is left.
                if host == "postRenderer":
                    running.dial(previous)
            for guard in guards:
                guard.assert_answers()
            installed = installed or [guard.state() for guard in new]
            assert [guard.state() for guard in new] == installed
            states.append(running.state())
            if states[-1] == states[-2]:
                break
        assert states[-1] == states[-2], "the running release still changes after its move"
        with pytest.raises(OSError, match="CERTIFICATE_VERIFY_FAILED"):
            running.dial(original)

    # The chart has a client that no pod mounts, so `certwire-helm` stops for its owner.
    assert stops[0] == (host == "helmBinary")
    assert not stops[-1]
    if host == "postRenderer":
        assert len(states[1:-1]) == STEPS_OF_A_MOVE
    for guard in guards:
        assert f"certwire-seed-{guard.name}" in guard.secrets()
