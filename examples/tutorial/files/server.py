"""An admission webhook that admits every pod, and warns about each image that has no tag."""

import argparse
import json
import signal
import ssl
import threading
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

# Calls still arrive for a moment after SIGTERM, until the Service has dropped the pod.
DRAIN_SECONDS = 3


class Handler(BaseHTTPRequestHandler):
    timeout = 10

    def do_GET(self):
        self.answer({})

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        images = [container["image"] for container in request["object"]["spec"]["containers"]]
        warnings = [f"the image {image} has no tag" for image in images if ":" not in image.split("/")[-1]]
        self.answer(review | {"response": {"uid": request["uid"], "allowed": True, "warnings": warnings}})

    def answer(self, body):
        content = json.dumps(body).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tls-cert-file", required=True)
    parser.add_argument("--tls-private-key-file", required=True)
    parser.add_argument("--bind-address", default="")
    parser.add_argument("--port", type=int, default=8443)
    options = parser.parse_args()

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(options.tls_cert_file, options.tls_private_key_file)
    with ThreadingTCPServer((options.bind_address, options.port), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        signal.signal(signal.SIGTERM, lambda *_: threading.Timer(DRAIN_SECONDS, server.shutdown).start())
        server.serve_forever()


if __name__ == "__main__":
    main()
