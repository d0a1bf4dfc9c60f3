"""No request through a webhook fails while Helm renews, rotates the seed or rolls a step back."""

from datetime import UTC, datetime, timedelta

from harness.pod import SERVING_CERTS
from harness.traffic import Traffic

HALF_A_LIFETIME = timedelta(days=5 * 365)


def test_a_renewal_and_a_seed_rotation_with_a_rollback_of_each_step(release, certwire, show):
    def upgrade(*args):
        return lambda: release.upgrade("--install", through=certwire, renderer_args=args)

    upgrade(f"--now={datetime.now(UTC) - HALF_A_LIFETIME:%FT%TZ}")()
    with Traffic(release) as traffic:
        for step in ("renew", "trust", "sign", "drop"):
            if step != "renew":
                certwire.run("seed", "rotate", certwire.seed)
            for command in (upgrade(), release.rollback, upgrade()):
                traffic.deploy(command)
            secret = release.cluster.api.entries("Secret", release.namespace, "guard-tls")
            assert secret["tls.crt"] != traffic.first.read(f"{SERVING_CERTS}/tls.crt")
            has_first_key = secret["tls.key"] == traffic.first.read(f"{SERVING_CERTS}/tls.key")
            assert has_first_key == (step in ("renew", "trust"))
        traffic.assert_no_failure_and_first_key_refused()
    show(traffic)


def test_as_a_control_a_plain_upgrade_of_the_same_chart_fails_requests(release, show):
    release.install("gen-ca")
    with Traffic(release) as traffic:
        traffic.deploy(release.upgrade, both_answer=False)
    assert traffic.failures
    assert all("x509: certificate signed by unknown authority" in text for text in traffic.failures)
    show(traffic)
