"""A rollback, asked for or automatic, fails no call and deletes no running key, or it is refused."""

import json
import re
import shlex

import pytest

from harness import probes
from harness.release import STEP_DUE
from harness.traffic import Traffic


def roll_back(release, *words, own=(), env=None, **options):
    words = "helm", *own, "-n", release.namespace, "rollback", "demo", *words
    return release.certwire.run(*words, env=release.env | (env or {}), **options)


def step(release, *flags, own=(), status=(0, STEP_DUE)):
    result = release.certwire_helm(*flags, own=own, check=False)
    assert result.returncode in status, result.stderr
    return result


def failing(release, *flags) -> list[str]:
    """No pod gets ready here, so a wait always runs out."""
    return [*flags, "--wait", "--timeout=2s"]


def atomic(release) -> str:
    return "--atomic" if release.helm.major == 3 else "--rollback-on-failure"


def last_revision(release) -> int:
    return json.loads(release.helm.run("history", "demo", "-n", release.namespace, "-o", "json").stdout)[-1][
        "revision"
    ]


def key(release) -> bytes | None:
    return (release.cluster.api.entries("Secret", release.namespace, "guard-tls") or {}).get("tls.key")


def bundle(release) -> str | None:
    path = f"/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/{release.namespace}-guard"
    return release.cluster.api.get(path)["webhooks"][0]["clientConfig"].get("caBundle")


def install(release, tls: str) -> list[str]:
    """Returns the options with which certwire takes it over."""
    if release.helm.major == 3 and tls == "certgen":
        pytest.skip("Helm 3 shows no hooks to a post-renderer")
    release.install(tls)
    return ["--enable=missing"] if tls == "supplied" else []


def test_the_way_back_that_a_refusal_gives_fails_no_call(release):
    release.install("gen-ca")
    first_key = key(release)
    with Traffic(release) as traffic:
        for _ in range(3):
            traffic.deploy(lambda: step(release))
        before = release.versions()
        refusal = roll_back(release, "1", check=False)
        assert (refusal.returncode, "rollback-unsafe" in refusal.stderr) == (1, True), refusal.stderr
        assert release.versions() == before
        commands = [shlex.split(line) for line in re.findall(r"certwire (helm rollback .*)", refusal.stderr)]
        assert [words[3] for words in commands] == ["3", "2", "1"]
        for words in commands:
            words.remove("--wait")
            traffic.deploy(lambda words=words: release.certwire.run(*words, env=release.env))
        assert traffic.failures == []
    assert key(release) == first_key


@pytest.mark.parametrize("tls", ["certgen", "cert-manager", "supplied"])
def test_a_takeover_is_not_undone_and_mends_itself_after_a_failure(release, tls):
    own = install(release, tls)
    first_key, before = key(release), release.versions()
    with Traffic(release) as traffic:
        said = step(release, *failing(release, atomic(release)), own=own, status=[1]).stderr
        assert f"leave out `{atomic(release)}`" in said
        assert release.versions() == before

        traffic.deploy(lambda: step(release, *failing(release, "--cleanup-on-fail"), own=own, status=[1]))
        assert last_revision(release) == 2
        assert "certwire helm upgrade" in roll_back(release, check=False).stderr
        assert (last_revision(release), key(release)) == (2, first_key)

        for _ in range(3):
            traffic.deploy(lambda: step(release, own=own))
        traffic.assert_no_failure_and_first_key_refused()


@pytest.mark.parametrize("tls", ["certgen", "cert-manager", "supplied"])
def test_the_refused_rollback_of_a_takeover_does_harm_when_allowed(release, tls):
    own = install(release, tls)
    with release.pod():
        step(release, own=own)
        assert "rollback-unsafe" in roll_back(release, own=["--allow=rollback-unsafe"]).stderr
        assert bundle(release) is None
        assert (key(release) is None) == (tls == "cert-manager")
        probes.assert_fails(probes.admission, release.cluster, release.namespace, "x509")


@pytest.mark.parametrize(("helm", "tls"), [(3, "lookup"), (4, "supplied")], indirect=["helm"])
def test_later_steps_and_ordinary_upgrades_are_undone_without_a_failed_call(release, tls):
    own = install(release, tls)
    with Traffic(release) as traffic:
        for number in (1, 2, 3, 4):
            if number > 1 or tls != "supplied":
                count = last_revision(release)
                flags = failing(release, atomic(release), "--cleanup-on-fail")
                said = traffic.deploy(lambda flags=flags: step(release, *flags, own=own, status=[1])).stderr
                assert "rollback-unsafe" not in said
                assert last_revision(release) == count + 2
            traffic.deploy(lambda: step(release, own=own))
        traffic.assert_no_failure_and_first_key_refused()


def test_a_step_back_waits_for_the_pods_of_the_last(release, cluster, namespace):
    def set_status(**status):
        patch = json.dumps({"status": status})
        cluster.kubectl("patch", "deployment/guard", "-n", namespace, "--subresource=status", "-p", patch)

    release.install("gen-ca")
    step(release)
    step(release)
    roll_back(release)
    set_status(replicas=2, updatedReplicas=1)
    assert "still has pods from before the last deploy" in roll_back(release, "1", check=False).stderr
    set_status(replicas=1, updatedReplicas=1)
    roll_back(release, "1")


def test_a_release_without_certwire_is_rolled_back_unjudged(release):
    release.install("gen-ca")
    first_key = key(release)
    release.upgrade()
    roll_back(release, "0")
    assert key(release) == first_key


def test_a_cluster_that_cannot_be_read_stops_it_until_told_otherwise(release):
    step(release, "--install")
    step(release)
    without_kubectl = {"PATH": release.tmp.name}
    refusal = roll_back(release, env=without_kubectl, check=False)
    assert (refusal.returncode, "--disable cluster" in refusal.stderr) == (2, True), refusal.stderr
    roll_back(release, own=["--disable=cluster"], env=without_kubectl)
    assert last_revision(release) == 3
