"""No request through a webhook fails while a real kubelet rolls the pods of a release."""

import itertools
import json
from contextlib import contextmanager

import pytest

from harness import node
from harness.rolling import RollingRelease
from harness.tools import Helm

OBSTACLE = node.obstacle()
pytestmark = pytest.mark.skipif(OBSTACLE is not None, reason=f"no node can run here: {OBSTACLE}")

_serial = itertools.count()


@pytest.fixture(scope="module")
def node_cluster():
    with node.cluster_with_node() as running:
        yield running


@pytest.fixture(params=[(4, False), (3, True)], ids=["helm4-reads-once", "helm3-reloads"])
def rolling(request, node_cluster, certwire, tmp_path):
    major, reloads = request.param
    namespace = node_cluster.namespace(f"pods-{next(_serial)}")
    helm = Helm(major, tmp_path, node_cluster)
    with RollingRelease(node_cluster, namespace, helm, certwire, reloads) as release:
        yield release
        # pytest shows this only for a test that failed.
        print(release.kubectl("get", "pods,events").stdout, node.logs(node_cluster))


@pytest.fixture
def no_failed_call(rolling, show):
    @contextmanager
    def during(what: str):
        with rolling.under_requests() as calls:
            yield
        show(f"{what}: {calls}")
        assert calls.failures == []

    return during


@contextmanager
def new_key_and_authority(release: RollingRelease):
    key, authorities, pods = release.key(), release.authorities(), release.pods()
    yield
    assert release.key() != key
    assert len(release.authorities()) == 1
    assert release.authorities().isdisjoint(authorities)
    assert release.pods().isdisjoint(pods)


@contextmanager
def same_key_and_authority(release: RollingRelease):
    before = release.key(), release.authorities()
    yield
    assert (release.key(), release.authorities()) == before


def history(release: RollingRelease) -> list[dict]:
    return json.loads(release.plain_helm("history", "demo", "--output=json").stdout)


def upgrade_to_an_image_that_never_gets_ready(release: RollingRelease):
    flag = "--atomic" if release.helm.major == 3 else "--rollback-on-failure"
    last = history(release)[-1]["revision"]
    done = release.certwire_helm(*release.upgrade, "--set=tag=never-ready", flag, "--timeout=8s", check=False)
    assert done.returncode not in (0, 3), done.stderr
    # The rollback has the same timeout, and on a busy machine Helm calls it failed though all is applied.
    revisions = [entry for entry in history(release) if entry["revision"] > last]
    assert len(revisions) == 2, done.stderr
    assert revisions[0]["description"].startswith('Upgrade "demo" failed'), revisions
    assert revisions[1]["description"].startswith(("Rollback", 'Release "demo" failed')), revisions
    assert "never-ready" not in release.kubectl("get", "deployment/guard", "--output=yaml").stdout


def test_a_move_failed_upgrades_rollbacks_and_a_rotation(rolling, no_failed_call):
    with same_key_and_authority(rolling), no_failed_call("a move whose first step fails"):
        upgrade_to_an_image_that_never_gets_ready(rolling)

    with new_key_and_authority(rolling), no_failed_call("a move"):
        rolling.certwire_helm(*rolling.upgrade)

    with same_key_and_authority(rolling), no_failed_call("a refused rollback to before the move"):
        revisions = history(rolling)
        refusal = rolling.certwire_helm("rollback", "demo", "1", check=False)
        assert refusal.returncode != 0
        assert "rollback-unsafe" in refusal.stderr
        assert history(rolling) == revisions

    with same_key_and_authority(rolling), no_failed_call("a failed upgrade"):
        upgrade_to_an_image_that_never_gets_ready(rolling)

    with same_key_and_authority(rolling), no_failed_call("an upgrade"):
        rolling.certwire_helm(*rolling.upgrade, "--set=note=unwanted")
    assert "unwanted" in rolling.kubectl("get", "pods", "--output=yaml").stdout

    with same_key_and_authority(rolling), no_failed_call("a rollback of it"):
        rolling.certwire_helm("rollback", "demo")
    assert "unwanted" not in rolling.kubectl("get", "pods", "--output=yaml").stdout

    with new_key_and_authority(rolling), no_failed_call("a rotation"):
        rolling.certwire_helm("--rotate", *rolling.upgrade)


def test_as_a_control_a_plain_upgrade_of_the_same_chart_fails_requests(rolling, show):
    # Pods that reload are spared if the kubelet happens to refresh all three just as the bundle changes.
    for _ in range(3):
        with new_key_and_authority(rolling), rolling.under_requests() as calls:
            rolling.plain_helm(*rolling.upgrade)
        show(calls)
        if calls.failures:
            break
    assert calls.failures
    assert all("x509: certificate signed by unknown authority" in text for text in calls.failures)
