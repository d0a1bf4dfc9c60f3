"""certwire as a function of real kustomize, judged by the final output of the build."""

import pytest
import yaml

from harness import pki, probes
from harness.cluster import Cluster
from harness.docs import Reader, manifests_in, shown_yaml
from harness.manifests import dump
from harness.pod import Pod
from harness.process import run
from harness.projects import INJECT, WAYS, one, operator, write
from harness.tools import EXAMPLES, ROOT
from harness.wiring import Applied

FUNCTION = yaml.safe_load((ROOT / "functions/kustomize/certwire.yaml").read_text())
FLAGS = "--enable-alpha-plugins", "--enable-exec"
RENAMES = {"namespace": "mall", "namePrefix": "big-", "nameSuffix": "-v2"}
RENAMED = {"big-guard-v2.mall.svc"}


@pytest.fixture
def build(certwire, tmp_path):
    """Builds an overlay of `base` with certwire in it."""

    def building(objects, overlay=RENAMES, *, base=None, files=None, function=FUNCTION, **options):
        project = {
            "base/all.yaml": objects,
            "base/kustomization.yaml": {"resources": ["all.yaml"]} | (base or {}),
            "app/kustomization.yaml": {"resources": ["../base"], "transformers": ["certwire.yaml"]} | overlay,
            "app/certwire.yaml": function,
        }
        write(tmp_path, project | (files or {}))
        return run("kustomize", "build", *FLAGS, tmp_path / "app", env=certwire.env, **options)

    return building


def kinds(applied: Applied) -> set[str]:
    return {item["kind"] for item in applied.objects}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("base", "overlay", "dialled"),
    [
        ({}, {}, {"guard.system.svc"}),
        ({}, RENAMES, RENAMED),
        ({"namespace": "inner", "namePrefix": "a-"}, RENAMES, {"big-a-guard-v2.mall.svc"}),
    ],
    ids=["as-written", "renamed", "renamed-twice"],
)
def test_the_final_names_are_wired(build, way, base, overlay, dialled):
    output = build(operator(way), overlay, base=base).stdout
    applied = Applied(output)
    assert applied.dialled() == dialled
    applied.assert_bindings_resolve()
    assert "certwire.dev/original-name" in one(applied.objects, "ClusterRole")["metadata"]["annotations"]
    assert not kinds(applied) & {"Certificate", "Issuer", "Job"}
    assert "config.kubernetes.io" not in output
    assert INJECT not in output


@pytest.mark.parametrize("way", WAYS)
def test_the_hosts_annotations_enter_no_hash(build, certwire, way):
    output = build(operator(way)).stdout
    assert certwire.run(stdin=output, env={"CERTWIRE_SEED_FILE": None}).stdout == output


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("other", [{"namePrefix": "b-"}, {"nameSuffix": "-b"}, {}], ids=str)
def test_two_copies_of_one_base_are_kept_apart(build, way, other):
    # Only a Secret that kustomize knows gets a name of its own in each copy.
    namespaces = ("mall", "mall") if way in ("bare", "placeholder") else ("mall", "hall")
    objects = [item for item in operator(way) if item["kind"] != "CustomResourceDefinition"]
    copies = {
        f"{name}/kustomization.yaml": {"resources": ["../base"], "namespace": namespace}
        | renames
        | {"labels": [{"pairs": {"copy": name}, "includeSelectors": True}]}
        for name, namespace, renames in zip("ab", namespaces, ({"namePrefix": "a-"}, other), strict=True)
    }
    function = FUNCTION | {"spec": {"namespace": "mall"}}
    applied = Applied(build(objects, {"resources": ["../a", "../b"]}, files=copies, function=function).stdout)
    second = f"{other.get('namePrefix', '')}guard{other.get('nameSuffix', '')}"
    assert applied.dialled() == {"a-guard.mall.svc", f"{second}.{namespaces[1]}.svc"}
    applied.assert_bindings_resolve()
    assert len({binding["roleRef"]["name"] for binding in applied.of("ClusterRoleBinding")}) == 2
    assert (
        len(
            {
                hook["webhooks"][0]["clientConfig"]["caBundle"]
                for hook in applied.objects
                if "webhooks" in hook
            }
        )
        == 2
    )


def test_a_generated_secret_is_filled_and_keeps_its_hash_suffix(build):
    generator = {"name": "guard-tls", "namespace": "system", "literals": ["tls.crt=todo", "tls.key=todo"]}
    applied = Applied(build(operator("missing"), base={"secretGenerator": [generator]}).stdout)
    assert applied.dialled() == RENAMED
    assert one(applied.objects, "Secret")["metadata"]["name"].startswith("big-guard-tls-v2-")


def test_a_generated_secret_that_a_person_supplied_stays(build):
    pair = pki.leaf("CN=guard", pki.authority("theirs"), *RENAMED)
    generator = {"name": "guard-tls", "namespace": "system", "files": ["tls.crt", "tls.key"]}
    files = {"base/tls.crt": pair.cert_pem, "base/tls.key": pair.key_pem}
    applied = Applied(build(operator("missing"), base={"secretGenerator": [generator]}, files=files).stdout)
    name = one(applied.objects, "Secret")["metadata"]["name"]
    assert applied.entries("Secret", "mall", name)["tls.key"] == pair.key_pem.encode()


def test_the_configuration_may_use_the_names_as_written(build):
    generators = {
        "configMapGenerator": [{"name": "trust", "namespace": "system", "literals": ["other=1"]}],
        "secretGenerator": [
            {"name": name, "namespace": "system", "literals": ["other=1"]}
            for name in ("callers", "cli-tls", "ca")
        ],
    }
    spec = {
        "authorities": [{"name": "public", "secret": "ca"}],
        "servers": [{"service": "guard", "names": ["guard.example.com"]}],
        "instance": "",
        "clients": [{"name": "cli", "secret": "cli-tls", "server": "guard", "trustedBy": "Secret/callers"}],
        "bundles": [{"server": "guard", "to": "ConfigMap/trust", "key": "ca.crt"}],
        "skip": ["ClusterRole/node-reader"],
    }
    applied = Applied(build(operator("bare"), base=generators, function=FUNCTION | {"spec": spec}).stdout)
    assert applied.dialled() == RENAMED
    assert one(applied.objects, "ClusterRole")["metadata"]["name"] == "big-node-reader-v2"
    held = {item["metadata"]["name"]: set(item["data"]) for item in applied.objects if "data" in item}
    assert all(name.startswith("big-") and len(entries) > 1 for name, entries in held.items()), held


def kubebuilder(service: str, certificate: str) -> list[dict]:
    objects = operator("cert-manager")
    one(objects, "Certificate")["spec"]["dnsNames"] = [f"{service}.svc", f"{service}.svc.cluster.local"]
    for annotations in (item["metadata"].get("annotations") for item in objects):
        if annotations:
            annotations[INJECT] = certificate
    return objects


def assert_served_without_placeholders(output: str):
    applied = Applied(output)
    assert applied.dialled() == RENAMED
    names = pki.names_in(applied.entries("Secret", "mall", "guard-tls")["tls.crt"])
    assert all(name.startswith("big-guard-v2") for name in names), names
    assert not kinds(applied) & {"Certificate", "Issuer"}
    assert INJECT not in output


def test_kubebuilders_replacements(build):
    def replacement(kind, field, targets, paths, delimiter, index):
        options = {"delimiter": delimiter, "index": index}
        selected = [{"select": {"kind": t}, "fieldPaths": paths, "options": options} for t in targets]
        return {"source": {"kind": kind, "fieldPath": f"metadata.{field}"}, "targets": selected}

    names = ["Certificate"], ["spec.dnsNames.0", "spec.dnsNames.1"], "."
    injected = (
        ["ValidatingWebhookConfiguration", "CustomResourceDefinition"],
        [f"metadata.annotations.[{INJECT}]"],
        "/",
    )
    replacements = [
        replacement("Service", "name", *names, 0),
        replacement("Service", "namespace", *names, 1),
        replacement("Certificate", "namespace", *injected, 0),
        replacement("Certificate", "name", *injected, 1),
    ]
    objects = kubebuilder("SERVICE_NAME.SERVICE_NAMESPACE", "CERTIFICATE_NAMESPACE/CERTIFICATE_NAME")
    assert_served_without_placeholders(build(objects, RENAMES | {"replacements": replacements}).stdout)


def test_vars_are_refused_since_kustomize_fills_them_in_afterwards(build, certwire, tmp_path):
    def var(name, kind, api_version, field):
        source = {"kind": kind, "apiVersion": api_version, "name": "guard"}
        return {"name": name, "objref": source, "fieldref": {"fieldpath": f"metadata.{field}"}}

    sources = ("SERVICE", "Service", "v1"), ("CERTIFICATE", "Certificate", "cert-manager.io/v1")
    variables = [var(f"{n}_{f.upper()}", k, v, f) for n, k, v in sources for f in ("name", "namespace")]
    fields = [{"kind": "Certificate", "path": "spec/dnsNames"}, {"path": "metadata/annotations"}]
    objects = kubebuilder(
        "$(SERVICE_NAME).$(SERVICE_NAMESPACE)", "$(CERTIFICATE_NAMESPACE)/$(CERTIFICATE_NAME)"
    )
    overlay = RENAMES | {"vars": variables, "configurations": ["vars.yaml"]}
    conversion = {
        "kind": "CustomResourceDefinition",
        "path": "spec/conversion/webhook/clientConfig/service/name",
    }
    issuer = {"kind": "Certificate", "path": "spec/issuerRef/name"}
    references = [{"kind": "Service", "fieldSpecs": [conversion]}, {"kind": "Issuer", "fieldSpecs": [issuer]}]
    files = {"app/vars.yaml": {"varReference": fields, "nameReference": references}}
    refused = build(objects, overlay, files=files, check=False)
    assert refused.returncode != 0
    assert "kustomize build | certwire" in refused.stderr

    build(objects, overlay | {"transformers": []}, files=files)
    assert_served_without_placeholders(certwire.render(run("kustomize", "build", tmp_path / "app").stdout))


def test_a_config_map_configures_it(build):
    function = FUNCTION | {"apiVersion": "v1", "kind": "ConfigMap", "data": {"disable": "rbac, certgen"}}
    del function["spec"]
    applied = Applied(build(operator("bare"), function=function).stdout)
    assert applied.dialled() == RENAMED
    assert one(applied.objects, "ClusterRole")["metadata"]["name"] == "big-node-reader-v2"


def test_a_fingerprint_needs_no_quotes(build, certwire):
    # Without the bits that make it start with a letter, this seed's would be the number 13342e14.
    certwire.seed.write_text("49d180ecf56132819571bf39d9b7b342522a2ac6d23c1418d3338251bfe469c8")
    function = dump(FUNCTION).replace("spec: {}", "spec: {seedFingerprint: d3342e14}")
    assert "certwire.dev/seed: d3342e14" in build(operator("bare"), function=function).stdout


def test_a_failure_stops_the_build_and_says_why(build, certwire):
    mistyped = build(operator("bare"), function=FUNCTION | {"spec": {"lifetme": "1y"}}, check=False)
    certwire.env["CERTWIRE_SEED_FILE"] = None
    unseeded = build(operator("bare"), check=False)
    for failed, advice in (mistyped, "`lifetime`"), (unseeded, "certwire seed new"):
        assert (failed.returncode, failed.stdout) == (1, "")
        assert advice in failed.stderr


def test_without_enable_exec_kustomize_skips_the_function_silently(certwire):
    skipped = run("kustomize", "build", FLAGS[0], EXAMPLES / "kustomize/staging", env=certwire.env)
    assert (skipped.stderr, Applied(skipped.stdout).of("Secret")) == ("", [])


def test_the_example_works_on_a_real_api_server(certwire, tmp_path):
    page = "examples/kustomize/README.md", "A renamed operator under kustomize"
    output = manifests_in(Reader(certwire, tmp_path).follows(*page, cwd=EXAMPLES / "kustomize"))
    with Cluster() as cluster:
        cluster.namespace("mall")
        cluster.apply(output)
        with Pod(cluster, "mall", "Deployment/staging-guard"):
            guarded = {"example.com/guarded": "true"}
            probes.assert_succeeds(lambda *place: probes.admission(*place, guarded), cluster, "mall")
            probes.assert_succeeds(probes.conversion, cluster, "mall")
        assert cluster.allows("system:serviceaccount:mall:staging-guard", verb="list", resource="nodes")


def test_the_documented_commands(certwire, tmp_path):
    page, reader = "docs/kustomize.md", Reader(certwire, tmp_path)
    assert shown_yaml(page, "As a function") == FUNCTION
    assert Applied(manifests_in(reader.follows(page, "As a function"))).dialled() == {
        "staging-guard.mall.svc"
    }
    assert Applied(reader.follows(page, "As a pipe")).dialled() == {"guard.system.svc"}
