"""Reading and writing streams of manifests."""

import re

import yaml

from .api import entries


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
    """Keeps as text what Kubernetes keeps as text."""


for _tag in ("timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_scalar)


class _Dumper(yaml.SafeDumper):
    """Also quotes the text that PyYAML would leave bare and Go would take for a number or a boolean."""


_Dumper.add_implicit_resolver("!go", re.compile(r"[-+.]?[0-9]\S*$|[yYnN]$"), None)


def parse(stream: str) -> list[dict]:
    documents = [document for document in yaml.load_all(stream, _Loader) if document]
    return [item for d in documents for item in (d["items"] if d["kind"].endswith("List") else [d])]


def dump(*objects) -> str:
    return yaml.dump_all(objects, Dumper=_Dumper, explicit_start=True)


def find(stream: str, kind: str, name: str) -> dict | None:
    return next((o for o in parse(stream) if (o["kind"], o["metadata"]["name"]) == (kind, name)), None)


def new_secret(name: str, content: dict[str, str]) -> dict:
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": content}


def new_definition(api_version: str, kind: str, labels: dict[str, str] | None = None) -> dict:
    """A CustomResourceDefinition that takes any content, for a kind whose own is not installed."""
    group, version = api_version.split("/")
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}", "labels": labels or {}},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        },
    }


def secret(stream: str, name: str) -> dict[str, bytes]:
    found = find(stream, "Secret", name)
    assert found, f"no Secret {name}"
    return entries(found)
