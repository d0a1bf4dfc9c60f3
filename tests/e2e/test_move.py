"""No request through a webhook fails while a running release moves to certwire."""

import itertools
import re

import pytest

from harness.pod import SERVING_CERTS
from harness.tools import ROOT
from harness.traffic import Traffic


def assert_at_step(step: int, said: str):
    assert re.findall(r"step (\d) of 3", said) == ([str(step)] if step < 3 else []), said
    assert ("another step is due" in said) == (step < 3)


def test_from_gen_ca_with_a_rollback_of_each_step(release, show):
    release.install("gen-ca")
    with Traffic(release) as traffic:
        for step in (1, 2, 3):
            assert_at_step(step, traffic.deploy(release.certwire_helm).stderr)
            traffic.deploy(release.rollback)
            assert_at_step(step, traffic.deploy(release.certwire_helm).stderr)
        traffic.assert_no_failure_and_first_key_refused()
    show(traffic)


@pytest.mark.parametrize("tls", ["self-signed", "hook", "lookup", "certgen", "cert-manager", "supplied"])
def test_from_everything_else(release, tls, show):
    if release.helm.major == 3 and tls in ("hook", "certgen"):
        pytest.skip("no post-renderer of Helm 3 can change a hook")
    release.install(tls)
    own = ["--enable=missing"] if tls == "supplied" else []
    with Traffic(release) as traffic:
        for step in (1, 2, 3):
            said = traffic.deploy(lambda: release.certwire_helm(own=own)).stderr
            assert_at_step(step, said)
            assert ("--take-ownership" in said) == (step == 1 and tls in ("certgen", "cert-manager"))
        traffic.assert_no_failure_and_first_key_refused()
    show(traffic)


def test_with_the_dump_that_the_manual_gives(release, certwire, tmp_path, show):
    kinds = re.search(r"kubectl get -A -o yaml (\S+,\S+)", (ROOT / "docs/findings.md").read_text())[1]
    live = tmp_path / "live.yaml"

    def deploy():
        live.write_text(release.cluster.kubectl("get", kinds, "-A", "-o", "yaml").stdout)
        release.upgrade(through=certwire, renderer_args=[f"--live={live}"])

    release.install("gen-ca")
    with Traffic(release) as traffic:
        for _ in range(3):
            traffic.deploy(deploy)
        traffic.assert_no_failure_and_first_key_refused()
    show(traffic)


@pytest.mark.parametrize("tls", ["gen-ca", "lookup"])
def test_old_and_new_pods_verify_each_other_in_mutual_tls(release, tls, tmp_path):
    def start():
        folder = tmp_path / str(len(states))
        folder.mkdir()
        for name, content in release.cluster.api.entries("Secret", release.namespace, "caller").items():
            (folder / name).write_bytes(content)
        states.append((release.pod(client_ca=f"{SERVING_CERTS}/ca.crt"), folder))

    def call(client: int, server: int, trusting: int):
        pair = states[client][1] / "tls.crt", states[client][1] / "tls.key"
        anchors = (states[trusting][1] / "ca.crt").read_bytes()
        states[server][0].dial(f"guard.{release.namespace}.svc", anchors, pair)

    states = []
    release.install(tls)
    start()
    for _ in range(3):
        release.certwire_helm()
        start()
    for old, new in itertools.pairwise(range(4)):
        call(old, new, trusting=old)
        call(new, old, trusting=new)
    with pytest.raises(OSError, match=r"alert|reset|closed|EOF|pipe"):
        call(0, 3, trusting=3)
    for pod, _ in states:
        pod.stop()
