"""One command takes all the steps of a move or a rotation, and stops safely where it cannot."""

import json
import shutil

import pytest

from harness import release as releases
from harness.release import STEP_DUE

OWN_SEED = {"CERTWIRE_SEED_FILE": None}
# No kubelet runs here, so only a workload without pods is ever rolled out.
NO_PODS = "--set=idle=true"


def revisions(release) -> int:
    return len(json.loads(release.helm.run("history", "demo", "-n", release.namespace, "-o", "json").stdout))


def entries(release, secret: str) -> dict:
    return release.cluster.api.entries("Secret", release.namespace, secret)


def test_one_command_takes_three_steps_with_the_same_values_and_prints_one_document(release):
    release.install("self-signed", NO_PODS)
    old = entries(release, "guard-tls")
    moved = release.certwire_helm("--set=account=a", "-o", "json", all_steps=True, env=OWN_SEED)
    assert (moved.returncode, revisions(release)) == (0, 4), moved.stderr
    assert json.loads(moved.stdout)["name"] == "demo"
    assert "account: a" in release.helm.run("get", "values", "demo", "-n", release.namespace).stdout
    assert entries(release, "guard-tls")["tls.key"] != old["tls.key"]


def test_it_stops_with_3_when_the_pods_do_not_restart_in_time(release):
    release.install("self-signed")
    status = {"status": {"replicas": 2, "updatedReplicas": 1, "observedGeneration": 1}}
    patch = "--subresource=status", "--type=merge", "-p", json.dumps(status)
    release.cluster.kubectl("patch", "deployment", "guard", "-n", release.namespace, *patch)
    old = entries(release, "guard-tls")
    stopped = release.certwire_helm("--timeout=2s", all_steps=True)
    assert (stopped.returncode, "`--timeout` has passed" in stopped.stderr) == (STEP_DUE, True), (
        stopped.stderr
    )
    assert entries(release, "guard-tls")["tls.key"] == old["tls.key"]


def test_it_stops_with_3_when_values_come_from_a_pipe(release):
    release.install("self-signed", NO_PODS)
    stopped = release.certwire_helm("-f", "-", stdin="account: a", all_steps=True)
    assert (stopped.returncode, revisions(release)) == (STEP_DUE, 2), stopped.stderr


def test_it_stops_with_3_when_the_chart_has_a_random_password(release, tmp_path, monkeypatch):
    chart = shutil.copytree(releases.CHART, tmp_path / "chart")
    password = "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {a: x{{ randAlpha 9 }} }}"
    (chart / "templates/password.yaml").write_text(password)
    monkeypatch.setattr(releases, "CHART", chart)
    release.install("self-signed", NO_PODS)
    stopped = release.certwire_helm(all_steps=True)
    assert (stopped.returncode, "random values" in stopped.stderr) == (STEP_DUE, True), stopped.stderr


def test_any_later_deploy_carries_a_rotation_on(release, certwire):
    release.values = [NO_PODS, "--set=tls=self-signed"]
    release.certwire_helm("--install", env=OWN_SEED)
    first = entries(release, "guard-tls")["tls.key"]
    old_seed = entries(release, "certwire-seed-demo")["seed"].split()[-1]

    assert release.certwire_helm(own=["--rotate"], env=OWN_SEED).returncode == STEP_DUE
    assert entries(release, "guard-tls")["tls.key"] == first
    certwire.env |= OWN_SEED
    assert "step 2 of 3" in release.upgrade(through=certwire).stderr
    assert entries(release, "guard-tls")["tls.key"] != first
    assert release.certwire_helm(env=OWN_SEED).returncode == 0
    assert old_seed not in entries(release, "certwire-seed-demo")["seed"]


def test_a_seed_file_is_not_rotated_by_a_deploy(release):
    release.certwire_helm("--install")
    refused = release.certwire_helm(own=["--rotate"], check=False)
    assert (refused.returncode, "certwire seed rotate" in refused.stderr) == (2, True), refused.stderr


def start_pod(release):
    """Only the object, as a controller would make it from the template."""
    cluster, namespace = release.cluster, release.namespace

    def create(kind: str, version: str, spec: dict, **metadata) -> dict:
        item = {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec}
        created = cluster.kubectl("create", "-n", namespace, "-f", "-", "-o", "json", stdin=json.dumps(item))
        return json.loads(created.stdout)["metadata"]

    spec = cluster.api.get(f"/apis/apps/v1/namespaces/{namespace}/deployments/guard")["spec"]
    replicas = create(
        "ReplicaSet", "apps/v1", {key: spec[key] for key in ("selector", "template")}, name="guard-1"
    )
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "guard-1", "uid": replicas["uid"]}
    create("Pod", "v1", spec["template"]["spec"], name="guard-1-a", ownerReferences=[owner])


def rename_in_template(release, secret: str):
    """What a deploy leaves that fails before it writes the Secret."""
    patch = [{"op": "replace", "path": "/spec/template/spec/volumes/0/secret/secretName", "value": secret}]
    words = "patch", "deployment/guard", "-n", release.namespace, "--type=json"
    release.cluster.kubectl(*words, "-p", json.dumps(patch))


@pytest.mark.parametrize("helm", [3], indirect=True)
def test_pods_keep_their_key_when_a_failed_deploy_renamed_it_in_the_template(release):
    release.install("self-signed")
    old = entries(release, "guard-tls")
    start_pod(release)
    rename_in_template(release, "renamed")

    assert "step 1 of 3" in release.certwire_helm("--set=secret=renamed").stderr
    assert entries(release, "renamed")["tls.key"] == old["tls.key"]


@pytest.mark.parametrize("helm", [3], indirect=True)
def test_pods_keep_their_key_when_their_secret_is_gone_and_the_template_got_ahead(release):
    release.install("self-signed")
    old = entries(release, "guard-tls")
    start_pod(release)
    release.certwire_helm("--set=secret=second")
    assert entries(release, "guard-tls") is None
    rename_in_template(release, "third")

    assert "step 1 of 3" in release.certwire_helm("--set=secret=fourth").stderr
    assert entries(release, "fourth")["tls.key"] == old["tls.key"]
