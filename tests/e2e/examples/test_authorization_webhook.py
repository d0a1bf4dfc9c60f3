import json

import pytest
import yaml

from harness import backend, pki
from harness.cluster import Cluster
from harness.manifests import dump, new_secret
from harness.pod import Pod
from harness.process import eventually
from harness.tools import EXAMPLES

ADDRESS = "127.96.0.50"
NAMESPACE, SERVER_NAME = "authz", "policy.authz.svc"


def example(file):
    """With an address from the test cluster's Service range."""
    return (EXAMPLES / "authorization-webhook" / file).read_text().replace("10.96.0.50", ADDRESS)


MANIFESTS = example("manifests.yaml")
SPEC = yaml.safe_load(example("certwire.yaml"))["spec"]


@pytest.fixture(scope="module")
def cluster():
    """A cluster of its own, in which RBAC lets two users list pods."""
    with Cluster() as own:
        own.namespace(NAMESPACE)
        own.kubectl("create", "clusterrole", "pods", "--verb=list", "--resource=pods")
        users = "--user=alice", f"--user={backend.DENIED_USER}"
        own.kubectl("create", "clusterrolebinding", "pods", "--clusterrole=pods", *users)
        yield own


def start_pod(cluster):
    paths = {"cert": "/certs/tls.crt", "key": "/certs/tls.key", "client_ca": "/certs/client-ca.crt"}
    return Pod(cluster, NAMESPACE, "Deployment/policy", **paths)


def list_pods(cluster, user):
    return cluster.api.request("GET", "/api/v1/namespaces/default/pods", headers={"Impersonate-User": user})


def users_asked_about(pod):
    return {call.body["spec"].get("user") for call in pod.calls if call.body["kind"] == "SubjectAccessReview"}


def flags_in_kubeadm_patch(files):
    arguments = yaml.safe_load((files / "kubeadm-patch.yaml").read_text())["apiServer"]["extraArgs"]
    return [f"--{argument['name']}={argument['value']}" for argument in arguments]


@pytest.mark.parametrize(
    ("host", "order", "asked"),
    [(SERVER_NAME, "Webhook,RBAC", set()), (ADDRESS, "RBAC,Webhook", {"stranger"})],
    ids=["service-name-in-url", "after-rbac"],
)
def test_without_certwire_the_webhook_is_silently_passed_over(cluster, tmp_path, host, order, asked):
    ca = pki.authority("by hand")
    server = pki.leaf("CN=policy", ca, SERVER_NAME, ADDRESS)
    entries = {"tls.crt": server.cert_pem, "tls.key": server.key_pem, "client-ca.crt": ca.cert_pem}
    cluster.apply(MANIFESTS + dump(new_secret("policy-tls", entries)), "-n", NAMESPACE)
    cert, key = pki.leaf("CN=kube-apiserver", ca).write(tmp_path)
    webhook = {
        "server": f"https://{host}/authorize",
        "certificate-authority": str(ca.write(tmp_path, "ca")[0]),
    }
    kubeconfig = {
        "clusters": [{"cluster": webhook}],
        "users": [{"user": {"client-certificate": str(cert), "client-key": str(key)}}],
    }
    (tmp_path / "kubeconfig").write_text(json.dumps(kubeconfig))

    with start_pod(cluster) as pod:
        cluster.restart(
            f"--authorization-mode={order}", f"--authorization-webhook-config-file={tmp_path}/kubeconfig"
        )
        response = list_pods(cluster, backend.DENIED_USER)
        assert (response.status, response.warnings) == (200, "")
        assert not list_pods(cluster, "stranger").ok
    assert users_asked_about(pod) == asked


def deploy(cluster, certwire, host_path, *types):
    """Applies the example with webhooks of these types, exports its files, and returns the flags for them."""
    (model,) = SPEC["apiServerWebhooks"]
    webhooks = [model | {"type": each, "hostPath": str(host_path)} for each in types]
    config = certwire.config(SPEC | {"apiServerWebhooks": webhooks})
    cluster.kubectl("delete", "secret", "policy-tls", "-n", NAMESPACE, "--ignore-not-found")
    cluster.apply(certwire.render(MANIFESTS, config))
    certwire.run("export", config, "--webhook", "policy", "--out", host_path, stdin=MANIFESTS)
    return flags_in_kubeadm_patch(host_path)


def test_the_webhook_denies_what_rbac_would_allow(cluster, certwire, tmp_path):
    flags = deploy(cluster, certwire, tmp_path / "control-plane", "authorization")
    assert flags == [f"--authorization-config={tmp_path}/control-plane/authorization-config.yaml"]
    with start_pod(cluster) as pod:
        cluster.restart(*flags)
        denied = list_pods(cluster, backend.DENIED_USER)
        assert denied.status == 403
        assert backend.DENIAL in denied.text
        assert list_pods(cluster, "alice").ok

        # The API server is the only client that the pod accepts: not even its own key will do.
        own_pair = tmp_path / "own.crt", tmp_path / "own.key"
        for file in own_pair:
            file.write_bytes(pod.read(f"/certs/tls{file.suffix}"))
        for client in (None, own_pair):
            with pytest.raises(OSError, match=r"ALERT|EOF|reset|closed|pipe"):
                pod.dial(SERVER_NAME, pod.read("/certs/ca.crt"), client)
    assert users_asked_about(pod) == {"alice", backend.DENIED_USER}
    assert all(call.client and call.server_name == SERVER_NAME for call in pod.calls)


def test_authentication_and_audit_webhooks_are_called(cluster, certwire, tmp_path):
    flags = deploy(cluster, certwire, tmp_path / "control-plane", "authentication", "audit")
    rule = {"level": "Metadata", "users": [backend.TOKEN_USER]}
    policy = tmp_path / "audit-policy.yaml"
    policy.write_text(dump({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [rule]}))

    def who_am_i(token):
        path = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
        return cluster.anonymous.request("POST", path, {}, {"Authorization": f"Bearer {token}"})

    def assert_audited():
        events = [event for call in pod.calls for event in call.body.get("items", [])]
        assert {event["user"]["username"] for event in events} == {backend.TOKEN_USER}

    with start_pod(cluster) as pod:
        cluster.restart(*flags, f"--audit-policy-file={policy}", "--audit-webhook-batch-max-wait=100ms")
        assert who_am_i(backend.TOKEN).json()["status"]["userInfo"]["username"] == backend.TOKEN_USER
        assert who_am_i("another-token").status == 401
        eventually(assert_audited)
    assert all(call.client and call.server_name == SERVER_NAME for call in pod.calls)
