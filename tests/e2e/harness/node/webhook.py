"""The program in the pods: admits everything, and says in a warning which pod and certificate answered.

With `--reload` it reads its files for every connection, and otherwise once. `--never-ready` fails the probe.
"""

import hashlib
import json
import os
import signal
import socketserver
import ssl
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path

PORT = 9443
# The kubelet swaps this link to change all the files at once.
FILES = Path("/tls/..data")
# After SIGTERM, so long a time without a call shows that kube-proxy sends no more.
QUIET_SECONDS = 3


def load() -> tuple[ssl.SSLContext, str]:
    folder = FILES.resolve()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "tls.crt", folder / "tls.key")
    return context, hashlib.sha256((folder / "tls.crt").read_bytes()).hexdigest()


class Server(socketserver.ThreadingTCPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("", PORT), Handler)
        self.loaded = load()
        self.called = threading.Event()

    def finish_request(self, request, client_address):
        if "--reload" in sys.argv:
            # The kubelet may be deleting the folder that the link named a moment ago.
            with suppress(OSError):
                self.loaded = load()
        context, fingerprint = self.loaded
        request.settimeout(30)
        with suppress(OSError), context.wrap_socket(request, server_side=True) as connection:
            Handler(connection, client_address, self, fingerprint)


class Handler(BaseHTTPRequestHandler):
    """Speaks HTTP/1.0, so that every call is a new connection and a new handshake."""

    disable_nagle_algorithm = True

    def __init__(self, connection, client_address, server: Server, fingerprint: str):
        self._fingerprint = fingerprint
        super().__init__(connection, client_address, server)

    def do_GET(self):
        self._answer(503 if "--never-ready" in sys.argv else 200, {})

    def do_POST(self):
        self.server.called.set()
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        warning = f"pod={os.environ['HOSTNAME']} certificate={self._fingerprint}"
        response = {"uid": review.pop("request")["uid"], "allowed": True, "warnings": [warning]}
        self._answer(200, review | {"response": response})

    def _answer(self, status: int, body: dict):
        content = json.dumps(body).encode()
        self.send_response_only(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)


def main():
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    with Server() as server:
        threading.Thread(target=server.serve_forever).start()
        signal.sigwait([signal.SIGTERM])
        while server.called.wait(QUIET_SECONDS):
            server.called.clear()
        server.shutdown()


if __name__ == "__main__":
    main()
