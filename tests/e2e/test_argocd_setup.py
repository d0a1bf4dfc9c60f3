"""`certwire setup argocd`, with no cluster."""

import pytest
import yaml

from harness.argocd import application
from harness.manifests import dump, parse

SOURCE = {"repoURL": "https://example.com/shop.git", "path": "shop"}


def rewrite(certwire, text: str, **options):
    file = certwire.dir / "application.yaml"
    file.write_text(text)
    return certwire.run("setup", "argocd", "--application", file, **options)


def test_only_the_source_changes_and_only_once(certwire):
    block = {"valuesObject": {"openAPIV3Schema": {"a": "1"}}, "skipCrds": True}
    before = application(SOURCE | {"helm": block}, syncPolicy={"automated": {"prune": True}})
    other = "---\n# Stays\napiVersion: v1\nkind: Namespace\nmetadata: {name:  shop}\n"
    output = rewrite(certwire, dump(before) + other).stdout
    assert output.endswith(other)
    assert rewrite(certwire, output).stdout == output
    after = parse(output)[0]
    (parameter,) = after["spec"]["source"].pop("plugin")["parameters"]
    assert (parameter["name"], yaml.safe_load(parameter["string"])) == ("helm", block)
    assert after == before | {"spec": before["spec"] | {"source": SOURCE}}


def test_each_source_of_a_list_is_rewritten_but_for_a_bare_ref(certwire):
    ref, packaged = {"repoURL": "r", "ref": "values"}, {"repoURL": "r", "chart": "shop"}
    listed = application(
        None, sources=[ref, packaged | {"helm": {}}, SOURCE | {"directory": {"jsonnet": {}}}]
    )
    output = rewrite(certwire, dump({"apiVersion": "v1", "kind": "List", "items": [listed]})).stdout
    shallow = {"name": "certwire", "parameters": [{"name": "recurse", "string": "false"}]}
    expected = [ref, packaged | {"plugin": {"name": "certwire"}}, SOURCE | {"plugin": shallow}]
    assert parse(output)[0]["spec"]["sources"] == expected


@pytest.mark.parametrize(
    ("source", "named"),
    [
        ({"helm": {"valueFiles": ["$values/a.yaml"]}}, "helm.valueFiles"),
        ({"helm": {"valueFiles": ["https://example.com/a.yaml"]}}, "helm.valueFiles"),
        ({"helm": {"valueFiles": ["$ARGOCD_APP_SOURCE_REPO_URL/a.yaml"]}}, "helm.valueFiles"),
        ({"helm": {"fileParameters": [{"name": "a", "path": "$values/a"}]}}, "helm.fileParameters"),
        ({"helm": {"passCredentials": True}}, "helm.passCredentials"),
        ({"helm": {"passCredentials": True, "version": "v2"}}, "helm.version"),
        ({"helm": {"releaseName": "{{ randAlpha 5 }}"}}, "helm.releaseName"),
        ({"helm": {"fromTheFuture": True}}, "helm.fromTheFuture"),
        ({"helm": {"skipCrds": "hunter2"}}, "helm.skipCrds"),
        ({"helm": {"values": "a: " + "b" * 140_000}}, "128 KiB"),
        ({"kustomize": {"version": "v4"}}, "kustomize.version"),
        ({"kustomize": {"apiVersions": ["v1"]}}, "kustomize.apiVersions"),
        ({"directory": {"jsonnet": {"libs": ["vendor"]}}}, "directory.jsonnet"),
        ({"plugin": {"name": "other"}}, "another plugin"),
        ({"helm": {"skipCrds": True}, "directory": {"recurse": True}}, "more than one"),
    ],
)
def test_what_cannot_be_carried_over_is_refused_by_name(certwire, source, named):
    failed = rewrite(certwire, dump(application(SOURCE), application(SOURCE | source)), check=False)
    assert (failed.returncode in (1, 2), failed.stdout) == (True, "")
    assert named in failed.stderr
    assert "hunter2" not in failed.stderr


def test_a_hydrated_application_and_a_file_without_one_are_refused(certwire):
    hydrated = application(None, sourceHydrator={"drySource": SOURCE})
    assert "sourceHydrator" in rewrite(certwire, dump(hydrated), check=False).stderr
    assert "no Argo CD Application" in rewrite(certwire, "a: b", check=False).stderr


def test_the_patch_needs_the_repo_servers_image(certwire):
    env = {"PATH": certwire.dir / "bin"}
    assert "--argocd-image" in certwire.run("setup", "argocd", env=env, check=False).stderr
    patch = certwire.run("setup", "argocd", "--image=own:1", "--argocd-image=argo:2", env=env).stdout
    pod = parse(patch)[0]["spec"]["template"]["spec"]
    assert [it["image"] for it in pod["initContainers"] + pod["containers"]] == ["own:1", "argo:2"]
