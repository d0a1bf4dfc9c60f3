"""The recipes of docs/terraform.md, with OpenTofu and the real Helm provider."""

import base64
import os
import shutil
from pathlib import Path

import pytest
import yaml

from harness import probes
from harness.cluster import Cluster
from harness.docs import Reader, blocks
from harness.pod import Pod
from harness.release import CHART

PAGE = "docs/terraform.md"
NAME = "billing"
WEBHOOK = f"/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/{NAME}-guard"


@pytest.fixture(scope="module")
def cluster():
    """The provider waits for rollouts, and certwire takes a step only after one."""
    with Cluster(controllers=True, rollouts=True) as running:
        yield running


@pytest.fixture
def types(cluster, certwire, tmp_path):
    """Runs commands beside the chart. `terraform` is OpenTofu, and asks no registry."""
    tofu = Path(shutil.which("tofu")).resolve()
    (certwire.dir / "bin/terraform").symlink_to(tofu)
    providers = os.environ.get("TERRAFORM_PROVIDERS", tofu.parents[1] / "plugins")
    (tmp_path / "cli.tfrc").write_text(
        f'provider_installation {{\nfilesystem_mirror {{ path = "{providers}" }}\n}}'
    )
    helm = 'helm = { source = "registry.terraform.io/hashicorp/helm" }'
    (tmp_path / "providers.tf").write_text(f"terraform {{\nrequired_providers {{ {helm} }}\n}}")
    (tmp_path / ".kube").mkdir()
    shutil.copy(cluster.kubeconfig, tmp_path / ".kube/config")
    shutil.copy(certwire.seed, tmp_path / "staging.seed")
    values = shutil.copytree(CHART, tmp_path / "chart") / "values.yaml"
    values.write_text(yaml.safe_dump(yaml.safe_load(values.read_text()) | {"idle": True}))
    env = {"TF_CLI_CONFIG_FILE": tmp_path / "cli.tfrc", "TF_CLI_ARGS_apply": "-auto-approve -no-color"}
    reader = Reader(certwire, tmp_path, env | {"KUBECONFIG": os.devnull})
    variables = blocks(PAGE, "Deploy", "sh")[0].splitlines()[0]
    return lambda commands: reader.types(f"{variables}\n{commands}", cwd=tmp_path)


def bundle(cluster) -> bytes:
    return base64.b64decode(cluster.api.get(WEBHOOK)["webhooks"][0]["clientConfig"]["caBundle"])


def take_three_steps(cluster, types, steps: list[str]):
    """The pods from before each step are trusted after it, and the first ones are not in the end."""
    host, authorities = f"guard.{NAME}.svc", []
    with Pod(cluster, NAME, "Deployment/guard") as original:
        for step in steps:
            with Pod(cluster, NAME, "Deployment/guard") as previous:
                assert "1 changed" in types(step)
                previous.dial(host, bundle(cluster))
            authorities.append(bundle(cluster).count(b"BEGIN CERTIFICATE"))
        with pytest.raises(OSError, match="CERTIFICATE_VERIFY_FAILED"):
            original.dial(host, bundle(cluster))
    assert authorities == [2, 2, 1]


def assert_answers(cluster):
    with Pod(cluster, NAME, "Deployment/guard") as pod, cluster.egress.only(pod):
        probes.assert_succeeds(probes.admission, cluster, NAME)


def test_a_new_release_takes_every_step_of_a_rotation(cluster, types, tmp_path):
    (tmp_path / "main.tf").write_text(blocks(PAGE, "Deploy", "hcl")[0])
    types(blocks(PAGE, "Deploy", "sh")[0])
    try:
        assert_answers(cluster)
        assert "No changes" in types("terraform plan -no-color")
        take_three_steps(cluster, types, blocks(PAGE, "Rotate the seed", "sh") * 3)
        assert_answers(cluster)
    finally:
        types("terraform destroy -auto-approve")


def test_a_running_release_moves(cluster, types, tmp_path):
    recipe = blocks(PAGE, "Deploy", "hcl")[0]
    (tmp_path / "main.tf").write_text(recipe[: recipe.index("  # Terraform deploys")] + "}")
    types(blocks(PAGE, "Deploy", "sh")[0])
    try:
        (tmp_path / "main.tf").write_text(recipe)
        take_three_steps(cluster, types, blocks(PAGE, "Move a running release", "sh")[0].splitlines())
        assert_answers(cluster)
    finally:
        types("terraform destroy -auto-approve")
