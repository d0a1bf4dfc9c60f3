import json
from datetime import UTC, datetime, timedelta
from pathlib import PurePosixPath

import pytest

from harness import pki
from harness.manifests import dump, find, new_secret, parse, secret
from harness.tools import EXAMPLES
from harness.volumes import container_files

MANIFESTS = (EXAMPLES / "ca-copies/manifests.yaml").read_text()
CONFIG = f"--config={EXAMPLES}/ca-copies/certwire.yaml"
FIRST_CA = secret(MANIFESTS, "private-ca")["ca.crt"].decode()
SECOND_CA = pki.authority("second").cert_pem


@pytest.fixture(autouse=True)
def empty_namespaces(cluster):
    for name in ("console", "agents"):
        cluster.kubectl("delete", "secrets,deployments", "--all", "-n", cluster.namespace(name))


def with_source(content: dict[str, str]) -> str:
    source, *others = parse(MANIFESTS)
    return dump(source | {"stringData": content}, *others)


def deploy(cluster, manifests):
    """Returns the console's pod template, any change in which replaces its pods."""
    cluster.apply(manifests)
    return cluster.api.get("/apis/apps/v1/namespaces/console/deployments/console")["spec"]["template"]


def ca_of_a_new_pod(cluster, template) -> str:
    files = container_files(cluster.api, "console", template["spec"], template["spec"]["containers"][0])
    return files[PurePosixPath("/etc/console/cacerts.pem")].decode()


def test_without_certwire_the_copy_goes_stale_and_nothing_restarts(cluster):
    before = deploy(cluster, MANIFESTS)
    after = deploy(cluster, with_source({"ca.crt": SECOND_CA}))
    assert after == before
    assert ca_of_a_new_pod(cluster, after) == FIRST_CA


def test_the_copies_follow_the_source(cluster, certwire):
    for manifests, ca in ((MANIFESTS, FIRST_CA), (with_source({"ca.crt": SECOND_CA}), SECOND_CA)):
        template = deploy(cluster, certwire.render(manifests, CONFIG))
        assert ca_of_a_new_pod(cluster, template) == ca
        assert cluster.api.entries("Secret", "agents", "console-ca") == {"ca-bundle": ca.encode()}


def test_create_false_fills_a_target_only_if_it_is_there(certwire):
    assert find(certwire.render(MANIFESTS, CONFIG), "Secret", "tls-ca-additional") is None
    present = MANIFESTS + dump(new_secret("tls-ca-additional", {"other": "kept"}))
    filled = secret(certwire.render(present, CONFIG), "tls-ca-additional")
    assert filled == {"other": b"kept", "ca-additional.pem": FIRST_CA.encode()}


def test_a_source_without_the_entry_changes_nothing_and_leaves_a_note(certwire, tmp_path):
    manifests = with_source({"tls.crt": pki.leaf("CN=console", pki.authority("acme")).cert_pem})
    report = tmp_path / "report.json"
    assert certwire.render(manifests, CONFIG, f"--report={report}") == manifests
    notes = {(note["field"], note["severity"]) for note in json.loads(report.read_text())["findings"]}
    assert notes >= {("spec.bundles[0]", "info"), ("spec.bundles[1]", "info")}


def test_the_consumer_restarts_when_the_ca_changes_and_only_then(cluster, certwire):
    def template(manifests, *options):
        return deploy(cluster, certwire.render(manifests, CONFIG, *options))

    first = template(MANIFESTS)
    much_later = (datetime.now(UTC) + timedelta(days=3000)).strftime("--now=%Y-%m-%dT%H:%M:%SZ")
    assert template(MANIFESTS, much_later) == first
    assert template(with_source({"ca.crt": FIRST_CA, "unrelated": "entry"})) == first

    second = template(with_source({"ca.crt": SECOND_CA}))
    old, new = (each["metadata"]["annotations"]["certwire.dev/hash"] for each in (first, second))
    assert old != new
