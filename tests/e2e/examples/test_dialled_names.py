import base64
import json
from functools import partial

import pytest

from harness import pki, probes
from harness.manifests import dump, new_secret, parse
from harness.pod import Pod
from harness.tools import EXAMPLES

MANIFESTS = (EXAMPLES / "dialled-names/manifests.yaml").read_text()
NAMESPACE = "brokers"
OLM_SECRET = "broker-operator-service-cert"
OLM_NAME, LEFTOVER_NAME = "broker-operator-service.brokers.svc", "webhook-service.brokers.svc"

create_queue = partial(probes.admission, labels={"example.com/declares": "queue"})
create_exchange = partial(probes.admission, labels={"example.com/declares": "exchange"})


@pytest.fixture(autouse=True)
def installed_as_olm_would(cluster):
    ca = pki.authority("olm")
    pair = pki.leaf("CN=broker-operator-service", ca, OLM_NAME)
    objects = parse(MANIFESTS)
    for webhook in objects[-1]["webhooks"]:
        webhook["clientConfig"]["caBundle"] = base64.b64encode(ca.cert_pem.encode()).decode()
    secret = new_secret(OLM_SECRET, {"tls.crt": pair.cert_pem, "tls.key": pair.key_pem})
    cluster.apply(dump(secret, *objects), "-n", cluster.namespace(NAMESPACE))


def test_without_certwire_the_second_service_fails(cluster):
    with Pod(cluster, NAMESPACE, "Deployment/broker-operator"):
        probes.assert_succeeds(create_queue, cluster, NAMESPACE)
        probes.assert_fails(create_exchange, cluster, NAMESPACE, f"valid for {OLM_NAME}, not {LEFTOVER_NAME}")


def test_the_api_server_calls_through_both_services(cluster, certwire):
    olm_secret = cluster.api.entries("Secret", NAMESPACE, OLM_SECRET)
    cluster.apply(certwire.render(MANIFESTS))
    with Pod(cluster, NAMESPACE, "Deployment/broker-operator") as pod:
        probes.assert_succeeds(create_queue, cluster, NAMESPACE)
        probes.assert_succeeds(create_exchange, cluster, NAMESPACE)
    assert {call.server_name for call in pod.calls} == {OLM_NAME, LEFTOVER_NAME}
    assert [volume["name"] for volume in pod.template["spec"]["volumes"]] == ["webhook-cert"]
    assert cluster.api.entries("Secret", NAMESPACE, OLM_SECRET) == olm_secret


def test_check_names_the_cause_in_a_dump(cluster, certwire):
    kinds = "services,deployments,secrets,validatingwebhookconfigurations"
    live = cluster.kubectl("get", kinds, "-n", NAMESPACE, "-o", "yaml").stdout
    checked = certwire.run("check", "--format=json", stdin=live, check=False)
    findings = json.loads(checked.stdout)["findings"]
    assert checked.returncode == 1
    assert any(f["code"] == "san-missing" and LEFTOVER_NAME in json.dumps(f) for f in findings), findings
