"""A real repo-server renders each application itself and, once it is rewritten, through the plugin."""

import json
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from harness.argocd import RepoServer, Repository, application
from harness.manifests import dump, parse
from harness.projects import chart, operator
from harness.tools import Certwire, Helm


def config_map(name: str, **data) -> dict:
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}


SEEN = """
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}, namespace: {{ .Release.Namespace }}}
data:
  values: {{ toJson .Values | quote }}
  version: {{ .Capabilities.KubeVersion.Version }}
  widgets: "{{ .Capabilities.APIVersions.Has "example.com/v1" }}"
  gadgets: "{{ .Capabilities.APIVersions.Has "example.com/v2" }}"
"""
TEST_HOOK = config_map("test") | {"metadata": {"name": "test", "annotations": {"helm.sh/hook": "test"}}}
POD = {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "web", "image": "web:1"}]}}
WEB = {
    "apiVersion": "apps/v1",
    "kind": "Deployment",
    "metadata": {"name": "web", "labels": {"tier": "old"}, "annotations": {"note": "old"}},
    "spec": {"replicas": 1, "selector": {"matchLabels": {"app": "web"}}, "template": POD},
}
PAUSE = {"patch": "- {op: add, path: /spec/paused, value: true}", "target": {"kind": "Deployment"}}
ESCAPED = json.dumps(config_map("escaped", url="a/b", face="\N{GRINNING FACE}", on="yes")).replace("/", r"\/")
LAYERS = ["envs/a.yaml", "envs/z.yaml", "envs/deep/b.yaml"]
FILES = {
    **chart("chart", {"seen.yaml": SEEN, "test.yaml": TEST_HOOK}),
    "chart/values.yaml": {"size": "default", "list": ["x"], "gone": 1},
    "chart/crds/a.yaml": config_map("from-crds"),
    "chart/shop.yaml": {"size": "shop"},
    "chart/motd,1.txt": "two\nlines, and a comma\n",
    **{f"chart/{name}": {"last": name, name: True} for name in LAYERS},
    "common.yaml": {"size": "common"},
    **chart(
        "parent", {}, dependencies=[{"name": "chart", "version": "1.0.0", "repository": "file://../chart"}]
    ),
    **chart("off", {"none.yaml": "{{ if .Values.enabled }}a: b{{ end }}"}),
    **chart("both", {"a.yaml": config_map("by-helm")}),
    "both/kustomization.yaml": {"resources": ["own.yaml"]},
    "both/own.yaml": config_map("by-kustomize"),
    "base/web.yaml": WEB,
    "base/kustomization.yaml": {"resources": ["web.yaml"]},
    "overlay/kustomization.yaml": {"resources": ["../base"], "namePrefix": "own-", "patches": [PAUSE]},
    "overlay/more.yaml": {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}}
    | {"spec": {"minReadySeconds": 5}},
    "extra/kustomization.yaml": {
        "apiVersion": "kustomize.config.k8s.io/v1alpha1",
        "kind": "Component",
        "configMapGenerator": [{"name": "extra", "literals": ["a=b"]}],
    },
    "plain/a.yaml": config_map("a"),
    "plain/b.yml": [config_map("b1"), config_map("b2")],
    "plain/skipped.yaml": "# +argocd:skip-file-rendering\n" + dump(config_map("skipped")),
    "plain/sub/c.yaml": config_map("c"),
    "plain/sub/certwire.yaml": config_map("named-like-the-configuration"),
    "plain/sub/deep/d.json": json.dumps(config_map("d")),
    "json/a.json": ESCAPED,
    "json/b.yaml": ESCAPED.replace("escaped", "in-a-yaml-file"),
    "json/list.json": json.dumps({"apiVersion": "v1", "kind": "List", "items": [config_map("item")]}),
    "mixed/a.yaml": config_map("a"),
    "mixed/notes.yaml": "required: [apiVersion, kind, metadata]\n",
    "mixed/sequence.yaml": "- apiVersion\n- kind\n- metadata\n",
    "mixed/broken.yaml": "a: [\n",
    "mixed/lib/a.jsonnet": "{}",
    "empty/README.md": "Nothing yet",
    "webhook/all.yaml": operator("missing"),
}


def helm(**block) -> dict:
    return {"path": "chart", "helm": block}


def kustomize(**block) -> dict:
    return {"path": "overlay", "kustomize": block}


def directory(**block) -> dict:
    return {"path": "plain", "directory": block}


def setting(*pairs: str, **more) -> list[dict]:
    return [dict(zip(("name", "value"), pair.split("=", 1), strict=True)) | more for pair in pairs]


SOURCES = {
    "chart": {"path": "chart"},
    "dependency": {"path": "parent"},
    "release": helm(releaseName="mine", namespace="other", version="v3", skipSchemaValidation=True),
    "values": helm(valueFiles=["shop.yaml", "/common.yaml"], values="list: [y]\ngone: null\n"),
    "values-object": helm(
        values="ignored: true",
        valuesObject={"a": {"on": "no", "n": 12345678, "f": 1.5, "s": "010", "t": "a\n b\n"}, "gone": None},
    ),
    "parameters": helm(
        values="size: weaker",
        parameters=setting(
            "size=3", "a.b=x,y", r"c=x\,y", "list={p,q}", r"d\.e=true", "f[1]=g=h", "gone=null"
        )
        + setting("text=3", forceString=True),
    ),
    "variables": helm(
        valueFiles=["$ARGOCD_APP_NAME.yaml"],
        parameters=setting(
            "a=${ARGOCD_APP_PROJECT_NAME}-$ARGOCD_APP_REVISION_SHORT",
            "b=$$5 $1x $ ${} $",
            "c=$CERTWIRE_SEED_FILE$PATH",
        ),
    ),
    "file-parameters": helm(
        fileParameters=[{"name": "a.motd", "path": "motd,1.txt"}, {"name": "b", "path": "/common.yaml"}]
    ),
    "glob": helm(valueFiles=["envs/*.yaml"]),
    "deep-glob": helm(valueFiles=["envs/**/*.yaml"]),
    "glob-and-name": helm(valueFiles=["envs/z.yaml", "envs/*.yaml"]),
    "missing-files": helm(valueFiles=["no.yaml", "no/*.yaml", "shop.yaml"], ignoreMissingValueFiles=True),
    "skip-crds": helm(skipCrds=True),
    "skip-tests": helm(skipTests=True),
    "capabilities": helm(kubeVersion="v1.29.3-vendor.1", apiVersions=["example.com/v2"]),
    "empty-chart": {"path": "off"},
    "both": {"path": "both"},
    "both-as-chart": {"path": "both", "helm": {"releaseName": "mine"}},
    "both-as-directory": {"path": "both", "directory": {"include": "own.yaml"}},
    "overlay": {"path": "overlay"},
    "names": kustomize(namePrefix="a-", nameSuffix="-z", namespace="other"),
    "images": kustomize(
        images=["web=example.com/web:$ARGOCD_APP_REVISION_SHORT"], replicas=[{"name": "web", "count": 3}]
    ),
    "labels": kustomize(
        commonLabels={"app": "$ARGOCD_APP_NAME"}, commonAnnotations={"a": "$ARGOCD_APP_NAME: b"}
    ),
    "label-options": kustomize(
        commonLabels={"tier": "new"},
        labelWithoutSelector=True,
        labelIncludeTemplates=True,
        forceCommonLabels=True,
        commonAnnotations={"note": "$ARGOCD_APP_NAME"},
        commonAnnotationsEnvsubst=True,
        forceCommonAnnotations=True,
    ),
    "patches": kustomize(
        patches=[{"path": "more.yaml"}, PAUSE | {"patch": PAUSE["patch"].replace("true", "false")}]
    ),
    "components": kustomize(components=["../extra", "../absent"], ignoreMissingComponents=True),
    "folder": {"path": "plain"},
    "recurse": directory(recurse=True),
    "include": directory(recurse=True, include="{a.yaml,sub/*.json}"),
    "exclude": directory(recurse=True, exclude="**/*.yaml"),
    "include-and-exclude": directory(include="*.y*ml", exclude="[a]*"),
    "json": {"path": "json"},
    "not-manifests": {"path": "mixed"},
    "empty-folder": {"path": "empty"},
}


@pytest.fixture(scope="module")
def argo(tmp_path_factory):
    certwire = Certwire(tmp_path_factory.mktemp("certwire"))
    # The major version that this Argo CD comes with.
    (certwire.dir / "bin/helm").symlink_to(Helm(3, certwire.dir).binary)
    repository = Repository(tmp_path_factory.mktemp("repository"))
    repository.commit(FILES)
    with ExitStack() as stack:
        yield SimpleNamespace(certwire=certwire, repository=repository, server=RepoServer(stack, certwire))


def both_renders(argo, source: dict, apis=("v1", "example.com/v1")) -> list[list[dict]]:
    source = {"repoURL": argo.repository.url, "targetRevision": "main"} | source
    rewritten = argo.certwire.run("setup", "argocd", "--application=-", stdin=dump(application(source)))
    with_plugin = parse(rewritten.stdout)[0]["spec"]["source"]
    assert with_plugin["plugin"]["name"] == "certwire"
    renders = (map(json.loads, argo.server.generate(it, "shop", apis=apis)) for it in (source, with_plugin))
    return [sorted(objects, key=lambda o: (o["kind"], o["metadata"]["name"])) for objects in renders]


@pytest.mark.parametrize("name", SOURCES)
def test_the_plugin_gives_what_argo_cd_gives(argo, name):
    own, plugins = both_renders(argo, SOURCES[name])
    assert plugins == own
    assert bool(own) != name.startswith("empty")


def test_a_webhook_differs_only_in_what_certwire_edits(argo):
    own, plugins = both_renders(argo, {"path": "webhook"})
    edited = argo.certwire.render(dump(*own), "--argocd-app=default/shop", "-n", "shop")
    assert plugins != own
    assert plugins == sorted(parse(edited), key=lambda o: (o["kind"], o["metadata"]["name"]))


def test_three_thousand_api_versions(argo):
    apis = [f"group-{number}.example.com/v1/Widget" for number in range(3000)]
    own, plugins = both_renders(argo, {"path": "chart"}, apis)
    assert plugins == own


def test_argo_cd_starts_no_plugin_with_more_than_128_kib_of_api_versions(argo):
    apis = [f"group-{number}.a-rather-long-name.example.com/v1/Widget" for number in range(3000)]
    with pytest.raises(AssertionError, match=r"fork/exec \S*certwire: argument list too long"):
        argo.server.generate(argo.repository.source("chart"), "shop", apis=apis)
