"""`certwire apply` installs, moves and cleans up on a real API server."""

import base64
import json
import shutil

import pytest

from harness import pki
from harness.manifests import dump, new_definition, new_secret, parse
from harness.process import eventually
from harness.projects import write
from harness.release import CHART, Release
from harness.tools import Helm
from harness.traffic import Traffic

RBAC = "rbac.authorization.k8s.io"


def new(kind, name, api_version="v1", meta=None, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name} | (meta or {})} | fields


def job(name, hook):
    pod = {"restartPolicy": "Never", "containers": [{"name": "job", "image": "example.com/job:1"}]}
    return new(
        "Job", name, "batch/v1", {"annotations": {"helm.sh/hook": hook}}, spec={"template": {"spec": pod}}
    )


def role(name):
    rules = [{"apiGroups": [""], "resources": ["nodes"], "verbs": ["list"]}]
    return new("ClusterRole", name, f"{RBAC}/v1", rules=rules)


def binding(name, role, namespace):
    reference = {"apiGroup": RBAC, "kind": "ClusterRole", "name": role}
    subjects = [{"kind": "ServiceAccount", "name": "default", "namespace": namespace}]
    return new("ClusterRoleBinding", name, f"{RBAC}/v1", roleRef=reference, subjects=subjects)


@pytest.fixture
def apply(cluster, namespace, certwire):
    def run(manifests, *options, status=0, kubeconfig=cluster.kubeconfig, env=None):
        words = "apply", "-n", namespace, f"--kubeconfig={kubeconfig}", *options
        done = certwire.run(*words, stdin=manifests, env={"HOME": certwire.dir} | (env or {}), check=False)
        assert done.returncode == status, done.stderr
        assert "PRIVATE KEY" not in done.stdout + done.stderr
        assert "LS0tLS1CRUdJT" not in done.stdout + done.stderr
        assert status in (0, 3) or done.stdout == ""
        return " ".join((done.stdout + done.stderr).split())

    return run


@pytest.fixture
def get(cluster, namespace):
    def found(*what):
        printed = cluster.kubectl("get", *what, "-n", namespace, "--ignore-not-found", "-o", "json").stdout
        return json.loads(printed) if printed else None

    return found


@pytest.fixture
def chart(cluster, namespace, certwire, tmp_path):
    """The release is never installed: it lends its pods, and its chart's manifests."""
    release = Release(cluster, namespace, Helm(4, tmp_path, cluster), certwire)

    def render(tls):
        return release.helm.run("template", "demo", CHART, "-n", namespace, f"--set=tls={tls}").stdout

    with release.tmp:
        yield release, render
    cluster.kubectl("delete", "validatingwebhookconfiguration", f"{namespace}-guard", "--ignore-not-found")


@pytest.mark.parametrize(
    ("tls", "side"),
    [("gen-ca", "client"), ("gen-ca", "server"), ("certgen", "client"), ("cert-manager", "client")],
)
def test_a_move_fails_no_call_and_leaves_nothing_old(cluster, namespace, apply, get, chart, tls, side):
    release, render = chart
    if tls == "cert-manager":
        kinds = "Issuer", "Certificate"
        apply(
            dump(*(new_definition("cert-manager.io/v1", it, {"stands-in": "cert-manager"}) for it in kinds))
        )
    cluster.apply(render(tls), "-n", namespace, f"--server-side={side == 'server'}")
    if tls != "gen-ca":
        release.fill_in(tls)
    old_key = get("secret/guard-tls")["data"]["tls.key"]

    with Traffic(release) as traffic:
        for status in (3, 3, 0):
            traffic.deploy(
                lambda status=status: apply(render(tls), "--one-step", "--enable=cert-manager", status=status)
            )
            assert not get("job/create", "job/patch")
            assert tls != "cert-manager" or not get("certificate/guard", "issuer/self-signed")
        traffic.assert_no_failure_and_first_key_refused()
    assert old_key not in json.dumps(get("secret/guard-tls"))
    assert "inject-ca-from" not in json.dumps(get(f"validatingwebhookconfiguration/{namespace}-guard"))
    if tls == "cert-manager":
        cluster.kubectl("delete", "crd", "-l", "stands-in=cert-manager")


def test_a_first_install_with_what_kubectl_apply_refuses(namespace, apply, get, chart, tmp_path):
    api, other = f"{namespace}.example.com/v1", f"{namespace}-other"
    large = new_definition(api, "Thing")
    large["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["description"] = "long " * 60_000
    files = {
        "a.yaml": chart[1]("gen-ca"),
        "b.yaml": dump(new("Thing", "thing", api, {"namespace": other}), new("ConfigMap", "guarded")),
        "c.json": json.dumps(new("ServiceAccount", namespace, meta={"namespace": "kube-system"})),
        "d.yaml": dump(large, new("Namespace", other), job("clean-up", "pre-delete"), job("smoke", "test")),
    }
    folder = write(tmp_path / "manifests", files)
    assert "Deployment" in apply("", folder, "--dry-run")
    assert not get("deployment/guard", f"namespace/{other}", "secret/guard-tls")

    said = apply("", folder)
    assert f"Thing/{other}/thing created" in said
    assert f"ServiceAccount/kube-system/{namespace} created" in said
    assert len(json.dumps(get(f"crd/things.{namespace}.example.com")["spec"])) > 256 << 10
    assert get("configmap/guarded")
    assert not get("job/clean-up", "job/smoke")


def test_old_names_go_only_if_nobody_else_needs_them(cluster, namespace, certwire, apply, get):
    own, lent, theirs = (f"{name}{namespace[5:]}" for name in ("own", "lent", "theirs"))

    def install(names, account):
        return [item for name in names for item in (role(name), binding(name, name, account))]

    cluster.apply(dump(*install([own, lent], namespace), *install([theirs], "elsewhere")))
    cluster.apply(dump(binding(f"{lent}-auditor", lent, "audit")))
    manifests = dump(*install([own, lent, theirs], namespace))
    assert f"{own}-{namespace}" not in apply(manifests, "--dry-run"), "a running role gets a new name"
    # The pipe renames in doubt, and kubectl leaves the old names behind.
    cluster.apply(certwire.run("-n", namespace, stdin=manifests).stdout)
    said = apply(manifests)
    assert not get(f"clusterrole/{own}", f"clusterrolebinding/{own}", f"clusterrolebinding/{lent}")
    assert f"ClusterRoleBinding/{lent}-auditor uses it" in said

    def all_keep_their_rights():
        for account in (namespace, "elsewhere", "audit"):
            assert cluster.allows(f"system:serviceaccount:{account}:default", verb="list", resource="nodes")

    eventually(all_keep_their_rights)


def test_only_what_would_change_is_written(cluster, namespace, apply, get, chart, tmp_path):
    """There are enough objects for several kubectls to share the reads and the dry run."""
    calls = tmp_path / "calls"
    (tmp_path / "kubectl").write_text(
        f'#!/bin/sh\necho "$*" >>{calls}\nexec {shutil.which("kubectl")} "$@"\n'
    )
    (tmp_path / "kubectl").chmod(0o755)
    accounts = [new("ServiceAccount", f"a{n}", meta={"labels": {"n": "0"}}) for n in range(60)]
    manifests = dump(
        *parse(chart[1]("certgen")), *accounts, new_definition(f"{namespace}.example.com/v1", "Thing")
    )

    def writes():
        calls.write_text("")
        assert f"ServiceAccount/{namespace}/a59 applied" in apply(manifests, env={"PATH": tmp_path})
        return [
            call for call in calls.read_text().splitlines() if "apply" in call and "--dry-run" not in call
        ]

    apply(manifests)
    assert writes() == []
    cluster.kubectl("label", "serviceaccount/a59", "n=1", "--overwrite", "-n", namespace)
    assert len(writes()) == 1
    assert get("serviceaccount/a59")["metadata"]["labels"] == {"n": "0"}

    first, last = (new("ServiceAccount", name, misspelt=True) for name in ("first", "last"))
    said = apply(dump(first, *accounts, last), status=1)
    assert said.count("misspelt") == 2, said


def test_fields_of_controllers(cluster, namespace, apply, get, chart):
    objects = parse(chart[1]("gen-ca"))
    (deployment,) = (item for item in objects if item["kind"] == "Deployment")
    deployment["spec"]["replicas"] = 2
    apply(dump(*objects))

    def patch(manager, spec, *flags):
        words = "patch", "deployment/guard", "-n", namespace, f"--field-manager={manager}", *flags
        cluster.kubectl(*words, "-p", json.dumps({"spec": spec}))

    def image():
        return get("deployment/guard")["spec"]["template"]["spec"]["containers"][0]["image"]

    patch("autoscaler", {"replicas": 7}, "--subresource=scale", "--type=merge")
    patch(
        "updater",
        {"template": {"spec": {"containers": [{"name": "server", "image": "example.com/guard:2"}]}}},
    )
    assert "`updater` has set spec.template.spec.containers[0].image" in apply(dump(*objects), status=1)
    assert image() == "example.com/guard:2"
    apply(dump(*objects), "--force-conflicts")
    assert image() == "example.com/guard:1"
    assert get("deployment/guard")["spec"]["replicas"] == 7


def test_a_secret_made_by_hand_keeps_its_other_entries_and_no_copy(cluster, namespace, apply, get, chart):
    pair = pki.leaf("CN=guard", None, f"guard.{namespace}.svc")
    entries = {"tls.crt": pair.cert_pem, "tls.key": pair.key_pem, "password": "example"}
    data = {name: base64.b64encode(text.encode()).decode() for name, text in entries.items()}
    cluster.apply(dump(new("Secret", "guard-tls", data=data)), "-n", namespace)
    apply(chart[1]("certgen"), "--timeout=10s")
    secret = get("secret/guard-tls")
    assert secret["data"]["password"] == data["password"]
    assert data["tls.key"] not in json.dumps(secret)


def test_bad_input_applies_nothing(cluster, apply, get, tmp_path):
    good = new("ServiceAccount", "good")
    config = json.loads(cluster.kubeconfig.read_text())
    config["users"][0]["user"]["as"] = "nobody"
    (tmp_path / "nobody").write_text(json.dumps(config))
    (tmp_path / "in.yaml").write_text(dump(good))

    assert "seed-missing" in apply(dump(good), env={"CERTWIRE_SEED_FILE": None}, status=2)
    assert "seed-missing" in apply(dump(good), "--one-off", status=2)
    assert "install kubectl" in apply(dump(good), env={"PATH": tmp_path}, status=2)
    assert "absent.yaml" in apply("", tmp_path / "in.yaml", tmp_path / "absent.yaml", status=2)
    assert "is an input" in apply("", tmp_path, f"--report={tmp_path}/in.yaml", status=2)
    assert "may not read" in apply(dump(good), kubeconfig=tmp_path / "nobody", status=2)
    assert "/migrate" in apply(dump(good, job("migrate", "pre-upgrade")), status=1)
    assert "Nothing of this step" in apply(dump(good, new("Service", "portless", spec={})), status=1)
    assert "123456789" not in apply(dump(good, new_secret("pin", {"pin": 123456789})), status=1)
    assert not get("serviceaccount/good")

    apply(dump(good, job("migrate", "pre-upgrade")), "--skip-hook-jobs")
    assert get("serviceaccount/good")
    assert not get("job/migrate")


def test_a_user_who_may_only_read_is_told_so(cluster, namespace, apply, tmp_path):
    cluster.kubectl("-n", namespace, "create", "role", "reader", "--verb=get", "--resource=serviceaccounts")
    cluster.kubectl("-n", namespace, "create", "rolebinding", "reader", "--role=reader", "--user=reader")
    config = json.loads(cluster.kubeconfig.read_text())
    config["users"][0]["user"]["as"] = "reader"
    (tmp_path / "reader").write_text(json.dumps(config))

    def is_told():
        said = apply(dump(new("ServiceAccount", "good")), kubeconfig=tmp_path / "reader", status=2)
        assert "cannot patch" in said
        assert "ask for that right" in said

    eventually(is_told)
