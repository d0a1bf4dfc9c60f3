"""The harness must fail where a cluster would, or the other tests prove nothing."""

import base64

import pytest

from harness import pki, probes
from harness.manifests import dump, new_secret, parse
from harness.pod import SERVING_CERTS, Pod
from harness.tools import CHARTS, Helm
from harness.volumes import FailedMountError, container_files


def wired_by_hand(chart: str, ca: pki.Pair) -> str:
    objects = {o["kind"]: o for o in parse(chart) if not o["kind"].startswith("ClusterRole")}
    for config in (
        objects["ValidatingWebhookConfiguration"]["webhooks"][0]["clientConfig"],
        objects["CustomResourceDefinition"]["spec"]["conversion"]["webhook"]["clientConfig"],
        objects["APIService"]["spec"],
    ):
        config["caBundle"] = base64.b64encode(ca.cert_pem.encode()).decode()
    pod = objects["Deployment"]["spec"]["template"]["spec"]
    pod["volumes"] = [{"name": "tls", "secret": {"secretName": "tls"}}]
    pod["containers"][0]["volumeMounts"] = [{"name": "tls", "mountPath": SERVING_CERTS}]
    return dump(*objects.values())


def test_every_call_shakes_hands_with_the_pod_that_it_reaches(cluster, namespace, tmp_path):
    ca = pki.authority("test")
    chart = Helm(4, tmp_path).run("template", CHARTS / "endpoints", "-n", namespace).stdout
    manifests = wired_by_hand(chart, ca)
    cluster.apply(manifests, "-n", namespace)

    def start_pod(name):
        pair = pki.leaf("CN=server", ca, name)
        cluster.apply(
            dump(new_secret("tls", {"tls.crt": pair.cert_pem, "tls.key": pair.key_pem})), "-n", namespace
        )
        return Pod(cluster, namespace, "Deployment/server")

    with start_pod(f"server.{namespace}.svc") as good, start_pod("other.example.com") as bad:
        for probe in probes.ALL:
            with cluster.egress.only(good):
                probes.assert_succeeds(probe, cluster, namespace)
            with cluster.egress.only(bad):
                assert "valid for other.example.com" in probe(cluster, namespace).text
        assert {probes.admission(cluster, namespace).ok for _ in range(10)} == {True, False}
        good.sync_volumes()
        assert not any(probes.admission(cluster, namespace).ok for _ in range(2))
    cluster.kubectl("delete", "-n", namespace, "-f", "-", stdin=manifests)


def test_files_lie_where_the_kubelet_would_put_them(cluster, namespace):
    cluster.apply(dump(new_secret("one", {"a": "1", "b": "2"})), "-n", namespace)
    sources = [
        {"secret": {"name": "one", "items": [{"key": "b", "path": "deep/renamed"}]}},
        {"configMap": {"name": "absent", "optional": True}},
    ]
    volumes = [
        {"name": "whole", "secret": {"secretName": "one"}},
        {"name": "projected", "projected": {"sources": sources}},
        {"name": "absent", "secret": {"secretName": "absent"}},
    ]

    def files(*mounts, started=None):
        return container_files(
            cluster.api, namespace, {"volumes": volumes}, {"volumeMounts": mounts}, started
        )

    def text(found):
        return {str(path): data.decode() for path, data in found.items()}

    mounts = (
        {"name": "projected", "mountPath": "/whole/b"},
        {"name": "whole", "mountPath": "/whole/"},
        {"name": "whole", "mountPath": "/single", "subPath": "a"},
    )
    started = files(*mounts)
    assert text(started) == {"/whole/a": "1", "/whole/b/deep/renamed": "2", "/single": "1"}
    cluster.apply(dump(new_secret("one", {"a": "3", "b": "4"})), "-n", namespace)
    assert text(files(*mounts, started=started)) == {
        "/whole/a": "3",
        "/whole/b/deep/renamed": "4",
        "/single": "1",
    }
    with pytest.raises(FailedMountError):
        files({"name": "absent", "mountPath": "/absent"})


def test_dumped_text_reaches_the_api_server_as_text(cluster, namespace):
    texts = ["13342e14", "01234589", "0o17", "-1e3", ".5", "y", "N", "1.2.3"]
    content = {f"entry{index}": text for index, text in enumerate(texts)}
    cluster.apply(dump(new_secret("texts", content)), "-n", namespace)
    stored = cluster.api.entries("Secret", namespace, "texts")
    assert {name: value.decode() for name, value in stored.items()} == content
