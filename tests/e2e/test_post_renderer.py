"""Under plain `--post-renderer certwire` a release keeps its own seed, and what cannot be judged stops."""

import base64
import json

import pytest

from harness.manifests import dump, new_secret
from harness.process import eventually
from harness.projects import write

SEED = "certwire-seed-demo"


@pytest.fixture
def deploy(release, certwire):
    """The first use: no seed, and no argument."""
    certwire.env["CERTWIRE_SEED_FILE"] = None
    return lambda *flags, **options: release.upgrade("--install", *flags, through=certwire, **options)


def entries(release, secret="guard-tls") -> dict:
    return release.cluster.api.entries("Secret", release.namespace, secret)


def assert_refused(release, deploy, *flags, saying: str, **options):
    before = release.versions()
    refusal = deploy(*flags, check=False, **options)
    assert (refusal.returncode != 0, saying in refusal.stderr) == (True, True), refusal.stderr
    assert release.versions() == before


def test_a_deleted_seed_comes_back_and_a_damaged_one_is_refused(release, deploy, cluster, namespace):
    deploy()
    seed, keys = entries(release, SEED), entries(release)
    patch = json.dumps({"data": {"seed": base64.b64encode(b"ab" * 32).decode()}})
    cluster.kubectl("patch", "secret", SEED, "-n", namespace, "-p", patch)
    assert_refused(release, deploy, saying=f"kubectl -n {namespace} delete secret {SEED}")
    cluster.kubectl("delete", "secret", SEED, "-n", namespace)
    deploy()
    assert (entries(release, SEED), entries(release)) == (seed, keys)


def test_a_planted_seed_is_never_used(release, deploy, cluster, namespace, certwire):
    planted = new_secret(SEED, {"seed": certwire.seed.read_text()})
    planted["type"] = "Opaque"
    planted["metadata"] |= {
        "labels": {"app.kubernetes.io/managed-by": "Helm"},
        "annotations": {"meta.helm.sh/release-name": "demo", "meta.helm.sh/release-namespace": namespace},
    }
    cluster.apply(dump(planted), "-n", namespace)
    if deploy(check=False).returncode == 0:
        assert entries(release, SEED)["seed"] != certwire.seed.read_bytes()
    else:
        assert cluster.api.get(f"/api/v1/namespaces/{namespace}/services")["items"] == []


def test_a_reinstall_draws_a_new_seed(release, deploy, namespace):
    deploy()
    first = entries(release)
    release.helm.run("uninstall", "demo", "-n", namespace)
    deploy()
    assert entries(release)["tls.key"] != first["tls.key"]


def test_the_user_sees_a_due_step(release, deploy):
    release.install("gen-ca")
    assert "step 1 of 3" in deploy().stderr


def test_values_from_a_pipe_keep_the_keys(release, deploy):
    deploy()
    keys = entries(release)
    deploy("-f", "-", stdin="account: a")
    assert entries(release) == keys


def test_without_kubectl_nothing_is_applied(release, deploy, certwire):
    certwire.env["PATH"] = certwire.dir / "bin"
    assert_refused(release, deploy, saying="kubectl")
    assert_refused(release, deploy, saying="--disable cluster")


def test_keys_stay_out_of_config_maps_until_allowed(release, deploy, certwire):
    certwire.env["HELM_DRIVER"] = "configmap"
    assert_refused(release, deploy, saying="keys-in-configmaps")
    deploy(renderer_args=["--allow=keys-in-configmaps"])
    assert entries(release)["tls.key"]


def test_a_user_with_one_namespace_installs_and_upgrades(helm, cluster, namespace, certwire, tmp_path):
    certwire.env["CERTWIRE_SEED_FILE"] = None
    secret = """{{- $pair := genSelfSignedCert "db" nil (list "db") 365 }}
{apiVersion: v1, kind: Secret, metadata: {name: db}, type: kubernetes.io/tls,
 data: {tls.crt: {{ b64enc $pair.Cert }}, tls.key: {{ b64enc $pair.Key }} }}
"""
    files = {
        "Chart.yaml": {"apiVersion": "v2", "name": "db", "version": "1.0.0"},
        "templates/tls.yaml": secret,
    }
    chart = write(tmp_path / "db", files)
    cluster.kubectl("create", "rolebinding", "team", "-n", namespace, "--clusterrole=edit", "--user=team")

    def assert_may_deploy():
        assert cluster.allows("team", verb="list", resource="secrets", namespace=namespace)

    eventually(assert_may_deploy)
    seen = []
    for _ in range(2):
        helm.run("upgrade", "-i", "db", chart, "-n", namespace, "--kube-as-user=team", through=certwire)
        seen.append(cluster.api.entries("Secret", namespace, "db"))
    assert seen[0] == seen[1]
