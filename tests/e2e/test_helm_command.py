"""`certwire helm` goes where Helm goes, refuses before anything is applied, and leaves nothing behind."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from harness.manifests import dump
from harness.process import eventually
from harness.release import CHART


def assert_refuses(release, *flags, saying: str, status=1, **options):
    before = release.versions()
    refusal = release.certwire_helm(*flags, check=False, **options)
    assert (refusal.returncode, saying in refusal.stderr) == (status, True), refusal.stderr
    assert release.versions() == before
    assert release.temporary_files() == []


def has_certwires_secret(release) -> bool:
    secret = release.cluster.api.get(f"/api/v1/namespaces/{release.namespace}/secrets/guard-tls")
    return "certwire.dev/hash" in secret["metadata"]["annotations"]


def test_it_refuses_a_wrong_seed_a_missing_one_and_a_forgotten_flag(release, certwire, tmp_path):
    release.certwire_helm("--install", own=["--instance=blue"])
    certwire.run("seed", "new", tmp_path / "other.seed")
    assert_refuses(
        release, own=["--instance=blue", f"--seed-file={tmp_path}/other.seed"], saying="seed-changed"
    )
    assert_refuses(release, env={"CERTWIRE_SEED_FILE": None}, saying="seed-missing", status=2)
    assert_refuses(release, saying="--instance")


def test_it_orphans_no_binding(release, cluster, namespace):
    release.install("gen-ca", "--set=rbac=true")
    elsewhere = cluster.namespace(f"{namespace}-other")
    cluster.kubectl(
        "create", "rolebinding", "theirs", "-n", elsewhere, f"--clusterrole={namespace}-reader", "--user=u"
    )
    assert "step 1 of 3" in release.certwire_helm(own=["--enable=all-roles"]).stderr
    cluster.kubectl("get", "clusterrole", f"{namespace}-reader")


def test_it_refuses_to_change_a_secrets_type(release):
    release.install("gen-ca")
    assert_refuses(release, "--set=secretType=Opaque", saying="has the type `kubernetes.io/tls`")


def test_it_refuses_a_secret_that_would_be_collected(release, cluster, namespace):
    release.install("cert-manager")
    uid = cluster.api.get(f"/apis/cert-manager.io/v1/namespaces/{namespace}/certificates/guard")["metadata"][
        "uid"
    ]
    owner = {"apiVersion": "cert-manager.io/v1", "kind": "Certificate", "name": "guard", "uid": uid}
    patch = json.dumps({"metadata": {"ownerReferences": [owner]}})
    cluster.kubectl("patch", "secret", "guard-tls", "-n", namespace, "-p", patch)
    assert_refuses(release, saying="owned by Certificate/guard")


def test_it_takes_ownership_only_of_what_is_the_installs(release, cluster, namespace):
    release.install("cert-manager")
    cluster.kubectl("create", "serviceaccount", "extra", "-n", namespace)
    assert_refuses(release, "--set=account=a", saying=f"ServiceAccount/{namespace}/extra exists")
    assert_refuses(release, "-f", "-", stdin="rbac: false", saying="needs `--take-ownership")
    assert "step 1 of 3" in release.certwire_helm("--set=account=a", "--take-ownership").stderr


@pytest.mark.parametrize("helm", [4], indirect=True)
def test_it_forces_no_conflict_but_its_own(release, cluster, namespace):
    release.install("certgen", "--set=account=a")
    cluster.kubectl("label", "serviceaccount", "extra", "-n", namespace, "team=b", "--overwrite")
    assert_refuses(release, saying="has set metadata.labels.team")
    assert "--force-conflicts" in release.certwire_helm("--set=account=b").stderr


@pytest.mark.parametrize("helm", [4], indirect=True)
def test_a_release_that_is_applied_client_side_needs_no_force(release):
    release.install("certgen", "--server-side=false")
    release.values.remove("--server-side=false")
    assert "certwire passes --take-ownership:" in release.certwire_helm().stderr


@pytest.mark.parametrize("way", ["flags", "variables", "context"])
def test_it_reads_the_cluster_and_namespace_that_helm_is_given(release, cluster, namespace, certwire, way):
    """The default context leads to another namespace, as a user who may read nothing."""
    config = json.loads(cluster.kubeconfig.read_text())
    config["users"].append({"name": "nobody", "user": {"token": "unknown"}})
    config["contexts"] = [
        {"name": "local", "context": {"cluster": "local", "user": "nobody"}},
        {"name": "meant", "context": {"cluster": "local", "user": "admin", "namespace": namespace}},
        {"name": "other", "context": {"cluster": "local", "user": "admin", "namespace": "default"}},
    ]
    file = certwire.dir / "kubeconfig"
    file.write_text(json.dumps(config))
    flags, env = {
        "flags": (
            ["--kubeconfig", file, "--kube-context=other", f"-n{namespace}"],
            {"HELM_NAMESPACE": "wrong"},
        ),
        "variables": ([], {"KUBECONFIG": file, "HELM_KUBECONTEXT": "other", "HELM_NAMESPACE": namespace}),
        "context": (["--kube-context", "meant"], {"KUBECONFIG": file}),
    }[way]
    release.install("gen-ca")
    words = "helm", "--one-step", "upgrade", *flags, "demo", CHART
    said = certwire.run(*words, env=release.env | env, check=False).stderr
    assert "step 1 of 3" in said
    assert has_certwires_secret(release)


def test_a_user_who_may_only_deploy_this_release_can_move_it(release, cluster, namespace, certwire):
    release.install("gen-ca", "--set=rbac=true")
    subjects = [{"kind": "ServiceAccount", "name": "deployer", "namespace": namespace}]
    verbs = ["get", "create", "update", "patch", "delete", "escalate", "bind"]
    groups = ["admissionregistration.k8s.io", "rbac.authorization.k8s.io"]
    name, rbac = f"{namespace}-deployer", {"apiVersion": "rbac.authorization.k8s.io/v1"}
    rules = [{"apiGroups": groups, "resources": ["*"], "verbs": verbs}]
    objects = [rbac | {"kind": "ClusterRole", "metadata": {"name": name}, "rules": rules}]
    for kind, role in (("ClusterRoleBinding", name), ("RoleBinding", "edit")):
        reference = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role}
        objects.append(
            rbac | {"kind": kind, "metadata": {"name": name}, "roleRef": reference, "subjects": subjects}
        )
    cluster.apply(dump(*objects), "-n", namespace)
    cluster.kubectl("create", "serviceaccount", "deployer", "-n", namespace)
    token = cluster.kubectl("create", "token", "deployer", "-n", namespace).stdout.strip()
    config = json.loads(cluster.kubeconfig.read_text())
    config["users"][0]["user"] = {}
    (certwire.dir / "kubeconfig").write_text(json.dumps(config))
    user = f"system:serviceaccount:{namespace}:deployer"

    def assert_may_deploy():
        assert cluster.allows(user, verb="list", resource="secrets", namespace=namespace)

    eventually(assert_may_deploy)
    env = {"KUBECONFIG": certwire.dir / "kubeconfig", "HELM_KUBETOKEN": token}
    assert "step 1 of 3" in release.certwire_helm(f"--kube-as-user={user}", "--dry-run=server").stderr
    assert "step 1 of 3" in release.certwire_helm(env=env).stderr


def test_the_users_plugins_work_and_never_see_the_seed(release, certwire):
    plugin = Path(release.env["HELM_PLUGINS"], "values")
    plugin.mkdir()
    downloader = "downloaders: [{command: get.sh, protocols: [demo]}]"
    (plugin / "plugin.yaml").write_text(f"name: values\nversion: 1.0.0\n{downloader}\n")
    seen = certwire.dir / "seen"
    (plugin / "get.sh").write_text(f"#!/bin/sh\n(env; ps -o args= -p $PPID) > '{seen}'\necho 'account: a'\n")
    (plugin / "get.sh").chmod(0o700)
    seed = certwire.seed.read_text().split()[-1]
    release.certwire_helm(
        "-i", "-f", "demo://values", env={"CERTWIRE_SEED_FILE": None, "CERTWIRE_SEED": seed}
    )
    release.cluster.kubectl("get", "serviceaccount", "extra", "-n", release.namespace)
    assert "--post-renderer" in seen.read_text()
    assert seed not in seen.read_text()


def test_it_installs_shows_notes_and_passes_on_helms_failures(release, certwire, namespace):
    config = certwire.config({"skip": ["Secret/guard-tls"]})
    words = "helm", config, "-n", namespace, "install", "demo", CHART
    installed = certwire.run(*words, env=release.env)
    assert f"NAMESPACE: {namespace}" in installed.stdout
    assert "info[left-alone]" in installed.stderr
    again = certwire.run(*words, env=release.env, check=False)
    assert (again.returncode, "name that is still in use" in again.stderr) == (1, True)
    assert_refuses(release, "--post-renderer=other", saying="one post-renderer", status=2)
    elsewhere = certwire.config({"namespace": "other"})
    assert_refuses(release, own=[elsewhere], saying="certwire is given the namespace", status=2)


@pytest.mark.parametrize("send", [os.killpg, os.kill], ids=["ctrl-c", "certwire-alone"])
def test_an_interruption_stops_helm_and_leaves_no_file(release, certwire, send):
    """No pod ever gets ready here, so `--wait` holds Helm after it has applied the release."""
    release.install("gen-ca")
    words = (
        certwire.binary,
        "helm",
        "upgrade",
        "demo",
        CHART,
        "-n",
        release.namespace,
        "--wait",
        "--timeout=4m",
    )
    env = {name: str(value) for name, value in (os.environ | certwire.env | release.env).items() if value}
    with subprocess.Popen(words, env=env, start_new_session=True) as running:

        def assert_applied():
            assert has_certwires_secret(release)

        try:
            eventually(assert_applied)
            files = [path for path in release.temporary_files() if path.is_file() and not path.is_symlink()]
            assert {path.name for path in files} <= {"plugin.yaml"}
        finally:
            send(running.pid, signal.SIGINT)
    assert running.returncode != 0
    assert release.temporary_files() == []
    assert "STATUS: failed" in release.helm.run("status", "demo", "-n", release.namespace).stdout
