import itertools

import pytest

from harness.cluster import Cluster
from harness.release import Release
from harness.tools import Certwire, Helm

_serial = itertools.count()


@pytest.fixture(scope="session")
def cluster():
    """Shared by all tests that leave the API server's flags and other tests' objects alone."""
    with Cluster(controllers=True) as running:
        yield running


@pytest.fixture
def namespace(cluster):
    return cluster.namespace(f"test-{next(_serial)}")


@pytest.fixture
def certwire(tmp_path_factory):
    return Certwire(tmp_path_factory.mktemp("certwire"))


@pytest.fixture(params=[3, 4], ids=["helm3", "helm4"])
def helm(request, tmp_path, cluster):
    return Helm(request.param, tmp_path, cluster)


@pytest.fixture
def release(cluster, namespace, helm, certwire):
    made = Release(cluster, namespace, helm, certwire)
    with made.tmp:
        yield made


@pytest.fixture
def show(capsys, request):
    """Puts a figure into the log of a run that passes."""

    def line(figure):
        with capsys.disabled():
            print(f"\n{request.node.name}: {figure}")

    return line
