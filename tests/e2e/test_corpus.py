"""Rendered public charts go through certwire into a real API server, which then calls each wired Service."""

import contextlib
import csv
import os
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import probes
from harness.cluster import Cluster
from harness.manifests import dump, parse
from harness.pod import SERVING_CERTS, Pod
from harness.process import eventually

CORPUS = os.environ.get("CERTWIRE_CORPUS")
pytestmark = pytest.mark.skipif(not CORPUS, reason="CERTWIRE_CORPUS is not set")

WEBHOOKS = ("ValidatingWebhookConfiguration", "MutatingWebhookConfiguration")
CRD = "CustomResourceDefinition"
VALIDATING = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"


@dataclass
class Server:
    """Where a chart's program reads its certificate, taken from its flags and documentation."""

    deployment: str
    folder: str = SERVING_CERTS
    cert: str = "tls.crt"
    key: str = "tls.key"
    container: str | None = None


KEDA = [Server("keda-operator-metrics-apiserver", "/certs"), Server("keda-admission-webhooks", "/certs")]
METRICS = [Server("demo-metrics-server", "/tmp/tls-certs")]
LINKERD = "/var/run/linkerd/tls"
# For each source and render, the servers of the `wired` Services in EXPECTED.tsv, in that order.
RENDERS = {
    "helm": {
        "agones--default": [Server("agones-extensions", "/certs", "server.crt", "server.key")],
        "aws-lb-controller--default": [Server("demo-aws-load-balancer-controller")],
        "linkerd--default": [
            Server("linkerd-proxy-injector", LINKERD, container="proxy-injector"),
            Server("linkerd-destination", LINKERD, container="sp-validator"),
            Server("linkerd-destination", LINKERD, container="policy"),
        ],
        "metrics-server--helm": METRICS,
    },
    "cert-manager": {
        "cert-manager-samplewebhook--default": [Server("demo-example-webhook", "/tls")],
        "ingress-nginx--certmanager": [
            Server("demo-ingress-nginx-controller", "/usr/local/certificates", "cert", "key")
        ],
        "keda--certmanager": KEDA,
        "kubebuilder-v4--kustomize": [Server("project-v4-controller-manager")],
        "kueue--certmanager": [
            Server("demo-kueue-controller-manager"),
            Server("demo-kueue-controller-manager", "/visibility"),
        ],
        "trust-manager--default": [Server("trust-manager", "/tls")],
    },
    "certgen": {
        "ingress-nginx--static-deploy": [
            Server("ingress-nginx-controller", "/usr/local/certificates", "cert", "key")
        ],
        "kube-prometheus-stack--certgen": [
            Server("demo-kube-prometheus-stack-operator", "/cert", "cert", "key")
        ],
    },
    "openshift": {
        "strimzi-drain-cleaner--openshift": [Server("strimzi-drain-cleaner", "/etc/webhook-certificates")],
    },
    "missing": {
        "gatekeeper--external": [Server("gatekeeper-controller-manager", "/certs")],
        "keda--byo": KEDA,
        "metrics-server--existingsecret": METRICS,
        "rabbitmq-topology--v1.17-nocertmanager": [Server("messaging-topology-operator")],
        "vault--byo": [Server("demo-vault-agent-injector", "/etc/webhook/certs")],
    },
    # Every render has some TLS, so this one is stripped of it.
    "bare": {"kubebuilder-v4--chart": [Server("demo-project-v4-with-plugins-controller-manager")]},
}


@pytest.fixture(scope="module")
def cluster():
    """A cluster of its own, since these charts' webhooks watch every namespace."""
    with Cluster() as own:
        # A controller would publish this for the pods that project it.
        own.kubectl(
            "create", "configmap", "kube-root-ca.crt", "--from-literal=ca.crt=", "-n", own.namespace("demo")
        )
        yield own


def expectations(render: str) -> dict[str, str]:
    with Path(CORPUS, "EXPECTED.tsv").open() as table:
        return next(row for row in csv.DictReader(table, delimiter="\t") if row["file"] == f"{render}.yaml")


def without_tls(manifests: str) -> str:
    objects = [item for item in parse(manifests) if not item["apiVersion"].startswith("cert-manager.io/")]
    for item in objects:
        (item["metadata"].get("annotations") or {}).pop("cert-manager.io/inject-ca-from", None)
        if item["kind"] == "Deployment":
            pod = item["spec"]["template"]["spec"]
            del pod["volumes"], pod["containers"][0]["volumeMounts"]
    return dump(*objects)


def endpoints(item) -> list[dict]:
    """The parts of an object that hold a `service` and its `caBundle`."""
    if item["kind"] in WEBHOOKS:
        return [webhook["clientConfig"] for webhook in item.get("webhooks", [])]
    if item["kind"] == CRD and item["spec"]["conversion"]["strategy"] == "Webhook":
        return [item["spec"]["conversion"]["webhook"]["clientConfig"]]
    return [item["spec"]] if item["kind"] == "APIService" else []


@contextlib.contextmanager
def applied(cluster, objects, namespace):
    """Applies with strict validation, yields the objects as stored, and deletes them again."""
    groups: dict[str, list] = {}
    for item in objects:
        groups.setdefault(item["metadata"].get("namespace") or namespace, []).append(item)
    stored = []
    try:
        for name, group in groups.items():
            options = "--server-side", "-n", cluster.namespace(name), "-o", "yaml"
            stored += parse(cluster.apply(dump(*group), *options).stdout)
        yield stored
    finally:
        for name, group in groups.items():
            options = "-n", name, "--ignore-not-found", "--wait=false"
            eventually(lambda g=group, o=options: cluster.kubectl("delete", "-f", "-", *o, stdin=dump(*g)))


def kinds_served(cluster, versions: set[str]) -> set[tuple[str, str]]:
    kinds = set()
    for version in versions:
        response = cluster.api.request("GET", f"/apis/{version}" if "/" in version else f"/api/{version}")
        if response.status != 404:
            kinds |= {(version, resource["kind"]) for resource in response.json()["resources"]}
    return kinds


def assert_established(cluster, crds):
    """The cluster has exactly these CRDs, and accepts their caBundles."""
    live = cluster.api.get("/apis/apiextensions.k8s.io/v1/customresourcedefinitions")["items"]
    assert {crd["metadata"]["uid"] for crd in live} == {crd["metadata"]["uid"] for crd in crds}
    for crd in live:
        conditions = crd["status"]["conditions"] or []
        assert any((c["type"], c["status"]) == ("Established", "True") for c in conditions), conditions


def install(stack, cluster, objects, namespace) -> list[dict]:
    """Applies every object whose kind the cluster knows: CRDs first, and last what needs a running pod."""

    def apply(chosen):
        return stack.enter_context(applied(cluster, chosen, namespace))

    for item in objects:
        if item["kind"] == "Namespace":  # It outlives the test: no controller would finish deleting it.
            cluster.apply(dump(item), "--server-side")
    eventually(lambda: assert_established(cluster, []))
    stored = apply([item for item in objects if item["kind"] == CRD])
    eventually(lambda: assert_established(cluster, stored))
    known = kinds_served(cluster, {item["apiVersion"] for item in objects})
    rest = [
        o for o in objects if (o["apiVersion"], o["kind"]) in known and o["kind"] not in (CRD, "Namespace")
    ]
    callers = (*WEBHOOKS, "APIService")
    stored += apply([item for item in rest if item["kind"] not in callers])
    return stored + apply([item for item in rest if item["kind"] in callers])


def assert_reached(cluster, pod, endpoint):
    """Reads an APIService directly. A webhook's rules may be hard to meet, so a probe borrows its config."""
    if "group" in endpoint:
        assert not endpoint.get("insecureSkipTLSVerify")
        eventually(lambda: cluster.api.get(f"/apis/{endpoint['group']}/{endpoint['version']}"))
        return
    path = f"/probe/{len(pod.calls)}"
    webhook = {
        "name": "probe.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "rules": [
            {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}
        ],
        "clientConfig": endpoint | {"service": endpoint["service"] | {"path": path}},
    }

    def attempt():
        probes.admission(cluster, "default").json()
        assert any(call.path.partition("?")[0] == path for call in pod.calls)

    cluster.api.create(VALIDATING, {"metadata": {"name": "probe"}, "webhooks": [webhook]})
    try:
        eventually(attempt)
    finally:
        cluster.api.request("DELETE", f"{VALIDATING}/probe").json()


def endpoints_of(stored, service: str) -> list[dict]:
    """Those that call `NAMESPACE/NAME`, without the ones that differ only in their path."""
    distinct = {}
    for endpoint in (endpoint for item in stored for endpoint in endpoints(item)):
        target = endpoint.get("service")
        if target and f"{target['namespace']}/{target['name']}" == service:
            distinct[target["port"], endpoint.get("caBundle"), endpoint.get("group")] = endpoint
    return list(distinct.values())


@pytest.mark.parametrize(("source", "render"), [(s, r) for s, renders in RENDERS.items() for r in renders])
def test_render_is_accepted_and_reached(cluster, certwire, source, render):
    expected = expectations(render)
    manifests = Path(CORPUS, expected["file"]).read_text()
    if source == "bare":
        manifests = without_tls(manifests)
    output = certwire.render(manifests, "-n", expected["namespace"], *expected["flags"].split())

    with contextlib.ExitStack() as stack:
        stored = install(stack, cluster, parse(output), expected["namespace"])
        for service, server in zip(expected["wired"].split(), RENDERS[source][render], strict=True):
            files = {"cert": f"{server.folder}/{server.cert}", "key": f"{server.folder}/{server.key}"}
            workload = service.split("/")[0], f"Deployment/{server.deployment}"
            calling = endpoints_of(stored, service)
            assert calling, f"no endpoint calls {service}"
            with Pod(cluster, *workload, container=server.container, **files) as pod:
                for endpoint in calling:
                    assert_reached(cluster, pod, endpoint)
