"""Mutual TLS between releases, and the key stores and trust stores that Java opens."""

import shutil
import tempfile
from pathlib import Path

import pytest

from harness.manifests import dump, new_secret, parse, secret
from harness.process import run
from harness.tools import EXAMPLES, ROOT

WEBHOOK = (EXAMPLES / "webhook/manifests.yaml").read_text()
TILL = "spiffe://example.com/ns/mall/sa/till"
HIDDEN = "<hidden by certwire in a dry run>"


def mesh(scope="seed") -> dict:
    return {"instance": "", "authorities": [{"name": "mesh", "scope": scope}]}


def trust(name: str) -> dict:
    return {"authority": "mesh", "to": f"Secret/{name}", "key": "truststore.p12"}


SERVER = {
    "servers": [{"service": "guard", "authority": "mesh", "keystore": {}}],
    "bundles": [trust("guard-certwire")],
}
CLIENT = {
    "clients": [{"name": "till", "secret": "till", "authority": "mesh", "uris": [TILL], "keystore": {}}],
    "bundles": [trust("till")],
}


def mounted(certwire, manifests: str, name: str) -> Path:
    folder = Path(tempfile.mkdtemp(dir=certwire.dir))
    for entry, content in secret(manifests, name).items():
        (folder / entry).write_bytes(content)
    return folder


def server(certwire, **spec) -> Path:
    return mounted(
        certwire, certwire.render(WEBHOOK, certwire.config(mesh() | SERVER | spec)), "guard-certwire"
    )


def client(certwire, **spec) -> Path:
    manifests = WEBHOOK.replace("shop", "mall")
    return mounted(certwire, certwire.render(manifests, certwire.config(mesh() | CLIENT | spec)), "till")


def handshakes(pairs: list[tuple[Path, Path]]) -> list[str]:
    words = [word for pair in pairs for word in (*pair, "guard.shop.svc")]
    program = ROOT / "tests/e2e/harness/Handshakes.java"
    return run("java", "-XX:TieredStopAtLevel=1", program, *words).stdout.split()


def keytool(store: Path, password: str, **options):
    words = "-J-Duser.language=en", "-list", "-rfc", "-keystore", store, "-storepass", password
    return run("keytool", *words, **options)


def test_java_programs_in_two_releases_accept_each_other_through_a_rotation(certwire):
    stranger = client(certwire, **mesh("install"))
    algorithms = [
        (server(certwire, keyAlgorithm=name), client(certwire, keyAlgorithm=name))
        for name in ("rsa-2048", "ecdsa-p384")
    ]
    servers, clients = [server(certwire)], [client(certwire)]
    for _ in range(3):
        certwire.run("seed", "rotate", certwire.seed)
        servers.append(server(certwire))
        clients.append(client(certwire))
    neighbours = [(servers[s], clients[c]) for s in range(4) for c in range(4) if abs(s - c) <= 1]
    accepted = algorithms + neighbours
    refused = [(servers[0], stranger), (servers[3], clients[0]), (servers[0], clients[3])]
    assert handshakes(accepted + refused) == [TILL] * len(accepted) + ["refused"] * len(refused)


def test_keytool_and_openssl_open_the_stores_of_a_certificate(certwire):
    head = {"apiVersion": "cert-manager.io/v1", "metadata": {"name": "java"}}
    stores = {"pkcs12": {"create": True, "passwordSecretRef": {"name": "store", "key": "password"}}}
    spec = {"secretName": "java", "dnsNames": ["java"], "issuerRef": {"name": "java"}, "keystores": stores}
    manifests = dump(
        head | {"kind": "Issuer", "spec": {"selfSigned": {}}},
        head | {"kind": "Certificate", "spec": spec},
        new_secret("store", {"password": "open sesame"}),
    )
    folder = mounted(certwire, certwire.render(manifests, "--namespace=shop"), "java")

    keys = keytool(folder / "keystore.p12", "open sesame").stdout
    assert all(
        text in keys for text in ("Alias name: 1", "PrivateKeyEntry", (folder / "tls.crt").read_text()[:200])
    )
    trusted = keytool(folder / "truststore.p12", "open sesame").stdout
    assert "trustedCertEntry" in trusted
    assert (folder / "ca.crt").read_text() in trusted
    assert keytool(folder / "keystore.p12", "changeit", check=False).returncode != 0
    opened = run("openssl", "pkcs12", "-in", folder / "keystore.p12", "-passin", "pass:open sesame", "-nodes")
    assert run("openssl", "pkey", "-in", folder / "tls.key").stdout in opened.stdout


def test_an_exported_client_has_its_key_store(certwire):
    config = certwire.config(
        {"instance": "", "clients": [{"name": "tester", "keystore": {"key": "tester.p12"}}]}
    )
    out = certwire.export(WEBHOOK, config, "--client=tester")
    assert (out / "tls.crt").read_text() in keytool(out / "tester.p12", "changeit").stdout


@pytest.mark.parametrize("helm", [4], indirect=True)
def test_a_release_that_shares_a_ca_keeps_no_seed_of_its_own(release, certwire, tmp_path):
    shared, no_seed = [certwire.config(mesh() | CLIENT)], {"CERTWIRE_SEED_FILE": None}

    def assert_needs_a_seed(saying: str):
        refusal = release.certwire_helm("--install", own=shared, env=no_seed, check=False)
        assert (refusal.returncode, saying in refusal.stderr) == (2, True), refusal.stderr

    assert_needs_a_seed("no seed was given")
    release.certwire_helm("--install", env=no_seed)
    assert_needs_a_seed("certwire seed export")

    certwire.run("seed", "export", "demo", tmp_path / "own.seed", "-n", release.namespace, env=release.env)
    shutil.copy(tmp_path / "own.seed", certwire.seed)
    for _ in range(2):
        release.certwire_helm(own=shared)
    running = release.cluster.api.entries("Secret", release.namespace, "till")
    assert running["truststore.p12"] == (server(certwire) / "truststore.p12").read_bytes()

    printed = release.certwire_helm("--dry-run=server", own=shared).stdout
    till = next(o for o in parse(printed.partition("MANIFEST:")[2]) if o["metadata"]["name"] == "till")
    assert {entry for entry, value in till["data"].items() if value != HIDDEN} == {"tls.crt", "ca.crt"}
