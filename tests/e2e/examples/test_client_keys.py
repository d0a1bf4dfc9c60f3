import ssl
import stat

import pytest
import yaml

from harness import pki
from harness.pod import Pod
from harness.tools import EXAMPLES, Helm

CHART = EXAMPLES / "client-keys/chart"
CONFIG = EXAMPLES / "client-keys/certwire.yaml"
SPEC = yaml.safe_load(CONFIG.read_text())["spec"]
HOST, ADDRESS = "allocator.example.com", "203.0.113.7"
# The server's alert may be overtaken by its closing the connection.
REFUSED = (ssl.SSLError, ConnectionError)


class Allocator:
    """The example's release, handled as its README says."""

    def __init__(self, cluster, namespace, helm):
        self.cluster, self.namespace, self.helm = cluster, namespace, helm

    def deploy(self, *values, through=None, config=f"--config={CONFIG}") -> Pod:
        release = "allocator", CHART, "-n", self.namespace, *values
        self.helm.run("upgrade", "--install", *release, through=through, renderer_args=[config])
        paths = {"cert": "/tls/tls.crt", "key": "/tls/tls.key", "client_ca": "/client-ca"}
        return Pod(self.cluster, self.namespace, "Deployment/allocator", **paths)

    def export(self, certwire, client, *values, config=f"--config={CONFIG}"):
        # A render of its own, with other random certificates than the installed one.
        manifests = self.helm.run("template", "allocator", CHART, "-n", self.namespace, *values).stdout
        return certwire.export(manifests, config, "--client", client)

    def secret(self, name):
        return self.cluster.api.entries("Secret", self.namespace, name)


@pytest.fixture
def allocator(cluster, namespace, tmp_path):
    return Allocator(cluster, namespace, Helm(4, tmp_path, cluster))


def connect(pod, files, name=HOST):
    pod.dial(name, (files / "ca.crt").read_bytes(), (files / "tls.crt", files / "tls.key"))


def test_without_certwire_neither_side_can_be_verified(allocator, tmp_path):
    with allocator.deploy() as pod:
        for name in (HOST, ADDRESS, f"allocator.{allocator.namespace}.svc"):
            with pytest.raises(ssl.SSLCertVerificationError):
                pod.dial(name, pod.read("/tls/ca.crt"))
        assert pki.names_in(pod.read("/tls/tls.crt")) == set()

    # Even with a good server certificate, the client CA has no key that could sign for a client.
    ca = pki.authority("own")
    with allocator.deploy(own_server(ca, tmp_path)) as pod, pytest.raises(REFUSED):
        pod.dial(HOST, ca.cert_pem.encode(), pki.leaf("CN=europe", ca).write(tmp_path, "client"))
    assert b"PRIVATE KEY" not in b"".join(allocator.secret("allocator-client-ca").values())


def test_exported_clients_connect_with_verification_on(allocator, certwire):
    with allocator.deploy(through=certwire) as pod:
        for client in ("europe", "asia"):
            files = allocator.export(certwire, client)
            for name in (HOST, ADDRESS, f"allocator.{allocator.namespace}.svc"):
                connect(pod, files, name)
                assert pod.calls[-1].client == client
            assert {file.name: file.read_bytes() for file in files.iterdir()} == allocator.secret(
                f"{client}-tls"
            )
            assert {stat.S_IMODE(file.stat().st_mode) for file in files.iterdir()} == {0o600}
        with pytest.raises(REFUSED):
            pod.dial(HOST, (files / "ca.crt").read_bytes())
    assert allocator.secret("europe-tls")["tls.key"] != allocator.secret("asia-tls")["tls.key"]


def test_a_removed_client_is_refused_and_the_others_still_connect(allocator, certwire):
    europe, asia = (allocator.export(certwire, client) for client in ("europe", "asia"))
    with allocator.deploy(through=certwire) as old:
        connect(old, asia)

    without_asia = certwire.config(SPEC | {"clients": [c for c in SPEC["clients"] if c["name"] != "asia"]})
    with allocator.deploy(through=certwire, config=without_asia) as new:
        connect(new, europe)
        with pytest.raises(REFUSED):
            connect(new, asia)
    assert [call.client for call in new.calls] == ["europe"]
    assert new.template != old.template, "the server would not restart"
    assert allocator.secret("asia-tls") is None


def test_a_supplied_server_gets_clients_made(allocator, certwire, tmp_path):
    values = own_server(pki.authority("own"), tmp_path)
    config = certwire.config({"instance": "games", "clients": SPEC["clients"]})
    with allocator.deploy(values, through=certwire, config=config) as pod:
        connect(pod, allocator.export(certwire, "europe", values, config=config))
    assert pod.read("/tls/tls.crt") == (tmp_path / "server.crt").read_bytes()


def test_supplied_clients_get_a_server_made(allocator, certwire, tmp_path):
    ca = pki.authority("own clients")
    values = f"--set-file=clientCA={ca.write(tmp_path, 'clients')[0]}"
    config = certwire.config({"servers": SPEC["servers"]})
    with allocator.deploy(values, through=certwire, config=config) as pod:
        pod.dial(HOST, pod.read("/tls/ca.crt"), pki.leaf("CN=own", ca).write(tmp_path))
    assert allocator.secret("allocator-client-ca") == {"client-ca.crt": ca.cert_pem.encode()}


def own_server(ca, directory) -> str:
    """The Helm flag that supplies a server certificate from this CA."""
    cert, key = pki.leaf("CN=allocator", ca, HOST).write(directory, "server")
    return f"--set-file=server.cert={cert},server.key={key},server.ca={ca.write(directory, 'ca')[0]}"
