"""Where certwire renders twice by itself, it names a chart's random fields unasked, and only those."""

import shutil

import pytest

from harness import release as releases

PASSWORD = "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {a: x{{ randAlpha 9 }} }}"
HOOK = """
apiVersion: v1
kind: ConfigMap
metadata: {name: x{{ randAlpha 9 | lower }}, annotations: {helm.sh/hook: test}}
"""


@pytest.mark.parametrize("way", ["post-renderer", "command"])
def test_helm_names_a_random_password(release, certwire, tmp_path, monkeypatch, way):
    chart = shutil.copytree(releases.CHART, tmp_path / "chart")
    (chart / "templates/password.yaml").write_text(PASSWORD)
    (chart / "templates/hook.yaml").write_text(HOOK)
    monkeypatch.setattr(releases, "CHART", chart)
    flags = "--install", "--set=tls=gen-ca"
    done = release.certwire_helm(*flags) if way == "command" else release.upgrade(*flags, through=certwire)
    assert done.stderr.count("warning[drift]: a field differs") == 1, done.stderr
    assert "login, stringData.a" in done.stderr
    assert release.cluster.api.entries("Secret", release.namespace, "login")["a"].decode() not in done.stderr
