"""A client for the API server, for where starting kubectl would cost more than the request."""

import base64
import http.client
import json
import ssl
from dataclasses import dataclass


@dataclass
class Response:
    status: int
    text: str
    warnings: str

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    def json(self):
        assert self.ok, f"{self.status}: {self.text}"
        return json.loads(self.text)


@dataclass
class Api:
    port: int
    tls: ssl.SSLContext

    def request(self, method: str, path: str, body=None, headers=None) -> Response:
        connection = http.client.HTTPSConnection("127.0.0.1", self.port, context=self.tls, timeout=60)
        try:
            payload = None if body is None else json.dumps(body)
            connection.request(method, path, payload, {"Content-Type": "application/json"} | (headers or {}))
            response = connection.getresponse()
            return Response(response.status, response.read().decode(), response.getheader("Warning", ""))
        except OSError as error:
            return Response(0, str(error), "")
        finally:
            connection.close()

    def get(self, path: str):
        return self.request("GET", path).json()

    def create(self, collection: str, body):
        return self.request("POST", collection, body).json()

    def entries(self, kind: str, namespace: str, name: str) -> dict[str, bytes] | None:
        """What a Secret or ConfigMap holds, or None if it does not exist."""
        response = self.request("GET", f"/api/v1/namespaces/{namespace}/{kind.lower()}s/{name}")
        return None if response.status == 404 else entries(response.json())


def entries(holder) -> dict[str, bytes]:
    """The decoded content of a Secret or ConfigMap."""
    encoded, plain = ("data", "stringData") if holder["kind"] == "Secret" else ("binaryData", "data")
    decoded = {key: base64.b64decode(value) for key, value in (holder.get(encoded) or {}).items()}
    return decoded | {key: value.encode() for key, value in (holder.get(plain) or {}).items()}
