"""A real Argo CD renders through the plugin and syncs to a real API server."""

import shutil
from contextlib import ExitStack
from pathlib import PurePosixPath
from types import SimpleNamespace

import pytest

from harness import probes
from harness.argocd import Controller, RepoServer, Repository, only_loopback
from harness.cluster import Cluster
from harness.docs import Reader, blocks, shown_yaml
from harness.manifests import dump, parse, secret
from harness.pod import Pod
from harness.process import eventually
from harness.projects import chart, gen_ca_chart, one, operator
from harness.tools import Certwire, Helm
from harness.volumes import container_files

PAGE = "docs/argocd.md"


@pytest.fixture(scope="module")
def argo(tmp_path_factory):
    certwire = Certwire(tmp_path_factory.mktemp("certwire"))
    repository = Repository(tmp_path_factory.mktemp("repository"))
    repository.commit(gen_ca_chart("guard") | {"guard/values-staging.yaml": {"replicas": 1}})
    with only_loopback(), Cluster(controllers=True) as cluster, ExitStack() as stack:
        server = RepoServer(stack, certwire)
        add = Controller(cluster, server).add
        yield SimpleNamespace(
            cluster=cluster, certwire=certwire, repository=repository, server=server, add=add
        )


@pytest.fixture
def reader(argo, tmp_path):
    return Reader(argo.certwire, tmp_path, Helm(4, tmp_path, argo.cluster).env)


def guarded(cluster, namespace):
    return probes.admission(cluster, namespace, {"guarded-by": namespace})


def without_plugin(source: dict) -> dict:
    return {field: value for field, value in source.items() if field != "plugin"}


def test_a_gen_ca_chart_stays_synced(argo):
    application = argo.add("stable", argo.repository.source("guard") | shown_yaml(PAGE, "An application"))
    application.sync()
    with Pod(argo.cluster, "stable", "Deployment/guard"):
        probes.assert_succeeds(guarded, argo.cluster, "stable")
    assert application.refresh()["sync"]["status"] == "Synced"

    revision = argo.repository.commit({"README.md": "Unrelated"})
    status = application.refresh("normal")["sync"]
    assert (status["revision"], status["status"]) == (revision, "Synced")


def test_without_certwire_the_same_chart_goes_out_of_sync(argo):
    application = argo.add("drifting", without_plugin(argo.repository.source("guard")))
    application.refresh()
    application.sync()
    assert application.refresh()["sync"]["status"] == "OutOfSync"


def test_a_deployment_in_an_early_wave_gets_its_secret_first(argo):
    objects = [item for item in operator("bare") if item["kind"] != "CustomResourceDefinition"]
    one(objects, "Deployment")["metadata"]["annotations"] = {"argocd.argoproj.io/sync-wave": "-1"}
    argo.repository.commit({"waves/all.yaml": dump(*objects).replace("system", "waves")})
    application = argo.add("waves", argo.repository.source("waves"))
    application.refresh()
    application.start_sync()

    # No pod runs, so the Deployment never gets healthy and the next wave never starts.
    api = argo.cluster.api
    deployment = eventually(lambda: api.get("/apis/apps/v1/namespaces/waves/deployments/guard"))
    made = api.get("/api/v1/namespaces/waves/secrets/guard-certwire")
    assert int(made["metadata"]["resourceVersion"]) < int(deployment["metadata"]["resourceVersion"])
    assert api.get("/api/v1/namespaces/waves/services")["items"] == []


def test_applications_with_one_source_and_namespace_get_unrelated_keys(argo):
    source = argo.repository.source("guard")
    names = [("one", "default"), ("two", "default"), ("one", "other")]
    outputs = ["\n---\n".join(argo.server.generate(source, *name)) for name in names]
    assert len({secret(output, "guard-tls")["tls.key"] for output in outputs}) == 3
    hooks = [one(parse(output), "ValidatingWebhookConfiguration")["webhooks"][0] for output in outputs]
    assert len({hook["clientConfig"]["caBundle"] for hook in hooks}) == 3


def test_a_move_to_another_project_keeps_the_keys_until_a_hard_refresh(argo):
    source = argo.repository.source("guard")
    before = argo.server.generate(source, "moved")
    assert argo.server.generate(source, "moved", "other", cached=True) == before
    assert argo.server.generate(source, "moved", "other") != before


def test_two_repo_servers_with_one_seed_give_the_same_bytes(argo):
    source = argo.repository.source("guard")
    with ExitStack() as stack:
        assert RepoServer(stack, argo.certwire).generate(source, "one") == argo.server.generate(source, "one")


def test_the_parameters_are_announced(argo):
    announced = argo.server.announced(argo.repository.source("guard"))
    tools, fields = ["helm", "kustomize", "directory"], ["releaseName", "valueFiles", "values", "recurse"]
    assert announced == ["config", "cluster", *tools, *fields]


def test_a_chart_reads_its_repository_but_not_the_seed(argo):
    seed = "../" * 20 + str(argo.certwire.seed)
    template = (
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: seen}\ndata: {seen: {{ toJson .Values | quote }}}"
    )
    argo.repository.commit(chart("nosy", {"seen.yaml": template}) | {"common.yaml": {"common": 1}})

    def reading(name, file):
        return argo.add(
            name, argo.repository.source("nosy", parameters=[{"name": "valueFiles", "array": [file]}])
        )

    inside, outside = reading("inside", "../common.yaml"), reading("outside", seed)
    inside.sync()
    assert argo.cluster.api.entries("ConfigMap", "inside", "seen") == {"seen": b'{"common":1}'}
    assert "leads outside the repository" in outside.refresh()["conditions"][0]["message"]


def test_the_documented_install_patches_the_repo_server(argo, reader):
    server = one(operator("bare"), "Deployment")
    server["metadata"] = {"name": "argocd-repo-server", "namespace": "argocd"}
    server["spec"]["template"]["spec"]["volumes"] = [
        {"name": name, "emptyDir": {}} for name in ("var-files", "plugins")
    ]
    argo.cluster.apply(dump(server))
    reader.follows(PAGE, "Install", env={"IMAGE": "example.com/certwire-argocd:1"})

    pod = argo.cluster.api.get("/apis/apps/v1/namespaces/argocd/deployments/argocd-repo-server")["spec"][
        "template"
    ]
    images = {container["name"]: container["image"] for container in pod["spec"]["containers"]}
    assert images == {"server": "example.com/guard:1", "certwire": "example.com/guard:1"}
    assert [copier["image"] for copier in pod["spec"]["initContainers"]] == ["example.com/certwire-argocd:1"]
    (sidecar,) = (container for container in pod["spec"]["containers"] if container["name"] == "certwire")
    files = container_files(argo.cluster.api, "argocd", pod["spec"], sidecar)
    assert files[PurePosixPath(sidecar["env"][0]["value"])] == (reader.home / "argocd.seed").read_bytes()


def test_the_documented_move_fails_no_call_and_leaves_the_plugin_nothing_to_change(argo, reader):
    role, binding = (one(operator("bare"), kind) for kind in ("ClusterRole", "ClusterRoleBinding"))
    role["rules"][0]["resources"] = ["namespaces"]
    binding["subjects"][0]["namespace"] = "shop"
    sized = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: sized}\ndata: {size: {{ .Values.size }}}"
    files = {"shop/templates/fixed-names.yaml": dump(role, binding), "shop/templates/sized.yaml": sized}
    files |= {"shop/values.yaml": {"size": "default"}, "shop/values-staging.yaml": {"size": "staging"}}
    argo.repository.commit(gen_ca_chart("shop") | files)
    cluster, source = argo.cluster, without_plugin(argo.repository.source("shop"))
    source["helm"] = {"valueFiles": ["values-staging.yaml"]}
    application = argo.add("shop", source, syncPolicy={"automated": {}})
    application.await_synced()
    shutil.copy(argo.certwire.seed, reader.home / "argocd.seed")
    pause, move, switch, resume = blocks(PAGE, "Moving a running application", "sh")

    def live():
        kinds = "secrets,deployments,services", "validatingwebhookconfigurations/guard-shop"
        objects = [
            o
            for kind in kinds
            for o in parse(cluster.kubectl("get", kind, "-n", "shop", "-o", "yaml").stdout)
        ]
        return [(o["metadata"]["uid"], o.get("data"), o.get("spec"), o.get("webhooks")) for o in objects]

    with ExitStack() as stack:
        pods = [stack.enter_context(Pod(cluster, "shop", "Deployment/guard"))]
        probes.assert_succeeds(guarded, cluster, "shop")
        reader.types(pause)
        for status in (3, 3, 0):
            step = f"{move.strip()} --one-step >&2 && echo 0 || echo $?"
            assert reader.types(step, cwd=argo.repository.dir / "shop") == f"{status}\n"
            pods.append(stack.enter_context(Pod(cluster, "shop", "Deployment/guard")))
            for pod in pods[-2:]:
                with cluster.egress.only(pod):
                    assert all(guarded(cluster, "shop").json() for _ in range(10))
        with cluster.egress.only(pods[0]):
            probes.assert_fails(guarded, cluster, "shop", "unknown authority")

    moved = live()
    eventually(lambda: reader.types(switch))  # The controller may write the status in between.
    reader.types(resume)
    application.await_synced("Plugin")
    assert application.refresh()["sync"]["status"] == "Synced"
    assert live() == moved
    assert cluster.api.entries("ConfigMap", "shop", "sized") == {"size": b"staging"}
    roles = "/apis/rbac.authorization.k8s.io/v1/clusterroles"
    assert cluster.api.request("GET", f"{roles}/node-reader").status == 404, "the renamed role is gone"
    assert cluster.api.request("GET", f"{roles}/node-reader-shop").ok, "a name with the namespace stays"
    for resource in ("nodes", "namespaces"):
        assert cluster.allows("system:serviceaccount:shop:guard", verb="list", resource=resource)
