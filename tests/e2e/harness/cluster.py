"""A throwaway control plane that listens on, advertises and dials loopback only."""

import json
import shutil
import ssl
import tempfile
from pathlib import Path

from . import pki
from .api import Api
from .egress import Egress
from .process import Daemon, eventually, free_port, run

# Inside 127/8, so that even a ClusterIP is a loopback address.
SERVICE_RANGE = "127.96.0.0/16"
CONTROLLERS = "clusterrole-aggregation,namespace,garbagecollector,serviceaccount"


class Cluster:
    """etcd and kube-apiserver, as a context manager. `flags` are added to the API server's.

    With `controllers`, roles aggregate, namespaces finish deleting and garbage is collected. With `rollouts`
    as well, Deployments get a status. No pod ever gets ready, so only one with no replicas ends its rollout.
    """

    def __init__(self, *flags: str, controllers=False, rollouts=False):
        # Not pytest's folder: the path of a unix socket must be short.
        self.dir = Path(tempfile.mkdtemp(prefix="certwire-e2e-"))
        self.kubeconfig = self.dir / "kubeconfig"
        self._flags = flags
        self._controllers = controllers and CONTROLLERS + (",deployment,replicaset" if rollouts else "")
        self._daemons: dict[str, Daemon] = {}
        self._etcd = f"http://127.0.0.1:{free_port()}"
        self.api = self._write_credentials(free_port())
        self.egress = Egress(self.dir, self.api)

    def __enter__(self):
        try:
            self._start_etcd()
            self._start_api_server()
            if self._controllers:
                self._start_controllers()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for daemon in reversed(self._daemons.values()):
            daemon.stop()
        self.egress.stop()
        shutil.rmtree(self.dir)

    def restart(self, *flags: str):
        """Restarts the API server with these extra flags in place of the earlier ones. Objects stay."""
        self._daemons["kube-apiserver"].stop()
        self._flags = flags
        self._start_api_server()

    def kubectl(self, *args, **options):
        connection = f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.dir}/cache"
        return run("kubectl", *connection, *args, **options)

    def apply(self, manifests: str, *args, **options):
        return self.kubectl("apply", "--validate=strict", "-f", "-", *args, stdin=manifests, **options)

    def namespace(self, name: str) -> str:
        """Creates the namespace unless it exists."""
        response = self.api.request("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
        assert response.ok or response.status == 409, response.text
        return name

    def allows(self, user: str, *groups: str, **attributes: str) -> bool:
        """Asks the authorizers; `attributes` are `verb`, `group`, `resource` and `namespace`."""
        review = {"spec": {"user": user, "groups": groups, "resourceAttributes": attributes}}
        answer = self.api.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", review)
        return answer["status"]["allowed"]

    def _write_credentials(self, port: int) -> Api:
        ca, front_ca = pki.authority("cluster"), pki.authority("front-proxy")
        ca_file, _ = ca.write(self.dir, "ca")
        front_ca.write(self.dir, "front-ca")
        pki.leaf("CN=front-proxy", front_ca).write(self.dir, "front")
        pki.leaf("CN=kube-apiserver", ca, "127.0.0.1").write(self.dir, "server")
        pki.leaf("CN=service-accounts", None).write(self.dir, "tokens")
        cert, key = pki.leaf("CN=admin,O=system:masters", ca).write(self.dir, "admin")
        server = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(ca_file)}
        kubeconfig = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "local",
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": "admin"}}],
            "clusters": [{"name": "local", "cluster": server}],
            "users": [{"name": "admin", "user": {"client-certificate": str(cert), "client-key": str(key)}}],
        }
        self.kubeconfig.write_text(json.dumps(kubeconfig))
        self.kubeconfig.chmod(0o600)
        self.anonymous = Api(port, ssl.create_default_context(cafile=ca_file))
        tls = ssl.create_default_context(cafile=ca_file)
        tls.load_cert_chain(cert, key)
        return Api(port, tls)

    def _start(self, program: str, *flags: str):
        self._daemons[program] = Daemon(self.dir / f"{program}.log", program, *flags)

    def _start_etcd(self):
        peer = f"http://127.0.0.1:{free_port()}"
        self._start(
            "etcd",
            f"--data-dir={self.dir}/etcd",
            "--unsafe-no-fsync",
            f"--listen-client-urls={self._etcd}",
            f"--advertise-client-urls={self._etcd}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
        )

    def _start_api_server(self):
        authorizes = any(
            f.startswith(("--authorization-config", "--authorization-mode")) for f in self._flags
        )
        self._start(
            "kube-apiserver",
            f"--etcd-servers={self._etcd}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self.api.port}",
            "--endpoint-reconciler-type=none",
            f"--service-cluster-ip-range={SERVICE_RANGE}",
            f"--egress-selector-config-file={self.egress.configuration}",
            f"--cert-dir={self.dir}",
            f"--tls-cert-file={self.dir}/server.crt",
            f"--tls-private-key-file={self.dir}/server.key",
            f"--client-ca-file={self.dir}/ca.crt",
            f"--service-account-issuer=https://127.0.0.1:{self.api.port}",
            f"--service-account-key-file={self.dir}/tokens.crt",
            f"--service-account-signing-key-file={self.dir}/tokens.key",
            f"--requestheader-client-ca-file={self.dir}/front-ca.crt",
            "--requestheader-allowed-names=front-proxy",
            "--requestheader-username-headers=X-Remote-User",
            "--requestheader-group-headers=X-Remote-Group",
            f"--proxy-client-cert-file={self.dir}/front.crt",
            f"--proxy-client-key-file={self.dir}/front.key",
            "--disable-admission-plugins=ServiceAccount",
            "--allow-privileged",
            *([] if authorizes else ["--authorization-mode=RBAC"]),
            *self._flags,
        )
        eventually(self._assert_ready, timeout=180)

    def _start_controllers(self):
        self._start(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            "--secure-port=0",
            "--leader-elect=false",
            f"--controllers={self._controllers}",
        )

    def _assert_ready(self):
        for daemon in self._daemons.values():
            daemon.raise_if_dead()
        for path in ("/readyz", "/api/v1/namespaces/default"):
            response = self.api.request("GET", path)
            assert response.ok, response.text
