from harness import probes
from harness.pod import Pod
from harness.tools import EXAMPLES

MANIFESTS = (EXAMPLES / "webhook/manifests.yaml").read_text()


def test_without_certwire_the_webhook_is_not_trusted(cluster):
    cluster.namespace("shop")
    cluster.apply(MANIFESTS)
    with Pod(cluster, "shop", "Deployment/guard", self_signing=True):
        probes.assert_fails(probes.admission, cluster, "shop", "unknown authority")


def test_one_off_needs_no_seed(cluster, certwire):
    cluster.namespace("shop")
    cluster.apply(certwire.run("--one-off", stdin=MANIFESTS, env={"CERTWIRE_SEED_FILE": None}).stdout)
    with Pod(cluster, "shop", "Deployment/guard"):
        probes.assert_succeeds(probes.admission, cluster, "shop")
