"""Every kind of certificate whose contents certwire chooses meets RFC 5280, by two outside judges."""

import base64
import contextlib
import io
import json
import re
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import Encoding
from pkilint.bin import lint_pkix_cert, lint_pkix_signer_signee_cert_chain

from harness.api import entries
from harness.manifests import find, secret
from harness.process import run
from harness.tools import EXAMPLES

MANIFESTS = (Path(__file__).parent / "manifests/every-source.yaml").read_text()
LONG = "configured-with-a-name-of-sixty-three-characters-to-the-last-on"
SPEC = {
    "namespace": "demo",
    "enable": ["openshift"],
    "authorities": [{"name": "players", "secret": "players-ca", "storeKey": True}],
    "servers": [
        {"service": LONG, "secret": "server-tls", "names": ["*.example.com", "2001:db8::1"]},
        {"ingress": "console", "lifetime": "90d"},
    ],
    "instance": "",
    "clients": [
        {"name": "player", "groups": ["red", "blue"], "secret": "player-tls", "authority": "players"},
        {"name": "partner", "secret": "partner-tls", "trustedBy": "Secret/partners"},
    ],
    "bundles": [{"authority": "default", "to": "Secret/default-ca", "key": "ca.crt"}],
    "apiServerWebhooks": [
        {"type": "authorization", "service": LONG, "url": "https://192.0.2.2/", "secret": "api-server"}
    ],
}
ALGORITHMS = {
    "ecdsa-p256": (ec.EllipticCurvePublicKey, 256),
    "ecdsa-p384": (ec.EllipticCurvePublicKey, 384),
    "ecdsa-p521": (ec.EllipticCurvePublicKey, 521),
    "ed25519": (ed25519.Ed25519PublicKey, None),
    "rsa-2048": (rsa.RSAPublicKey, 2048),
}
LABEL = r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?"


@dataclass
class Leaf:
    pem: bytes
    ca: bytes
    purpose: str = "sslserver"


def leaves(output: str) -> dict[str, Leaf]:
    def entry(name, key):
        return secret(output, name)[key]

    def beside_its_ca(name):
        return Leaf(entry(name, "tls.crt"), entry(name, "ca.crt"))

    service_ca = entries(find(output, "ConfigMap", "openshift-ca"))["service-ca.crt"]
    api_server = yaml.safe_load(entry("api-server", "kubeconfig"))["users"][0]["user"]
    api_server = base64.b64decode(api_server["client-certificate-data"])
    return {
        "bare": beside_its_ca("bare-certwire"),
        "missing": beside_its_ca("missing-tls-certwire"),
        "certgen": Leaf(entry("certgen-tls", "cert"), entry("certgen-tls", "ca")),
        "openshift": Leaf(entry("openshift-tls", "tls.crt"), service_ca),
        "server": beside_its_ca("server-tls"),
        "ingress": Leaf(entry("ingress-tls", "tls.crt"), entry("default-ca", "ca.crt")),
        "player": Leaf(entry("player-tls", "tls.crt"), entry("players-ca", "tls.crt"), "sslclient"),
        "partner": Leaf(entry("partner-tls", "tls.crt"), entry("partners", "partner.crt"), "sslclient"),
        "api-server": Leaf(api_server, entry("server-tls", "ca.crt"), "sslclient"),
    }


def pkilint_errors(linter, *files) -> list[dict]:
    with contextlib.redirect_stdout(io.StringIO()) as report:
        linter.main(["lint", "--severity=ERROR", "--format=JSON", *map(str, files)])
    findings = [
        f for result in json.loads(report.getvalue())["results"] for f in result["finding_descriptions"]
    ]
    return [finding for finding in findings if not is_about_a_cluster_name(finding)]


def is_about_a_cluster_name(finding) -> bool:
    """pkilint wants a public domain, where RFC 5280 also allows one label and leaves wildcards open."""
    name = rf'Invalid domain name syntax: "({LABEL}|\*(\.{LABEL})+)"'
    return finding["code"] == "pkix.invalid_domain_name_syntax" and bool(
        re.fullmatch(name, finding["message"])
    )


def assert_conforms(leaf: Leaf, key_type, key_size, directory):
    certificate = x509.load_pem_x509_certificate(leaf.pem)
    assert isinstance(certificate.public_key(), key_type)
    assert getattr(certificate.public_key(), "key_size", None) == key_size

    leaf_file, ca_file = directory / "leaf.crt", directory / "ca.crt"
    leaf_file.write_bytes(certificate.public_bytes(Encoding.PEM))
    ca_file.write_bytes(leaf.ca)
    strictly = "-x509_strict", "-check_ss_sig", "-auth_level", "2", "-purpose", leaf.purpose
    run("openssl", "verify", *strictly, "-trusted", ca_file, leaf_file)
    assert pkilint_errors(lint_pkix_cert, ca_file) == []
    assert pkilint_errors(lint_pkix_cert, leaf_file) == []
    assert pkilint_errors(lint_pkix_signer_signee_cert_chain, ca_file, leaf_file) == []


@pytest.mark.parametrize("algorithm", [None, *ALGORITHMS])
def test_every_source(certwire, tmp_path, subtests, algorithm):
    spec = SPEC | ({"keyAlgorithm": algorithm} if algorithm else {})
    for source, leaf in leaves(certwire.render(MANIFESTS, certwire.config(spec))).items():
        # OpenShift's service CA makes RSA keys, and programs written for it may count on that.
        default = "rsa-2048" if source == "openshift" else "ecdsa-p256"
        with subtests.test(source):
            assert_conforms(leaf, *ALGORITHMS[algorithm or default], tmp_path)


@pytest.mark.parametrize("bits", [3072, 4096, 8192])
def test_large_rsa_keys(certwire, tmp_path, bits):
    """One source only, since each key takes seconds to find."""
    manifests = (EXAMPLES / "webhook/manifests.yaml").read_text()
    issued = secret(
        certwire.render(manifests, certwire.config({"keyAlgorithm": f"rsa-{bits}"})), "guard-certwire"
    )
    assert_conforms(Leaf(issued["tls.crt"], issued["ca.crt"]), rsa.RSAPublicKey, bits, tmp_path)
