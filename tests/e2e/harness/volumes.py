"""The files that the kubelet would give a container, from the Secrets and ConfigMaps in a cluster."""

from pathlib import PurePosixPath

from .api import Api

Files = dict[PurePosixPath, bytes]


class FailedMountError(AssertionError):
    """The pod would stay in ContainerCreating."""


def container_files(api: Api, namespace: str, pod_spec, container, started: Files | None = None) -> Files:
    """Absolute path to content. A running container keeps the subPath mounts that it `started` with."""
    volumes = {volume["name"]: volume for volume in pod_spec.get("volumes", [])}
    files: Files = {}
    for mount in sorted(container.get("volumeMounts", []), key=lambda mount: _root(mount).parts):
        root = _root(mount)
        if started is not None and mount.get("subPath"):
            mounted = {path: data for path, data in started.items() if path.is_relative_to(root)}
        else:
            inner = PurePosixPath(mount.get("subPath", ""))
            content = _volume_files(api, namespace, volumes[mount["name"]])
            mounted = {root / p.relative_to(inner): d for p, d in content.items() if p.is_relative_to(inner)}
        # A mount hides whatever an outer one put beneath it.
        files = {path: data for path, data in files.items() if not path.is_relative_to(root)} | mounted
    return files


def _root(mount) -> PurePosixPath:
    return PurePosixPath("/", mount["mountPath"])


def _volume_files(api: Api, namespace: str, volume) -> Files:
    files: Files = {}
    for source in volume["projected"]["sources"] if "projected" in volume else [volume]:
        for field, kind in (("secret", "Secret"), ("configMap", "ConfigMap")):
            if field in source:
                files |= _source_files(api, namespace, kind, source[field])
    return files


def _source_files(api: Api, namespace: str, kind: str, source) -> Files:
    name, optional = source.get("secretName") or source["name"], source.get("optional")
    entries = api.entries(kind, namespace, name)
    if entries is None:
        if optional:
            return {}
        raise FailedMountError(f"{kind} {namespace}/{name} not found")
    items = source.get("items") or [{"key": key, "path": key} for key in entries]
    absent = [item["key"] for item in items if item["key"] not in entries]
    if absent and not optional:
        raise FailedMountError(f"{kind} {namespace}/{name} lacks {absent}")
    return {PurePosixPath(item["path"]): entries[item["key"]] for item in items if item["key"] in entries}
