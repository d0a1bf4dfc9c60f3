"""A TLS server that answers everything that the API server asks of a webhook or an aggregated API.

It admits every object with the warning `ADMITTED`, converts by changing `apiVersion`, denies the user
`DENIED_USER` and has no opinion of others, and knows the one bearer token `TOKEN`.
"""

import contextlib
import http.server
import json
import socketserver
import ssl
import threading
from collections.abc import Callable
from dataclasses import dataclass

ADMITTED = "admitted by the test backend"
DENIED_USER = "mallory"
DENIAL = "denied by the test backend"
TOKEN = "test-token"
TOKEN_USER = "token-holder"


@dataclass
class Call:
    path: str
    server_name: str | None
    client: str | None
    body: dict


class Backend(socketserver.ThreadingTCPServer):
    """Takes a new context for each connection and closes it after one answer, so every call shakes hands."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, context: Callable[[], ssl.SSLContext]):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.calls: list[Call] = []
        self._context = context
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def stop(self):
        self.shutdown()
        self.server_close()

    def finish_request(self, request, client_address):
        context = self._context()
        context.sni_callback = lambda connection, name, _: setattr(connection, "server_name", name)
        # A refused handshake is the caller's to report.
        with contextlib.suppress(OSError), context.wrap_socket(request, server_side=True) as connection:
            _Handler(connection, client_address, self)


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self._record({})
        match self.path.partition("?")[0].strip("/").split("/"):
            case ["healthz"]:
                self._answer({})
            case ["apis", group, version]:
                listing = {"kind": "APIResourceList", "apiVersion": "v1", "resources": []}
                self._answer(listing | {"groupVersion": f"{group}/{version}"})
            case _:
                self._answer({}, 404)

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self._record(review)
        self._answer({"apiVersion": review["apiVersion"], "kind": review["kind"]} | _verdict(review))

    def log_message(self, *_):
        pass

    def _record(self, body):
        subject = dict(part[0] for part in (self.connection.getpeercert() or {}).get("subject", ()))
        self.server.calls.append(
            Call(self.path, self.connection.server_name, subject.get("commonName"), body)
        )

    def _answer(self, body, status=200):
        payload = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(payload)))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(payload)


def _verdict(review):
    match review:
        case {"kind": "AdmissionReview", "request": request}:
            return {"response": {"uid": request["uid"], "allowed": True, "warnings": [ADMITTED]}}
        case {"kind": "ConversionReview", "request": request}:
            objects = [item | {"apiVersion": request["desiredAPIVersion"]} for item in request["objects"]]
            success = {"status": "Success"}
            return {"response": {"uid": request["uid"], "result": success, "convertedObjects": objects}}
        case {"kind": "SubjectAccessReview", "spec": spec}:
            denial = {"denied": True, "reason": DENIAL} if spec.get("user") == DENIED_USER else {}
            return {"status": {"allowed": False} | denial}
        case {"kind": "TokenReview", "spec": spec}:
            return {"status": {"authenticated": spec["token"] == TOKEN, "user": {"username": TOKEN_USER}}}
        case _:
            return {}
