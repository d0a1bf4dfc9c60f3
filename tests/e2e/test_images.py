"""Both images, built from their Dockerfiles and run by their real hosts."""

import json
import shutil
from contextlib import ExitStack

import pytest
import yaml

from harness.argocd import Repository
from harness.docker import Engine, docker, obstacle
from harness.docs import Reader, shown_yaml
from harness.manifests import dump, parse, secret
from harness.process import run
from harness.projects import gen_ca_chart, operator, write
from harness.repo_server_pod import ARGOCD_IMAGE, RepoServerPod
from harness.tools import EXAMPLES, Certwire
from harness.wiring import Applied

pytestmark = pytest.mark.skipif(obstacle() is not None, reason=obstacle() or "")
needs_kpt = pytest.mark.skipif(not shutil.which("kpt"), reason="kpt is not on PATH")
SECTION = "As a container"
GUARD = (EXAMPLES / "kpt/guard.yaml").read_text()


@pytest.fixture(scope="module")
def certwire(tmp_path_factory):
    return Certwire(tmp_path_factory.mktemp("certwire"))


@pytest.fixture(scope="module")
def engine():
    with ExitStack() as stack:
        yield Engine(stack)


@pytest.fixture(scope="module")
def function_image(engine, certwire):
    return engine.build("functions/kpt/Dockerfile", certwire.binary, engine.base([certwire.binary]))


@pytest.fixture
def reader(certwire, function_image, tmp_path):
    shutil.copy(certwire.seed, tmp_path / "staging.seed")
    return Reader(certwire, tmp_path, {"IMAGE": function_image})


def test_the_function_image_is_a_pipe_that_needs_no_root_and_no_disk(function_image, certwire):
    confined = "--rm", "--pull=never", "--network=none", "--read-only", "--cap-drop=ALL"
    seed = {"CERTWIRE_SEED": certwire.seed.read_text()}
    piped = docker("run", "-i", *confined, "--env=CERTWIRE_SEED", function_image, stdin=GUARD, env=seed)
    assert piped.stdout == certwire.render(GUARD)
    assert docker("inspect", "--format={{.Config.User}}", function_image).stdout == "65534:65534\n"


@needs_kpt
def test_kpt_gets_from_the_image_what_it_gets_from_the_binary(reader, certwire, tmp_path):
    contained, direct = (write(tmp_path / name, {"guard.yaml": GUARD}) for name in ("guard", "direct"))
    reader.follows("docs/kpt.md", SECTION)
    run("kpt", "fn", "eval", direct, "--exec=certwire", "--", "allow=keys-on-disk", env=certwire.env)
    got, expected = ({f.name: f.read_text() for f in package.iterdir()} for package in (contained, direct))
    assert got == expected
    assert Applied("\n---\n".join(got.values())).dialled() == {"guard.shop.svc"}


@needs_kpt
def test_a_kpt_pipeline_gives_the_image_no_seed(function_image, certwire, tmp_path):
    kptfile = yaml.safe_load((EXAMPLES / "kpt/Kptfile.in").read_text())
    kptfile["pipeline"]["mutators"] = [{"image": function_image, "configMap": {"allow": "keys-on-disk"}}]
    write(tmp_path, {"Kptfile": kptfile, "guard.yaml": GUARD})
    options = "--image-pull-policy=never", "--truncate-output=false"
    seed = {"CERTWIRE_SEED": certwire.seed.read_text()}
    failed = run("kpt", "fn", "render", tmp_path, *options, env=seed, check=False)
    assert (failed.returncode, (tmp_path / "guard.yaml").read_text()) == (1, GUARD)
    assert "seed-missing" in failed.stderr


def test_kustomize_gets_from_the_image_what_it_gets_from_the_binary(
    reader, function_image, certwire, tmp_path
):
    page, overlay = "docs/kustomize.md", shutil.copytree(EXAMPLES / "kustomize", tmp_path / "app") / "staging"
    expected = run(
        "kustomize", "build", "--enable-alpha-plugins", "--enable-exec", overlay, env=certwire.env
    ).stdout
    assert Applied(expected).dialled() == {"staging-guard.mall.svc"}

    (function,) = parse((overlay / "certwire.yaml").read_text())
    function["metadata"]["annotations"] = shown_yaml(page, SECTION)
    write(overlay, {"certwire.yaml": dump(function).replace("IMAGE", function_image)})
    assert reader.follows(page, SECTION, cwd=overlay) == expected
    seed = {"CERTWIRE_SEED": certwire.seed.read_text()}
    assert run("kubectl", "kustomize", "--enable-alpha-plugins", overlay, env=seed).stdout == expected


@pytest.fixture(scope="module")
def repository(engine):
    made = Repository(engine.folder() / "git")
    overlay = {"resources": ["all.yaml"], "namespace": "shop"}
    objects = operator("cert-manager")
    made.commit(
        gen_ca_chart("chart")
        | {"overlay/kustomization.yaml": overlay, "overlay/all.yaml": objects, "plain/guard.yaml": GUARD}
    )
    return made


@pytest.fixture(scope="module")
def pod(engine, certwire, repository):
    base = engine.base([certwire.binary], cp=shutil.which("cp"))
    image = engine.build("functions/argocd/Dockerfile", certwire.binary, base)
    patch = certwire.run("setup", "argocd", "--image", image, "--argocd-image", ARGOCD_IMAGE).stdout
    secrets = {"certwire-seed": {"seed": certwire.seed.read_text()}}
    return RepoServerPod(engine, patch, certwire.binary, secrets, repository)


@pytest.mark.parametrize("path", ["chart", "overlay", "plain"])
def test_the_sidecar_renders_each_kind_of_source(pod, repository, path):
    objects = pod.generate(repository.source(path), "shop")
    assert Applied(dump(*objects), "shop").dialled() == {"guard.shop.svc"}
    assert pod.generate(repository.source(path), "shop") == objects


def test_the_sidecars_keys_follow_from_the_mounted_seed(pod, repository, certwire):
    generated = dump(*pod.generate(repository.source("plain"), "shop"))
    piped = certwire.render(GUARD, "--argocd-app=default/shop", "--namespace=shop")
    assert secret(generated, "guard-certwire") == secret(piped, "guard-certwire")


def test_the_sidecar_runs_as_argo_cds_user_with_a_read_only_root(pod):
    (running,) = json.loads(docker("inspect", pod.containers["certwire"]).stdout)
    host = running["HostConfig"]
    assert (running["Config"]["User"], host["ReadonlyRootfs"], host["CapDrop"]) == ("999", True, ["ALL"])
