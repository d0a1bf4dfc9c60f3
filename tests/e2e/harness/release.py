"""A release of `charts/moving`, with the work of whatever made its certificate before certwire."""

import base64
import json
import os
import tempfile
from pathlib import Path

from . import pki
from .cluster import Cluster
from .manifests import dump, new_definition, new_secret
from .pod import Pod
from .tools import CHARTS, Certwire, Helm

CHART = CHARTS / "moving"
STEP_DUE = 3
# What certwire leaves alone unless this feature is named.
TAKEN_WITH = {"cert-manager": "cert-manager", "lookup": "old-helm"}


class Release:
    def __init__(self, cluster: Cluster, namespace: str, helm: Helm, certwire: Certwire):
        self.cluster, self.namespace, self.helm, self.certwire = cluster, namespace, helm, certwire
        self.values: list[str] = []
        # Short, since it holds a socket.
        self.tmp = tempfile.TemporaryDirectory(prefix="with space ")
        self.env = helm.env | {"HELM_BIN": helm.binary, "TMPDIR": self.tmp.name}
        # `certwire helm` needs neither the plugin nor itself on PATH.
        self.env |= {"HELM_PLUGINS": tempfile.mkdtemp(dir=certwire.dir), "PATH": os.environ["PATH"]}

    def install(self, tls: str, *flags: str):
        """Without certwire. No Job runs here, and no cert-manager, so this does what they would."""
        self.values = [f"--set=tls={tls}", *flags]
        if tls == "cert-manager":
            labels = {"stands-in": "cert-manager"}
            definitions = (
                new_definition("cert-manager.io/v1", kind, labels) for kind in ("Issuer", "Certificate")
            )
            self.cluster.apply(dump(*definitions))
            self.cluster.kubectl("wait", "--for=condition=Established", "crd", "-l", "stands-in=cert-manager")
        self.upgrade("--install", *(["--no-hooks"] if tls == "certgen" else []))
        if tls in ("certgen", "cert-manager", "supplied"):
            self.fill_in(tls)

    def upgrade(self, *flags: str, **options):
        return self.helm.run("upgrade", "demo", CHART, "-n", self.namespace, *self.values, *flags, **options)

    def certwire_helm(self, *flags: str, own=(), env=None, check=True, all_steps=False, **options):
        """`own` are certwire's options, and `flags` Helm's. One step, since no pod starts by itself here."""
        own = [*own] if all_steps else [*own, "--one-step"]
        own += [
            f"--enable={feature}" for tls, feature in TAKEN_WITH.items() if f"--set=tls={tls}" in self.values
        ]
        words = "helm", *own, "upgrade", "demo", CHART, "-n", self.namespace, *self.values, *flags
        result = self.certwire.run(*words, env=self.env | (env or {}), check=False, **options)
        assert not check or result.returncode in (0, STEP_DUE), result.stderr
        return result

    def rollback(self):
        self.helm.run("rollback", "demo", "-n", self.namespace)

    def pod(self, **options) -> Pod:
        return Pod(self.cluster, self.namespace, "Deployment/guard", **options)

    def versions(self) -> str:
        """Changes whenever anything is applied or Helm records a revision."""
        kinds = "secrets,services,deployments,serviceaccounts,validatingwebhookconfigurations,clusterroles"
        columns = "custom-columns=:metadata.name,:metadata.resourceVersion"
        return self.cluster.kubectl("get", kinds, "-n", self.namespace, "-o", columns).stdout

    def temporary_files(self) -> list[Path]:
        return list(Path(self.tmp.name).rglob("*"))

    def fill_in(self, maker: str):
        ca = None if maker == "cert-manager" else pki.authority(maker)
        leaf = pki.leaf("CN=guard", ca, f"guard.{self.namespace}.svc")
        anchor = (ca or leaf).cert_pem
        entries = {"tls.crt": leaf.cert_pem, "tls.key": leaf.key_pem}
        secret = new_secret("guard-tls", entries | {"ca" if maker == "certgen" else "ca.crt": anchor})
        secret["type"] = "Opaque" if maker == "certgen" else "kubernetes.io/tls"
        manager = f"--field-manager={maker}"
        self.cluster.kubectl("create", "-n", self.namespace, "-f", "-", manager, stdin=dump(secret))
        bundle = base64.b64encode(anchor.encode()).decode()
        patch = [{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": bundle}]
        webhook = f"validatingwebhookconfiguration/{self.namespace}-guard"
        self.cluster.kubectl("patch", webhook, "--type=json", "-p", json.dumps(patch), manager)
