"""Requests that make the API server call each kind of endpoint in `charts/endpoints`."""

from .api import Response
from .backend import ADMITTED
from .cluster import Cluster
from .process import eventually


def admission(cluster: Cluster, namespace: str, labels=None) -> Response:
    """Creates a ConfigMap, as a dry run."""
    path = f"/api/v1/namespaces/{namespace}/configmaps?dryRun=All"
    response = cluster.api.request("POST", path, {"metadata": {"name": "probe", "labels": labels}})
    assert not response.ok or ADMITTED in response.warnings, "no webhook was called"
    return response


def conversion(cluster: Cluster, namespace: str) -> Response:
    """Creates a Widget in the version that is not stored, as a dry run."""
    version = f"{namespace}.widgets.example.com/v2"
    widget = {"apiVersion": version, "kind": "Widget", "metadata": {"name": "probe"}}
    return cluster.api.request("POST", f"/apis/{version}/namespaces/{namespace}/widgets?dryRun=All", widget)


def aggregation(cluster: Cluster, namespace: str) -> Response:
    """Reads through the APIService, whose Available condition says nothing about its certificate."""
    return cluster.api.request("GET", f"/apis/{namespace}.reports.example.com/v1")


ALL = (admission, conversion, aggregation)


def assert_succeeds(probe, cluster: Cluster, namespace: str):
    """Waits, since the API server takes up its configuration asynchronously."""
    eventually(lambda: probe(cluster, namespace).json())


def assert_fails(probe, cluster: Cluster, namespace: str, saying: str):
    def attempt():
        response = probe(cluster, namespace)
        assert not response.ok, f"{probe} succeeded"
        assert saying in response.text, response.text

    eventually(attempt)
