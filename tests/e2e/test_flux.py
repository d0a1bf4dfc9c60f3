"""`export --manifests` with real sops, age and `flux build`, and the recipes of docs/flux.md."""

import base64
import shutil
from pathlib import Path

import pytest

from harness import pki, probes
from harness.docs import Reader, blocks
from harness.manifests import dump, find, new_definition, new_secret, parse, secret
from harness.pod import Pod
from harness.process import run
from harness.release import CHART
from harness.tools import EXAMPLES, Helm

PAGE = "docs/flux.md"
WEBHOOK = (EXAMPLES / "webhook/manifests.yaml").read_text()
LOGIN = new_secret("login", {"password": "open sesame", "note_unencrypted": "open barley", "empty": ""})
LOGIN_FILE = "secret_shop_login.yaml"


def new(kind: str, name: str, hook: str | None = None, api_version="v1", **fields) -> dict:
    metadata = {"name": name} | ({"annotations": {"helm.sh/hook": hook}} if hook else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata} | fields


class Repository:
    """A folder with a `.sops.yaml`. certwire is never given the key that decrypts."""

    def __init__(self, certwire, root: Path):
        self.certwire, self.root, self.out = certwire, root, root / "out"
        self.encrypt_for("first.key")

    def encrypt_for(self, key: str, **rule):
        self.key = self.root / key
        run("age-keygen", "-o", self.key)
        rule["age"] = run("age-keygen", "-y", self.key).stdout.strip()
        (self.root / ".sops.yaml").write_text(dump({"creation_rules": [rule]}))

    def export(self, *objects, args=(), base=WEBHOOK, **options):
        words = "export", "--manifests", "--out=out", "--namespace=shop", *args
        return self.certwire.run(*words, stdin=base + dump(*objects), cwd=self.root, **options)

    def refuses(self, saying: str, *objects, **options) -> str:
        before = self.files()
        result = self.export(*objects, check=False, **options)
        assert result.returncode in (1, 2)
        assert not result.stdout
        assert saying in " ".join(result.stderr.split())
        assert self.files() == before
        return result.stderr

    def files(self) -> dict[str, tuple[str, int]]:
        """The text of each, and its inode, which a rewrite changes."""
        return {file.name: (file.read_text(), file.stat().st_ino) for file in self.out.glob("*")}

    def changed_by(self, *objects, **options) -> set[str]:
        before = self.files()
        self.export(*objects, **options)
        return {name for name, _ in before.items() ^ self.files().items()}

    def decrypted(self, name: str) -> str:
        return run("sops", "decrypt", self.out / name, env={"SOPS_AGE_KEY_FILE": self.key}).stdout


@pytest.fixture
def repository(certwire, tmp_path):
    return Repository(certwire, tmp_path)


def test_the_documented_export_builds_decrypts_and_answers(cluster, certwire, tmp_path):
    shutil.copytree(CHART, tmp_path / "chart")
    cluster.namespace("flux-system")
    reader = Reader(certwire, tmp_path, Helm(4, tmp_path, cluster).env)
    reader.follows(PAGE, "Set up", "Export", cwd=tmp_path)
    (tmp_path / "apps/ledger/namespace.yaml").write_text(dump(new("Namespace", "ledger")))
    again = reader.follows(PAGE, "Export", cwd=tmp_path)
    assert again == "Unchanged: 5 of 5 files\n"

    (tmp_path / "ledger.yaml").write_text(blocks(PAGE, "Export", "yaml")[0])
    build = "flux build kustomization ledger --path apps/ledger --kustomization-file ledger.yaml --dry-run"
    built = parse(reader.types(build, cwd=tmp_path))
    assert len(built) == 6

    # `flux build` hides the entries, so the Secrets are decrypted with the key that the cluster was given.
    key = cluster.api.entries("Secret", "flux-system", "sops-age")["staging.agekey"].decode()
    files = (tmp_path / "apps/ledger").glob("secret_*")
    secrets = [parse(run("sops", "decrypt", file, env={"SOPS_AGE_KEY": key}).stdout)[0] for file in files]
    others = sorted(
        (item for item in built if item["kind"] != "Secret"), key=lambda it: it["kind"] != "Namespace"
    )
    cluster.apply(dump(*others, *secrets))
    with Pod(cluster, "ledger", "Deployment/guard") as pod, cluster.egress.only(pod):
        probes.assert_succeeds(probes.admission, cluster, "ledger")


def test_a_file_changes_only_with_its_content_or_recipients(repository, certwire):
    repository.export(LOGIN)
    assert repository.changed_by(LOGIN) == set()
    changed = new_secret("login", {"password": "open wheat"})
    assert repository.changed_by(changed) == {LOGIN_FILE}
    repository.encrypt_for("second.key")
    assert repository.changed_by(changed) == {LOGIN_FILE, "secret_shop_guard-certwire.yaml"}

    file = repository.out / LOGIN_FILE
    file.write_text(file.read_text().replace("data:", "data:A", 1))
    assert repository.changed_by(changed) == {LOGIN_FILE}
    body = file.read_text().split("\n", 2)[2]
    for _ in range(3):
        certwire.run("seed", "rotate", certwire.seed)
        assert "secret_shop_guard-certwire.yaml" in repository.changed_by(changed)
        assert file.read_text().endswith(body)
    assert secret(repository.decrypted(LOGIN_FILE), "login") == {"password": b"open wheat"}


def test_only_its_own_files_are_removed_or_replaced(repository):
    repository.export(LOGIN)
    shutil.copy(repository.out / LOGIN_FILE, repository.out / "copy.yaml")
    (repository.out / "configmap_shop_mine.yaml").write_text(dump(new("ConfigMap", "mine")))
    assert repository.changed_by() == {LOGIN_FILE}
    assert LOGIN_FILE not in repository.files()
    repository.refuses("certwire did not write it", new("ConfigMap", "mine"))
    repository.refuses("the export of the install `shop`", args=["--instance=second"])
    repository.refuses("none of these objects", new("ConfigMap", "other"), base="")
    repository.refuses("the input is empty", base="")


@pytest.mark.parametrize("rule", [{}, {"encrypted_regex": "^password$"}], ids=["all", "too-few"])
def test_every_entry_is_encrypted_and_the_names_are_not(repository, rule):
    repository.encrypt_for("second.key", path_regex="^out/secret_", **rule)
    copy = {"kubectl.kubernetes.io/last-applied-configuration": "open sesame"}
    repository.export(LOGIN | {"metadata": {"name": "login", "annotations": copy}})
    text = repository.files()[LOGIN_FILE][0]
    assert "open " not in text
    assert find(text, "Secret", "login")["metadata"]["namespace"] == "shop"
    assert find(repository.decrypted(LOGIN_FILE), "Secret", "login")["stringData"] == LOGIN["stringData"]


def test_nothing_is_written_unless_every_secret_can_be_encrypted(repository, certwire):
    repository.encrypt_for("second.key", path_regex="guard")
    repository.refuses("cannot encrypt Secret/shop/login", LOGIN)
    repository.refuses("sops", env={"PATH": certwire.dir / "bin"})
    repository.refuses("seed-missing", LOGIN, base="", env={"CERTWIRE_SEED_FILE": None})
    assert not repository.out.exists()


def test_a_key_outside_a_secrets_entries_is_refused(repository):
    key = pki.authority("supplied").key_pem
    unparsed = key.replace("PRIVATE KEY", "OPENSSH PRIVATE KEY").replace("\nM", "\nA")
    for holder in (
        new("ConfigMap", "holder", data={"settings": f"key: |\n{key}"}),
        new("ConfigMap", "holder", binaryData={"key": base64.b64encode(unparsed.encode()).decode()}),
        new("Widget", "holder", api_version="example.com/v1", spec={"keys": [unparsed]}),
        LOGIN | {"metadata": {"name": "holder", "annotations": {"key": key}}},
    ):
        said = repository.refuses("key-outside-secret", holder, args=["--allow=key-outside-secret"])
        assert key.splitlines()[2] not in said
    example = "-----BEGIN PRIVATE KEY-----\n(paste your own key here)\n-----END PRIVATE KEY-----"
    repository.export(new("ConfigMap", "help", data={"example": example}))


def test_hooks_that_flux_would_run_at_the_wrong_time_are_refused_or_skipped(repository):
    timed = [
        new("Job", "clean-up", "pre-delete", "batch/v1"),
        new("Job", "migrate", "pre-upgrade", "batch/v1"),
        new("Pod", "smoke", "test"),
        new("ServiceAccount", "cleaner", "post-delete"),
    ]
    early = new("ConfigMap", "settings", "pre-install", data={"is": "early"})
    plain = [
        new("ConfigMap", "settings", data={"is": "final"}),
        early,
        new("ConfigMap", "hook", "post-install"),
    ]
    said = repository.refuses("--skip-hooks", *timed, *plain)
    assert all(hook["metadata"]["name"] in said for hook in timed)
    assert repository.export(*timed, *plain, args=["--skip-hooks"]).stdout.count("Left out") == len(timed)
    files = repository.files()
    assert not [name for name in files if name.startswith(("job", "pod", "serviceaccount_shop_cleaner"))]
    assert "final" in files["configmap_shop_settings.yaml"][0]
    assert "configmap_shop_hook.yaml" in files


def test_each_object_of_several_files_gets_a_file_of_its_own(repository):
    names = ["a:b", "a-b", "A-b", "../a", "x" * 253]
    roles = [new("Role", name, api_version="rbac.authorization.k8s.io/v1") for name in names]
    definition = new_definition("example.com/v1", "Widget")
    (repository.root / "more.yaml").write_text(
        dump({"apiVersion": "v1", "kind": "List", "items": roles}, definition)
    )
    repository.export(args=["-", "more.yaml"])
    written = [item for text, _ in repository.files().values() for item in parse(text)]
    assert sorted(item["metadata"]["name"] for item in written if item["kind"] == "Role") == sorted(names)
    assert definition in written
    twins = [new("ConfigMap", "twin", data={"is": which}) for which in ("one", "other")]
    repository.refuses("defined twice", *twins)
