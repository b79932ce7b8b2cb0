"""Volumes and their mounts."""

from collections.abc import Iterable, Sequence

from raycontroller.apiserver.errors import invalid
from raycontroller.apiserver.translate.fields import sparse
from raycontroller.apiserver.wire.cluster_spec import Volume, VolumeType
from raycontroller.kube.objects import Manifest

# Kubernetes' name for each type, and for our `source` in it.
_TYPES = {
    VolumeType.PERSISTENT_VOLUME_CLAIM: ("persistentVolumeClaim", "claimName"),
    VolumeType.HOST_PATH: ("hostPath", "path"),
    VolumeType.EPHEMERAL: ("ephemeral", ""),
    VolumeType.CONFIGMAP: ("configMap", "name"),
    VolumeType.SECRET: ("secret", "secretName"),
    VolumeType.EMPTY_DIR: ("emptyDir", ""),
}
# Kubernetes' words, at the positions of our numbers.
_HOST_PATH_TYPES = ("Directory", "File")
_PROPAGATIONS = ("", "HostToContainer", "Bidirectional")
_ACCESS_MODES = ("ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany")
_BEYOND_A_BODY = ("defaultMode", "medium", "optional", "readOnly")


def volumes(given: Sequence[Volume], field: str) -> dict[str, Manifest]:
    """By name. One volume may be mounted at several paths."""
    built: dict[str, Manifest] = {}
    paths: dict[str, int] = {}
    for index, each in enumerate(given):
        volume = _volume(each, f"{field}[{index}]")
        if built.setdefault(each.name, volume) != volume:
            raise invalid(f"{field}[{index}].name", "is also the name of another volume; rename one")
        if paths.setdefault(each.mount_path, index) != index:
            raise invalid(f"{field}[{index}].mountPath", "is also that of another volume")
    return built


def mounts(given: Iterable[Volume]) -> list[Manifest]:
    return [
        sparse(
            {
                "name": each.name,
                "mountPath": each.mount_path,
                "readOnly": each.read_only,
                "mountPropagation": _PROPAGATIONS[each.mount_propagation_mode],
            }
        )
        for each in given
    ]


def volumes_reply(pod: Manifest, container: Manifest) -> list[Manifest]:
    """Those that the container mounts, as far as a body could describe them."""
    if "volumeMounts" not in container:
        return []
    by_name = {volume["name"]: volume for volume in pod.get("volumes", ())}
    return [
        # KubeRay's Python client needs the type even when it is 0.
        {"volumeType": type_, **sparse(_mount_reply(mount) | _source_reply(type_, source))}
        for mount in container["volumeMounts"]
        if not (mount.get("subPath") or mount.get("subPathExpr"))
        for type_, (key, _) in _TYPES.items()
        if (source := by_name.get(mount["name"], {}).get(key)) is not None
    ]


def updated_volume(stored: Manifest, wanted: Manifest) -> Manifest:
    for type_, (key, _) in _TYPES.items():
        if key in stored and key in wanted:
            old, new = stored[key], wanted[key]
            if sparse(_source_reply(type_, old)) == sparse(_source_reply(type_, new)):
                return stored
            return wanted | {key: {name: old[name] for name in _BEYOND_A_BODY if name in old} | new}
    return wanted


def updated_mount(stored: Manifest, wanted: Manifest) -> Manifest:
    is_same = sparse(_mount_reply(stored)) == sparse(_mount_reply(wanted))
    return stored if is_same else wanted


def _volume(given: Volume, field: str) -> Manifest:
    key, source_key = _TYPES[given.volume_type]
    if source_key and not given.source:
        raise invalid(f"{field}.source", f"is required for a volume of type {given.volume_type.name}")
    source: Manifest = {source_key: given.source} if source_key else {}
    match given.volume_type:
        case VolumeType.HOST_PATH:
            source["type"] = _HOST_PATH_TYPES[given.host_path_type]
        case VolumeType.CONFIGMAP | VolumeType.SECRET:
            source["items"] = [{"key": key, "path": path} for key, path in sorted(given.items.items())]
        case VolumeType.EMPTY_DIR:
            source["sizeLimit"] = given.storage
        case VolumeType.EPHEMERAL:
            if not given.storage:
                raise invalid(f"{field}.storage", "is required for a volume of type EPHEMERAL")
            claim = {
                "accessModes": [_ACCESS_MODES[given.access_mode]],
                "resources": {"requests": {"storage": given.storage}},
                "storageClassName": given.storage_class_name,
            }
            source["volumeClaimTemplate"] = {"spec": sparse(claim)}
    return {"name": given.name, key: sparse(source)}


def _mount_reply(mount: Manifest) -> Manifest:
    return {
        "name": mount["name"],
        "mountPath": mount.get("mountPath"),
        "readOnly": mount.get("readOnly"),
        "mountPropagationMode": _number(mount.get("mountPropagation"), _PROPAGATIONS),
    }


def _source_reply(type_: VolumeType, source: Manifest) -> Manifest:
    claim = source.get("volumeClaimTemplate", {}).get("spec", {})
    storage = claim.get("resources", {}).get("requests", {}).get("storage") or source.get("sizeLimit")
    return {
        "source": source.get(_TYPES[type_][1]),
        "hostPathType": _number(source.get("type"), _HOST_PATH_TYPES),
        "items": {item["key"]: item["path"] for item in source.get("items", ())},
        "storage": storage and str(storage),
        "storageClassName": claim.get("storageClassName"),
        "accessMode": _number(next(iter(claim.get("accessModes", ())), None), _ACCESS_MODES),
    }


def _number(word: str | None, words: Sequence[str]) -> int:
    return words.index(word) if word in words else 0
