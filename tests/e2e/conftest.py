import itertools

import pytest

from harness.cluster import Cluster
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
