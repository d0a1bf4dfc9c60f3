"""`status`, `kubectl certwire` and `seed rotate --from-cluster` on a real API server."""

import json

import pytest

from harness import pki
from harness.manifests import dump, new_secret
from harness.process import eventually, run
from harness.tools import EXAMPLES


@pytest.fixture
def env(cluster):
    return {"KUBECONFIG": cluster.kubeconfig}


@pytest.fixture
def deploy(cluster, namespace, certwire):
    """Applies the example webhook under names of its own, and fails open: no pod ever runs here."""
    manifests = (EXAMPLES / "webhook/manifests.yaml").read_text().replace("shop", namespace)
    manifests = manifests.replace("name: guard\nwebhooks", f"name: {namespace}\nwebhooks")
    manifests = manifests.replace("    sideEffects:", "    failurePolicy: Ignore\n    sideEffects:")
    yield lambda: cluster.apply(certwire.render(manifests))
    cluster.kubectl("delete", "validatingwebhookconfiguration", namespace, "--ignore-not-found")


@pytest.fixture
def tenant(cluster, namespace, tmp_path):
    """The environment of a user who may list what one namespace holds, and nothing else."""
    name, kinds = (
        f"tenant-{namespace}",
        "secrets,configmaps,services,pods,deployments,statefulsets,daemonsets",
    )
    cluster.kubectl("-n", namespace, "create", "role", name, "--verb=list", f"--resource={kinds}")
    cluster.kubectl("-n", namespace, "create", "rolebinding", name, f"--role={name}", f"--user={name}")

    def is_allowed():
        assert cluster.allows(name, verb="list", resource="secrets", namespace=namespace)

    eventually(is_allowed)
    config = json.loads(cluster.kubeconfig.read_text())
    config["contexts"][0]["context"]["namespace"] = namespace
    config["users"][0]["user"]["as"] = name
    (tmp_path / "tenant").write_text(json.dumps(config))
    return {"KUBECONFIG": tmp_path / "tenant"}


def status(certwire, env, *options):
    return json.loads(certwire.run("status", "--format=json", *options, env=env).stdout)


def test_every_maker_is_listed_and_no_release(cluster, namespace, certwire, env, deploy):
    deploy()
    pair = pki.leaf("CN=in-house", pki.authority("corp"), "shop.test")
    data = {"tls.crt": pair.cert_pem, "tls.key": pair.key_pem}
    odd = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "odd"}}
    odd["data"] = {"text": "\x00\x1b\x7f\x85\x9f\u2028\ufeff\uffff\U0001f512 <&> \\ \t"}
    cluster.api.create(f"/api/v1/namespaces/{namespace}/configmaps", odd)
    release = new_secret("release", data) | {"type": "helm.sh/release.v1"}
    cluster.apply(dump(new_secret("in-house", data), release), "-n", namespace)

    report = status(certwire, env, "-n", namespace)
    listed = [(it["secret"], it["maker"], it["endpoints"]) for it in report["certificates"]]
    ours = ("guard-certwire", "certwire", [f"ValidatingWebhookConfiguration/{namespace}"])
    assert (listed, report["unseen"]) == ([("in-house", None, []), ours], [])
    everywhere = status(certwire, env, "-A")["certificates"]
    assert [it for it in everywhere if it["namespace"] == namespace] == report["certificates"]


def test_a_tenant_is_told_what_is_out_of_sight(namespace, certwire, tenant, deploy):
    assert f"No Secret in the namespace {namespace}" in certwire.run("status", env=tenant).stdout
    deploy()
    report = status(certwire, tenant)
    assert [it["secret"] for it in report["certificates"]] == ["guard-certwire"]
    assert "validatingwebhookconfigurations" in report["unseen"]
    assert "pods" not in report["unseen"]

    checked = certwire.run("check", "--from-cluster", env=tenant).stdout
    assert checked.count("cluster-unreadable") == 1
    assert f"Checked the namespace {namespace}" in checked
    for command in (["status"], ["check", "--from-cluster"]):
        refused = certwire.run(*command, "-A", env=tenant, check=False)
        assert (refused.returncode, refused.stdout) == (2, "")
        assert "--namespace" in refused.stderr


def test_rotate_waits_for_each_deploy(namespace, certwire, env, tenant, deploy):
    def rotate(env, *options):
        before = certwire.seed.read_text()
        done = certwire.run("seed", "rotate", certwire.seed, "--from-cluster", *options, env=env, check=False)
        assert (certwire.seed.read_text() != before) == (done.returncode == 0)
        return done

    assert "no install" in rotate(env).stderr
    deploy()
    assert "may not list" in rotate(tenant, "-n", namespace).stderr
    for step, lag in enumerate(["does not trust", "comes from the seed", "still trusts"], 1):
        assert f"Step {step} of 3" in rotate(env).stdout
        refused = rotate(env)
        assert refused.returncode == 1
        assert lag in refused.stderr
        assert status(certwire, env, "-n", namespace)["installs"][0]["nextStep"] == step
        deploy()
    assert status(certwire, env, "-n", namespace)["installs"][0]["stepDue"] is False


def test_kubectl_runs_the_plugin(cluster, namespace, certwire, env):
    for _ in range(2):
        assert "kubectl certwire status" in certwire.run("setup", "kubectl").stdout
    link = certwire.dir / "bin/kubectl-certwire"
    assert link.samefile(certwire.binary)

    def plugin(*words, **options):
        return run("kubectl", "certwire", *words, env=certwire.env | env, check=False, **options).stdout

    pair, other = pki.leaf("CN=shop", None, "shop.test"), pki.leaf("CN=other", None)
    broken = dump(new_secret("broken", {"tls.crt": pair.cert_pem, "tls.key": other.key_pem}))
    cluster.apply(broken, "-n", namespace)
    for options in ([], ["--from-cluster"]):
        findings = json.loads(plugin("check", "-n", namespace, "--format=json", *options))["findings"]
        (found,) = (it for it in findings if it["code"] == "key-mismatch")
        assert found["object"]["name"] == "broken"
        assert not {"file", "line"} & {*found, *found["related"]}
    assert "<stdin>:" in plugin("check", "-", stdin=broken)

    link.unlink()
    link.write_text("another program")
    assert certwire.run("setup", "kubectl", check=False).returncode == 2
    assert link.read_text() == "another program"
