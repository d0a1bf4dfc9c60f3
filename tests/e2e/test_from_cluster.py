"""`--from-cluster` reads a real API server, and says why when it cannot."""

import json
import socket

import pytest

from harness import pki
from harness.manifests import dump, new_secret, parse
from harness.process import eventually, free_port

PLAIN = dump({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "plain"}})


def ordered() -> str:
    def item(kind, spec):
        return {"apiVersion": "cert-manager.io/v1", "kind": kind, "metadata": {"name": "shop"}, "spec": spec}

    order = {"secretName": "shop-tls", "dnsNames": ["shop.test"], "issuerRef": {"name": "shop"}}
    return dump(item("Issuer", {"selfSigned": {}}), item("Certificate", order))


@pytest.fixture
def reach(cluster, namespace, tmp_path):
    """The options that lead to the test's namespace, as another user or at another server."""

    def options(user=None, server=None, token=None):
        config = json.loads(cluster.kubeconfig.read_text())
        config["contexts"][0]["context"]["namespace"] = namespace
        config["users"][0]["user"] |= {"as": user} if user else {}
        if token:
            config["users"][0]["user"] = {"token": token}
        config["clusters"][0]["cluster"] |= {"server": server} if server else {}
        (tmp_path / "kubeconfig").write_text(json.dumps(config))
        return "--from-cluster", f"--kubeconfig={tmp_path}/kubeconfig"

    return options


@pytest.fixture
def tenant(cluster, namespace):
    """A user who may read Secrets in one namespace, and nothing else."""
    name = f"tenant-{namespace}"
    cluster.kubectl("-n", namespace, "create", "role", name, "--verb=get,list", "--resource=secrets")
    cluster.kubectl("-n", namespace, "create", "rolebinding", name, f"--role={name}", f"--user={name}")

    def is_allowed():
        assert cluster.allows(name, verb="get", resource="secrets", namespace=namespace)

    eventually(is_allowed)
    return name


def assert_unreadable(done, *saying):
    assert (done.returncode, done.stdout) == (2, "")
    said = " ".join(done.stderr.split())
    assert all(words in said for words in ("cluster-unreadable", *saying)), said


def test_the_running_install_is_seen_in_the_contexts_namespace(cluster, namespace, certwire, reach, tmp_path):
    first = certwire.render(ordered(), *reach())
    assert first == certwire.render(ordered(), "-n", namespace)
    cluster.apply(first, "-n", namespace)
    assert certwire.render(ordered(), *reach()) == first
    exported = certwire.export(ordered(), "--secret=shop-tls", *reach())
    assert (exported / "tls.key").read_bytes() == cluster.api.entries("Secret", namespace, "shop-tls")[
        "tls.key"
    ]

    certwire.run("seed", "new", tmp_path / "other.seed")
    done = certwire.run(*reach(), "--seed-file", tmp_path / "other.seed", stdin=ordered(), check=False)
    assert done.stdout == ""
    assert "seed-changed" in done.stderr


def test_explain_names_the_step(cluster, namespace, certwire, reach):
    old = pki.leaf("CN=shop", pki.authority("old"), "shop.test")
    secret = new_secret("shop-tls", {"tls.crt": old.cert_pem, "tls.key": old.key_pem})
    cluster.apply(dump(secret | {"type": "kubernetes.io/tls"}), "-n", namespace)
    report = json.loads(certwire.render(ordered(), "explain", "--format=json", *reach()))
    assert "--take-ownership" in report["live"]["helm3Flags"]


def test_precautions_and_unserved_kinds_do_not_stop_a_tenant(
    cluster, namespace, certwire, reach, tenant, tmp_path
):
    cluster.apply(certwire.render(ordered(), "-n", namespace), "-n", namespace)
    spec = {"ca": pki.authority("other").cert_pem}
    extra = dump(
        {"apiVersion": "absent.test/v1", "kind": "Thing", "metadata": {"name": "thing"}, "spec": spec},
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "shop-tls"}, "data": spec},
    )
    manifests, options = f"{ordered()}---\n{extra}", reach(user=tenant)
    assert certwire.run(*options, stdin=manifests).stderr == ""
    certwire.run("seed", "new", tmp_path / "other.seed")
    done = certwire.run(*options, "--seed-file", tmp_path / "other.seed", stdin=manifests, check=False)
    assert "seed-changed" in done.stderr


def test_a_takeover_warns_if_other_endpoints_cannot_be_listed(certwire, reach, tenant):
    done = certwire.run(*reach(user=tenant), stdin=ordered())
    assert "tls.key" in done.stdout
    assert "cluster-unreadable" in done.stderr


def test_a_needed_object_that_is_forbidden_is_named(certwire, namespace, reach):
    done = certwire.run(*reach(user="nobody"), stdin=ordered(), check=False)
    assert_unreadable(done, f"may not read Secret/{namespace}/shop-tls")


def test_kubectl_is_needed_only_where_there_is_something_to_read(certwire, reach, tmp_path):
    options, env = (*reach(), "-n", "shop"), {"PATH": tmp_path}
    assert certwire.run(*options, stdin=PLAIN, env=env).stdout == PLAIN
    assert "tls.key" in certwire.run("-n", "shop", stdin=ordered(), env=env).stdout
    assert_unreadable(certwire.run(*options, stdin=ordered(), env=env, check=False), "install kubectl")


def test_a_server_that_refuses(certwire, reach):
    closed = reach(server=f"https://127.0.0.1:{free_port()}")
    assert_unreadable(certwire.run(*closed, stdin=ordered(), check=False), "refused")
    assert_unreadable(certwire.run("check", *closed, check=False), "refused")
    assert_unreadable(certwire.run(*reach(token="stale"), stdin=ordered(), check=False), "log in again")
    assert_unreadable(certwire.run(*reach(), "--context=absent", stdin=ordered(), check=False), "absent")


def test_a_server_that_does_not_answer(certwire, reach):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        options = reach(server=f"https://127.0.0.1:{silent.getsockname()[1]}")
        assert_unreadable(certwire.run(*options, stdin=ordered(), check=False), "did not answer")


def test_check_lists_what_it_may_and_no_release(cluster, namespace, certwire, reach, tenant):
    pair, other = pki.leaf("CN=shop", None, "shop.test"), pki.leaf("CN=other", None)
    broken = {"tls.crt": pair.cert_pem, "tls.key": other.key_pem}
    secrets = [
        new_secret("broken", broken) | {"type": "kubernetes.io/tls"},
        new_secret("release", broken) | {"type": "helm.sh/release.v1"},
    ]
    cluster.apply(dump(*secrets), "-n", namespace)

    def findings(*options):
        return json.loads(certwire.run("check", "--format=json", *options, check=False).stdout)["findings"]

    def faulty(found):
        objects = [finding.get("object", {}) for finding in found]
        return {item["name"] for item in objects if item.get("namespace") == namespace}

    assert faulty(findings(*reach())) == faulty(findings(*reach(), "-A")) == {"broken"}
    limited = findings(*reach(user=tenant))
    assert faulty(limited) == {"broken"}
    assert {it["severity"] for it in limited if it["code"] == "cluster-unreadable"} == {"warning"}
    assert_unreadable(certwire.run("check", *reach(user="nobody"), check=False), "may not read")


@pytest.mark.parametrize("options", [("--from-cluster", "--live=dump.yaml"), ("--context=local",)])
def test_options_that_do_not_fit(certwire, options):
    done = certwire.run(*options, stdin=PLAIN, check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert "--from-cluster" in done.stderr


def test_variables_stand_for_flags(certwire):
    config = certwire.config({"instance": "blue"})
    env = {"CERTWIRE_CONFIG": config.removeprefix("--config="), "CERTWIRE_NAMESPACE": "shop"}
    assert certwire.run(stdin=ordered(), env=env).stdout == certwire.render(ordered(), config, "-n", "shop")
    flags = certwire.config({"instance": "green"}), "-n", "other"
    assert certwire.run(*flags, stdin=ordered(), env=env).stdout == certwire.render(ordered(), *flags)

    given = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "c"},
        "data": {"namespace": "other"},
    }
    head = {"apiVersion": "config.kubernetes.io/v1", "kind": "ResourceList"}
    resources = dump(head | {"functionConfig": given, "items": parse(ordered())})
    assert certwire.run(stdin=resources, env=env).stdout == certwire.render(resources)

    for name in env:
        done = certwire.run(stdin=ordered(), env={name: "/no such"}, check=False)
        assert (done.returncode, done.stdout) == (2, "")
        assert name in done.stderr
