"""A chart goes through Helm, and a real API server trusts what comes out."""

import pytest

from harness import probes
from harness.manifests import parse
from harness.pod import Pod
from harness.tools import CHARTS

CHART = CHARTS / "endpoints"


@pytest.fixture
def deploy(helm):
    """Installs or upgrades the chart. Releases are removed afterwards, for the sake of their fixed names."""
    namespaces = set()

    def upgrade(namespace, **options):
        namespaces.add(namespace)
        return helm.run("upgrade", "--install", "demo", CHART, "-n", namespace, **options)

    yield upgrade
    for namespace in namespaces:
        helm.run("uninstall", "demo", "-n", namespace, "--ignore-not-found")


def assert_works(cluster, namespace):
    with Pod(cluster, namespace, "Deployment/server") as pod:
        for probe in probes.ALL:
            probes.assert_succeeds(probe, cluster, namespace)
    by_name = {call.body.get("kind") for call in pod.calls if call.server_name == f"server.{namespace}.svc"}
    assert by_name == {"AdmissionReview", "ConversionReview", None}  # The APIService's GET has no body.
    assert cluster.allows(f"system:serviceaccount:{namespace}:server", verb="list", resource="nodes")


def live_objects(cluster, helm, namespace):
    """The release's objects, without what controllers write in them."""
    manifest = helm.run("get", "manifest", "demo", "-n", namespace).stdout
    objects = parse(cluster.kubectl("get", "-n", namespace, "-f", "-", "-o", "yaml", stdin=manifest).stdout)
    for item in objects:
        if item["kind"] in ("APIService", "CustomResourceDefinition"):
            del item["status"], item["metadata"]["resourceVersion"]
    return objects


def test_without_certwire_requests_fail_and_a_second_install_collides(cluster, namespace, deploy):
    deploy(namespace)
    with Pod(cluster, namespace, "Deployment/server", self_signing=True) as pod:
        for probe in probes.ALL:
            probes.assert_fails(probe, cluster, namespace, "x509: certificate signed by unknown authority")
        assert not any(call.body for call in pod.calls)

        second = deploy(cluster.namespace(f"{namespace}-second"), check=False)
    assert second.returncode != 0
    assert 'ClusterRole "node-reader" in namespace "" exists' in second.stderr


def test_with_certwire_requests_succeed_in_two_namespaces(cluster, namespace, deploy, certwire):
    namespaces = namespace, cluster.namespace(f"{namespace}-second")
    for each in namespaces:
        deploy(each, through=certwire)
    for each in namespaces:
        assert_works(cluster, each)

    first, second = (cluster.api.entries("Secret", each, "server-certwire") for each in namespaces)
    assert first["ca.crt"] != second["ca.crt"]


def test_an_upgrade_changes_no_object(cluster, namespace, helm, deploy, certwire):
    deploy(namespace, through=certwire)
    installed = live_objects(cluster, helm, namespace)
    assert "Secret" in {item["kind"] for item in installed}
    for _ in range(2):
        deploy(namespace, through=certwire)
        assert live_objects(cluster, helm, namespace) == installed


def test_a_failure_is_readable_and_installs_nothing(cluster, namespace, helm, deploy, certwire):
    certwire.seed.write_text("a passphrase")
    failed = deploy(namespace, through=certwire, check=False)
    assert failed.returncode != 0
    assert "certwire seed new" in failed.stderr
    assert cluster.api.get(f"/api/v1/namespaces/{namespace}/services")["items"] == []
    assert helm.run("status", "demo", "-n", namespace, check=False).returncode != 0
