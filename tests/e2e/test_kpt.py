"""certwire in the pipeline of real kpt, which writes the answer back into the package."""

import shutil
from pathlib import Path

import pytest
import yaml

from harness.argocd import Repository
from harness.docs import Reader, blocks, shown_yaml
from harness.manifests import dump, parse
from harness.process import run
from harness.projects import WAYS, one, operator, write
from harness.tools import EXAMPLES, ROOT
from harness.wiring import Applied

SECRETS = "certwire-secrets.yaml"
ALLOWED = {"configMap": {"allow": "keys-on-disk"}}
GUARD = {"guard.system.svc"}


def kptfile(function: dict | None) -> dict:
    metadata = {"name": "test", "annotations": {"config.kubernetes.io/local-config": "true"}}
    pipeline = {} if function is None else {"mutators": [{"exec": "certwire"} | function]}
    return {"apiVersion": "kpt.dev/v1", "kind": "Kptfile", "metadata": metadata, "pipeline": pipeline}


def files(package: Path) -> dict[str, str]:
    return {str(f.relative_to(package)): f.read_text() for f in sorted(package.rglob("*")) if f.is_file()}


def applied(package: Path) -> Applied:
    return Applied("\n---\n".join(text for name, text in files(package).items() if name.endswith(".yaml")))


@pytest.fixture
def kpt(certwire):
    def running(*args, **options):
        return run("kpt", "fn", *args, "--truncate-output=false", env=certwire.env, **options)

    return running


@pytest.fixture
def render(kpt, tmp_path):
    """Adds files to the package, renders it, and returns all its files."""

    def rendering(added=None):
        kpt("render", "--allow-exec", write(tmp_path, added or {}))
        return files(tmp_path)

    return rendering


@pytest.mark.parametrize("way", WAYS)
def test_a_second_render_and_a_fresh_clone_give_the_same_files(render, certwire, tmp_path, way):
    objects = operator(way)
    first = render({"Kptfile": kptfile(ALLOWED), "all.yaml": objects})
    assert applied(tmp_path).dialled() == GUARD
    applied(tmp_path).assert_bindings_resolve()
    assert not {item["kind"] for item in applied(tmp_path).objects} & {"Certificate", "Issuer", "Job"}
    assert len(parse(first["all.yaml"])) == len(objects)
    assert (SECRETS in first) == (way != "placeholder")
    assert render() == first

    (tmp_path / SECRETS).unlink(missing_ok=True)
    assert render() == first
    certwire.env["CERTWIRE_SEED_FILE"] = None
    assert render() == first


@pytest.mark.parametrize("way", WAYS)
def test_a_fresh_clone_with_another_seed_is_refused(render, kpt, certwire, tmp_path, way):
    render({"Kptfile": kptfile(ALLOWED), "all.yaml": operator(way)})
    (tmp_path / SECRETS).unlink(missing_ok=True)
    cloned = files(tmp_path)
    certwire.seed.unlink()
    certwire.run("seed", "new", certwire.seed)
    assert "seed-changed" in kpt("render", "--allow-exec", tmp_path, check=False).stderr
    assert files(tmp_path) == cloned


@pytest.mark.parametrize("way", WAYS)
def test_a_seed_rotation_ends_with_new_keys(render, certwire, tmp_path, way):
    render({"Kptfile": kptfile(ALLOWED), "all.yaml": operator(way)})
    before = one(applied(tmp_path).objects, "Secret")
    for _ in range(3):
        certwire.run("seed", "rotate", certwire.seed)
        render()
    assert applied(tmp_path).dialled() == GUARD
    assert one(applied(tmp_path).objects, "Secret") != before


def test_a_replaced_certificate_is_still_the_source(render, tmp_path):
    first = render({"Kptfile": kptfile(ALLOWED), "all.yaml": operator("cert-manager")})
    second = render({"all.yaml": first["all.yaml"].replace("- guard.system.svc", "- other.example.com")})
    assert applied(tmp_path).dialled() == GUARD
    assert second[SECRETS] != first[SECRETS]


def test_comments_and_untouched_files_stay(render):
    guard = (
        (EXAMPLES / "kpt/guard.yaml")
        .read_text()
        .replace("kind: Deployment", "# Above\nkind: Deployment # Beside")
    )
    other = (
        "# Mine\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: other}\ndata:\n  answer: 'no' # Quoted\n"
    )
    rendered = render({"Kptfile": kptfile(ALLOWED), "guard.yaml": guard, "other.yaml": other})
    assert set(guard.splitlines()) < set(rendered["guard.yaml"].splitlines())
    assert rendered["other.yaml"] == other


@pytest.mark.parametrize(
    ("way", "function", "said"),
    [
        ("bare", {}, f"private keys into {SECRETS}"),
        ("placeholder", {}, "private keys into all.yaml"),
        ("bare", {"configMap": {"alow": "keys-on-disk"}}, "`allow`"),
        ("bare", {"exec": "certwire --seed-file /nonexistent"} | ALLOWED, "bad-seed"),
        ("bare", {"exec": "certwire --no-such-flag"}, "--no-such-flag"),
    ],
)
def test_a_failure_says_why_and_changes_no_file(kpt, tmp_path, way, function, said):
    before = files(write(tmp_path, {"Kptfile": kptfile(function), "all.yaml": operator(way)}))
    failed = kpt("render", "--allow-exec", tmp_path, check=False)
    assert failed.returncode != 0
    assert said in failed.stderr
    assert files(tmp_path) == before


@pytest.mark.parametrize(("way", "warns"), [("bare", False), ("placeholder", True)])
def test_once_allowed_only_a_key_in_the_packages_own_files_is_a_warning(kpt, tmp_path, way, warns):
    write(tmp_path, {"Kptfile": kptfile(ALLOWED), "all.yaml": operator(way)})
    for _ in range(2):
        assert ("keys-on-disk" in kpt("render", "--allow-exec", tmp_path).stderr) == warns


def test_a_refusal_returns_the_items_with_results(certwire):
    items = operator("bare")
    given = {"apiVersion": "config.kubernetes.io/v1", "kind": "ResourceList", "items": items}
    failed = certwire.run(stdin=dump(given), env={"CERTWIRE_SEED_FILE": None}, check=False)
    answer = yaml.safe_load(failed.stdout)
    assert (failed.returncode, answer["items"]) == (2, items)
    assert [(r["severity"], r["tags"]["code"]) for r in answer["results"]] == [("error", "seed-missing")]


def test_the_typed_configuration(render, tmp_path):
    config = shown_yaml("docs/kpt.md", "Configuration")
    package = {"Kptfile": kptfile({"configPath": "certwire.yaml"}), "certwire.yaml": config}
    first = render(package | {"all.yaml": operator("bare")})
    assert applied(tmp_path).dialled() == GUARD
    assert len(parse(first[SECRETS])) == 2
    assert render() == first


def test_eval_with_and_without_a_configuration(kpt, tmp_path):
    write(tmp_path, {"all.yaml": operator("bare")})
    kpt("eval", tmp_path, "--exec", "certwire --allow keys-on-disk")
    first = files(tmp_path)
    assert applied(tmp_path).dialled() == GUARD
    assert SECRETS in first
    kpt(
        "eval",
        tmp_path,
        "--exec",
        "certwire",
        "--fn-config",
        write(
            tmp_path.with_suffix(".config"),
            {
                "map.yaml": {
                    "apiVersion": "v1",
                    "kind": "ConfigMap",
                    "metadata": {"name": "map"},
                    "data": ALLOWED["configMap"],
                }
            },
        )
        / "map.yaml",
    )
    second = files(tmp_path)
    assert "certwire.dev/configured" in second[SECRETS]
    lines = second[SECRETS].splitlines(keepends=True)
    assert second | {SECRETS: "".join(line for line in lines if "/configured" not in line)} == first


@pytest.mark.parametrize("way", ["bare", "cert-manager"])
@pytest.mark.parametrize(("outer", "inner"), [(ALLOWED, None), (None, ALLOWED), (ALLOWED, ALLOWED)])
def test_subpackages(render, tmp_path, way, outer, inner):
    first = render({"Kptfile": kptfile(outer), "sub/Kptfile": kptfile(inner), "sub/all.yaml": operator(way)})
    assert applied(tmp_path).dialled() == GUARD
    (secrets,) = (name for name in first if name.endswith(SECRETS))
    assert render() == first
    (tmp_path / secrets).unlink()
    assert render() == first


def test_a_package_with_nothing_in_it(render):
    assert list(render({"Kptfile": kptfile({})})) == ["Kptfile"]


def test_the_repository_is_a_package_to_put_manifests_into(certwire, tmp_path):
    upstream = Repository(tmp_path / "certwire.git")
    for name in run("git", "ls-files", "-z", cwd=ROOT).stdout.strip("\0").split("\0"):
        (upstream.dir / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, upstream.dir / name)
    upstream.commit({})
    reader = Reader(certwire, tmp_path, {"REPOSITORY": upstream.url, "CERTWIRE_SEED_FILE": certwire.seed})
    fetching, rendering = blocks("docs/kpt.md", "As a package", "sh")
    reader.types(fetching)
    package = Repository(tmp_path / "shop")
    # A folder of the user's counts even if it has the name of one of certwire's.
    guard = (package.dir / "manifests/guard.yaml").read_text()
    package.commit({"manifests/functions/door.yaml": guard.replace("guard", "door")})

    def changed() -> set[str]:
        return set(run("git", "diff", "--name-only", cwd=package.dir).stdout.split())

    with pytest.raises(AssertionError, match="keys-on-disk"):
        reader.types(rendering)
    assert changed() == set()
    assert not list(package.dir.rglob(SECRETS))
    config = (package.dir / "certwire.yaml").read_text()
    package.commit({"certwire.yaml": config.replace("allow: []", "allow: [keys-on-disk]")})
    reader.types(rendering)
    assert changed() == {"manifests/guard.yaml", "manifests/functions/door.yaml"}
    assert run("git", "ls-files", "--others", "--exclude-standard", cwd=package.dir).stdout == ""
    resources = run("kpt", "fn", "source", "--output=unwrap", package.dir).stdout
    assert Applied(resources).dialled() == {"guard.shop.svc", "door.shop.svc"}


def test_the_example(certwire, tmp_path):
    Reader(certwire, tmp_path).follows(
        "examples/kpt/README.md", "A webhook in a kpt package", cwd=EXAMPLES / "kpt"
    )
    assert applied(tmp_path / "guard").dialled() == {"guard.shop.svc"}
    run("git", "init", "-q", tmp_path / "guard")
    run("git", "check-ignore", SECRETS, cwd=tmp_path / "guard")


def test_the_documented_commands(certwire, tmp_path):
    page, reader = "docs/kpt.md", Reader(certwire, tmp_path)
    example = yaml.safe_load((EXAMPLES / "kpt/Kptfile.in").read_text())
    assert shown_yaml(page, "In a pipeline") == {"pipeline": example["pipeline"]}
    reader.follows(page, "In a pipeline")
    assert applied(tmp_path / "guard").dialled() == {"guard.shop.svc"}

    (tmp_path / "guard" / SECRETS).unlink()
    printed = reader.follows(
        page, "Without writing keys", env={"CERTWIRE_SEED_FILE": tmp_path / "staging.seed"}
    )
    assert Applied(printed).dialled() == {"guard.shop.svc"}
    assert SECRETS not in files(tmp_path / "guard")
