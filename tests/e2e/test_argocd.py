"""`certwire argocd` with real Helm and kustomize, called as the cmp-server calls it."""

import base64
import json
import os
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from harness import pki
from harness.argocd import Repository
from harness.manifests import dump, parse, secret
from harness.projects import chart, gen_ca_chart, one, operator, write
from harness.tools import Helm
from harness.wiring import Applied

both_helms = pytest.mark.parametrize("sidecar", [3, 4], indirect=True)
OUTSIDE = "leads outside the repository"
UP = "../../../.."


def config_map(name: str, data="{}") -> str:
    return f"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata: {data}\n"


def config(**spec) -> dict:
    return {"apiVersion": "certwire.dev/v1alpha1", "kind": "Certwire", "spec": spec}


def names(output: str) -> set[str]:
    return {item["metadata"]["name"] for item in parse(output)}


class Sidecar:
    """The application `shop` lies in `apps/shop` of `repository`, and `UP` leads from there to `disk`."""

    def __init__(self, certwire, disk: Path, helm: Helm):
        self.certwire, self.disk, self.helm = certwire, disk, helm
        self.repository = disk / "_cmp_server/request"
        self.source = self.repository / "apps/shop"
        self.source.mkdir(parents=True)
        (certwire.dir / "bin/helm").symlink_to(helm.binary)

    def generate(self, files=None, env=None, check=True, **parameters):
        write(self.repository / "apps", files or {})
        given = [{"name": k, "array" if isinstance(v, list) else "string": v} for k, v in parameters.items()]
        variables = {
            "ARGOCD_APP_NAME": "shop",
            "ARGOCD_APP_PROJECT_NAME": "default",
            "ARGOCD_APP_NAMESPACE": "shop",
            "ARGOCD_APP_SOURCE_PATH": "apps/shop",
            "ARGOCD_APP_PARAMETERS": json.dumps(given or None),
            "KUBE_VERSION": "1.31.2",
            "KUBE_API_VERSIONS": "v1,example.com/v1,example.com/v1/Widget",
        }
        return self.certwire.run("argocd", env=variables | (env or {}), cwd=self.source, check=check)

    def output(self, *args, **options) -> str:
        return self.generate(*args, **options).stdout

    def refusal(self, *args, **options) -> str:
        failed = self.generate(*args, check=False, **options)
        assert (failed.returncode in (1, 2), failed.stdout) == (True, "")
        assert self.certwire.seed.read_text().split()[-1] not in failed.stderr
        return failed.stderr


@pytest.fixture
def sidecar(request, certwire, tmp_path):
    return Sidecar(certwire, tmp_path, Helm(getattr(request, "param", 4), tmp_path))


def test_the_log_names_random_fields_that_stay(sidecar):
    assert "drift" not in sidecar.generate(gen_ca_chart("shop")).stderr
    log = sidecar.generate({"shop/templates/id.yaml": config_map("id", "{a: x{{ randAlpha 9 }} }")}).stderr
    assert ("warning[drift]: a field differs" in log, "ConfigMap/shop/id, data.a" in log) == (True, True), log


@both_helms
def test_a_chart_gives_what_the_pipe_gives(sidecar, certwire):
    output = sidecar.output(gen_ca_chart("shop"), cluster="east")
    assert Applied(output, "shop").dialled() == {"guard.shop.svc"}
    rendered = sidecar.helm.run("template", "shop", sidecar.source, "-n", "shop").stdout
    assert certwire.render(rendered, "--argocd-app=default/shop", "--cluster=east") == output
    assert secret(sidecar.output(), "guard-tls") != secret(output, "guard-tls")


@both_helms
def test_helm_gets_the_cluster_the_release_and_the_values(sidecar):
    seen = {
        "release": ".Release.Name",
        "namespace": ".Release.Namespace",
        "version": ".Capabilities.KubeVersion.Version",
        "widgets": '.Capabilities.APIVersions.Has "example.com/v1/Widget"',
        "values": "toJson .Values",
    }
    data = "".join(f"\n  {key}: {{{{ {expression} | quote }}}}" for key, expression in seen.items())
    files = chart("shop", {"seen.yaml": config_map("seen", data)})
    files |= {"shop/a,b.yaml": {"a": 1, "b": 1, "c": 1}, "../root.yaml": {"b": 2, "c": 2}}
    output = sidecar.output(files, releaseName="mine", valueFiles=["a,b.yaml", "/root.yaml"], values="c: 3")
    expected = "mine", "shop", "v1.31.2", "true", '{"a":1,"b":2,"c":3}'
    assert parse(output)[0]["data"] == dict(zip(seen, expected, strict=True))
    assert parse(sidecar.output(env={"ARGOCD_APP_NAME": "team_cart"}))[0]["data"]["release"] == "cart"


@both_helms
def test_crds_and_hooks_are_seen(sidecar, certwire):
    objects = operator("missing")
    definition = one(objects, "CustomResourceDefinition")
    objects.remove(definition)
    output = sidecar.output(chart("shop", {"all.yaml": objects}) | {"shop/crds/widgets.yaml": [definition]})
    assert Applied(output).dialled() == {"guard.system.svc"}
    assert Applied(output).of("CustomResourceDefinition")
    rendered = sidecar.helm.run("template", "shop", sidecar.source, "--include-crds").stdout
    assert certwire.render(rendered, "--argocd-app=default/shop", "-n", "shop") == output


@pytest.fixture
def chart_repository(sidecar):
    """The URL of a Helm repository on loopback that has the chart `public`."""
    folder = write(sidecar.disk / "served", chart("public", {"map.yaml": config_map("public")}))
    sidecar.helm.run("package", "public", cwd=folder)
    sidecar.helm.run("repo", "index", folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def depending(**repositories: str) -> dict:
    dependencies = [
        {"name": name, "version": "1.0.0", "repository": url} for name, url in repositories.items()
    ]
    return chart("shop", {}, dependencies=dependencies)


@both_helms
@pytest.mark.parametrize("locked", [False, True])
def test_public_and_local_dependencies_are_fetched(sidecar, chart_repository, locked):
    files = depending(public=chart_repository, local="file://../local")
    write(sidecar.source.parent, files | chart("local", {"map.yaml": config_map("local")}))
    if locked:
        sidecar.helm.run("dependency", "update", sidecar.source)
        shutil.rmtree(sidecar.source / "charts")
    assert names(sidecar.output()) == {"public", "local"}


@both_helms
def test_a_vendored_dependency_is_not_fetched(sidecar, chart_repository):
    files = depending(private=f"{chart_repository}/absent")
    assert "commit a private dependency to charts/" in sidecar.refusal(files)
    assert names(sidecar.output(chart("shop/charts/private", {"map.yaml": config_map("private")}))) == {
        "private"
    }


def test_a_kustomization_with_a_base_elsewhere_in_the_repository(sidecar):
    files = {
        "../base/all.yaml": operator("bare"),
        "../base/kustomization.yaml": {"resources": ["all.yaml"]},
        "shop/kustomization.yaml": {"resources": ["../../base"], "commonAnnotations": {"up": UP}},
        "shop/certwire.yaml": config(disable=["rbac"]),
    }
    output = sidecar.output(files)
    assert Applied(output).dialled() == {"guard.system.svc"}
    assert "node-reader" in names(output)
    assert "does not apply to a kustomization" in sidecar.refusal(values="a: 1")


def test_plain_files_are_chosen_as_argo_cd_does(sidecar):
    files = {
        "shop/a.yaml": config_map("a").strip(),
        "shop/b.yml": f"---\n{config_map('b')}---\n",
        "shop/c.json": json.dumps(parse(config_map("c"))[0], indent="\t"),
        "shop/values.yaml": "replicas: 1",
        "shop/skipped.yaml": f"# +argocd:skip-file-rendering\n{config_map('skipped')}",
        "shop/notes.txt": config_map("notes"),
        "shop/certwire.yaml": config(),
    }
    assert all(f"name: {name}" in sidecar.output(files).replace('"', "") for name in "abc")
    assert sidecar.output().count("ConfigMap") == 3
    assert "`recurse`" in sidecar.refusal({"shop/more/d.yaml": config_map("d")})
    assert [sidecar.output(recurse=switch).count("ConfigMap") for switch in ("false", "true")] == [3, 4]


def test_cert_manager_in_the_cluster_needs_a_choice(sidecar):
    present = {"KUBE_API_VERSIONS": "v1,cert-manager.io/v1"}
    assert "guard-tls" in names(sidecar.output({"shop/all.yaml": operator("cert-manager")}))
    assert "cert-manager-present" in sidecar.refusal(env=present)
    for choice, is_issued in ("enable", True), ("disable", False):
        output = sidecar.output(env=present, config=dump(config(**{choice: ["cert-manager"]})))
        assert ("guard-tls" in names(output)) == is_issued


@pytest.mark.parametrize(
    ("files", "parameters", "said"),
    [
        (chart("shop", {}), {"helm": "skipCRDs: true"}, "`helm.skipCRDs` is unknown"),
        (chart("shop", {}), {"helm": "[]"}, "not one YAML mapping"),
        (chart("shop", {}), {"helm": "values: a", "values": "b"}, "keep one"),
        (chart("shop", {}), {"helm": "valuesObject: {}", "values": "b"}, "keep one"),
        (chart("shop", {}), {"helm": "{}", "kustomize": "{}"}, "does not apply to a chart"),
        (chart("shop", {}), {"valueFiles": ["envs/*.yaml"]}, "no value file matches"),
        ({}, {"helm": "{}"}, "Chart.yaml"),
        ({}, {"directory": "include: '['"}, "`directory.include` is not a valid glob pattern"),
        ({}, {"env": {"ARGOCD_ENV_VALUES": "a: 1"}}, "`plugin.env` sets VALUES"),
        ({"shop/a.yaml": config_map("a").replace("\nkind", "\n#kind")}, {}, "apps/shop/a.yaml"),
        (chart("shop", {"a.yaml": '{{ fail "no way" }}'}), {}, "no way"),
        (chart("shop", {}) | {"shop/v.yaml": "a: ["}, {"valueFiles": ["v.yaml"]}, "parse v.yaml"),
        (chart("shop", {}), {"valueFiles": ["absent.yaml"]}, "cannot read absent.yaml"),
        (chart("shop", {}), {"valueFiles": ["$values/a.yaml"]}, "no files from other sources"),
        (chart("shop", {}), {"valuesFiles": ["a.yaml"]}, "did you mean `valueFiles`"),
        (chart("shop", {}), {"releaseName": "--help"}, "invalid release name"),
        ({"shop/a.yaml": config_map("[")}, {}, "apps/shop/a.yaml"),
        ({"shop/a.jsonnet": "{}"}, {}, "Jsonnet"),
        ({"shop/certwire.yaml": config()}, {"config": dump(config())}, "keep one"),
        ({"shop/certwire.yaml": config(oneOff=True)}, {}, "remove `oneOff`"),
        ({}, {"config": dump(config(oneOff=True))}, "remove `oneOff`"),
        ({}, {"config": dump(config(seedFile="a.seed"))}, "unknown field"),
        ({}, {"config": dump(config(argocdApp="default/other"))}, "unknown field"),
    ],
)
def test_a_fault_is_an_error_and_never_empty_output(sidecar, files, parameters, said):
    assert said in sidecar.refusal(files, **parameters)


@pytest.mark.parametrize("variable", ["ARGOCD_APP_NAME", "ARGOCD_APP_PROJECT_NAME", "CERTWIRE_SEED_FILE"])
def test_the_sidecar_must_say_who_asks_and_have_a_seed(sidecar, variable):
    assert variable in sidecar.refusal({"shop/all.yaml": operator("bare")}, env={variable: None})
    assert variable in sidecar.refusal(env={variable: None, f"ARGOCD_ENV_{variable}": "chosen"})


@pytest.mark.parametrize("version", [None, ""])
def test_the_source_hydrator_gets_no_key_to_commit(sidecar, version):
    env = {"KUBE_VERSION": version}
    assert names(sidecar.output({"shop/all.yaml": config_map("plain")}, env=env)) == {"plain"}
    assert "sourceHydrator" in sidecar.refusal({"shop/all.yaml": operator("bare")}, env=env)
    assert "sourceHydrator" in sidecar.refusal({"shop/all.yaml": sidecar.output()}, env=env)
    assert "sourceHydrator" in sidecar.refusal(gen_ca_chart("shop"), env=env, helm="kubeVersion: 1.31.2")


def test_the_source_hydrator_gets_a_key_that_the_source_supplied(sidecar):
    key = (Path(__file__).parents[1] / "fixtures/supplied/files/ca.key").read_text()
    supplied = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "own"}, "stringData": {"key": key}}
    assert parse(sidecar.output({"shop/all.yaml": supplied}, env={"KUBE_VERSION": None})) == [supplied]


def test_renderers_do_not_inherit_the_seed(sidecar, certwire, tmp_path):
    spy = f'#!/bin/sh\nenv > "{tmp_path}/seen"\nexec "{shutil.which("kustomize")}" "$@"\n'
    write(certwire.dir / "bin", {"kustomize": spy}).joinpath("kustomize").chmod(0o755)
    env = {"CERTWIRE_SEED_FILE": None, "CERTWIRE_SEED": certwire.seed.read_text(), "no_proxy": "example.com"}
    sidecar.generate({"shop/kustomization.yaml": {"configMapGenerator": [{"name": "a"}]}}, env=env)
    seen = dict(line.split("=", 1) for line in (tmp_path / "seen").read_text().splitlines())
    assert not [name for name in seen if name.startswith(("CERTWIRE", "ARGOCD", "PYTEST"))]
    assert (seen["no_proxy"], seen["HOME"] == os.environ["HOME"]) == ("example.com", False)


@pytest.fixture
def outside(sidecar):
    """Beside the repository: a chart that is also a kustomization, values and a CA."""
    ca = pki.authority("outside")
    files = chart("outside", {"map.yaml": config_map("outside")}) | {
        "outside/ca.pem": ca.cert_pem + ca.key_pem
    }
    files |= {
        "outside/kustomization.yaml": {"resources": ["templates/map.yaml"]},
        "outside/values.yaml": {"a": 1},
    }
    return write(sidecar.disk, files) / "outside"


@pytest.mark.usefixtures("outside")
@pytest.mark.parametrize("source_path", ["apps/shop", "_cmp_server/request/apps/shop"])
def test_value_files_stay_inside(sidecar, source_path):
    env = {"ARGOCD_APP_SOURCE_PATH": source_path}
    for name in f"{UP}/outside/values.yaml", "/../../outside/values.yaml", f"{UP}/absent.yaml":
        assert OUTSIDE in sidecar.refusal(gen_ca_chart("shop"), valueFiles=[name], env=env)


def test_the_files_of_a_block_stay_inside(sidecar, outside):
    def refusal(**block):
        return sidecar.refusal(gen_ca_chart("shop"), helm=dump(block))

    assert OUTSIDE in refusal(valueFiles=[f"{UP}/outside/*.yaml"])
    assert OUTSIDE in refusal(valueFiles=[f"{UP}/outside/values.yaml"], ignoreMissingValueFiles=True)
    assert OUTSIDE in refusal(fileParameters=[{"name": "a", "path": f"{UP}/outside/ca.pem"}])
    assert "file path" in refusal(fileParameters=[{"name": f"a={outside}/ca.pem,b", "path": "Chart.yaml"}])


def test_kustomize_settings_stay_inside_and_leave_the_file_as_it_was(sidecar, outside):
    text = "# Mine\nresources: [a.yaml]\n"
    files = {"shop/kustomization.yaml": text, "shop/a.yaml": config_map("a")}
    assert names(sidecar.output(files, kustomize="namePrefix: --")) == {"--a"}
    assert OUTSIDE in sidecar.refusal(kustomize=f"components: [{UP}/outside]")
    assert "is not in or below" in sidecar.refusal(kustomize=f"patches: [{{path: {outside}/values.yaml}}]")
    assert (sidecar.source / "kustomization.yaml").read_text() == text


def test_a_subfolder_without_manifests_needs_no_choice(sidecar):
    files = {"shop/a.yaml": config_map("a"), "shop/lib/a.jsonnet": "{}"}
    files["shop/other/certwire.yaml"] = config() | {"metadata": {"name": "other"}}
    assert names(sidecar.output(files)) == {"a"}
    assert "Jsonnet" in sidecar.refusal(recurse="true")


@pytest.mark.parametrize("link", ["files/seed", "templates/more", "dangling"])
def test_links_stay_inside(sidecar, certwire, outside, link):
    write(
        sidecar.source.parent, chart("shop", {"a.yaml": config_map("a", '{a: {{ .Files.Get "files/in" }}}')})
    )
    write(sidecar.repository, {"common": "inside", "apps/shop/files/other": ""})
    (sidecar.source / "files/in").symlink_to("../../../common")
    assert parse(sidecar.output())[0]["data"] == {"a": "inside"}
    targets = {
        "files/seed": certwire.seed,
        "templates/more": outside / "templates",
        "dangling": outside / "absent",
    }
    (sidecar.source / link).symlink_to(targets[link])
    assert f"the link apps/shop/{link} {OUTSIDE}" in sidecar.refusal()


@both_helms
def test_dependencies_stay_inside(sidecar, outside):
    for path in f"{UP}/outside", outside:
        assert OUTSIDE in sidecar.refusal(depending(outside=f"file://{path}"))
    requirements = {"dependencies": depending(outside=f"file://{outside}")["shop/Chart.yaml"]["dependencies"]}
    assert OUTSIDE in sidecar.refusal(
        chart("shop", {}, apiVersion="v1") | {"shop/requirements.yaml": requirements}
    )


@both_helms
def test_a_schema_reads_no_file(sidecar, outside):
    write(outside, {"schema.json": json.dumps({"required": ["from-outside"]})})
    files = chart("shop", {"a.yaml": config_map("a")})
    files["shop/values.schema.json"] = json.dumps({"$ref": f"file://{outside}/schema.json"})
    assert names(sidecar.output(files)) == {"a"}
    assert "from-outside" in sidecar.helm.run("template", sidecar.source, check=False).stderr


@pytest.mark.usefixtures("outside")
@pytest.mark.parametrize(
    "kustomization",
    [
        f"resources: [{UP}/outside]",
        f"Bases: [{UP}/outside]",
        f"components: [{UP}/outside]",
        f"resources: [!!binary {base64.b64encode(f'{UP}/outside'.encode()).decode()}]",
        "resources: [../between]",
    ],
)
def test_bases_stay_inside(sidecar, kustomization):
    between = {"resources": [f"{UP}/outside"]}
    assert OUTSIDE in sidecar.refusal(
        {"shop/kustomization.yaml": kustomization, "between/kustomization.yaml": between}
    )


def test_kustomize_clones_nothing_from_disk_and_runs_no_function(sidecar, outside):
    clone = Repository(outside)
    clone.commit({})
    assert "not allowed" in sidecar.refusal({"shop/kustomization.yaml": {"resources": [clone.url]}})
    function = config() | {
        "metadata": {"name": "f", "annotations": {"config.kubernetes.io/function": "exec: {path: 'true'}"}}
    }
    files = {"shop/kustomization.yaml": {"transformers": ["f.yaml"]}, "shop/f.yaml": function}
    assert "remove certwire from `transformers`" in sidecar.refusal(files)


def test_the_configurations_files_stay_inside(sidecar, outside):
    def bundling(file):
        bundle = {"from": {"file": file}, "to": "ConfigMap/trust", "key": "ca.crt"}
        return {"shop/a.yaml": config_map("a"), "shop/certwire.yaml": config(bundles=[bundle])}

    assert "trust" in names(sidecar.output(bundling("../ca.pem") | {"ca.pem": pki.authority("in").cert_pem}))
    assert OUTSIDE in sidecar.refusal(bundling(f"{UP}/outside/ca.pem"))
    assert "cannot read" in sidecar.refusal(bundling(f"{outside}/ca.pem"))
    files = dict.fromkeys(["certFile", "keyFile"], f"{UP}/outside/ca.pem")
    assert OUTSIDE in sidecar.refusal(
        {"shop/certwire.yaml": config(authorities=[{"name": "a", "from": files}])}
    )
