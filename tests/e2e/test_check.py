"""On a dump of a real cluster, `check` reports an error exactly when the real request fails."""

import base64
import json
import os
import pty
import ssl
import subprocess
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.x509.oid import ExtendedKeyUsageOID

from harness import pki, probes
from harness.cluster import Cluster
from harness.manifests import dump, new_secret, parse
from harness.pod import SERVING_CERTS, Pod
from harness.process import eventually, run
from harness.tools import EXAMPLES, ROOT

WEBHOOK = (EXAMPLES / "webhook/manifests.yaml").read_text()
DOCS = (ROOT / "docs/findings.md").read_text().splitlines()
COMPLETE_DUMP = next(line for line in DOCS if line.startswith("kubectl get")).split("|")[0].split()[1:]
CA, OTHER_CA, NAMESAKE = pki.authority("shop"), pki.authority("other"), pki.authority("shop")


def signed(pair: pki.Pair, issuer: pki.Pair, *extensions, days=(-1, 365)) -> pki.Pair:
    """The same names and key, under another issuer, with other dates or with more extensions."""
    old, now = pair.certificate, datetime.now(UTC)
    start, end = (now + timedelta(days=count) for count in days)
    serial = x509.random_serial_number()
    builder = x509.CertificateBuilder(
        issuer.certificate.subject, old.subject, old.public_key(), serial, start, end
    )
    kept = [e for e in old.extensions if not isinstance(e.value, x509.AuthorityKeyIdentifier)]
    for value, critical in [*((e.value, e.critical) for e in kept), *((e, False) for e in extensions)]:
        builder = builder.add_extension(value, critical)
    return pki.Pair(builder.sign(issuer.key, hashes.SHA256()), pair.key)


@dataclass
class Setup:
    entries: dict[str, str]
    bundle: str = CA.cert_pem
    # What `check` calls the fault, and what the API server or the backend says of it.
    code: str | None = None
    complaint: str = ""


def setups(namespace: str) -> dict[str, Setup]:
    host = f"guard.{namespace}.svc"

    def serving(pair, *above):
        return {"tls.crt": "".join(p.cert_pem for p in (pair, *above)), "tls.key": pair.key_pem}

    def naming(*names):
        return serving(pki.leaf(f"CN={host}", CA, *names))

    def only_for(usage):
        return x509.ExtendedKeyUsage([usage])

    def under(ca):
        return pki.leaf("CN=guard", ca, host)

    leaf, alone = under(CA), under(None)
    middle = signed(pki.authority("middle"), CA)
    for_clients = only_for(ExtendedKeyUsageOID.CLIENT_AUTH)
    elsewhere = x509.NameConstraints([x509.DNSName("example.com")], None)
    old_ca = signed(CA, CA, days=(-9, -2)).cert_pem
    ca = CA.cert_pem
    unknown, dates, usage = "unknown authority", "expired or is not yet valid", "incompatible key usage"
    return {
        "wrong-namespace": Setup(naming("guard.default.svc"), ca, "san-missing", "is valid for"),
        "common-name-only": Setup(naming(), ca, "san-missing", "legacy Common Name"),
        "cluster-local-only": Setup(naming(f"{host}.cluster.local"), ca, "san-missing", "is valid for"),
        "shallow-wildcard": Setup(naming("*.svc"), ca, "san-missing", "is valid for"),
        "another-ca": Setup(serving(leaf), OTHER_CA.cert_pem, "untrusted", unknown),
        "ca-made-again": Setup(serving(leaf), NAMESAKE.cert_pem, "untrusted", unknown),
        "missing-intermediate": Setup(serving(under(middle)), ca, "untrusted", unknown),
        "constrained-ca": Setup(
            serving(leaf), signed(CA, CA, elsewhere).cert_pem, "untrusted", "not authorized"
        ),
        "client-only": Setup(serving(signed(leaf, CA, for_clients)), ca, "wrong-usage", usage),
        "client-only-ca": Setup(serving(leaf), signed(CA, CA, for_clients).cert_pem, "wrong-usage", usage),
        "expired-leaf": Setup(serving(signed(leaf, CA, days=(-9, -2))), ca, "expired", dates),
        "expired-ca": Setup(serving(leaf), old_ca, "expired", dates),
        "not-yet-valid": Setup(serving(signed(leaf, CA, days=(2, 9))), ca, "not-yet-valid", dates),
        "placeholder-bundle": Setup(serving(leaf), "\n", "bundle-missing", "root certificates"),
        "empty-bundle": Setup(serving(leaf), "", "bundle-missing", unknown),
        "key-mismatch": Setup(serving(leaf) | {"tls.key": CA.key_pem}, ca, "key-mismatch", "MISMATCH"),
        "missing-entry": Setup({"tls.crt": leaf.cert_pem}, ca, "entry-missing", "tls.key"),
        "other-entry-names": Setup(
            {"cert": leaf.cert_pem, "key": leaf.key_pem}, ca, "entry-missing", "tls.crt"
        ),
        "no-extended-usage": Setup(serving(leaf)),
        "any-usage": Setup(serving(signed(leaf, CA, only_for(ExtendedKeyUsageOID.ANY_EXTENDED_KEY_USAGE)))),
        "leaf-as-bundle": Setup(serving(leaf), leaf.cert_pem),
        "self-signed": Setup(serving(alone), alone.cert_pem),
        "two-cas-one-subject": Setup(serving(leaf), NAMESAKE.cert_pem + ca),
        "expired-ca-beside-new": Setup(serving(leaf), old_ca + ca),
        "wildcard": Setup(naming(f"*.{namespace}.svc")),
        "upper-case": Setup(naming(host.upper())),
        "with-intermediate": Setup(serving(under(middle), middle)),
        "intermediate-as-bundle": Setup(serving(under(middle)), middle.cert_pem),
    }


P256 = "ec -pkeyopt ec_paramgen_curve:P-256"
BRAINPOOL = "ec -pkeyopt ec_paramgen_curve:brainpoolP256r1"
EXPLICIT = f"{P256} -pkeyopt ec_param_enc:explicit"
PSS = "-sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen"


@dataclass
class Form:
    """Flags for a certificate that only OpenSSL will write, and the API server's complaint, if any."""

    complaint: str = ""
    key: str = P256
    signing: str = ""
    extensions: str = ""
    ca_key: str = P256
    ca_flags: str = ""
    presents_ca: bool = False

    def setup(self, namespace: str, folder) -> Setup:
        (folder / "extensions").write_text(f"subjectAltName=DNS:guard.{namespace}.svc{self.extensions}\n")
        for line in (
            f"req -x509 -newkey {self.ca_key} -nodes -keyout ca.key -out ca.crt -subj /CN=ca {self.ca_flags}",
            f"req -newkey {self.key} -nodes -keyout tls.key -out request -subj /CN=guard",
            f"x509 -req -in request -CA ca.crt -CAkey ca.key -extfile extensions -out tls.crt {self.signing}",
        ):
            run("openssl", *line.split(), cwd=folder)
        leaf, key, ca = ((folder / name).read_text() for name in ("tls.crt", "tls.key", "ca.crt"))
        entries = {"tls.crt": leaf + ca * self.presents_ca, "tls.key": key}
        return Setup(entries, ca, "certificate-refused" if self.complaint else None, self.complaint)


# A "handshake failure" is the backend giving up, since Go lists no signature scheme that fits.
FORMS = {
    "negative-serial": Form("negative serial number", signing="-set_serial -5"),
    "negative-serial-of-ca": Form("root certificates", ca_flags="-set_serial -5"),
    "explicit-curve": Form("invalid ECDSA parameters", key=EXPLICIT),
    "explicit-curve-of-ca": Form("root certificates", ca_key=EXPLICIT),
    "brainpool-key": Form("handshake failure", key=BRAINPOOL),
    "brainpool-ca": Form("root certificates", ca_key=BRAINPOOL),
    "ed448-key": Form("handshake failure", key="ed448"),
    "ed448-ca": Form("handshake failure", ca_key="ed448"),
    "small-ca": Form("512-bit keys are insecure", ca_key="rsa:512"),
    "critical-key-id": Form("marked critical", extensions="\nsubjectKeyIdentifier=critical,hash"),
    "critical-ca-id": Form("marked critical", extensions="\nauthorityKeyIdentifier=critical,keyid"),
    "critical-access": Form(
        "marked critical", extensions="\nauthorityInfoAccess=critical,OCSP;URI:http://ocsp.example.com"
    ),
    "uri-with-empty-label": Form("cannot parse URI", extensions=",URI:spiffe://a..b/x"),
    "uri-with-final-dot": Form("cannot parse URI", extensions=",URI:spiffe://a.b./x"),
    "sha-1": Form("insecure algorithm", signing="-sha1"),
    "sha-224": Form("handshake failure", signing="-sha224"),
    "sha-3": Form("handshake failure", ca_key="rsa:2048", signing="-sha3-256"),
    "pss-with-long-salt": Form("algorithm unimplemented", ca_key="rsa:2048", signing=f"{PSS}:max"),
    "pss": Form(ca_key="rsa:2048", signing=f"{PSS}:digest"),
    "serial-zero": Form(signing="-set_serial 0"),
    "ca-of-1024-bits": Form(ca_key="rsa:1024"),
    "root-signed-with-sha-1": Form(ca_flags="-sha1", presents_ca=True),
    "usual-uris": Form(extensions=",URI:spiffe://a.b/x,URI:urn:example:x,URI:https://a_b:8443"),
}


@pytest.fixture(scope="module")
def cluster():
    """Its own, since each dump is of the whole cluster. It has what real ones have beside the install."""
    with Cluster(controllers=True) as running:
        release = new_secret("sh.helm.release.v1.demo.v1", {"release": "H4sIAAAA" * 999})
        token = new_secret("token", {"ca.crt": OTHER_CA.cert_pem, "token": "a.b.c"})
        token["metadata"]["annotations"] = {"kubernetes.io/service-account.name": "default"}
        kinds = {"type": "helm.sh/release.v1"}, {"type": "kubernetes.io/service-account-token"}
        running.apply(dump(release | kinds[0], token | kinds[1]))
        yield running


def manifests_of(setup: Setup, namespace: str) -> str:
    service, deployment, webhook = parse(WEBHOOK.replace("shop", namespace))
    pod = deployment["spec"]["template"]["spec"]
    pod["volumes"] = [{"name": "tls", "secret": {"secretName": "guard-tls"}}]
    pod["containers"][0]["volumeMounts"] = [{"name": "tls", "mountPath": SERVING_CERTS}]
    webhook["webhooks"][0]["clientConfig"]["caBundle"] = base64.b64encode(setup.bundle.encode()).decode()
    return dump(new_secret("guard-tls", setup.entries), service, deployment, webhook)


def real_failure(cluster: Cluster, namespace: str) -> str | None:
    try:
        pod = Pod(cluster, namespace, "Deployment/guard")
    except (AssertionError, ssl.SSLError) as cannot_load:
        return str(cannot_load)

    def call():
        response = probes.admission(cluster, namespace)
        assert 'service "guard" not found' not in response.text.replace("\\", ""), "its cache is behind"
        return None if response.ok else response.text

    with pod:
        return eventually(call)


@pytest.mark.parametrize("name", [*setups("any"), *FORMS])
def test_the_api_server_agrees(cluster, certwire, name, tmp_path):
    setup = FORMS[name].setup(name, tmp_path) if name in FORMS else setups(name)[name]
    manifests = manifests_of(setup, cluster.namespace(name))
    cluster.apply(manifests, "-n", name)
    try:
        failure = real_failure(cluster, name)
        checked = certwire.run(
            "check", "--format=json", stdin=cluster.kubectl(*COMPLETE_DUMP).stdout, check=False
        )
    finally:
        cluster.kubectl("delete", "--wait=false", "-n", name, "-f", "-", stdin=manifests)

    assert (failure is not None) == (setup.code is not None) == (checked.returncode == 1), (
        failure,
        checked.stdout,
    )
    assert setup.complaint in (failure or "")
    findings = [(f["severity"], f["code"]) for f in json.loads(checked.stdout)["findings"]]
    assert findings == ([("error", setup.code)] if setup.code else [])


def test_a_json_dump_with_an_old_revision(cluster, certwire):
    """A ReplicaSet of an earlier revision may mount a Secret that is gone."""
    namespace = cluster.namespace("revisions")
    manifests = manifests_of(setups(namespace)["wildcard"], namespace)
    cluster.apply(manifests, "-n", namespace)
    try:
        owner = cluster.api.get(f"/apis/apps/v1/namespaces/{namespace}/deployments/guard")
        reference = {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "name": "guard",
            "uid": owner["metadata"]["uid"],
        }
        spec = {key: owner["spec"][key] for key in ("selector", "template")}
        spec["template"]["spec"]["volumes"][0]["secret"]["secretName"] = "gone"
        old = {"metadata": {"name": "guard-1", "ownerReferences": [reference]}, "spec": spec}
        cluster.api.create(f"/apis/apps/v1/namespaces/{namespace}/replicasets", old)
        live = cluster.kubectl("get", "-A", "-o", "json", f"{COMPLETE_DUMP[-1]},replicasets").stdout
    finally:
        cluster.kubectl("delete", "-n", namespace, "-f", "-", stdin=manifests)
    assert certwire.run("check", stdin=live).stdout.startswith("No fault found.\n")


def test_only_a_terminal_gets_a_summary(certwire):
    assert certwire.run(stdin=WEBHOOK).stderr == ""
    screen, terminal = pty.openpty()
    with os.fdopen(screen, "rb", buffering=0) as shown, os.fdopen(terminal, "wb") as stderr:
        command = [certwire.binary, "--seed-file", certwire.seed]
        subprocess.run(command, input=WEBHOOK.encode(), stdout=subprocess.DEVNULL, stderr=stderr, check=True)
        stderr.write(b"end\n")
        stderr.flush()
        lines = [line.split() for line in iter(shown.readline, b"end\r\n")]
    assert [b"issued", b"Secret/shop/guard-certwire"] in lines
    assert [b"TLS", b"for", b"guard.shop.svc"] in lines
