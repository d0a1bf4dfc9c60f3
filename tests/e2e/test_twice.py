"""One chart, installed twice."""

import json
import re
import shlex

import pytest

from harness.process import eventually
from harness.tools import CHARTS

READS = ("nodes", "persistentvolumes")
helm_4_only = pytest.mark.parametrize("helm", [4], indirect=True)


class Install:
    def __init__(self, release, name: str, namespace: str, reads: str, *values: str):
        self.release, self.cluster = release, release.cluster
        self.name, self.namespace, self.reads = name, namespace, reads
        # No name may hold a namespace, or it would be unique already.
        self.prefix = release.namespace.replace("-", "")
        values = f"prefix={self.prefix}", f"reads={reads}", *(f"{value}=true" for value in values)
        self.words = name, CHARTS / "operator", "-n", namespace, f"--set={','.join(values)}"

    def deploy(self, *own: str, env=None, **options):
        words = "helm", *own, "upgrade", "--install", *self.words
        return self.release.certwire.run(*words, env=self.release.env | (env or {}), **options)

    def get(self, *words: str) -> dict:
        return json.loads(self.cluster.kubectl("get", *words, "-n", self.namespace, "-o", "json").stdout)

    def webhooks(self) -> dict[str, str]:
        """The caBundle of each configuration that dials this install."""
        configurations = self.get("validatingwebhookconfigurations")["items"]
        configs = {it["metadata"]["name"]: it["webhooks"][0]["clientConfig"] for it in configurations}
        own = {"name": self.name, "namespace": self.namespace, "port": 443}
        return {name: config["caBundle"] for name, config in configs.items() if config.get("service") == own}

    def assert_whole(self, account="main"):
        user = f"system:serviceaccount:{self.namespace}:{self.name}-{account}"

        def assert_rights():
            assert [it for it in READS if self.cluster.allows(user, verb="list", resource=it)] == [self.reads]

        eventually(assert_rights)
        ca = self.get("secret", f"{self.name}-certwire")["data"]["ca.crt"]
        assert list(self.webhooks().values()) == [ca]


def two(release, *values: str, in_one_namespace=False) -> tuple[Install, Install]:
    here = release.namespace
    name, there = ("other", here) if in_one_namespace else ("demo", release.cluster.namespace(f"{here}-b"))
    return Install(release, "demo", here, READS[0], *values), Install(release, name, there, READS[1], *values)


@helm_4_only
@pytest.mark.parametrize(
    ("shape", "account"), [("binds", "main"), ("hasIdleAccount", "idle"), ("hook", "main")]
)
def test_names_that_are_kept_in_doubt_give_way(release, shape, account):
    first, second = two(release, shape)
    for install in (first, second, first, second):
        install.deploy()
    first.assert_whole(account)
    release.helm.run("uninstall", first.name, "-n", first.namespace)
    names = second.webhooks()
    second.deploy()
    second.assert_whole(account)
    assert second.webhooks() == names


@helm_4_only
def test_a_flag_follows_its_role(release):
    for install in two(release, "passesRole"):
        install.deploy()
        (flag,) = install.get("deployment", "demo")["spec"]["template"]["spec"]["containers"][0]["args"]
        assert install.get("clusterrole", flag.split("=")[1])["rules"][0]["resources"] == [install.reads]


@helm_4_only
def test_the_hook_of_an_uninstalled_release_is_no_running_install(release):
    install, _ = two(release, "hook")
    own_seed = {"CERTWIRE_SEED_FILE": None}
    install.deploy(env=own_seed)
    release.helm.run("uninstall", install.name, "-n", install.namespace)
    install.deploy(env=own_seed)
    install.assert_whole()


def test_two_releases_in_one_namespace(release):
    installs = two(release, in_one_namespace=True)
    for install in installs * 2:
        install.deploy()
    for install in installs:
        install.assert_whole()


@helm_4_only
@pytest.mark.parametrize("own", [[], ["--enable=webhook-names"]])
def test_the_other_installs_webhook_starts_no_move(release, own):
    first, second = two(release)
    first.deploy()
    said = second.deploy(*own).stderr
    assert "step" not in said
    assert "webhook-doubled" in said
    first.assert_whole()
    second.assert_whole()


@pytest.mark.parametrize("helm", [3], indirect=True)
def test_a_hidden_hook_may_not_replace_the_other_installs(release):
    first, second = two(release, "hook")
    release.helm.run("install", *first.words)
    assert "name-taken" in second.deploy(check=False).stderr


def test_what_cannot_be_renamed_is_listed_once_and_then_omitted(release):
    first, second = two(release, "singletons")
    first.deploy()
    said = second.deploy(check=False).stderr
    singletons = (
        f"CustomResourceDefinition/things.{first.prefix}.example.com",
        f"PriorityClass/{first.prefix}-first",
    )
    assert all(f"{name} belongs to the release {first.namespace}/demo" in said for name in singletons)
    assert second.get("secrets,deployments")["items"] == []
    (omit,) = shlex.split(re.search("--omit=.*", said)[0])
    for install in (second, second, first):
        install.deploy(omit)
    second.assert_whole()
    release.helm.run("uninstall", second.name, "-n", second.namespace)
    first.assert_whole()
    assert len(first.get(*singletons)["items"]) == len(singletons)
