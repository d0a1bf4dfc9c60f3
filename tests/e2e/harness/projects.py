"""Folders of manifests for kustomize, kpt and Argo CD, one for each way in which a project asks for TLS."""

from pathlib import Path

from .manifests import dump, new_secret, parse
from .tools import EXAMPLES

WAYS = ("cert-manager", "certgen", "missing", "placeholder", "bare")
INJECT = "cert-manager.io/inject-ca-from"


def write(folder: Path, files: dict[str, str | dict | list]) -> Path:
    """A list is written as a stream of manifests."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        objects = content if isinstance(content, list) else [content]
        (folder / name).write_text(content if isinstance(content, str) else dump(*objects))
    return folder


def one(objects: list[dict], kind: str) -> dict:
    (found,) = (item for item in objects if item["kind"] == kind)
    return found


def operator(way: str) -> list[dict]:
    """The Service `system/guard` with a webhook, a conversion and a ClusterRole."""
    base = EXAMPLES / "kustomize/base"
    objects = parse((base / "server.yaml").read_text()) + parse((base / "webhooks.yaml").read_text())
    if way == "cert-manager":
        return objects + parse((base / "certificate.yaml").read_text())
    for item in objects:
        item["metadata"].pop("annotations", None)
    pod = one(objects, "Deployment")["spec"]["template"]["spec"]
    if way == "bare":
        del pod["volumes"], pod["containers"][0]["volumeMounts"]
    elif way == "placeholder":
        objects.append(new_secret("guard-tls", {"tls.crt": "replace me", "tls.key": "replace me"}))
        objects[-1]["metadata"]["namespace"] = "system"
    elif way == "certgen":
        names = "--cert-name=tls.crt", "--key-name=tls.key"
        objects.append(_certgen("create", "--host=guard,guard.$(POD_NAMESPACE).svc", *names))
        objects.append(_certgen("patch", "--webhook-name=guard", "--patch-mutating=false"))
    return objects


def _certgen(verb: str, *flags: str) -> dict:
    container = {
        "name": verb,
        "image": "example.com/certgen:1",
        "args": [verb, "--namespace=$(POD_NAMESPACE)", "--secret-name=guard-tls", *flags],
        "env": [{"name": "POD_NAMESPACE", "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}}],
    }
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": verb, "namespace": "system"},
        "spec": {"template": {"spec": {"restartPolicy": "Never", "containers": [container]}}},
    }


def chart(name: str, templates: dict[str, str], **metadata) -> dict:
    """The files of a chart, in the folder `name`."""
    head = {"apiVersion": "v2", "name": Path(name).name, "version": "1.0.0"} | metadata
    return {f"{name}/Chart.yaml": head} | {
        f"{name}/templates/{file}": text for file, text in templates.items()
    }


def gen_ca_chart(name: str) -> dict:
    """A webhook for the release's namespace, with a new CA at each render, and a role."""
    template = """
{{- $ca := genCA "guard" 365 }}
{{- $leaf := genSignedCert "guard" nil (list (printf "guard.%s.svc" .Release.Namespace)) 365 $ca }}
apiVersion: v1
kind: Secret
metadata: {name: guard-tls}
stringData:
  tls.crt: {{ quote $leaf.Cert }}
  tls.key: {{ quote $leaf.Key }}
"""
    objects = [item for item in operator("missing") if item["kind"] != "CustomResourceDefinition"]
    for item in objects:
        if not item["metadata"].pop("namespace", None):
            item["metadata"]["name"] += "-NAMESPACE"
    one(objects, "ClusterRoleBinding")["roleRef"]["name"] += "-NAMESPACE"
    (webhook,) = one(objects, "ValidatingWebhookConfiguration")["webhooks"]
    webhook["clientConfig"]["caBundle"] = "BUNDLE"
    webhook["objectSelector"] = {"matchLabels": {"guarded-by": "NAMESPACE"}}
    template += dump(*objects).replace("system", "NAMESPACE").replace("NAMESPACE", "{{ .Release.Namespace }}")
    return chart(name, {"all.yaml": template.replace("BUNDLE", "{{ b64enc $ca.Cert }}")})
