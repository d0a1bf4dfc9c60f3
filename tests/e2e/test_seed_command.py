"""The seed from a secret manager, and the recipes for it in docs/configuration.md."""

import pytest

from harness.docs import Reader, blocks
from harness.manifests import secret
from harness.process import run
from harness.release import CHART
from harness.tools import EXAMPLES, Helm

PAGE = "docs/configuration.md"
WEBHOOK = (EXAMPLES / "webhook/manifests.yaml").read_text()
NO_FILE = {"CERTWIRE_SEED_FILE": None}


def script(path, body: str):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o700)
    return path


def test_the_documented_seed_lives_and_rotates_under_sops(certwire, tmp_path):
    run("age-keygen", "-o", tmp_path / "age.key")
    recipient = run("age-keygen", "-y", tmp_path / "age.key").stdout.strip()
    env = {"SOPS_AGE_RECIPIENTS": recipient, "SOPS_AGE_KEY_FILE": tmp_path / "age.key"}
    make, rotate = blocks(PAGE, "The seed", "sh")
    (tmp_path / "manifests.yaml").write_text(WEBHOOK)
    render = "n=$((n + 1)); certwire seed show >> shown; certwire < manifests.yaml > out-$n.yaml\n"
    Reader(certwire, tmp_path, env).types("n=0\n" + make + render + (rotate + render) * 3, cwd=tmp_path)

    keys = [
        secret((tmp_path / f"out-{n}.yaml").read_text(), "guard-certwire")["tls.key"] for n in (1, 2, 3, 4)
    ]
    assert keys[0] == keys[1] != keys[2] == keys[3]
    shown = (tmp_path / "shown").read_text().splitlines()
    assert len(set(shown)) == 4
    assert "step 1 of 3" in shown[1]
    assert "step 2 of 3" in shown[2]
    assert "certwire seed." not in (tmp_path / "staging.seed.sops").read_text()


def test_words_are_quoted_as_in_a_shell_and_a_flag_wins(certwire, tmp_path):
    (tmp_path / "a $b; c").write_text(certwire.seed.read_text())
    call = "--seed-command=cat - 'a $b; c'"
    output = certwire.run(call, stdin=WEBHOOK, cwd=tmp_path, env={"CERTWIRE_SEED_FILE": "missing"})
    assert output.stdout == certwire.render(WEBHOOK)


@pytest.mark.parametrize(
    ("command", "saying"),
    [
        ("sh -c 'cat $0; exit 1' {file} t0ken", "`sh` failed"),
        ("true t0ken", "holds no usable seed"),
        ("echo t0ken", "holds no usable seed"),
        ("{seed}", "cannot run"),
        ("TOKEN=t0ken cat {file}", "`env`"),
        ("cat 't0ken", "inside quotes"),
        (" ", "is empty"),
    ],
)
def test_a_command_that_gives_no_seed_is_an_error_that_shows_no_secret(certwire, command, saying):
    seed = certwire.seed.read_text().split()[-1]
    env = NO_FILE | {"CERTWIRE_SEED_COMMAND": command.format(file=certwire.seed, seed=seed)}
    result = certwire.run(stdin=WEBHOOK, env=env, check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert saying in result.stderr
    assert seed not in result.stderr
    assert "t0ken" not in result.stderr


def test_two_variables_are_an_error(certwire):
    result = certwire.run(stdin=WEBHOOK, env={"CERTWIRE_SEED_COMMAND": "true"}, check=False)
    assert result.returncode == 2
    assert "both CERTWIRE_SEED_FILE and CERTWIRE_SEED_COMMAND" in result.stderr


@pytest.mark.parametrize("major", [3, 4])
def test_helms_hosts_run_the_command_and_keep_it_from_helm(certwire, tmp_path, major):
    helm = Helm(major, tmp_path)
    words = "template", "demo", CHART, "-n", "shop"
    expected = secret(helm.run(*words, through=certwire).stdout, "guard-tls")
    env = helm.env | certwire.env | NO_FILE | {"CERTWIRE_SEED_COMMAND": f"cat {certwire.seed}"}
    assert (
        secret(run(helm.binary, *words, "--post-renderer=certwire", env=env).stdout, "guard-tls") == expected
    )

    env["HELM_BIN"] = script(tmp_path / "helm", f'env >> {tmp_path}/seen; exec {helm.binary} "$@"')
    assert secret(certwire.run("helm", *words, env=env).stdout, "guard-tls") == expected
    assert "CERTWIRE_SEED" not in (tmp_path / "seen").read_text()


def test_under_argo_cd_the_command_does_not_run_in_the_repository(certwire, tmp_path):
    (tmp_path / "manifests.yaml").write_text(WEBHOOK)
    env = {"ARGOCD_APP_NAME": "guard", "ARGOCD_APP_PROJECT_NAME": "shop", "ARGOCD_APP_NAMESPACE": "shop"}
    env |= {"ARGOCD_APP_SOURCE_PATH": ".", "KUBE_VERSION": "1.33.0"}
    expected = certwire.run("argocd", env=env, cwd=tmp_path).stdout
    command = f"--seed-command=sh -c 'test ! -e manifests.yaml && cat {certwire.seed}'"
    assert certwire.run("argocd", command, env=env | NO_FILE, cwd=tmp_path).stdout == expected
